"""Areas of chunks. An area is never empty, and gives its chunks nearest the centre first."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from tgen.errors import InputError, LimitError, OutsideWorldError
from tgen.terrain.rings import Bounds, Coordinates, nearest, outwards

__all__ = ["Area", "Bounds", "Circle", "Coordinates", "Listed", "Rect", "Square", "area_from_json"]

_MAX_RADIUS = 1 << 20
_BATCH = 4096


class Area(ABC):
    @property
    @abstractmethod
    def bounds(self) -> Bounds:
        """The smallest rectangle around the area."""

    @property
    @abstractmethod
    def count(self) -> int:
        """How many chunks it has. Unlike `len`, this may pass 2⁶³."""

    @abstractmethod
    def __iter__(self) -> Iterator[Coordinates]: ...

    @abstractmethod
    def __contains__(self, chunk: Coordinates) -> bool: ...

    @abstractmethod
    def clipped(self, bounds: Bounds) -> "Area":
        """The part within `bounds`. Raises OutsideWorldError if there is none."""

    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """What `area_from_json` takes."""

    def check_count(self, most: int, use: str) -> None:
        if self.count > most:
            raise LimitError(
                f"The area has {self.count:,} chunks, and {use} may have {most:,}. "
                "Choose a smaller area; coordinates count chunks, not blocks."
            )

    def __len__(self) -> int:
        return self.count

    def __bool__(self) -> bool:
        return True


@dataclass(frozen=True)
class Rect(Area):
    x0: int
    y0: int
    x1: int
    y1: int

    def __post_init__(self) -> None:
        _check_coordinates(*self.bounds)
        _make_plain(self, "x0", "y0", "x1", "y1")
        if self.x0 > self.x1 or self.y0 > self.y1:
            raise InputError(
                f"The rectangle {self.x0},{self.y0},{self.x1},{self.y1} ends before it starts. "
                "Give X0,Y0,X1,Y1 with the lower corner first."
            )

    @property
    def bounds(self) -> Bounds:
        return self.x0, self.y0, self.x1, self.y1

    @property
    def count(self) -> int:
        return _box_count(self.bounds)

    def __iter__(self) -> Iterator[Coordinates]:
        return outwards(self.bounds, (self.x0 + self.x1, self.y0 + self.y1))

    def __contains__(self, chunk: Coordinates) -> bool:
        return _inside(chunk, self.bounds)

    def clipped(self, bounds: Bounds) -> "Rect":
        return Rect(*_overlap(self.bounds, bounds))

    def to_json(self) -> dict[str, Any]:
        return {"rect": list(self.bounds)}


@dataclass(frozen=True)
class _Centred(Area):
    """A shape around the chunk (x, y), which stays its centre when it is clipped."""

    shape: ClassVar[str]
    x: int
    y: int
    radius: int
    within: Bounds | None = None

    def __post_init__(self) -> None:
        _check_coordinates(self.x, self.y, *self.within or ())
        if not _is_integer(self.radius) or self.radius < 0:
            raise InputError(f"A radius is a whole number of chunks, 0 or more, not {self.radius}.")
        _make_plain(self, "x", "y", "radius")
        if self.radius > _MAX_RADIUS:
            raise LimitError(
                f"The radius {self.radius:,} is past the limit of {_MAX_RADIUS:,}. "
                "It counts chunks, not blocks."
            )
        if self.within and nearest((self.x, self.y), self.within) not in self:
            raise _outside(self.within)

    @cached_property
    def _box(self) -> Bounds:
        x, y, radius = self.x, self.y, self.radius
        box = (x - radius, y - radius, x + radius, y + radius)
        return _overlap(box, self.within) if self.within else box

    def clipped(self, bounds: Bounds) -> Area:
        if nearest((self.x, self.y), _overlap(self._box, bounds)) not in self:
            raise _outside(bounds)
        return replace(self, within=_overlap(self._box, bounds))

    def to_json(self) -> dict[str, Any]:
        clip = {"within": list(self.within)} if self.within else {}
        return {"center": [self.x, self.y], "radius": self.radius, "shape": self.shape, **clip}


class Square(_Centred):
    """2 × radius + 1 chunks a side."""

    shape = "square"

    @property
    def bounds(self) -> Bounds:
        return self._box

    @property
    def count(self) -> int:
        return _box_count(self._box)

    def __iter__(self) -> Iterator[Coordinates]:
        return outwards(self._box, (2 * self.x, 2 * self.y))

    def __contains__(self, chunk: Coordinates) -> bool:
        return _inside(chunk, self._box)


class Circle(_Centred):
    """The chunks no further than `radius` from the centre."""

    shape = "circle"

    @property
    def bounds(self) -> Bounds:
        near_x, near_y = nearest((self.x, self.y), self._box)
        wide, tall = self._half_chord(near_y - self.y), self._half_chord(near_x - self.x)
        return _overlap((self.x - wide, self.y - tall, self.x + wide, self.y + tall), self._box)

    @cached_property
    def count(self) -> int:
        x0, y0, x1, y1 = self.bounds
        halves = (self._half_chord(y - self.y) for y in range(y0, y1 + 1))
        return sum(min(self.x + half, x1) - max(self.x - half, x0) + 1 for half in halves)

    def __iter__(self) -> Iterator[Coordinates]:
        return outwards(self.bounds, (2 * self.x, 2 * self.y), reach=(2 * self.radius) ** 2)

    def __contains__(self, chunk: Coordinates) -> bool:
        distance = (chunk[0] - self.x) ** 2 + (chunk[1] - self.y) ** 2
        return distance <= self.radius**2 and _inside(chunk, self._box)

    def _half_chord(self, offset: int) -> int:
        return math.isqrt(self.radius**2 - offset**2)


class Listed(Area):
    """Any chunks, at eight bytes each. Repeats count once."""

    _PAIR = np.dtype([("y", "i4"), ("x", "i4")])

    def __init__(self, chunks: Iterable[Coordinates]) -> None:
        def checked() -> Iterator[Coordinates]:
            for x, y in chunks:
                _check_coordinates(x, y)
                yield y, x

        self._chunks = np.unique(np.fromiter(checked(), self._PAIR))
        if not len(self._chunks):
            raise InputError("The list has no chunks. Give at least one x and y.")

    @property
    def bounds(self) -> Bounds:
        x, y = self._chunks["x"], self._chunks["y"]
        return int(x.min()), int(y.min()), int(x.max()), int(y.max())

    @property
    def count(self) -> int:
        return len(self._chunks)

    def __iter__(self) -> Iterator[Coordinates]:
        x0, y0, x1, y1 = self.bounds
        dx, dy = self._chunks["x"] - (x0 + x1) / 2, self._chunks["y"] - (y0 + y1) / 2
        return self._pairs(self._chunks[np.argsort(dx * dx + dy * dy, kind="stable")])

    def __contains__(self, chunk: Coordinates) -> bool:
        x, y = chunk
        if not (_in_range(x) and _in_range(y)):
            return False
        at = np.searchsorted(self._chunks, np.array((y, x), self._PAIR))
        return bool(self._chunks[at : at + 1].tolist() == [(y, x)])

    def clipped(self, bounds: Bounds) -> "Listed":
        if _overlap(self.bounds, bounds) == self.bounds:
            return self
        x, y = self._chunks["x"], self._chunks["y"]
        kept = (bounds[0] <= x) & (x <= bounds[2]) & (bounds[1] <= y) & (y <= bounds[3])
        if not kept.any():
            raise _outside(bounds)
        return Listed(self._pairs(self._chunks[kept]))

    def to_json(self) -> dict[str, Any]:
        return {"chunks": [[x, y] for x, y in self._pairs(self._chunks)]}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Listed) and np.array_equal(self._chunks, other._chunks)

    def __repr__(self) -> str:
        return f"<Listed, {self.count} chunks within {self.bounds}>"

    @staticmethod
    def _pairs(chunks: np.ndarray[Any, Any]) -> Iterator[Coordinates]:
        for start in range(0, len(chunks), _BATCH):
            yield from ((x, y) for y, x in chunks[start : start + _BATCH].tolist())


def area_from_json(data: Mapping[str, Any]) -> Area:
    """The area that `Area.to_json` described."""
    match dict(data):
        case {"rect": [x0, y0, x1, y1], **rest} if not rest:
            return Rect(x0, y0, x1, y1)
        case {"center": [x, y], "radius": radius, **rest} if set(rest) <= {"shape", "within"}:
            match rest.get("shape", "square"), rest.get("within"):
                case ("square" | "circle") as shape, (None | [_, _, _, _]) as within:
                    kind = Square if shape == "square" else Circle
                    return kind(x, y, radius, within and tuple(within))
        case {"chunks": [*chunks], **rest} if not rest:
            if all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in chunks):
                return Listed(chunks)
    raise InputError(
        'Give exactly one area: {"rect": [x0, y0, x1, y1]}, {"chunks": [[x, y], ...]}, '
        'or {"center": [x, y], "radius": r} with "shape" "square" or "circle".'
    )


def _is_integer(value: object) -> bool:
    return type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))


def _make_plain(area: Area, *fields: str) -> None:
    """NumPy's integers would overflow in a squared distance, and do not go into JSON."""
    for field in fields:
        object.__setattr__(area, field, int(getattr(area, field)))


