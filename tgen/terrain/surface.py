"""What lies on top of each column: its highest solid block, and the water over that."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tgen.terrain.blocks import ROCK_COLOUR, TYPE_MASK, BlockType, is_water
from tgen.terrain.chunk import Chunk
from tgen.terrain.palette import Colour, Role
from tgen.terrain.voxel_chunk import VoxelChunk, top_of


class Surface(NamedTuple):
    """Maps are [y, x]."""

    ids: NDArray[Any]
    """Of the highest solid block, in the chunk's palette."""
    colours: NDArray[np.uint8]
    water_depth: NDArray[np.int32]
    water_colours: NDArray[np.uint8] | Colour | None
    """None where the palette leaves the water's colour open."""


def surface_of(chunk: Chunk) -> Surface:
    return _of_voxels(chunk) if isinstance(chunk, VoxelChunk) else _of_columns(chunk)


def sea_colour(chunk: Chunk) -> Colour | None:
    """A sea is made of the palette's first water."""
    palette = chunk.palette.coloured if isinstance(chunk, VoxelChunk) else chunk.palette
    water = palette.first(Role.WATER)
    return water.colour if water else None


def _of_columns(chunk: Chunk) -> Surface:
    stored = chunk.height > chunk.bottom
    highest = (chunk.start + (chunk.height - chunk.bottom - 1))[stored]
    top = np.empty((chunk.size, chunk.size, 4), np.uint8)
    top[:] = (*ROCK_COLOUR, BlockType.ROCK)
    top.view(np.uint32)[stored] = chunk.blocks.take(highest, axis=0).view(np.uint32)

    end = chunk.bottom + chunk.count
    level = _with_sea(chunk, chunk.height)
    # What is left is the columns that store air or water above their highest solid block.
    columns = np.flatnonzero(end > level)
    above = (end - level).ravel()[columns]
    column = np.repeat(columns, above)
    z = np.arange(len(column)) + np.repeat(end.ravel()[columns] - np.cumsum(above), above)
    types = chunk.blocks[(chunk.start - chunk.bottom).ravel()[column] + z, 3]
    wet = is_water(types, z, chunk.palette, chunk.sea_level)
    np.maximum.at(level.ravel(), column[wet], (z[wet] + 1).astype(np.int32))
    return Surface(top[..., 3] & TYPE_MASK, top[..., :3], level - chunk.height, sea_colour(chunk))


def _of_voxels(chunk: VoxelChunk) -> Surface:
    def ids_under(z: NDArray[np.int32]) -> NDArray[Any]:
        levels = np.maximum(z - chunk.floor - 1, 0)
        ids: NDArray[Any] = np.take_along_axis(chunk.voxels, levels[None], axis=0)[0]
        return ids

    ids = ids_under(chunk.height)
    colours = chunk.palette.coloured.colours(ids)
    colours[chunk.height == chunk.floor] = ROCK_COLOUR

    lakes = chunk.floor + top_of(chunk.voxel_roles == np.uint8(Role.WATER))
    level = _with_sea(chunk, np.maximum(lakes, chunk.height))
    water = chunk.palette.coloured.colours(ids_under(lakes))
    water[level > lakes] = sea_colour(chunk) or 0
    return Surface(ids, colours, level - chunk.height, water)


def _with_sea(chunk: Chunk, level: NDArray[np.int32]) -> NDArray[np.int32]:
    """A copy of `level`, raised to the sea's surface where that covers a column's blocks."""
    if chunk.sea_level is None:
        return level.copy("C")
    flooded = chunk.bottom + chunk.count <= chunk.sea_level
    return np.where(flooded, np.int32(chunk.sea_level + 1), level).copy("C")
