"""A block is four bytes: R, G, B, then its type in bits 0-4 with three flags above."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

TYPE_MASK = 0x1F
DRY_AIR = 0x40
SEA_LEVEL = 0
"""Air at this z and below is water, unless it is stored with the DRY_AIR flag."""
ROCK_COLOUR = (125, 122, 118)
"""How the rock below a column's stored blocks is drawn."""


class BlockType(IntEnum):
    """The named types. Any other is solid."""

    AIR = 0
    WATER = 2
    LAKE_BED = 3
    """Solid, though Cube World draws its top like water."""
    WALKABLE_WATER = 3
    """Another name for LAKE_BED."""
    GRASS = 4
    FIELD = 5
    ROCK = 6
    WOOD = 7
    LEAVES = 8
    SAND = 9
    SNOW = 10
    LAVA_FLOOR = 12
    ROOF = 14


def is_solid(kinds: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Which of these fourth bytes are neither air nor water."""
    types = kinds & np.uint8(TYPE_MASK)
    solid: NDArray[np.bool_] = (types > np.uint8(BlockType.WATER)) | (types == 1)
    return solid


def is_water(kinds: NDArray[np.uint8], z: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Which of these fourth bytes, stored at these heights, are water."""
    types = kinds & np.uint8(TYPE_MASK)
    flooded = (kinds & np.uint8(TYPE_MASK | DRY_AIR) == 0) & (z <= SEA_LEVEL)
    water: NDArray[np.bool_] = (types == np.uint8(BlockType.WATER)) | flooded
    return water
