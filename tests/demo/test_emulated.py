"""The PE files on each engine, against the same source run with no emulator."""

import hashlib
import tomllib

import numpy as np
import pytest

from benchmarks import plain
from tests.support import GUESTS, need_module
from tgen.generator import Generator, load_profile

SEED = 26879
HOME, LAKE, PYRAMID = (32803, 32803), (32804, 32800), (32805, 32804)
CORNERS = [(0, 0), (65535, 0), (0, 65535), (65535, 65535)]
LIGHT = GUESTS / "floats" / "light.toml"


@pytest.fixture(scope="module")
def demo(engine):
    with Generator(load_profile("demo"), SEED, engine=engine) as generator:
        yield generator


@pytest.mark.parametrize("place", [HOME, LAKE, PYRAMID, *CORNERS], ids=str)
def test_chunks_equal_those_of_the_host_build(demo, oracle, place):
    assert demo.chunk(*place) == oracle(*place)


def test_the_seeds_top_bit_reaches_the_generator(engine, oracle):
    with Generator(load_profile("demo"), SEED + 2**31, engine=engine) as generator:
        chunk = generator.chunk(*HOME)
    assert chunk == oracle(*HOME, SEED + 2**31)
    assert (chunk.height != oracle(*HOME).height).mean() > 0.9


def test_the_profiles_known_answer_is_the_host_builds(oracle):
    [answer] = tomllib.loads(plain.DEMO.read_text("utf-8"))["known_answer"]
    chunk = oracle(answer["x"], answer["y"], answer["seed"])
    assert answer["blocks_sha256"] == hashlib.sha256(chunk.blocks.tobytes()).hexdigest()


def test_memory_has_the_games_shape(demo):
    x, y = 32803, 32900
    demo.chunk(x, y)
    read, manager = demo.machine.read_u32, demo.manager_address
    region = read(manager + 188 + 4 * (1024 * (x // 64) + y // 64))
    zone = read(region + 65560 + 4 * (64 * (x % 64) + y % 64))

    assert manager - demo.machine.heap.start < 32
    assert read(manager + 0x800164) == SEED
    assert zone == demo.chunk_address
    assert (read(zone + 96), read(zone + 100)) == (x, y)


@pytest.fixture(scope="module")
def plain_program(native, tmp_path_factory):
    need_module("ziglang")
    return lambda profile: plain.build(profile, tmp_path_factory.mktemp("plain"))


@pytest.mark.thorough
def test_the_baseline_makes_the_demos_chunks(plain_program, oracle):
    timings = plain.run(plain_program(plain.DEMO), SEED, [HOME, LAKE, HOME])
    assert [timing.checksum for timing in timings] == [
        plain.checksum(oracle(*place)) for place in (HOME, LAKE, HOME)
    ]
    assert all(timing.seconds > 0 for timing in timings)


def test_floating_point_is_the_same_on_both_engines_and_in_the_baseline(plain_program):
    chunks = []
    for engine in ("unicorn", "native"):
        with Generator(load_profile(str(LIGHT)), SEED, engine=engine) as generator:
            chunks.append(generator.chunk(65535, 3))
    [timing] = plain.run(plain_program(LIGHT), SEED, [(65535, 3)])

    assert chunks[0] == chunks[1]
    assert plain.checksum(chunks[0]) == timing.checksum
    assert len(np.unique(chunks[0].values)) > 65000
