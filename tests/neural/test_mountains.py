"""`mountains` on made-up worlds, in this process."""

from functools import cache, partial

import numpy as np
import pytest

from tests.neural import scenes
from tests.neural.scenes import AIR, GRASS, LEAVES, ROCK, ROOF, WATER, WOOD
from tgen.errors import LimitError
from tgen.neural.catalog import ERODE
from tgen.neural.model import Model
from tgen.neural.mountains.drainage import flood
from tgen.neural.mountains.processor import Mountains
from tgen.neural.synthetic import synthetic_terrain
from tgen.neural.tile_grid import TileGrid
from tgen.terrain import Chunk
from tgen.terrain.height_blocks import blocks_by_height
from tgen.terrain.palette import Kind, Palette, Role
from tgen.terrain.voxel_chunk import VoxelChunk

SAND, SNOW = 9, 10
MODEL = Model(ERODE)


def hills(side, seed=1, slope=0.6):
    heights = synthetic_terrain(side, seed, slope).astype(np.int32)
    return heights - int(np.percentile(heights, 8))


def blocks_of(types):
    """Each type in a colour of its own."""
    return np.stack([types * 20, types * 10, 255 - types, types], -1).astype(np.uint8)


def cut(heights, blocks, size, first=0, **fields):
    chunks = {}
    for j, i in np.ndindex(len(heights) // size, heights.shape[1] // size):
        part = np.s_[j * size : (j + 1) * size, i * size : (i + 1) * size]
        chunks[first + i, first + j] = Chunk(
            x=first + i,
            y=first + j,
            bottom=heights[part] - 1,
            count=np.ones((size, size), np.int32),
            blocks=blocks[part].reshape(-1, 4),
            **fields,
        )
    return chunks


def mountains(chunks, strength=1, **options):
    return scenes.process(MODEL, chunks, processor=partial(Mountains, strength=strength, **options))


def joined(chunks, pick):
    xs, ys = (sorted({place[axis] for place in chunks}) for axis in (0, 1))
    return np.vstack([np.hstack([pick(chunks[x, y]) for x in xs]) for y in ys])


def maps_of(chunks):
    maps = {n: joined(chunks, lambda c, n=n: c.layer(n)) for n in ("ground", *chunks[0, 0].layers)}
    return maps | {"blocks": joined(chunks, lambda c: c.blocks.reshape(c.size, c.size, 4))}


def shaped(heights, types=GRASS, strength=1, **fields):
    blocks = blocks_of(np.broadcast_to(types, heights.shape))
    return maps_of(
        mountains(cut(heights.astype(np.int32), blocks, len(heights), **fields), strength)
    )


def in_hollows(heights):
    maps = heights[None].astype(np.float32)
    return (flood(maps, maps < 1, 0 * maps) > maps)[0] & (heights >= 1)


def slope_of(heights):
    return np.hypot(
        *(sum(np.roll(g, n, a) for n in (-1, 0, 1)) / 3 for a, g in enumerate(np.gradient(heights)))
    )


@cache
def alps():
    """Raw heights, and the maps after. Snow lies above 90, and there is no rock."""
    dome = np.interp(np.hypot(*np.indices((512, 512)) - 256.0), [40, 200], [110, 0])
    heights = hills(512, seed=2, slope=0.9) + dome.astype(np.int32)
    return heights, shaped(heights, np.select([heights < 4, heights > 90], [SAND, SNOW], GRASS))


def test_chunks_of_any_size_equal_the_whole_area():
    heights = hills(768, slope=0.9)
    blocks = blocks_of(np.select([heights > 90, heights > 60], [SNOW, ROCK], GRASS))
    blocks[..., 1] = np.indices(heights.shape).sum(axis=0) // 8  # so that swatches differ
    whole = maps_of(mountains(cut(heights, blocks, 768), region=1024))
    parts = maps_of(mountains(cut(heights, blocks, 96)))
    assert (whole["ground"] != heights).mean() > 0.5 and (whole["blocks"] != blocks).any()
    for name in ("ground", "blocks", "flow", "wear", "deposit"):
        assert np.array_equal(parts[name], whole[name]), name


def test_valleys_drain_and_summits_stay():
    heights, after = alps()
    assert in_hollows(heights).mean() > 0.02
    assert in_hollows(after["ground"]).sum() < 0.1 * in_hollows(heights).sum()
    assert 0.95 <= after["ground"].max() / heights.max() <= 1.05
    assert np.array_equal(after["ground"][heights < 1], heights[heights < 1])
    assert (after["ground"][heights >= 1] >= 1).all()


def test_a_crater_between_four_windows_gets_an_outlet():
    distance = np.hypot(*np.indices((512, 512)) - 256.0)
    heights = np.rint(np.interp(distance, [0, 30, 80, 240], [35, 38, 90, -5])).astype(np.int32)
    assert in_hollows(heights).sum() > 15_000
    after = shaped(heights)["ground"]
    assert in_hollows(after).sum() < 1_500 and after.max() > 85


def test_layers_follow_the_land():
    heights, after = alps()
    ground, flow, wear, deposit = (after[n] for n in ("ground", "flow", "wear", "deposit"))
    sunk = ground <= heights
    assert np.array_equal((heights - wear + deposit)[sunk], ground[sunk])
    far = sum(np.roll(ground, by, axis) for by in (-12, 12) for axis in (0, 1)) / 4
    in_valley, on_ridge = ((side * (far - ground) > 4) & (heights > 10) for side in (1, -1))
    assert np.median(flow[in_valley]) > np.median(flow[on_ridge]) + 3 * 16  # 8 times the water
    assert deposit[flow > 180].mean() > 0.5 > 5 * deposit[on_ridge].mean()


def test_paint_follows_the_new_slope_and_height():
    heights, after = alps()
    ground, types, slope = after["ground"], after["blocks"][..., 3], slope_of(after["ground"])
    for material, where in (
        (ROCK, (slope > 2.4) & (ground > 20)),
        (SNOW, (slope < 0.8) & (ground > 100)),
        (GRASS, (slope < 0.5) & (ground > 12) & (ground < 50)),
    ):
        assert where.sum() > 100 and (types[where] == material).mean() > 0.9
    assert ((heights > 90) & (types == GRASS)).any() and ((heights < 90) & (types == SNOW)).any()
    # The world's own blocks, and for the rock that it never shows, what lies under its columns.
    used = {tuple(block) for block in after["blocks"][::2, ::2].reshape(-1, 4).tolist()}
    own = {tuple(block) for block in blocks_of(np.array([GRASS, SAND, SNOW])).tolist()}
    assert used == own | {(125, 122, 118, ROCK)}


def test_scree_lies_under_a_cliff_and_not_over_it():
    x = np.indices((256, 256))[1]
    after = shaped(np.interp(x, [0, 110, 130, 255], [150, 140, 70, 10]))
    is_loose = (after["blocks"][..., 3] == ROCK) & (slope_of(after["ground"]) < 0.9)
    assert is_loose[after["ground"] < 90].sum() > 100 + 3 * is_loose[after["ground"] > 125].sum()


@pytest.mark.parametrize("land", ["plain", "dunes"])
def test_plains_and_dunes_stay_as_they_are(land):
    y, x = np.indices((256, 256))
    waves = np.abs(np.sin(x / 20 + np.sin(y / 30)))
    heights, type_ = (10 + 5 * waves, GRASS) if land == "plain" else (10 + 30 * waves, SAND)
    after = shaped(heights, type_, strength=2)
    assert np.array_equal(after["ground"], heights.astype(np.int32))
    assert (after["blocks"][..., 3] == type_).all() and not after["wear"].any()


def test_strength_turns_it_up_and_down():
    heights = hills(256) + 80
    weak, usual, strong = (
        (shaped(heights, strength=s)["ground"] - heights).std() for s in (0.1, 1, 2)
    )
    assert 3 * weak < usual < strong / 1.2


def test_a_world_with_no_sea_is_shaped_alike_at_any_altitude():
    heights = hills(256)
    low, high = (shaped(heights + up, sea_level=None)["ground"] - up for up in (-3000, 30_000))
    assert (low - heights).std() > 3 and np.abs(low - high).mean() < 0.3


def test_the_sheerest_land_moves_no_more_than_the_limit():
    heights = hills(128, slope=5000).clip(-1_000_000, 1_000_000)
    assert 0 < np.abs(shaped(heights)["ground"] - heights).max() <= 200


def test_a_grid_takes_the_colours_of_its_new_heights():
    heights, _ = alps()
    raw = cut(heights, blocks_by_height(heights, 0), 512, values=heights)
    after = maps_of(mountains(raw))
    ramp = blocks_by_height(np.arange(-64, 256), 0).view(np.uint32)
    assert np.isin(after["blocks"].view(np.uint32), ramp).all()
    types, slope = after["blocks"][..., 3], slope_of(after["ground"])
    middling = (after["ground"] > 40) & (after["ground"] < 65)
    assert (types[middling & (slope > 2)] == ROCK).mean() > 0.9
    assert (types[middling & (after["flow"] > 160) & (slope < 1)] == GRASS).mean() > 0.9


def test_a_grid_that_is_coloured_by_a_layer_keeps_its_colours_but_on_cliffs():
    heights = alps()[0][128:384, :256].copy()
    blocks = blocks_by_height(heights, 0)
    blocks[..., :3] = np.where(np.arange(256)[:, None, None] < 128, 250, 30)
    after = maps_of(mountains(cut(heights, blocks, 256, values=heights)))["blocks"]
    is_new = (after != blocks).any(axis=2)
    assert is_new.any() and (after[is_new] == (125, 122, 118, ROCK)).all()


@cache
def busy_scene():
    """A wooded hillside with a lake, a tunnel and a house."""
    heights = hills(192, seed=3, slope=0.7)
    heights = np.minimum(heights - heights.min() + 14, 100)
    scene = scenes.land(heights, 160)
    scene[20:150, 60:66, 4:9] = AIR
    scene[120:130, 28:38] = scenes.land(np.full((10, 10), 8), 160)
    scene[120:130, 28:38, 8:12] = WATER
    scene[90:97, 93:100, 110] = ROOF
    for x, y in np.random.default_rng(3).integers(112, 184, (12, 2)):
        scenes.plant(scene, x, y, tall=16, radius=4, trunk=1 + y % 2)
    return scene


def test_water_caves_buildings_and_trees_keep_their_rules():
    scene = busy_scene()
    done = scenes.to_scene(mountains(scenes.to_chunks(scene, 48), 2), 160)
    change = scenes.ground_height(done) - scenes.ground_height(scene)
    assert change.min() < -10 and change.max() > 3
    assert np.array_equal(done == WATER, scene == WATER)
    assert not scenes.faces_between(done == WATER, done == AIR).any()
    caves, sky = scenes.caves_and_sky(done)
    assert np.array_equal(caves, scenes.caves_and_sky(scene)[0])
    assert not scenes.faces_between(caves, sky).any()
    for near_house in (np.s_[86:101, 93:100], np.s_[90:97, 89:104]):
        assert np.array_equal(done[near_house], scene[near_house])
    for kind in (WOOD, LEAVES):
        assert np.array_equal((done == kind).sum(axis=2), (scene == kind).sum(axis=2))
    assert not scenes.floating(done).any()


def test_a_tree_rises_with_the_sediment_round_it():
    distance = np.hypot(*np.indices((192, 192)) - 96.0)
    scene = scenes.land(np.interp(distance, [0, 8, 50], [20, 20, 70]))
    scenes.plant(scene, 96, 96)
    heights = scenes.ground_height(scenes.to_scene(mountains(scenes.to_chunks(scene, 96))))
    assert heights[96, 96] > 23 and np.ptp(heights[95:98, 95:98]) <= 1


def test_voxels_are_painted_in_their_palettes_own_ids():
    names = {-7: "Gravel", 300: "minecraft:stone", 2: "turf", 3: "bedrock", 4: "mossy dirt"}
    palette = Palette((Kind(0, "air", role=Role.AIR), *(Kind(*each) for each in names.items())))
    x = np.indices((192, 192))[1]
    below = (
        np.interp(x, [0, 80, 95, 191], [110, 100, 50, 10]).astype(int)
        - np.arange(112)[:, None, None]
    )
    voxels = np.select([below > 1, below > 0], [4, 2], 0).astype(np.int16)
    voxels[0] = 3
    raw = VoxelChunk(x=0, y=0, voxels=voxels, palette=palette)
    done = mountains({(0, 0): raw})[0, 0]
    top = np.take_along_axis(done.voxels, done.ground[None] - 1, axis=0)[0]
    assert set(np.unique(top)) == {-7, 2, 300} and (done.voxels[0] == 3).all()
    assert (top[slope_of(done.ground) > 2.4] == 300).all()


def test_chunks_too_small_are_refused_unless_the_world_is_small():
    with pytest.raises(LimitError, match=r"8 columns a side.* 36,864 raw chunks.*use erode"):
        Mountains(TileGrid(8, (0, 0, 999, 999)), 1)
    assert len(Mountains(TileGrid(8, (0, 0, 9, 9)), 1).needs(0, 0)) == 1 + 6 * 6
