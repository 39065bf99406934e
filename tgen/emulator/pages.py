"""A region's bytes on the host."""

import mmap
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tgen.emulator.memory import PAGE, Region


class Pages:
    """Starts as zeros, and costs memory only for the pages that are written."""

    def __init__(self, region: Region) -> None:
        self.region = region
        self.view = memoryview(mmap.mmap(-1, region.size, access=mmap.ACCESS_COPY))
        self.array = np.frombuffer(self.view, np.uint8)
        self.used = np.zeros(region.size // PAGE, bool)
        """Which pages may hold something other than zeros."""

    def copy_from(self, other: "Pages", chosen: NDArray[np.bool_]) -> None:
        for start, end in runs(chosen):
            self.view[start:end] = other.view[start:end]
        self.used = other.used.copy()


def runs(chosen: NDArray[np.bool_]) -> Iterator[tuple[int, int]]:
    """The byte ranges (start, end) of each run of chosen pages."""
    edges = (np.flatnonzero(np.diff(chosen, prepend=False, append=False)) * PAGE).tolist()
    return zip(edges[::2], edges[1::2], strict=True)
