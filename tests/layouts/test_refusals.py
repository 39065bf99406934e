"""A bad layout is refused when its profile is loaded, so before anything runs."""

import pytest

from tests.layouts.world import FINITE, VOXELS, changed, with_steps
from tgen.generator import ProfileError, load_profile

OF_VOXELS = [
    ("x = 2048,", "x = 2048000,", r"layout\.strides: .*leaves the guest's memory"),
    ("x = 2048,", "x = -2048000,", r"layout\.strides: .*leaves the guest's memory"),
    ("x = 2048,", 'x = "1 << 30",', r"layout\.strides: .*leaves the guest's memory"),
    ("y = 64,", "y = 63,", r"layout\.strides: .*y must be at least 64"),
    ("z = 1 }", "z = 0 }", r"layout\.strides: .*share an element"),
    ("z = 1 }", "w = 1 }", r"layout\.strides: the key 'w' is unknown"),
    ("x = 2048,", 'x = "rows",', r"layout\.strides\.x: the name 'rows'"),
    ("step = 4", "step = 4\nstrides = { y = 9999999 }", r"layers\.biome\.strides: .*leaves"),
    ("step = 4", "step = 5", r"layers\.biome\.step is 5"),
    ("height = 64", "height = 40000", "the limit is 33,554,432"),
    ('at = "blocks"', "", "give at"),
    ("120 = ", "70000 = ", "blocks lists 70000, which the type u16 cannot hold"),
    ("120 = ", "0x11 = ", "the id 17 is listed twice"),
    ("120 = ", "planks = ", r"layout\.blocks: the key 'planks' is not an id"),
    ('role = "building"', 'role = "biulding"', r"blocks\.120\.role.*'building'"),
    ('"#777777"', '"grey"', r"blocks\.1\.colour: give"),
    ('"plant", foliage', '"ground", foliage', r"blocks\.18: only a plant"),
    ("layers.relief", "layers.ground", "'ground' already has a meaning"),
    ("layers.relief", 'layers."../x"', "cannot be a name"),
    ("[0, 3.5]", "[4, 3.5]", r"layers\.relief: range"),
    ("at = 24,", "at = 25,", r"fields\.serial ends at byte 33"),
    (", length = 8", "", r"fields\.name: text needs a length"),
    ('y = { at = 4, type = "f32" }', "", "needs an x and a y"),
    ('vector = "forest"', 'at = "forest"', r"entities\.trees: give at and count"),
    ('{ name = "stone", colour = "#777777" }', '"stone"', r"blocks\.1: .*such as \{ name = "),
    ("{ x = 2048, y = 64, z = 1 }", "[2048, 64, 1]", r"layout\.strides: .*such as \{ x = "),
]
OF_A_FINITE_WORLD = [
    ("bounds = [0, 0, 3, 3]", "", r"world\.bounds: .*leaves the guest's memory"),
    ('colours = "biome"', 'colours = "boime"', "colours names no layer.*'biome'"),
    ("sea_level = 15", "sea_level = 1.5", r'layout\.sea_level: .*"none"'),
    (" + 4 * 64 * (256 * y + x)", "", "generate: this is missing"),
]


@pytest.mark.parametrize(
    ("profile", "old", "new", "words"),
    [*((VOXELS, *case) for case in OF_VOXELS), *((FINITE, *case) for case in OF_A_FINITE_WORLD)],
)
def test_the_error_names_the_key(tmp_path, profile, old, new, words):
    with pytest.raises(ProfileError, match=words):
        load_profile(changed(tmp_path, profile, (old, new)))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('args = ["x", "y", "id"]', r"layout\.set_block: args must have each of"),
        ('args = ["x", "y", "z", "id"]\nreplaces = "putt"', r"set_block\.replaces: .*not export"),
        ('args = ["x", "y", "z", "id"]', r"layout\.set_block: the blocks need .*world\.bounds"),
    ],
)
def test_a_bad_callback(tmp_path, keys, words):
    layout = 'size = 8\nheight = 30\ntype = "u8"\n[layout.set_block]\ncoordinates = "world"\n'
    with pytest.raises(ProfileError, match=words):
        load_profile(with_steps(tmp_path, "", layout + keys))


def test_an_option_cannot_hide_a_callback(tmp_path):
    layout = 'size = 8\nheight = 30\ntype = "u8"\n[layout.set_block]\ncoordinates = "world"\n'
    layout += 'args = ["x", "y", "z", "id"]\n[options]\nset_block = { default = 1 }'
    with pytest.raises(ProfileError, match=r"options\.set_block: .*Rename"):
        load_profile(with_steps(tmp_path, "", layout))


def test_a_palette_with_no_air_earns_a_warning(tmp_path):
    assert load_profile(VOXELS).warnings == ()
    (warning,) = load_profile(changed(tmp_path, VOXELS, (', role = "air"', ""))).warnings
    assert warning.startswith("layout.blocks: no block has the role air")


def test_the_spelling_and_order_of_ids_are_not_in_the_key_but_a_colour_is(tmp_path):
    def key(*changes):
        return load_profile(changed(tmp_path, VOXELS, *changes)).fingerprint

    assert key(("17 = ", "0x11 = "), ("#5a9e46", "#5A9E46")) == key()
    assert key(("#5a9e46", "#5a9e47")) != key()
