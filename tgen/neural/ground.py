"""Reading a chunk's ground: where it lies under the trees, and what erosion must respect."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tgen import limits
from tgen.terrain.blocks import DRY_AIR, TYPE_MASK
from tgen.terrain.chunk import Chunk
from tgen.terrain.heightmap_layers import ELEVATION, MASK
from tgen.terrain.palette import Role
from tgen.terrain.voxel_chunk import VoxelChunk

Ints = NDArray[np.int32]
Floats = NDArray[np.float32]
Indices = NDArray[np.intp]

COVER = 4
"""Blocks of ground that stay between a cave and the open air."""
BUILDING, SHORE, OPEN = 0, 2, 15
"""A column's `freedom`. It grows by one with each column of distance, up to OPEN."""

_AIR, _WATER, _GROUND, _TREE, _ROOF = map(np.uint8, Role)


class Stems(NamedTuple):
    """Each unbroken upright run of plants, column after column and bottom up."""

    y: Ints
    x: Ints
    low: Ints
    high: Ints
    """z just above the run."""
    gap: Ints
    """Blocks of air under it."""
    is_wood: NDArray[np.bool_]
    """Whether its lowest block is no foliage."""


@dataclass(frozen=True)
class Ground:
    """Small enough to keep for a chunk's neighbours. Maps are [y, x]."""

    height: Ints
    """z just above the highest block that is ground by its role."""
    floor: Ints
    """The height that this column and those beside it must keep, to hold water or hide a cave."""
    freedom: NDArray[np.uint8]
    cave_columns: Indices
    """The flat index of each column that has air or water under its ground."""
    cave_tops: Ints
    """z just above that column's highest cave."""
    stems: Stems
    dry_land: int
    """The lowest height that erosion touches, or may leave."""
    deepest: int
    """The lowest height that a column can have at all."""
    dry_pits: Indices
    """The flat index of each column that lies open below the sea's level, but holds no water."""
    fraction: Floats | None = None
    """What a heightmap has over `height`."""

    @property
    def nbytes(self) -> int:
        arrays = (self.height, self.floor, self.freedom, self.cave_columns, self.cave_tops)
        return sum(array.nbytes for array in (*arrays, *self.stems))


def read_ground(chunk: Chunk) -> Ground:
    kinds, dry_land = chunk.roles, _dry_land(chunk)
    first, column, low, high = _runs(chunk, kinds)
    kind = kinds.take(first)
    height = chunk.bottom.flatten()  # as Chunk.height_of, without its second pass over the blocks
    solid = np.flatnonzero(kind == _GROUND)
    np.maximum.at(height, column.take(solid), high.take(solid))
    buried = low < height.take(column)

    def top_of(chosen: NDArray[np.bool_]) -> tuple[Indices, Ints]:
        runs = np.flatnonzero(chosen)
        last = runs[np.diff(column[runs], append=-1) != 0]
        return column[last], high[last]

    cave_columns, cave_tops = top_of(buried & ((kind == _AIR) | (kind == _WATER)))
    lakes, lake_levels = top_of(~buried & (kind == _WATER))
    houses, roof_tops = top_of(kind == _ROOF)

    sunk = np.flatnonzero((kind == _AIR) & (low < dry_land) & ~buried)
    pits = column[sunk[chunk.blocks[first[sunk], 3] & DRY_AIR > 0]] if len(sunk) else sunk

    floor = np.full_like(height, dry_land)
    floor[cave_columns] = np.maximum(cave_tops + COVER, dry_land)
    floor[lakes] = np.maximum(floor[lakes], lake_levels)
    freedom = np.where(height < dry_land, np.uint8(SHORE), np.uint8(OPEN))
    freedom[lakes] = SHORE
    freedom[houses] = BUILDING

    surface = np.maximum(height, dry_land)
    surface[lakes] = np.maximum(surface[lakes], lake_levels)
    surface[houses] = np.maximum(surface[houses], roof_tops)
    trees = np.flatnonzero((kind == _TREE) & (low >= surface[column]))
    first, column, low, high = first[trees], column[trees], low[trees], high[trees]
    under = np.where(np.diff(column, prepend=-1) == 0, np.roll(high, 1), surface[column])
    foliage = [kind.id for kind in chunk.type_palette.kinds if kind.foliage]
    is_wood = ~np.isin(chunk.blocks[first, 3] & TYPE_MASK, foliage)
    y, x = np.divmod(column.astype(np.int32), chunk.size)

    square = chunk.bottom.shape
    maps = height.reshape(square), floor.reshape(square), freedom.reshape(square)
    stems = Stems(y, x, low, high, low - under, is_wood)
    deepest = chunk.floor + 1 if isinstance(chunk, VoxelChunk) else 1 - limits.BLOCK_Z
    return Ground(*maps, cave_columns, cave_tops, stems, dry_land, deepest, pits)


def read_heightmap_ground(chunk: Chunk) -> Ground:
    """With its fractions. What its mask covers is left alone as a building is."""
    ground, elevation = read_ground(chunk), chunk.layers[ELEVATION].values
    if MASK in chunk.layers:
        ground.freedom[chunk.layers[MASK].values > 0] = BUILDING
    rows, columns = (int(np.isfinite(line).sum()) for line in (elevation[:, 0], elevation[0]))
    rim = (0, chunk.size - rows), (0, chunk.size - columns)
    fraction = np.pad(elevation[:rows, :columns], rim, mode="edge") - ground.height
    return replace(ground, fraction=fraction.astype(np.float32))


def with_elevation(chunk: Chunk, elevation: Floats) -> Chunk:
    """A heightmap's chunk with other fine heights. It ends where it did."""
    old = chunk.layers[ELEVATION]
    values = np.where(np.isnan(old.values), old.values, elevation.astype(np.float32))
    return replace(chunk, layers={**chunk.layers, ELEVATION: replace(old, values=values)})


def _dry_land(chunk: Chunk) -> int:
    """Above any sea. A box of voxels also keeps its lowest level, and one of ground over it."""
    lowest = chunk.floor + 2 if isinstance(chunk, VoxelChunk) else 1 - limits.BLOCK_Z
    return lowest if chunk.sea_level is None else max(lowest, chunk.sea_level + 1)


def _runs(chunk: Chunk, kinds: NDArray[np.uint8]) -> tuple[Indices, Indices, Ints, Ints]:
    """Upright runs of one kind: first block, column, lowest z, z just above."""
    start = chunk.start.ravel()
    is_start = np.zeros(len(kinds) + 1, np.bool_)
    is_start[start] = is_start[-1] = True
    is_edge = is_start.copy()
    is_edge[1:-1] |= kinds[1:] != kinds[:-1]
    edges = np.flatnonzero(is_edge)
    first = edges[:-1]
    column = np.cumsum(is_start.take(first)) - 1
    if not chunk.count.all():
        column = np.flatnonzero(chunk.count).take(column)
    offset = (chunk.bottom.ravel() - start).astype(np.int32).take(column)
    ends = edges.astype(np.int32)
    return first, column, offset + ends[:-1], offset + ends[1:]
