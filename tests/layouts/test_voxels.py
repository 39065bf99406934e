import io

import numpy as np
import pytest

from tests.layouts import world
from tests.layouts.world import FINITE, VOXELS, changed, chunks, with_steps
from tgen import formats
from tgen.emulator import GuestFault
from tgen.terrain import Entity, Role

BLOCK = 65536


def test_a_chunk_has_the_guests_ids_layers_and_records(engine):
    for chunk in chunks(VOXELS, (-3, 1), (2, 2), (-3, 1), engine=engine):
        corner = 32 * chunk.x, 32 * chunk.y, 32
        saved = np.load(io.BytesIO(formats.encode(chunk, "npz")))
        assert saved["voxels"].dtype == np.uint16
        assert np.array_equal(saved["voxels"], world.voxels(*corner))
        assert np.array_equal(saved["layer_biome"], world.biomes(*corner))
        assert np.array_equal(chunk.layer("relief") * 16, world.heights(*corner))
        assert np.array_equal(chunk.ground, world.heights(*corner))
        assert chunk.sea_level is None and chunk.palette[10].role == Role.WATER
        assert chunk.entities
        for number, (tree, (x, y)) in enumerate(
            zip(chunk.entities, world.trees(*corner), strict=True)
        ):
            species = x // 16 % 4
            fields = {"species": species, "species_name": ["oak", "birch", "pine", None][species]}
            fields |= {"is_old": bool(y & 16), "name": "<b>Ä", "rings": (number, 7)}
            fields["serial"] = 2**64 - 1 - number
            position = (x + 0.5) * BLOCK, (y + 0.5) * BLOCK, world.ground(x, y) * BLOCK
            assert tree == Entity(group="trees", position=position, fields=fields)


def filled(folder, kind, strides, first=0):
    width = int(kind[1:]) // 8
    arguments = ["ids", width, "x * 6", "y * 6", 6, 40, *strides]
    steps = f'[[boot]]\nvalue = "alloc(1 << 21) + {first * width}"\nsave = "ids"\n'
    steps += f'[[generate]]\ncall = "fill"\nargs = {arguments}'
    layout = f'at = "ids"\nsize = 6\nheight = 40\ntype = "{kind}"\n'
    layout += "strides = {{ x = {}, y = {}, z = {} }}".format(*strides)
    return with_steps(folder, steps, layout)


@pytest.mark.parametrize(
    ("order", "kind", "gap"),
    [
        ("xyz", "u8", 0),
        ("xzy", "i8", 1),
        ("yxz", "u16", 0),
        ("yzx", "i16", 100),
        ("zxy", "u32", 3),
        ("zyx", "i32", 90),
    ],
)
def test_any_order_of_axes_with_any_gaps(tmp_path, order, kind, gap):
    strides, step = [0, 0, 0], 1
    for axis in map("xyz".index, order):
        strides[axis] = step
        step = step * (6, 6, 40)[axis] + gap
    (chunk,) = chunks(filled(tmp_path, kind, strides), (5, 1))
    assert np.array_equal(chunk.voxels, world.voxels(30, 6, 6, 40))


@pytest.mark.parametrize("in_the_boot", [False, True])
def test_an_axis_may_run_backwards(tmp_path, in_the_boot):
    path = filled(tmp_path, "u16", (1, 500, -4000), first=39 * 4000)
    if in_the_boot:
        text = (
            path.read_text()
            .replace("generate]]", "boot]]")
            .replace('"ids"\nsize', '"ids + 0 * x"\nsize')
        )
        path.write_text(text.replace("x * 6", "30").replace("y * 6", "6"))
    (chunk,) = chunks(path, (5, 1))
    assert np.array_equal(chunk.voxels, world.voxels(30, 6, 6, 40))


