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


def tree_shifts(
    stems: Stems, change: Ints, may_rise: bool, is_barren: NDArray[np.bool_] | None = None
) -> tuple[Ints, Indices, NDArray[np.bool_]]:
    """Each stem's shift, given the ground's `change` [y, x], and the stems that bear the weight.

    Last come the stems to fell: all of each plant that has a foot where `is_barren` [y, x].
    """
    forest = _Forest(stems, len(change), may_rise)
    underfoot, standing = change[stems.y, stems.x], stems.gap == 0
    barren = np.zeros_like(standing) if is_barren is None else is_barren[stems.y, stems.x]
    # Twice the shift, plus 1 if it is felled: so one search hands both on.
    fate = np.full(len(underfoot), _UNKNOWN, np.int32)

    trunks = np.flatnonzero(standing & stems.is_wood)
    fate[trunks] = forest.agree(trunks, underfoot, barren, _TRUNK)
    forest.spread(fate, trunks, _CROWN)

    # Leaves on the ground that no trunk reached are bushes.
    leaves = np.flatnonzero(standing & ~stems.is_wood)
    unreached = fate[leaves] == _UNKNOWN
    bushes = leaves[unreached]
    if len(bushes):
        fate[bushes] = forest.agree(leaves, underfoot, barren, _BUSH)[unreached]
        forest.spread(fate, bushes, _BUSH_RIM)
    fate = np.where(fate == _UNKNOWN, 2 * underfoot + barren, fate)
    return fate >> 1, np.concatenate((trunks, bushes)), fate & 1 == 1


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

    def agree(self, feet: Indices, underfoot: Ints, barren: NDArray[np.bool_], steps: int) -> Ints:
        """One fate for feet that touch. The shift is the least, as their ground can all make it."""
        shift = np.full_like(underfoot, _UNKNOWN)
        shift[feet] = np.minimum(underfoot[feet], 0)
        feet_by_column = np.full(self._columns, _NONE)
        feet_by_column[self._column[feet]] = feet
        ours, theirs = self._beside(feet, feet_by_column)
        touch = self._touch(ours, theirs)
        ours, theirs = ours[touch], theirs[touch]
        felled, rise = barren.copy(), np.maximum(underfoot, 0) * self._may_rise
        for _ in range(steps):
            np.maximum.at(shift, theirs, shift[ours])
            np.minimum.at(rise, theirs, rise[ours])
            felled[theirs[felled[ours]]] = True
        fates: Ints = 2 * (shift[feet] + rise[feet]) + felled[feet]
        return fates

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