def _in_range(coordinate: int) -> bool:
    return -(2**31) <= coordinate < 2**31


def _check_coordinates(*coordinates: int) -> None:
    for value in coordinates:
        if not _is_integer(value):
            raise InputError(f"A chunk's coordinates are whole numbers, and {value!r} is not.")
        if not _in_range(value):
            raise OutsideWorldError(
                f"The coordinate {value} lies outside any world: it must fit 32 signed bits. "
                "Coordinates count chunks, not blocks."
            )


def _box_count(box: Bounds) -> int:
    return (box[2] - box[0] + 1) * (box[3] - box[1] + 1)


def _inside(chunk: Coordinates, box: Bounds) -> bool:
    return box[0] <= chunk[0] <= box[2] and box[1] <= chunk[1] <= box[3]


def _overlap(box: Bounds, world: Bounds) -> Bounds:
    x0, y0 = max(box[0], world[0]), max(box[1], world[1])
    x1, y1 = min(box[2], world[2]), min(box[3], world[3])
    if x0 > x1 or y0 > y1:
        raise _outside(world)
    return x0, y0, x1, y1


def _outside(world: Bounds) -> OutsideWorldError:
    return OutsideWorldError(
        f"The whole area lies outside the world, where x is {world[0]} to {world[2]} and y is "
        f"{world[1]} to {world[3]}. Coordinates count chunks, not blocks."
    )
