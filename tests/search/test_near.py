"""Distances, blocks, sorting and post-processed worlds, against every column and entity."""

import itertools
import json
import math
from contextlib import closing

import numpy as np
import pytest

from tests.api.grid import grid_values
from tests.layouts.world import FINITE, SEED, trees
from tests.preview.profiles import demo_with
from tests.support import GUESTS, run_tgen
from tests.world.rig import GRID
from tgen import World
from tgen.search.evaluator import Evaluator
from tgen.search.near import survey
from tgen.search.near.solver import Solver, Turn, take_turn
from tgen.search.plan import Plan
from tgen.terrain import BlockType
from tgen.terrain.areas import Rect, Square

HOME = 32803
COAST = "distance(village, water == sea) < 150 and distance(village, ground > 150) < 500"


@pytest.fixture(scope="module")
def demo():
    with World("demo", store="off", workers=2) as world:
        yield world


@pytest.fixture(scope="module")
def finite():
    with World(FINITE, SEED, store="off", workers=1) as world:
        yield world


def columns(world, area, test, post=None):
    """[n, 2]: the blocks of the columns that pass."""
    chunks = world.chunks(area, post=post)
    return np.concatenate(
        [np.argwhere(test(c))[:, ::-1] + (c.x * c.size, c.y * c.size) for c in chunks]
    )


def least(point, points):
    return math.sqrt(((np.array(points) - point) ** 2).sum(axis=1).min()) if len(points) else 1e9


def chunk_of(point, size=256):
    return point[0] // size, point[1] // size


def landmarks(world, name, radius=16):
    corner, side = (HOME - radius) * 256, (2 * radius + 1) * 256
    return [(m.x, m.y) for m in world.landmarks(corner, corner, side, side) if m.name == name]


def test_land_is_near_across_borders_and_past_the_areas_edge(demo):
    (village,) = [each for each in landmarks(demo, "village") if chunk_of(each) == (HOME, HOME)]
    high = columns(demo, Square(HOME, HOME, 2), lambda chunk: chunk.ground > 150)
    around = demo.preview(village[0] - 300, village[1] - 300, 1, 601).layers["water"].values
    sea = np.argwhere(around == 1)[:, ::-1] + village - 300
    wanted = least(village, sea), least(village, high)
    assert wanted[0] < 300 and wanted[1] < 500
    home, where = Square(HOME, HOME, 0), COAST.replace("150 and", "300 and")
    for how in ({}, {"exact": True}):
        (hit,) = demo.find_places(home, where, **how)
        assert tuple(hit.measures.values()) == wanted and hit.confirmed
        assert list(hit.at) == ["village", "water == sea", "ground > 150"]
        assert hit.at["village"] == village and chunk_of(hit.at["ground > 150"]) != (HOME, HOME)
        assert [math.dist(village, at) for at in hit.at.values()] == pytest.approx([0, *wanted])
    seed = range(demo.seed, demo.seed + 1)
    for sign, is_hit in (("<", False), ("<=", True), (">", False)):
        where = f"distance(ground > 150, village) {sign} {wanted[1]!r}"
        assert len(list(demo.find_seeds(seed, home, where))) == is_hit
    (far,) = demo.find_places(home, "distance(village, ground > 999) > 100")
    assert (far.measures, far.beyond) == (
        {(k := "distance(village, ground > 999)"): None},
        {k: 100},
    )
    (guess,) = demo.find_places(home, "distance(village, water == sea) < 300", estimate=True)
    assert guess.estimated == tuple(guess.measures)


@pytest.mark.thorough
def test_the_sea_is_the_same_with_and_without_its_bound(demo):
    area, where = Square(HOME, HOME, 8), "100 < distance(village, water == sea) < 330"
    wanted = {}
    for x, y in (each for each in landmarks(demo, "village") if chunk_of(each) in area):
        water = demo.preview(x - 330, y - 330, 1, 661).layers["water"].values
        if 100 < (gap := least((330, 330), np.argwhere(water == 1))) < 330:
            wanted[x, y] = gap
    hits = demo.find_places(area, where)
    assert {hit.at["village"]: min(hit.measures.values()) for hit in hits} == wanted != {}


