"""Offering a CPU fault to the guest's own exception handlers, as Windows does.

The guest runs on in the runtime's `tgen_offer_exception`, below the frame that faulted. A handler
that accepts the fault jumps out of there. Otherwise it returns, and the fault is reported.
"""

import re
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from tgen.emulator.cpu.architecture import IP, SP, Registers
from tgen.emulator.engines.protocol import Stop, Vector
from tgen.emulator.faults import FaultKind, GuestFault, diagnose, unsupplied
from tgen.emulator.gate import Gate
from tgen.emulator.memory.regions import BadAddressError
from tgen.emulator.view import MachineControl
from tgen.emulator.windows.addresses import RESERVED_START, THREAD_BLOCK
from tgen.emulator.windows.dll_names import is_of_windows
from tgen.emulator.windows.linker import Linker

_NO_HANDLERS = struct.pack("<i", -1)
_ACCESS_VIOLATION, _ILLEGAL_INSTRUCTION = 0xC000_0005, 0xC000_001D
_CODES = {
    **dict.fromkeys((FaultKind.NULL_READ, FaultKind.NULL_WRITE), _ACCESS_VIOLATION),
    **dict.fromkeys((FaultKind.BAD_READ, FaultKind.BAD_WRITE), _ACCESS_VIOLATION),
    **dict.fromkeys((FaultKind.NULL_CALL, FaultKind.BAD_JUMP), _ACCESS_VIOLATION),
    FaultKind.DIVIDE_ERROR: 0xC000_0094,
    FaultKind.BREAKPOINT: 0x8000_0003,
}
_ACCESSES = {"read": (0, "read"), "write": (1, "wrote to"), "execute": (8, "called")}
_UD2 = b"\x0f\x0b"
_STACK_NEEDED = 32 << 10
_GAP = 256
"""Between the faulting frame and ours, since a push may have been under way."""


class Handlers:
    def __init__(
        self, machine: MachineControl, gate: Gate, linker: Linker, warn: Callable[[str], None]
    ) -> None:
        self._machine, self._gate, self._linker, self._warn = machine, gate, linker, warn
        self._declined = gate.add_slot()
        """Where the guest returns to if none of its handlers takes a fault."""
        self._offered: GuestFault | None = None
        """The last CPU fault that they were asked about, in this call."""
        self.is_calling = False

    @contextmanager
    def calling(self, *, is_nested: bool) -> Iterator[None]:
        """An exception must not unwind past the host's frames, nor into an earlier call's."""
        outer_chain = self._machine.read(THREAD_BLOCK, 4) if is_nested else None
        outer_offered, self._offered, self.is_calling = self._offered, None, True
        try:
            self._machine.unchecked.write(THREAD_BLOCK, _NO_HANDLERS)
            yield
            self._note_handled()
        except GuestFault as fault:
            if self._offered not in (None, fault) and self._is_being_offered():
                fault.cause += f" That was in its handler for another fault. {self._offered}"
            raise
        finally:
            self._offered, self.is_calling = outer_offered, is_nested
            if outer_chain:
                self._machine.unchecked.write(THREAD_BLOCK, outer_chain)

    def offer(self, stop: Stop) -> Registers:
        """The call of `tgen_offer_exception`. If no handler may have the fault, it is raised."""
        if self._offered and self._gate.slot_reached(stop) == self._declined:
            raise self._offered
        machine, registers, fault = self._machine, stop.registers, self._diagnose(stop)
        code, fault.registers = self._code(stop, fault), registers
        has_room = machine.stack.start + _STACK_NEEDED <= registers[SP] <= machine.stack.end
        if not code or not has_room or self._is_being_offered():
            raise fault
        if not machine.read_u32(self._export("tgen_vectored_handlers")) and not any(self._chain()):
            raise fault
        access = (2, _ACCESSES[stop.access][0], stop.address)
        details = access if code == _ACCESS_VIOLATION else (0, 0, 0)
        frame = struct.pack("<14I", self._declined, code, *details, *registers[:9])
        esp = ((registers[SP] - _GAP - len(frame)) & ~15) - 4
        machine.write(esp, frame)
        self._note_handled()
        self._offered = fault
        start = self._gate.entry(machine.unchecked, self._export("tgen_offer_exception"))
        return Registers(esp=esp, eip=start)

    def _diagnose(self, stop: Stop) -> GuestFault:
        trap = self._linker.trap_at(stop.address) if stop.vector == Vector.PAGE_FAULT else None
        if trap is None:
            return diagnose(self._machine, stop, RESERVED_START)
        library = re.split("[!#]", trap)[0]
        is_listed = any(self._linker.named(library)) or is_of_windows(library)
        use, is_data = f"{_ACCESSES[stop.access][1]} {trap}", stop.access != "execute"
        return unsupplied(
            use, stop.address, is_data=is_data, unlisted=None if is_listed else library
        )

    def _code(self, stop: Stop, fault: GuestFault) -> int | None:
        # Whether any other instruction is invalid depends on the engine, which no handler may hide.
        if fault.kind == FaultKind.INVALID_INSTRUCTION:
            with suppress(BadAddressError):
                is_ud2 = self._machine.read(stop.registers[IP], 2) == _UD2
                return _ILLEGAL_INSTRUCTION if is_ud2 else None
        return _CODES.get(fault.kind)

    def _note_handled(self) -> None:
        """A stub or a missed step may have caused the fault, and the handler would hide that."""
        if self._offered:
            self._warn(
                f"The guest's own handler took a fault ({self._offered.kind}) and went on. "
                "Check that it has the same fault on Windows."
            )

    def _export(self, name: str) -> int:
        return self._linker.modules[0].export(name)

    def _is_being_offered(self) -> bool:
        return self._export("tgen_watch_fault") in self._chain()

    def _chain(self) -> Iterator[int]:
        """Each handler, from the innermost. Links lie ever higher on the stack, so this ends."""
        machine = self._machine
        link, lowest = machine.read_u32(THREAD_BLOCK), machine.stack.start
        while lowest <= link <= machine.stack.end - 8:
            lowest = link + 8
            link, handler = struct.unpack("<II", machine.read(link, 8))
            yield handler
