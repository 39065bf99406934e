"""Coarse chunks, and the JavaScript client's meshes and streaming, in Node."""

import json
import math
import re
import shutil
import subprocess
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from tgen_api.map.libraries import FOLDER, library

from tests.map.browsing import need_libraries
from tests.map.worlds import NULL_WRITE, hills_height
from tests.support import ROOT, need_program
from tests.terrain.samples import SIDES, WATER, cells, from_heights, rugged
from tgen.formats import tgc
from tgen.render.canvas import Mosaic
from tgen.render.picture import MARGIN
from tgen.render.views import view_of
from tgen.terrain import Kind, Palette, Role, VoxelChunk
from tgen.tiles.coarse import coarse
from tgen.tiles.scheme import Tile

SCENARIOS = Path(__file__).with_name("streaming.mjs")
X, Y = 7000 * 32 + 10, 40 * 32 + 12


@pytest.fixture(scope="module")
def module(server, tmp_path_factory):
    need_libraries()
    path = tmp_path_factory.mktemp("client") / "tgc.mjs"
    path.write_bytes(server.client.get("/v1/tgc.js").content)
    return path


def run(module, *arguments):
    command = [need_program("node"), SCENARIOS, module.as_uri(), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr[-2000:]
    return json.loads(done.stdout)


def test_a_coarse_chunk_has_the_mean_heights_of_its_world(server):
    def heights(query):
        answer = server.client.get(f"/v1/coarse/16/7000/40.tgc?cells=8{query}")
        return tgc.decode(answer.raise_for_status().content).height

    y, x = np.mgrid[40 * 32 : 41 * 32, 7000 * 32 : 7001 * 32]
    assert abs(heights("") - hills_height(x, y).reshape(8, 4, 8, 4).mean(axis=(1, 3))).max() < 1
    assert server.client.get("/v1/coarse/16/1/1.tgc?cells=257").status_code == 422


def test_a_coarse_sea_is_level_up_to_its_shore():
    heights = np.full((6, 6), 20)
    heights[:, :2] = heights[0, 3] = -7
    tile = Mosaic(0, 0, 2, 6, MARGIN)
    tile.paste((0, 0), view_of(from_heights(heights), 6))

    small = tgc.decode(coarse(tile.view, Tile(15, 0, 0), 4))

    assert small.count.tolist() == [[1, 1, 0, 0]] * 2 + [[0] * 4] * 2
    assert small.height[:2, :2].tolist() == [[-7, 20]] * 2
    assert small.layer("water_depth")[:2, :2].tolist() == [[8, 0]] * 2


def linear(byte):
    value = byte / 255
    return round(255 * (value / 12.92 if value <= 0.04045 else ((value + 0.055) / 1.055) ** 2.4))


def faces_in(meshes):
    """{(cell, side): colour or WATER}, a block at a time."""
    found = {}
    for mesh in meshes:
        corners = np.reshape(mesh["positions"], (-1, 3))[np.reshape(mesh["indices"], (-1, 6))]
        for number, quad in enumerate(corners):
            normal = np.array(mesh["normals"][12 * number : 12 * number + 3]) // 127
            for a, b, c in quad.reshape(2, 3, 3):
                assert (np.sign(np.cross(b - a, c - a)) == normal).all()
            low = quad.min(axis=0) - (normal > 0)
            for x, z, y in product(*map(range, low, np.maximum(quad.max(axis=0), low + 1))):
                key = (x, y, z), tuple(normal[[0, 2, 1]].tolist())
                assert key not in found
                colour = tuple(mesh["colours"][12 * number : 12 * number + 3])
                found[key] = WATER if mesh["isWater"] else colour
    return found


def test_a_mesh_has_each_face_that_can_be_seen_once(module, tmp_path):
    kinds = (
        Kind(0, "air", role=Role.AIR),
        Kind(1, "stone"),
        Kind(2, "pond", (9, 9, 200), Role.WATER),
    )
    ids = np.random.default_rng(3).choice([0, 0, 1, 1, 1, 2, 300], (5, 7, 7)).repeat(2, axis=0)
    box = VoxelChunk(
        x=1, y=1, voxels=ids.astype("u2"), palette=Palette(kinds), floor=-4, sea_level=0
    )
    terraces = from_heights(np.kron([[3, 5], [-2, 9]], np.ones((3, 3))))
    chunks = [rugged(0, 0), rugged(2, 1, 9), box, terraces]
    paths = [tmp_path / f"{number}.tgc" for number in range(len(chunks))]
    for path, chunk in zip(paths, chunks, strict=True):
        path.write_bytes(tgc.encode(chunk))

    meshed = run(module, "meshes", *paths)

    for chunk, meshes in zip(chunks, meshed, strict=True):
        blocks = cells([chunk])
        floor = min(z for *_, z in blocks)
        density = {at: 1 if what == WATER else 2 for at, what in blocks.items()}
        assert faces_in(meshes) == {
            (at, side): what if what == WATER else tuple(map(linear, what))
            for (at, what), side in product(blocks.items(), SIDES)
            if density[at] > density.get(tuple(np.add(at, side)), 0) and at[2] + side[2] >= floor
        }
    assert sum(len(mesh["indices"]) for mesh in meshed[-1]) < 6 * 50  # since faces are joined


def distance_to(column, row, x=X, y=Y):
    return math.hypot(*(max(32 * n - at, at - 32 * n - 32, 0) for n, at in ((column, x), (row, y))))


def expected_view(x, detail):
    near = product(range(6990, 7010), range(30, 50))
    distances = {(32 * i, 32 * j): distance_to(i, j, x) for i, j in near}
    return {at: 1 if far <= detail else 2 for at, far in distances.items() if far <= 32}


def test_a_view_cancels_follows_recovers_and_keeps_to_its_memory(server, module):
    seen = run(module, "journey", server.url, X, Y)

    assert seen["cancelled"] == [True] * 4
    assert {(x, y): step for x, y, _, step in seen["first"]} == expected_view(X, 40)
    assert seen["outage"][0] == "The server does not answer." and seen["outage"][1] > 3
    second = {(x, y): step for x, y, _, step in seen["second"]}
    assert (
        second.items() >= expected_view(X + 64, 40).items() and (6999 * 32, 39 * 32) not in second
    )
    assert (seen["error"], seen["left"]) == (None, 0)
    share, pieces = seen["memory"]
    assert share <= 0.5 and [7000 * 32, 40 * 32, 32, 1] in pieces


def test_a_far_tile_with_no_land_is_asked_for_once(server, module, tmp_path):
    path = tmp_path / "empty.tgc"
    path.write_bytes(coarse(Mosaic(0, 0, 2, 6, MARGIN).view, Tile(14, 0, 0), 4))
    assert run(module, "empty", server.url, X, Y, path) == 1


def test_a_chunk_that_fails_gives_its_cause_and_holds_up_no_other(server, module):
    options = json.dumps({"radius": 0.5, "horizon": 0})
    seen = run(module, "view", server.url, 32 * NULL_WRITE + 1, 32 * 7 + 16, options)
    assert seen["error"] == server.client.get(f"/v1/chunks/{NULL_WRITE}/7").json()["detail"]
    assert [32 * NULL_WRITE - 32, 32 * 7, 32, 1] in seen["pieces"]


@pytest.mark.thorough
def test_a_view_comes_nearest_first_and_covers_the_land_once(server, module):
    options = json.dumps({"radius": 2, "detail": 20, "horizon": 120})
    seen = run(module, "view", server.url, X, Y, options)

    found = (re.match(r"(?:chunks|coarse/16)/(\d+)/(\d+)", path) for path in seen["asked"])
    distances = [distance_to(int(each[1]), int(each[2])) for each in found if each]
    assert distances == sorted(distances) and 60 < distances[-1] <= 64
    assert (seen["top"], seen["block"]) in [(hills_height(X, Y), "ground"), (1, "water")]
    tiles = [piece for piece in seen["pieces"] if piece[2] == 128]
    assert {step for *_, step in seen["pieces"]} == {1, 2} and len(tiles) > 4
    covered = {
        (x + i, y + j)
        for x, y, side, _ in seen["pieces"]
        for i, j in product(range(0, side, 32), repeat=2)
    }
    assert seen["area"] == 32 * 32 * len(covered)
    for x, z, y in seen["corners"]:
        ground = hills_height(int(x), int(y))
        assert ground - 6 <= z <= max(ground, 1) + 6  # a coarse sea has only its surface


@pytest.mark.thorough
def test_a_view_is_of_the_post_processed_land(server, module):
    def heights(query):
        return np.array(server.client.get(f"/v1/chunks/7002/40?{query}").json()["heights"])

    raw, eroded = heights(""), heights("post=erode")
    change = abs(eroded - raw) * (np.minimum(raw, eroded) > 3)
    j, i = np.unravel_index(change.argmax(), change.shape)
    assert change[j, i] > 1

    at, options = (7002 * 32 + i, 40 * 32 + j), json.dumps({"radius": 0, "horizon": 0})
    seen = run(module, "view", f"{server.url}?post=erode", *at, options)
    small = server.client.get("/v1/coarse/16/7002/40.tgc?cells=32&post=erode")

    assert seen["top"] == eroded[j, i]
    assert (tgc.decode(small.content).height == eroded).all()


@pytest.mark.thorough
def test_far_land_has_its_true_heights_far_from_the_middle_row(server, module):
    at, options = 100 * 256 + 128, json.dumps({"radius": 0, "detail": 0, "horizon": 300})
    seen = run(module, "view", f"{server.url}?profile=demo", at, at, options)

    errors = []
    for x, z, y in seen["corners"][::8]:
        column = server.client.get(f"/v1/map/columns/{x}/{y}?profile=demo&preview=true").json()
        errors.append(abs(z - column["preview"]["ground"] - column["preview"]["water_depth"]))
    assert len(errors) > 9 and np.median(errors) <= 3
    assert max(z for _, z, _ in seen["corners"]) > 20


@pytest.mark.thorough
def test_the_manuals_example_fills_a_scene(server, module):
    manual = (ROOT / "docs" / "clients.md").read_text("utf-8")
    example = re.findall("```js\n(.*?)```", manual, re.S)[1]
    three = module.parent / "node_modules" / "three"
    shutil.copytree(FOLDER / "static" / library("three").url.removeprefix("./static/"), three)
    (three / "package.json").write_text('{"type": "module", "main": "build/three.module.js"}')
    example = example.replace("http://127.0.0.1:8000/?seed=7", f"{server.url}?profile=voxels")
    example = example.replace("8397696, 8397696", "80, 80").replace(
        "radius: 8", "radius: 1, horizon: 0"
    )
    (module.parent / "main.mjs").write_text(example + "console.log(scene.children.length);")
    said = subprocess.check_output([need_program("node"), module.parent / "main.mjs"], timeout=200)
    assert said.split()[-1] == b"9"