def test_a_name_is_the_same_one_each_time(demo):
    area = Square(HOME, HOME, 9)
    towers, lakes, villages = (landmarks(demo, name) for name in ("tower", "lake", "village"))

    def near(point, points, reach):
        return [each for each in points if math.dist(point, each) < reach]

    def chunks(points, test):
        return {chunk_of(each) for each in points if chunk_of(each) in area and test(each)}

    def found(where):
        return {(hit.x, hit.y) for hit in demo.find_places(area, where)}

    cases = {
        "distance(village, tower) < 700 and distance(village, lake) < 700": chunks(
            villages, lambda v: near(v, towers, 700) and near(v, lakes, 700)
        ),
        "distance(village, tower) < 1200 and distance(tower, lake) < 500": chunks(
            villages, lambda v: any(near(t, lakes, 500) for t in near(v, towers, 1200))
        ),
        "distance(village, tower) + 2 * distance(tower, lake) < 2350": chunks(
            villages, lambda v: any(math.dist(v, t) + 2 * least(t, lakes) < 2350 for t in towers)
        ),
        "distance(village, tower) > 600 and distance(tower, lake) < 700": chunks(
            villages,
            lambda v: (
                least(v, towers) > 600
                and near(min(towers, key=lambda t: math.dist(v, t)), lakes, 700)
            ),
        ),
        "not distance(village, tower) < 800": chunks(villages, lambda v: not near(v, towers, 800)),
        "distance(village, village) < 600": chunks(villages, lambda v: near(v, villages, 600)[1:]),
        "distance(village, lake) < distance(village, tower) / 2": chunks(
            villages, lambda v: least(v, lakes) < least(v, towers) / 2
        ),
        "distance(village, lake) < 500 or distance(tower, lake) < 500": chunks(
            villages + towers, lambda each: near(each, lakes, 500)
        ),
    }
    for where, wanted in cases.items():
        assert found(where) == wanted, where
        assert wanted and wanted != chunks(villages, bool)

    # One village by a tower and another by a lake are not one village by both.
    inside, seed = [v for v in villages if chunk_of(v) in area], range(demo.seed, demo.seed + 1)
    reach = math.ceil(max(min(least(v, each) for v in inside) for each in (towers, lakes)))
    assert not any(near(v, towers, reach) and near(v, lakes, reach) for v in inside)
    tests = [f"distance(village, {name}) < {reach}" for name in ("tower", "lake")]
    counts = [len(list(demo.find_seeds(seed, area, w))) for w in (*tests, " and ".join(tests))]
    assert counts == [1, 1, 0]
    (best,) = demo.find_seeds(seed, area, "count(village) > 0", sort="distance(village, tower)")
    assert best.score == min(least(v, towers) for v in inside)


@pytest.mark.thorough
def test_landmarks_and_bounds_spare_every_chunk(tmp_path):
    no_chunks = demo_with(tmp_path, ('at = "chunk"', 'at = "chunk * 0 + 8"'))
    with World(no_chunks, store="off", workers=1) as world:
        for where in (
            "distance(village, ground > 900) < 500",
            "distance(village, block == sand) < 500 and distance(village, tower) < 5",
        ):
            search = world.find_seeds(range(3), Square(HOME, HOME, 2), where)
            assert (list(search), search.failed) == ([], 0)
        search = world.find_places(Square(HOME, HOME, 0), "distance(village, block == sand) < 9")
        assert (list(search), search.failed) == ([], 1)


