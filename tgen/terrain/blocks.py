"""A block is four bytes: R, G, B, then its type in bits 0-4 with three flags above.

What a type means is up to the chunk's palette.
"""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from tgen.terrain.palette import Kind, Palette, Role

TYPE_MASK = 0x1F
DRY_AIR = 0x40
"""Stored air at sea level and below is water, unless it has this flag."""
SEA_LEVEL = 0
"""That of a chunk which states no other."""
ROCK_COLOUR = (125, 122, 118)
"""How the rock below a column's stored blocks is drawn."""


class BlockType(IntEnum):
    """The ids of the CLASSIC palette, which `.tgc` version 1 fixes. Any other is solid."""

    AIR = 0
    WATER = 2
    LAKE_BED = 3
    """Solid, though a game may draw its top like water."""
    GRASS = 4
    FIELD = 5
    ROCK = 6
    WOOD = 7
    LEAVES = 8
    SAND = 9
    SNOW = 10
    LAVA_FLOOR = 12
    ROOF = 14


_ROLES = {
    BlockType.AIR: Role.AIR,
    BlockType.WATER: Role.WATER,
    BlockType.WOOD: Role.PLANT,
    BlockType.LEAVES: Role.PLANT,
    BlockType.ROOF: Role.BUILDING,
}
CLASSIC = Palette(
    tuple(
        Kind(
            each.value,
            each.name.lower().replace("_", " "),
            role=_ROLES.get(each, Role.GROUND),
            foliage=each == BlockType.LEAVES,
        )
        for each in BlockType
    )
)
"""The palette of a chunk which states no other, and the only one in `.tgc` version 1."""


def roles_of(types: NDArray[np.uint8], palette: Palette = CLASSIC) -> NDArray[np.uint8]:
    """The `Role` of each of these fourth bytes, whatever the sea does to it."""
    # Translating bytes is several times quicker than a NumPy look-up.
    table = palette.roles(np.arange(256) & TYPE_MASK).tobytes()
    return np.frombuffer(types.tobytes().translate(table), np.uint8).reshape(types.shape)


def is_solid(types: NDArray[np.uint8], palette: Palette = CLASSIC) -> NDArray[np.bool_]:
    """Which of these fourth bytes are neither air nor water."""
    # Quicker still, for the few ids that a palette has for those two.
    types, solid = types & np.uint8(TYPE_MASK), np.ones(types.shape, np.bool_)
    for kind in palette.kinds:
        if kind.role < Role.GROUND:
            solid &= types != kind.id
    return solid


def is_water(
    types: NDArray[np.uint8],
    z: NDArray[np.integer],
    palette: Palette = CLASSIC,
    sea_level: int | None = SEA_LEVEL,
) -> NDArray[np.bool_]:
    """Which of these fourth bytes, stored at these heights, are water."""
    roles = roles_of(types, palette)
    water: NDArray[np.bool_] = roles == np.uint8(Role.WATER)
    if sea_level is not None:
        water |= (roles == np.uint8(Role.AIR)) & (types & DRY_AIR == 0) & (z <= sea_level)
    return water


def spread(starts: NDArray[np.integer], lengths: NDArray[np.integer]) -> NDArray[np.int64]:
    """The indices of some runs of blocks: range(start, start + length) for each pair, joined."""
    before = np.cumsum(lengths, dtype=np.int64) - lengths
    numbers: NDArray[np.int64] = np.repeat(starts - before, lengths)
    numbers += np.arange(len(numbers))
    return numbers
