"""Finding dry land for a player to start on."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tgen.terrain.blocks import CLASSIC, BlockType
from tgen.terrain.chunk import Chunk
from tgen.terrain.rings import Bounds, Coordinates
from tgen.terrain.surface import surface_of

REACH = 16_384
"""Blocks from home that a search goes."""

_DIRECTIONS = ((1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1))


class SpawnPoint(NamedTuple):
    """The world block that the player's feet are in."""

    x: int
    y: int
    z: int


def places_to_try(home: Coordinates, bounds: Bounds, chunk_size: int) -> Iterator[Coordinates]:
    """Home, then eight chunks at each of ever greater distances, so that a wide sea costs few."""
    yield home
    x0, y0, x1, y1 = bounds
    seen, distance = {home}, 1
    while distance * chunk_size <= REACH:
        for dx, dy in _DIRECTIONS:
            x, y = home[0] + dx * distance, home[1] + dy * distance
            if (place := (min(max(x, x0), x1), min(max(y, y0), y1))) not in seen:
                seen.add(place)
                yield place
        distance = math.ceil(distance * 1.5)


def dry_spot(chunk: Chunk) -> SpawnPoint | None:
    """Bare ground under the open sky, nearest the chunk's middle; level all round if any is."""
    surface, height = surface_of(chunk), chunk.height
    dry = (surface.water_depth == 0) & (height == chunk.ground)
    if chunk.voxels is not None:
        dry &= height > chunk.bottom  # else the column is empty
    elif chunk.palette == CLASSIC:
        dry &= surface.ids != BlockType.LAKE_BED
    if not dry.any():
        return None

    level, wide_dry, wide_height = dry.copy(), np.pad(dry, 1), np.pad(height, 1)
    for down, across in np.ndindex(3, 3):
        beside = np.s_[down : down + chunk.size, across : across + chunk.size]
        level &= wide_dry[beside] & (abs(wide_height[beside] - height) <= 1)
    rows, columns = np.nonzero(level if level.any() else dry)
    middle = chunk.size // 2
    nearest = np.argmin((rows - middle) ** 2 + (columns - middle) ** 2)
    j, i = int(rows[nearest]), int(columns[nearest])
    return SpawnPoint(chunk.x * chunk.size + i, chunk.y * chunk.size + j, int(height[j, i]))
