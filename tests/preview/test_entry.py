"""A profile's [preview]: its keys, its mistakes, and what may be asked of it."""

import hashlib

import numpy as np
import pytest

from tests.preview.profiles import HOME, SEED, demo_with
from tests.support import GUESTS
from tgen import GuestFault, InputError, LimitError, OutsideWorldError
from tgen.files import bundled
from tgen.generator import Generator, ProfileError, load_profile

GROUND = 'ground = { at = "u32[arrays]", type = "i16" }'
WATER = 'water_level = { at = "u32[arrays + 4]", type = "i16" }\n'
COLOURS = 'colours = { at = "u32[arrays + 8]" }'
COAST = (HOME - 64, HOME, 16, 30, 20)


@pytest.fixture(scope="module")
def demo():
    with Generator(load_profile("demo"), SEED) as generator:
        yield generator


def preview_with(folder, *changes):
    with Generator(load_profile(demo_with(folder, *changes)), SEED) as generator:
        return generator.preview(*COAST)


def test_cells_lie_where_the_lattice_says_across_pieces(demo):
    wide = demo.preview(HOME, HOME + 7, 3, 600, 2)
    tall = demo.preview(HOME + 3 * 599, HOME + 7 - 3 * 298, 3, 1, 300)

    assert wide.ground.shape == (2, 600) and tall.colours.shape == (300, 1, 3)
    assert wide.landmarks is None
    assert np.array_equal(wide.ground[:, 599], tall.ground[298:, 0])
    for i in (0, 271, 272, 545):
        one = demo.preview(HOME + 3 * i, HOME + 10, 1, 1)
        assert wide.ground[1, i] == one.ground.item()
        assert wide.layers["biome"].values[1, i] == one.layers["biome"].values.item()


def test_landmarks_are_the_same_however_the_area_is_cut(demo, tmp_path):
    found = demo.preview(HOME, HOME, 500, 6, 4, landmarks=True).landmarks
    profile = load_profile(demo_with(tmp_path, ("size = 16", "size = 16\nreach = 170")))
    with Generator(profile, SEED) as short:
        assert short.landmarks(HOME, HOME, 3000, 2000) == found
    assert len(found) > 3
    assert all(0 <= each.x - HOME < 3000 and 0 <= each.y - HOME < 2000 for each in found)
    first = found[0]
    assert demo.landmarks(first.x, first.y, 1, 1) == (first,)
    assert demo.landmarks(first.x - 1, first.y, 1, 1) == ()
    assert demo.landmarks(-900, -900, 900, 900) == ()


