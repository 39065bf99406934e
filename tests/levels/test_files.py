"""A level in each of its formats."""

import io
import json
import zlib
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from tests.levels.castle import FLOOR, WELL, floor_of, level_of
from tests.support import DATA, need_module
from tgen import formats
from tgen.errors import InputError
from tgen.formats import tgc
from tgen.terrain import Entity, Level

WANTED = floor_of(7, 2)
WELL_BLUE, EXIT_GREEN = (0x20, 0x60, 0xE0), (0x4A, 0xDE, 0x80)


@pytest.fixture(scope="module")
def level():
    return level_of()


def picture(level, form):
    return np.asarray(Image.open(io.BytesIO(formats.encode(level, form)))).astype(int)


def test_json_and_npz_have_the_true_size(level):
    document = json.loads(formats.encode(level, "json"))
    assert (document["height"], document["width"]) == WANTED.tiles.shape
    assert (document["tiles"], document["origin"]) == (WANTED.tiles.tolist(), WANTED.origin)
    kinds = [(each["name"], each["solid"]) for each in document["description"]["tiles"]]
    assert kinds == [("rock", True), ("floor", False), ("well", False), ("passage", False)]
    arrays = np.load(io.BytesIO(formats.encode(level, "npz")))
    assert np.array_equal(arrays["tiles"], WANTED.tiles)
    assert json.loads(arrays["entities"].item()) == WANTED.entities


def test_an_empty_group_is_listed_and_a_position_may_be_a_fraction():
    bat = Entity(group="bats", position=(98304, 65536, 0))
    level = Level(tiles=np.zeros((2, 3), "i2"), groups=("bats", "rats"), entities=(bat,))
    found = json.loads(formats.encode(level, "json"))["entities"]
    assert found == {"bats": [{"position": [1.5, 1]}], "rats": []}


def test_tgc_holds_all_of_it_and_the_sample_still_opens(level):
    assert tgc.decode(tgc.encode(level)) == level != replace(level, origin=(0, 0))
    sample = formats.load(DATA / "chunk-v3.tgc")
    assert np.array_equal(sample.tiles, WANTED.tiles)
    assert json.loads(formats.encode(sample, "json"))["entities"] == WANTED.entities


def test_any_damage_to_a_tgc_is_a_clear_error(level):
    data = tgc.encode(level)
    for at in [*range(10, 80), *range(80, len(data), 23)]:
        checked = data[8:at] + bytes([data[at] ^ 0x41]) + data[at + 1 :]
        try:
            decoded = tgc.decode(data[:4] + zlib.crc32(checked).to_bytes(4, "little") + checked)
        except tgc.DamagedChunkError:
            continue
        assert at >= 68  # a section's content, which only the checksum guards
        assert decoded.tiles.shape == level.tiles.shape


def test_the_picture_has_big_tiles_wall_lines_and_labels(level):
    bare, labelled = picture(level, "tiles.png"), picture(level, "png")
    assert bare.shape == labelled.shape == (*np.multiply(WANTED.tiles.shape, 16), 3)
    middles = bare[8::16, 8::16]
    assert np.array_equal((middles == WELL_BLUE).all(axis=2), WANTED.tiles == WELL)
    assert middles[WANTED.tiles == 0].max() < 60 < 180 < middles[WANTED.tiles == FLOOR].min()
    has_floor_below = (WANTED.tiles[:-1] == 0) & (WANTED.tiles[1:] != 0)
    is_lit = bare[15:-1:16, 8::16].min(axis=2) > 230
    assert np.array_equal(is_lit, has_floor_below)
    for x, y in (each["position"] for each in WANTED.entities["stairs"]):
        assert tuple(labelled[16 * y + 8, 16 * x + 8]) == EXIT_GREEN
    renamed = [
        replace(e, fields={**e.fields, "to": 99} if "to" in e.fields else e.fields)
        for e in level.entities
    ]
    assert (picture(replace(level, entities=tuple(renamed)), "png") != labelled).any()


def test_tileds_reader_finds_the_tiles_the_objects_and_the_tile_set(level, tmp_path):
    formats.save(level, tmp_path / "floor.tmj")
    found = need_module("pytiled_parser").parse_map(tmp_path / "floor.tmj")
    (tile_set,), layers = found.tilesets.values(), {each.name: each for each in found.layers}
    kinds = [[tile_set.tiles[number - 1] for number in row] for row in layers["tiles"].data]
    assert [[each.properties["id"] for each in row] for row in kinds] == WANTED.tiles.tolist()
    assert (kinds[0][0].class_, kinds[0][0].properties["solid"]) == ("rock", True)
    image = Image.open(tmp_path / tile_set.image)
    assert image.size == (tile_set.image_width, tile_set.image_height)
    assert image.getpixel((16 * WELL + 8, 8)) == WELL_BLUE
    stairs = [(*each.coordinates, each.properties["to"]) for each in layers["stairs"].tiled_objects]
    assert stairs == [(16 * e["position"][0] + 8, 88, e["to"]) for e in WANTED.entities["stairs"]]
    halls = [(*each.coordinates, *each.size) for each in layers["halls"].tiled_objects]
    wanted = [
        [*each["position"], each["width"], each["height"]] for each in WANTED.entities["halls"]
    ]
    assert np.array_equal(halls, np.multiply(wanted, 16))


@pytest.mark.parametrize("form", ["r16", "glb", "vox", "qb", "height.png"])
def test_the_formats_of_terrain_are_refused_by_name(level, form):
    with pytest.raises(InputError, match=rf"has no (\.|layer ){form.removesuffix('.png')}"):
        formats.encode(level, form)
