"""Searches, against what reading every chunk gives."""

import json
import re
import signal

import numpy as np
import pytest

from tests.api.checks import problem
from tests.api.grid import grid_values
from tests.layouts.world import FINITE, SEED, changed, trees
from tests.preview.profiles import demo_with
from tests.server import serve, wait_until
from tests.support import GUESTS, run_tgen
from tests.world.rig import FAULTING_SEED, GRID, NULL_WRITE, started_tgen
from tgen import GuestFault, InputError, LimitError, World
from tgen.generator import Generator, load_profile
from tgen.terrain.areas import Circle, Listed, Rect, Square

HOME = 32803


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("store")


@pytest.fixture(scope="module")
def grid(store):
    with World(GRID, store=store, workers=2) as world:
        yield world
    assert not list(store.iterdir())


@pytest.fixture(scope="module")
def demo():
    with World("demo", store="off", workers=2) as world:
        yield world


def heights(x, y, seed=26879):
    return np.array(grid_values(x, y, seed))


def places(search):
    return [(hit.x, hit.y) for hit in search]


def test_places_come_nearest_first_and_a_search_goes_on_where_it_stopped(grid):
    area, where = Circle(20, 20, 6), "share(height > 40) > 0.39 or mean(height) < 32.5"
    wanted = [p for p in area if (heights(*p) > 40).mean() > 0.39 or heights(*p).mean() < 32.5]
    assert 10 < len(wanted) < area.count - 10
    first = grid.find_places(area, where, limit=4)
    hits = list(first)
    assert hits[0].measures["mean(height)"] == heights(*wanted[0]).mean()
    rest = grid.find_places(area, where, skip=first.done)
    assert places(hits) + places(rest) == wanted
    assert (rest.done, rest.total) == (area.count, area.count)


def test_seeds_are_measured_over_the_whole_area_on_one_machine_a_worker(grid):
    area, boots = Rect(0, 0, 6, 4), grid.backend.stats().boots
    means = {seed: np.mean([heights(*p, seed) for p in area]) for seed in range(-5, 15)}
    middle = np.median(list(means.values()))
    search = grid.find_seeds(range(-5, 15), area, f"mean(ground) > {middle} and max(height) < 99")
    found = {hit.seed: hit.measures["mean(ground)"] for hit in search}
    assert list(found) == [seed % 2**32 for seed, mean in means.items() if mean > middle]
    assert list(found.values()) == pytest.approx([m for m in means.values() if m > middle])
    assert grid.backend.stats().boots - boots <= 2


def test_where_the_guest_fails_is_reported_and_the_rest_is_found(grid):
    search = grid.find_seeds(range(FAULTING_SEED, 669), Rect(0, 0, 0, 0), "max(height) > 0")
    assert [hit.seed for hit in search] == [667, 668]
    assert (search.done, search.reached, search.searched) == (0, 3, 2)
    assert [(miss.seed, miss.fault.kind.value) for miss in search.misses] == [(666, "null write")]
    result = run_tgen(
        *("find", "places", "--profile", GRID, "--where", "max(height) > 0"),
        *("--rect", f"{NULL_WRITE - 1},0,{NULL_WRITE},0"),
    )
    assert (result.returncode, result.stdout.split()[0]) == (1, f"{NULL_WRITE - 1},0")
    assert f"The first is {NULL_WRITE},0" in result.stderr
    with pytest.raises(GuestFault):
        list(grid.find_places(Rect(NULL_WRITE, 0, NULL_WRITE, 9999), "max(height) > 0"))


def test_where_the_preview_fails_is_reported_and_the_rest_is_found(tmp_path):
    edge = 32800  # where one patch of chunks ends
    broken = demo_with(tmp_path, ('"u32[arrays]"', f'"u32[arrays] * (x >= {edge * 256})"'))
    with World(broken, store="off", workers=1) as world:
        area = Rect(edge - 2, HOME, edge + 2, HOME)
        search = world.find_places(area, "share(biome == forest) >= 0")
        assert sorted(x for x, _ in places(search)) == [edge, edge + 1, edge + 2]
        assert places(world.find_places(area, "max(height) > -99")) == list(area)
    assert sorted(miss.x for miss in search.misses) == [edge - 2, edge - 1]


def test_what_cannot_be_searched_is_refused_at_once(grid):
    one, where = Rect(0, 0, 0, 0), "max(height) > 0"
    with pytest.raises(LimitError, match="16,384"):
        grid.find_seeds(range(9), Rect(0, 0, 128, 127), where)
    with pytest.raises(LimitError, match="100,000,000"):
        grid.find_places(Rect(0, 0, 10_000, 10_000), where)
    for seeds in (range(5, 1), range(2**32 + 1)):
        with pytest.raises(InputError, match="seed"):
            grid.find_seeds(seeds, one, where)


