"""Running one call to its end, and serving the shims that it reaches on the way."""

import math
import struct
from collections import deque
from collections.abc import Callable

from tgen.emulator import abi
from tgen.emulator.debug.report import describe
from tgen.emulator.engines.protocol import Engine, Registers
from tgen.emulator.faults import FaultKind, GuestFault, diagnose, guest_fault
from tgen.emulator.gate import RETURN, Gate
from tgen.emulator.memory import BadAddressError
from tgen.emulator.shims import Shim, show
from tgen.emulator.view import MachineView

_WORD = 0xFFFF_FFFF
_HOST_CALLS_KEPT = 16
_DEEPEST_NESTING = 32
_HEADROOM = 256
"""Above the arguments, so that passing too few shows as an imbalance, not a wild read."""


class Caller:
    """The part of a machine that moves: its engine, its stack pointer and its clock."""

    def __init__(self, machine: MachineView, gate: Gate, engine: Engine) -> None:
        self._machine = machine
        self._gate = gate
        self.engine = engine
        self.esp = machine.stack.end
        self.deadline = math.inf
        self.depth = 0
        """How many calls are under way: more than one when a shim calls the guest."""
        self.registers = Registers(esp=self.esp)
        self.host_calls: deque[str] = deque(maxlen=_HOST_CALLS_KEPT)
        self.listeners: list[Callable[[str], None]] = []

    def call(self, address: int, frame: abi.Frame, returns: abi.ResultType) -> int | float:
        outer_esp = self.esp
        self.depth += 1
        try:
            return self._call(address, frame, returns)
        except GuestFault as fault:
            if fault.registers is None:
                fault.registers, fault.host_calls = self.registers, tuple(self.host_calls)
                fault.report = describe(self._machine, fault)
            raise
        finally:
            self.esp = outer_esp
            self.depth -= 1

    def _call(self, address: int, frame: abi.Frame, returns: abi.ResultType) -> int | float:
        # MinGW's code takes its arguments to be 16-byte aligned.
        arguments = (self.esp - _HEADROOM - len(frame.stack)) & ~15
        if arguments - 4 < self._machine.stack.start or self.depth > _DEEPEST_NESTING:
            detail = "there is no room for another call. Raise memory.stack_mib."
            raise guest_fault(FaultKind.STACK_OVERFLOW, detail)
        self._machine.write(arguments - 4, struct.pack("<I", RETURN) + frame.stack)
        start = self._gate.entry(self.engine, address)
        registers = Registers(**frame.registers, esp=arguments - 4, eip=start)
        while shim := self._run(registers):
            registers = self._serve(shim)
        popped = self.registers.esp - arguments
        if frame.popped not in (popped, None):
            raise guest_fault(
                FaultKind.STACK_IMBALANCE,
                f"the function at {address:#x} removed {popped} bytes of "
                f"arguments, not {frame.popped}. Check its convention and its arguments.",
            )
        return self._result(address, returns)

    def _run(self, registers: Registers) -> Shim | None:
        """Run to the next shim, or to the call's end."""
        stop = self.engine.run(registers, self.deadline)
        slot = self._gate.slot_reached(stop)
        shim = self._gate.shims.get(slot or 0)
        if slot is None or (shim is None and slot != RETURN):
            self.registers = stop.registers
            raise diagnose(self._machine, stop, self._gate.trap_at(stop.address))
        self.registers = stop.registers._replace(eip=slot)
        return shim

    def _result(self, address: int, returns: abi.ResultType) -> int | float:
        top = self._gate.take_float(self.engine)
        if returns not in ("f32", "f64"):
            return abi.integer_result(returns, self.registers.eax, self.registers.edx)
        if top is None:
            detail = f"the function at {address:#x} left no floating-point number."
            raise guest_fault(FaultKind.BAD_RESULT, f"{detail} Check its result type.")
        return abi.to_single(top) if returns == "f32" else top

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
