"""Filling a heightmap's voids, and turning 8-bit steps back into slopes.

Only sums and products of neighbours are used, so every machine gives the same bits.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgen.heightmap.reading import Floats

_ROUNDS = 6
_WITHIN = 0.49
"""Of a step: how far a pixel may move. It still rounds to the level that the file has."""


def filled(values: Floats) -> Floats:
    """Each NaN becomes part of a smooth sheet that is stretched between the known pixels."""
    is_void = np.isnan(values)
    if not is_void.any():
        return values
    with np.errstate(invalid="ignore"):
        coarse = _halved(np.where(is_void, 0, values)) / _halved((~is_void).astype(np.float32))
    guess = filled(coarse).repeat(2, axis=0).repeat(2, axis=1)
    sheet = np.where(is_void, guess[: values.shape[0], : values.shape[1]], values)
    del guess
    for _ in range(_ROUNDS):
        np.copyto(sheet, _blurred(sheet), where=is_void)
    return sheet


def without_steps(levels: Floats, step: float) -> Floats:
    """Only the edge of a terrace tells a true height, so its inside is filled as a void is."""
    low, high = _around(levels, np.minimum), _around(levels, np.maximum)
    if (is_inside := low == high).all():
        return levels
    edges = (low + high) * np.float32(0.5)
    np.subtract(levels, np.float32(_WITHIN * step), out=low)
    np.add(levels, np.float32(_WITHIN * step), out=high)
    low[levels == 0] = high[levels == 0] = 0  # Black is the sea's bed, or a floor that is meant.
    edges[is_inside] = np.nan
    slopes = filled(edges.clip(levels - step / 2, levels + step / 2, out=edges))
    for _ in range(_ROUNDS // 2):
        slopes = _blurred(slopes)
        slopes.clip(low, high, out=slopes)
    return slopes


def _halved(values: Floats) -> Floats:
    """The sum of each four pixels."""
    even = np.pad(values, [(0, side % 2) for side in values.shape])
    rows = even[0::2] + even[1::2]
    return rows[:, 0::2] + rows[:, 1::2]


def _blurred(values: Floats) -> Floats:
    blurred: Floats = _around(values, np.add)
    blurred *= np.float32(1 / 9)
    return blurred


def _around(values: Floats, combine: np.ufunc) -> NDArray[Any]:
    """Over each pixel and its eight neighbours. The edge repeats."""
    wide = np.pad(values, 1, mode="edge")
    rows = combine(wide[:-2], wide[2:])
    combine(rows, wide[1:-1], out=rows)
    del wide
    result: NDArray[Any] = combine(rows[:, :-2], rows[:, 2:])
    combine(result, rows[:, 1:-1], out=result)
    return result
