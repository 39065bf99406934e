"""Small worlds as plain [y, x, z] arrays of block types, to build and to judge without tgen."""

import itertools

import numpy as np

from tgen.neural.stage import Stage
from tgen.neural.steps import InProcess
from tgen.neural.tile_grid import TileGrid
from tgen.terrain import Chunk

AIR, WATER, LAKE_BED, GRASS, SOIL, ROCK, WOOD, LEAVES, ROOF = 0, 2, 3, 4, 5, 6, 7, 8, 14


def land(heights, depth=96):
    """Rock under two blocks of soil and one of grass."""
    below = np.asarray(heights, int)[:, :, None] - np.arange(depth)
    return np.select([below > 3, below > 1, below > 0], [ROCK, SOIL, GRASS], AIR).astype(np.uint8)


def ground_height(scene):
    is_ground = ~np.isin(scene, (AIR, WATER, WOOD, LEAVES, ROOF))
    return scene.shape[2] - is_ground[:, :, ::-1].argmax(axis=2)


def plant(scene, x, y, tall=12, radius=5, trunk=1):
    heights = ground_height(scene)
    top = heights[y, x] + tall
    j, i, z = np.indices(scene.shape, sparse=True)
    scene[((i - x) ** 2 + (j - y) ** 2 + (z - top) ** 2 <= radius**2) & (scene == AIR)] = LEAVES
    for v, u in itertools.product(range(y, y + trunk), range(x, x + trunk)):
        scene[v, u, heights[v, u] : top] = WOOD


def to_chunks(scene, size, **entities):
    """Columns store all from just under their first block that is not rock. Entities go to 0, 0."""
    depth = scene.shape[2]
    bottom = np.maximum((scene != ROCK).argmax(axis=2) - 1, 0)
    top = depth - (scene != AIR)[:, :, ::-1].argmax(axis=2)
    stored = (np.arange(depth) >= bottom[:, :, None]) & (np.arange(depth) < top[:, :, None])
    chunks = {}
    for y, x in np.ndindex(scene.shape[0] // size, scene.shape[1] // size):
        part = np.s_[y * size : (y + 1) * size, x * size : (x + 1) * size]
        chunks[x, y] = Chunk(
            x=x,
            y=y,
            bottom=bottom[part].astype(np.int32),
            count=(top - bottom)[part].astype(np.int32),
            blocks=np.repeat(scene[part][stored[part]][:, None], 4, axis=1),
            **(entities if x == y == 0 else {}),
        )
    return chunks


def to_scene(chunks, depth=96, lowest=0):
    """The chunks of a rectangle, from z = `lowest` up."""

    def dense(chunk):
        index = np.arange(lowest, lowest + depth, dtype=np.int32) - chunk.bottom[:, :, None]
        types = np.where(index < 0, np.uint8(ROCK), np.uint8(AIR))
        stored = (index >= 0) & (index < chunk.count[:, :, None])
        assert (chunk.bottom + chunk.count <= lowest + depth).all(), "the scene is too low"
        types[stored] = chunk.blocks[(chunk.start[:, :, None] + index)[stored], 3] & 31
        return types

    xs, ys = (sorted({place[axis] for place in chunks}) for axis in (0, 1))
    return np.vstack([np.hstack([dense(chunks[x, y]) for x in xs]) for y in ys])


def process(model, chunks, places=None, processor=None):
    """A post-processor at work on a world that is these chunks and no more."""
    grid = TileGrid(chunks[min(chunks)].size, (*min(chunks), *max(chunks)))
    chosen = processor(grid) if processor else Stage(grid, model.tiling)
    run = InProcess(chosen, model, lambda x, y: chunks[x, y])
    return {place: run.chunk(*place) for place in places or chunks}


def floating(scene):
    """The wood and leaves with no path through others, corners counting, to anything solid."""
    padded = np.pad(scene, 1)
    flat, (_, row, column) = padded.ravel(), padded.shape
    steps = np.array(list(itertools.product((-1, 0, 1), repeat=3))) @ (row * column, column, 1)
    loose = np.isin(flat, (WOOD, LEAVES))
    front = np.flatnonzero(loose)
    front = front[~np.isin(flat[front - 1], (AIR, WATER, WOOD, LEAVES))]
    while len(front):
        loose[front] = False
        around = (front[:, None] + steps).ravel()
        front = np.unique(around[loose[around]])
    return loose.reshape(padded.shape)[1:-1, 1:-1, 1:-1]


def faces_between(first, second):
    """Where a block of `first` has one of `second` beside it."""
    beside = np.zeros_like(second)
    beside[1:] |= second[:-1]
    beside[:-1] |= second[1:]
    beside[:, 1:] |= second[:, :-1]
    beside[:, :-1] |= second[:, 1:]
    return first & beside


def caves_and_sky(scene):
    is_under = np.arange(scene.shape[2]) < ground_height(scene)[:, :, None]
    return (scene == AIR) & is_under, (scene == AIR) & ~is_under
