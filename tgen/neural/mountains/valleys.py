"""The coarse work: valleys that drain, and the network in cells of 16, 8 and 4 columns.

Where water goes depends on land far away, so no filter can tell. It is worked out in windows that
stand on a fixed lattice and overlap, and their results are blended. That keeps it a pure function
of place.

The plain numbers in the formulas were chosen by looking at the results. Changing one changes
users' worlds: see VERSIONS in post.py.
"""

from dataclasses import dataclass

from tgen.neural.arrays import Array, Maps, Predict, cast, library
from tgen.neural.mountains.carving import HALO, Scale, carve, carving_weight
from tgen.neural.mountains.climate import climate_lines
from tgen.neural.mountains.drainage import Streams, flood
from tgen.neural.mountains.filters import (
    around,
    blur,
    cones,
    crop,
    enlarge,
    highest,
    lowest,
    noise,
    pad,
    ramp,
    shrink,
    steepness,
)
from tgen.neural.rules import AMPLE_ROOM

SEEN, GIVEN = 1024, 640
"""Columns along a window, and along the middle of it for which it gives results."""
_DRAINED = 704
"""Columns along the middle that is drained again in cells of 4."""

_FLAT, _HILLY = 9, 24
"""Land with less relief than the first, in blocks within 50 columns, is left as it is."""
_MOST_RELIEF = 80
_INCISIONS = 3
_DOUBLINGS = 7
"""Streams are followed for 2^7 cells."""
_FAR = 1000
"""Blocks. Results are clipped to it, to fit a float16."""
_BREACH = 2
"""Where there are lakes, each pass cuts and silts a hollow by at most this much."""
_NO_BED = 1e4
"""Added to the cells that hold no stream, so that they cut nothing."""


@dataclass(frozen=True)
class _Land:
    """What stays fixed while the heights change. Maps are [n, y, x]."""

    cell: int
    has_lakes: bool
    raw: Array
    dry_land: Array
    is_wet: Array
    give: Array
    """How far the ground may move, up or down."""
    relief: Array
    slope: Array
    """Of the raw land nearby, in blocks a column."""
    hilly: Array
    """From 0 on plains, beaches and dunes to 1 in the hills."""

    def cropped(self, side: int) -> "_Land":
        cell, has_lakes, *maps = vars(self).values()
        return _Land(cell, has_lakes, *(crop(each, side) for each in maps))

    def carving(self, strength: float) -> Array:
        """The network's change grows with the slope, and would take the top off a steep peak."""
        return self.hilly * carving_weight(strength) / (self.slope * 1.1).clip(1)

    def bounded(self, heights: Array) -> Array:
        xp = library(heights)
        least = xp.maximum(self.raw - self.give, self.dry_land)
        return xp.maximum(xp.minimum(heights, self.raw + self.give), least)


