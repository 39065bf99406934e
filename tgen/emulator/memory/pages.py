"""The bytes of one region."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from tgen.emulator.memory.host import zeros
from tgen.emulator.memory.regions import PAGE, Protection, Region

Bytes = NDArray[np.uint8]
Mask = NDArray[np.bool_]
"""A flag for each page."""


class Memory(Protocol):
    def read(self, address: int, size: int) -> Bytes: ...
    def write(self, address: int, data: bytes) -> None: ...


class FilePages(NamedTuple):
    """A part of a file that every process may map."""

    path: Path
    offset: int
    array: Bytes


class Pages:
    """Zeros, or a file's pages, under those that were written. Only the latter cost memory."""

    def __init__(self, region: Region, file: FilePages | None = None) -> None:
        self.region, self.file = region, file
        self.used: Mask = np.zeros(region.size // PAGE, bool)
        """Which pages were written, and so are in `array`."""

    @cached_property
    def array(self) -> Bytes:
        return np.frombuffer(zeros(self.region.size), np.uint8)

    def read(self, offset: int = 0, size: int | None = None) -> Bytes:
        """Not a copy, unless the range has pages both from the file and over it."""
        end = self.region.size if size is None else offset + size
        first = offset // PAGE * PAGE
        used = self.used[offset // PAGE : -(-end // PAGE)]
        if self.file is None or used.all():
            return self.array[offset:end]
        data = self.file.array[first:end].copy() if used.any() else self.file.array[first:end]
        for low, high in runs(used):
            data[low:high] = self.array[first:end][low:high]
        return data[offset - first :]

    def write(self, offset: int, data: bytes | Bytes) -> None:
        first, last = offset // PAGE, (offset + len(data) - 1) // PAGE
        for page in {first, last} if self.file else ():
            self.array[page * PAGE :][:PAGE] = self.read(page * PAGE, PAGE)
        self.array[offset : offset + len(data)] = np.frombuffer(data, np.uint8)
        self.used[first : last + 1] = True

    def copy_to(self, target: Bytes, chosen: Mask) -> None:
        for start, end in runs(chosen & self.used):
            target[start:end] = self.array[start:end]
        for start, end in runs(chosen & ~self.used):
            target[start:end] = self.file.array[start:end] if self.file else 0

    def cut(self, start: int, end: int, protection: Protection) -> "Pages":
        """Those between two addresses: the same memory, not a copy."""
        part, span = copy.copy(self), slice(start - self.region.start, end - self.region.start)
        part.region = replace(self.region, start=start, size=end - start, protection=protection)
        part.array, part.used = self.array[span], self.used[span.start // PAGE : span.stop // PAGE]
        if file := self.file:
            part.file = FilePages(file.path, file.offset + span.start, file.array[span])
        return part

    def joined(self, *later: "Pages") -> "Pages":
        """A copy, with the neighbours above it."""
        size = sum(each.region.size for each in (self, *later))
        whole = Pages(replace(self.region, size=size), self.file)
        whole.used = np.concatenate([each.used for each in (self, *later)])
        for each in (self, *later):
            each.copy_to(whole.array[each.region.start - self.region.start :], each.used)
        return whole


MemoryImage = tuple[Pages, ...]
"""Every region in address order. Nothing writes to these again, so images may share them."""


def runs(chosen: Mask) -> Iterator[tuple[int, int]]:
    """The byte ranges (start, end) of each run of chosen pages."""
    edges = (np.flatnonzero(np.diff(chosen, prepend=False, append=False)) * PAGE).tolist()
    return zip(edges[::2], edges[1::2], strict=True)


def zero(memory: Memory, start: int, end: int) -> None:
    """Only the pages that need it, since a page that is written costs memory."""
    for at in range(start, end, step := 1024 * PAGE):
        words = memory.read(at, min(step, end - at)).view("<u8")
        for low, high in runs(words.reshape(-1, PAGE // 8).max(axis=1) > 0):
            memory.write(at + low, bytes(high - low))
