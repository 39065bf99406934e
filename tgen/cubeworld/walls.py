"""Telling a house's walls from the ground, since Cube World builds both of ROCK."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_REACH = 2
"""A wall is at most twice this thick, and stands at most this far from its roof."""


def without_walls(ground: NDArray[np.int32], roofed: NDArray[np.bool_]) -> NDArray[np.int32]:
    """Near roofs, narrow ridges are cut down to the land beside them. Slopes stay as they are."""
    opened = _over_squares(np.maximum, _over_squares(np.minimum, ground))
    return np.where(_over_squares(np.maximum, roofed), opened, ground)


def _over_squares(pick: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
    """The least or the greatest of the values within _REACH of each."""
    for _ in range(2):
        padded = np.pad(values, ((_REACH, _REACH), (0, 0)), mode="edge")
        values = pick.reduce([padded[n : n + len(values)] for n in range(2 * _REACH + 1)]).T
    return values