def test_work_that_is_handed_on_after_every_step_comes_to_the_same(demo, monkeypatch):
    where = "distance(village, tower) < 1200 and distance(tower, lake) < 700"
    area, sort = Square(HOME, HOME, 9), "distance(tower, lake)"
    (hit,) = demo.find_seeds(range(demo.seed, demo.seed + 1), area, where, sort=sort)
    monkeypatch.setattr(survey, "_TURN_SECONDS", -1)
    plan = Plan(demo.source(None).world, where, sort, exact=False, estimate=False)
    turn, turns = Turn(False, solver=Solver(plan.clauses, plan.method, demo.seed, list(area))), 0
    with closing(Evaluator(demo.profile, demo.engine, demo.timeout)) as evaluator:
        while not turn.is_done:
            turn, turns = take_turn(turn.solver, {}, True, {}, evaluator), turns + 1
    assert turns > 10 and turn.finding.at == hit.at


def test_entities_sorted_by_their_nearest_other(finite):
    size, everywhere = finite.profile.chunk_size, Rect(*finite.profile.bounds)
    chunks = {(c.x, c.y): c for c in finite.chunks(everywhere)}
    standing = {
        at: [(e.position[0] >> 16, e.position[1] >> 16) for e in c.entities]
        for at, c in chunks.items()
    }
    assert len(standing[0, 0]) == len(trees(0, 0, size))
    every = list(itertools.chain(*standing.values()))
    gaps = {
        at: min(least(tree, [t for t in every if t != tree]) for tree in own)
        for at, own in standing.items()
        if own
    }
    hits = finite.find_places(everywhere, "count(trees) > 0", sort="distance(trees, trees)")
    assert [(h.score, (h.x, h.y)) for h in hits] == sorted(
        ((gaps[at], at) for at in everywhere if at in gaps), key=lambda each: each[0]
    )


def test_an_order_loses_no_place_and_follows_landmarks_far(demo):
    area, villages = Square(HOME, HOME, 1), landmarks(demo, "village")
    counts = {at: sum(chunk_of(each) == at for each in villages) for at in area}
    hits = demo.find_places(area, "blocks(sand) >= 0", sort="count(village)")
    assert {(hit.x, hit.y): hit.score for hit in hits} == counts

    area, pyramids = Square(HOME, HOME, 16), landmarks(demo, "pyramid", 48)
    gaps = sorted((least(each, pyramids) for each in villages), reverse=True)
    hits = demo.find_places(area, "count(village) > 0", sort="distance(village, pyramid) desc")
    assert [hit.score for hit in hits] == gaps and gaps[0] > 2500


def test_land_that_the_area_lacks_is_far_from_nothing(finite):
    everywhere = Rect(*finite.profile.bounds)
    top = int(np.median([chunk.ground.max() for chunk in finite.chunks(everywhere)]))
    high = {tuple(each) for each in columns(finite, everywhere, lambda c: c.ground > top).tolist()}
    wanted = {chunk_of(each, finite.profile.chunk_size) for each in high}
    assert 0 < len(wanted) < everywhere.count
    far = f"distance(ground > {top}, ground > 999)"
    for where in (f"{far} > 100", f"not {far} < 0"):
        hits = list(finite.find_places(everywhere, where))
        assert {(hit.x, hit.y) for hit in hits} == wanted
        assert all(hit.at[f"ground > {top}"] in high for hit in hits)
    hits = list(finite.find_places(everywhere, "max(ground) > 0", sort=f"{far} desc"))
    assert len(hits) == everywhere.count and {(h.x, h.y) for h in hits[: len(wanted)]} == wanted
    hits = finite.find_places(everywhere, f"{far} > 100", sort=f"{far} - {far}")
    assert {hit.score for hit in hits} == {None}


def test_blocks_are_counted_at_any_depth():
    area = Rect(2, 3, 3, 3)
    with World(GUESTS / "voxels" / "voxels.toml", store="off", workers=1) as world:
        size, chunks = world.profile.chunk_size, {(c.x, c.y): c for c in world.chunks(area)}
        (bedrock,) = (kind.id for kind in chunks[2, 3].palette.kinds if kind.name == "bedrock")
        on_top = world.find_places(area, "share(block == bedrock) > 0")
        assert not list(on_top) and "blocks(NAME)" in on_top.hint
        (hit,) = world.find_seeds(range(world.seed, world.seed + 1), area, "blocks(bedrock) > 0")
    assert hit.measures == {
        'blocks("bedrock")': sum((c.voxels == bedrock).sum() for c in chunks.values())
    }
    ((x, y),) = hit.at.values()
    assert bedrock in chunks[chunk_of((x, y), size)].voxels[:, y % size, x % size]