def valleys(strength: float, cells: Maps, predict: Predict) -> Maps:
    """From a window's survey, maps of its middle in cells of 4.

    `rivers` adds "spurs" and "hardness", of smooth noise in cells of 8. Deep hollows then stay.
    """
    xp = library(cells["height"])
    # Falls of a thousandth of a block would be lost beside a great altitude.
    base = xp.floor(xp.amin(cells["height"], axis=(1, 2), keepdims=True))
    coarse, fine = _lands(cells, base)
    heights, drained = _trunk_valleys(coarse, strength, predict, cells)
    # The lines sink with the land as a whole, so that a range keeps about its share of snow.
    sinking = around(blur, heights - coarse.raw, 7)
    lines = [_finer(line + sinking) for line in climate_lines(cells, coarse.raw)]

    side = _DRAINED // fine.cell
    floor = _finer(ramp(xp.sqrt(drained), 50, 140))
    rough = fine.carving(strength) * (1 - floor) * ramp(fine.give, 0, 12)
    detail = (fine.raw - _finer(coarse.raw)) * (1 - floor * fine.hilly)
    # Rock of uneven hardness makes gullies bend and fork.
    heights = _finer(heights) + detail + noise(detail, 4, reach=3) * rough * fine.relief * 0.08
    change = carve(heights, crop(rough, side), predict, Scale(cell=4, gain=2, reach=3), centre=0)
    land = fine.cropped(side)
    heights = land.bounded(crop(heights, side) + change)

    inflow = crop(_finer(drained), side) * (1 - _within(heights, 3)) * _within(heights, 1)
    heights, drained, floor = _stream_beds(land, heights, inflow * 0.25, strength)
    bedrock = _with_summits(land, heights, crop(cells["peak"], side) - base)
    heights, floor = _with_sediment(land, bedrock, floor)

    snow_line, rock_line = (crop(line, side) for line in lines)
    results = {
        "change": heights - land.raw,
        "hilly": land.hilly,
        "floor": floor,
        "flow": xp.log2(drained + 1),
        "deposit": (heights - bedrock).clip(0, _FAR),
        "over_snow_line": (heights - snow_line).clip(-_FAR, _FAR),
        "over_rock_line": (heights - rock_line).clip(-_FAR, _FAR),
    }
    return {
        name: cast(crop(each, GIVEN // fine.cell), "float32" if name == "change" else "float16")
        for name, each in results.items()
    }


def _lands(cells: Maps, base: Array) -> tuple[_Land, _Land]:
    """In cells of 8, and of 4."""
    xp, raw = library(base), cells["height"] - base
    dry_land, ones = cells["dry_land"] - base + 0 * raw, xp.ones_like(cells["room"])
    # Gentler than the rules for columns, so that their square corners seldom show.
    room = cones(around(lowest, cells["room"], 1).clip(2) - 2, 4 * ones, 8)
    give = cones(cast(cells["is_open"], "uint8") * AMPLE_ROOM, 3 * ones, 12)
    give = xp.minimum(cast(give, "float32"), around(blur, cast(room, "float32"), 1))

    raw_8 = shrink(raw)
    relief = around(blur, around(highest, raw_8, 6) - around(lowest, raw_8, 6), 7)
    sandy = around(blur, shrink(cast(cells["sand"], "float32")), 3) / 16
    hilly = ramp(relief, _FLAT, _HILLY) * ramp(sandy, 0.7, 0.2)
    relief, is_wet = relief.clip(0, _MOST_RELIEF), cells["is_wet"]
    shared = relief, around(blur, steepness(pad(raw_8, 1), 8), 3), hilly
    lakes = "spurs" in cells
    return (
        _Land(8, lakes, raw_8, shrink(dry_land), shrink(is_wet, xp.maximum), shrink(give), *shared),
        _Land(4, lakes, raw, dry_land, is_wet, give, *map(_finer, shared)),
    )


def _trunk_valleys(
    land: _Land, strength: float, predict: Predict, cells: Maps
) -> tuple[Array, Array]:
    """The heights, and the columns that each cell drains. Larger streams cut deeper."""
    xp, power = library(land.raw), land.carving(strength)
    heights = land.raw + noise(land.raw, 8, reach=1) * power * land.relief * 0.125
    softness, most = 1, None
    if "spurs" in cells:
        # Down a smooth slope, streams would run evenly spaced. Spurs gather them unevenly, and
        # hard rock leaves wide gaps between them.
        smooth = _smoothness(land)
        softness = 1 - smooth * ramp(cells["hardness"], -0.3, 0.5) * 0.9
        heights = land.raw + (heights - land.raw) * softness
        spurs = cells["spurs"] * power * smooth * land.slope.clip(0, 1)
        most = 0.4 * (land.raw - around(lowest, land.raw, 20))  # so that floors and plains stay
        heights = heights + xp.minimum(xp.maximum(spurs, -most), most)
        power = power * softness

    def unfilled(heights: Array) -> Array:
        """The network would silt a crater up, and leave no room for its lake."""
        return heights if most is None else xp.minimum(heights, land.raw + most + _BREACH)

    # Land that rises to the window's edge is taken to go on rising. Otherwise two windows that
    # each see most of a basin would each leave its outlet to the other.
    beyond = 2 * (land.raw - around(lowest, land.raw, 12)) * (1 - _within(heights, 1))
    wide, scale = pad(shrink(heights), HALO + 8), Scale(cell=16, gain=2, reach=7)
    heights = heights + _finer(carve(wide, shrink(power) * 0.45, predict, scale, centre=0))
    heights = land.bounded(unfilled(heights))
    for incision in range(_INCISIONS):
        heights, surface, streams, drained = _route(land, heights, 0, beyond)
        depth = (
            land.relief * land.hilly * (0.15 * strength) * ramp(xp.sqrt(xp.sqrt(drained)), 3.6, 9.5)
        )
        depth = xp.minimum(depth * softness, (heights - land.dry_land) * (0.1 + 0.18 * strength))
        bed = streams.descend(xp.where(drained > 300, surface - depth, heights + _NO_BED), 0.05)
        bed = xp.maximum(bed, land.bounded(bed))
        cut = (cones(bed, _bank(land, strength), 8) - heights).clip(None, 0)
        heights = heights + 0.4 * cut + 0.6 * around(blur, cut, 1)
        if incision == 1:  # The last one clears what the network leaves in the streams' way.
            wide, scale = pad(heights, HALO + 8), Scale(cell=8, gain=2, reach=7)
            heights = unfilled(heights + carve(wide, power * 0.7, predict, scale, centre=0))
        heights = land.bounded(heights)
    # Ease into the bounds, or the land over a cave would stand as a table.
    change, give = heights - land.raw, land.give
    eased = change * give / xp.sqrt(xp.sqrt((give * give) ** 2 + (change * change) ** 2 + 1e-3))
    return land.raw + eased, drained


def _smoothness(land: _Land) -> Array:
    """From 0 to 1 where the raw land has no small shapes of its own."""
    bumps = land.raw - around(blur, land.raw, 1)
    bumps = around(blur, abs(bumps - around(blur, bumps, 3)), 7) / (land.slope + 0.05)
    return ramp(bumps, 0.5, 0.15)


def _stream_beds(
    land: _Land, heights: Array, inflow: Array, strength: float
) -> tuple[Array, Array, Array]:
    """The heights, the columns that each cell drains, and how much of a valley's floor it is."""
    xp = library(heights)
    heights, surface, streams, drained = _route(land, heights, inflow, 0)
    river = ramp(xp.sqrt(drained), 30, 160)
    sunk = surface - river * land.hilly * (1.5 * strength)
    bed = streams.descend(xp.where(drained > 400, sunk, heights + _NO_BED), 0.03)
    river = around(highest, river, 1)
    bed = cones(xp.maximum(bed, land.bounded(bed)), 5.25 - 5 * river, 1)
    banks = cones(bed, _bank(land, strength) * 1.3, 5)
    return xp.minimum(heights, banks), drained, around(blur, river, 1)


def _bank(land: _Land, strength: float) -> Array:
    """The rise of a valley's side for each cell. A weak strength cuts gorges, which take less."""
    slope = library(land.raw).maximum(0.14 + land.relief * 0.0153, land.slope * 1.15)
    return slope * (land.cell / min(strength**0.5, strength**0.25))


def _route(
    land: _Land, heights: Array, inflow: Array, beyond: Array
) -> tuple[Array, Array, Streams, Array]:
    """Silt each hollow up a little, and lead its water out over the lowest pass.

    Rain falls on the hills alone, so a plain is cut only by the streams that cross it. `inflow`
    is water from outside the map, and `beyond` is how much higher the land stands past its edge.
    The second map is what streams are to cut down from: the land, or a lake that lies over it.
    """
    xp, jitter = library(heights), noise(heights, land.cell)
    over_floor = (heights - around(lowest, heights, 4)).clip(0, 20)
    fall = (0.5 + over_floor) * (1 + jitter) * (0.0004 * land.cell)
    level = flood(heights + 0.1 * jitter + beyond, land.is_wet, fall)
    streams = Streams(xp.where(land.is_wet, level - 1, level), _DOUBLINGS)
    drained = streams.gather(land.hilly * land.cell**2 + inflow)
    depth = (level - heights).clip(0, _BREACH if land.has_lakes else None)
    heights = heights + 0.25 * depth * land.hilly
    surface = xp.maximum(heights, level - _BREACH) if land.has_lakes else heights
    return heights, surface, streams, drained


def _with_summits(land: _Land, heights: Array, peak: Array) -> Array:
    """Stretch the land upwards from its valleys, until its summits are as high as they were."""
    wanted = around(blur, around(highest, peak, 7), 3)
    # Only the highest of their surroundings, or every ridge would become a wall.
    tallest = around(blur, around(highest, peak, 20), 7)
    weight = land.hilly * ramp((tallest - wanted) / land.relief.clip(1), 0.5, 0.05)
    bottom = around(blur, around(lowest, heights, 8), 7)
    for _ in range(2):
        top = around(blur, around(highest, heights, 7), 3)
        share = ((heights - bottom) / (top - bottom).clip(0.5)).clip(0, 1)
        heights = heights + (wanted - top) * share * share * weight
    return land.bounded(heights)


def _with_sediment(land: _Land, heights: Array, floor: Array) -> tuple[Array, Array]:
    """Round the valleys' floors off, and fill the hollows that could not be cut open."""
    heights = heights + (around(blur, heights, 3) - heights).clip(0, 3) * floor
    # Between two cells that meet at a corner, the columns will stand higher than both.
    passable = library(heights).maximum(heights, around(blur, heights, 1))
    level = flood(passable, land.is_wet, 0 * heights + 0.02)
    filled = ramp(level - passable, 0, 0.3) * ramp(land.hilly + floor, 0, 0.3)
    floor = library(heights).maximum(floor, around(blur, around(highest, filled, 1), 1))
    depth = (level - heights).clip(None, _BREACH) if land.has_lakes else level - heights
    return land.bounded(heights + depth * filled), floor


def _finer(maps: Array) -> Array:
    return crop(enlarge(pad(maps, 1)), 2 * maps.shape[-1])


def _within(like: Array, rim: int) -> Array:
    """0 on a rim, and 1 inside it."""
    mask = library(like).zeros_like(like)
    mask[..., rim:-rim, rim:-rim] = 1
    return mask
