"""A heightmap as a world: exports, search, jobs and tiles."""

import io
import json
import subprocess

import numpy as np
import pytest
import tifffile
from fastapi.testclient import TestClient
from PIL import Image
from tgen_api import ServerSettings
from tgen_api.app import create_app

from tests.neural.test_mountains import MODEL
from tests.support import need_program, run_tgen
from tests.terrain.test_games import read_minecraft
from tgen import World
from tgen.heightmap import load_heightmap, open_generator
from tgen.neural.catalog import ERODE, ModelFile
from tgen.neural.post import PostProcessor
from tgen.neural.steps import InProcess
from tgen.neural.tile_grid import TileGrid
from tgen.terrain.areas import Rect
from tgen.world import Service

Y, X = np.indices((200, 300))
METRES = (900 + 400 * np.sin(X / 40) * np.cos(Y / 50)).astype(np.float32)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("heightmap")
    tifffile.imwrite(folder / "land.tif", METRES)
    return folder


def export(folder, *arguments):
    done = run_tgen("export", "--workers", 1, "--heightmap", *arguments, cwd=folder)
    assert done.returncode == 0, done.stderr


@pytest.mark.thorough
def test_a_geotiff_keeps_its_place_and_its_metres(folder):
    need_program("gdal_translate")
    place = ["-a_srs", "EPSG:32631", "-a_ullr", "400000", "4700000", "409000", "4694000"]
    subprocess.run(["gdal_translate", "-q", *place, "land.tif", "utm.tif"], cwd=folder, check=True)
    export(folder, "utm.tif", "--rect", "1,0,1,0", "--scale", 2, "-o", "part.tif")
    info = json.loads(subprocess.check_output(["gdalinfo", "-json", "part.tif"], cwd=folder))
    assert info["geoTransform"] == [400_000 + 256 * 30, 60, 0, 4_700_000, 0, -60]
    assert 'ID["EPSG",32631]' in info["coordinateSystem"]["wkt"]
    assert np.allclose(tifffile.imread(folder / "part.tif"), METRES[::2, 256::2], rtol=1e-6)


def test_an_export_has_the_files_size_and_fractions_and_reads_back(folder):
    export(folder, "land.tif", "--heightmap-scale", 0.1, "--sea-level", 60, "-o", "out.r16")
    notes = json.loads((folder / "out.json").read_text())
    written = np.fromfile(folder / "out.r16", "<u2").reshape(METRES.shape)
    assert np.abs(written * notes["scale"] + notes["offset"] - METRES * 0.1).max() < 0.002
    with World(heightmap=folder / "out.r16", workers=1) as world:
        chunk = world.chunk(0, 0)
    assert chunk.sea_level == 60
    assert np.abs(chunk.layer("elevation")[:200] - METRES[:, :256] * 0.1).max() < 0.002


@pytest.mark.thorough
def test_tiles_jobs_and_search(folder, tmp_path):
    settings = ServerSettings.load(
        heightmap=folder / "land.tif", heightmap_scale=0.1, workers=1, store=tmp_path
    )
    with Service(settings) as service:
        client = TestClient(create_app(service, settings), base_url="http://localhost")

        def tile(path):
            return np.asarray(Image.open(io.BytesIO(client.get(path).content))).astype(int)

        assert client.get("/v1/profiles").json()["profiles"][0]["bounds"] == [0, 0, 1, 0]
        far = tile("/v1/terrain/14/0/0.png")
        heights = far[:50, :75, 0] * 256 + far[:50, :75, 1] - 32768
        assert np.abs(heights - METRES[2::4, 2::4] * 0.1).max() <= 0.51
        is_shown = tile("/v1/tiles/16/1/0.png")[..., 3] > 0
        assert is_shown[:200, :44].all() and is_shown.sum() == 200 * 44

        world = service.world()
        assert service.jobs.run(world, Rect(0, 0, 5, 5), None).settled == 2
        hits = world.find_places(Rect(0, 0, 1, 0), "max(ground) >= 130")
        assert [(hit.x, hit.y) for hit in hits] == [(0, 0)]


@pytest.mark.thorough
def test_the_spawn_point_is_not_in_a_new_lake(tmp_path):
    distance = np.hypot(*np.indices((256, 256)) - 128.0)
    tifffile.imwrite(
        path := tmp_path / "crater.tif", np.interp(distance, [30, 70, 130], [25, 85, 9])
    )
    settings = ServerSettings.load(heightmap=path, heightmap_scale=1, workers=1, store="off")
    with Service(settings) as service:
        client = TestClient(create_app(service, settings), base_url="http://localhost")
        raw, new = (client.get(f"/v1/spawn{query}").json() for query in ("", "?post=rivers"))
        chunk = service.world().chunk(0, 0, post="rivers")
    assert chunk.count[raw["y"], raw["x"]] > 10
    assert (chunk.count[new["y"], new["x"]], chunk.height[new["y"], new["x"]]) == (1, new["z"])


@pytest.mark.parametrize("post", ["erode", "mountains", "rivers"])
def test_post_processors_keep_fractions_and_obey_the_mask(tmp_path, post):
    ridge = 20 + Y / 37 + 70 * np.exp(-(((X - 40) / 25) ** 2)).astype(np.float32)
    is_masked = np.hypot(X - 55, Y - 100) < 20
    tifffile.imwrite(tmp_path / "ridge.tif", ridge[:, :250])
    Image.fromarray(is_masked[:, :250]).save(tmp_path / "mask.png")
    profile = load_heightmap(tmp_path / "ridge.tif", 1, mask=tmp_path / "mask.png")
    processor = PostProcessor.of(post, ModelFile(ERODE, b""), None).processor(
        MODEL, TileGrid(256, profile.bounds), profile.size
    )
    chunk = InProcess(processor, MODEL, open_generator(profile, 0).chunk).chunk(0, 0)
    elevation = chunk.layer("elevation")
    assert np.isnan(elevation[200:]).all() and np.nanmax(np.abs(elevation - chunk.height)) <= 0.5
    change = np.abs(elevation[:200, :250] - ridge[:, :250])
    assert change[is_masked[:, :250]].max() < 1e-4 and change[:, 20:70].max() > 2
    rises = np.diff(elevation[:200, 220:250], axis=0)  # In whole blocks, most would be 0.
    assert 0.01 < np.median(rises) < 0.05


@pytest.mark.thorough
def test_one_command_gives_an_eroded_file_and_minecraft_gets_its_water(tmp_path):
    y, x = np.indices((256, 256))
    Image.fromarray((20 + abs(x - 128) // 3 + y // 8).astype("u1")).save(tmp_path / "vale.png")
    options = "vale.png", "--post", "rivers", "--store", tmp_path / "store"
    export(tmp_path, *options, "-o", "out.tif")
    export(tmp_path, *options, "--for", "minecraft", "--shift", 0, "-o", "minecraft")
    with World(heightmap=tmp_path / "vale.png", store=tmp_path / "store", workers=1) as world:
        chunk = world.chunk(0, 0, post="rivers")
    assert np.array_equal(tifffile.imread(tmp_path / "out.tif"), chunk.layer("elevation"))
    wet = zip(*np.nonzero(chunk.count > 1), strict=True)
    water = {(i, chunk.height[j, i] + n, j) for j, i in wet for n in range(chunk.count[j, i] - 1)}
    assert len(water) > 500
    _, found = read_minecraft(tmp_path / "minecraft" / "level.dat")
    assert {at for at, name in found.items() if name == "water"} == water
