"""Which material each column should show, from its new slope, flow and height."""

from tgen.neural.arrays import Array, Maps, cast, library
from tgen.neural.mountains.filters import blur, crop, enlarge, fit, gradient, highest, noise, ramp
from tgen.neural.mountains.materials import KEEP, Material

CLIFF = 1.6
"""Blocks a column. No soil holds on more, and near the rock line not on this much."""
_SNOW_SLOPE = 1.35
"""At the snow line. Higher up, and in gullies, snow holds on more."""
_CRUMBLING, _SCREE_SLOPE = 1.3, 0.35
"""Stones fall from the first slope, and come to rest on the second."""


def choose_paint(
    maps: Maps,
    heights: Array,
    middling: Array,
    coarse: Array,
    hilly: Array,
    flow: Array,
    centre: int,
) -> Maps:
    """For each column of `hilly`, its `paint`, a `Material` or KEEP, and its `harshness`.

    That is how many blocks higher than it is the column should look, for worlds coloured by height.
    `middling` and `coarse` are the heights in cells of 2 and 4.
    """
    xp, side = library(heights), hilly.shape[-1]
    patchy, grain = noise(hilly, 1, centre, reach=3), noise(hilly, 1, centre)
    along_x, along_y = gradient(blur(crop(heights, side + 6), 1), 1)
    # A crest is level, but is as bare as the slopes on both sides of it.
    slope = highest(xp.sqrt(along_x * along_x + along_y * along_y), 1)
    sunlit = crop(along_x + along_y, side).clip(-1, 1)
    gully, uneven_slope = ramp(flow, 4, 8), slope + patchy * 0.15
    uneven = crop(heights, side) + patchy * 4

    def over(line: str) -> Array:
        return uneven - crop(enlarge(crop(coarse - maps[line], side // 4 + 2), 2), side)

    # Gullies carry green up the mountain, and keep snow further down it, as shaded slopes do.
    over_rock = over("over_rock_line") - gully * 12 - ramp(slope, 0.8, 0.3) * 15
    over_snow = over("over_snow_line") + gully * 10 - sunlit * 4
    is_rock = (over_rock > 0) | (uneven_slope > CLIFF + 0.3 * gully - 0.3 * ramp(over_rock, -25, 0))
    holds_snow = uneven_slope < _SNOW_SLOPE + 0.8 * gully + 0.5 * ramp(over_snow, 0, 40)
    stones = (
        _fallen(middling, side) * ramp(slope, _SCREE_SLOPE, 2 * _SCREE_SLOPE) * (0.6 + 0.4 * gully)
    )

    paint = xp.full_like(hilly, int(Material.SOIL), dtype=xp.uint8)
    for material, chosen in (
        (Material.GRAVEL, stones > 0.6 + 0.9 * grain),
        (Material.ROCK, is_rock),
        (Material.SNOW, (over_snow > 0) & holds_snow),
        (KEEP, hilly < 0.5 + 0.4 * patchy.clip(-1, 1)),
    ):
        paint = xp.where(chosen, int(material), paint)
    harshness = harshness_of(uneven_slope, flow)
    return {"paint": paint, "harshness": cast(harshness * ramp(hilly, 0.5, 1), "int8")}


def harshness_of(slope: Array, flow: Array) -> Array:
    return ramp(slope, 0.5, CLIFF) * 45 - ramp(flow, 4, 11) * 30


def _fallen(cells: Array, side: int) -> Array:
    """From 0 to 1: how much cliff stands close above each column."""
    cells = crop(cells, side // 2 + 18)
    along_x, along_y = gradient(cells, 2)
    cliff = cast(along_x * along_x + along_y * along_y > _CRUMBLING**2, "float32")
    cells, reach = crop(cells, cliff.shape[-1]), 7
    mass, moment, cells = fit(blur(cliff, reach), blur(cliff * cells, reach), cells)
    return crop(enlarge(((moment - mass * cells) * 0.6).clip(0, 1)), side)
