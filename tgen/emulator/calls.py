"""Running one call to its end, and serving the shims that it reaches on the way."""

import math
import struct
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tgen.emulator import abi, faults, handlers
from tgen.emulator.debug.report import describe
from tgen.emulator.engines.protocol import Engine, Registers, Stop
from tgen.emulator.faults import FaultKind, GuestFault, diagnose, guest_fault
from tgen.emulator.gate import RETURN, XMM_AREA, Gate
from tgen.emulator.memory import THREAD_BLOCK, BadAddressError
from tgen.emulator.shims import Shim, show
from tgen.emulator.view import MachineView

_WORD = 0xFFFF_FFFF
_HOST_CALLS_KEPT = 16
_DEEPEST_NESTING = 32
_HEADROOM = 256
"""Above the arguments, so that passing too few shows as an imbalance, not a wild read."""
_DECLINED = Shim(lambda _: None, ("tgen_declined",), "cdecl", (), "void")
"""Where the guest returns to if none of its handlers takes a fault."""


class Caller:
    """The part of a machine that moves: its engine, its stack pointer and its clock."""

    def __init__(
        self, machine: MachineView, gate: Gate, engine: Engine, warn: Callable[[str], None]
    ) -> None:
        self._machine = machine
        self._gate = gate
        self._warn = warn
        self._declined = gate.add_shim(_DECLINED)
        self._offered: GuestFault | None = None
        """The last CPU fault that the guest's handlers were asked about, in this call."""
        self._offered_at = Registers()
        self.engine = engine
        self.esp = machine.stack.end
        self.deadline = math.inf
        self.depth = 0
        """How many calls are under way: more than one when a shim calls the guest."""
        self.registers = Registers(esp=self.esp)
        self.host_calls: deque[str] = deque(maxlen=_HOST_CALLS_KEPT)
        self.listeners: list[Callable[[str], None]] = []

    @contextmanager
    def time_limit(self, seconds: float | None) -> Iterator[None]:
        outer = self.deadline
        if seconds is not None:
            self.deadline = min(outer, time.monotonic() + seconds)
        try:
            yield
        finally:
            self.deadline = outer

    def call(self, address: int, frame: abi.Frame, returns: abi.ResultType) -> int | float:
        outer_esp, outer_offered, self._offered = self.esp, self._offered, None
        # An exception must not unwind past the host's frames, nor into an earlier call's.
        outer_handlers = self._machine.read(THREAD_BLOCK, 4) if self.depth else None
        self.depth += 1
        try:
            self.engine.write(THREAD_BLOCK, handlers.NO_HANDLERS)
            result = self._call(address, frame, returns)
            self._note_handled()
            return result
        except GuestFault as fault:
            if self._offered not in (None, fault) and handlers.is_being_offered(self._machine):
                fault.cause += f" That was in its handler for another fault. {self._offered}"
            if fault.registers is None:
                fault.registers, fault.host_calls = self.registers, tuple(self.host_calls)
                fault.report = describe(self._machine, fault)
            raise
        finally:
            self.esp, self._offered = outer_esp, outer_offered
            self.depth -= 1
            if outer_handlers:
                self.engine.write(THREAD_BLOCK, outer_handlers)

    def _call(self, address: int, frame: abi.Frame, returns: abi.ResultType) -> int | float:
        # MinGW's code takes its arguments to be 16-byte aligned.
        arguments = (self.esp - _HEADROOM - len(frame.stack)) & ~15
        if arguments - 4 < self._machine.stack.start or self.depth > _DEEPEST_NESTING:
            detail = "there is no room for another call. Raise memory.stack_mib."
            raise guest_fault(FaultKind.STACK_OVERFLOW, detail)
        self._machine.write(arguments - 4, struct.pack("<I", RETURN) + frame.stack)
        for number, value in frame.xmm.items():
            self.engine.write(XMM_AREA + 16 * number, value.ljust(16, b"\0"))
        start = self._gate.entry(self.engine, address)
        registers = Registers(**frame.registers, esp=arguments - 4, eip=start)
        while shim := self._run(registers):
            registers = self._serve(shim)
        popped = self.registers.esp - arguments
        if frame.popped not in (popped, None):
            raise faults.stack_imbalance(f"at {address:#x}", popped, frame.popped or 0)
        return self._result(address, returns)

    def _run(self, registers: Registers) -> Shim | None:
        """Run to the next shim, or to the call's end."""
        while True:
            stop = self.engine.run(registers, self.deadline)
            slot = self._gate.slot_reached(stop)
            if slot == self._declined and self._offered:
                self.registers = self._offered_at
                raise self._offered
            if slot is not None and (slot == RETURN or slot in self._gate.shims):
                self.registers = stop.registers._replace(eip=slot)
                return self._gate.shims.get(slot)
            registers = self._offer(stop)

    def _offer(self, stop: Stop) -> Registers:
        """Where the guest's own handlers are asked about a fault. With none, it is raised."""
        self.registers = stop.registers
        fault = diagnose(self._machine, stop, self._gate.trap_at(stop.address))
        if (esp := handlers.offer(self._machine, stop, fault, self._declined)) is None:
            raise fault
        self._note_handled()
        self._offered, self._offered_at = fault, stop.registers
        start = self._machine.runtime.export("tgen_offer_exception")
        return Registers(esp=esp, eip=self._gate.entry(self.engine, start))

    def _note_handled(self) -> None:
        """A stub or a missed step may have caused the fault, and the handler would hide that."""
        if self._offered:
            self._warn(
                f"The guest's own handler took a fault ({self._offered.kind}) and went on. "
                "Check that it has the same fault on Windows."
            )

    def _result(self, address: int, returns: abi.ResultType) -> int | float:
        top = self._gate.take_float(self.engine)
        if returns not in ("f32", "f64"):
            return abi.integer_result(returns, self.registers.eax, self.registers.edx)
        if top is None:
            raise faults.no_float_result(f"at {address:#x}")
        return abi.to_single(top) if returns == "f32" else top

    def result_in(self, register: str, returns: abi.ResultType) -> int | float:
        """What the last call left in a register."""
        if register in abi.XMM_REGISTERS:
            data = self._machine.read(XMM_AREA + 16 * abi.XMM_REGISTERS.index(register), 8)
        else:
            data = abi.pack(getattr(self.registers, register))
        result: int | float = struct.unpack_from(abi.CODES[returns], data)[0]
        return result

    def _serve(self, shim: Shim) -> Registers:
        """Call a shim, and give the registers with which it returns to the guest."""
        registers, entry = self.registers, f"{shim.names[0]}(?)"
        self.esp = registers.esp
        try:
            return_address = self._machine.read_u32(registers.esp)
            values, popped = shim.decode(self._machine, registers)
            entry = shim.describe(values)
            result = shim.function(self._machine, *values)
            shim.check_result(result)
            entry += "" if shim.returns == "void" else f" = {show(shim.returns, result)}"
        except BadAddressError as error:
            self.registers = registers
            detail = f"the guest gave {shim.names[0]} a bad pointer. {error}"
            raise guest_fault(FaultKind.BAD_HOST_CALL, detail) from error
        finally:
            if shim.names != ("tgen_console",):  # often one character; a report has the lines
                self.host_calls.append(entry)
            for listener in self.listeners:
                listener(entry)

        float_result = None
        if shim.returns in ("f32", "f64"):
            float_result = abi.to_single(result) if shim.returns == "f32" else float(result)
        elif shim.returns != "void":
            registers = registers._replace(eax=int(result) & _WORD, edx=int(result) >> 32 & _WORD)
        eip = self._gate.entry(self.engine, return_address, float_result)
        return registers._replace(esp=(registers.esp + 4 + popped) & _WORD, eip=eip)
