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
_NONE = np.iinfo(np.intp).max


def tree_shifts(stems: Stems, change: Ints, may_rise: bool) -> tuple[Ints, Indices]:
    """Each stem's shift, given the ground's `change` [y, x], and the stems that bear the weight."""
    forest = _Forest(stems, len(change), may_rise)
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

    def __init__(self, stems: Stems, side: int, may_rise: bool) -> None:
        self._may_rise = may_rise
        width = side + 2  # an empty rim, so that every column has eight neighbours
        self._low, self._high = stems.low, stems.high
        self._column = (stems.y.astype(np.intp) + 1) * width + stems.x + 1
        self._around = np.array([y * width + x for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x])
        self._has_next = np.diff(self._column, append=-1) == 0
        self._columns = width * width

    def agree(self, feet: Indices, underfoot: Ints, steps: int) -> Ints:
        """One shift for feet that touch: that which moves least, as their ground can all do so."""
        shift = np.full_like(underfoot, _UNKNOWN)
        shift[feet] = np.minimum(underfoot[feet], 0)
        feet_by_column = np.full(self._columns, _NONE)
        feet_by_column[self._column[feet]] = feet
        ours, theirs = self._beside(feet, feet_by_column)
        touch = self._touch(ours, theirs)
        ours, theirs = ours[touch], theirs[touch]
        for _ in range(steps):
            np.maximum.at(shift, theirs, shift[ours])
        if not self._may_rise:
            return shift[feet]
        rise = np.maximum(underfoot, 0)
        for _ in range(steps):
            np.minimum.at(rise, theirs, rise[ours])
        return shift[feet] + rise[feet]

    def spread(self, shift: Ints, front: Indices, steps: int) -> None:
        """Hand the front's shifts on to stems that have none, so that each follows the nearest."""
        waiting = np.flatnonzero(shift == _UNKNOWN)
        lowest_waiting = np.full(self._columns, _NONE)
        for _ in range(steps):
            if not len(front) or not len(waiting):
                break
            columns = self._column[waiting]
            np.minimum.at(lowest_waiting, columns, waiting)
            ours, theirs = self._with_those_above(*self._beside(front, lowest_waiting))
            lowest_waiting[columns] = _NONE
            touch = np.flatnonzero(self._touch(ours, theirs) & (shift[theirs] == _UNKNOWN))
            np.minimum.at(shift, theirs[touch], shift[ours[touch]])
            reached = shift[waiting] != _UNKNOWN
            front, waiting = waiting[reached], waiting[~reached]

    def _beside(self, stems: Indices, by_column: Indices) -> tuple[Indices, Indices]:
        """Pairs of one of `stems` and the stem that `by_column` names in a column next to it."""
        others = by_column[self._around[:, None] + self._column[stems]].ravel()
        hits = np.flatnonzero(others != _NONE)
        return np.tile(stems, len(self._around))[hits], others[hits]

    def _with_those_above(self, ours: Indices, theirs: Indices) -> tuple[Indices, Indices]:
        left, right = [ours], [theirs]
        while len(more := np.flatnonzero(self._has_next[right[-1]])):
            left.append(left[-1][more])
            right.append(right[-1][more] + 1)
        return np.concatenate(left), np.concatenate(right)

    def _touch(self, a: Indices, b: Indices) -> NDArray[np.bool_]:
        return (self._low[a] <= self._high[b]) & (self._low[b] <= self._high[a])
