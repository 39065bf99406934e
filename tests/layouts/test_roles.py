"""Pictures, models, erosion and the server go by a palette's roles, so they work for voxels."""

import dataclasses
import io

import numpy as np
import pytest
from PIL import Image

from tests.api.checks import problem
from tests.layouts import world
from tests.layouts.world import FINITE, SEED, VOXELS, chunks
from tests.server import serve
from tests.terrain.samples import WATER, boxed, from_columns
from tests.terrain.test_models import from_corner, north_up, vox_cells
from tgen import formats
from tgen.terrain import Kind, Palette, Role
from tgen.terrain.surface import surface_of


def test_the_surface_is_the_highest_solid_block_and_the_water_over_it():
    surface = surface_of(boxed())
    assert surface.ids.tolist() == [[1, 300], [-5, 1]]
    assert surface.water_depth.tolist() == [[1, 0], [1, 1]]
    assert (boxed().height.tolist(), boxed().ground.tolist()) == ([[0, 2], [0, 0]], [[0, 0]] * 2)
    dry = dataclasses.replace(boxed(), sea_level=None)
    assert surface_of(dry).water_depth.tolist() == [[1, 0], [0, 0]]


def test_an_unlisted_id_has_the_colour_that_the_docs_give():
    mixed = ((-5 + 1) * 0x9E3779B1 % 2**32 >> 8 & 0x7F7F7F) + 0x505050
    assert bytes(surface_of(boxed()).colours[1, 0]) == mixed.to_bytes(3, "little")


def test_ground_leaves_out_a_house_of_rock_and_keeps_its_slope():
    grass, rock, air, roof = ((9, 9, 9, kind) for kind in (4, 6, 0, 14))

    def column(i, j):
        reach = max(abs(i - 7), abs(j - 7))
        built = [rock if reach == 2 else air] * 6 + [roof] if reach <= 3 else []
        return 10 + j // 8, [grass, *built] if (i, j) != (0, 0) else [rock] * 9

    chunk = from_columns([[column(i, j) for i in range(15)] for j in range(15)])
    land = 11 + np.mgrid[:15, :15][0] // 8
    land[0, 0] = 19  # a pinnacle, far from any roof
    assert np.array_equal(chunk.ground, land)


def test_a_model_has_each_blocks_colour_and_the_sea(tmp_path):
    formats.save(boxed(), tmp_path / "a.vox")
    stone, water = (119, 119, 119), WATER
    expected = {(x, y, -2): (125, 122, 118) for x in (0, 1) for y in (0, 1)}
    expected |= {(0, 0, -1): stone, (1, 0, -1): stone, (1, 1, -1): stone, (1, 0, 1): (0, 100, 0)}
    expected |= {(0, 0, 0): water, (0, 1, 0): water, (1, 1, 0): water}
    expected[0, 1, -1] = tuple(surface_of(boxed()).colours[1, 0].tolist())
    assert from_corner(vox_cells(tmp_path / "a.vox")) == from_corner(north_up(expected))


def test_only_the_role_makes_water_look_like_water():
    def corner(role):
        kinds = [each for each in boxed().palette.kinds if each.id != 9]
        palette = Palette((*kinds, Kind(9, "ooze", (255, 0, 0), role)))
        chunk = dataclasses.replace(boxed(), palette=palette, sea_level=None)
        return Image.open(io.BytesIO(formats.encode(chunk, "png"))).getpixel((0, 0))

    (red, green, _), (_, solid_green, _) = corner(Role.WATER), corner(Role.GROUND)
    assert red > 150 and green > 15 and solid_green == 0  # the stone shows through


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = "--profile", VOXELS, "--profile", FINITE, "--seed", SEED, "--workers", 1
    with serve(tmp_path_factory.mktemp("server"), *options) as server:
        yield server.client


def test_profiles_describe_their_blocks_layers_and_sea(client):
    voxels, finite = client.get("/v1/profiles").json()["profiles"]
    assert (voxels["sea_level"], finite["sea_level"]) == (None, 15)
    lava = {"id": 10, "name": "lava", "colour": "#e85a10", "role": "water", "foliage": False}
    assert lava in voxels["blocks"] and voxels["entity_groups"] == ["trees"]
    biome, relief = voxels["layers"]
    assert biome["step"] == 4 and biome["ramp"] is None
    assert biome["categories"][1] == {"id": 1, "name": "shore", "colour": "#e0d090"}
    assert [stop["value"] for stop in relief["ramp"]] == [0, 0.875, 1.75, 2.625, 3.5]
    assert {"value": 15, "colour": "#96cee2"} in finite["height_ramp"]


def test_a_chunks_layers_over_http(client):
    def get(path):
        return client.get(f"/v1/chunks/2/2.{path}")

    ground, height = (
        np.frombuffer(get(f"r16?layer={name}").content, "<u2") for name in ("ground", "height")
    )
    assert np.array_equal(ground, world.heights(64, 64, 32).ravel() + 32768)
    assert (height - ground).max() >= 8
    assert np.array_equal(np.ravel(Image.open(io.BytesIO(get("png?layer=Ground").content))), ground)
    assert get("png?layer=biome").content != get("png").content
    assert "ground, biome, relief" in problem(get("png?layer=rain"), 422)["detail"]
    assert "height or ground" in problem(get("r16?layer=biome"), 422)["detail"]


def test_the_map_draws_a_layer_and_names_what_is_there(client):
    for tile in ("16/0/0", "14/0/0"):
        picture = client.get(f"/v1/tiles/{tile}.png?profile=finite&layer=biome")
        plain = client.get(f"/v1/tiles/{tile}.png?profile=finite")
        assert picture.status_code == 200 and picture.content != plain.content
    x, y = world.trees(64, 64, 32)[0]
    markers = client.get("/v1/map/markers/2/2").json()["markers"]
    assert (markers[0]["kind"], markers[0]["x"], markers[0]["y"]) == ("entity", x + 0.5, y + 0.5)
    column = client.get(f"/v1/map/columns/{x}/{y}").json()["column"]
    assert (column["block"], column["height"]) == ("leaves", world.ground(x, y) + 8)
    biome = ["sea", "shore", "meadow", "type 3"][world.biomes(x, y - 1, 1).item()]
    assert column["layers"] == {"biome": biome, "relief": world.ground(x, y) / 16}


def test_erosion_moves_ground_and_keeps_water_caves_trees_and_layers(client):
    (raw,) = chunks(VOXELS, (2, 2))
    eroded = np.load(io.BytesIO(client.get("/v1/chunks/2/2.npz?post=erode").content))
    assert (eroded["height"] != raw.height).any()
    for kept in (world.BEDROCK, world.WATER, world.LAVA, world.LEAVES, world.PLANKS):
        assert (eroded["voxels"] == kept).sum() == (raw.voxels == kept).sum()
    assert np.array_equal(eroded["voxels"][:6] == world.AIR, raw.voxels[:6] == world.AIR)
    assert np.array_equal(eroded["layer_biome"], world.biomes(64, 64, 32))
