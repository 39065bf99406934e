"""Unicorn's copy of a snapshot's memory, and which of its pages are dirty."""

import mmap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tgen.emulator.memory.host import zeros
from tgen.emulator.memory.pages import Bytes, MemoryImage, Pages, runs
from tgen.emulator.memory.regions import PAGE, Protection, Region, find_region, pieces
from tgen.limits import MIB

_BLOCK = 1024 * MIB
"""Linux refuses any one private mapping that is larger than its memory, however little is used."""


class LiveRegion:
    """It starts as zeros or its file, with every page that differs from those marked dirty."""

    def __init__(self, saved: Pages, block: Bytes, offset: int) -> None:
        self.region, self.saved, self.block, self.offset = saved.region, saved, block, offset
        self.array = block[offset : offset + saved.region.size]
        self.dirty = saved.used.copy()
        self.holds_code = Protection.EXECUTE in self.region.protection
        """Whether Unicorn may have translated some of it."""


class LiveMemory:
    """`write` and `restore` give the ranges of code that changed."""

    def __init__(self, image: MemoryImage) -> None:
        made = {live.region: live for live in in_blocks(image)}
        self.live: dict[Region, LiveRegion] = {each.region: made[each.region] for each in image}
        self.regions, self._image = tuple(self.live), image
        self._starts = np.array([region.start for region in self.regions], np.int64)
        self._touched = {live for live in self.live.values() if live.dirty.any()}

    def at(self, address: int) -> LiveRegion | None:
        return self.live[region] if (region := find_region(self.regions, address)) else None

    def read(self, address: int, size: int) -> Bytes:
        parts = [
            self.live[r].array[at : at + n] for r, at, n in pieces(self.regions, address, size)
        ]
        return np.concatenate(parts) if parts else np.empty(0, np.uint8)

    def write(self, address: int, data: bytes) -> Iterator[tuple[int, int]]:
        for region, offset, length in pieces(self.regions, address, len(data)):
            live, start = self.live[region], region.start + offset
            live.array[offset : offset + length] = np.frombuffer(
                data, np.uint8, length, start - address
            )
            live.dirty[offset // PAGE : (offset + length - 1) // PAGE + 1] = True
            self._touched.add(live)
            if live.holds_code:
                yield start, start + length

    def mark(self, pages: NDArray[np.int64]) -> None:
        """Make the pages at these addresses dirty, as far as they are the guest's."""
        owners = np.searchsorted(self._starts, pages, "right") - 1
        for owner in np.unique(owners[owners >= 0]).tolist():
            live = self.live[region := self.regions[owner]]
            own = pages[(owners == owner) & (pages < region.end)]
            live.dirty[(own - region.start) // PAGE] = True
            self._touched.add(live)

    def restore(self, image: MemoryImage) -> Iterator[tuple[int, int]]:
        """To an image with the same regions over the same files."""
        if image is not self._image:
            for saved, live in zip(image, self.live.values(), strict=True):
                if saved is not live.saved:
                    live.dirty |= live.saved.used | saved.used
                    live.saved = saved
                    self._touched.add(live)
            self._image = image
        for live in self._touched:
            live.saved.copy_to(live.array, live.dirty)
            for start, end in runs(live.dirty) if live.holds_code else ():
                yield live.region.start + start, live.region.start + end
            live.dirty[:] = False
        self._touched.clear()

    def changes(self) -> Iterator[tuple[int, Bytes]]:
        for live in sorted(self._touched, key=lambda each: each.region.start):
            for start, end in runs(live.dirty):
                yield live.region.start + start, live.array[start:end]


def in_blocks(image: Iterable[Pages]) -> Iterator[LiveRegion]:
    """Each in one of a few large blocks, which are zeros or a private mapping of a file."""
    groups: dict[tuple[Path | None, int], list[tuple[int, Pages]]] = defaultdict(list)
    end = 0
    for saved in image:
        path, offset = saved.file[:2] if saved.file else (None, end)
        end += 0 if saved.file else saved.region.size
        groups[path, offset // _BLOCK].append((offset, saved))
    for (path, _), group in groups.items():
        low = min(offset for offset, _ in group)
        low -= low % mmap.ALLOCATIONGRANULARITY
        size = max(offset + saved.region.size for offset, saved in group) - low
        block = np.frombuffer(_private(path, low, size) if path else zeros(size), np.uint8)
        yield from (LiveRegion(saved, block, offset - low) for offset, saved in group)


def _private(path: Path, offset: int, size: int) -> memoryview:
    with path.open("rb") as file:
        return memoryview(mmap.mmap(file.fileno(), size, access=mmap.ACCESS_COPY, offset=offset))
