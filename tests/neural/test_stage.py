import functools

import numpy as np
import pytest

from tests.neural import models, scenes
from tests.neural.scenes import AIR, GRASS, LAKE_BED, LEAVES, ROCK, ROOF, SOIL, WATER, WOOD
from tgen.cubeworld.entities import Item, Spawn, StaticObject
from tgen.neural.catalog import ERODE
from tgen.neural.ground import read_ground
from tgen.neural.model import Model
from tgen.neural.synthetic import synthetic_terrain
from tgen.terrain import Chunk

SIDE = 96
Y, X = np.indices((SIDE, SIDE))
SLOPE = 25 + X // 3 + Y // 8


@pytest.fixture(scope="module")
def erode():
    return Model(ERODE)


@pytest.fixture(scope="module")
def rough(tmp_path_factory):
    """Far harsher than erosion: neighbouring columns move by very different amounts."""
    path = tmp_path_factory.mktemp("models") / "rough.onnx"
    return Model(models.by_height(path, [-12, -3, -9, 3, -15, -6, 0]))


def after(model, scene, size=32):
    return scenes.to_scene(scenes.process(model, scenes.to_chunks(scene, size)))


@functools.cache
def busy_scene():
    """Hills with a dense wood, bushes, a lake, a cave and a house, all across chunk borders."""
    random = np.random.default_rng(3)
    hills = synthetic_terrain(SIDE, seed=2, slope=0.5)
    scene = scenes.land(np.minimum(hills - hills.min() + 12, 60))
    scene[20:44, 60:70, 4:9] = AIR
    scene[60:68, 28:36, :] = scenes.land(np.full((8, 8), 6))
    scene[60:68, 28:36, 6:10] = WATER
    scene[4:9, 29:35, 61] = ROOF
    for x, y in random.integers(1, SIDE - 2, (60, 2)):
        if not (25 < x < 38 and (57 < y < 70 or y < 11)):
            tall, radius = (0, 2) if x % 4 == 0 else (random.integers(7, 14), random.integers(3, 7))
            scenes.plant(scene, x, y, tall, radius, trunk=1 + y % 2)
    return scene


def test_ground_is_found_under_trees_water_and_roofs():
    scene = busy_scene()
    ground = read_ground(scenes.to_chunks(scene, SIDE)[0, 0])
    assert np.array_equal(ground.height, scenes.ground_height(scene))


@pytest.mark.parametrize("size", [48, 32, 6])
def test_chunk_by_chunk_equals_the_whole_area(erode, rough, size):
    scene = busy_scene()
    for model in (erode, rough):
        whole = after(model, scene, SIDE)
        assert (whole != scene).any(axis=2).mean() > 0.3
        places = [(0, 0), (5, 5), (10, 3), (15, 9)] if size == 6 else None
        for (x, y), chunk in scenes.process(model, scenes.to_chunks(scene, size), places).items():
            part = whole[y * size : (y + 1) * size, x * size : (x + 1) * size]
            assert np.array_equal(scenes.to_scene({(x, y): chunk}), part)


def test_open_land_takes_the_models_change_with_the_edge_repeated(erode):
    heights = synthetic_terrain(SIDE, seed=4, slope=0.6)
    heights += 50 - heights.min()
    change = erode.predict(np.pad(heights, erode.halo, mode="edge")[None])[0]
    done = scenes.process(erode, scenes.to_chunks(scenes.land(heights, 160), 32))
    expected = scenes.land(heights + np.rint(change), 160)
    assert change.min() < -4
    assert np.array_equal(scenes.to_scene(done, 160), expected)


@pytest.mark.parametrize(("x", "y", "trunk"), [(31, 32, 1), (63, 63, 2), (27, 50, 3), (0, 95, 1)])
def test_a_tree_moves_as_one_piece_and_stands_on_the_ground(rough, x, y, trunk):
    scene = scenes.land(SLOPE)
    scenes.plant(scene, x, y, tall=20, radius=9, trunk=trunk)
    done = after(rough, scene)
    for kind in (WOOD, LEAVES):
        (moved,) = np.unique(np.argwhere(done == kind) - np.argwhere(scene == kind), axis=0)
        assert moved[2] < 0 or trunk > 1
    under_wood = done[:, :, :-1][(done[:, :, 1:] == WOOD) & (done[:, :, :-1] != WOOD)]
    assert list(under_wood) == [GRASS] * trunk**2


def test_a_bush_under_a_crown_follows_its_own_ground(rough):
    scene = scenes.land(SLOPE)
    scenes.plant(scene, 30, 40, tall=16, radius=7)
    scene[40, 34, SLOPE[40, 34]] = LEAVES
    done = after(rough, scene)
    heights = scenes.ground_height(done)
    assert heights[40, 34] - SLOPE[40, 34] != heights[40, 30] - SLOPE[40, 30]
    assert done[40, 34, heights[40, 34]] == LEAVES
    assert not scenes.floating(done).any()


def test_a_dense_wood_keeps_every_block_and_nothing_floats(erode):
    scene = busy_scene()
    done = after(erode, scene)
    for kind in (WOOD, LEAVES):
        assert np.array_equal((done == kind).sum(axis=2), (scene == kind).sum(axis=2))
    assert scenes.floating(done).sum() == scenes.floating(scene).sum() == 0


