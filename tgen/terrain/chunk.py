"""The Chunk value."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgen.terrain.blocks import is_solid
from tgen.terrain.entities import Item, Spawn, StaticObject


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Chunk:
    """A square of `size` × `size` columns of blocks. z is up, and arrays are indexed [y, x].

    Column [j, i] stands at world block (x * size + i, y * size + j). Below a column's stored
    blocks is solid rock; above them is air, or water where z <= 0.
    """

    x: int
    y: int
    bottom: NDArray[np.int32]
    """[y, x]: z of each column's first stored block."""
    count: NDArray[np.int32]
    """[y, x]: how many blocks each column stores."""
    blocks: NDArray[np.uint8]
    """[n, 4]: R, G, B, type and flags; column after column, x fastest, bottom up."""
    values: NDArray[Any] | None = None
    """[y, x]: a grid layout's own numbers, bit for bit."""
    static_objects: tuple[StaticObject, ...] = ()
    spawns: tuple[Spawn, ...] = ()
    items: tuple[Item, ...] = ()

    @property
    def size(self) -> int:
        return len(self.bottom)

    @cached_property
    def start(self) -> NDArray[np.int64]:
        """[y, x]: the index in `blocks` of each column's first block."""
        return np.cumsum(self.count, dtype=np.int64).reshape(self.count.shape) - self.count

    @cached_property
    def height(self) -> NDArray[np.int32]:
        """[y, x]: z just above the highest solid block."""
        return self.height_of(is_solid(self.blocks[:, 3]))

    def height_of(self, chosen: NDArray[np.bool_]) -> NDArray[np.int32]:
        """[y, x]: z just above each column's highest block in `chosen` [n], else its bottom."""
        ends = np.concatenate(([0], np.flatnonzero(chosen) + 1))
        last = ends[np.searchsorted(ends, self.start + self.count, side="right") - 1]
        height: NDArray[np.int32] = (self.bottom + np.maximum(last - self.start, 0)).astype("i4")
        return height

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Chunk) and self._content() == other._content()

    def __repr__(self) -> str:
        return f"<Chunk ({self.x}, {self.y}), {self.size}×{self.size}, {len(self.blocks)} blocks>"

    def _content(self) -> tuple[object, ...]:
        # Bytes and text rather than numbers, so that a NaN equals itself.
        arrays = (self.bottom, self.count, self.blocks, self.values)
        return (
            self.x,
            self.y,
            [None if a is None else (a.dtype, a.shape, a.tobytes()) for a in arrays],
            repr((self.static_objects, self.spawns, self.items)),
        )
