"""The fine work: the network in cells of 2 columns and of 1, then paint and layers.

Everything here is a filter with a fixed reach, so a square of any size gives the same columns.
"""

from typing import NamedTuple

from tgen.neural.arrays import Array, Maps, Predict, cast, library
from tgen.neural.mountains.carving import Scale, carve, carving_weight
from tgen.neural.mountains.drainage import Streams, fill_pits
from tgen.neural.mountains.filters import (
    blur,
    crop,
    enlarge,
    fit,
    noise,
    ramp,
    shrink,
    steepness,
)
from tgen.neural.mountains.paint import choose_paint
from tgen.neural.trees import REACH

MARGIN = 112
"""Columns of heights, and of the windows' results, that are needed on each side."""
_PIT, _PIT_ROUNDS = 2, 6
BOUNDED_MARGIN = REACH + _PIT + _PIT_ROUNDS
"""The same, of `least` and `most`."""
FLOW_STEPS = 16
"""The flow layer rises by this much for each doubling of the land that a column drains."""


class Relief(NamedTuple):
    """A square's new land. Maps of columns have REACH more on each side."""

    heights: Array
    """In whole blocks, unless the raw land has fractions."""
    silt: Array
    hilly: Array
    middling: Array
    coarse: Array
    """The heights in cells of 2, and of 4."""


def ridges(strength: float, centre: int, maps: Maps, predict: Predict) -> Maps:
    """The results for a square whose middle is at `centre`. Its `change` has REACH more a side."""
    side = maps["height"].shape[-1] - 2 * MARGIN
    land = relief(strength, centre, maps, predict, side)
    return surface(centre, maps, land, side) | moves(maps, land.heights, in_blocks(maps, land))


def relief(strength: float, centre: int, maps: Maps, predict: Predict, side: int) -> Relief:
    xp = library(maps["height"])
    wanted, middling, coarse, hilly = _carved(strength, centre, maps, predict, side)
    raw = cast(crop(maps.get("fine", maps["height"]), wanted.shape[-1]), "float32")
    # Land that is dry only by rounding was carved as if it stood higher.
    wanted = wanted - (maps["dry_land"] - raw).clip(0) if "fine" in maps else xp.round(wanted)
    ceiling = raw + maps["most"]
    bedrock = xp.minimum(xp.maximum(wanted, raw + maps["least"]), ceiling)

    filled, bedrock, ceiling, hilly = fit(
        fill_pits(bedrock, _PIT, _PIT_ROUNDS), bedrock, ceiling, hilly
    )
    heights = xp.where(hilly > 0.1, xp.minimum(filled, ceiling), bedrock)
    return Relief(heights, heights - bedrock, hilly, middling, coarse)


def in_blocks(maps: Maps, land: Relief) -> Array:
    if "fine" not in maps:
        return land.heights
    xp = library(land.heights)
    heights, raw, least, most = fit(land.heights, maps["height"], maps["least"], maps["most"])
    return cast(xp.minimum(xp.maximum(xp.round(heights), raw + least), raw + most), "float32")


def moves(maps: Maps, heights: Array, blocks: Array) -> Maps:
    change = cast(blocks - crop(maps["height"], blocks.shape[-1]), "int16")
    return {"change": change} | ({"fine": heights} if "fine" in maps else {})


def surface(centre: int, maps: Maps, land: Relief, side: int) -> Maps:
    """The paint and the layers."""
    xp, is_free = library(land.heights), crop(maps["most"], side) > 0
    flow, hilly = _flow(land.middling, maps["flow"], side), crop(land.hilly, side) * is_free
    deposit = xp.round(in_columns(maps["deposit"], side) + crop(land.silt, side)) * is_free
    paint = choose_paint(maps, land.heights, land.middling, land.coarse, hilly, flow, centre)
    return paint | {
        "flow": cast(flow * FLOW_STEPS, "uint8"),
        "deposit": cast(deposit.clip(0, 255), "uint8"),
    }


def _carved(
    strength: float, centre: int, maps: Maps, predict: Predict, side: int
) -> tuple[Array, Array, Array, Array]:
    """The heights in columns, in cells of 2 and in cells of 4, and each column's `hilly`."""
    xp, hilly, floor = library(maps["height"]), maps["hilly"], maps["floor"]
    raw_1 = xp.maximum(cast(maps.get("fine", maps["height"]), "float32"), maps["dry_land"])
    raw_2 = shrink(raw_1)
    raw_4 = shrink(raw_2)
    coarse, side_1 = raw_4 + maps["change"], side + 2 * BOUNDED_MARGIN
    side_2 = side_1 // 2 + 26  # what the last scale needs

    # Hills lose the generator's own fine bumps, which the network would make pits of.
    smooth = enlarge(xp.maximum(floor, hilly * (0.5 * min(strength, 1))))
    rough = enlarge(hilly * (1 - floor) * carving_weight(strength))
    heights = _with_detail(coarse, raw_4, raw_2, smooth)
    heights, slope, rough = fit(heights, steepness(blur(heights, 1), 2), rough)
    rough = rough * ramp(slope, 0.1, 0.4) / (slope * 0.75).clip(1)
    heights = heights + noise(heights, 2, centre, reach=3) * rough * slope.clip(0, 1.2) * 2
    slope, rough = crop(slope, side_2), crop(rough, side_2)
    change = carve(heights, rough * 0.85, predict, Scale(cell=2, gain=1.5, reach=3), centre)
    middling = crop(heights, side_2) + change

    hilly = enlarge(crop(hilly, side_2 // 2 + 3), 2)
    heights = _with_detail(middling, raw_2, raw_1, ramp(hilly, 0, 0.5))
    rough = crop(enlarge(rough * ramp(slope, 0.2, 0.6) * 0.7), side_1)
    change = carve(heights, rough, predict, Scale(cell=1, gain=1, reach=3), centre)
    return crop(heights, side_1) + change, middling, coarse, hilly


def _with_detail(heights: Array, raw: Array, finer_raw: Array, smooth: Array) -> Array:
    """Enlarged, with what the raw land has at the finer scale. Walls are never smoothed away."""
    heights, raw = (enlarge(each) for each in fit(heights, raw))
    detail = crop(finer_raw, raw.shape[-1]) - raw
    heights += detail
    heights -= detail.clip(-2, 2) * crop(smooth, raw.shape[-1])
    return heights


def _flow(heights: Array, coarse_flow: Array, side: int) -> Array:
    """log2 of the columns drained: by a window's streams, or by the gullies that feed them."""
    xp, doublings = library(heights), 4
    heights = crop(heights, side // 2 + 2 * (2**doublings + 3))
    gullies = blur(Streams(heights, doublings).gather(0 * heights + 4), 1)
    # A stream is one cell wide. Blurring its water, and not the logarithm, keeps it unbroken.
    streams = blur(enlarge(xp.exp2(crop(coarse_flow, side // 4 + 4))), 1) * 1.5
    gullies, streams = (crop(each, side // 2 + 2) for each in (gullies, streams))
    drained = xp.maximum(gullies, streams * ramp(streams, 200, 1500))
    return crop(enlarge(xp.log2(drained).clip(0, 255 / FLOW_STEPS)), side)


def in_columns(cells: Array, side: int) -> Array:
    return crop(enlarge(crop(cells, side // 4 + 2), 2), side)
