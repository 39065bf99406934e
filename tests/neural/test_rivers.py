"""`rivers` on made-up worlds, in this process."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest

from benchmarks import river_measures as measures
from tests.neural import scenes
from tests.neural.scenes import AIR, GRASS, LEAVES, ROCK, ROOF, WATER, WOOD
from tests.neural.test_mountains import MODEL, SNOW, blocks_of, cut, hills, joined
from tgen.errors import InputError
from tgen.neural.catalog import ERODE, ModelFile
from tgen.neural.mountains.processor import Mountains
from tgen.neural.post import PostProcessor
from tgen.neural.rivers import Climate
from tgen.neural.rivers.processor import Rivers
from tgen.terrain.blocks import DRY_AIR
from tgen.terrain.palette import Kind, Palette, Role
from tgen.terrain.voxel_chunk import VoxelChunk


def rivers(chunks, places=None, **options):
    return scenes.process(MODEL, chunks, places, partial(Rivers, strength=1, **options))


def rows_of(chunks):
    xs, ys = (sorted({place[axis] for place in chunks}) for axis in (0, 1))
    return [[chunks[x, y] for x in xs] for y in ys]


def grid(heights, size):
    return cut(heights.astype(np.int32), blocks_of(np.full(heights.shape, GRASS)), size)


def judged(raw, after):
    level, old = measures.levels(rows_of(after)), measures.levels(rows_of(raw))
    # A lake's shore may cut off a puddle, which is no river.
    is_wet = ~np.isnan(level)
    is_long = [np.all([np.roll(is_wet, by, axis) for by in range(3)], axis=0) for axis in (0, 1)]
    is_puddle = is_wet & ~measures.reached(0 * level, np.any(is_long, axis=0))
    network = measures.network(np.where(is_puddle, np.nan, level), old)
    assert network.length > 150 and is_puddle.sum() < 10
    assert (network.reaching, network.uphill) == (network.length, 0)
    assert measures.leaks(rows_of(after), level, old) == 0
    return np.where(np.isnan(old), level, np.nan)


@pytest.mark.thorough
def test_rivers_cross_the_borders_of_basins_and_regions_without_a_seam():
    heights = hills(768, slope=0.9)
    raw = grid(heights, 96)
    parts, whole = rivers(raw), rivers(grid(heights, 768), region=1024)
    level = judged(raw, parts)
    for border in (256, 512):
        assert (level[border - 1] == level[border]).any()
    assert np.array_equal(measures.levels(rows_of(parts)), measures.levels(rows_of(whole)), True)
    for name in ("ground", "flow", "wear", "deposit"):
        assert np.array_equal(joined(parts, lambda c, n=name: c.layer(n)), whole[0, 0].layer(name))

    flow, is_wet = whole[0, 0].layer("flow"), ~np.isnan(level)
    wet_around = sum(np.roll(is_wet, by, axis) for by in range(-5, 6) for axis in (0, 1))
    small, large = (wet_around[is_wet & (flow // 16 == power)].mean() for power in (12, 15))
    assert large > 1.2 * small


def test_the_measures_notice_a_broken_river_and_a_leak():
    dry = np.full((60, 60), np.nan)
    level = dry.copy()
    level[19:22, 10:] = 50 - np.arange(50) // 5
    assert measures.network(level, dry).reaching == measures.network(level, dry).length > 40
    level[19:22, 40] += 3
    assert measures.network(level, dry).uphill > 25
    level[19:22, 40] = np.nan
    assert measures.network(level, dry).reaching < 20

    scene = scenes.land(np.full((8, 8), 10))
    scene[4, 4, 10] = WATER
    rows = rows_of(scenes.to_chunks(scene, 8))
    assert measures.leaks(rows, measures.levels(rows), dry[:8, :8]) == 4


def test_a_crater_becomes_one_level_lake_with_an_outlet():
    distance = np.hypot(*np.indices((256, 256)) - 128.0)
    raw = grid(np.rint(np.interp(distance, [0, 30, 70, 130], [25, 28, 85, -5])), 256)
    level = measures.levels(rows_of(after := rivers(raw)))
    assert len(np.unique(level[distance < 25])) == 1 and level[128, 128] > 40
    from_sea = measures.reached(level, level == 1)
    assert from_sea[128, 128] and after[0, 0].count[128, 128] > 10


@pytest.mark.thorough
def test_the_amount_of_water():
    raw = grid(hills(256) + 60, 256)
    none, usual, much = (
        (rivers(raw, climate=Climate(water))[0, 0].count > 1).sum() for water in (0, 1, 3)
    )
    assert none == 0 and 200 < usual < much / 1.5


@cache
def wooded():
    """A valley under a slope, with trees all over it, a cave and a house in its floor."""
    y, x = np.indices((256, 256))
    scene = scenes.land(hills(256, slope=0.3) // 2 + 18 + abs(x - 128) // 4 + y // 10, depth=128)
    heights = scenes.ground_height(scene)
    scene[60:66, 60:200, 6:10] = AIR
    scene[180:188, 124:132, heights[184, 128] + 9] = ROOF
    tree = np.zeros((7, 7, 9), np.uint8)
    tree[..., 6:], tree[3, 3, :7] = LEAVES, WOOD
    for j, i in np.ndindex(28, 28):
        j, i = 9 * j + 4, 9 * i + 4
        box = scene[j - 3 : j + 4, i - 3 : i + 4, heights[j, i] :][..., :9]
        if abs(j - 184) > 12 or abs(i - 128) > 12:
            np.copyto(box, tree, where=box == AIR)
    raw = scenes.to_chunks(scene, 64)
    return scene, raw, rivers(raw, climate=Climate(2, snow=62))


def test_no_plant_stands_in_water_or_on_new_snow_and_none_is_cut_in_half():
    before, raw, chunks = wooded()
    is_wet, after = ~np.isnan(judged(raw, chunks)), scenes.to_scene(chunks, 128)
    ground = scenes.ground_height(after)
    top, over = (np.take_along_axis(after, ground[..., None] + n, 2)[..., 0] for n in (-1, 0))
    trunks, old_trunks = (over == WOOD), (before == WOOD).any(axis=2)
    assert (old_trunks & is_wet).sum() > 5 and (old_trunks & (top == SNOW)).sum() > 20
    assert not (trunks & (is_wet | (top == SNOW))).any() and trunks.sum() > 200
    assert not (trunks & (ground > 75)).any()
    assert not scenes.floating(after).any()
    assert not (np.isin(after[..., 1:], (WOOD, LEAVES)) & (after[..., :-1] == WATER)).any()
    assert (after == LEAVES).sum() > 0.97 * trunks.sum() * (7 * 7 * 3 - 1)


def test_caves_and_houses_stay_dry():
    before, _, chunks = wooded()
    after, house = scenes.to_scene(chunks, 128), np.s_[178:190, 122:134]
    assert np.array_equal(after[house], before[house])
    assert (after[60:66, 60:200, 6:10] == AIR).all()
    assert np.isin(after[60:66, 60:200, 10:14], (ROCK, scenes.SOIL, GRASS, SNOW)).all()


def test_a_caves_mouth_keeps_its_bare_rock():
    y, x = np.indices((256, 256))
    is_mouth = np.hypot(x - 128, y - 128) < 14
    heights = hills(256, slope=0.5) // 2 + 30 + x // 8 - 6 * is_mouth
    raw = cut(heights.astype(np.int32), blocks_of(np.where(is_mouth, ROCK, GRASS)), 256)
    old, new = scenes.process(MODEL, raw, processor=partial(Mountains, strength=1)), rivers(raw)
    assert (scenes.to_scene(old, 128)[is_mouth] == GRASS).any()
    assert not (scenes.to_scene(new, 128)[is_mouth] == GRASS).any()


@pytest.mark.thorough
@pytest.mark.parametrize("liquids", [(), ("lava", "water_flowing", "water_source")])
def test_voxels_get_their_own_water_or_are_given_some(liquids):
    kinds = [Kind(0, "air", role=Role.AIR), Kind(1, "stone")]
    kinds += [Kind(2 + n, name, role=Role.WATER) for n, name in enumerate(liquids)]
    voxels = (np.arange(128)[:, None, None] < hills(256) // 2 + 30).astype(np.uint16)
    raw = {(0, 0): VoxelChunk(x=0, y=0, voxels=voxels, palette=Palette(tuple(kinds)))}
    after = rivers(raw, climate=Climate(2))
    judged(raw, after)
    names = {after[0, 0].palette[each].name for each in np.unique(after[0, 0].voxels).tolist()}
    assert names == {"air", "stone", "water_source" if liquids else "water"}


def test_controls_have_one_spelling_and_a_key_each():
    of = partial(PostProcessor.of, "rivers", ModelFile(ERODE, b""))
    assert of("Snow=+90 : .50,water=2.0").name == "rivers:0.5,water=2,snow=90"
    assert of("1,water=1").name == "rivers" and of("1").fingerprint == of(None).fingerprint
    assert len({of(text).fingerprint for text in (None, "2", "water=2", "snow=2")}) == 4
    for text in ("", "3", "water=5", "water=", "snow=1.5", "rain=1", "1,1"):
        with pytest.raises(InputError, match="as in rivers:"):
            of(text)


def test_a_dry_pit_below_the_seas_level_is_no_sea():
    y, x = np.indices((256, 256))
    scene = scenes.land(18 + abs(x - 128) // 4 + y // 20)
    is_pit = np.hypot(x - 128, y - 100) < 7
    scene[is_pit, 5:] = AIR
    scene[is_pit, 5:14] = DRY_AIR
    raw = {at: replace(c, sea_level=10) for at, c in scenes.to_chunks(scene, 256).items()}
    level = judged(raw, rivers(raw))
    assert np.isnan(level[is_pit]).all() and not np.isnan(level[0]).all()
