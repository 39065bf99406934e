"""Visual C++'s libtcod in tgen, against the Linux build of the same version."""

import hashlib

import numpy as np
import pytest

from tests import outside
from tests.support import need_module
from tgen.files import bundled
from tgen.generator import Generator, load_profile, matching_profiles

NOISE_TYPES = {"perlin": 1, "simplex": 2}


@pytest.fixture(scope="module")
def folder():
    return outside.libtcod().parent


def native_heights(seed, noise_type, x, y, width):
    """A strip of `width` chunks, as one heightmap."""
    cffi = need_module("tcod.cffi")
    lib, ffi = cffi.lib, cffi.ffi
    noise = lib.TCOD_noise_new(2, 0.5, 2.0, lib.TCOD_random_new_from_seed(0, seed))
    lib.TCOD_noise_set_type(noise, noise_type)
    heights = lib.TCOD_heightmap_new(256 * width, 256)
    lib.TCOD_heightmap_add_fbm(heights, noise, 0.5 * width, 0.5, x * 256, y * 256, 6, 0, 1)
    return np.frombuffer(ffi.buffer(heights.values, 256 * width * 256 * 4), "f4").reshape(256, -1)


@pytest.mark.parametrize(("noise", "seed", "y"), [("perlin", 2**32 - 1, 0), ("simplex", 7, 65535)])
def test_two_chunks_equal_one_native_heightmap_bit_for_bit(
    tmp_path, folder, engine, noise, seed, y
):
    text = bundled("libtcod", "libtcod.toml").read_text()
    assert '["noise", 2]' in text
    path = tmp_path / "libtcod.toml"
    path.write_text(text.replace('["noise", 2]', f'["noise", {NOISE_TYPES[noise]}]'))
    with Generator(load_profile(path, folder), seed, engine=engine) as generator:
        strip = np.hstack([generator.chunk(x, y).values for x in (32803, 32804)])
        assert generator.machine.engine == engine
    assert strip.std() > 0.05
    assert strip.tobytes() == native_heights(seed, NOISE_TYPES[noise], 32803, y, 2).tobytes()


def test_the_known_answer_is_the_linux_builds(folder):
    (answer,) = load_profile("libtcod", folder).spec.known_answer
    heights = native_heights(answer.seed, NOISE_TYPES["simplex"], answer.x, answer.y, 1)
    assert answer.values_sha256 == hashlib.sha256(heights.tobytes()).hexdigest()


def test_the_binary_finds_its_profile():
    assert matching_profiles(outside.libtcod().read_bytes()) == ["libtcod"]
