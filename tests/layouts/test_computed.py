"""Bounds, layers and positions that expressions work out; text behind pointers; a grid's water."""

import numpy as np
import pytest

from tests.layouts import world
from tests.layouts.world import FINITE, SEED, changed, chunks
from tgen.emulator import GuestFault
from tgen.errors import InputError, OutsideWorldError
from tgen.generator import Generator, ProfileError, load_profile
from tgen.terrain.entities import UNITS_PER_BLOCK
from tgen.terrain.surface import surface_of

BOUNDS, STEP = "bounds = [0, 0, 3, 3]", "step = 4"
FIELDS = 'fields = { x = { at = 0, type = "f32" }, y = { at = 4, type = "f32" } }'
OTHER_FIELDS = 'fields = { a = { at = 0, type = "f32" }, b = { at = 4, type = "f32" } }'
SIZED = BOUNDS, 'bounds = [0, 0, "side - 1", 3]\n[options]\nside = { default = 4, max = 4 }'


def test_bounds_follow_an_option(tmp_path):
    profile = load_profile(changed(tmp_path, FINITE, SIZED))
    small = profile.with_options({"side": 2})
    assert (profile.bounds, small.bounds, small.home) == ((0, 0, 3, 3), (0, 0, 1, 3), (1, 2))
    with Generator(small, SEED) as generator:
        assert np.array_equal(generator.chunk(1, 3).height, world.heights(64, 192, 64))
        with pytest.raises(OutsideWorldError, match="x from 0 to 1"):
            generator.chunk(2, 3)
    with pytest.raises(InputError, match=r"world\.bounds: .* x0 <= x1"):
        profile.with_options({"side": 0})


def test_a_height_follows_an_option_and_the_boot(tmp_path):
    height = "height = 64", 'height = "u32[most] - lower"'
    boot = (
        "[[generate]]",
        "[options]\nlower.default = 24\n"
        '[[boot]]\nvalue = "struct(64)"\nsave = "most"\n[[generate]]',
    )
    profile = load_profile(changed(tmp_path, world.VOXELS, height, boot))
    with Generator(profile, SEED) as generator:
        assert np.array_equal(generator.chunk(1, 2).voxels, world.voxels(32, 64, 32)[:40])
    with (
        Generator(profile.with_options({"lower": 64}), SEED) as generator,
        pytest.raises(GuestFault, match=r"layout\.height failed: it is 0"),
    ):
        generator.chunk(1, 2)


def test_the_box_that_a_boot_fills_is_as_high_as_an_option(tmp_path):
    steps = '[options]\ntall.default = 30\n[[boot]]\ncall = "emit"\nargs = ["set_block", 0, 0, 24]'
    keys = 'size = 8\nheight = "tall"\ntype = "u16"\n'
    keys += 'set_block = { args = ["_", "x", "z", "y", "id"], coordinates = "world" }'
    profile = world.with_steps(tmp_path, steps, keys, (0, 0, 0, 0))
    (chunk,) = chunks(profile, (0, 0))
    assert np.array_equal(chunk.voxels, world.voxels(0, 0, chunk.size)[:30])


def sized_by_the_boot(folder, side, height="20 + seed % 3"):
    steps = f"""[[boot]]
    call = "emit_and_mend"
    args = [0, 0, 24]
    [[boot]]
    value = "struct({side}, {height})"
    save = "sizes\""""
    keys = """size = 8
    height = "u32[sizes + 4]"
    type = "u16"
    [layout.set_block]
    args = ["x", "y", "z", "id"]
    coordinates = "world"
    convention = "fastcall"
    replaces = "@put@16"
    [layout.get_block]
    args = ["x", "y", "z"]
    coordinates = "world"
    replaces = "peek\""""
    return load_profile(world.with_steps(folder, steps, keys, (0, 0, "u32[sizes] - 1", 2)))


def test_the_boot_that_fills_a_box_decides_its_size(tmp_path):
    with Generator(sized_by_the_boot(tmp_path, "2 + seed % 2"), SEED + 1) as generator:
        assert (generator.profile.bounds, len(generator.chunk(1, 2).voxels)) == ((0, 0, 1, 2), 20)
        generator.reseed(SEED)
        assert np.array_equal(generator.chunk(2, 1).voxels, world.voxels(16, 8, 8)[:22])


@pytest.mark.parametrize(
    ("side", "message"),
    [
        ("1 + call(get_block, 0, 0, 0)", "must not depend on its blocks"),
        ("1000000", "Raise memory.heap_mib"),
    ],
)
def test_a_box_that_cannot_have_the_boots_size_is_a_fault(tmp_path, side, message):
    with pytest.raises(GuestFault, match=message):
        Generator(sized_by_the_boot(tmp_path, side), SEED)


