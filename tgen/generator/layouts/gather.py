"""Collecting many small arrays from guest memory in a few large reads."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tgen.emulator import Machine

Integers = NDArray[np.int64]

# On the native engine a read is a round trip, which costs more than copying this many bytes.
_WIDEST_GAP = 64 * 1024


def gather(machine: Machine, addresses: Integers, counts: Integers) -> NDArray[np.uint32]:
    """`counts[i]` 4-byte words from each `addresses[i]`, joined in that order.

    The arrays may lie anywhere, in any order, and overlap. The caller bounds `counts.sum()`.
    """
    if not counts.all():
        addresses, counts = addresses[counts > 0], counts[counts > 0]
    if not len(counts):
        return np.empty(0, np.uint32)
    data, offsets = _read_spans(machine, addresses, addresses + 4 * counts)
    if (offsets & 3).any():
        # A view with a word at every byte.
        words = np.ndarray(len(data) - 3, np.uint32, data, strides=1)
        return words[_ranges(offsets, counts, step=4)]
    words = data[: len(data) & ~3].view(np.uint32)
    return words.take(_ranges(offsets >> 2, counts, step=1))


def _ranges(starts: Integers, counts: Integers, *, step: int) -> Integers:
    """`counts[i]` numbers from each `starts[i]`, `step` apart."""
    ends = np.cumsum(counts)
    index = np.repeat(starts - step * (ends - counts), counts)
    index += np.arange(0, step * len(index), step)
    return index


def _read_spans(
    machine: Machine, starts: Integers, ends: Integers
) -> tuple[NDArray[np.uint8], Integers]:
    """Bytes that hold every range, and where in them each range starts."""
    spans = list(_spans(machine, starts, ends))
    parts = [machine.read_array(start, end - start) for start, end in spans]
    if len(parts) == 1:
        return parts[0], starts - spans[0][0]
    firsts = np.array([start for start, _ in spans])
    shifts = np.cumsum([0, *map(len, parts[:-1])]) - firsts
    return np.concatenate(parts), starts + shifts[np.searchsorted(firsts, starts, "right") - 1]


def _spans(machine: Machine, starts: Integers, ends: Integers) -> Iterator[tuple[int, int]]:
    """Join neighbouring ranges, unless the gap is wide or may hold unmapped pages."""
    starts, ends = np.sort(starts), np.sort(ends)
    regions = np.array([region.start for region in machine.regions])
    splits = starts[1:] - ends[:-1] > _WIDEST_GAP
    first_in_region = np.searchsorted(starts, regions)
    later = first_in_region[(first_in_region > 0) & (first_in_region < len(starts))]
    splits[later - 1] |= starts[later] > ends[later - 1]
    (last,) = np.nonzero(splits)
    return zip(starts[np.r_[0, last + 1]].tolist(), ends[np.r_[last, -1]].tolist(), strict=True)
