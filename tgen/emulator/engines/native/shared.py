"""The part of the guest's memory that the helper and its parent both map.

It is the heap's unused end, where a chunk is built. The parent then reads the chunk with no
message, and a restore clears the pages in place, so that the next chunk need not fault them in.
"""

import errno
import mmap
import os
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tgen.limits import MIB

_MOST_KEPT_BYTES, _MOST_KEPT_RUNS = 32 * MIB, 64
"""Past either, the pages go back to the system: one odd chunk must not slow all later ones."""


class Part(NamedTuple):
    """Offsets into a range of guest memory, and the bytes there if they are shared."""

    start: int
    end: int
    shared: NDArray[np.uint8] | None


class SharedZeros:
    """The bytes of `file` from `offset` on, which the guest has at `start`."""

    def __init__(self, file: int, offset: int, start: int, size: int) -> None:
        self._start, self._end, self._shift = start, start + size, offset - start
        self._file = open(os.dup(file), "rb", buffering=0)  # noqa: SIM115
        self._map = mmap.mmap(file, size, offset=offset)
        self._array = np.frombuffer(self._map, np.uint8)

    def split(self, address: int, size: int) -> list[Part]:
        """What lies before, in and after the shared memory; any may be empty."""
        low, high = (min(max(edge - address, 0), size) for edge in (self._start, self._end))
        inside = self._array[address + low - self._start :][: high - low]
        return [Part(0, low, None), Part(low, high, inside), Part(high, size, None)]

    def clear(self) -> None:
        touched = list(islice(self.touched(), _MOST_KEPT_RUNS + 1))
        size = sum(end - start for start, end in touched)
        if len(touched) > _MOST_KEPT_RUNS or size > _MOST_KEPT_BYTES:
            self._map.madvise(mmap.MADV_REMOVE)
        else:
            for start, end in touched:
                self._array[start - self._start : end - self._start] = 0

    def touched(self) -> Iterator[tuple[int, int]]:
        """The file has holes wherever nothing has read or written."""
        end, shift = self._start, self._shift
        try:
            while (start := self._file.seek(end + shift, os.SEEK_DATA) - shift) < self._end:
                end = min(self._file.seek(start + shift, os.SEEK_HOLE) - shift, self._end)
                yield start, end
        except OSError as error:
            if error.errno != errno.ENXIO:  # only holes are left
                raise

    def close(self) -> None:
        self._file.close()
        del self._array, self._map