def test_heights_are_scaled_and_the_sea_is_the_default_water(demo, tmp_path):
    scaled = GROUND.replace(" }", ", scale = 0.5, offset = -3 }")
    preview = preview_with(tmp_path, (GROUND, scaled), (WATER, ""))
    assert np.array_equal(preview.ground, demo.preview(*COAST).ground // 2 - 3)
    assert np.array_equal(preview.water_depth, np.maximum(1 - preview.ground, 0))


def test_strides_turn_an_array_round(demo, tmp_path):
    mirrored = GROUND.replace(']"', '] + 2 * (columns - 1)", strides = { x = -1 }')
    preview = preview_with(tmp_path, (GROUND, mirrored))
    assert np.array_equal(preview.ground, demo.preview(*COAST).ground[:, ::-1])


def test_colours_may_come_from_a_layer_or_from_height(tmp_path):
    by_layer = preview_with(tmp_path, (COLOURS, 'colours = "water"'))
    sea = by_layer.layers["water"].values == 1
    assert sea.any() and (by_layer.colours[sea] == (0x24, 0x50, 0x8C)).all()

    by_height = preview_with(tmp_path, (COLOURS, ""))
    red, green, blue = by_height.colours[(by_height.ground > 5) & (by_height.ground < 40)].T
    assert len(green) and (green > red).all() and (green > blue).all()


def test_a_preview_is_in_its_own_fingerprint_and_not_in_the_chunks(tmp_path):
    plain = load_profile("demo")
    recoloured = load_profile(demo_with(tmp_path, ("#3a6ea8", "#3a6ea9")))
    assert recoloured.fingerprint == plain.fingerprint
    assert recoloured.preview_fingerprint != plain.preview_fingerprint
    assert load_profile(demo_with(tmp_path)).preview_fingerprint == plain.preview_fingerprint


def test_another_build_with_the_same_terrain_has_another_preview(tmp_path):
    plain, build = load_profile("demo"), bundled("demo", "demo.exe").read_bytes() + b"\0"
    (tmp_path / "demo.exe").write_bytes(build)
    text = bundled("demo", "demo.toml").read_text("utf-8")
    listed = text.replace(plain.binary.sha256, hashlib.sha256(build).hexdigest())
    (tmp_path / "demo.toml").write_text(listed, "utf-8")

    rebuilt = load_profile(tmp_path / "demo.toml")

    assert rebuilt.fingerprint == plain.fingerprint
    assert rebuilt.preview_fingerprint != plain.preview_fingerprint


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (GROUND, "", "preview: give ground.*or voxels"),
        ('"step", "columns"', '"stepp", "columns"', r"preview\.generate\[1\]\.args\[3\].*'step'"),
        ('"preview_land"', '"preview_lands"', r"preview\.generate\[1\]\.call.*'preview_land'"),
        ('"find_landmarks"', "0x10", r"preview\.landmarks\.generate\[1\]\.call.*outside"),
        ('vector = "found"', 'vector = "arrays"', r"preview\.landmarks\.vector.*unknown"),
        ("u32[arrays + 12]", "u32[chunk]", r"preview\.layers\.biome\.at.*'chunk' is unknown"),
        (COLOURS, 'colours = "biomes"', "Did you mean 'biome'"),
        (COLOURS, "colours = 3", r"preview\.colours: give one table"),
        ('type = "u8"', 'type = "u8"\nstep = 4', "Remove step"),
        ("kind = { at = 12", "sort = { at = 12", r"Remove fields\.sort"),
        (
            "# The world from afar",
            '[layout.layers.water]\nat = "chunk"\ntype = "u8"\n#',
            r"preview: layers\.water is the layout's.*no categories",
        ),
        ("[memory]", "[options]\nrows = { default = 1 }\n[memory]", "'rows'.*Rename"),
    ],
)
def test_a_mistake_names_its_key(tmp_path, old, new, message):
    with pytest.raises(ProfileError, match=message):
        load_profile(demo_with(tmp_path, (old, new)))


@pytest.mark.parametrize(("at", "message"), [("0", "null pointer"), ("16", r"preview\.ground")])
def test_a_bad_pointer_is_a_fault_that_says_which_preview(tmp_path, at, message):
    with pytest.raises(GuestFault, match=message) as fault:
        preview_with(tmp_path, ('"u32[arrays]"', at))
    assert f"preview (x {HOME - 64}, y {HOME}, step 16, columns 30, rows 20)" in fault.value.report


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((0, 0, 0, 4), InputError, "step must be 1 or more"),
        ((0.5, 0, 1, 4), InputError, "x must be a whole number"),
        ((-1, 0, 1, 4), OutsideWorldError, "x from 0 to 16777215"),
        ((0, 0, 1 << 22, 4, 5), OutsideWorldError, r"to \(12582912, 16777216\)"),
        ((0, 0, 1, 4097), LimitError, "16,777,216"),
        ((0, 0, 1 << 22, 4), LimitError, "landmarks.*smaller area"),
    ],
)
def test_refusals(demo, arguments, error, message):
    with pytest.raises(error, match=message):
        demo.preview(*arguments, landmarks=True)


def test_a_profile_without_one_says_so():
    with Generator(load_profile(GUESTS / "grid" / "grid.toml"), SEED) as generator:
        assert generator.profile.preview is generator.profile.preview_fingerprint is None
        with pytest.raises(InputError, match="has no preview"):
            generator.preview(0, 0, 1, 4)
