"""Collecting many small arrays from guest memory in a few large reads."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tgen.emulator.guest import AnyGuest
from tgen.emulator.memory.heap_blocks import HEADER, asked_sizes

Integers = NDArray[np.int64]

# On the native engine a read is a round trip, which costs more than copying this many bytes.
_WIDEST_GAP = 64 * 1024
# Sorting costs about as much, for each range, as copying this many bytes.
_SORT_COST = 128
# The indexes of this many words stay in the CPU's cache.
_BATCH_WORDS = 32 * 1024


def gather(
    machine: AnyGuest, addresses: Integers, counts: Integers, *, used: int | None = None
) -> NDArray[np.uint32]:
    """`counts[i]` 4-byte words from each `addresses[i]`, joined in that order.

    The arrays may lie anywhere, in any order, and overlap. The caller bounds `counts.sum()`.
    None may run past its heap block, or its first `used` bytes may not.
    """
    if not counts.all():
        addresses, counts = addresses[counts > 0], counts[counts > 0]
    if not len(counts):
        return np.empty(0, np.uint32)
    ends = addresses + 4 * counts
    data, offsets = _read_spans(machine, addresses, ends)
    if used != 0:
        _check_blocks(machine, addresses, ends if used is None else addresses + used, data, offsets)
    if (offsets & 3).any():
        word_at_each_byte = np.ndarray(len(data) - 3, np.uint32, data, strides=1)
        return _pick(word_at_each_byte, offsets, counts, step=4)
    return _pick(data[: len(data) & ~3].view(np.uint32), offsets >> 2, counts, step=1)


def _check_blocks(
    machine: AnyGuest, starts: Integers, ends: Integers, data: NDArray[np.uint8], offsets: Integers
) -> None:
    """With few searches: most ranges lie in one pool, or at one place in their own blocks."""
    low, blocks = int(starts.min()), machine.heap_blocks
    block = blocks.find(low)
    if block and ends.max() <= block.start + block.size:
        return
    if len(data) >= HEADER:
        header_at_each_byte = np.ndarray(len(data) - HEADER + 1, np.uint64, data, strides=1)
        inset = low - block.start if block else 0
        headers = header_at_each_byte[np.maximum(offsets - (inset + HEADER), 0)].view(np.uint32)
        firsts = starts - inset
        doubtful = np.flatnonzero(asked_sizes(firsts, headers.reshape(-1, 2)) < ends - firsts)
        starts, ends = starts[doubtful], ends[doubtful]
    blocks.check_all(starts, ends)


def _pick(
    words: NDArray[np.uint32], starts: Integers, counts: Integers, *, step: int
) -> NDArray[np.uint32]:
    """`counts[i]` of `words` from each `starts[i]`, `step` apart."""
    edges = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=edges[1:])
    # The indexes are a running sum: a step to each next word, and a leap to each next array.
    leaps = starts.copy()
    leaps[1:] -= starts[:-1] + step * (counts[:-1] - 1)
    picked = np.empty(edges[-1], np.uint32)
    batches = np.searchsorted(edges, np.arange(0, len(picked), _BATCH_WORDS))
    for first, last in pairwise([*batches.tolist(), len(counts)]):
        if first < last:
            index = np.full(edges[last] - edges[first], step)
            index[edges[first:last] - edges[first]] = leaps[first:last]
            index[0] = starts[first]
            picked[edges[first] : edges[last]] = words[index.cumsum(out=index)]
    return picked


def _read_spans(
    machine: AnyGuest, starts: Integers, ends: Integers
) -> tuple[NDArray[np.uint8], Integers]:
    """Bytes that hold every range, and where in them each range starts."""
    spans = _spans(machine, starts, ends)
    parts = [machine.read_array(start, end - start) for start, end in spans]
    if len(parts) == 1:
        return parts[0], starts - spans[0][0]
    firsts = np.array([start for start, _ in spans])
    shifts = np.cumsum([0, *map(len, parts[:-1])]) - firsts
    return np.concatenate(parts), starts + shifts[np.searchsorted(firsts, starts, "right") - 1]


def _spans(machine: AnyGuest, starts: Integers, ends: Integers) -> list[tuple[int, int]]:
    """Join neighbouring ranges, unless the gap is wide or may hold unmapped pages."""
    low, high, heap = int(starts.min()), int(ends.max()), machine.heap
    if heap.start <= low and high <= heap.end and high - low <= _SORT_COST * len(starts):
        return [(low, high)]
    starts, ends = np.sort(starts), np.sort(ends)
    regions = np.array([region.start for region in machine.regions])
    splits = starts[1:] - ends[:-1] > _WIDEST_GAP
    first_in_region = np.searchsorted(starts, regions)
    later = first_in_region[(first_in_region > 0) & (first_in_region < len(starts))]
    splits[later - 1] |= starts[later] > ends[later - 1]
    (last,) = np.nonzero(splits)
    firsts, lasts = starts[np.r_[0, last + 1]], ends[np.r_[last, -1]]
    return list(zip(firsts.tolist(), lasts.tolist(), strict=True))
