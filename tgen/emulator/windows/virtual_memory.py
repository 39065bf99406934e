"""KERNEL32's calls about pages: VirtualAlloc, VirtualFree, VirtualProtect and VirtualQuery.

A `PageMap` says what the guest has reserved and committed. The bytes lie in regions named BACKING,
which hold zeros wherever nothing is committed. Changing an engine's regions is slow, so a binary
that imports VirtualAlloc gets some backing as it loads, and most calls change the map alone.
"""

import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from tgen.emulator.faults import heap_exhausted, unsupplied
from tgen.emulator.memory.address_space import AddressSpace
from tgen.emulator.memory.page_map import PageMap, gaps
from tgen.emulator.memory.pages import zero
from tgen.emulator.memory.regions import (
    CODE,
    DATA,
    LOWEST_ADDRESS,
    PAGE,
    BadAddressError,
    Protection,
    Region,
    find_region,
    pieces,
    round_up,
)
from tgen.emulator.shims import U32, Pointer, shim
from tgen.emulator.view import MachineControl, MachineView
from tgen.emulator.windows.addresses import ALLOCATION_STEP, HEAP_START, RESERVED_START, TRAPS_START
from tgen.emulator.windows.loader import PeModule
from tgen.emulator.windows.text import fail

BACKING = "pages from VirtualAlloc"
_PROTECTIONS = {Protection.READ: 0x02, DATA: 0x04, CODE: 0x20, DATA | CODE: 0x40}
_NO_ACCESS, _WRITE_COPY, _EXECUTE, _EXECUTE_WRITE_COPY, _GUARD = 0x01, 0x08, 0x10, 0x80, 0x100
_PRIVATE_ACCESS = {value: access for access, value in _PROTECTIONS.items()}
_PRIVATE_ACCESS |= {_NO_ACCESS: DATA, _EXECUTE: CODE}
_ACCESS = _PRIVATE_ACCESS | {_WRITE_COPY: DATA, _EXECUTE_WRITE_COPY: DATA | CODE}
_CACHE_HINTS = 0x200 | 0x400 | 0x4000_0000
_COMMIT, _RESERVE, _DECOMMIT, _RELEASE, _FREE = 0x1000, 0x2000, 0x4000, 0x8000, 0x1_0000
_RESET, _TOP_DOWN = 0x8_0000, 0x10_0000
_UNSUPPLIED_KINDS = 0x20_0000 | 0x40_0000 | 0x2000_0000  # write watch, physical, large pages
_PRIVATE, _IMAGE = 0x2_0000, 0x100_0000
_NO_MEMORY, _BAD_LENGTH, _INVALID_PARAMETER, _INVALID_ADDRESS, _BAD_POINTER = 8, 24, 87, 487, 998
_USER_END = 0x7FFF_0000
_INFORMATION = struct.Struct("<7I")