def test_a_reseeded_generator_makes_what_a_new_one_does(engine):
    with Generator(load_profile(GRID), 1, engine=engine) as generator:
        generator.chunk(3, 4)
        for _ in range(2):
            with pytest.raises(GuestFault):
                generator.reseed(FAULTING_SEED)
        with pytest.raises(InputError, match="boot"):
            generator.chunk(3, 4)
        for seed in (2, -7, 1):
            generator.reseed(seed)
            assert generator.chunk(3, 4).values.tolist() == grid_values(3, 4, seed)


@pytest.mark.parametrize(
    "use",
    [
        'args = ["seed"]',
        'args = ["i32(seed)"]',
        'args = ["copy"]',
        'args = ["u32[word]"]\nrepeat = 1\nbefore = [{ write = "word", value = "seed" }]',
    ],
)
def test_boot_steps_before_the_seed_are_not_run_for_each_seed(engine, use, tmp_path, monkeypatch):
    before = '[[boot]]\ncall = "grid"\nargs = ["alloc(8)", 1, 2]\n\n'
    before += '[[boot]]\nvalue = "alloc(4)"\nsave = "word"\n\n' * ("word" in use)
    if "copy" in use:
        before += '[[boot]]\nvalue = "seed"\nsave = "copy"\n\n'
    text = GRID.read_text().replace("[[boot]]", before + "[[boot]]").replace('args = ["seed"]', use)
    path = tmp_path / "slow_start.toml"
    path.write_text(text.replace('"grid.dll"', repr(GRID.with_name("grid.dll").as_posix())))
    with Generator(load_profile(path), 1, engine=engine) as generator:
        call, arguments = generator.machine.call, []
        monkeypatch.setattr(
            generator.machine, "call", lambda *a, **k: arguments.append(a[2:]) or call(*a, **k)
        )
        for seed in (2, 3, 4, 5):
            generator.reseed(seed)
            # The guest adds 100 for each earlier call of `grid`, except to its first four values.
            expected = np.array(grid_values(3, 4, seed)) + 100
            expected[0, :4] -= 100
            assert generator.chunk(3, 4).values.tolist() == expected.tolist()
    assert arguments.count((1, 2)) == 1


def test_the_preview_spares_chunks_and_real_ones_decide(demo):
    area = Listed((HOME + 7 * i, HOME + 5 * j) for i in range(-2, 3) for j in range(-2, 2))
    real = {(c.x, c.y): (c.height.max(), (c.ground < 0).mean()) for c in demo.chunks(area)}
    wanted = [place for place, (top, sea) in real.items() if top > 45 and sea < 0.1]
    assert 2 < len(wanted) < 18
    for how in ({}, {"exact": True}, {"estimate": True}):
        where = "max(height) > 45 and share(ground < 0) < 0.1"
        hits = list(demo.find_places(area, where, **how))
        assert places(hits) == wanted
        assert all(tuple(h.measures.values()) == real[h.x, h.y] and h.confirmed for h in hits)


def test_a_village_that_is_found_has_its_people(demo):
    where = 'count(village) >= 1 and share(biome != "seabed") > 0.5'
    (hit,) = demo.find_places(Square(HOME + 50, HOME, 40), where, limit=1)
    assert sum(len(c.static_objects) for c in demo.chunks(Square(hit.x, hit.y, 0))) > 5
    where += ' and count(spawns) > 0 and share(biome != "seabed" and block == "grass") >= 0'
    (again,) = demo.find_seeds(range(demo.seed, demo.seed + 1), Square(hit.x, hit.y, 0), where)
    assert again.measures['count("spawns")'] == len(demo.chunk(hit.x, hit.y).spawns)


def test_going_on_starts_at_the_first_failure(grid):
    area, where = Rect(NULL_WRITE - 4, 0, NULL_WRITE, 1), "max(height) > 0"
    order = list(area)
    failing = [place for place in order if place[0] == NULL_WRITE]
    first = grid.find_places(area, where)
    assert places(first) == [place for place in order if place not in failing]
    assert (order[first.done], first.searched) == (failing[0], area.count - len(failing))
    again = grid.find_places(area, where, skip=first.done)
    list(again)
    assert [(miss.x, miss.y) for miss in again.misses] == failing


