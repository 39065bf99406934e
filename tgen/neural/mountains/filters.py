"""Filters on batches of square maps, [n, side, side].

None of them pads: each gives a smaller map with the same centre. So a result can depend only on
cells that were really given, and maps that overlap agree bit for bit.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from tgen.neural.arrays import Array, beside, library

NOISE_PERIOD = 512
"""Columns after which `noise` repeats."""


def crop(maps: Array, side: int) -> Array:
    rim, odd = divmod(maps.shape[-1] - side, 2)
    assert rim >= 0 and not odd, (maps.shape, side)
    return maps[..., rim : rim + side, rim : rim + side]


def fit(*maps: Array) -> list[Array]:
    """Each cropped to the smallest."""
    side = min(each.shape[-1] for each in maps)
    return [crop(each, side) for each in maps]


def pad(maps: Array, rim: int) -> Array:
    """The edge repeats."""
    *batch, side, _ = maps.shape
    shape, inner = (*batch, side + 2 * rim, side + 2 * rim), slice(rim, rim + side)
    wide = library(maps).empty(shape, dtype=maps.dtype, device=maps.device)
    wide[..., inner, inner] = maps
    wide[..., inner, :rim], wide[..., inner, inner.stop :] = maps[..., :1], maps[..., -1:]
    wide[..., :rim, :] = wide[..., rim : rim + 1, :]
    wide[..., inner.stop :, :] = wide[..., inner.stop - 1 : inner.stop, :]
    return wide


def blur(maps: Array, reach: int) -> Array:
    """A tent that reaches 1, 3, 7 or 15 cells."""
    steps = [1 << n for n in range(reach.bit_length())] * 2
    return _fold(maps, steps, library(maps).add) * (1 / (reach + 1) ** 4)


def highest(maps: Array, reach: int) -> Array:
    return _fold(maps, _spanning(reach), library(maps).maximum)


def lowest(maps: Array, reach: int) -> Array:
    return _fold(maps, _spanning(reach), library(maps).minimum)


def shrink(maps: Array, combine: Callable[[Array, Array], Array] | None = None) -> Array:
    """Half the side: the mean of each four cells, or what `combine` makes of them."""
    join = combine or library(maps).add
    rows = join(maps[..., 0::2, :], maps[..., 1::2, :])
    cells = join(rows[..., 0::2], rows[..., 1::2])
    return cells if combine else cells * 0.25


def enlarge(maps: Array, times: int = 1) -> Array:
    """Twice the cells, `times` over, with straight slopes between. Each time loses half a cell."""
    xp = library(maps)
    for _ in range(times):
        *batch, side, _ = maps.shape
        wide = xp.empty((*batch, side, 2 * side - 2), dtype=maps.dtype, device=maps.device)
        far, near = maps * 0.25, maps * 0.75
        xp.add(near[..., :-1], far[..., 1:], out=wide[..., 0::2])
        xp.add(near[..., 1:], far[..., :-1], out=wide[..., 1::2])
        maps = xp.empty((*batch, 2 * side - 2, 2 * side - 2), dtype=maps.dtype, device=maps.device)
        far, near = wide * 0.25, wide * 0.75
        xp.add(near[..., :-1, :], far[..., 1:, :], out=maps[..., 0::2, :])
        xp.add(near[..., 1:, :], far[..., :-1, :], out=maps[..., 1::2, :])
    return maps


def gradient(heights: Array, cell: int) -> tuple[Array, Array]:
    """The rise for each column, along x and along y. It reaches one cell."""
    along_x = heights[..., 1:-1, 2:] - heights[..., 1:-1, :-2]
    along_y = heights[..., 2:, 1:-1] - heights[..., :-2, 1:-1]
    return along_x * (0.5 / cell), along_y * (0.5 / cell)


def steepness(heights: Array, cell: int) -> Array:
    along_x, along_y = gradient(heights, cell)
    return library(heights).sqrt(along_x * along_x + along_y * along_y)


def ramp(values: Array, start: float, end: float) -> Array:
    """0 at `start` and 1 at `end`, level beyond both."""
    share = values - start
    share *= 1 / (end - start)
    return library(values).clip(share, 0, 1, out=share)


def around(filter_: Callable[[Array, int], Array], maps: Array, reach: int) -> Array:
    """A filter that keeps the side, by padding. Only for maps whose rim will be dropped."""
    return filter_(pad(maps, reach), reach)


def cones(heights: Array, rise: Array, reach: int) -> Array:
    """Lower what stands more than `rise` a cell above anything within `reach`. Keeps the side."""
    xp, side = library(heights), heights.shape[-1]
    heights, rise = pad(heights, reach), pad(rise, reach)
    slanting = xp.asarray(rise * 2**0.5, dtype=rise.dtype)
    while heights.shape[-1] > side:
        across = xp.minimum(heights[..., 2:], heights[..., :-2])
        along = xp.minimum(heights[..., 2:, 1:-1], heights[..., :-2, 1:-1])
        edges = xp.minimum(across[..., 1:-1, :], along) + crop(rise, along.shape[-1])
        corners = xp.minimum(across[..., 2:, :], across[..., :-2, :])
        corners += crop(slanting, along.shape[-1])
        heights = xp.minimum(heights[..., 1:-1, 1:-1], xp.minimum(edges, corners))
    return heights


def noise(like: Array, cell: int, centre: int = 0, reach: int = 0) -> Array:
    """[side, side], fixed to the world, for a map whose middle is at that column in x and y.

    It is even from -0.5 to 0.5. With a `reach` it is blurred, and keeps about that spread.
    """
    return beside(like, _noise(like.shape[-1], cell, centre % NOISE_PERIOD, reach))


@cache
def _noise(side: int, cell: int, centre: int, reach: int) -> NDArray[np.float32]:
    if reach:
        return np.asarray(
            blur(_noise(side + 2 * reach, cell, centre, 0), reach) * (1.5 * reach + 1.3)
        )
    places = (np.arange(side) + (centre // cell - side // 2)) % (NOISE_PERIOD // cell)
    mixed = (places[:, None] * NOISE_PERIOD + places + (cell << 20)).astype(np.uint32)
    for odd in (0x9E3779B1, 0x85EBCA6B, 0xC2B2AE35):
        mixed = (mixed ^ mixed >> 15) * np.uint32(odd)
    return ((mixed >> 16) / 65536 - 0.5).astype(np.float32)


def _spanning(reach: int) -> list[int]:
    """Shifts that double what is covered, until that is `reach` each way."""
    steps: list[int] = []
    while (covered := sum(steps)) < 2 * reach:
        steps.append(min(covered + 1, 2 * reach - covered))
    return steps


def _fold(maps: Array, steps: list[int], combine: Callable[[Array, Array], Array]) -> Array:
    for step in steps:
        maps = combine(maps[..., step:, :], maps[..., :-step, :])
    for step in steps:
        maps = combine(maps[..., step:], maps[..., :-step])
    return maps
