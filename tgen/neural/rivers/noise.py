"""Smooth noise that is fixed to the world, and does not repeat as that of the filters does."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from tgen.neural.ground import Floats
from tgen.neural.tile_grid import Patch


def smooth_noise(cells: Patch, waves: Mapping[int, float]) -> Floats:
    """[y, x]. `waves` gives, for so many cells between random values, the most that they add."""
    total = np.zeros((cells.side, cells.side), np.float32)
    for length, height in waves.items():
        # Each length has a lattice of its own, or all would be level at the same places.
        (left, across), (top, down) = (
            np.divmod(start + length // 3 + np.arange(cells.side), length) for start in cells[:2]
        )
        xs, ys = (np.arange(each[0], each[-1] + 2) for each in (left, top))
        rows = _between(_random(xs, ys, length) * height, top - top[0], down / length)
        total += _between(rows.T, left - left[0], across / length).T
    return total


def _between(rows: Floats, before: NDArray[np.int64], share: NDArray[np.float64]) -> Floats:
    eased = (share * share * (3 - 2 * share)).astype(np.float32)[:, None]
    return np.asarray(rows[before] * (1 - eased) + rows[before + 1] * eased, np.float32)


def _random(xs: NDArray[np.int64], ys: NDArray[np.int64], salt: int) -> Floats:
    """From -1 to 1."""
    mixed = ((ys[:, None] << 32) + xs + (salt << 20)).astype(np.uint64)
    for odd in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        mixed = (mixed ^ mixed >> np.uint64(31)) * np.uint64(odd)
    return np.asarray((mixed >> np.uint64(48)) / 32768 - 1, np.float32)
