"""Small areas, and the block that each game must have at each place in them."""

import numpy as np

from tests.layouts import world
from tests.terrain.samples import feed_of, rugged
from tgen.export import Feed
from tgen.terrain.areas import Listed

WATER, ROCK = "water", "rock"
GAMES = ("minecraft", "luanti")
# A kind of block, and what it must become in each of GAMES. Those of RUGGED_TABLE are asked for.
RUGGED = {
    WATER: ("water", "default:water_source"),
    ROCK: ("stone", "default:stone"),
    1: ("gold_block", "default:mese"),
    3: ("clay", "default:clay"),
    4: ("grass_block", "default:dirt_with_grass"),
    6: ("bricks", "default:brick"),
    8: ("jungle_leaves", "default:jungleleaves"),
}
RUGGED_TABLE = {g: {str(k): RUGGED[k][n] for k in (1, 6, 8)} for n, g in enumerate(GAMES)}
VOXELS = {
    ROCK: ("stone", "default:stone"),
    world.STONE: ("stone", "default:stone"),
    world.GRASS: ("grass_block", "default:dirt_with_grass"),
    world.SAND: ("sand", "default:sand"),
    world.BEDROCK: ("bedrock", "default:obsidian"),
    world.WATER: ("water", "default:water_source"),
    world.LAVA: ("lava", "default:lava_source"),
    world.WOOD: ("oak_log", "default:tree"),
    world.LEAVES: ("spruce_leaves", "default:pine_needles"),
    world.PLANKS: ("oak_planks", "default:wood"),
    world.ORE: ("iron_ore", "default:stone_with_iron"),
}
VOXEL_TABLE = {game: {"99": VOXELS[world.ORE][n]} for n, game in enumerate(GAMES)}


def rugged_scene(places):
    def blocks(floor):
        found = {}
        for chunk in (rugged(*place) for place in places):
            stored = iter(chunk.blocks[:, 3].tolist())
            for j, i in np.ndindex(6, 6):
                bottom, count = chunk.bottom.item(j, i), chunk.count.item(j, i)
                for z in range(floor, max(bottom + count, 1)):
                    kind = next(stored) if bottom <= z < bottom + count else 0
                    is_water = kind == 2 or (kind % 32 == 0 and z <= 0 and kind != 0x40)
                    if what := ROCK if z < bottom else WATER if is_water else kind % 32:
                        found[6 * chunk.x + i, 6 * chunk.y + j, z] = RUGGED[what]
        return found

    return feed_of(rugged, 6), Listed(places), RUGGED_TABLE, blocks


def voxel_scene():
    """Across both axes of the world, with a lake, a tunnel, trees and a hut."""
    places = [(-1, -1), (0, 0), (-1, 0)]
    chunks = dict(zip(places, world.chunks(world.VOXELS, *places), strict=True))

    def blocks(floor):
        found = {}
        for x, y in places:
            ids = world.voxels(32 * x, 32 * y, 32)
            for z, j, i in np.argwhere(ids).tolist():
                found[32 * x + i, 32 * y + j, z] = VOXELS[ids[z, j, i]]
            for z, j, i in np.ndindex(-floor, 32, 32):
                found[32 * x + i, 32 * y + j, -1 - z] = VOXELS[ROCK]
        assert {VOXELS[n] for n in (world.WATER, world.WOOD, world.PLANKS)} < {*found.values()}
        return found

    feed = Feed(lambda places: map(chunks.get, places), 32, (-9, -9, 9, 9))
    return feed, Listed(places), VOXEL_TABLE, blocks
