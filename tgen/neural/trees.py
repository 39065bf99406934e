"""How far each part of each tree moves: as far as the ground under its trunk.

A stem's answer depends on nothing more than REACH columns away, so the chunks on both sides of a
border agree about a tree that crosses it, however large the forest.
"""

import numpy as np
from numpy.typing import NDArray

from tgen.neural.ground import Indices, Ints, Stems

_TRUNK, _CROWN, _BUSH, _BUSH_RIM = 2, 12, 4, 2
"""Columns that one step of the search covers."""
REACH = _TRUNK + _CROWN + _BUSH_RIM
_UNKNOWN = np.iinfo(np.int32).max


def tree_shifts(stems: Stems, change: Ints) -> tuple[Ints, Indices]:
    """Each stem's shift, given the ground's `change` [y, x], and the stems that bear the weight."""
    forest = _Forest(stems, len(change))
    underfoot = change[stems.y, stems.x]
    shift = np.full(len(underfoot), _UNKNOWN, np.int32)
    standing = stems.gap == 0

    trunks = np.flatnonzero(standing & stems.is_wood)
    shift[trunks] = forest.agree(trunks, underfoot, _TRUNK)
    forest.spread(shift, trunks, _CROWN)

    # Leaves on the ground that no trunk reached are bushes.
    leaves = np.flatnonzero(standing & ~stems.is_wood)
    unreached = shift[leaves] == _UNKNOWN
    bushes = leaves[unreached]
    if len(bushes):
        shift[bushes] = forest.agree(leaves, underfoot, _BUSH)[unreached]
        forest.spread(shift, bushes, _BUSH_RIM)
    return np.where(shift == _UNKNOWN, underfoot, shift), np.concatenate((trunks, bushes))


class _Forest:
    """Finds the stems that touch each other, at a face, an edge or a corner."""

    def __init__(self, stems: Stems, side: int) -> None:
        width = side + 2  # an empty rim, so that every column has eight neighbours
        self._low, self._high = stems.low, stems.high
        self._column = (stems.y.astype(np.intp) + 1) * width + stems.x + 1
        self._around = np.array([y * width + x for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x])
        self._has_next = np.diff(self._column, append=-1) == 0
        has_previous = np.roll(self._has_next, 1)
        self._is_stacked = self._has_next | has_previous
        lowest = np.flatnonzero(~has_previous)
        self._lowest = np.zeros(width * width, np.intp)
        self._lowest[self._column[lowest]] = lowest

    def agree(self, feet: Indices, underfoot: Ints, steps: int) -> Ints:
        """One shift for feet that touch: that which sinks least, as their ground can all do so."""
        shift = np.full_like(underfoot, _UNKNOWN)
        shift[feet] = np.minimum(underfoot[feet], 0)
        ours, theirs = self._touching(feet, self._columns_of(feet))
        is_foot = shift[theirs] != _UNKNOWN
        ours, theirs = ours[is_foot], theirs[is_foot]
        for _ in range(steps):
            np.maximum.at(shift, theirs, shift[ours])
        return shift[feet]

    def spread(self, shift: Ints, front: Indices, steps: int) -> None:
        """Hand the front's shifts on to stems that have none, so that each follows the nearest."""
        unknown = shift == _UNKNOWN
        wanted = self._columns_of(np.flatnonzero(unknown))
        for _ in range(steps):
            ours, theirs = self._touching(front, wanted)
            is_new = unknown[theirs]
            np.minimum.at(shift, theirs[is_new], shift[ours[is_new]])
            front = np.flatnonzero(unknown & (shift != _UNKNOWN))
            if not len(front):
                break
            unknown[front] = False
            wanted[self._column[front]] = self._is_stacked[front]

    def _columns_of(self, stems: Indices) -> NDArray[np.bool_]:
        marked = np.zeros(len(self._lowest), np.bool_)
        marked[self._column[stems]] = True
        return marked

    def _touching(self, stems: Indices, wanted: NDArray[np.bool_]) -> tuple[Indices, Indices]:
        """Pairs of one of `stems` and a stem that touches it from a `wanted` column."""
        columns = (self._column[stems, None] + self._around).ravel()
        hits = np.flatnonzero(wanted[columns])
        ours, theirs = [stems[hits >> 3]], [self._lowest[columns[hits]]]
        while len(more := np.flatnonzero(self._has_next[theirs[-1]])):
            ours.append(ours[-1][more])
            theirs.append(theirs[-1][more] + 1)
        a, b = np.concatenate(ours), np.concatenate(theirs)
        touch = np.flatnonzero((self._low[a] <= self._high[b]) & (self._low[b] <= self._high[a]))
        return a[touch], b[touch]
