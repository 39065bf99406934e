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
