"""Taking plants out of a chunk, and pouring water into it."""

import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tgen.neural.ground import Ground, Ints, Stems
from tgen.neural.voxels import splice
from tgen.terrain.blocks import TYPE_MASK, spread
from tgen.terrain.chunk import Chunk
from tgen.terrain.palette import Kind, Palette, Role
from tgen.terrain.voxel_chunk import VoxelChunk

_BLUE = (38, 118, 184)


def fell(chunk: Chunk, ground: Ground, felled: NDArray[np.bool_]) -> tuple[Chunk, Ground]:
    """Both without those of the ground's stems."""
    if not felled.any():
        return chunk, ground
    stems, air = ground.stems, chunk.palette.first(Role.AIR)
    gone = Stems._make(field[felled] for field in stems)
    lengths, air_id = gone.high - gone.low, air.id if air else 0
    if isinstance(chunk, VoxelChunk):
        voxels = chunk.voxels.copy()
        z = spread(gone.low - chunk.floor, lengths)
        voxels[z, gone.y.repeat(lengths), gone.x.repeat(lengths)] = air_id
        chunk = replace(chunk, voxels=voxels)
    else:
        words = chunk.words.copy()
        words[spread((chunk.start - chunk.bottom)[gone.y, gone.x] + gone.low, lengths)] = (
            air_id << 24
        )
        chunk = replace(chunk, blocks=words.view(np.uint8).reshape(-1, 4))

    # A stem that stood over a felled one has that much more air under it.
    column = stems.y * chunk.size + stems.x
    base = np.zeros(chunk.size**2, np.int32)
    is_lowest = np.diff(column, prepend=-1) != 0
    base[column[is_lowest]] = (stems.low - stems.gap)[is_lowest]
    kept, column = Stems._make(field[~felled] for field in stems), column[~felled]
    under = np.where(np.diff(column, prepend=-1) == 0, np.roll(kept.high, 1), base[column])
    return chunk, replace(ground, stems=kept._replace(gap=kept.low - under))


def pour(chunk: Chunk, bed: Ints, depth: NDArray[np.int16]) -> Chunk:
    """`depth` blocks of water on the ground at `bed`, both [y, x]."""
    water = _water_of(chunk)
    if water.id not in chunk.palette:
        chunk = replace(chunk, palette=Palette((*chunk.palette.kinds, water)))
    y, x = np.nonzero(depth)
    if not len(y):
        return chunk
    lengths, start = depth[y, x].astype(np.int32), (bed - chunk.bottom)[y, x]
    if isinstance(chunk, VoxelChunk):
        if (air := chunk.palette.first(Role.AIR)) is None:  # Nor could its ground be moved.
            return chunk
        more = max(int((start + lengths).max()) - len(chunk.voxels), 0)
        voxels = np.pad(chunk.voxels, [(0, more), (0, 0), (0, 0)], constant_values=air.id)
        voxels[spread(start, lengths), y.repeat(lengths), x.repeat(lengths)] = water.id
        return replace(chunk, voxels=voxels)

    growth, count = np.maximum(start + lengths - chunk.count[y, x], 0), chunk.count.copy()
    count[y, x] += growth
    ends = (chunk.start + chunk.count)[y, x]
    words = splice(chunk.words, ends, growth, np.zeros(len(y), np.uint32))
    first = ends - chunk.count[y, x] + np.cumsum(growth) - growth + start
    block = bytes((*(water.colour or _BLUE), water.id))
    words[spread(first, lengths)] = int.from_bytes(block, "little")
    return replace(chunk, count=count, blocks=words.view(np.uint8).reshape(-1, 4))


def _water_of(chunk: Chunk) -> Kind:
    """A liquid may be lava, so it goes by name. A world with no water is given the last free id."""
    liquids = [kind for kind in chunk.palette.kinds if kind.role == Role.WATER]
    for pattern in ("river.?water(?!.*flowing)", "water(?!.*flowing)", "^(?!.*(lava|magma))"):
        for kind in liquids:
            if re.search(pattern, kind.name.lower()):
                return kind
    last = TYPE_MASK if chunk.voxels is None else min(np.iinfo(chunk.voxels.dtype).max, 65_535)
    free = next((number for number in range(last, 0, -1) if number not in chunk.palette), last)
    return Kind(free, "water", _BLUE, Role.WATER)
