"""A live world in Luanti's real server, fed by a real `tgen serve`."""

import json
import socket

import numpy as np
import pytest

from tests.api.test_luanti import SAMPLE, read
from tests.games.walker import ALLOW_HTTP, playing
from tests.layouts import world
from tests.server import serve, wait_until
from tests.support import run_tgen, unavailable
from tgen.capture.games.luanti import find_server
from tgen.errors import InputError
from tgen.export.games.luanti import write_settings

pytestmark = pytest.mark.thorough

ORIGIN = "8391003,8401000"
VILLAGE = 32796, 32798
WAITING = "tgen:waiting"


@pytest.fixture(scope="module", autouse=True)
def _needs_luanti():
    try:
        find_server()
    except InputError as error:
        unavailable(f"Luanti ({error})")


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def export(folder, *arguments):
    done = run_tgen("export", "--for", "luanti", "-o", folder, *arguments)
    assert done.returncode == 0, done.stderr
    return done


def filled(luanti, box):
    def look():
        nodes = luanti.nodes(box)
        return not ({WAITING, "ignore"} & {*nodes.flat}) and [nodes]

    return wait_until(look, 200)[0]


def test_live_land_is_the_exports_far_out_and_across_restarts(tmp_path, port):
    (tmp_path / "blocks.toml").write_text('[export.luanti]\nroof = "wool:pink"\n')
    shared = "--origin", ORIGIN, "--blocks", tmp_path / "blocks.toml"
    x0, y0 = map(int, ORIGIN.split(","))
    # Two strips through a village, 4,900 nodes west and north. Both cross the edge of a chunk.
    x, z = 256 * VILLAGE[0] - x0, y0 + 1 - 256 * (VILLAGE[1] + 1)
    first = x - 24, -16, z + 8, x + 255, 99, z + 31
    second = x - 24, -16, z + 232, x + 23, 99, z + 255
    area = f"--rect={VILLAGE[0] - 1},{VILLAGE[1]},{VILLAGE[0]},{VILLAGE[1]}"
    export(tmp_path / "fixed", area, *shared, "--workers", 1)
    with playing(tmp_path / "fixed") as luanti:
        luanti.emerge(first)
        luanti.emerge(second)
        expected = [luanti.nodes(box) for box in (first, second)]
    assert {"wool:pink", "default:leaves 1", "default:tree"} <= {*expected[0].flat}

    live, serving = tmp_path / "live", (tmp_path / "server", "--port", port, "--workers", 1)
    with serve(*serving) as server:
        assert ALLOW_HTTP in export(live, "--live", server.url, *shared).stderr.splitlines()
        with playing(live, ALLOW_HTTP) as luanti:
            luanti.emerge(first)
            assert (filled(luanti, first) == expected[0]).all()
            light = "return minetest.get_node_light(vector.new({}, {}, {}), 0.5)"
            luanti.run(f"minetest.remove_node(vector.new({x}, -15, {first[2]}))")
            assert [luanti.run(light.format(x, y, first[2])) for y in (99, -15)] == [15, 0]

            server.process.terminate()
            server.process.wait()
            luanti.emerge(second)
            luanti.was_told("does not answer")
            assert {*luanti.nodes(second).flat} == {WAITING}
            assert luanti.run(f"return minetest.registered_nodes['{WAITING}'].walkable")
            luanti.run(f"minetest.set_node(vector.new{second[:3]}, {{name = 'default:mese'}})")
    expected[0][0, 1, 24], expected[1][0, 0, 0] = "air", "default:mese"

    # The world is pinned, so it is the same on a server whose own seed is another.
    with playing(live, ALLOW_HTTP) as luanti:
        luanti.was_told("does not answer")
        with serve(*serving, "--seed", 5):
            luanti.was_told("coming again")
            assert (filled(luanti, second) == expected[1]).all()
            luanti.stand_at(x, 10, first[2])
            luanti.until("not walker.lacks_land(100)")
            assert (luanti.nodes(first) == expected[0]).all()
        assert "ERROR[Main]" not in luanti.log


