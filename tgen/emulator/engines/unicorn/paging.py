"""x86 page tables for Unicorn: PAE's for a 32-bit guest, and long mode's for a 64-bit one.

They do three jobs. Unicorn takes a slow path on every store unless its TLB says that the page is
not executable, which only paging or a TLB hook can say; paging needs no call into Python on a
TLB miss. The CPU's dirty bits tell a restore which pages to copy, on every platform. And Unicorn
slows with every block that it maps, so a dump's thousands of regions share a few.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from tgen.emulator.memory.host import zeros
from tgen.emulator.memory.pages import Bytes
from tgen.emulator.memory.regions import PAGE, Protection, Region

_PRESENT, _WRITABLE, _USER, _ACCESSED, _DIRTY, _NO_EXECUTE = 0x1, 0x2, 0x4, 0x20, 0x40, 1 << 63
_OPEN = _PRESENT | _WRITABLE | _USER
_ENTRIES, _ADDRESS_BITS = 512, 48
_SHIFTS = {32: (21, 30, 39), 64: (21, 30, 39, 48)}
"""For each level from the lowest, the bits of an address that one table covers."""
ROOT = PAGE
"""The tables' physical address. There is no memory below it."""


class PageTables:
    """They map no page to themselves, so the guest cannot reach them."""

    def __init__(self, regions: Iterable[Region], bits: int) -> None:
        self._shifts = shifts = _SHIFTS[bits]
        spans = [(_index(each.start, 21), _index(each.end - 1, 21) + 1) for each in regions]
        self._covered = np.unique(np.concatenate([np.arange(*span) for span in spans]))
        """The number of each 2 MiB that has a table, in the order of those tables."""
        levels = [np.unique(self._covered >> shift - 21) for shift in reversed(shifts)]
        starts = np.cumsum([0, *map(len, levels)]).tolist()
        self._first_lowest, self._first_spare = starts[-2:]
        size = (self._first_spare + len(shifts)) * PAGE
        self.array: Bytes = np.frombuffer(zeros(size), np.uint8)
        self._entries = self.array.view("<u8")
        for level, tables in enumerate(levels[1:]):
            parents = starts[level] + np.searchsorted(levels[level], tables // _ENTRIES)
            self._leading = parents * _ENTRIES + tables % _ENTRIES
            """In the end, the entry that leads to each of the lowest tables."""
            addresses = ROOT + (starts[level + 1] + np.arange(len(tables))) * PAGE
            self._entries[self._leading] = addresses | self._flags_at(level)

    def map(self, region: Region, physical: int) -> None:
        flags = _PRESENT | _USER | (_WRITABLE if Protection.WRITE in region.protection else 0)
        flags |= 0 if Protection.EXECUTE in region.protection else _NO_EXECUTE
        addresses = np.arange(physical, physical + region.size, PAGE, dtype=np.uint64)
        self._of(region)[:] = addresses | np.uint64(flags)

    def allow_execution(self, region: Region) -> None:
        self._of(region)[:] &= ~np.uint64(_NO_EXECUTE)

    def take_dirty(self) -> NDArray[np.int64]:
        """The addresses of the pages written since the last call. Flush the TLB afterwards."""
        flags = self.array[::8]
        walked = np.flatnonzero(flags[self._leading] & _ACCESSED)
        flags[self._leading[walked]] ^= _ACCESSED
        tables = flags.reshape(-1, _ENTRIES)[self._first_lowest :]
        rows, columns = np.nonzero(tables[walked] & _DIRTY)
        tables[walked[rows], columns] ^= _DIRTY
        pages: NDArray[np.int64] = (self._covered[walked[rows]] * _ENTRIES + columns) * PAGE
        return pages

    @contextmanager
    def leading_nowhere(self, address: int) -> Iterator[None]:
        """Let the guest reach this page, which it lacks, for a moment, with no memory behind it."""
        table, made = 0, []
        for level, shift in enumerate(reversed(self._shifts)):
            at = table * _ENTRIES + _index(address, shift - 9) % _ENTRIES
            if not self._entries[at]:
                target = 0 if shift == 21 else ROOT + (self._first_spare + level) * PAGE
                self._entries[at] = target | self._flags_at(level)
                made.append(at)
            table = (int(self._entries[at]) - ROOT) // PAGE
        try:
            yield
        finally:
            self._entries[made] = 0

    def _flags_at(self, level: int) -> int:
        """PAE's root may have no others."""
        return _PRESENT if not level and self._shifts == _SHIFTS[32] else _OPEN

    def _of(self, region: Region) -> NDArray[np.uint64]:
        table = self._first_lowest + int(np.searchsorted(self._covered, _index(region.start, 21)))
        first = table * _ENTRIES + region.start // PAGE % _ENTRIES
        return self._entries[first : first + region.size // PAGE]


def _index(address: int, shift: int) -> int:
    return address % (1 << _ADDRESS_BITS) >> shift
