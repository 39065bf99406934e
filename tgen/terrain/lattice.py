"""Evenly spaced columns of a world: where a preview is taken."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, fields

from tgen.errors import InputError
from tgen.terrain.rings import Bounds

Window = tuple[slice, slice]
"""Some rows and columns of an array."""


@dataclass(frozen=True)
class Lattice:
    """`columns` × `rows` cells. Cell [j, i] is the column at block (x + i * step, y + j * step)."""

    x: int
    y: int
    step: int
    columns: int
    rows: int

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, bool) or not hasattr(value, "__index__"):
                raise InputError(f"A preview's {field.name} must be a whole number, not {value!r}.")
            if value < 1 and field.name not in ("x", "y"):
                raise InputError(f"A preview's {field.name} must be 1 or more, not {value}.")
            object.__setattr__(self, field.name, operator.index(value))

    def __iter__(self) -> Iterator[int]:
        return iter((self.x, self.y, self.step, self.columns, self.rows))

    @property
    def count(self) -> int:
        return self.columns * self.rows

    @property
    def last(self) -> tuple[int, int]:
        """The block of its last cell."""
        return self.x + (self.columns - 1) * self.step, self.y + (self.rows - 1) * self.step

    @property
    def blocks(self) -> "Lattice":
        """Every block that its cells stand for: `step` × `step` from each one on."""
        return Lattice(self.x, self.y, 1, self.columns * self.step, self.rows * self.step)

    def within(self, blocks: Bounds) -> "Lattice | None":
        """Its cells that lie in a rectangle of blocks, corners included."""
        x0, y0, x1, y1 = blocks
        left, top = max(0, -((self.x - x0) // self.step)), max(0, -((self.y - y0) // self.step))
        right = min(self.columns, (x1 - self.x) // self.step + 1)
        bottom = min(self.rows, (y1 - self.y) // self.step + 1)
        if left >= right or top >= bottom:
            return None
        return self.part(left, top, right - left, bottom - top)

    def part(self, left: int, top: int, columns: int, rows: int) -> "Lattice":
        return Lattice(
            self.x + left * self.step, self.y + top * self.step, self.step, columns, rows
        )

    def place_of(self, part: "Lattice") -> Window:
        """Where a part's cells lie in an array of this lattice's."""
        left, top = (part.x - self.x) // self.step, (part.y - self.y) // self.step
        return slice(top, top + part.rows), slice(left, left + part.columns)

    def count_pieces(self, side: int) -> int:
        return -(-self.columns // side) * -(-self.rows // side)

    def pieces(self, side: int) -> Iterator["Lattice"]:
        """Parts of at most `side` × `side` cells that cover it, row by row."""
        for top in range(0, self.rows, side):
            for left in range(0, self.columns, side):
                size = min(side, self.columns - left), min(side, self.rows - top)
                yield self.part(left, top, *size)


def blocks_of(chunks: Bounds, chunk_size: int) -> Bounds:
    """The first and last blocks of a rectangle of chunks."""
    x0, y0, x1, y1 = chunks
    return x0 * chunk_size, y0 * chunk_size, (x1 + 1) * chunk_size - 1, (y1 + 1) * chunk_size - 1


def overlap(
    whole: tuple[int, ...], left: int, top: int, piece: tuple[int, ...]
) -> tuple[Window, Window]:
    """What two arrays of these shapes share, in each, with the second's corner at (left, top)."""

    def along(length: int, start: int, piece_length: int) -> tuple[slice, slice]:
        low = max(start, 0)
        high = max(min(start + piece_length, length), low)
        return slice(low, high), slice(low - start, high - start)

    (rows, its_rows), (columns, its_columns) = map(along, whole, (top, left), piece)
    return (rows, columns), (its_rows, its_columns)