def test_blocks_of_columns_and_of_the_sea(demo):
    chunk = demo.chunk(HOME, HOME + 2)
    where = "blocks(sand) > 0 and blocks(water) > 0"
    (hit,) = demo.find_places(Square(chunk.x, chunk.y, 0), where)
    sand = (chunk.blocks[:, 3] & 31 == BlockType.SAND).sum()
    assert list(hit.measures.values()) == [sand, np.maximum(1 - chunk.height, 0).sum()]


@pytest.mark.thorough
def test_two_kinds_of_land_and_the_best_seeds():
    def passing(area, seed, test):
        size = len(grid_values(0, 0, seed))
        found = (
            np.argwhere(test(np.array(grid_values(x, y, seed))))[:, ::-1] + (x * size, y * size)
            for x, y in area
        )
        return np.concatenate(list(found))

    area, seeds = Rect(5, 5, 6, 5), range(1, 9)
    heights = {seed: np.array([grid_values(*at, seed) for at in area]) for seed in seeds}
    low, high = int(heights[1].min()) + 1, int(heights[1].max()) - 1
    with World(GRID, store="off", workers=1) as world:
        gaps = {}
        for seed in seeds:
            ends = passing(Square(5, 5, 3), seed, lambda h: h >= high)
            gaps[seed] = min(least(s, ends) for s in passing(area, seed, lambda h: h <= low))
        hits = world.find_seeds(seeds, area, f"distance(height <= {low}, height >= {high}) < 30")
        assert {hit.seed: min(hit.measures.values()) for hit in hits} == gaps
        (same,) = world.find_seeds(range(1, 2), area, "distance(height > 9, height > 20) < 1")
        assert list(same.measures.values()) == [0]

        ranked = sorted(seeds, key=lambda seed: -heights[seed].mean())
        search = world.find_seeds(seeds, area, "max(height) > 0", sort="mean(height)", limit=3)
        assert [hit.seed for hit in search] == ranked[:3] != [1, 2, 3]
        assert (search.found, search.done) == (8, 8)
    command = ("find", "seeds", "--profile", GRID, "--rect", "5,5,6,5", "--seeds", "1..8", "--json")
    result = run_tgen(*command, "--where", "max(height) > 0", "--sort", "mean(height) asc")
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert [line["score"] for line in lines] == sorted(each.mean() for each in heights.values())
    for line in lines:
        x, y = line["at"]["max(height)"]
        size = len(heights[1][0])
        assert (
            grid_values(x // size, y // size, line["seed"])[y % size][x % size]
            == heights[line["seed"]].max()
        )


def test_a_post_processed_world_is_searched_and_not_stored(tmp_path):
    area = Rect(5, 5, 5, 5)
    with World(GRID, store=tmp_path, workers=1) as world:
        size = world.profile.chunk_size
        (hit,) = world.find_places(area, "mean(height) > 0", post="erode")
        where = "distance(height < 8, height > 60) < 20 and mean(height) > 0"
        (near,) = world.find_seeds(range(world.seed, world.seed + 1), area, where, post="erode")
        assert not list(tmp_path.rglob("*.tgc"))
        eroded = world.chunk(5, 5, post="erode").height
        assert hit.measures == {"mean(height)": eroded.mean()}
        assert eroded.mean() != world.chunk(5, 5).height.mean()
        lows = columns(world, area, lambda chunk: chunk.height < 8, "erode")
        highs = columns(world, Square(5, 5, math.ceil(20 / size)), lambda c: c.height > 60, "erode")
        assert near.measures["distance(height < 8, height > 60)"] == min(
            least(low, highs) for low in lows
        )