def test_the_command_labels_each_estimate():
    command = ("find", "places", "--rect", f"{HOME},{HOME},{HOME},{HOME}", "--workers", 1)
    where = "count(village) > 0 and share(water == lake) == 0"
    line = run_tgen(*command, "--where", where, "--estimate").stdout
    assert line == f'{HOME},{HOME}  count("village") = 1  share(water == lake) = 0 (estimate)\n'


def test_a_profiles_own_layers_and_entities_are_measured():
    with World(GUESTS / "voxels" / "voxels.toml", store="off", workers=1) as world:
        chunk = world.chunk(2, 3)
        (name, layer), *_ = ((n, each) for n, each in chunk.layers.items() if each.categories)
        kind, group = layer.categories[int(layer.values[0, 0])], chunk.entities[0].group
        where = f'share({name} == "{kind.name}") > 0 and count({group}) > 0'
        (hit,) = world.find_places(Rect(2, 3, 2, 3), where)
    share, count = hit.measures.values()
    assert share == (layer.values == kind.id).mean()
    assert count == sum(entity.group == group for entity in chunk.entities)


def test_an_entity_counts_only_in_the_chunk_where_it_stands(tmp_path):
    shared = changed(
        tmp_path, FINITE, ('coordinates = "world"', 'coordinates = "world"\nclip = false')
    )
    area, where = Rect(0, 0, 1, 1), "count(trees) >= 0"
    with World(shared, SEED, store="off", workers=1) as world:
        size = world.profile.chunk_size
        counts = {
            (hit.x, hit.y): hit.measures['count("trees")'] for hit in world.find_places(area, where)
        }
        (whole,) = world.find_seeds(range(SEED, SEED + 1), area, where)
        assert len(world.chunk(0, 0).entities) > counts[0, 0]
    assert counts == {(x, y): len(trees(x * size, y * size, size)) for x, y in area}
    assert whole.measures['count("trees")'] == len(trees(0, 0, 2 * size)) > 0


def test_ctrl_c_keeps_the_hits_and_says_where_to_go_on():
    command = ["find", "seeds", "--profile", GRID, "--rect", "1,1,1,1", "--workers", 1, "--json"]
    with started_tgen(*command, "--where", "max(height) > 0", "--seeds", "666..99999999") as find:
        first = find.stdout.readline()
        find.send_signal(signal.SIGINT)
        seeds = [json.loads(line)["seed"] for line in [first, *find.stdout]]
        advice = find.stderr.read()
    assert seeds == list(range(667, 667 + len(seeds)))
    assert f"The first is seed {FAULTING_SEED}" in advice
    again, past = map(int, re.findall(r"--seeds (\d+)\.\.99999999", advice))
    assert again == FAULTING_SEED and past in (seeds[-1], seeds[-1] + 1)


def test_over_http_results_stream_until_the_client_leaves(tmp_path):
    body = {"rect": [4, 4, 6, 6], "where": "max(height) > 0"}
    with serve(tmp_path, "--profile", GRID, "--workers", 1) as server:
        assert "ground" in server.client.get("/v1/search/measures").json()["layers"]
        problem(server.client.post("/v1/search/places", json=body), 401)
        wrong = server.operator.post("/v1/search/places", json=body | {"where": "max(x) > 0"})
        assert "height" in problem(wrong, 422)["detail"]
        answer = server.operator.post("/v1/search/places", json=body | {"limit": 1})
        events = [json.loads(line) for line in answer.iter_lines()]
        assert [(e["x"], e["y"]) for e in events if e["type"] == "hit"] == [(5, 5)]
        assert {"type": "end", "done": 1, "total": 9, "found": 1}.items() <= events[-1].items()
        failing = body | {"rect": [NULL_WRITE - 2, 0, NULL_WRITE, 0], "estimate": True}
        end = json.loads(
            server.operator.post("/v1/search/places", json=failing).text.split("\n")[-2]
        )
        assert (end["searched"], end["failed"], end["reached"]) == (2, 1, 3)
        assert list(Rect(*failing["rect"]))[end["done"]] == (NULL_WRITE, 0)
        endless = body | {"seeds": ["1000", 2**31]}
        with server.operator.stream("POST", "/v1/search/seeds", json=endless) as answer:
            hit = next(e for e in map(json.loads, answer.iter_lines()) if e["type"] == "hit")
        assert (hit["seed"], hit["x"], hit["y"]) == (1000, 5, 5)
        wait_until(lambda: not server.client.get("/healthz").json()["busy"])
        assert "Traceback" not in server.log
    assert not list(tmp_path.rglob("*.tgc"))
