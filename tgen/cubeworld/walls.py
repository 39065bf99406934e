"""Telling a house's walls from the ground, since Cube World builds both of ROCK."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_REACH = 2
"""A wall is at most twice this thick, and stands at most this far from its roof."""


def without_walls(
    ground: NDArray[np.int32],
    roofed: NDArray[np.bool_],
    is_rock: NDArray[np.bool_],
    is_floored: NDArray[np.bool_],
) -> NDArray[np.int32]:
    """The land as it was before the buildings. Slopes stay as they are.

    Near roofs, narrow ridges of rock are cut down to the land beside them. Under roofs, the land
    round the building is carried through wider rock, and through floors that were dug into it.
    """
    opened = _over_squares(np.maximum, _over_squares(np.minimum, ground))
    lowered = np.where(is_rock & _over_squares(np.maximum, roofed), opened, ground)
    through = _carried_through(lowered, roofed & (is_rock | is_floored))
    # A guess that is one block off says nothing against what is there.
    lowered = np.where(is_rock & (through < lowered - 1), through, lowered)
    return np.where(is_floored & roofed, np.maximum(through, lowered), lowered)


def _carried_through(ground: NDArray[np.int32], unknown: NDArray[np.bool_]) -> NDArray[np.int32]:
    """Each unknown column lies on a line between the known ones that are nearest to it."""
    total, weight = np.zeros((2, *ground.shape))
    for heights, gaps, sums, weights in (
        (ground, unknown, total, weight),
        (ground.T, unknown.T, total.T, weight.T),
    ):
        for row in np.flatnonzero(gaps.any(axis=1) & ~gaps.all(axis=1)):
            at, known = np.flatnonzero(gaps[row]), np.flatnonzero(~gaps[row])
            # Past the last known column, as at a chunk's edge, it is only a guess.
            trust = np.where((known[0] < at) & (at < known[-1]), 1, 0.001)
            sums[row, at] += trust * np.interp(at, known, heights[row, known])
            weights[row, at] += trust
    carried = np.divide(total, weight, out=ground * 1.0, where=weight > 0)
    return np.asarray(carried.round(), np.int32)


def _over_squares(pick: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
    """The least or the greatest of the values within _REACH of each."""
    for _ in range(2):
        padded = np.pad(values, ((_REACH, _REACH), (0, 0)), mode="edge")
        values = pick.reduce([padded[n : n + len(values)] for n in range(2 * _REACH + 1)]).T
    return values
