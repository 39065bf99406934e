import functools
import json
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from tgen_api.map.static_copy import export_map

from tests.map.browsing import CENTRE, expect
from tests.map.worlds import (
    HOSTILE,
    NULL_WRITE,
    SEED,
    WIDE_SEED,
    hills_height,
    tile_of,
    voxels_ground,
)
from tests.support import GUESTS, run_tgen
from tgen import World
from tgen.errors import InputError, TgenError
from tgen.terrain.areas import Rect
from tgen.tiles import Tiler
from tgen.tiles.scheme import Tile

pytestmark = pytest.mark.thorough

X, Y = CENTRE


@pytest.fixture(scope="module")
def site(tmp_path_factory, hills):
    """A folder whose `maps/one` is the map of a circle of 13 chunks."""
    folder = tmp_path_factory.mktemp("site")
    (folder / "maps").mkdir()
    area = ["--center", "41,41", "--radius", 2, "--shape", "circle"]
    options = ["--profile", hills, "--store", folder / "store", "--workers", 1]
    result = run_tgen("export", *area, *options, "--map", "-o", folder / "maps" / "one")
    assert result.returncode == 0, result.stderr
    return folder


@pytest.fixture(scope="module")
def world(site, hills):
    with World(hills, SEED, store=site / "store", workers=1) as world:
        yield world


@pytest.fixture(scope="module")
def host(site):
    handler = functools.partial(SimpleHTTPRequestHandler, directory=site)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as host:
        threading.Thread(target=host.serve_forever).start()
        yield f"http://127.0.0.1:{host.server_port}"
        host.shutdown()


def test_its_tiles_are_the_servers(site, world):
    tiler = Tiler(world.backend, build_seconds=600)
    for z in (16, 14, 13, 7, 0):
        tile = Tile(16, 41, 41).ancestor(z)
        for layer in ("colour", "height", "ground"):
            path = site / "maps/one/tiles" / layer / "{}/{}/{}.png".format(*tile)
            assert path.read_bytes() == tile_of(world, *tile, tiler, layer=layer).png


def test_a_plain_file_host_serves_it(host, visit):
    map = visit(f"{host}/maps/one", "entities=1")
    page = map.page
    assert page.locator('.terrain[data-state="complete"]').count() == 11
    expect(page.locator("#description")).to_have_text(HOSTILE)
    expect(page.get_by_text("Pre-generate")).to_be_hidden()

    page.mouse.click(X + 8 * 20 + 4, Y - 8 * 5 + 4)
    expect(page.locator("#at-height")).to_have_text(str(hills_height(1348, 1323)))
    map.wait_for_3d()
    page.get_by_label("Height").check()
    page.get_by_label("Zoom out").click()
    expect(page.locator('.terrain[data-state="missing"]').first).to_be_attached()
    map.settled()
    assert any("/tiles/height/15/" in url for url in map.requests)


def test_a_copy_of_eroded_terrain_without_3d(site, world, host, visit):
    (site / "flat").mkdir()
    export_map(world, Rect(9, 9, 9, 9), site / "flat", post="erode", meshes=False)
    assert not list((site / "flat").rglob("*.glb"))
    assert {path.name for path in (site / "flat").iterdir()} == {
        "chunks",
        "index.html",
        "static",
        "tiles",
    }
    assert not list((site / "flat").rglob("swagger*"))

    page = visit(f"{host}/flat", "chunk=9,9").page

    expect(page.locator("#chunk-title")).to_have_text("Chunk 9, 9 · erode")
    expect(page.locator("#viewer-note")).to_have_text("This copy has no 3D views.")


def test_a_copy_has_its_worlds_layers_blocks_and_wide_seed(site, host, visit):
    # The voxel guest, with 64 bits of seed.
    text = (GUESTS / "voxels" / "voxels.toml").read_text()
    text = text.replace('"voxels.dll"', json.dumps(str(GUESTS / "voxels" / "voxels.dll")))
    text = text.replace("[world]", "[world]\nseed_bits = 64").replace('"seed"', '"seed % 1024"')
    (site / "wide.toml").write_text(text)
    with World(site / "wide.toml", WIDE_SEED, store="off", workers=1) as world:
        export_map(world, Rect(-2, -2, -1, -1), site / "voxels", meshes=False)
    places = [(x, y) for x in range(-64, 0, 4) for y in range(-64, 0, 4)]
    x, y = next(each for each in places if 20 < voxels_ground(*each, WIDE_SEED) < 36)

    map = visit(f"{host}/voxels", f"at={x / 32},{y / 32}&mark={x},{y}&seed={WIDE_SEED + 1}")

    page = map.page
    expect(page.get_by_role("alert")).to_contain_text(f"which has {WIDE_SEED}")
    expect(page.locator("#summary")).to_have_text(f"voxels · {WIDE_SEED}")
    expect(page.locator("#at-block")).to_have_text("grass")
    expect(page.locator("#at-layer")).to_have_text("meadow")
    page.get_by_label("relief").check()
    assert "complete" in map.settled().states()
    relief = float(page.locator("#at-layer").filter(has_text=".").inner_text())
    assert relief == pytest.approx(voxels_ground(x, y, WIDE_SEED) / 16, abs=0.001)


def test_nothing_is_overwritten(world, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for target in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(InputError, match="not an empty folder"):
            export_map(world, Rect(0, 0, 0, 0), target)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_failure_leaves_nothing_behind(world, tmp_path):
    with pytest.raises(TgenError):
        export_map(world, Rect(NULL_WRITE - 2, 0, NULL_WRITE, 0), tmp_path / "map")
    too_large = run_tgen("export", "--rect", "0,0,256,255", "--map", "-o", tmp_path / "map")
    assert too_large.returncode == 1 and "65,536" in too_large.stderr
    assert list(tmp_path.iterdir()) == []
