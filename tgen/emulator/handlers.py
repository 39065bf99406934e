"""Offering a CPU fault to the guest's own exception handlers, as Windows does.

The guest runs on in the runtime's `tgen_offer_exception`, below the frame that faulted. A handler
that accepts the fault jumps out of there. Otherwise it returns, and the fault is reported.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress

from tgen.emulator.engines.protocol import Stop
from tgen.emulator.faults import FaultKind, GuestFault
from tgen.emulator.memory import THREAD_BLOCK, BadAddressError
from tgen.emulator.view import MachineView

NO_HANDLERS = struct.pack("<i", -1)
"""An empty chain of exception handlers, at the start of the thread block."""

_ACCESS_VIOLATION, _ILLEGAL_INSTRUCTION = 0xC000_0005, 0xC000_001D
_CODES = {
    **dict.fromkeys((FaultKind.NULL_READ, FaultKind.NULL_WRITE), _ACCESS_VIOLATION),
    **dict.fromkeys((FaultKind.BAD_READ, FaultKind.BAD_WRITE), _ACCESS_VIOLATION),
    **dict.fromkeys((FaultKind.NULL_CALL, FaultKind.BAD_JUMP), _ACCESS_VIOLATION),
    FaultKind.DIVIDE_ERROR: 0xC000_0094,
    FaultKind.BREAKPOINT: 0x8000_0003,
}
_ACCESSES = {"read": 0, "write": 1, "execute": 8}
_UD2 = b"\x0f\x0b"
_STACK_NEEDED = 32 << 10
_GAP = 256
"""Between the faulting frame and ours, since a push may have been under way."""


def offer(machine: MachineView, stop: Stop, fault: GuestFault, returns_to: int) -> int | None:
    """Lay out the call of `tgen_offer_exception` and give its ESP, if a handler may have it."""
    registers, code = stop.registers, _code(machine, stop, fault)
    if not code or not machine.stack.start + _STACK_NEEDED <= registers.esp <= machine.stack.end:
        return None
    vectored = machine.read_u32(machine.runtime.export("tgen_vectored_handlers"))
    if not (vectored or any(_chain(machine))) or is_being_offered(machine):
        return None
    details = (2, _ACCESSES[stop.access], stop.address) if code == _ACCESS_VIOLATION else (0, 0, 0)
    frame = struct.pack("<14I", returns_to, code, *details, *registers[:9])
    esp = ((registers.esp - _GAP - len(frame)) & ~15) - 4
    machine.write(esp, frame)
    return esp


def is_being_offered(machine: MachineView) -> bool:
    return machine.runtime.export("tgen_watch_fault") in _chain(machine)


def _code(machine: MachineView, stop: Stop, fault: GuestFault) -> int | None:
    # Whether any other instruction is invalid depends on the engine, which no handler may hide.
    if fault.kind == FaultKind.INVALID_INSTRUCTION:
        with suppress(BadAddressError):
            return _ILLEGAL_INSTRUCTION if machine.read(stop.registers.eip, 2) == _UD2 else None
    return _CODES.get(fault.kind)


def _chain(machine: MachineView) -> Iterator[int]:
    """Each handler, from the innermost. Links lie ever higher on the stack, so this ends."""
    link, lowest = machine.read_u32(THREAD_BLOCK), machine.stack.start
    while lowest <= link <= machine.stack.end - 8:
        lowest = link + 8
        link, handler = struct.unpack("<II", machine.read(link, 8))
        yield handler
