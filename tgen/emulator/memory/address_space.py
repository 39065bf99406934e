"""The memory in which a process is built, and from which snapshots are taken.

No engine runs on it. A snapshot shares its pages, and a region is copied when it is next written.
"""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from tgen import limits
from tgen.emulator.memory.page_map import gaps
from tgen.emulator.memory.pages import Bytes, MemoryImage, Pages
from tgen.emulator.memory.regions import Protection, Region, pieces
from tgen.errors import LimitError


class AddressSpace:
    """Protection binds the guest alone: the host may write to any region."""

    def __init__(self) -> None:
        self._image: MemoryImage | None = None
        """What it holds, while that is unchanged since a capture or a restore."""
        self._unshared: set[Pages] = set()
        self.restore(())

    def map(self, *added: Region | Pages) -> None:
        """A region starts as zeros."""
        self._hold(
            [*self._pages.values(), *(Pages(e) if isinstance(e, Region) else e for e in added)]
        )

    def protect(self, start: int, end: int, protection: Protection, name: str) -> None:
        """Split and join regions as needed. Gaps become zeros, with this name."""
        missing = gaps(((each.start, each.end) for each in self.regions), start, end)
        parts = [Pages(Region(low, high - low, protection, name)) for low, high in missing]
        for region, pages in self._pages.items():
            edges = {region.start, region.end, *(edge for edge in (start, end) if edge in region)}
            parts += (
                pages.cut(low, high, protection if start <= low < end else region.protection)
                if region.start < end and start < region.end
                else pages
                for low, high in pairwise(sorted(edges))
            )
        groups: list[list[Pages]] = []
        for pages in sorted(parts, key=lambda each: each.region.start):
            if groups and _continues(groups[-1][-1], pages):
                groups[-1].append(pages)
            else:
                groups.append([pages])
        if len(groups) > max(self._most_regions, len(self.regions)):
            raise LimitError(f"it would split its memory into over {self._most_regions} regions")
        self._hold(first.joined(*later) if later else first for first, *later in groups)

    def read(self, address: int, size: int) -> Bytes:
        parts = [self._pages[r].read(*span) for r, *span in pieces(self.regions, address, size)]
        return np.concatenate(parts) if parts else np.empty(0, np.uint8)

    def write(self, address: int, data: bytes | Bytes) -> None:
        for region, offset, length in pieces(self.regions, address, len(data)):
            if self._pages[region] not in self._unshared:
                self._pages[region], self._image = self._pages[region].joined(), None
                self._unshared.add(self._pages[region])
            self._pages[region].write(offset, data[region.start + offset - address :][:length])

    def capture(self) -> MemoryImage:
        if self._image is None:
            self._image, self._unshared = tuple(self._pages.values()), set()
        return self._image

    def restore(self, image: MemoryImage) -> None:
        if image is not self._image:
            self._hold(image)
            self._image, self._unshared = image, set()

    def _hold(self, pages: Iterable[Pages]) -> None:
        self._pages = {each.region: each for each in sorted(pages, key=lambda p: p.region.start)}
        self.regions, self._image = tuple(self._pages), None

    @property
    def _most_regions(self) -> int:
        return limits.REGIONS + sum(each.file is not None for each in self._pages.values())


def _continues(first: Pages, second: Pages) -> bool:
    a, b = first.region, second.region
    is_alike = (a.end, a.protection, a.name) == (b.start, b.protection, b.name)
    return is_alike and first.file is None and second.file is None
