"""Whole games give the same bytes on wasm as on the real CPU."""

import os
import shutil

import pytest

from tests.support import run_tgen, unavailable
from tgen.formats import encode
from tgen.generator import Generator, load_profile

pytestmark = [pytest.mark.thorough, pytest.mark.timeout(600)]


@pytest.mark.parametrize(
    ("name", "program", "options"),
    [("luanti", "minetestserver", {}), ("openttd", "openttd", {"size": 64})],
)
def test_a_chunk_is_the_same(native, tmp_path, name, program, options):
    if not shutil.which(program, path=f"{os.environ['PATH']}{os.pathsep}/usr/games"):
        unavailable(f"the program {program}")
    done = run_tgen("capture", "--profile", name, "--game", tmp_path)
    assert done.returncode == 0, done.stderr
    profile, made = load_profile(name, tmp_path).with_options(options), []
    for engine in (native, "wasm"):
        with Generator(profile, 77, engine=engine, timeout=300) as generator:
            chunk = generator.chunk(0, 0)
            assert generator.engine == engine
        assert chunk.ground.min() < chunk.ground.max()
        made.append(encode(chunk, "tgc"))
    assert made[0] == made[1]
