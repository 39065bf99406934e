"""A chunk that is a box of block ids."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgen.errors import InputError
from tgen.terrain.blocks import CLASSIC, DRY_AIR, BlockType
from tgen.terrain.chunk import Chunk
from tgen.terrain.layers import NUMBER_TYPES
from tgen.terrain.palette import Palette, Role

ID_TYPES = tuple(dtype for dtype in NUMBER_TYPES.values() if dtype.kind != "f")

_TYPE_OF_ROLE = np.array(
    [BlockType.AIR | DRY_AIR, BlockType.WATER, BlockType.ROCK, BlockType.WOOD, BlockType.ROOF],
    np.uint8,
)
_BATCH = 1 << 16


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WithoutGivenColumns(Chunk):
    """Takes the columns out of the constructor, so that a subclass can make them properties."""

    bottom: NDArray[np.int32] = field(init=False)
    count: NDArray[np.int32] = field(init=False)
    blocks: NDArray[np.uint8] = field(init=False)
    values: None = field(default=None, init=False)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class VoxelChunk(WithoutGivenColumns):
    """Keeps the guest's ids as they are, and works out its columns only when asked for them.

    Each column runs from `floor` to its highest block that is not air. An id may not fit a block's
    fourth byte, so that holds the `BlockType` of its role, and `ids` has the ids. A sea fills the
    air above the columns, and none within them.
    """

    voxels: NDArray[Any]
    floor: int = 0
    """z of `voxels[0]`."""
    sea_level: int | None = None

    @cached_property  # type: ignore[misc]
    def bottom(self) -> NDArray[np.int32]:
        return np.full((self.size, self.size), self.floor, np.int32)

    @cached_property  # type: ignore[misc]
    def count(self) -> NDArray[np.int32]:
        return top_of(self.voxel_roles != np.uint8(Role.AIR))

    @cached_property  # type: ignore[misc]
    def blocks(self) -> NDArray[np.uint8]:
        return _in_batches(self._blocks_of, self.ids)

    @property
    def size(self) -> int:
        return int(self.voxels.shape[-1])

    @cached_property
    def height(self) -> NDArray[np.int32]:
        return self.floor + top_of(self.voxel_roles >= np.uint8(Role.GROUND))

    @cached_property
    def ground(self) -> NDArray[np.int32]:
        return self.floor + top_of(self.voxel_roles == np.uint8(Role.GROUND))

    @cached_property
    def voxel_roles(self) -> NDArray[np.uint8]:
        """[z, y, x]: each voxel's `Role`."""
        return _in_batches(self.palette.roles, self.voxels.ravel()).reshape(self.voxels.shape)

    @cached_property
    def ids(self) -> NDArray[Any]:
        levels = np.arange(self.count.max())
        # Row by row, since turning the whole box at once misses the cache at every step.
        rows = (self.voxels[: len(levels), y].copy().T for y in range(self.size))
        stored = (levels < counts[:, None] for counts in self.count)
        return np.concatenate([row[chosen] for row, chosen in zip(rows, stored, strict=True)])

    @property
    def type_palette(self) -> Palette:
        return CLASSIC

    def _blocks_of(self, ids: NDArray[Any]) -> NDArray[np.uint8]:
        # Neighbours are mostly alike, so each run of one id is looked up once.
        starts = np.flatnonzero(np.r_[True, ids[1:] != ids[:-1]][: len(ids)])
        lengths, ids = np.diff(starts, append=len(ids)), ids[starts]
        roles, blocks = self.palette.roles(ids), np.empty((len(ids), 4), np.uint8)
        blocks[:, :3] = self.palette.coloured.colours(ids)
        blocks[roles == Role.AIR] = 0
        blocks[:, 3] = _TYPE_OF_ROLE[roles]
        blocks[np.isin(ids, self._foliage), 3] = BlockType.LEAVES
        return blocks.view(np.uint32).repeat(lengths).view(np.uint8).reshape(-1, 4)

    @cached_property
    def _foliage(self) -> list[int]:
        return [kind.id for kind in self.palette.kinds if kind.foliage and kind.role == Role.PLANT]

    def _check_arrays(self) -> None:
        shape = self.voxels.shape
        if len(shape) != 3 or shape[1] != shape[2] or 0 in shape:
            raise InputError("A chunk's voxels must have the shape [height, size, size]")
        if self.voxels.dtype not in ID_TYPES:
            raise InputError("A chunk's voxels must be whole numbers of 8, 16 or 32 bits")

    def _extent(self) -> tuple[int, int]:
        return self.voxels.size, max(-self.floor, self.floor + len(self.voxels))

    def _terrain(self) -> tuple[NDArray[Any] | None, ...]:
        return self.voxels, self.bottom


def _in_batches(
    look_up: Callable[[NDArray[Any]], NDArray[np.uint8]], ids: NDArray[Any]
) -> NDArray[np.uint8]:
    """NumPy widens indexes to eight bytes each, and a batch of those stays in the CPU's cache."""
    return np.concatenate(list(map(look_up, np.split(ids, range(_BATCH, len(ids), _BATCH)))))


def top_of(chosen: NDArray[np.bool_]) -> NDArray[np.int32]:
    """[y, x]: one more than the highest level of `chosen` [z, y, x] that is true, or 0."""
    levels = np.arange(1, len(chosen) + 1, dtype=np.min_scalar_type(len(chosen)))
    top: NDArray[np.int32] = (chosen * levels[:, None, None]).max(axis=0).astype(np.int32)
    return top
