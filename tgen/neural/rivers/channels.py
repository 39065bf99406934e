"""The fine work of `rivers`: that of `mountains`, with beds cut and banks raised for the water.

The water's outline and level come from the basins alone, and the land is made to fit them.
"""

import math
from typing import NamedTuple

import numpy as np

from tgen.neural.arrays import Array, Maps, Predict, beside, cast, copy, library, lower_at
from tgen.neural.mountains import ridges
from tgen.neural.mountains.filters import (
    around,
    blur,
    crop,
    fit,
    highest,
    noise,
    shrink,
)
from tgen.neural.mountains.materials import KEEP, Material
from tgen.neural.mountains.survey import CELL
from tgen.neural.rivers import Climate
from tgen.neural.rivers.basins import DRY, SOURCE
from tgen.neural.trees import REACH

MORE = 4
"""Columns on each side beyond what `mountains` needs, so that paint is known as far as REACH."""
LIMITS_MARGIN = 28
"""Columns on each side for which the maps `deepest`, `shore`, `is_wet` and `is_built` are given."""

_NARROWEST, _MOUTH, _WIDEST, _POND = 1.05, 2.7, 7, 10
"""Half widths, in columns."""
_SAMPLES = 6
"""Discs for each cell of a river."""
_BANK = 5
"""Columns beside the water that slope towards it."""
_HEMMED_IN = 16
"""Land that may move less than this keeps its paint: the steps in it are the limit's doing."""


class _Water(NamedTuple):
    level: Array
    """z just above it, or DRY."""
    depth: Array


def channels(strength: float, climate: Climate, centre: int, maps: Maps, predict: Predict) -> Maps:
    """As `ridges`, with the `water` level of each column. All maps have REACH more a side."""
    xp, side = library(maps["height"]), maps["height"].shape[-1] - 2 * (ridges.MARGIN + MORE)
    # Without this, the network would cut gullies below the water beside a small stream.
    beside_river = around(blur, cast(around(highest, maps["way"] > 0, 1), "float32"), 1)
    floor, flow = xp.maximum(maps["floor"], 0.8 * beside_river), xp.log2(maps["flow"] + 1)
    maps = maps | {"floor": floor, "flow": flow}
    raw = xp.maximum(cast(maps.get("fine", maps["height"]), "float32"), maps["dry_land"])
    coarse = shrink(shrink(raw)) + maps["change"]
    if climate.snow is not None:
        maps["over_snow_line"] = coarse - climate.snow
        maps["over_rock_line"] = xp.maximum(maps["over_rock_line"], coarse - climate.snow + 12)

    land = ridges.relief(strength, centre, maps, predict, side + 2 * MORE)
    water = _lakes(maps, coarse, _rivers(maps, climate.water, centre))
    land, blocks = _holding(maps, land, water)

    side += 2 * REACH
    results = ridges.surface(centre, maps, land, side)
    heights, blocks, level = (crop(each, side) for each in (land.heights, blocks, water.level))
    most, paint = crop(maps["most"], side), results["paint"]
    paint = xp.where((most < _HEMMED_IN) & (paint != int(Material.SNOW)), KEEP, paint)
    if climate.snow is not None:  # Plains, which keep their paint, are snowed on too.
        is_snowy = heights + 4 * noise(heights, 1, centre, reach=3) > climate.snow
        paint = xp.where(is_snowy & (paint == KEEP) & (most > 0), int(Material.SNOW), paint)
    return ridges.moves(maps, heights, blocks) | {
        **results,
        "paint": xp.where(level > DRY, int(Material.GRAVEL), paint),
        "water": cast((level - blocks).clip(0), "int16"),
        "is_wet_or_bank": crop(highest(water.level > DRY, 1), side),
    }


