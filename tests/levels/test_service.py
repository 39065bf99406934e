"""Levels, and worlds whose boot decides their size, through a real server and the commands."""

import json

import numpy as np
import pytest

from tests.layouts import world as voxels
from tests.levels.castle import PROFILE, WELL, floor_of
from tests.server import environment, serve, wait_until
from tests.support import run_tgen
from tgen import World
from tgen.errors import InputError, OutsideWorldError
from tgen.formats import tgc
from tgen.generator import Generator, load_profile
from tgen.terrain.areas import Rect

SEEDS = range(1, 25)
BOOTED = (
    ("bounds = [0, 0, 3, 3]", 'bounds = [0, 0, "u32[sides] - 1", 3]'),
    ("[layout]", '[[boot]]\nvalue = "struct(1 + seed % 4)"\nsave = "sides"\n[layout]'),
)


@pytest.fixture(scope="module")
def booted(tmp_path_factory):
    return voxels.changed(tmp_path_factory.mktemp("booted"), voxels.FINITE, *BOOTED)


@pytest.fixture(scope="module")
def server(tmp_path_factory, booted):
    arguments = "--profile", PROFILE, "--profile", booted, "--seed", 7, "--workers", 1
    with serve(tmp_path_factory.mktemp("server"), *arguments) as server:
        yield server


def hits(server, where, **more):
    body = {"seeds": [SEEDS[0], SEEDS[-1]], "where": where, **more}
    answer = server.operator.post("/v1/search/seeds", json=body)
    *lines, end = map(json.loads, answer.text.splitlines())
    assert (end.get("type"), end.get("failed")) == ("end", 0), end
    return [each for each in lines if each["type"] == "hit"]


def test_a_level_is_made_once_and_served_in_its_formats(server):
    get, query = server.client.get, {"seed": 99, "option.number": 3}
    before = server.metric("tgen_chunks_generated_total")
    document = get("/v1/chunks/0/0", params=query).json()
    assert document["entities"] == floor_of(99, 3).entities
    level = tgc.decode(get("/v1/chunks/0/0.tgc", params=query).content)
    assert np.array_equal(level.tiles, floor_of(99, 3).tiles)
    (tile_set,) = get("/v1/chunks/0/0.tmj", params=query).json()["tilesets"]
    picture = get("/v1/chunks/0/0.png", params=query | {"layer": "tileset"})
    assert f'filename="{tile_set["image"]}"' in picture.headers["Content-Disposition"]
    assert server.metric("tgen_chunks_generated_total") == before + 1
    castle, finite = get("/v1/profiles").json()["profiles"]
    assert (castle["level"]["option"], castle["bounds"], finite["level"]) == (
        "number",
        [0] * 4,
        None,
    )


def test_a_level_that_the_game_lacks_is_not_found(server):
    answer = server.client.get("/v1/chunks/0/0.png?seed=13")
    wanted = "No such world: nobody builds on an unlucky seed."
    assert (answer.status_code, answer.json()["detail"]) == (404, wanted)


def test_an_exit_says_which_options_it_changes(server):
    markers = server.client.get("/v1/map/level?option.number=1").json()["markers"]
    exits = [(each["label"], each["leads_to"]) for each in markers if each["is_exit"]]
    assert exits == [("to 2", {"number": 2}), ("to 0", None)]


@pytest.mark.parametrize(
    ("path", "named"),
    [
        ("/v1/chunks/0/0.glb", "no .glb"),
        ("/v1/chunks/0/0.r16", "no .r16"),
        ("/v1/chunks/0/0.png?layer=height", "no layer height"),
        ("/v1/chunks/0/0.png?post=erode", "no post-processing"),
        ("/v1/spawn", "no spawn point"),
        ("/v1/tiles/16/0/0.png", "no tiles of a web map"),
        ("/v1/terrain.json", "no terrain tiles"),
        ("/v1/map/columns/0/0", "no columns"),
        ("/v1/map/preview", "no preview"),
        ("/v1/luanti/0/0", "no Luanti nodes"),
        ("/3d", "no 3D view"),
        ("/v1/chunks/0/0.tmj?profile=finite", ".tmj holds a level"),
        ("/v1/map/level?profile=finite", "serves terrain"),
    ],
)
def test_what_makes_no_sense_is_refused_by_name(server, path, named):
    answer = server.client.get(path)
    assert (answer.status_code, named in answer.json()["detail"]) == (422, True), answer.text


def places_of(floor, group, name=None):
    return np.array([e["position"] for e in floor.entities[group] if name in (None, e.get("name"))])


def is_near_stairs(floor, *what):
    stairs = places_of(floor, "stairs")
    return any(
        np.hypot(*(place - each)) < 5 for place in places_of(floor, *what) for each in stairs
    )


