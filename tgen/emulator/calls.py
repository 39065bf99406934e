"""Running one call to its end, and serving the shims that it reaches on the way."""

import math
import struct
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tgen.emulator import faults
from tgen.emulator.cpu.architecture import AX, DX, IP, SP, AnyRegisters, changed
from tgen.emulator.cpu.conventions import Frame
from tgen.emulator.cpu.values import CODES, ResultType, to_single
from tgen.emulator.debug.report import describe
from tgen.emulator.engines.switch import EngineSwitch
from tgen.emulator.faults import FaultKind, GuestFault, guest_fault
from tgen.emulator.memory.regions import BadAddressError
from tgen.emulator.process import Process
from tgen.emulator.shims import Shim, show
from tgen.emulator.view import MachineView

_HOST_CALLS_KEPT = 16
_DEEPEST_NESTING = 32
_HEADROOM = 256
"""Above the arguments, so that passing too few shows as an imbalance, not a wild read."""


class Caller:
    """The part of a machine that moves: its registers, its stack pointer and its clock."""

    def __init__(self, machine: MachineView, process: Process, engine: EngineSwitch) -> None:
        self._machine, self._process, self._engine = machine, process, engine
        self._gate, self._abi, self._cpu = process.gate, process.abi, process.abi.architecture
        self.deadline = math.inf
        self.depth = 0
        """How many calls are under way: more than one when a shim calls the guest."""
        self.host_calls: deque[str] = deque(maxlen=_HOST_CALLS_KEPT)
        self.listeners: list[Callable[[str], None]] = []
        self.reset(process.stack.end)

    def reset(self, stack_pointer: int) -> None:
        self.stack_pointer = stack_pointer
        self.registers = changed(self._cpu.registers(), {SP: stack_pointer})
        self.host_calls.clear()

    @contextmanager
    def time_limit(self, seconds: float | None) -> Iterator[None]:
        outer = self.deadline
        if seconds is not None:
            self.deadline = min(outer, time.monotonic() + seconds)
        try:
            yield
        finally:
            self.deadline = outer

    def call(self, address: int, frame: Frame, returns: ResultType) -> int | float:
        outer = self.stack_pointer
        self.depth += 1
        try:
            with self._process.calling(is_nested=self.depth > 1):
                return self._call(address, frame, returns)
        except GuestFault as fault:
            if not fault.is_described:
                fault.registers = self.registers = fault.registers or self.registers
                fault.host_calls, fault.is_described = tuple(self.host_calls), True
                fault.report = describe(self._machine, fault)
            raise
        finally:
            self.stack_pointer = outer
            self.depth -= 1

    def _call(self, address: int, frame: Frame, returns: ResultType) -> int | float:
        # GCC's code, and all 64-bit code, takes its arguments to be 16-byte aligned.
        arguments = (self.stack_pointer - _HEADROOM - len(frame.stack)) & ~15
        top = arguments - self._cpu.pointer_size
        if top < self._process.stack.start or self.depth > _DEEPEST_NESTING:
            detail = "there is no room for another call. Raise memory.stack_mib."
            raise guest_fault(FaultKind.STACK_OVERFLOW, detail)
        self._machine.write(top, self._cpu.pack_pointer(self._gate.returned) + frame.stack)
        for number, value in frame.xmm.items():
            self._engine.write(self._gate.xmm(number), value.ljust(16, b"\0"))
        start = self._gate.entry(self._engine, address)
        registers = changed(self._cpu.registers(**frame.registers), {SP: top, IP: start})
        while shim := self._run(registers):
            registers = self._serve(shim)
        popped = self.registers[SP] - arguments
        if frame.popped not in (popped, None):
            raise faults.stack_imbalance(f"at {address:#x}", popped, frame.popped or 0)
        return self._result(address, returns)

    def _run(self, registers: AnyRegisters) -> Shim | None:
        """Run to the next shim, or to the call's end."""
        while True:
            stop = self._engine.run(registers, self.deadline)
            slot, self.registers = self._gate.slot_reached(stop), stop.registers
            if slot is not None and (slot == self._gate.returned or slot in self._gate.shims):
                self.registers = changed(stop.registers, {IP: slot})
                return self._gate.shims.get(slot)
            registers = self._process.resume(stop, self.note)

    def _result(self, address: int, returns: ResultType) -> int | float:
        top = self._gate.take_float(self._engine)
        if returns not in ("f32", "f64"):
            return self._abi.integer_result(returns, self.registers)
        if self._abi.floats_in != "st0":
            return self.result_in(self._abi.floats_in, returns)
        if top is None:
            raise faults.no_float_result(f"at {address:#x}")
        return to_single(top) if returns == "f32" else top

    def result_in(self, register: str, returns: ResultType) -> int | float:
        """What the last call left in a register."""
        result: int | float = struct.unpack_from(self._abi.code(returns), self._held(register))[0]
        return result

    def _held(self, register: str) -> bytes:
        if register.startswith("xmm"):
            return self._machine.read(self._gate.xmm(int(register[3:])), 8)
        return self._cpu.pack_pointer(getattr(self.registers, register))

    def note(self, host_call: str) -> None:
        if not host_call.startswith("tgen_console("):  # often one character; a report has the lines
            self.host_calls.append(host_call)
        for listener in self.listeners:
            listener(host_call)

    def _serve(self, shim: Shim) -> AnyRegisters:
        """Call a shim, and give the registers with which it returns to the guest."""
        registers, entry, word = self.registers, f"{shim.names[0]}(?)", self._cpu.pointer_size
        self.stack_pointer = top = registers[SP]
        try:
            return_address = self._machine.read_pointer(top)
            values, popped = shim.decode(self._machine, self._held, top + word)
            entry = shim.describe(self._machine, values)
            result = shim.function(self._machine, *values)
            shim.check_result(result)
            entry += "" if shim.returns == "void" else f" = {show(shim.returns, result)}"
        except BadAddressError as error:
            self.registers = registers
            detail = f"the guest gave {shim.names[0]} a bad pointer. {error}"
            raise guest_fault(FaultKind.BAD_HOST_CALL, detail) from error
        finally:
            self.note(entry)

        on_x87, results = None, {SP: self._cpu.wrap(top + word + popped)}
        if shim.returns in ("f32", "f64"):
            value = to_single(result) if shim.returns == "f32" else float(result)
            if self._abi.floats_in == "st0":
                on_x87 = value
            else:
                self._engine.write(self._gate.xmm(0), struct.pack(CODES[shim.returns], value))
        elif shim.returns != "void":
            results[AX] = self._cpu.wrap(int(result))
            results[DX] = self._cpu.wrap(int(result) >> self._cpu.bits)
        results[IP] = self._gate.entry(self._engine, return_address, on_x87)
        return changed(registers, results)
