"""Is the demo a sound world? These use the host build, which test_emulated.py ties to the PE."""

import numpy as np
import pytest

from tgen.terrain.blocks import DRY_AIR, TYPE_MASK, BlockType, is_solid, is_water

HOME = (32803, 32803)
# What docs/demo.md sends its reader to see.
LAKE, JUNGLE, CAVERN = (32804, 32800), (32808, 32802), (32805, 32803)
SUMMITS, SEA, DESERT = (32804, 32803), (32803, 32805), (32801, 32799)
TOWER, LIGHTHOUSE, PYRAMID = (32801, 32801), (32796, 32805), (32805, 32804)
CABIN, STONES = (32795, 32802), (32807, 32801)
CORNERS = [(0, 0), (65535, 0), (0, 65535), (65535, 65535)]
TOUR = [HOME, LAKE, JUNGLE, CAVERN, SUMMITS, DESERT, TOWER, LIGHTHOUSE, PYRAMID, CABIN, STONES]
FLOOR, CEILING = -64, 288


def voxels(chunk):
    """[y, x, z - FLOOR]: every block's type and flags."""
    z = np.arange(FLOOR, CEILING)
    kinds = (z < chunk.bottom[..., None]) * np.uint8(BlockType.ROCK)
    column = np.repeat(np.arange(chunk.count.size), chunk.count.ravel())
    level = np.arange(len(column)) + (chunk.bottom - chunk.start).ravel()[column] - FLOOR
    assert level.min() > 0
    kinds.reshape(-1, len(z))[column, level] = chunk.blocks[:, 3]
    return kinds


def columns(chunk, x, y):
    """All that the quarter of a chunk which starts at column (x, y) stores."""
    chosen = np.zeros_like(chunk.count, bool)
    chosen[y : y + 128, x : x + 128] = True
    blocks = chunk.blocks[np.repeat(chosen.ravel(), chunk.count.ravel())]
    return chunk.bottom[chosen], chunk.count[chosen], blocks


def count_of(chunk, kind):
    return np.count_nonzero(chunk.blocks[:, 3] & TYPE_MASK == kind)


def types_on_borders(chunk):
    """The types that cross the middle lines of a chunk."""
    kinds = voxels(chunk) & TYPE_MASK
    return {*kinds[127][kinds[127] == kinds[128]], *kinds[:, 127][kinds[:, 127] == kinds[:, 128]]}


@pytest.mark.parametrize(
    ("x", "y", "crossing"),
    [
        (32796, 32798, {BlockType.ROOF, BlockType.LEAVES}),
        (32805, 32804, {BlockType.ROOF, BlockType.SAND}),
        (32804, 32799, {BlockType.WATER}),
        (32807, 32801, {BlockType.LEAVES, BlockType.WOOD}),
        (0, 0, set()),
        (65534, 65534, set()),
    ],
)
def test_a_chunk_laid_across_four_others_matches_them_all(oracle, x, y, crossing):
    across = oracle(x + 0.5, y + 0.5)
    assert crossing <= types_on_borders(across)
    for i, j in [(0, 0), (1, 0), (0, 1), (1, 1)]:
        theirs = columns(oracle(x + i, y + j), 128 - 128 * i, 128 - 128 * j)
        np.testing.assert_equal(columns(across, 128 * i, 128 * j), theirs)


@pytest.mark.parametrize("place", [*TOUR, *CORNERS], ids=str)
def test_entities_stand_on_the_ground_and_water_is_held_in(oracle, place):
    chunk = oracle(*place)
    kinds = voxels(chunk)
    solid, water = is_solid(kinds), is_water(kinds, np.arange(FLOOR, CEILING))
    air = ~solid & ~water

    for entity in (*chunk.static_objects, *chunk.spawns, *chunk.items):
        x, y, z = np.array(entity.position) // 65536 - (256 * chunk.x, 256 * chunk.y, FLOOR)
        assert 0 <= x < 256 and 0 <= y < 256
        assert solid[y, x, z - 1] and air[y, x, z], entity

    assert not (water[..., 1:] & air[..., :-1]).any()
    for wet, dry in [(water, air), (water.swapaxes(0, 1), air.swapaxes(0, 1))]:
        assert not (wet[1:] & dry[:-1] | wet[:-1] & dry[1:]).any()


@pytest.mark.parametrize("corner", CORNERS, ids=str)
def test_the_corners_are_ordinary_terrain(oracle, corner):
    ground = oracle(*corner).height_of(np.isin(oracle(*corner).blocks[:, 3], (4, 6, 9, 10)))
    assert np.ptp(ground) > 2
    for axis in (0, 1):
        assert np.percentile(abs(np.diff(ground, axis=axis)), 99) <= 3


def test_the_first_chunk_has_a_bit_of_everything(oracle):
    home = oracle(*HOME)
    assert 0.05 < (home.height <= 0).mean() < 0.4
    assert home.height.max() > 100
    for kind in set(BlockType) - {BlockType.LAKE_BED, BlockType.LAVA_FLOOR}:
        assert count_of(home, kind) > 500, kind
    assert {"Door", "Bed", "Lantern"} <= {thing.type_name for thing in home.static_objects}
    assert any(spawn.type_name == "Villager" and spawn.name for spawn in home.spawns)
    assert home.items


def test_the_tour_shows_what_it_promises(oracle):
    assert oracle(*SEA).height.max() < 0
    assert oracle(*SUMMITS).height.max() > 160
    assert count_of(oracle(*DESERT), BlockType.SAND) > 100_000
    assert count_of(oracle(*JUNGLE), BlockType.LEAVES) > 256 * 256
    assert (voxels(oracle(*LAKE))[..., 5 - FLOOR :] == BlockType.WATER).sum() > 1000
    assert (oracle(*CAVERN).blocks[:, 3] == DRY_AIR).sum() > 1000
    for place in (TOWER, LIGHTHOUSE, PYRAMID, CABIN, STONES):
        assert count_of(oracle(*place), BlockType.ROOF) > 100
        assert oracle(*place).static_objects


@pytest.mark.parametrize("seed", [0, 1, 2**31, 2**32 - 1])
def test_other_seeds_give_land_without_overflow(oracle, seed):
    chunks = [oracle(x, 65535 - x, seed) for x in range(0, 65536, 13107)]
    assert any(chunk.height.max() > 10 and chunk.spawns for chunk in chunks)
