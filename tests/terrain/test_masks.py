"""What goes beside a heightmap for a game engine."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from tests.terrain.samples import boxed, feed_of, from_columns, hills
from tgen.errors import InputError
from tgen.export import export_area
from tgen.terrain.areas import Rect
from tgen.terrain.layers import Layer

GRASS, SAND, WATER, LEAVES, AIR = ((1, 2, 3, kind) for kind in (4, 9, 2, 8, 0))
SHORE = from_columns(
    [[(-4, [SAND]), (5, [GRASS, AIR, LEAVES])], [(5, [SAND, WATER, LEAVES]), (7, [])]]
)
ONE = Rect(0, 0, 0, 0)


def masks(folder, chunk, name="h.r16", **options):
    place = (chunk.x, chunk.y) * 2
    feed = feed_of(lambda *_: chunk, 2, place)
    written = export_area(feed, Rect(*place), folder / name, masks=True, **options)
    files = json.loads((folder / "h.json").read_text())["masks"]
    assert written[2:] == [folder / each for each in files.values()]
    del files["slope"]
    return {
        key: (np.asarray(Image.open(folder / file)) / 255).tolist() for key, file in files.items()
    }


def test_masks_show_what_lies_at_the_heightmaps_own_surface(tmp_path):
    assert masks(tmp_path, SHORE, layer="ground") == {
        "water": [[1, 0], [1, 0]],
        "rock": [[0, 0], [0, 1]],
        "grass": [[0, 1], [0, 0]],
        "sand": [[1, 0], [1, 0]],
    }
    found = masks(tmp_path, SHORE)
    assert (found["water"], found["leaves"]) == ([[1, 0], [0, 0]], [[0, 1], [1, 0]])


def test_masks_of_voxels_go_by_the_palettes_names(tmp_path):
    found = masks(tmp_path, boxed())
    assert (found["water"], found["type-5"]) == ([[1, 0], [1, 1]], [[0, 0], [1, 0]])
    assert (found["stone"], found["leaves"]) == ([[1, 0], [0, 1]], [[0, 1], [0, 0]])


def test_unitys_raw_starts_in_the_south_and_its_masks_in_the_north(tmp_path):
    grass = np.array(masks(tmp_path, SHORE, "h.raw", target="unity", layer="ground")["grass"])
    assert grass.shape == (33, 33) and grass[0, 1:].all() and grass.sum() == 32
    notes = json.loads((tmp_path / "h.json").read_text())
    heights = np.fromfile(tmp_path / "h.raw", "<u2").reshape(33, 33) * notes["scale"]
    assert (heights[-2:, :2] + notes["offset"]).tolist() == [[6, 7], [-3, 6]]


def test_a_mask_never_replaces_a_file_of_the_users(tmp_path):
    (tmp_path / "h.sand.png").write_text("mine")
    with pytest.raises(InputError, match=r"h\.sand\.png, which already holds"):
        masks(tmp_path, SHORE)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"h.sand.png": "mine"}


def test_an_export_takes_its_earlier_masks_away_and_nothing_else(tmp_path):
    (tmp_path / "h.mine.png").touch()
    assert "sand" in masks(tmp_path, SHORE, layer="ground")
    assert set(masks(tmp_path, from_columns([[(5, [GRASS])] * 2] * 2))) == {"water", "grass"}
    assert not (tmp_path / "h.sand.png").exists()
    export_area(feed_of(hills, 16), ONE, tmp_path / "h.r16")
    assert {path.name for path in tmp_path.iterdir()} == {"h.r16", "h.json", "h.mine.png"}
    assert "sand" in masks(tmp_path, SHORE, layer="ground")


def test_a_preset_tells_of_the_ground_layer_unless_a_layer_was_chosen(tmp_path):
    said = []
    feed = replace(feed_of(hills, 16), say=said.append)
    export_area(feed, ONE, tmp_path / "a.raw", target="unity", layer="height")
    assert said == []
    export_area(feed, ONE, tmp_path / "b.r16", target="unreal")
    assert "--layer ground" in said[0]
    notes = json.loads((tmp_path / "b.json").read_text())
    assert (notes["width"], notes["height"], notes["bbp"]) == (64, 64, 16)


FLOW = np.arange(400).reshape(20, 20).astype(np.uint8)


def eroded_feed():
    """A slope of 45°, with a forest on half of it."""
    slope = [[(x, [GRASS, *[LEAVES] * (y % 2)]) for x in range(20)] for y in range(20)]
    ranges = {"flow": (0.0, 255.0), "wear": (0.0, 51.0)}
    chunk = replace(from_columns(slope), layers={name: Layer(FLOW) for name in ranges})
    feed = feed_of(lambda *_: chunk, 20, (chunk.x, chunk.y) * 2)
    return replace(feed, layers=ranges, post_layers=ranges, is_raw=False), Rect(*feed.bounds)


def test_masks_have_the_slope_and_the_post_processors_layers(tmp_path):
    export_area(*eroded_feed(), tmp_path / "h.r16", masks=True, layer="ground")
    slope, flow, wear = (Image.open(tmp_path / f"h.{n}.png") for n in ("slope", "flow", "wear"))
    assert np.abs(np.asarray(slope) / 255 * 90 - 45).max() < 0.5
    assert np.array_equal(flow, FLOW)
    assert np.array_equal(wear, (FLOW.astype(int) * 5).clip(0, 255))


@pytest.mark.parametrize("name", ["flow.png", "flow.r16"])
def test_the_flow_is_exported_as_numbers(tmp_path, name):
    export_area(*eroded_feed(), path := tmp_path / name, layer="flow")
    levels = np.asarray(Image.open(path)) if name == "flow.png" else np.fromfile(path, "<u2")
    notes = json.loads((tmp_path / "flow.json").read_text())
    assert np.array_equal(levels.reshape(20, 20) * notes["scale"] + notes["offset"], FLOW)
