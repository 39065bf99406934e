"""Post-processing one chunk: gather the heights around it, then apply a model's change to it.

Every rule looks a fixed distance around a column, in world coordinates. That is why the result
has no seams, and is the same in any order and any batch.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from tgen.neural import trees
from tgen.neural.ground import OPEN, Ground, Ints, Stems
from tgen.neural.model import Heights, Model
from tgen.neural.voxels import reshape
from tgen.terrain.chunk import Chunk

Place = tuple[int, int]
Grounds = Mapping[Place, Ground]
Bounds = tuple[int, int, int, int]
Number = TypeVar("Number", bound=np.integer[Any])

_UNTOUCHED = 4
"""Ground with this much freedom or less stays as it is. Above it, erosion fades in."""
_WALL = 3
"""Columns beside a cave or a lake that keep its floor."""
_FADE = 15
_FADE_SLOPE = 2
"""Blocks of room to sink that are gained with each column of distance from a floor."""
_MASK_REACH = _WALL + _FADE
_AMPLE_ROOM = 200
"""Room to sink is counted in bytes, and this much stands for no limit."""
_NO_LIMIT = 1 << 24


class Square(NamedTuple):
    """World columns."""

    x: int
    y: int
    side: int

    def grown(self, margin: int) -> "Square":
        return Square(self.x - margin, self.y - margin, self.side + 2 * margin)

    def within(self, outer: "Square") -> tuple[slice, slice]:
        y, x = self.y - outer.y, self.x - outer.x
        return slice(y, y + self.side), slice(x, x + self.side)


@dataclass(frozen=True)
class Stage:
    """A model at work on a world of `size`-column chunks inside `bounds`, corners included."""

    model: Model
    size: int
    bounds: Bounds

    def neighbours(self, x: int, y: int) -> list[Place]:
        """The chunks whose ground (x, y) needs, itself among them."""
        own = Square(x * self.size, y * self.size, self.size)
        areas = (own, own.grown(trees.REACH))
        squares = [self._core(area).grown(self.model.halo) for area in areas]
        squares.append(own.grown(trees.REACH + _MASK_REACH))
        return sorted({place for square in squares for place in self._places(square)})

    def tile(self, x: int, y: int, grounds: Grounds) -> Heights:
        """What the model is to see."""
        square = self._core(self._area(x, y, grounds)).grown(self.model.halo)
        return self._stitch(square, grounds, lambda ground: ground.height).astype(np.float32)

    def apply(self, chunk: Chunk, grounds: Grounds, predicted: Heights) -> Chunk:
        """The chunk after the change that the model predicted for its tile."""
        ground = grounds[chunk.x, chunk.y]
        own = Square(chunk.x * self.size, chunk.y * self.size, self.size)
        area = self._area(chunk.x, chunk.y, grounds)
        weight, least, most = self._masks(area, grounds, ground.dry_land)
        wanted = predicted[area.within(self._core(area))] * weight
        change = np.clip(np.rint(wanted).astype(np.int32), least, most)
        if area == own:
            return reshape(chunk, ground, change, np.zeros(0, np.int32))

        stems = self._stems(area, (chunk.x, chunk.y), grounds)
        shift, feet = trees.tree_shifts(stems, change)
        # The ground holds each tree up, and as far as it may, gives way to the crown.
        np.minimum.at(change.ravel(), stems.y * area.side + stems.x, shift + _clearance(stems))
        np.maximum(change, least, out=change)
        change[stems.y[feet], stems.x[feet]] = shift[feet]
        inside = np.ascontiguousarray(change[own.within(area)])
        return reshape(chunk, ground, inside, shift[: len(ground.stems.x)])

    def _area(self, x: int, y: int, grounds: Grounds) -> Square:
        """Where the change must be known: a crown follows a trunk that may stand next door."""
        has_trees = len(grounds[x, y].stems.x) > 0
        return Square(x * self.size, y * self.size, self.size).grown(trees.REACH * has_trees)

    def _core(self, area: Square) -> Square:
        """The least that the model can give which covers `area`."""
        past_x, past_y = area.x % self.model.stride, area.y % self.model.stride
        side = self.model.core_for(area.side + max(past_x, past_y))
        return Square(area.x - past_x, area.y - past_y, side)

    def _masks(self, area: Square, grounds: Grounds, dry_land: int) -> tuple[Heights, Ints, Ints]:
        """How much of the model's change each column takes, and the bounds on the result."""
        wide = area.grown(_MASK_REACH)
        inner = area.within(wide)
        height = self._stitch(wide, grounds, lambda ground: ground.height)
        floor = self._stitch(wide, grounds, lambda ground: ground.floor)
        freedom = self._stitch(wide, grounds, lambda ground: ground.freedom)

        fade = np.maximum(_least_around(freedom, _FADE, slope=1)[inner], _UNTOUCHED) - _UNTOUCHED
        weight = fade * np.float32(1 / (OPEN - _UNTOUCHED))
        least = (dry_land - height[inner]) * (fade > 0)
        most = np.full_like(least, _NO_LIMIT)
        if floor.max() > dry_land:
            floor = -_least_around(-floor, _WALL, slope=0)
            room = np.clip(height - floor, 0, _AMPLE_ROOM).astype(np.uint8)
            room[floor == dry_land] = _AMPLE_ROOM
            room = _least_around(room, _FADE, _FADE_SLOPE)[inner]
            # Rising is bounded too, or ground could fill a cave's mouth.
            np.copyto(most, room, where=room < _AMPLE_ROOM)
            np.maximum(least, -most, out=least)
        return weight, least, most

    def _places(self, square: Square) -> Iterator[Place]:
        (x0, y0), (x1, y1) = self._span(square)
        return itertools.product(range(x0, x1), range(y0, y1))

    def _span(self, square: Square) -> tuple[Place, Place]:
        """The first chunk under `square` that is in the world, and one past the last."""
        x0, y0, x1, y1 = self.bounds
        first = max(square.x // self.size, x0), max(square.y // self.size, y0)
        last_x, last_y = ((start + square.side - 1) // self.size for start in square[:2])
        return first, (min(last_x, x1) + 1, min(last_y, y1) + 1)

    def _stitch(
        self, square: Square, grounds: Grounds, pick: Callable[[Ground], NDArray[Number]]
    ) -> NDArray[Number]:
        """One map over `square`. Past the world's edge, the last column repeats."""
        (x0, y0), (x1, y1) = self._span(square)

        def part(x: int, y: int) -> NDArray[Number]:
            top, left = square.y - y * self.size, square.x - x * self.size
            rows, columns = (slice(max(at, 0), at + square.side) for at in (top, left))
            return pick(grounds[x, y])[rows, columns]

        rows = [np.concatenate([part(x, y) for x in range(x0, x1)], axis=1) for y in range(y0, y1)]
        whole = np.concatenate(rows)
        if whole.shape == (square.side, square.side):
            return whole
        before = max(y0 * self.size - square.y, 0), max(x0 * self.size - square.x, 0)
        pads = [(b, square.side - b - have) for b, have in zip(before, whole.shape, strict=True)]
        return np.pad(whole, pads, mode="edge")

    def _stems(self, area: Square, centre: Place, grounds: Grounds) -> Stems:
        """All that stand in `area`, placed within it; the centre's come first."""
        parts = []
        for place in sorted(self._places(area), key=lambda place: place != centre):
            stems = grounds[place].stems
            x, y = (
                stems.x + (place[0] * self.size - area.x),
                stems.y + (place[1] * self.size - area.y),
            )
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
