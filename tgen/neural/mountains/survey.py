"""The raw land in cells of 4 columns: all that the coarse work knows of it."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from tgen.neural.arrays import Array, Maps
from tgen.neural.ground import OPEN, SHORE, Ints
from tgen.neural.mountains.filters import shrink
from tgen.neural.mountains.materials import Bytes, Material, Words, sample
from tgen.neural.rules import AMPLE_ROOM

SIDE, CELL = 256, 4
"""Columns along a survey, and along one of its cells."""
_STEEP = 1.0
"""Rock that is steeper than this lies bare for that reason, and tells nothing of the climate."""


def survey(
    height: Array, floor: Ints, freedom: Bytes, material: Bytes, top: Words, dry_land: int
) -> Maps:
    """From maps of columns, [y, x], those of cells. `sand` and the climates count columns."""
    is_wet, is_open = freedom == SHORE, freedom == OPEN
    surface = np.maximum(height, np.where(is_wet, floor, dry_land))
    peak, dip = in_cells(surface, np.maximum), in_cells(surface, np.minimum)
    floor = in_cells(floor, np.maximum)
    room = np.where(floor > dry_land, dip - floor, AMPLE_ROOM).clip(0, AMPLE_ROOM)

    def count(chosen: NDArray[np.bool_]) -> Bytes:
        counts: Bytes = in_cells((chosen & is_open).view(np.uint8), np.add)
        return counts

    rock, snow = count(material == Material.ROCK), count(material == Material.SNOW)
    return {
        "height": (in_cells(surface, np.add) / CELL**2).astype(np.float32),
        "peak": peak.astype(np.float32),
        "dry_land": np.full((1, 1), dry_land, np.float32),
        "room": room.astype(np.uint8),
        "is_wet": in_cells(is_wet, np.maximum),
        "is_open": in_cells(is_open, np.minimum),
        "sand": count(material == Material.SAND),
        "mild": count(is_open) - rock - snow,
        "bare": rock * (peak - dip <= _STEEP * CELL),
        "snowy": snow,
        "swatches": sample(top, material, height, is_open),
    }


def in_cells(columns: Array, combine: Callable[[Array, Array], Array]) -> Array:
    return shrink(shrink(columns, combine), combine)
