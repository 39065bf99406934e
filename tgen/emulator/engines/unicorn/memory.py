"""Unicorn's copy of a snapshot's memory, and which of its pages are dirty."""

from collections.abc import Iterator

import numpy as np

from tgen.emulator.memory.pages import Bytes, MemoryImage, Pages, runs
from tgen.emulator.memory.regions import PAGE, Protection, Region, find_region, pieces


class LiveRegion:
    """It starts as zeros, with every page that differs from those marked dirty."""

    def __init__(self, saved: Pages) -> None:
        self.region, self.saved, self.array = saved.region, saved, Pages(saved.region).array
        self.dirty = saved.used | (saved.file is not None)
        self.holds_code = Protection.EXECUTE in self.region.protection
        """Whether Unicorn may have translated some of it."""


class LiveMemory:
    """`write` and `restore` give the ranges of code that changed."""

    def __init__(self, image: MemoryImage) -> None:
        self.live: dict[Region, LiveRegion] = {saved.region: LiveRegion(saved) for saved in image}
        self.regions = tuple(self.live)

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
            if live.holds_code:
                yield start, start + length

    def restore(self, image: MemoryImage) -> Iterator[tuple[int, int]]:
        """To an image with the same regions."""
        for saved, live in zip(image, self.live.values(), strict=True):
            if saved is not live.saved:
                live.dirty |= live.saved.used | saved.used
                live.saved = saved
            if live.dirty.any():
                saved.copy_to(live.array, live.dirty)
                for start, end in runs(live.dirty) if live.holds_code else ():
                    yield saved.region.start + start, saved.region.start + end
                live.dirty[:] = False

    def changes(self) -> Iterator[tuple[int, Bytes]]:
        for live in self.live.values():
            for start, end in runs(live.dirty):
                yield live.region.start + start, live.array[start:end]