def test_a_stored_world_is_fed_and_its_origin_is_node_0_0(tmp_path):
    live, stored = tmp_path / "live", json.loads((SAMPLE / "world.json").read_text())
    write_settings(live, (0, 0), 0, (0, 0, 0), {"url": ""})
    with serve(tmp_path / "server", "--workers", 1) as server:
        (live / "worldmods/tgen/world.json").write_text(json.dumps(stored | {"url": server.url}))
        with playing(live, ALLOW_HTTP) as luanti:
            luanti.emerge(box := (0, -32, -3, 3, 47, 0))
            nodes = filled(luanti, box)

    shift = stored["shift"]
    found = {(x, 3 - z, y - 32 - shift): node for (z, y, x), node in np.ndenumerate(nodes)}
    _, expected = read((SAMPLE / "answer.bin").read_bytes(), -32 - shift)
    assert {at: node.split()[0] for at, node in found.items() if node != "air"} == expected


def test_land_follows_a_player_heals_and_is_never_mixed(tmp_path, port):
    live = tmp_path / "live"
    arguments = ("--port", port, "--seed", world.SEED, "--workers", 1, "--profile")
    near, far = (900, 0, 900, 915, 63, 915), (-900, 0, 900, -885, 63, 915)
    with serve(tmp_path / "server", *arguments, world.VOXELS) as server:
        export(live, "--live", server.url + "/#profile=voxels&at=1,1", "--profile", world.VOXELS)
        settings = json.loads((live / "worldmods/tgen/world.json").read_text())
        x, y, z = settings["start"]
        assert world.voxels(x, -1 - z, 1)[y - 1 : y + 1].ravel().astype(bool).tolist() == [1, 0]
        with playing(live) as luanti:
            luanti.emerge(near)
            assert ALLOW_HTTP in luanti.log and {*luanti.nodes(near).flat} == {WAITING}

        # As after a crash that lost the mod's list of what waits.
        (live / "mod_storage.sqlite").unlink()
        with playing(live, ALLOW_HTTP) as luanti:
            luanti.stand_at(900, 30, 900)
            is_solid = filled(luanti, near).transpose(1, 0, 2)[:, ::-1] != "air"
            assert (is_solid == (world.voxels(900, -916, 16) != 0)).all()

    other = world.changed(tmp_path, world.VOXELS, ('args = ["seed"]', 'args = ["seed + 1"]'))
    with serve(tmp_path / "server", *arguments, other) as server:
        with playing(live, ALLOW_HTTP) as luanti:
            luanti.emerge(far)
            luanti.was_told("world has changed")
            assert {*luanti.nodes(far).flat} == {WAITING}

        options = "--for", "luanti", "-o", tmp_path / "no", "--live", server.url
        for extra, words in [
            (("--profile", world.VOXELS), "is not the one in your file"),
            (("--post", "nothing"), "No post-processor is called 'nothing'"),
            (("--origin", "99999,0"), "Use --origin 2047,0"),
        ]:
            done = run_tgen("export", *options, *extra)
            assert done.returncode == 1 and words in done.stderr, done.stderr
        assert not (tmp_path / "no").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--for luanti --live 127.0.0.1:{port}", "such as http://127.0.0.1:8000"),
        ("--for luanti --live http://127.0.0.1:{port}", "Start tgen serve first"),
        ("--for minecraft --live http://127.0.0.1:{port}", "--for luanti"),
        ("--for luanti --live http://127.0.0.1:{port} --rect 0,0,0,0", "endless"),
        ("--for luanti --rect 0,0,0,0 --origin 1.5,2", "is not X,Y"),
        ("--for luanti", "Give exactly one area"),
    ],
)
def test_what_cannot_work_is_refused_in_words(tmp_path, port, arguments, words):
    done = run_tgen("export", *arguments.format(port=port).split(), "-o", tmp_path / "world")
    assert done.returncode == 1 and words in done.stderr, done.stderr
    assert not list(tmp_path.iterdir())
