"""x86 page tables for Unicorn, mapping each address to itself.

They do two jobs. Unicorn takes a slow path on every store unless its TLB says that the page is
not executable, which only paging or a TLB hook can say; paging needs no call into Python on a
TLB miss. And the CPU's dirty bits tell a restore which pages to copy, on every platform.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from tgen.emulator.memory.pages import Pages
from tgen.emulator.memory.regions import DATA, PAGE, Protection, Region

_PRESENT, _WRITABLE, _USER, _DIRTY, _NO_EXECUTE = 0x1, 0x2, 0x4, 0x40, 1 << 63
_PAGES, _TABLES, _DIRECTORIES = 1 << 20, 2048, 4
_START = 0xF000_0000


class PageTables:
    """PAE tables, which the guest cannot reach since they map no page to themselves."""

    def __init__(self) -> None:
        self.pages = Pages(Region(_START, (_TABLES + _DIRECTORIES + 1) * PAGE, DATA, "tables"))
        self.root = _START + (_TABLES + _DIRECTORIES) * PAGE
        self._entries = self.pages.array.view("<u8")
        tables = _START + np.arange(_TABLES + _DIRECTORIES) * PAGE
        above = self._entries[_PAGES:]
        above[:_TABLES] = tables[:_TABLES] | _PRESENT | _WRITABLE | _USER
        above[_TABLES : _TABLES + _DIRECTORIES] = tables[_TABLES:] | _PRESENT

    def map(self, region: Region, *, for_guest: bool = True) -> None:
        flags = _PRESENT | (_USER if for_guest else 0)
        flags |= _WRITABLE if Protection.WRITE in region.protection else 0
        flags |= 0 if Protection.EXECUTE in region.protection else _NO_EXECUTE
        addresses = np.arange(region.start, region.end, PAGE, dtype=np.uint64)
        self._of(region)[:] = addresses | np.uint64(flags)

    def allow_execution(self, region: Region) -> None:
        self._of(region)[:] &= ~np.uint64(_NO_EXECUTE)

    def take_dirty(self, region: Region) -> NDArray[np.bool_]:
        """Which pages the guest wrote since the last call. Flush the TLB afterwards."""
        low_bytes = self._of(region).view(np.uint8)[::8]
        dirty: NDArray[np.bool_] = (low_bytes & _DIRTY) != 0
        low_bytes[dirty] ^= _DIRTY
        return dirty

    @contextmanager
    def leading_nowhere(self, address: int) -> Iterator[None]:
        """Let the guest reach this page for a moment, with no memory behind it."""
        entry = self._entries[address // PAGE]
        self._entries[address // PAGE] = _PRESENT | _WRITABLE | _USER
        try:
            yield
        finally:
            self._entries[address // PAGE] = entry

    def _of(self, region: Region) -> NDArray[np.uint64]:
        return self._entries[region.start // PAGE : region.end // PAGE]