@pytest.mark.parametrize(
    ("where", "holds"),
    [
        ("blocks(well) >= 3", lambda floor: (floor.tiles == WELL).sum() >= 3),
        ("share(tile == passage) > 0.022", lambda floor: (floor.tiles == 3).mean() > 0.022),
        ("mean(solid) < 0.75", lambda floor: (floor.tiles == 0).mean() < 0.75),
        ("count(things) > 4", lambda floor: len(floor.entities["things"]) > 4),
        ("count(things == chest) = 2", lambda floor: len(places_of(floor, "things", "chest")) == 2),
        ("count(Wells == well) >= 3", lambda floor: len(floor.entities["wells"]) >= 3),
        ("distance(tile == well, stairs) < 5", lambda floor: is_near_stairs(floor, "wells")),
        (
            "distance(things == iron key, stairs) < 5",
            lambda floor: is_near_stairs(floor, "things", "iron key"),
        ),
    ],
)
def test_seeds_are_searched_by_tiles_and_entities(server, where, holds):
    wanted = [seed for seed in SEEDS if seed != 13 and holds(floor_of(seed, 2))]
    assert 0 < len(wanted) < len(SEEDS)
    assert [each["seed"] for each in hits(server, where)] == wanted


def test_a_hit_names_its_measure_as_a_condition_can(server):
    first, *_ = hits(server, "count(things == iron_key) > 0")
    (measure,) = first["measures"]
    assert hits(server, f"{measure} > 0")[0] == first


@pytest.mark.parametrize(
    ("route", "where", "named"),
    [
        ("seeds", "max(height) > 1", "no layer 'height'. Use one of: light, solid, tile"),
        ("seeds", "count(chest) > 1", "write things == chest"),
        ("seeds", "count(wells == wel) = 0", "no kind of wells 'wel'. Use one of: well"),
        ("places", "count(things) > 1", "no places to search"),
    ],
)
def test_a_search_that_makes_no_sense_is_refused(server, route, where, named):
    body = {"where": where} | ({"seeds": [1, 2]} if route == "seeds" else {})
    assert named in server.operator.post(f"/v1/search/{route}", json=body).json()["detail"]


@pytest.mark.thorough
def test_the_commands_need_no_area_and_refuse_an_export(tmp_path):
    def tgen(*words):
        return run_tgen(*words, "--profile", PROFILE, cwd=tmp_path, env=environment(tmp_path))

    found = tgen("find", "seeds", "--seeds", "7..7", "--where", "count(stairs) = 2")
    assert found.stdout.startswith("seed 7 "), found.stderr
    assert "no area to export" in tgen("export", "-o", "level.png").stderr


def test_the_boot_decides_a_worlds_bounds(server):
    for seed, last in {4: 0, 6: 2}.items():
        query = {"profile": "finite", "seed": seed}
        described = server.client.get("/v1/profiles", params=query).json()["profiles"][1]
        assert (described["bounds"], described["bounds_depend_on"]) == ([0, 0, last, 3], ["seed"])
        inside, outside = (
            server.client.get(f"/v1/chunks/{x}/3.tgc", params=query) for x in (last, last + 1)
        )
        assert (inside.status_code, outside.status_code) == (200, 404)
        assert f"x from 0 to {last}" in outside.json()["detail"]
    body = {"profile": "finite", "seed": 5, "rect": [0, 0, 9, 0]}
    job = server.operator.post("/v1/jobs", json=body).json()
    assert job["total"] == 2
    wait_until(lambda: server.operator.get(f"/v1/jobs/{job['id']}").json()["state"] == "done")
    found = hits(server, "max(height) > -999", profile="finite", chunks=[[3, 0]])
    assert [each["seed"] for each in found] == [seed for seed in SEEDS if seed % 4 == 3]


@pytest.mark.parametrize("where", ["count(trees) > 0", "distance(trees, biome == shore) < 999"])
def test_a_search_clips_its_area_to_each_seeds_own_bounds(server, where):
    def seeds(rect):
        return [each["seed"] for each in hits(server, where, profile="finite", rect=rect)]

    assert seeds([0, 0, 9, 9]) == [*SEEDS]
    assert seeds([2, 0, 9, 9]) == [seed for seed in SEEDS if seed % 4 >= 2]


@pytest.mark.thorough
def test_a_search_post_processes_within_each_seeds_own_bounds(booted):
    with World(booted, 4, workers=1) as narrow, World(booted, 7, workers=1) as wide:
        (hit,) = narrow.find_seeds(range(7, 8), Rect(3, 0, 3, 0), "mean(height) > 0", post="erode")
        wanted = wide.chunk(3, 0, post="erode").height.mean()
    assert hit.measures == {"mean(height)": pytest.approx(wanted)}


@pytest.mark.thorough
def test_such_bounds_are_known_to_a_world_and_a_generator_and_never_guessed(booted):
    with pytest.raises(InputError, match="come from its boot"):
        load_profile(booted).bounds  # noqa: B018
    with Generator(load_profile(booted), 3) as generator:
        generator.chunk(3, 0)
        generator.reseed(4)
        with pytest.raises(OutsideWorldError):
            generator.chunk(3, 0)
    with World(booted, 5, workers=1) as world:
        assert Rect(*world.profile.bounds).count == 8
