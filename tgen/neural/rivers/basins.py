"""Where rivers run and lakes lie, in cells of 4 columns.

Basins overlap as windows do, but all see the same finished valleys, so their results need no
blending. A hollow filled by one basin is a whole level lake; where another fills more of it, the
higher lake holds the lower. So the highest level of any basin is level on every lake, and never
rises along any basin's river.
"""

from tgen.neural.arrays import Array, Maps, Predict, cast, library
from tgen.neural.mountains.drainage import Streams, flood
from tgen.neural.mountains.filters import around, blur, highest, lowest, pad, ramp, steepness
from tgen.neural.mountains.survey import CELL

SOURCE = 4500
"""A river springs where the rain of so many hilly columns has gathered."""
DRY = -(1 << 24)
"""In a map of levels: there is no water."""

_SUNK = 1.2
"""Blocks by which water lies under the land, before it is rounded down."""
_DETOUR = 4
"""Blocks that a river would rather climb than cross a building or a cave's mouth."""
_LEAST_LAKE = 60
"""Cells of lake that feed an outlet by themselves."""
_DOUBLINGS = 9

# Routing is in whole numbers, which all basins round alike. The high bits are the water's level in
# blocks. The low ones only steer it, and have room for the fall across the widest lake.
_BLOCK, _WITHIN_BLOCK = 1 << 16, 1 << 14
_MOST_BLOCKS = 15_000
_TILT = 14
"""Level land drains to the south-east. Otherwise each basin would drain it outwards."""


def basins(water: float, cells: Maps, predict: Predict) -> Maps:
    """For each cell: its water's `level`, that of its `lake`, its `flow` and its `way` down."""
    xp, heights = library(cells["height"]), cells["height"] + cells["change"]
    is_sink = cells["is_wet"] | cells["is_outside"]
    is_pit = cells["is_built"] & (cells["height"] <= cells["shore"])
    if is_pit.any():  # Water is to go round it, and not to fill it.
        rim = around(lowest, around(highest, heights, 6), 6)
        heights = xp.where(around(highest, is_pit, 3), rim, heights)
    # One mound for a whole village, or a pond would form between its houses.
    mound = ramp(around(blur, cast(around(highest, cells["is_built"], 3), "float32"), 3), 0, 0.7)
    heights = heights + _DETOUR * mound
    wanted = _highest_water(cells, heights)
    whole = xp.floor(wanted)
    base = xp.amin(whole, axis=(1, 2), keepdims=True)

    tilt = xp.arange(heights.shape[-1], 0, -1, dtype=xp.int32, device=heights.device) * _TILT
    steering = cast((wanted - whole) * _WITHIN_BLOCK, "int32") + tilt + tilt[:, None]
    ground = cast((whole - base).clip(0, _MOST_BLOCKS), "int32") * _BLOCK + steering * ~is_sink
    fall = cast(12 + 20 * cells["sway"].clip(-0.5, 0.5), "int32")
    surface = flood(ground * ~cells["is_outside"], is_sink, fall)
    level = xp.where(is_sink, whole, cast(surface // _BLOCK, "float32") + base)
    streams = Streams(cast(surface, "float64"), _DOUBLINGS)

    is_lake = (level - xp.maximum(heights, wanted) > 0.5) & ~is_sink
    damp = ramp(around(blur, cast(cells["sand"], "float32"), 7), 11, 3) * ~is_sink
    rain = (0.25 * damp + 0.75 * cells["hilly"] * ~is_sink) * (1 - mound) * CELL**2
    is_by_cave = around(highest, cells["deepest"] > heights, 6)  # Its mouth is no lake's bed.
    rain += damp * (is_lake & ~is_by_cave) * (SOURCE / _LEAST_LAKE)
    # The windows saw further, so they know of the water that comes in over the edge.
    rain[:, 1:-1, 1:-1] += _on_edge(xp.exp2(cells["flow"][:, 1:-1, 1:-1]) - 1)
    flow = streams.gather(rain + 0.5) * ~is_sink
    is_river = flow * water >= SOURCE
    is_lake = _joined(is_lake & is_river, is_lake)
    return {
        "level": cast(level, "int32"),
        "lake": cast(xp.where(is_lake, level, DRY), "int32"),
        "flow": flow,
        "way": cast(pad(_compass(streams.way, heights.shape[-1]), 1) * is_river, "uint8"),
    }


def _highest_water(cells: Maps, heights: Array) -> Array:
    """Where each cell would have its water's surface, if nothing dammed it."""
    xp = library(heights)
    # On an even slope, streams would run straight and side by side.
    slope = around(blur, steepness(pad(heights, 1), CELL), 3)
    winding = (slope * 60).clip(0.1, 2.5) * (1 - 0.7 * cells["hilly"]) * cells["sway"]
    wanted = heights - (_SUNK + winding).clip(_SUNK / 2)
    over_caves = around(highest, cells["deepest"], 1) + 1
    wanted = xp.minimum(xp.maximum(wanted, over_caves), heights + _DETOUR)
    # Land as low as its shore keeps its shape within that one block, to steer by.
    shore = around(highest, cells["shore"], 1)
    wanted = xp.maximum(wanted, shore + 0.2 * (wanted - shore + 4).clip(0, 4))
    return xp.where(cells["is_wet"], cells["shore"], wanted)


def _on_edge(maps: Array) -> Array:
    maps[:, 1:-1, 1:-1] = 0
    return maps


def _joined(seeds: Array, within: Array) -> Array:
    """The cells of `within` that have a way through it to one of `seeds`."""
    while seeds.any():
        before = seeds
        for _ in range(8):
            seeds = around(highest, seeds, 1) & within
        if not (seeds != before).any():
            break
    return seeds


def _compass(way: Array, side: int) -> Array:
    """1 to 9 for the next cell, row by row through the nine round this one. 0 for none."""
    rows = (way + side + side // 2) // side
    return (3 * rows + (way - (rows - 1) * side) + 2) * (way != 0)
