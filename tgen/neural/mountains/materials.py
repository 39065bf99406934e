"""What the surface is made of, and samples of the world's own blocks to paint it with."""

import math
import re
from dataclasses import replace
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tgen.neural.ground import Ground, Ints, read_ground, read_heightmap_ground
from tgen.neural.mountains.filters import highest
from tgen.terrain.blocks import ROCK_COLOUR, TYPE_MASK, BlockType
from tgen.terrain.chunk import Chunk
from tgen.terrain.height_blocks import BELT_STARTS, blocks_by_height
from tgen.terrain.palette import Colour, Palette, Role
from tgen.terrain.voxel_chunk import VoxelChunk

Bytes = NDArray[np.uint8]
Words = NDArray[np.uint32]
"""Blocks as they are stored: four bytes of colour and type, or a voxel's id."""
Swatches = NDArray[np.int64]
"""[slot, y, x]: a cell's count of samples << 32 | their median block, or 0 for none."""


class Material(IntEnum):
    SOIL = 0
    """Any ground that has none of the names below."""
    SAND = 1
    ROCK = 2
    SNOW = 3
    GRAVEL = 4


KEEP = len(Material)
"""In a map of paint: the column stays as it is."""
SWATCH_CELL, SWATCH_REACH = 32, 6
"""A material that a cell of 32 columns lacks is looked for in this many cells round it."""

_WORDS = {
    Material.GRAVEL: "gravel|scree|rubble|talus",
    Material.SNOW: "snow",
    Material.ROCK: "rock|(sand|lime|silt)?stone|granite|basalt|slate|andesite|diorite|marble",
    Material.SAND: "sand",
}
_STRATA, _STRATUM = 8, 4
"""Rock is also sampled by height, in 8 repeating bands of 4 blocks, so that cliffs keep strata."""
_SAMPLE_STEP, _FEWEST_SAMPLES = 4, 2
PALE_ROCK = 19
"""The highest blocks of a grid's belt of rock are so pale that they would pass for snow."""
_DEPTH = np.array([2, 2, 3, 2, 2, 0])
"""Blocks that each kind of paint covers."""


class Surface(NamedTuple):
    """What `mountains` keeps of a raw chunk. Maps are [y, x]."""

    ground: Ground
    top: Words
    """The highest block of ground, at each `sample_step`."""
    material: Bytes


def read_surface(chunk: Chunk) -> Surface:
    return _surface(chunk, read_ground(chunk))


def read_heightmap_surface(chunk: Chunk) -> Surface:
    return _surface(chunk, read_heightmap_ground(chunk))


def _surface(chunk: Chunk, ground: Ground) -> Surface:
    level, named = ground.height - 1 - chunk.bottom, _named(chunk.palette)
    if isinstance(chunk, VoxelChunk):
        ids = np.take_along_axis(chunk.voxels, level.clip(0)[None], axis=0)[0]
        top, material = ids.astype(np.uint32), np.zeros(ids.shape, np.uint8)
        for number, each in named.items():
            material[ids == number] = each
    else:
        top = _top_words(chunk, level)
        types = (top >> 24).astype(np.uint8).tobytes()
        table = bytes(named.get(byte & TYPE_MASK, Material.SOIL) for byte in range(256))
        material = np.frombuffer(bytearray(types.translate(table)), np.uint8).reshape(top.shape)
    if chunk.values is not None and not is_coloured_by_height(chunk):
        # Its colours are a layer's, such as biomes, so its rock is no sample for a cliff.
        material[material != Material.SAND] = Material.SOIL
    # Where no ground is stored, the rock under the column shows.
    material[level < 0] = Material.ROCK
    step = sample_step(chunk.size)
    return Surface(ground, top[::step, ::step].copy(), material)


def sample_step(chunk_size: int) -> int:
    """Columns between those whose top block is kept. Most would only weigh on the cache."""
    return math.gcd(chunk_size, _SAMPLE_STEP)


