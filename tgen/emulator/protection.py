"""KERNEL32's calls about pages: VirtualQuery and VirtualProtect."""

import struct
from collections.abc import Callable

from tgen.emulator.faults import unsupplied
from tgen.emulator.memory import (
    CODE,
    DATA,
    PAGE,
    TRAPS_START,
    BadAddressError,
    Rights,
    find_region,
    pieces,
    round_up,
)
from tgen.emulator.shims import U32, Pointer, shim
from tgen.emulator.text import fail
from tgen.emulator.view import MachineView

_PROTECTIONS = {Rights.READ: 0x02, DATA: 0x04, CODE: 0x20, DATA | CODE: 0x40}
_RIGHTS = {value: rights for rights, value in _PROTECTIONS.items()}
_RIGHTS |= {0x08: DATA, 0x10: CODE, 0x80: DATA | CODE}  # copy on write, and execute alone
_NO_ACCESS, _EXECUTE_WRITE_COPY, _GUARD = 0x01, 0x80, 0x100
_CACHE_HINTS = 0x200 | 0x400 | 0x4000_0000
_COMMITTED, _FREE, _PRIVATE, _IMAGE = 0x1000, 0x1_0000, 0x2_0000, 0x100_0000
_BAD_LENGTH, _INVALID_PARAMETER, _INVALID_ADDRESS, _BAD_POINTER = 24, 87, 487, 998
_USER_END = 0x7FFF_0000
_INFORMATION = struct.Struct("<7I")


class Protection:
    def __init__(self, protect: Callable[[int, int, Rights], None]) -> None:
        self._protect = protect

    @shim("VirtualQuery", convention="stdcall")
    def query(self, machine: MachineView, address: Pointer, to: Pointer, room: U32) -> U32:
        if room < _INFORMATION.size:
            return fail(machine, _BAD_LENGTH)
        if address >= _USER_END:
            return fail(machine, _INVALID_PARAMETER)
        machine.write(to, _INFORMATION.pack(*_describe(machine, address - address % PAGE)))
        return _INFORMATION.size

    @shim("VirtualProtect", convention="stdcall")
    def protect(
        self, machine: MachineView, address: Pointer, size: U32, protection: U32, old: Pointer
    ) -> bool:
        if protection == _NO_ACCESS or protection & _GUARD:
            raise unsupplied("asked VirtualProtect for guard pages or unreadable ones")
        if (rights := _RIGHTS.get(protection & ~_CACHE_HINTS)) is None or not size:
            return fail(machine, _INVALID_PARAMETER)
        if not old:
            return fail(machine, _BAD_POINTER)
        start, end = address - address % PAGE, round_up(address + size)
        try:
            regions = [region for region, _, _ in pieces(machine.regions, start, end - start)]
        except BadAddressError:
            regions = []
        if not regions or end > TRAPS_START:
            return fail(machine, _INVALID_ADDRESS)
        # First, since it may lie on a page that is about to be read-only.
        machine.write(old, struct.pack("<I", _PROTECTIONS[regions[0].rights]))
        if any(region.rights != rights for region in regions):
            self._protect(start, end, rights)
        return True

    @shim("FlushInstructionCache", convention="stdcall")
    def flush_code(self, machine: MachineView, process: U32, address: Pointer, size: U32) -> bool:
        """An x86 sees changed code without it."""
        return True


def _describe(machine: MachineView, page: int) -> tuple[int, ...]:
    """The fields of a MEMORY_BASIC_INFORMATION."""
    region = find_region(machine.regions, page)
    if region is None:
        end = min((each.start for each in machine.regions if each.start > page), default=_USER_END)
        return page, 0, 0, end - page, _FREE, _NO_ACCESS, 0
    if module := next((each for each in machine.modules if page in each), None):
        base, limit = module.base, module.base + module.size
        first, kind = _EXECUTE_WRITE_COPY, _IMAGE
    else:
        whole = find_region((machine.heap, machine.stack), page) or region
        base, limit, first, kind = whole.start, whole.end, _PROTECTIONS[whole.rights], _PRIVATE
    end = region.end
    for each in machine.regions:
        if each.start == end < limit and each.rights == region.rights:
            end = each.end
    return page, base, first, end - page, _COMMITTED, _PROTECTIONS[region.rights], kind
