import hashlib
import re
from dataclasses import replace

import numpy as np

from tests.layouts.world import GRASS, GUEST, VOXELS
from tests.support import ROOT
from tgen.formats import encode, tgc
from tgen.generator import Generator, load_profile
from tgen.profile.schema.spec import KnownAnswer
from tgen.terrain import Kind, Palette, VoxelChunk
from tgen.terrain.block_colours import BY_WORD
from tgen.terrain.surface import surface_of
from tgen.tiles.legend import Legend

NAMES = ("default:dirt_with_grass", "Snow", "sand", "mystery")


def named(*names):
    kinds = tuple(Kind(number, name) for number, name in enumerate(names))
    voxels = np.arange(4, dtype=np.uint8).reshape(1, 2, 2)
    return VoxelChunk(x=0, y=0, voxels=voxels, palette=Palette(kinds))


def test_a_stored_chunk_without_colours_is_drawn_by_its_names():
    stored = tgc.decode(encode(named(*NAMES), "tgc"))
    assert all(kind.colour is None for kind in stored.palette.kinds)
    grass, snow, _, mystery = colours = surface_of(stored).colours.reshape(4, 3)
    assert grass.argmax() == 1 and snow.min() > 230
    assert np.array_equal(mystery, surface_of(named(*"abcd")).colours[1, 1])
    assert np.array_equal(stored.blocks[:, :3], colours)


def test_a_guests_grass_is_green_in_pictures_and_the_legend(tmp_path):
    text = re.sub(r', colour = "#\w+"', "", VOXELS.read_text())
    path = tmp_path / "plain.toml"
    path.write_text(text.replace('"voxels.dll"', f"'{GUEST / 'voxels.dll'}'"))
    with Generator(profile := load_profile(path), 77, engine="unicorn") as generator:
        surface = surface_of(generator.chunk(0, 0))
    (green,) = {bytes(each) for each in surface.colours[surface.ids == GRASS]}
    assert max(green) == green[1]
    assert {each.id: each.colour for each in Legend.of(profile).blocks}[GRASS] == f"#{green.hex()}"


def test_a_given_colour_wins():
    chunk = replace(named(*NAMES), palette=Palette((Kind(0, "grass", (9, 8, 7)),)))
    assert surface_of(chunk).colours[0, 0].tolist() == [9, 8, 7]


def test_a_known_answer_does_not_depend_on_them():
    by_id = hashlib.sha256(named(*"abcd").blocks.tobytes()).hexdigest()
    assert KnownAnswer.facts_of(named(*NAMES))["blocks_sha256"] == by_id


def test_the_javascript_reader_has_the_same_table():
    source = (ROOT / "api/tgen_api/map/client/tgc.js").read_text("utf-8")
    rows = re.findall(r'^  "(#\w{6})": "([a-z ]+)",$', source, re.MULTILINE)
    assert {word: colour for colour, words in rows for word in words.split()} == BY_WORD
