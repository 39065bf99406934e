"""Moving a chunk's blocks and entities up and down, touching as few bytes as it can.

A column moves by a change to its `bottom` alone, which keeps its surface's materials. Blocks are
only cut out or put in where a part must not follow: rock over a cave, and air under a tree.
"""

from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from tgen.neural.ground import Ground, Indices, Ints, Stems
from tgen.terrain.chunk import Chunk
from tgen.terrain.entities import UNITS_PER_BLOCK, Item, Spawn, StaticObject
from tgen.terrain.voxels.runs import spread

Entity = TypeVar("Entity", StaticObject, Spawn, Item)

_AIR = 0
_NO_CAVE = np.iinfo(np.int32).min


def reshape(chunk: Chunk, ground: Ground, change: Ints, tree_shift: Ints) -> Chunk:
    """The chunk with its ground moved by `change` [y, x], and each stem by its `tree_shift`."""
    stems, caves = ground.stems, ground.cave_columns
    blocks = np.ascontiguousarray(chunk.blocks).view(np.uint32).ravel()
    flat_change = change.ravel()

    columns = np.concatenate((caves, stems.y.astype(np.intp) * chunk.size + stems.x))
    z = np.concatenate((ground.cave_tops, stems.low))
    at = chunk.start.ravel()[columns] + (z - chunk.bottom.ravel()[columns])
    growth = np.concatenate((flat_change[caves], _gap_growth(stems, change, tree_shift)))
    count = chunk.count.copy()
    if growth.any():
        np.add.at(count.ravel(), columns, growth)
        filler = np.full(len(at), _AIR, np.uint32)
        filler[: len(caves)] = blocks[at[: len(caves)]]
        # Rock is cut from the cave's top upwards; air, from the stem downwards.
        at[len(caves) :] += np.minimum(growth[len(caves) :], 0)
        blocks = _splice(blocks, at, growth, filler)

    bottom = chunk.bottom + change
    bottom.ravel()[caves] = chunk.bottom.ravel()[caves]
    cave_top = np.full_like(change, _NO_CAVE)
    cave_top.ravel()[caves] = ground.cave_tops

    def carry(entity: Entity) -> Entity:
        x, y, z = entity.position
        i = min(max(x // UNITS_PER_BLOCK - chunk.x * chunk.size, 0), chunk.size - 1)
        j = min(max(y // UNITS_PER_BLOCK - chunk.y * chunk.size, 0), chunk.size - 1)
        moved = z + change.item(j, i) * UNITS_PER_BLOCK
        if moved == z or z // UNITS_PER_BLOCK < cave_top.item(j, i) or abs(moved) >= 1 << 63:
            return entity
        return replace(entity, position=(x, y, moved))

    return replace(
        chunk,
        bottom=bottom,
        count=count,
        blocks=blocks.view(np.uint8).reshape(-1, 4),
        static_objects=tuple(map(carry, chunk.static_objects)),
        spawns=tuple(map(carry, chunk.spawns)),
        items=tuple(map(carry, chunk.items)),
    )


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


def _splice(
    blocks: NDArray[np.uint32], at: Indices, growth: Ints, filler: NDArray[np.uint32]
) -> NDArray[np.uint32]:
    """Put `growth` copies of `filler` before each index in `at`, or if negative cut from there."""
    order = np.flatnonzero(growth)
    order = order[np.argsort(at[order], kind="stable")]
    at, growth, filler = at[order], growth[order], filler[order]
    new_at = at + (np.cumsum(growth) - growth)
    cut, added = np.maximum(-growth, 0), np.maximum(growth, 0)

    is_kept = np.ones(len(blocks), np.bool_)
    is_kept[spread(at, cut)] = False
    result = np.empty(len(blocks) + int(growth.sum()), np.uint32)
    is_old = np.ones(len(result), np.bool_)
    new = spread(new_at, added)
    is_old[new] = False
    result[new] = np.repeat(filler, added)
    result[is_old] = blocks[is_kept]
    return result
