"""Where water goes on batches of maps, [n, side, side], in array operations alone."""

import math

import numpy as np

from tgen.neural.arrays import Array, add_at, beside, cast, copy, library, lower_at
from tgen.neural.mountains.filters import crop, highest, lowest

_ABOVE_ALL = 10**9
_ROUNDS_A_CHECK = 8
_SINKS = 1024
"""Spare cells that streams end in. With one, a GPU's threads would queue to write to it."""
_NEIGHBOURS = [(dy, dx) for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dy or dx]


def flood(heights: Array, is_outlet: Array, fall: Array) -> Array:
    """The lowest surface over `heights` that descends to an outlet or to the edge.

    It drops by `fall` from each cell to the next, so water crosses a hollow where that is least.
    The maps are floats, or int32 from 0 up.
    """
    xp, (count, side, _) = library(heights), heights.shape
    is_inside = np.zeros((side, side), np.bool_)
    is_inside[1:-1, 1:-1] = True
    is_free = beside(heights, is_inside) & ~is_outlet
    # Rows are taken end to end, which is quicker. The edge never moves, so no two rows mix.
    level = xp.where(is_free, _ABOVE_ALL, heights).reshape(-1)
    inner = slice(side + 1, -side - 1)
    ground = copy(heights).reshape(-1)[inner]
    fall = xp.where(is_free, fall, -2 * _ABOVE_ALL).reshape(-1)[inner]
    for _ in range(4 * side // _ROUNDS_A_CHECK):
        before = copy(level)
        for _ in range(_ROUNDS_A_CHECK):
            least = xp.minimum(xp.minimum(level[:-2], level[2:]), level[1:-1])
            around = xp.minimum(least[: -2 * side], least[2 * side :])
            xp.minimum(around, least[side:-side], out=around)
            around += fall
            xp.maximum(around, ground, out=around)
            xp.minimum(around, level[inner], out=level[inner])
        if not (level != before).any():
            break
    level = level.reshape(count, side, side)
    return xp.where(level < _ABOVE_ALL, level, heights)  # A maze may be too long to finish.


def fill_pits(heights: Array, size: int, rounds: int) -> Array:
    """Fill what is no wider than twice `size` and has no way down. It reaches `size + rounds`."""
    xp = library(heights)
    level = highest(heights, size)
    for _ in range(rounds):
        level = lowest(level, 1)
        level = xp.maximum(level, crop(heights, level.shape[-1]))
    return level


class Streams:
    """Each cell passes its water to its steepest way down. Those on the edge keep theirs.

    Streams are followed by doubling: round k looks 2^k cells downstream.
    """

    def __init__(self, surface: Array, rounds: int) -> None:
        xp, side = library(surface), surface.shape[-1]
        self._shape, here = surface.shape, surface[..., 1:-1, 1:-1]
        steepest, way = xp.zeros_like(here), xp.zeros_like(here, dtype=xp.int16)
        for dy, dx in _NEIGHBOURS:
            drop = here - surface[..., 1 + dy : side - 1 + dy, 1 + dx : side - 1 + dx]
            drop *= 1 / math.hypot(dx, dy)
            way += (dy * side + dx - way) * (drop > steepest)
            steepest = xp.maximum(steepest, drop)
        self.way = way
        """Of all but the edge: how far on, in a flat map, the next cell lies. 0 for none."""
        cells = xp.arange(math.prod(self._shape), device=surface.device)
        below = copy(cells)
        below.reshape(self._shape)[..., 1:-1, 1:-1] += way
        sinks = len(cells) + xp.arange(_SINKS, device=surface.device)
        below = xp.where(below == cells, len(cells) + (cells & _SINKS - 1), below)
        self._jumps = [xp.concatenate((below, sinks))]
        for _ in range(rounds - 1):
            self._jumps.append(self._jumps[-1].take(self._jumps[-1]))

    def gather(self, rain: Array) -> Array:
        """The sum of `rain`, in whole numbers, over each cell and those upstream of it."""
        total = self._flat(cast(rain, "int64"))
        for jump in self._jumps:
            add_at(total, jump, copy(total))
        return cast(self._maps(total), "float32")

    def descend(self, heights: Array, fall: float) -> Array:
        """`heights`, cut until each cell lies `fall` or more below those upstream."""
        bed = self._flat(heights)
        for round_, jump in enumerate(self._jumps):
            lower_at(bed, jump, bed - fall * (1 << round_))
        return self._maps(bed)

    def _flat(self, maps: Array) -> Array:
        xp = library(maps)
        sinks = xp.zeros(_SINKS, dtype=maps.dtype, device=maps.device)
        return xp.concatenate((maps.reshape(-1), sinks))

    def _maps(self, flat: Array) -> Array:
        return flat[:-_SINKS].reshape(self._shape)
