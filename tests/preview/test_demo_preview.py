"""The demo's preview, against its chunks."""

import numpy as np
import pytest

from tests.preview.profiles import HOME, SEED
from tgen.generator import Generator, load_profile
from tgen.render.picture import top_view
from tgen.terrain import BlockType

# From docs/demo.md.
PLACES = {
    "village": (32803, 32803),
    "pyramid": (32805, 32804),
    "lake": (32804, 32800),
    "tower": (32801, 32801),
    "stone circle": (32807, 32801),
    "lighthouse": (32796, 32805),
    "cabin": (32795, 32802),
}


@pytest.fixture(scope="module")
def demo():
    with Generator(load_profile("demo"), SEED) as generator:
        yield generator


def both(demo, x, y):
    """A chunk from above and its preview, at the columns that a chunk does not interpolate."""
    chunk = demo.chunk(x, y)
    return chunk, top_view(chunk)[::2, ::2], demo.preview(x * 256, y * 256, 2, 128)


def names(preview, layer):
    layer = preview.layers[layer]
    return np.array([kind.name for kind in layer.categories.kinds])[layer.values]


@pytest.mark.parametrize("place", [PLACES["village"], PLACES["lake"], (0, 0), (65535, 65535)])
def test_ground_and_water_are_the_chunks(demo, place):
    chunk, view, preview = both(demo, *place)
    # Walls and the mouths of caves make the rest.
    assert (preview.ground == chunk.ground[::2, ::2]).mean() > 0.96
    assert (preview.water_depth == view["depth"]).mean() > 0.99


def test_colours_are_the_chunks_where_nothing_grows(demo):
    _, view, preview = both(demo, 32801, 32799)
    sand = view["type"] == BlockType.SAND
    assert sand.mean() > 0.5
    assert (preview.colours == view["colour"]).all(axis=-1)[sand].mean() > 0.95
    assert (names(preview, "biome")[sand] == "desert").mean() > 0.9


def test_water_is_sea_lake_or_river(demo):
    seen = set()
    for place in (PLACES["village"], PLACES["lake"]):
        chunk, view, preview = both(demo, *place)
        # The sea is the water that a chunk does not store, and only lakes lie above it.
        stored = chunk.height_of(chunk.ids == BlockType.WATER)[::2, ::2] > view["height"]
        high = view["height"] + view["depth"] > 1
        expected = np.select([view["depth"] == 0, high, stored], ["none", "lake", "river"], "sea")
        assert (names(preview, "water") == expected).mean() > 0.99
        seen |= set(names(preview, "water").ravel())
    assert seen == {"none", "sea", "lake", "river"}


@pytest.mark.parametrize("name", PLACES)
def test_each_landmark_stands_on_its_building_or_water(demo, name):
    x, y = PLACES[name]
    [landmark] = [each for each in demo.landmarks(x * 256, y * 256, 256, 256) if each.name == name]
    view = top_view(demo.chunk(x, y))
    i, j = landmark.x % 256, landmark.y % 256
    if name == "lake":
        assert view["height"][j, i] + view["depth"][j, i] == landmark.z > view["height"][j, i]
    else:
        near = view[max(j - 12, 0) : j + 13, max(i - 12, 0) : i + 13]
        assert (near["height"][near["type"] == BlockType.ROOF] > landmark.z).any()


def test_engines_agree(demo, engine):
    with Generator(load_profile("demo"), SEED, engine=engine) as other:
        ours, theirs = (each.preview(HOME, HOME, 48, 20, landmarks=True) for each in (demo, other))
    assert ours.landmarks == theirs.landmarks != ()
    assert np.array_equal(ours.ground, theirs.ground)
    assert np.array_equal(ours.colours, theirs.colours)


def test_a_preview_and_a_chunk_leave_no_trace_in_each_other(demo):
    chunk, preview = demo.chunk(32803, 32803), demo.preview(HOME, HOME, 8, 32)
    assert demo.chunk(32803, 32803) == chunk
    assert np.array_equal(demo.preview(HOME, HOME, 8, 32).colours, preview.colours)


def test_the_ground_under_a_village_has_no_pillars_and_no_pits(demo):
    chunk = demo.chunk(*PLACES["village"])
    natural = demo.preview(HOME, HOME, 1, 256).ground
    is_built_on = chunk.height_of(chunk.ids == BlockType.ROOF) > chunk.bottom
    is_built_on &= chunk.height_of(chunk.ids == BlockType.WATER) == chunk.bottom  # but the well
    assert is_built_on.sum() > 1000
    assert np.abs(chunk.ground - natural)[is_built_on].max() <= 1