class VirtualMemory:
    """`protect` gives pages their access on the running engine, and backs those that lack it."""

    def __init__(
        self, space: AddressSpace, protect: Callable[[int, int, Protection], None]
    ) -> None:
        self._space, self._protect = space, protect
        self._map, self._committed = PageMap(), 0

    def save(self) -> tuple[PageMap, int]:
        return self._map, self._committed

    def load(self, saved: tuple[PageMap, int], /) -> None:
        self._map, self._committed = saved

    # For the machine

    def prepare(self, modules: Iterable[PeModule], heap: Region) -> None:
        """Half a heap of backing. The native engine gives its quickest memory to the widest."""
        imports = (each for m in modules for each in (*m.imports, *m.image.delay_imports))
        if self._backing() or not any(each.symbol == "VirtualAlloc" for each in imports):
            return
        size = round_up(heap.size // 2, ALLOCATION_STEP)
        # The steps on both sides stay empty, so that running off the heap still faults.
        if start := self._find_room(size + 2 * ALLOCATION_STEP, [(heap.end, RESERVED_START)]):
            self._space.map(Region(start + ALLOCATION_STEP, size, DATA, BACKING))

    def reserved(self) -> list[Region]:
        """Where no image may be loaded."""
        return [Region(s.start, s.end - s.start, Protection(0), BACKING) for s in self._map.spans]

    def regions(self) -> tuple[Region, ...]:
        """The address space's, without the backing that is not committed."""
        found: list[Region] = []
        for region in self._space.regions:
            if region.name != BACKING:
                found.append(region)
                continue
            for start, end in gaps(self._uncommitted(region.start, region.end), *_ends(region)):
                found.append(replace(region, start=start, size=end - start))
        return tuple(found)

    def check_committed(self, start: int, end: int) -> None:
        for address, _ in self._uncommitted(start, end):
            state = "reserved, but not committed" if self._map.at(address) else "free"
            raise BadAddressError(
                f"Cannot reach {end - start} bytes at {start:#x}: "
                f"the page at {address:#x} is {state}."
            )

    # For the guest

    @shim("VirtualAlloc", convention="stdcall")
    def allocate(
        self, machine: MachineView, address: Pointer, size: U32, kind: U32, protection: U32
    ) -> Pointer:
        if protection & _GUARD or kind & _UNSUPPLIED_KINDS:
            raise unsupplied("asked VirtualAlloc for guard, watched, physical or large pages")
        action = kind & ~_TOP_DOWN
        is_known = action in (_COMMIT, _RESERVE, _COMMIT | _RESERVE, _RESET)
        if not size or not is_known or protection & ~_CACHE_HINTS not in _PRIVATE_ACCESS:
            return fail(machine, _INVALID_PARAMETER)
        start, end = _pages(address, size)
        if address and end > _USER_END:
            return fail(machine, _INVALID_PARAMETER)
        if address and not action & _RESERVE:
            if not self._in_one_allocation(machine, start, end):
                return fail(machine, _INVALID_ADDRESS)
            if action == _COMMIT:
                self._commit(machine, start, end, protection)
            return start

        if address:
            start -= start % ALLOCATION_STEP
            if start < LOWEST_ADDRESS:
                return fail(machine, _INVALID_PARAMETER)
            if self._find_room(end - start, [(start, min(end, RESERVED_START))]) is None:
                return fail(machine, _INVALID_ADDRESS)
        else:
            anywhere = [(HEAP_START, RESERVED_START), (LOWEST_ADDRESS, HEAP_START)]
            found = self._find_room(end, [*self._backing(), *anywhere])
            if found is None and action & _COMMIT:
                raise heap_exhausted(end, machine.heap.size)
            if found is None:
                return fail(machine, _NO_MEMORY)
            start, end = found, found + end
        self._map = self._map.reserve(start, end, protection)
        if action & _COMMIT:
            self._commit(machine, start, end, protection)
        return start

    @shim("VirtualFree", convention="stdcall")
    def free(self, machine: MachineControl, address: Pointer, size: U32, kind: U32) -> bool:
        if kind not in (_DECOMMIT, _RELEASE) or (kind == _RELEASE and size):
            return fail(machine, _INVALID_PARAMETER)
        start, end = _pages(address, size)
        if not (whole := self._map.allocation(start)):
            if self._other_allocation(machine, start):
                raise unsupplied("gave VirtualFree pages that did not come from VirtualAlloc")
            return fail(machine, _INVALID_PARAMETER)
        if not size:
            if start != whole[0]:
                return fail(machine, _INVALID_ADDRESS)
            end = whole[1]
        elif end > whole[1]:
            return fail(machine, _INVALID_PARAMETER)
        for span in self._map.committed(start, end):
            self._set_access(span.start, span.end, DATA)
            zero(machine.unchecked, span.start, span.end)
            self._committed -= span.end - span.start
        self._map = (self._map.release if kind == _RELEASE else self._map.decommit)(start, end)
        return True

    @shim("VirtualProtect", convention="stdcall")
    def protect(
        self, machine: MachineView, address: Pointer, size: U32, protection: U32, old: Pointer
    ) -> bool:
        if protection == _NO_ACCESS or protection & _GUARD:
            raise unsupplied("asked VirtualProtect for guard pages or unreadable ones")
        start, end = _pages(address, size)
        is_private = self._map.at(start) is not None
        access = (_PRIVATE_ACCESS if is_private else _ACCESS).get(protection & ~_CACHE_HINTS)
        if access is None or not size:
            return fail(machine, _INVALID_PARAMETER)
        if not old:
            return fail(machine, _BAD_POINTER)
        if end > TRAPS_START or not self._in_one_allocation(machine, start, end):
            return fail(machine, _INVALID_PARAMETER)
        if is_private and any(self._uncommitted(start, end)):
            return fail(machine, _INVALID_ADDRESS)
        # First, since it may lie on a page that is about to be read-only.
        machine.write(old, struct.pack("<I", self._describe(machine, start)[5]))
        self._commit(machine, start, end, protection)
        return True

    @shim("VirtualQuery", convention="stdcall")
    def query(self, machine: MachineView, address: Pointer, to: Pointer, room: U32) -> U32:
        if room < _INFORMATION.size:
            return fail(machine, _BAD_LENGTH)
        if address >= _USER_END:
            return fail(machine, _INVALID_PARAMETER)
        machine.write(to, _INFORMATION.pack(*self._describe(machine, address - address % PAGE)))
        return _INFORMATION.size

    @shim("IsBadReadPtr", convention="stdcall")
    def is_unreadable(self, machine: MachineView, address: Pointer, size: U32) -> bool:
        return not self._allows(machine, address, size, Protection.READ)

    @shim("IsBadWritePtr", convention="stdcall")
    def is_unwritable(self, machine: MachineView, address: Pointer, size: U32) -> bool:
        return not self._allows(machine, address, size, Protection.WRITE)

    @shim("FlushInstructionCache", convention="stdcall")
    def flush_code(self, machine: MachineView, process: U32, address: Pointer, size: U32) -> bool:
        """An x86 sees changed code without it."""
        return True

    def _commit(self, machine: MachineView, start: int, end: int, protection: int) -> None:
        if whole := self._map.allocation(start):
            more = sum(high - low for low, high in self._uncommitted(start, end))
            if self._committed + more > machine.heap.size:
                raise heap_exhausted(more, machine.heap.size)
            # All of it, so that an arena which commits page by page changes the regions once.
            for low, high in list(gaps(map(_ends, self._space.regions), *whole)):
                self._protect(low, high, DATA)
            self._map = self._map.commit(start, end, protection)
            self._committed += more
        self._set_access(start, end, _ACCESS[protection & ~_CACHE_HINTS])

    def _set_access(self, start: int, end: int, access: Protection) -> None:
        if any(
            each.protection != access
            for each, *_ in pieces(self._space.regions, start, end - start)
        ):
            self._protect(start, end, access)

    def _uncommitted(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        return gaps((span[:2] for span in self._map.committed(start, end)), start, end)

    def _backing(self) -> list[tuple[int, int]]:
        return [_ends(each) for each in self._space.regions if each.name == BACKING]

    def _others(self) -> list[Region]:
        """The images, the heap, the stack and the rest of what the machine itself has mapped."""
        return [each for each in self._space.regions if each.name != BACKING]

    def _find_room(self, size: int, places: Iterable[tuple[int, int]]) -> int | None:
        others = [_ends(each) for each in self._others()]
        for place in places:
            for gap in gaps(others, *place):
                for low, high in self._map.free(*gap):
                    if (start := round_up(low, ALLOCATION_STEP)) + size <= high:
                        return start
        return None

    def _other_allocation(self, machine: MachineView, page: int) -> tuple[int, int] | None:
        if module := next((each for each in machine.modules if page in each), None):
            return module.base, module.base + module.size
        region = find_region((machine.heap, machine.stack), page) or find_region(
            self._others(), page
        )
        return _ends(region) if region else None

    def _in_one_allocation(self, machine: MachineView, start: int, end: int) -> bool:
        whole = self._map.allocation(start) or self._other_allocation(machine, start)
        return whole is not None and end <= whole[1]

    def _allows(self, machine: MachineView, address: int, size: int, needed: Protection) -> bool:
        page, end = _pages(address, size)
        while size and page < end:
            if page >= _USER_END:
                return False
            _, _, _, length, state, protection, _ = self._describe(machine, page)
            protection &= ~_CACHE_HINTS
            if state != _COMMIT or protection == _NO_ACCESS or needed not in _ACCESS[protection]:
                return False
            page += length
        return True

    def _describe(self, machine: MachineView, page: int) -> tuple[int, ...]:
        """The fields of a MEMORY_BASIC_INFORMATION."""
        if span := self._map.at(page):
            state = (_RESERVE, 0) if span.protection is None else (_COMMIT, span.protection)
            return page, span.base, span.first_protection, span.end - page, *state, _PRIVATE
        others = self._others()
        region, whole = find_region(others, page), self._other_allocation(machine, page)
        if region is None or whole is None:
            end = min((each.start for each in others if each.start > page), default=_USER_END)
            if page >= RESERVED_START:  # kept empty, for the stack's overflow and the traps
                base = max(RESERVED_START, *(each.end for each in others if each.end <= page))
                return page, base, _NO_ACCESS, end - page, _RESERVE, 0, _PRIVATE
            _, end = next(self._map.free(page, min(end, RESERVED_START)))
            return page, 0, 0, end - page, _FREE, _NO_ACCESS, 0
        if any(page in each for each in machine.modules):
            first, kind = _EXECUTE_WRITE_COPY, _IMAGE
        else:
            original = find_region((machine.heap, machine.stack), page) or region
            first, kind = _PROTECTIONS[original.protection], _PRIVATE
        end = region.end
        for each in others:
            if each.start == end < whole[1] and each.protection == region.protection:
                end = each.end
        return page, whole[0], first, end - page, _COMMIT, _PROTECTIONS[region.protection], kind


def _ends(region: Region) -> tuple[int, int]:
    return region.start, region.end


def _pages(address: int, size: int) -> tuple[int, int]:
    return address - address % PAGE, round_up(address + size)