def _rivers(maps: Maps, water: float, centre: int) -> _Water:
    """Discs along a curve through each river's cells. The lowest one on a column sets its level.

    So from any of them, a way that never rises leads on to the next.
    """
    xp, (count, side, _) = library(maps["way"]), maps["deepest"].shape
    rim = _POND + 3 * CELL + 2
    wide = side + 2 * rim
    # A disc leaves out the columns where its level would lie in a cave, or under other water.
    least = xp.full((count, wide, wide), -DRY, dtype=xp.int32, device=maps["way"].device)
    crop(least, side)[:] = _least_level(maps)
    least = least.reshape(-1)
    levels, shallows = xp.full_like(least, -DRY), xp.zeros_like(least, dtype=xp.float32)

    cells = (side + 2 * (_POND + 2 * CELL + 2)) // CELL
    batch, y, x, down, across, radius, level = _discs(maps, water, centre, cells)
    corner = (wide - cells * CELL) // 2
    y, x = (
        cell * CELL + corner + cast(xp.floor(by), "int64") for cell, by in ((y, down), (x, across))
    )
    down, across = (by - xp.floor(by) - 0.5 for by in (down, across))
    is_near = (xp.minimum(y, x) >= _POND) & (xp.maximum(y, x) < wide - _POND)
    for smallest, largest in ((0, 1.5), (1.5, 2.5), (2.5, 4.5), (4.5, _POND)):
        chosen = is_near & (radius > smallest) & (radius <= largest)
        reach = math.ceil(largest - 0.5)
        j, i = beside(least, np.indices((2 * reach + 1,) * 2).reshape(2, -1) - reach)
        at = ((batch * wide + y) * wide + x)[chosen][:, None] + (j * wide + i)
        j, i = (cast(by, "float32") - own[chosen][:, None] for by, own in ((j, down), (i, across)))
        inside = xp.sqrt(j * j + i * i) - radius[chosen][:, None]
        its_level = xp.broadcast_to(level[chosen][:, None], at.shape)
        covered = (inside <= 0) & (its_level >= least[at])
        lower_at(levels, at[covered], its_level[covered])
        lower_at(shallows, at[covered], inside[covered])
    levels, shallows = (crop(each.reshape(count, wide, wide), side) for each in (levels, shallows))
    level = cast(xp.where(levels < -DRY, levels, DRY), "float32")
    return _Water(level, xp.floor(1.2 - 0.6 * shallows.clip(-5)))


def _discs(maps: Maps, water: float, centre: int, side: int) -> list[Array]:
    """For each: its batch, its cell's row and column, its middle in that, its radius and level.

    A cell's curve runs from halfway to the next cell until halfway to the one after, so the curves
    of streams that join meet there.
    """
    xp, wide = library(maps["way"]), side + 4
    stray = noise(crop(maps["way"], wide), CELL, centre, reach=1).clip(-0.5, 0.5) * 3
    batch, y, x = xp.where(crop(maps["way"], side) > 0)
    way, flow, level, lake, is_sink = (
        crop(maps[name], wide).reshape(-1) for name in ("way", "flow", "level", "lake", "is_sink")
    )
    first = (batch * wide + y + 2) * wide + x + 2
    rows, columns = beside(first, np.array([(0, 0), *(np.indices((3, 3)).reshape(2, -1).T - 1)]).T)
    step = cast(way[first], "int64")
    second = first + rows[step] * wide + columns[step]
    next_step = cast(way[second], "int64")
    third = second + rows[next_step] * wide + columns[next_step]

    share = beside(stray, np.arange(1, _SAMPLES + 1, dtype=np.float32) / _SAMPLES)
    weights = (1 - share) ** 2 / 2, 0.5 + share * (1 - share), share**2 / 2

    def curve(steps: Array, strays: Array) -> Array:
        cells = 0 * step, steps[step], steps[step] + steps[next_step]
        points = (
            cast(cell * CELL + CELL / 2, "float32")
            + strays.reshape(-1)[at % wide**2] * ~is_sink[at]
            for cell, at in zip(cells, (first, second, third), strict=True)
        )
        return sum(point[:, None] * weight for point, weight in zip(points, weights, strict=True))

    size = (xp.exp2(flow[first]) * (water / SOURCE)).clip(1)
    radius = (_NARROWEST + 0.48 * (xp.sqrt(size) - 1)).clip(None, _WIDEST)
    radius = xp.where(is_sink[second], radius.clip(_MOUTH), radius)
    # Where no basin can tell the way on, as in a desert, the river ends in a pond.
    is_lost = ((third == second) | (third == first)) & ~is_sink[second] & (lake[second] == DRY)
    radius = xp.where(is_lost, _POND, radius)
    level = xp.minimum(level[first], level[second])
    down, across = curve(rows, stray), curve(columns, stray.T)
    each = batch[:, None], y[:, None], x[:, None], down, across, radius[:, None], level[:, None]
    return [xp.broadcast_to(values, down.shape).reshape(-1) for values in each]


