"""The guest's memory on the host: which regions exist, their bytes, and what has changed.

It belongs to no engine. The loader builds a process here, and snapshots are taken from here. An
engine either runs on these very pages, as a `Cpu`, or on its own copy of a snapshot.
"""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise, product
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from tgen import limits
from tgen.emulator.host_memory import zeros
from tgen.emulator.memory import BACKING, PAGE, Region, Rights, pieces
from tgen.emulator.page_map import gaps
from tgen.errors import LimitError


class Pages:
    """Starts as zeros, and costs memory only for the pages that are written."""

    def __init__(self, region: Region) -> None:
        self.region = region
        self.view = zeros(region.size)
        self.array = np.frombuffer(self.view, np.uint8)
        self.used = np.zeros(region.size // PAGE, bool)
        """Which pages may hold something other than zeros."""
        self.changed = np.zeros(region.size // PAGE, bool)
        """Which were written since the last capture or restore."""
        self.holds_code = Rights.EXECUTE in region.rights
        """Whether a `Cpu` may have translated some of it."""

    def with_rights(self, rights: Rights) -> "Pages":
        """The same memory, not a copy."""
        other = copy.copy(self)
        other.region = replace(self.region, rights=rights)
        return other

    def copy_from(self, other: "Pages", chosen: NDArray[np.bool_]) -> None:
        for start, end in runs(chosen):
            self.view[start:end] = other.view[start:end]
        self.used = other.used.copy()


MemoryImage = tuple[Pages, ...]
"""Frozen copies of every region, in address order."""


class Cpu(Protocol):
    """An engine that runs on an address space's own pages, and so must keep in step with it."""

    def attach(self, pages: Pages) -> None: ...
    def detach_all(self) -> None: ...
    def forget_code(self, start: int, end: int) -> None: ...
    def mark_changed(self, memory: Iterable[Pages]) -> None:
        """Mark the pages that the guest wrote since this was last asked."""


class AddressSpace:
    """Rights bind the guest alone: the host may write to any region."""

    def __init__(self) -> None:
        self.cpus: list[Cpu] = []
        self.runs_data = False
        """Whether all memory is executable whatever its rights, as for programs older than NX."""
        self.clear()

    def clear(self) -> None:
        self.regions: tuple[Region, ...] = ()
        self._pages: dict[Region, Pages] = {}
        self._baseline: MemoryImage | None = None  # the last one captured or restored

    def map(self, region: Region) -> None:
        self._pages[region] = Pages(region)
        self.regions = tuple(sorted(self._pages))
        for cpu in self.cpus:
            cpu.attach(self._pages[region])

    def protect(self, start: int, end: int, rights: Rights) -> None:
        """Give whole pages other rights, which splits and joins regions. Gaps become zeros."""
        missing = gaps(((each.start, each.end) for each in self.regions), start, end)
        added = [Region(low, high - low, rights, BACKING) for low, high in missing]
        regions = _with_rights(sorted([*self.regions, *added]), start, end, rights)
        if len(regions) > max(limits.REGIONS, len(self.regions)):
            raise LimitError(f"it would split its memory into over {limits.REGIONS} regions")
        for cpu in self.cpus:
            cpu.mark_changed(self._pages.values())
            cpu.detach_all()
        self._pages = {each: self._pages.get(each) or self._gather(each) for each in regions}
        self.regions, self._baseline = tuple(regions), None
        for cpu, pages in product(self.cpus, self._pages.values()):
            cpu.attach(pages)

    def _gather(self, region: Region) -> Pages:
        pages = Pages(region)
        for source, old in self._pages.items():
            first = max(source.start, region.start)
            offset, to = first - source.start, first - region.start
            length = max(min(source.end, region.end) - first, 0)
            for start, end in runs((old.used | old.changed)[offset // PAGE :][: length // PAGE]):
                pages.view[to + start : to + end] = old.view[offset + start : offset + end]
                pages.used[(to + start) // PAGE : (to + end) // PAGE] = True
        return pages

    def pages_at(self, address: int) -> Pages | None:
        return next((pages for region, pages in self._pages.items() if address in region), None)

    def read(self, address: int, size: int) -> NDArray[np.uint8]:
        parts = [
            self._pages[region].array[offset : offset + length]
            for region, offset, length in pieces(self.regions, address, size)
        ]
        return np.concatenate(parts) if parts else np.empty(0, np.uint8)

    def write(self, address: int, data: bytes) -> None:
        for region, offset, length in pieces(self.regions, address, len(data)):
            pages, done = self._pages[region], region.start + offset - address
            pages.view[offset : offset + length] = data[done : done + length]
            pages.changed[offset // PAGE : (offset + length - 1) // PAGE + 1] = True
            if pages.holds_code:
                for cpu in self.cpus:
                    cpu.forget_code(address + done, address + done + length)

    def has_regions_of(self, image: MemoryImage) -> bool:
        return self.regions == tuple(saved.region for saved in image)

    def capture(self) -> MemoryImage:
        for cpu in self.cpus:
            cpu.mark_changed(self._pages.values())
        image = tuple(Pages(region) for region in self.regions)
        for saved in image:
            live = self._pages[saved.region]
            live.used |= live.changed
            live.changed[:] = False
            saved.copy_from(live, live.used)
        self._baseline = image
        return image

    def restore(self, image: MemoryImage) -> None:
        """Going back to the last image captured or restored copies only the changed pages."""
        if not self.has_regions_of(image):
            for cpu in self.cpus:
                cpu.detach_all()
            self.clear()
            for saved in image:
                self.map(saved.region)
        for cpu in self.cpus:
            cpu.mark_changed(self._pages.values())
        for saved in image:
            region, live = saved.region, self._pages[saved.region]
            if image is not self._baseline:
                live.changed |= live.used | saved.used
            if live.changed.any():
                live.copy_from(saved, live.changed)
                if live.holds_code:
                    for cpu, (start, end) in product(self.cpus, runs(live.changed)):
                        cpu.forget_code(region.start + start, region.start + end)
                live.changed[:] = False
        self._baseline = image


def _with_rights(regions: Iterable[Region], start: int, end: int, rights: Rights) -> list[Region]:
    result: list[Region] = []
    for region in regions:
        edges = {region.start, region.end, *(edge for edge in (start, end) if edge in region)}
        for low, high in pairwise(sorted(edges)):
            part = Region(low, 0, rights if start <= low < end else region.rights, region.name)
            if result and replace(result[-1], start=result[-1].end, size=0) == part:
                part = result.pop()
            result.append(replace(part, size=high - part.start))
    return result


def runs(chosen: NDArray[np.bool_]) -> Iterator[tuple[int, int]]:
    """The byte ranges (start, end) of each run of chosen pages."""
    edges = (np.flatnonzero(np.diff(chosen, prepend=False, append=False)) * PAGE).tolist()
    return zip(edges[::2], edges[1::2], strict=True)
