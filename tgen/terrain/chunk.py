"""The Chunk value."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgen import limits
from tgen.errors import InputError, LimitError
from tgen.terrain.blocks import is_solid
from tgen.terrain.entities import Item, Spawn, StaticObject

# A .tgc file names a type by its place here, so new ones go at the end.
VALUE_TYPES = tuple(np.dtype(name) for name in ("u1", "<i2", "<u2", "<i4", "<f4", "<f8"))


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

    def __post_init__(self) -> None:
        self._check_arrays()
        self._check_limits()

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
        end = self.start + self.count
        # Most columns end in a chosen block, so only the others are searched.
        others = ~np.concatenate(([True], chosen))[end]
        run_ends = np.concatenate(([0], np.flatnonzero(chosen[:-1] > chosen[1:]) + 1))
        end[others] = run_ends[np.searchsorted(run_ends, end[others], side="right") - 1]
        height: NDArray[np.int32] = (self.bottom + np.maximum(end - self.start, 0)).astype("i4")
        return height

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Chunk) and self._content() == other._content()

    def __repr__(self) -> str:
        return f"<Chunk ({self.x}, {self.y}), {self.size}×{self.size}, {len(self.blocks)} blocks>"

    def _check_arrays(self) -> None:
        square = (self.size, self.size)
        if not self.size or any(
            array.shape != square or array.dtype != np.int32 for array in (self.bottom, self.count)
        ):
            raise InputError("A chunk's bottom and count must be square int32 arrays of one size")
        if self.blocks.dtype != np.uint8 or self.blocks.shape[1:] != (4,):
            raise InputError("A chunk's blocks must be a uint8 array of shape [n, 4]")
        if self.count.min() < 0 or self.count.sum(dtype=np.int64) != len(self.blocks):
            raise InputError("A chunk's counts must be 0 or more, and add up to its blocks")
        if self.values is not None and (
            self.values.shape != square or self.values.dtype not in VALUE_TYPES
        ):
            names = ", ".join(dtype.name for dtype in VALUE_TYPES)
            raise InputError(f"A chunk's values must have its shape, and be one of {names}")

    def _check_limits(self) -> None:
        entities = max(len(self.static_objects), len(self.spawns), len(self.items))
        reach = max(-int(self.bottom.min()), int(self.bottom.max()))
        for amount, limit, what in (
            (self.size, limits.CHUNK_SIDE, "columns a side"),
            (len(self.blocks), limits.CHUNK_BLOCKS, "blocks"),
            (entities, limits.CHUNK_ENTITIES, "entities of one kind"),
            (reach, limits.BLOCK_Z, "blocks between sea level and a column's bottom"),
        ):
            if amount > limit:
                raise LimitError(
                    f"Chunk ({self.x}, {self.y}) has {amount:,} {what}, and the limit is {limit:,}"
                )

    def _content(self) -> tuple[object, ...]:
        # Bytes and text rather than numbers, so that a NaN equals itself.
        arrays = (self.bottom, self.count, self.blocks, self.values)
        return (
            self.x,
            self.y,
            [None if a is None else (a.dtype, a.shape, a.tobytes()) for a in arrays],
            repr((self.static_objects, self.spawns, self.items)),
        )