def _least_level(maps: Maps) -> Array:
    xp = library(maps["deepest"])
    is_barred = maps["is_built"] | maps["is_wet"]
    return xp.where(is_barred, -DRY, xp.maximum(maps["deepest"] + 1, maps["shore"]))


def _lakes(maps: Maps, coarse: Array, rivers: _Water) -> _Water:
    """Their shores follow the coarse land. A river that crosses one takes its level."""
    xp, side = library(coarse), rivers.level.shape[-1]
    lake = cast(crop(maps["lake"], side // CELL + 4), "float32")
    if not (lake > DRY).any():
        return rivers
    near, lake, coarse = fit(highest(lake, 1), lake, coarse)
    depth = xp.where(lake > DRY, near - coarse, (near - coarse).clip(-3, 0))
    depth, cell_of = ridges.in_columns(depth, side), beside(coarse, np.arange(side) // CELL + 1)
    level = near[:, cell_of][:, :, cell_of]
    is_lake = (depth > 0.3) & (level >= _least_level(maps))
    depth = xp.maximum(xp.ceil(depth), rivers.depth)
    return _Water(xp.where(is_lake, level, rivers.level), xp.where(is_lake, depth, rivers.depth))


def _holding(maps: Maps, land: ridges.Relief, water: _Water) -> tuple[ridges.Relief, Array]:
    """The land with beds and banks, and its heights in whole blocks."""
    xp, side, wide = library(land.heights), land.heights.shape[-1], water.level.shape[-1]
    heights, blocks = copy(land.heights), copy(ridges.in_blocks(maps, land))
    # Only a few columns are near water, so from here on the maps are lists of those.
    near = xp.where(crop(highest(water.level > DRY, _BANK), side))
    at = (near[0] * wide + near[1] + (wide - side) // 2) * wide + near[2] + (wide - side) // 2

    def listed(columns: Array) -> Array:
        return cast(crop(columns, side)[near], "float32")

    def round_each(columns: Array, distance: int) -> Array:
        """[way, column]: what lies so far off, in eight ways."""
        steps = np.array([y * wide + x for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x])
        return columns.reshape(-1)[at + beside(at, steps * distance)[:, None]]

    # Beside the water, the land neither stands as a wall nor falls away from a thin rim.
    above, height = xp.where(water.level > DRY, water.level, -DRY), listed(heights)
    bank = floor = xp.amax(round_each(water.level, 1), axis=0)
    ceiling = height
    for distance in range(1, _BANK + 1):
        slope = xp.amin(round_each(above, distance), axis=0) + 0.4 * distance**2
        ceiling = xp.minimum(ceiling, xp.maximum(slope, height - (_BANK + 1 - distance)))
        if distance > 1:
            levee = xp.amax(round_each(water.level, distance), axis=0) - 0.25 * distance**2
            floor = xp.maximum(floor, levee)
    least, most = listed(maps["least"]), listed(maps["most"])

    def bounded(wanted: Array, raw: Array) -> Array:
        return xp.minimum(xp.maximum(wanted, listed(raw) + least), listed(raw) + most)

    height = bounded(xp.maximum(ceiling, floor), maps.get("fine", maps["height"]))
    block = bounded(xp.round(height), maps["height"])

    # Where the water drops, its bed drops first, so that it falls as one sheet.
    next_level = xp.amin(round_each(xp.where(maps["is_wet"], maps["shore"], above), 1), axis=0)
    level, is_old = listed(water.level), listed(maps["is_wet"]) > 0
    bed = xp.minimum(xp.minimum(level - listed(water.depth), next_level - 1), block)
    bed = cast(xp.maximum(bed, listed(maps["deepest"])), "float32")
    for whole, each in ((heights, height), (blocks, block)):
        whole[near] = xp.where(level > DRY, bed, xp.where(is_old, each, xp.maximum(each, bank)))
    return land._replace(heights=heights), blocks