def test_a_layer_is_worked_out_from_bits_of_each_record(tmp_path):
    """A float's exponent crosses two bytes. The heights are in sixteenths."""
    layer = """[layout.layers.digits]
    at = "heights + 4 * 64 * (256 * y + x)"
    type = "u32"
    strides = { y = 256 }
    bits = { exponent = [23, 8], half = [22, 1] }
    value = "2 * (exponent - 123) + half + 100 * x"
    [layout.entities.trees]"""
    (chunk,) = chunks(changed(tmp_path, FINITE, ("[layout.entities.trees]", layer)), (1, 2))
    fraction, exponent = np.frexp(world.heights(64, 128, 64))
    assert np.array_equal(chunk.layer("digits"), 2 * (exponent - 1) + (fraction >= 0.75) + 100)


def test_a_category_makes_a_grids_top_block_water(tmp_path):
    water = "sea_level = 15", 'sea_level = "none"\nwater = ["shore", "hills"]'
    (chunk,) = chunks(changed(tmp_path, FINITE, water), (1, 1))
    is_wet = np.isin(world.biomes(64, 64, 64), (1, 3)).repeat(4, 0).repeat(4, 1)
    assert 0 < is_wet.mean() < 1
    assert np.array_equal(surface_of(chunk).water_depth, is_wet)
    assert np.array_equal(chunk.ground, world.heights(64, 64, 64) - is_wet)


def test_a_position_is_worked_out_from_fields(tmp_path):
    turned = FIELDS, f'position = ["b", "a"]\n{OTHER_FIELDS}'
    (chunk,) = chunks(changed(tmp_path, FINITE, turned), (1, 2))
    places = [tuple(n // UNITS_PER_BLOCK for n in each.position[1::-1]) for each in chunk.entities]
    assert sorted(places) == sorted(world.trees(128, 64, 64)) != []


def test_text_is_read_through_a_pointer(tmp_path):
    def names(*pointers):
        table = f"""[layout.entities.signs]
        at = "struct({", ".join(pointers)})"
        count = {len(pointers)}
        size = 4
        coordinates = "chunk"
        position = [1, 2]
        fields.name = {{ at = 0, type = "text", length = 7, pointer = true }}
        [layout.entities.trees]"""
        (chunk,) = chunks(changed(tmp_path, FINITE, ("[layout.entities.trees]", table)), (0, 0))
        return [each.fields["name"] for each in chunk.entities if each.group == "signs"]

    assert names("text('Köln')", "0", "text('Llanfairpwll')") == ["Köln", None, "Llanfai"]
    with pytest.raises(GuestFault, match=r"layout\.entities\.signs"):
        names("8")


def test_a_value_that_does_not_fit_its_layer_is_a_fault(tmp_path):
    huge = STEP, f'{STEP}\nbits.low = [0, 2]\nvalue = "(low + 2) * 0x40000000"'
    with pytest.raises(GuestFault, match="i32 cannot hold"):
        chunks(changed(tmp_path, FINITE, huge), (0, 0))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (BOUNDS, 'bounds = [0, 0, "side", 3]', "world.bounds: the name 'side' is unknown"),
        (BOUNDS, 'bounds = [0, 0, "x", 3]', "world.bounds: the name 'x' is unknown"),
        (BOUNDS, 'bounds = [0, 0, "7 / 2", 3]', "not a whole number"),
        (STEP, f'{STEP}\nvalue = "1"', "bits and value go together"),
        (STEP, f'{STEP}\nbits.low = [0, 2]\nvalue = "lwo"', "biome.value: the name 'lwo'"),
        (STEP, f'{STEP}\nbits = {{ a = [0, 32], b = [8, 32] }}\nvalue = "a"', "up to 63 bits"),
        ("scale = 16", 'water = ["see"]', "Did you mean 'sea'"),
        (FIELDS, f"position = [1, 2]\n{FIELDS}", "but not both"),
        (FIELDS, f'position = ["a", "c"]\n{OTHER_FIELDS}', "trees.position: the name 'c'"),
        ('4, type = "f32"', '4, type = "f32", pointer = true', "pointer goes with"),
    ],
)
def test_mistakes_are_refused_when_the_profile_loads(tmp_path, old, new, message):
    with pytest.raises(ProfileError, match=message):
        load_profile(changed(tmp_path, FINITE, (old, new)))