def test_a_lake_keeps_its_level_and_its_banks(rough):
    scene = scenes.land(np.where(np.hypot(X - 32, Y - 32) < 10, 35, 42))
    scene[:, :, :42][scene[:, :, :42] == AIR] = WATER
    done = after(rough, scene)
    assert np.array_equal(done == WATER, scene == WATER)
    assert not scenes.faces_between(done == WATER, done == AIR).any()
    assert scenes.ground_height(done)[90, 90] == 30


def test_a_lakes_bed_is_ground_like_any_other(rough):
    grassy = busy_scene()
    bedded = np.where(grassy == GRASS, np.uint8(LAKE_BED), grassy)
    ground = read_ground(scenes.to_chunks(bedded, SIDE)[0, 0])
    assert np.array_equal(ground.height, scenes.ground_height(bedded))
    assert np.array_equal(after(rough, bedded) == LAKE_BED, after(rough, grassy) == GRASS)


def test_the_coast_stays_where_it_is(tmp_path):
    sink = Model(
        models.write(tmp_path / "m.onnx", [models.node("Sub", "low h", "change")], {"low": -9.0})
    )
    heights = (X // 2 - 12).astype(np.int32)
    blocks = np.full((SIDE * SIDE, 4), GRASS, np.uint8)
    chunk = Chunk(x=0, y=0, bottom=heights - 1, count=np.ones_like(heights), blocks=blocks)
    done = scenes.process(sink, {(0, 0): chunk})[0, 0]
    assert np.array_equal(done.height[heights <= 0], heights[heights <= 0])
    assert (done.height[heights > 0] >= 1).all()
    assert (done.height[:, -1] == 1).all()


def test_caves_stay_in_place_and_closed(rough):
    scene = scenes.land(SLOPE)
    for x in range(10, 90):
        roof = SLOPE[62, x] - 4 - x % 17
        scene[62:66, x, roof - 3 : roof] = AIR
        scene[63:65, x, 3:5] = AIR
    done = after(rough, scene)
    caves, sky = scenes.caves_and_sky(done)
    assert np.array_equal(caves, scenes.caves_and_sky(scene)[0])
    assert not scenes.faces_between(caves, sky).any()
    heights = scenes.ground_height(done)
    moved = (heights - SLOPE)[62:66, 10:90]
    assert moved.min() < -3 and moved.max() > 0
    top = np.take_along_axis(done, heights[:, :, None] - np.array([1, 2, 3]), axis=2)
    assert (top == [GRASS, SOIL, SOIL]).all()


def test_rising_ground_does_not_fill_a_caves_mouth(rough):
    scene = scenes.land(np.where(X < 48, 24, 40))  # the model raises land of height 24
    scene[30:34, 48:70, 24:27] = AIR
    done = after(rough, scene)
    assert scenes.ground_height(done)[90, 10] == 27
    assert (done[30:34, 45:70, 24:27] == AIR).all()


def test_a_building_is_untouched_and_its_edge_is_soft(rough):
    scene = scenes.land(np.full((SIDE, SIDE), 42))
    scene[27:37, 27:37, 42:47] = ROCK
    scene[28:36, 28:36, 42:47] = AIR
    scene[28:36, 28:36, 47] = ROOF
    scene[26, 30, 42:50] = WOOD
    done = after(rough, scene)
    assert np.array_equal(done[26:38, 26:38], scene[26:38, 26:38])
    outwards = scenes.ground_height(done)[32, 37:]
    assert (outwards[0], outwards[-1]) == (42, 30)
    assert set(np.diff(outwards)) <= {0, -1, -2}


def test_entities_ride_the_ground_unless_they_are_in_a_cave(rough):
    scene = scenes.land(np.full((SIDE, SIDE), 42))
    scene[50:55, 50:55, 5:9] = AIR

    def at(x, y, z):
        return tuple(int(value * 65536) for value in (x, y, z))

    chest = StaticObject(type=1, position=at(52, 52, 5), orientation=0, size=(1, 1, 1), closed=True)
    deer = Spawn(
        type=1,
        position=at(52.5, 52.5, 42),
        hostility=0,
        character_class=0,
        specialisation=0,
        level=1,
        yaw=0,
    )
    coin = Item(
        type=1,
        position=at(-3, 200, 42.25),
        sub_type=0,
        rarity=0,
        material=0,
        level=1,
        rotation=0,
        scale=1,
    )
    chunks = scenes.to_chunks(scene, SIDE, static_objects=(chest,), spawns=(deer,), items=(coin,))
    done = scenes.process(rough, chunks)[0, 0]
    assert done.static_objects == (chest,)
    assert done.spawns[0].position == at(52.5, 52.5, 30)
    assert done.items[0].position == at(-3, 200, 30.25)


def test_the_raw_chunks_are_left_alone(rough):
    chunks = scenes.to_chunks(busy_scene(), 48)
    scenes.process(rough, chunks)
    assert chunks == scenes.to_chunks(busy_scene(), 48)


def test_a_chunk_with_no_blocks(rough):
    bottom = np.full((4, 4), 42, np.int32)
    chunk = Chunk(x=0, y=0, bottom=bottom, count=0 * bottom, blocks=np.zeros((0, 4), np.uint8))
    assert (scenes.process(rough, {(0, 0): chunk})[0, 0].height == 30).all()


def test_a_model_of_fixed_size_serves_chunks_of_any_size(tmp_path):
    fixed = Model(models.blur(tmp_path / "fixed.onnx", halo=2, shape=(1, 1, 44, 44)))
    scene = busy_scene()
    expected = after(Model(models.blur(tmp_path / "open.onnx", halo=2)), scene, SIDE)
    for size in (24, SIDE):
        assert np.array_equal(after(fixed, scene, size), expected)