BOX = 'size = 8\nheight = 30\nbottom = 2\ntype = "u16"\n'
PLACE = '"x * 8", "y * 8", 8]'
CALLBACKS = {
    "cdecl": (
        f'[[generate]]\ncall = "emit"\nargs = ["set_block", {PLACE}',
        'set_block = { args = ["_", "x", "z", "y", "id"], coordinates = "world" }',
    ),
    "stdcall": (
        f'[[generate]]\ncall = "emit_local"\nargs = ["set_block", {PLACE}',
        '[layout.set_block]\nargs = ["id", "x", "y", "z"]\ncoordinates = "chunk"\n'
        'convention = "stdcall"\nreturns = 1',
    ),
    "a method": (
        '[[boot]]\nvalue = "alloc(8)"\nsave = "sink"\n'
        '[[boot]]\nwrite = "sink"\nvalue = "sink + 4"\n'
        '[[boot]]\nwrite = "sink + 4"\nvalue = "set_block"\n'
        f'[[generate]]\ncall = "emit_to_object"\nargs = ["sink", {PLACE}',
        '[layout.set_block]\nargs = ["_", ["x", "z", "y"], "id"]\ncoordinates = "world"\n'
        'convention = "thiscall"',
    ),
    "the guest's own": (
        f'[[generate]]\ncall = "emit_and_mend"\nargs = [{PLACE}',
        '[layout.set_block]\nargs = ["x", "y", "z", "id"]\ncoordinates = "world"\n'
        'convention = "fastcall"\nreplaces = "@put@16"\n'
        '[layout.get_block]\nargs = ["x", "y", "z"]\ncoordinates = "world"\nreplaces = "peek"',
    ),
}


@pytest.mark.parametrize("name", CALLBACKS)
def test_blocks_that_are_handed_to_a_callback(tmp_path, engine, name):
    steps, layout = CALLBACKS[name]
    for chunk in chunks(with_steps(tmp_path, steps, BOX + layout), (4, 4), (-2, 1), engine=engine):
        assert np.array_equal(chunk.voxels, world.voxels(8 * chunk.x, 8 * chunk.y, 8)[2:32])
        assert chunk.bottom.min() == 2


def test_a_boot_may_hand_over_a_whole_world(tmp_path):
    steps = '[[boot]]\ncall = "emit"\nargs = ["set_block", -8, 0, 24]'
    path = with_steps(tmp_path, steps, BOX + CALLBACKS["cdecl"][1], bounds=(-1, 0, 1, 1))
    for chunk in chunks(path, (1, 0), (-1, 1)):
        assert np.array_equal(chunk.voxels, world.voxels(8 * chunk.x, 8 * chunk.y, 8)[2:32])


def test_a_finite_world_is_cut_into_chunks(engine):
    colours = np.array([(32, 80, 160), (224, 208, 144), (112, 176, 80), (138, 122, 96)])
    for chunk in chunks(FINITE, (0, 0), (3, 1), (2, 3), engine=engine):
        corner = 64 * chunk.x, 64 * chunk.y, 64
        assert np.array_equal(chunk.height, world.heights(*corner))
        biomes = world.biomes(*corner).repeat(4, 0).repeat(4, 1)
        assert np.array_equal(chunk.blocks[:, :3], colours[biomes.ravel()])
        assert [tuple(n // BLOCK for n in tree.position) for tree in chunk.entities] == [
            (x, y, world.ground(x, y)) for x, y in world.trees(*corner)
        ]
        assert chunk.sea_level == 15


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('at = "blocks"', 'at = "0 * blocks"', r"null pointer for the chunk \(layout.at"),
        ('at = "biomes"', "at = 0", r"null pointer for the layer \(layout.layers.biome.at"),
        ("x = 2048,", 'x = "2048 * seed * seed",', "layout failed"),
        ("x = 2048,", 'x = "seed",', "share an element"),
        ("size = 32\ncoord", "size = 33\ncoord", "entities.trees failed.*whole number"),
        ('vector = "forest"', 'at = "forest"\ncount = -1', "claims 4,294,967,295 records"),
        ('x = { at = 0, type = "f32" }', 'x = { at = 28, type = "f32" }', "nan.*not a position"),
    ],
)
def test_what_shows_only_in_a_run_names_its_key(tmp_path, old, new, words):
    with pytest.raises(GuestFault, match=words):
        chunks(changed(tmp_path, VOXELS, (old, new)), (2, 2))


def test_optional_records_that_cannot_be_read_only_warn(tmp_path, caplog):
    path = changed(tmp_path, VOXELS, ('vector = "forest"', "vector = 16\noptional = true"))
    assert [chunk.entities for chunk in chunks(path, (2, 2), (2, 3))] == [(), ()]
    assert ["trees are left out" in message for message in caplog.messages] == [True]
