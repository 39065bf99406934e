"""Whole games give the same bytes on wasm as on the real CPU."""

import pytest

from tests.games.test_openttd import game, program  # noqa: F401  # fixtures
from tgen.formats import encode
from tgen.generator import Generator, load_profile

pytestmark = [pytest.mark.thorough, pytest.mark.timeout(600)]


def assert_the_same(profile):
    made = []
    for engine in ("native", "wasm"):
        with Generator(profile, 77, engine=engine, timeout=300) as generator:
            chunk = generator.chunk(0, 0)
            assert generator.engine == engine
        assert chunk.ground.min() < chunk.ground.max()
        made.append(encode(chunk, "tgc"))
    assert made[0] == made[1]


def test_luanti(luanti_game):
    assert_the_same(load_profile("luanti", luanti_game()))


def test_openttd(native, game):  # noqa: F811
    assert_the_same(load_profile("openttd", game).with_options({"size": 64}))
