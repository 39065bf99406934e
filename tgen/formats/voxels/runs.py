"""A chunk as vertical runs of one colour, so that work follows its surface and not its volume.

Every cell has a key, which orders cells column after column and bottom up. The chunk has a rim
one column wide, holding its neighbours' edges, or air where there is no neighbour.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tgen.terrain.blocks import ROCK_COLOUR, is_solid, is_water, spread
from tgen.terrain.chunk import Chunk
from tgen.terrain.surface import sea_colour

Keys = NDArray[np.int64]
Paints = NDArray[np.uint32]
"""Bytes R, G, B and then the matter, little-endian. Denser matter hides the faces of lighter."""

AIR, WATER, SOLID = 0, 1, 2
MATTER_SHIFT = 24
RGB_MASK = 0xFFFFFF
WATER_PAINT = int.from_bytes(bytes((38, 118, 184, WATER)), "little")
ROCK_PAINT = int.from_bytes(bytes((*ROCK_COLOUR, SOLID)), "little")

Z_BITS = 28
"""A key is (column << Z_BITS) + z - floor. This is room for any height that a Chunk allows."""
Z_MASK = (1 << Z_BITS) - 1


@dataclass(frozen=True)
class Runs:
    """Run i covers the cells from `keys[i]` up to `keys[i + 1]`. Each column ends in air."""

    x: int
    y: int
    size: int
    floor: int
    keys: Keys
    paints: Paints

    @classmethod
    def of(cls, chunk: Chunk, floor: int, neighbours: Iterable[Chunk] = ()) -> "Runs":
        """`floor` lies below every column. `neighbours` share a side with the chunk."""
        side = chunk.size + 2
        bases = (np.arange(side * side, dtype=np.int64) << Z_BITS).reshape(side, side)
        parts = _runs(chunk, bases[1:-1, 1:-1], chunk.bottom, chunk.count, chunk.blocks, floor)
        empty = np.ones((side, side), bool)
        empty[1:-1, 1:-1] = False
        for other in neighbours:
            rim, edge = _RIMS[other.x - chunk.x, other.y - chunk.y]
            blocks = other.blocks[spread(other.start[edge], other.count[edge])]
            parts += _runs(other, bases[rim], other.bottom[edge], other.count[edge], blocks, floor)
            empty[rim] = False
        parts.append(_painted(bases[empty], AIR))

        keys, paints = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        order = np.argsort(keys, kind="stable")
        keys, paints = keys[order], paints[order]
        starts = np.flatnonzero(run_starts(keys, paints))
        return cls(chunk.x, chunk.y, chunk.size, floor, keys[starts], paints[starts])

    @property
    def row_step(self) -> int:
        """From a cell's key to that of the cell south of it."""
        return (self.size + 2) << Z_BITS

    def place(self, keys: Keys) -> tuple[Keys, Keys, Keys]:
        """The cells' x and y in the chunk, and their height above the floor."""
        columns = keys >> Z_BITS
        rows = columns // (self.size + 2)
        return columns - rows * (self.size + 2) - 1, rows - 1, keys & Z_MASK

    def inside(self, keys: Keys) -> NDArray[np.bool_]:
        """Which cells belong to the chunk, and not to its rim."""
        columns = np.pad(np.ones((self.size, self.size), bool), 1).ravel()
        return columns.take(keys >> Z_BITS)


# By a neighbour's offset: the part of the rim that it fills, and its own columns that go there.
_Line = tuple[int | slice, int | slice]
_RIMS: dict[tuple[int, int], tuple[_Line, _Line]] = {
    (-1, 0): (np.s_[1:-1, 0], np.s_[:, -1]),
    (1, 0): (np.s_[1:-1, -1], np.s_[:, 0]),
    (0, -1): (np.s_[0, 1:-1], np.s_[-1, :]),
    (0, 1): (np.s_[-1, 1:-1], np.s_[0, :]),
}
SIDES = tuple(_RIMS)


def run_starts(keys: Keys, values: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Which entries begin a column or differ from the one below."""
    starts: NDArray[np.bool_] = keys & Z_MASK == 0
    starts[1:] |= values[1:] != values[:-1]
    return starts


def _runs(
    chunk: Chunk,
    bases: Keys,
    bottom: NDArray[np.int32],
    count: NDArray[np.int32],
    blocks: NDArray[np.uint8],
    floor: int,
) -> list[tuple[Keys, Paints]]:
    """The rock, stored blocks, sea and sky of some of its columns, each in order of key."""
    palette, colour = chunk.type_palette, sea_colour(chunk)
    sea = WATER_PAINT if colour is None else int.from_bytes(bytes((*colour, WATER)), "little")
    sea_level = floor - 1 if chunk.sea_level is None else chunk.sea_level
    bases, bottom, count = bases.ravel(), bottom.ravel(), count.ravel()
    end = bottom + count
    first = np.cumsum(count, dtype=np.int64) - count
    words = np.ascontiguousarray(blocks).view("<u4").ravel()

    changes = np.ones(len(words) + 1, bool)
    np.not_equal(words[1:], words[:-1], out=changes[1:-1])
    changes[first] = True
    # The same stored air is water up to sea level and air above it.
    changes[first + np.clip(sea_level + 1 - bottom, 0, count)] = True
    index = np.flatnonzero(changes[:-1])
    per_column = np.diff(np.searchsorted(index, first), append=len(index))
    keys = np.repeat(bases + (bottom - floor) - first, per_column) + index

    words = words[index]
    kinds = (words >> MATTER_SHIFT).astype(np.uint8)
    paints = words & RGB_MASK | SOLID << MATTER_SHIFT
    clear = np.flatnonzero(~is_solid(kinds, palette))
    wet = is_water(kinds[clear], (keys[clear] & Z_MASK) + floor, palette, sea_level)
    # Only a box of voxels gives each water its own colour: in columns, those bytes mean nothing.
    water = sea if chunk.voxels is None else words[clear] & RGB_MASK | WATER << MATTER_SHIFT
    paints[clear] = wet * water
    return [
        _painted(bases, ROCK_PAINT),
        (keys, paints),
        _painted((bases + (end - floor))[end <= sea_level], sea),
        _painted(bases + (np.maximum(end, sea_level + 1) - floor), AIR),
    ]


def _painted(keys: Keys, paint: int) -> tuple[Keys, Paints]:
    return keys, np.full(len(keys), paint, np.uint32)
