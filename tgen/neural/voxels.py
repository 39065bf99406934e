"""Moving a chunk's blocks and entities up and down, touching as few bytes as it can.

A column moves by a change to its `bottom` alone, which keeps its surface's materials. Blocks are
only cut out or put in where a part must not follow: rock over a cave, and air under a tree.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgen.neural.ground import Ground, Indices, Ints, Stems
from tgen.terrain.blocks import spread
from tgen.terrain.chunk import Chunk
from tgen.terrain.entities import UNITS_PER_BLOCK
from tgen.terrain.palette import Role
from tgen.terrain.voxel_chunk import VoxelChunk

_NO_CAVE = np.iinfo(np.int32).min


def reshape(chunk: Chunk, ground: Ground, change: Ints, tree_shift: Ints) -> Chunk:
    """The chunk with its ground moved by `change` [y, x], and each stem by its `tree_shift`."""
    entities = _carried(chunk, ground, change)
    air = chunk.palette.first(Role.AIR)
    if isinstance(chunk, VoxelChunk):
        if air is None:  # a box that is full to the brim has nothing to put in the ground's place
            return chunk
        return replace(
            chunk, voxels=_moved_box(chunk, ground, change, tree_shift, air.id), **entities
        )

    air_block = air.id << 24 if air else 0
    count, words = _moved(chunk, chunk.words, ground, change, tree_shift, air_block)
    bottom = chunk.bottom + change
    bottom.ravel()[ground.cave_columns] = chunk.bottom.ravel()[ground.cave_columns]
    blocks = words.view(np.uint8).reshape(-1, 4)
    return replace(chunk, bottom=bottom, count=count, blocks=blocks, **entities)


def _moved(
    chunk: Chunk, blocks: NDArray[Any], ground: Ground, change: Ints, tree_shift: Ints, air: int
) -> tuple[Ints, NDArray[Any]]:
    """Each column's count and `blocks`, after cutting or filling over caves and under trees."""
    stems, caves = ground.stems, ground.cave_columns
    columns = np.concatenate((caves, stems.y.astype(np.intp) * chunk.size + stems.x))
    z = np.concatenate((ground.cave_tops, stems.low))
    at = chunk.start.ravel()[columns] + (z - chunk.bottom.ravel()[columns])
    growth = np.concatenate((change.ravel()[caves], _gap_growth(stems, change, tree_shift)))
    count = chunk.count.copy()
    if growth.any():
        np.add.at(count.ravel(), columns, growth)
        filler = np.full(len(at), air, blocks.dtype)
        filler[: len(caves)] = blocks[at[: len(caves)]]
        # Rock is cut from the cave's top upwards; air, from the stem downwards.
        at[len(caves) :] += np.minimum(growth[len(caves) :], 0)
        blocks = splice(blocks, at, growth, filler)
    return count, blocks


def _moved_box(
    chunk: VoxelChunk, ground: Ground, change: Ints, tree_shift: Ints, air: int
) -> NDArray[Any]:
    """The box grows only if it must. Its lowest level stays, as if that were a cave's top."""
    tops = np.full(change.size, chunk.floor + 1, np.int32)
    tops[ground.cave_columns] = ground.cave_tops
    moving = np.flatnonzero(change)
    held = replace(ground, cave_columns=moving, cave_tops=tops[moving])
    count, ids = _moved(chunk, chunk.ids, held, change, tree_shift, air)

    levels = np.arange(count.max())
    box = np.full((max(len(levels), len(chunk.voxels)), chunk.size, chunk.size), air, ids.dtype)
    # Only the sky is copied, since a guest may have several kinds of air.
    is_sky = np.arange(len(chunk.voxels))[:, None, None] >= chunk.count
    np.copyto(box[: len(chunk.voxels)], chunk.voxels, where=is_sky)
    for y, row_ids in enumerate(np.split(ids, np.cumsum(count.sum(axis=1))[:-1])):
        row = box[: len(levels), y].copy()
        row.T[levels < count[y, :, None]] = row_ids
        box[: len(levels), y] = row
    return box


def _carried(chunk: Chunk, ground: Ground, change: Ints) -> dict[str, Any]:
    """The entities, each moved with the ground under it, as arguments for `Chunk`."""
    cave_top = np.full_like(change, _NO_CAVE)
    cave_top.ravel()[ground.cave_columns] = ground.cave_tops

    def carry(entity: Any) -> Any:
        x, y, z = entity.position
        i = min(max(x // UNITS_PER_BLOCK - chunk.x * chunk.size, 0), chunk.size - 1)
        j = min(max(y // UNITS_PER_BLOCK - chunk.y * chunk.size, 0), chunk.size - 1)
        moved = z + change.item(j, i) * UNITS_PER_BLOCK
        if moved == z or z // UNITS_PER_BLOCK < cave_top.item(j, i) or abs(moved) >= 1 << 63:
            return entity
        return replace(entity, position=(x, y, moved))

    return {
        **{name: tuple(map(carry, group)) for name, group in chunk.fixed_groups.items()},
        # A declared group may list a whole region, whose ground is not known here.
        "entities": tuple(
            carry(each) if chunk.covers(each.position) else each for each in chunk.entities
        ),
    }


def _gap_growth(stems: Stems, change: Ints, shift: Ints) -> Ints:
    """Air to add under each stem. One that would sink into what lies below rests on it instead."""
    stacked = np.flatnonzero((np.diff(stems.x) == 0) & (np.diff(stems.y) == 0)) + 1
    below = change[stems.y, stems.x]
    while True:
        below[stacked] = shift[stacked - 1]
        growth: Ints = np.maximum(shift - below, -stems.gap)
        if np.array_equal(below + growth, shift):
            return growth
        shift = np.maximum(shift, below + growth)


def splice(blocks: NDArray[Any], at: Indices, growth: Ints, filler: NDArray[Any]) -> NDArray[Any]:
    """Put `growth` copies of `filler` before each index in `at`, or if negative cut from there."""
    order = np.flatnonzero(growth)
    order = order[np.argsort(at[order], kind="stable")]
    at, growth, filler = at[order], growth[order], filler[order]
    new_at = at + (np.cumsum(growth) - growth)
    cut, added = np.maximum(-growth, 0), np.maximum(growth, 0)

    is_kept = np.ones(len(blocks), np.bool_)
    is_kept[spread(at, cut)] = False
    result = np.empty(len(blocks) + int(growth.sum()), blocks.dtype)
    is_old = np.ones(len(result), np.bool_)
    new = spread(new_at, added)
    is_old[new] = False
    result[new] = np.repeat(filler, added)
    result[is_old] = blocks[is_kept]
    return result
