"""A search drops a candidate early only on proof. Expected values come from every column."""

import numpy as np
import pytest

from tests.preview.profiles import SEED, demo_with
from tgen import InputError, World
from tgen.generator import Generator, ProfileError, load_profile
from tgen.generator.verify.preview_bounds import check_bounds
from tgen.generator.verify.report import verify
from tgen.terrain import BlockType
from tgen.terrain.areas import Listed, Rect, Square

HOME, LAKE = 32803, (32804, 32800)
BOUNDS = "bounds = { within = 4, ground = [-96, 96], height = [-96, 96] }"


@pytest.fixture(scope="module")
def demo():
    with World("demo", store="off", workers=2) as world:
        yield world


def fresh_water(chunk):
    """Which columns have a river, and which a lake: a chunk stores only those, and no sea."""
    level = chunk.height_of(chunk.ids == BlockType.WATER)
    wet = level > chunk.bottom
    return wet & (level <= 1), wet & (level > 1)


def places(search):
    return [(hit.x, hit.y) for hit in search]


def test_water_between_the_samples_is_seen(demo):
    area = Listed([(32801, 32802), (32799, 32804), (32804, 32799), LAKE])
    water = {(chunk.x, chunk.y): fresh_water(chunk) for chunk in demo.chunks(area)}
    for where, wanted in (
        ("share(water == river) == 0", [at for at in area if not water[at][0].any()]),
        ("share(water == lake) > 0", [at for at in area if water[at][1].any()]),
    ):
        where += " and max(height) > -99"
        hits = list(demo.find_places(area, where))
        assert places(hits) == wanted and all(h.confirmed and not h.estimated for h in hits)
        guesses = list(demo.find_places(area, where, estimate=True))
        assert places(guesses) != wanted
        assert all(not h.confirmed and h.estimated == (where.split(")")[0] + ")",) for h in guesses)


def test_a_seed_with_a_lake_is_not_taken_for_one_without(demo):
    assert fresh_water(demo.chunk(*LAKE))[1].any()
    seeds, area, where = range(SEED, SEED + 1), Square(*LAKE, 4), "share(water == lake) == 0"
    assert not list(demo.find_seeds(seeds, area, where))


def test_a_preview_proves_nothing_unless_its_profile_says_so(tmp_path):
    too_low = ('"u32[arrays]", type = "i16"', '"u32[arrays]", type = "i16", offset = -500')
    area = Rect(HOME, HOME, HOME, HOME)
    with World(demo_with(tmp_path, too_low, (BOUNDS, "")), store="off", workers=1) as world:
        (hit,) = world.find_places(area, "max(height) > 0")
        assert hit.measures == {"max(height)": world.chunk(HOME, HOME).height.max()}
        assert not list(world.find_places(area, "max(height) > 0", estimate=True))
    with World(demo_with(tmp_path, too_low), store="off", workers=1) as world:
        assert len(list(world.find_places(area, "max(height) > 0", exact=True))) == 1
        with pytest.raises(ProfileError, match=r"preview.bounds.ground = \[-96, 96\].*Widen"):
            list(world.find_places(area, "min(height) < 99"))
    *_, last = verify(str(demo_with(tmp_path, too_low)), seed=SEED)
    assert (last.check, last.outcome) == ("bounds", "FAILED")


def test_what_is_ruled_out_by_proof_is_never_made(tmp_path):
    no_chunks = demo_with(tmp_path, ('at = "chunk"', 'at = "chunk * 0 + 8"'))
    with World(no_chunks, store="off", workers=1) as world:
        area = Square(HOME, HOME, 1)
        for where in ("min(ground) > 900", "count(village) > 9 and share(block == sand) > 0"):
            for search in (world.find_places(area, where), world.find_seeds(range(2), area, where)):
                assert (list(search), search.failed, search.done) == ([], 0, search.total)
        search = world.find_places(Square(HOME, HOME, 0), "min(ground) > 900", exact=True)
        assert (list(search), search.failed) == ([], 1)
        with pytest.raises(InputError, match="either"):
            world.find_places(area, "min(ground) > 900", exact=True, estimate=True)


def test_a_bound_on_a_category_spares_the_preview_and_is_checked(tmp_path):
    near, home = "near.sea = { inland = [0, 50] }", Square(HOME, HOME, 0)
    where = "distance(village, water == sea) < 150"
    with World(
        demo_with(tmp_path, (near, near.replace("0, 50", "101, 200"))), store="off", workers=1
    ) as world:
        assert not list(world.find_places(home, where))
        refused = pytest.raises(
            ProfileError, match=r"inland is 101 to 200 near water == sea.*Widen"
        )
        with Generator(world.profile, SEED) as generator, refused:
            check_bounds(generator, generator.chunk(HOME, HOME))
        assert len(list(world.find_places(home, where, exact=True))) == 1
    for wrong, words in (
        ("near.see = {}", "sea"),
        (near.replace("inland", "biome"), "Correct biome"),
    ):
        with pytest.raises(ProfileError, match=words):
            load_profile(demo_with(tmp_path, (near, wrong)))


def test_bounds_are_no_part_of_a_worlds_key_and_are_checked(tmp_path):
    without = load_profile(demo_with(tmp_path, (BOUNDS, "")))
    assert without.fingerprint == load_profile("demo").fingerprint
    with pytest.raises(ProfileError, match="LEAST, MOST"):
        load_profile(demo_with(tmp_path, ("ground = [-96, 96]", "ground = [96, -96]")))


@pytest.mark.parametrize(
    "seed", [SEED, *(pytest.param(seed, marks=pytest.mark.thorough) for seed in range(8))]
)
def test_the_demo_keeps_its_bounds_with_room_to_spare(tmp_path, seed):
    """On the steepest of a thousand chunks, and at each kind of landmark."""
    tighter = demo_with(tmp_path, (BOUNDS, BOUNDS.replace("96", "64")))
    with Generator(load_profile(tighter), seed) as generator:
        ground = generator.preview(HOME * 256, HOME * 256, 32, 257).ground
        rises = np.maximum(abs(np.diff(ground, axis=0))[:, 1:], abs(np.diff(ground, axis=1))[1:])
        steepest = np.argsort(-rises.reshape(32, 8, 32, 8).max(axis=(1, 3)), axis=None)[:6]
        found = generator.landmarks(HOME * 256, HOME * 256, 4096, 4096)
        kinds = {each.name: (each.x // 256, each.y // 256) for each in found}
        for place in [*((HOME + n % 32, HOME + n // 32) for n in steepest), *kinds.values()]:
            check_bounds(generator, generator.chunk(*place))
