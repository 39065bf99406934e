"""The route that gives Luanti's nodes, read as its description says."""

import json

import numpy as np
import pytest

from tests.api.checks import problem
from tests.support import ROOT
from tests.terrain.samples import rugged
from tests.terrain.scenes import RUGGED_TABLE, rugged_scene, voxel_scene
from tgen.export.games.luanti_live import LiveServer, export_live
from tgen.export.games.luanti_nodes import NodeBox
from tgen.export.games.volume import GameOptions

SAMPLE = ROOT / "tests" / "data" / "live-v1"
"""A live world's world.json, and the route's answer for the 4 × 4 columns from its origin on."""


def read(data, floor):
    """The head, and {(i, j, z): node} without the air."""
    line, _, body = data.partition(b"\n")
    head, found = json.loads(line), {}
    side = head["side"]
    firsts = np.frombuffer(body, "<u4", side * side + 1)
    runs = np.frombuffer(body[firsts.nbytes :], "<i4,<u2").tolist()
    assert (len(body), len(runs)) == (head["bytes"], firsts[-1])
    for column in range(side * side):
        low = floor
        for top, node in runs[firsts[column] : firsts[column + 1]]:
            if (name := head["nodes"][node]) != "air":
                found |= {(column % side, column // side, z): name for z in range(low, top)}
            low = top
    return head, found


@pytest.mark.parametrize(
    ("scene", "x", "y", "side"), [("rugged", 8, 2, 13), ("voxels", -40, -9, 50)]
)
def test_a_box_holds_every_node_across_chunks(scene, x, y, side):
    places = [(1, 0), (2, 0), (1, 1), (3, 2)]
    feed, area, table, blocks = voxel_scene() if scene == "voxels" else rugged_scene(places)
    box = NodeBox(x, y, side, "key", {}, table["luanti"])

    head, found = read(box.encode(feed.chunks(area)), -20)

    inside = range(side)
    assert found == {
        (i - x, j - y, z): names[1]
        for (i, j, z), names in blocks(-20).items()
        if i - x in inside and j - y in inside
    }
    assert head["top"] == max(z for *_, z in found) + 1
    assert {*head["nodes"]} - {"air"} == {*found.values()}


def test_the_stamp_follows_the_world_and_the_profiles_table():
    def stamp(key, own, given):
        return read(NodeBox(0, 0, 1, key, own, given).encode([rugged(0, 0)]), 0)[0]["stamp"]

    table = RUGGED_TABLE["luanti"]
    assert len({stamp("a", {}, {}), stamp("b", {}, {}), stamp("a", table, {})}) == 3
    assert stamp("a", {}, table) == stamp("a", {}, {})


def test_the_route_gives_the_worlds_ground_and_air_outside_it(server):
    query = {"profile": "hills", "side": 8, "blocks": '{"rock": "default:mese"}'}
    heights = server.client.get("/v1/chunks/0/0?profile=hills").json()["heights"]

    answer = server.client.get("/v1/luanti/-3/-2", params=query).raise_for_status()

    tops = {}
    for (i, j, z), node in read(answer.content, -99)[1].items():
        assert z > -99 or node == "default:mese"
        if "water" not in node:
            tops[i - 3, j - 2] = max(tops.get((i - 3, j - 2), z), z)
    assert tops == {(i, j): heights[j][i] - 1 for i in range(5) for j in range(6)}
    assert read(server.client.get("/v1/luanti/-300/0", params=query).content, -99)[1] == {}


def test_a_stored_live_world_gets_the_land_that_it_got(server):
    world = json.loads((SAMPLE / "world.json").read_text())
    old_head, old_nodes = read((SAMPLE / "answer.bin").read_bytes(), -32)

    answer = server.client.get(
        "/v1/luanti/{}/{}?side=4&{}".format(*world["origin"], world["query"])
    )

    head, nodes = read(answer.raise_for_status().content, -32)
    assert head["stamp"] == world["stamp"] and nodes == old_nodes
    assert all(head[key] == old_head[key] for key in ("version", "side", "top"))


def test_a_live_world_keeps_only_the_world_of_its_address(server, tmp_path):
    address = f"{server.url}/3d?profile=hills&token=secret&side=5&seed=3#at=1,1&key=secret"

    export_live(LiveServer(address), {}, tmp_path / "w", GameOptions(origin=(70, 90)), print)

    text = (tmp_path / "w/worldmods/tgen/world.json").read_text()
    world, spot = json.loads(text), server.client.get("/v1/spawn?profile=hills&seed=3&near=70,90")
    assert "secret" not in text and "side" not in text and "seed=3" in world["query"]
    assert (world["version"], world["url"], world["origin"]) == (1, server.url, [70, 90])
    assert world["start"][::2] == [spot.json()["x"] - 70, 90 - spot.json()["y"]]


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ({"side": 129}, "128"),
        ({"blocks": "[1]"}, "a JSON object"),
        ({"blocks": '{"rock": "no node"}'}, "a JSON object"),
        ({"blocks": '{"rok": "default:mese"}'}, "'rok'"),
    ],
)
def test_a_bad_request_is_refused_in_words(server, query, words):
    assert words in problem(server.client.get("/v1/luanti/0/0", params=query), 422)["detail"]


def test_a_spawn_point_is_found_near_any_block(server):
    spot = server.client.get("/v1/spawn?profile=hills&near=70000,9000").json()
    assert max(abs(spot["x"] - 70000), abs(spot["y"] - 9000)) < 4000
    problem(server.client.get("/v1/spawn?near=-1,5"), 404)