def sample(top: Words, material: Bytes, height: Ints, usable: NDArray[np.bool_]) -> Swatches:
    """A typical block of each material in each cell. The median passes over flowers and ore."""
    cells, few = len(height) // SWATCH_CELL, np.s_[::_SAMPLE_STEP, ::_SAMPLE_STEP]
    y, x = np.nonzero(usable[few])
    spacing = len(top) * _SAMPLE_STEP // len(height)
    top, slot, height = (
        top[y * spacing, x * spacing],
        material[few][y, x].astype(np.int64),
        height[few][y, x].astype(np.int32),
    )
    cell = y * _SAMPLE_STEP // SWATCH_CELL * cells + x * _SAMPLE_STEP // SWATCH_CELL
    every = (slot * cells**2 + cell) << 32 | top
    banded = ((_stratum(height - 1) * cells**2 + cell) << 32 | top)[slot == Material.ROCK]
    ordered = np.sort(np.concatenate((every, banded)))
    counts = np.bincount(ordered >> 32, minlength=(KEEP + _STRATA) * cells**2)
    found = np.flatnonzero(counts >= _FEWEST_SAMPLES)
    middles = (np.cumsum(counts) - counts // 2 - 1)[found]
    swatches = np.zeros_like(counts, np.int64)
    swatches[found] = counts[found] << 32 | ordered[middles] & 0xFFFFFFFF
    return swatches.reshape(-1, cells, cells)


def spread(swatches: Swatches) -> Swatches:
    """Give each cell the nearest samples of what it lacks. The rim of SWATCH_REACH is dropped."""
    for _ in range(SWATCH_REACH):
        own = swatches[:, 1:-1, 1:-1]
        swatches = np.where(own > 0, own, highest(swatches, 1))
    return swatches


def only_what_differs(paint: Bytes, old: Surface) -> Bytes:
    """A column keeps its own colour where it can. Nothing grows on sand, and roots hold soil."""
    is_loose = (old.material == Material.SAND) | (old.material == Material.GRAVEL)
    is_kept = (paint == old.material) | is_loose & (paint == Material.SOIL)
    stems = old.ground.stems
    is_kept[stems.y[stems.gap == 0], stems.x[stems.gap == 0]] = True
    return np.where(is_kept, np.uint8(KEEP), paint)


def is_coloured_by_height(chunk: Chunk) -> bool:
    """As a grid is, unless it takes its colours from a layer."""
    if chunk.values is None or len(chunk.blocks) != chunk.size**2:
        return False
    first_row = blocks_by_height(chunk.bottom[0] + 1, chunk.sea_level)
    return np.array_equal(chunk.blocks[: chunk.size], first_row)


def recolour(chunk: Chunk, height: Ints, paint: Bytes, harshness: NDArray[np.int8]) -> Chunk:
    """Paint a chunk that is coloured by height: each column as if it stood higher or lower."""
    blocks = blocks_for(height, paint, harshness, chunk.sea_level)
    return replace(chunk, blocks=blocks.reshape(-1, 4))


def blocks_for(
    height: Ints, paint: Bytes, harshness: NDArray[np.int8], sea_level: int | None
) -> Bytes:
    sea = sea_level or 0
    grass, snow = (BELT_STARTS[kind] + sea for kind in (BlockType.GRASS, BlockType.SNOW))
    barest = height.clip(snow - PALE_ROCK, snow - 1)
    seeming = np.where(height < grass, height, (height + harshness).clip(grass, barest))
    # Peaks are slimmer than they were, so snow takes over that pale rock where it can lie.
    is_snow = (paint == Material.SNOW) | (height - harshness // 4 > snow - PALE_ROCK)
    np.copyto(seeming, (height + PALE_ROCK).clip(snow), where=is_snow)
    np.copyto(seeming, height, where=paint == KEEP)
    return blocks_by_height(seeming, sea_level)


def repaint(chunk: Chunk, height: Ints, paint: Bytes, swatches: Swatches, cell_of: Ints) -> Chunk:
    """Cover the ground at `height` with `paint`, from the swatches at each column's flat cell."""
    if not len(columns := np.flatnonzero(paint != KEEP)):
        return chunk
    wanted, z = paint.take(columns), height.take(columns) - 1
    blocks = _choose(chunk, wanted, z, swatches.reshape(len(swatches), -1), cell_of.take(columns))
    depth = _DEPTH.take(wanted) * (blocks > 0)
    level = z - chunk.bottom.take(columns)
    if isinstance(chunk, VoxelChunk):
        stored, first, step, lowest = chunk.voxels.flatten(), columns, chunk.size**2, 1
    else:
        stored, first, step, lowest = chunk.words.copy(), chunk.start.take(columns), 1, 0
    for down in range(_DEPTH.max()):
        chosen = np.flatnonzero((depth > down) & (level - down >= lowest))
        at = first[chosen] + (level[chosen] - down) * step
        ids = stored[at] if isinstance(chunk, VoxelChunk) else stored[at] >> 24 & TYPE_MASK
        is_ground = chunk.palette.roles(ids) == np.uint8(Role.GROUND)
        stored[at[is_ground]] = blocks[chosen[is_ground]].astype(stored.dtype)
    if isinstance(chunk, VoxelChunk):
        return replace(chunk, voxels=stored.reshape(chunk.voxels.shape))
    return replace(chunk, blocks=stored.view(np.uint8).reshape(-1, 4))


def _choose(chunk: Chunk, wanted: Bytes, z: Ints, by_cell: Swatches, cell: Ints) -> Swatches:
    """Each column's swatch. Rock and gravel may come from the palette; snow and soil never do."""
    by_cell = by_cell.copy()
    rock, gravel, strata = by_cell[Material.ROCK], by_cell[Material.GRAVEL], by_cell[KEEP:]
    np.copyto(rock, from_palette(chunk, Material.ROCK), where=rock == 0)
    np.copyto(gravel, from_palette(chunk, Material.GRAVEL) or rock, where=gravel == 0)
    np.copyto(strata, rock, where=strata == 0)
    slot = np.where(wanted == Material.ROCK, _stratum(z), wanted)
    chosen: Swatches = by_cell.take(slot * by_cell.shape[1] + cell)
    return chosen


def from_palette(chunk: Chunk, material: Material, colour: Colour = ROCK_COLOUR) -> int:
    """A swatch of the first kind with such a name, or 0. `colour` is for one that has none."""
    for number, named in _named(chunk.palette).items():
        if named == material:
            if isinstance(chunk, VoxelChunk):
                return 1 << 32 | number & 0xFFFFFFFF
            return 1 << 32 | _coloured(number, chunk.palette[number].colour or colour)
    return 0


@lru_cache(maxsize=16)
def _named(palette: Palette) -> dict[int, Material]:
    """The kinds of ground that have one of `_WORDS` as a word of their name, in order of id."""
    named: dict[int, Material] = {}
    for kind in palette.kinds:
        words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", kind.name).lower())
        for material, pattern in _WORDS.items():
            if kind.role == Role.GROUND and any(re.fullmatch(pattern, word) for word in words):
                named.setdefault(kind.id, material)
    return named


def _stratum(z: NDArray[Any]) -> NDArray[np.int64]:
    return KEEP + z.astype(np.int64) // _STRATUM % _STRATA


def _coloured(type_: int, colour: tuple[int, int, int]) -> int:
    return int.from_bytes(bytes((*colour, type_)), "little")


def _top_words(chunk: Chunk, level: Ints) -> Words:
    if (chunk.count == 1).all():  # as in a grid
        words = chunk.words.reshape(level.shape)
    else:
        words = np.append(chunk.words, np.uint32(0)).take(chunk.start + level)
    return np.where(level >= 0, words, np.uint32(_coloured(BlockType.ROCK, ROCK_COLOUR)))
