"""What a change in height must respect: water, caves, buildings and trees.

Every rule looks a fixed distance around a column, in world coordinates. That is why the result
has no seams, and is the same in any order and any batch.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from tgen.neural import trees
from tgen.neural.ground import OPEN, Floats, Ground, Ints, Stems
from tgen.neural.tile_grid import Patch, TileGrid
from tgen.terrain.rings import Coordinates

Number = TypeVar("Number", bound=np.integer[Any])

_UNTOUCHED = 4
"""Ground with this much freedom or less stays as it is. Above it, erosion fades in."""
_WALL = 3
"""Columns beside a cave or a lake that keep its floor."""
_FADE = 15
_FADE_SLOPE = 2
"""Blocks of room to sink that are gained with each column of distance from a floor."""
MASK_REACH = _WALL + _FADE
AMPLE_ROOM = 200
"""Room to sink is counted in bytes, and this much stands for no limit."""
_NO_LIMIT = 1 << 24


class Masks(NamedTuple):
    """Maps [y, x]."""

    weight: NDArray[np.float32]
    """From 0 beside water and buildings to 1 in the open."""
    least: Ints
    most: Ints
    """Between these two, a change keeps the rules."""


@dataclass(frozen=True)
class Rules:
    """The rules at work among the chunks whose ground `ground_at` gives."""

    chunks: TileGrid
    ground_at: Callable[[Coordinates], Ground]

    def area(self, place: Coordinates) -> Patch:
        """Where the change must be known: a crown follows a trunk that may stand next door."""
        has_trees = len(self.ground_at(place).stems.x) > 0
        return self.chunks.square(*place).grown(trees.REACH * has_trees)

    def heights(self, square: Patch) -> Ints:
        return self.chunks.stitch(square, lambda place: self.ground_at(place).height)

    def fine_heights(self, square: Patch) -> Floats:
        """With the fractions of a heightmap."""

        def of(place: Coordinates) -> Floats:
            ground = self.ground_at(place)
            fraction = 0 if ground.fraction is None else ground.fraction
            return np.asarray(ground.height + fraction, np.float32)

        return self.chunks.stitch(square, of)

    def masks(self, area: Patch) -> Masks:
        wide = area.grown(MASK_REACH)
        inner = area.within(wide)
        dry_land = self.ground_at(self.chunks.places(area)[0]).dry_land
        height = self.heights(wide)
        floor = self.chunks.stitch(wide, lambda place: self.ground_at(place).floor)
        freedom = self.chunks.stitch(wide, lambda place: self.ground_at(place).freedom)

        fade = np.maximum(_least_around(freedom, _FADE, slope=1)[inner], _UNTOUCHED) - _UNTOUCHED
        weight = fade * np.float32(1 / (OPEN - _UNTOUCHED))
        least = (dry_land - height[inner]) * (fade > 0)
        most = np.full_like(least, _NO_LIMIT)
        if floor.max() > dry_land:
            floor = -_least_around(-floor, _WALL, slope=0)
            room = np.clip(height - floor, 0, AMPLE_ROOM).astype(np.uint8)
            room[floor == dry_land] = AMPLE_ROOM
            room = _least_around(room, _FADE, _FADE_SLOPE)[inner]
            # Rising is bounded too, or ground could fill a cave's mouth.
            np.copyto(most, room, where=room < AMPLE_ROOM)
            np.maximum(least, -most, out=least)
        return Masks(weight, least, most)

    def with_trees(
        self, place: Coordinates, change: Ints, least: Ints, *, may_rise: bool = False
    ) -> tuple[Ints, Ints]:
        """From a change over the chunk's `area`: its own columns' change, and its stems' shifts."""
        return self.with_felling(place, change, least, None, may_rise)[:2]

    def with_felling(
        self,
        place: Coordinates,
        change: Ints,
        least: Ints,
        is_barren: NDArray[np.bool_] | None,
        may_rise: bool = True,
    ) -> tuple[Ints, Ints, NDArray[np.bool_]]:
        """As `with_trees`, and which stems are of plants that stand where `is_barren`."""
        own, area = self.chunks.square(*place), self.area(place)
        if area == own:
            return change, np.zeros(0, np.int32), np.zeros(0, np.bool_)
        stems = self._stems(area, place)
        shift, feet, felled = trees.tree_shifts(stems, change, may_rise, is_barren)
        feet = feet[~felled[feet]]
        # The ground holds each tree up, and as far as it may, gives way to the crown.
        ceiling = np.where(felled, _NO_LIMIT, shift + _clearance(stems))
        np.minimum.at(change.ravel(), stems.y * area.side + stems.x, ceiling)
        np.maximum(change, least, out=change)
        change[stems.y[feet], stems.x[feet]] = shift[feet]
        inside, count = change[own.within(area)], len(self.ground_at(place).stems.x)
        return np.ascontiguousarray(inside), shift[:count], felled[:count]

    def _stems(self, area: Patch, centre: Coordinates) -> Stems:
        """All that stand in `area`, placed within it; the centre's come first."""
        parts = []
        for place in sorted(self.chunks.places(area), key=lambda place: place != centre):
            stems, corner = self.ground_at(place).stems, self.chunks.square(*place)
            x, y = stems.x + (corner.x - area.x), stems.y + (corner.y - area.y)
            stems = stems._replace(x=x, y=y)
            if place != centre:
                inside = np.flatnonzero((np.minimum(x, y) >= 0) & (np.maximum(x, y) < area.side))
                stems = Stems._make(field[inside] for field in stems)
            parts.append(stems)
        return Stems._make(map(np.concatenate, zip(*parts, strict=True)))


def _clearance(stems: Stems) -> Ints:
    """Air between the ground and each column's lowest stem. Those above it never meet it."""
    is_lowest = (np.diff(stems.x, prepend=-1) != 0) | (np.diff(stems.y, prepend=-1) != 0)
    return np.where(is_lowest, stems.gap, np.int32(_NO_LIMIT))


def _least_around(values: NDArray[Number], reach: int, slope: int) -> NDArray[Number]:
    """The least of value + slope × distance within `reach`, one less than a power of two.

    Rows are taken end to end, which is quick but spoils a rim as wide as the reach.
    """
    flat = values.flatten()
    for spacing in (1, len(values)):
        for step in (1 << n for n in range(reach.bit_length())):
            raised, offset = flat + values.dtype.type(slope * step), spacing * step
            np.minimum(flat[offset:], raised[:-offset], out=flat[offset:])
            np.minimum(flat[:-offset], raised[offset:], out=flat[:-offset])
    return flat.reshape(values.shape)
