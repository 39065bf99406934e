"""A snapshot as the mappings that the helper makes.

All but one are private, so discarding a page brings the snapshot's back. Written pages come from a
memory file, a dump's others from its own file, and the rest are plain zeros.
"""

import os
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tgen.emulator.engines.protocol import EngineError
from tgen.emulator.memory.pages import Mask, MemoryImage, Pages, runs
from tgen.emulator.memory.regions import DATA, PAGE, Protection

ZEROS, SNAPSHOT = 0, 1
"""The helper's descriptors."""
_LEAST_FILE_SIZE = 1 << 31
_MOST_RUNS = 256


class Map(NamedTuple):
    """As the helper reads it."""

    start: int
    size: int
    protection: Protection
    is_shared: bool
    file: int
    offset: int

    def cut(self, start: int, end: int) -> "Map":
        return self._replace(start=start, size=end - start, offset=self.offset + start - self.start)


def write_snapshot(image: MemoryImage, file: int, others: Mapping[Path, int]) -> list[Map]:
    """The widest zeros, which are most of a heap, are shared with the parent through `file`."""
    maps: list[Map] = []
    end = 0
    for saved in image:
        region, written = saved.region, _written(saved)
        own = Map(region.start, region.size, region.protection, False, SNAPSHOT, end)
        below = own._replace(file=ZEROS)
        if saved.file:
            below = own._replace(file=others[saved.file.path], offset=saved.file.offset)
        for low, high in runs(written if saved.file else saved.used):
            _write(file, saved.read(low, high - low).data, end + low)
        edges = [0, *(edge for run in runs(written) for edge in run), region.size]
        for number, (low, high) in enumerate(pairwise(edges)):
            if low < high:
                maps.append((below, own)[number % 2].cut(region.start + low, region.start + high))
        end += region.size
    # Sparse, and never small, so that the self-test meets any limit on a file's size.
    os.ftruncate(file, max(end, _LEAST_FILE_SIZE))
    if zeros := [each for each in maps if (each.protection, each.file) == (DATA, ZEROS)]:
        widest = max(zeros, key=lambda each: each.size)
        maps[maps.index(widest)] = widest._replace(is_shared=True, file=SNAPSHOT)
    return maps


def _written(saved: Pages) -> Mask:
    """Its used pages, with enough of the gaps between them to keep the mappings few."""
    used, block = saved.used, 1
    if saved.file is None:
        return np.maximum.accumulate(used) & np.maximum.accumulate(used[::-1])[::-1]
    while sum(1 for _ in runs(used)) > _MOST_RUNS:
        block *= 4
        used = np.repeat(np.maximum.reduceat(used, range(0, len(used), block)), block)[: len(used)]
    return used


def _write(file: int, data: memoryview, offset: int) -> None:
    while len(data):
        if not (count := os.pwrite(file, data, offset)):
            raise EngineError("there is no memory for the snapshot")
        data, offset = data[count:], offset + count


def closed_to_code(mapping: Map, closed: frozenset[int]) -> Iterator[Map]:
    """Its parts, with no right to run those pages or any that can be written."""
    start, end = mapping.start, mapping.start + mapping.size
    edges = {edge for page in closed if start <= page < end for edge in (page, page + PAGE)}
    for low, high in pairwise(sorted({start, end, *edges})):
        part = mapping.cut(low, high)
        if low in closed or Protection.WRITE in part.protection:
            part = part._replace(protection=part.protection & ~Protection.EXECUTE)
        yield part


def dirty_pages(process: int, mapping: Map) -> Mask:
    """Those of a private mapping that the process has its own copy of; all, if Linux won't say."""
    try:
        with open(f"/proc/{process}/pagemap", "rb", buffering=0) as file:
            file.seek(mapping.start // PAGE * 8)
            entries = np.frombuffer(file.read(mapping.size // PAGE * 8), "<u8")
    except OSError:
        entries = np.empty(0, "<u8")
    if len(entries) != mapping.size // PAGE:
        return np.ones(mapping.size // PAGE, bool)
    present, swapped, of_file = (entries >> bit & 1 == 1 for bit in (63, 62, 61))
    dirty: Mask = (present | swapped) & ~of_file
    return dirty
