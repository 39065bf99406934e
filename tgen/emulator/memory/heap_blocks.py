"""Finding the blocks of the C runtime's heap from outside, so that no read runs past one.

As binaries/runtime/heap.c has it, two words lie before each live block: its whole size, and a seal,
which is the size that was asked for, scrambled with the address. So a block is known by its header
alone, and the block that holds an address is the nearest one below it.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tgen.emulator.memory.regions import BadAddressError
from tgen.limits import MIB

HEADER = 8
_SPARE = HEADER + 24 + 16
"""A block is less than this larger than what was asked for."""
_BLOCKS_REMEMBERED = 16


class Block(NamedTuple):
    start: int
    size: int


def asked_sizes(addresses: NDArray[np.int64], headers: NDArray[np.uint32]) -> NDArray[np.int64]:
    """The size of the live block at each address, or -1. `headers`: the two words before each."""
    scramble = (addresses - HEADER).astype(np.uint32) * np.uint32(0x9E37_79B1) | np.uint32(1 << 31)
    whole, asked = headers[:, 0], headers[:, 1] ^ scramble
    is_live = (whole - asked - np.uint32(HEADER) < _SPARE) & ((whole | asked) < 1 << 31)
    return np.where(is_live, asked.view(np.int32), np.int64(-1))


class HeapBlocks:
    def __init__(self, read: Callable[[int, int], NDArray[np.uint8]], heap: range) -> None:
        self._read, self._heap = read, heap
        self._recent = deque[Block](maxlen=_BLOCKS_REMEMBERED)
        """Only a hint, which saves the search through a large block."""

    def find(self, address: int) -> Block | None:
        """The nearest live block at or below an address of the heap."""
        if address not in self._heap:
            return None
        for hint in self._recent:
            if 0 <= address - hint.start < hint.size and self._last(hint.start, hint.start) == hint:
                return hint
        lowest, high, reach = self._heap.start + HEADER, address - address % HEADER, 256
        while high >= lowest:
            low = max(lowest, high - reach)
            if block := self._last(low, high):
                self._recent.appendleft(block)
                return block
            high, reach = low - HEADER, min(16 * reach, MIB)
        return None

    def _last(self, low: int, high: int) -> Block | None:
        starts = np.arange(low, high + 1, HEADER, dtype=np.int64)
        headers = self._read(low - HEADER, HEADER * len(starts)).view(np.uint32)
        sizes = asked_sizes(starts, headers.reshape(-1, 2))
        found = np.flatnonzero(sizes >= 0)
        return Block(int(starts[found[-1]]), int(sizes[found[-1]])) if len(found) else None

    def check(self, address: int, size: int) -> None:
        """Raise if these bytes start on the heap, and are not all in one live block."""
        self.check_all(np.array([address], np.int64), np.array([address + size], np.int64))

    def check_all(self, starts: NDArray[np.int64], ends: NDArray[np.int64]) -> None:
        """The same for many ranges, with one search for each block that they lie in."""
        heap = self._heap
        chosen = np.flatnonzero((starts >= heap.start) & (starts < heap.stop) & (starts < ends))
        chosen = chosen[np.argsort(starts[chosen])]
        starts, ends, first = starts[chosen], ends[chosen], 0
        while first < len(starts):
            block = self.find(address := int(starts[first]))
            if block is None or address > block.start + block.size:
                raise BadAddressError(
                    f"it reads at {address:#x}, which is in no heap block. The guest has freed "
                    "that memory, or the address is wrong."
                )
            last = int(np.searchsorted(starts, block.start + block.size, "right"))
            if (reach := int(ends[first:last].max()) - block.start) > block.size:
                raise BadAddressError(
                    f"it reads to byte {reach:,} of the heap block at {block.start:#x}, which has "
                    f"{block.size:,} bytes. Check its size, count, type and strides."
                )
            first = last
