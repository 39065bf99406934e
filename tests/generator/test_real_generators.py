"""The built-in profiles of other people's generators, against those generators outside tgen."""

import ctypes
import hashlib
import re
import shutil
import subprocess
import tarfile

import numpy as np
import pytest

from tests import outside
from tests.support import ROOT, need_module, need_program
from tgen.files import bundled
from tgen.generator import Generator, load_profile, matching_profiles

# Of the 128 × 128 floats that the same platec.pyd gives under Wine, for seed 3.
PLATEC_UNDER_WINE = "3bae84e920f6f798b9e02b5330d12870e29c95931d11ae1c8c365d5dde371b41"


def sha256(values):
    return hashlib.sha256(values.tobytes()).hexdigest()


def values_of(generator, x, y):
    values = generator.chunk(x, y).values
    assert generator.machine.engine == generator.engine
    return values


@pytest.mark.parametrize("name", ["platec", "fastnoiselite", "cubiomes"])
def test_a_profile_has_no_machine_code_and_earns_no_warning(name):
    profile = load_profile(name, getattr(outside, name)().parent)
    assert (profile.spec.patch, profile.spec.replace, profile.warnings) == ((), {}, ())


@pytest.mark.parametrize("name", ["platec", "fastnoiselite"])
def test_a_binary_finds_its_profile(name):
    assert matching_profiles(getattr(outside, name)().read_bytes()) == [name]


@pytest.mark.thorough
def test_plate_tectonics_is_cut_into_chunks(engine):
    profile = load_profile("platec", outside.platec().parent)
    with Generator(profile, 3, engine=engine) as generator:
        world = np.block([[values_of(generator, x, y) for x in range(4)] for y in range(4)])
    assert sha256(world) == PLATEC_UNDER_WINE
    (answer,) = profile.spec.known_answer
    assert (answer.seed, answer.x, answer.y) == (3, 2, 1)
    assert answer.values_sha256 == sha256(world[32:64, 64:96])


@pytest.mark.thorough
def test_the_plates_move_alike_on_the_native_engine(tmp_path, native):
    """It never boots, so here a chunk does the simulating."""
    text = bundled("platec", "platec.toml").read_text()
    path = tmp_path / "platec.toml"
    path.write_text(text.replace("[[boot]]\ncall", "[[generate]]\ncall"))
    with Generator(load_profile(path, outside.platec().parent), 3, engine=native) as generator:
        values_of(generator, 0, 0)
        world = generator.machine.read_array(generator.chunk_address, 4 * 128 * 128)
    assert sha256(world) == PLATEC_UNDER_WINE


def linux_noise(seed, x, y, noise="OpenSimplex2", fractal="FBm", octaves=6, frequency=0.002):
    library = need_module("pyfastnoiselite.pyfastnoiselite")
    source = library.FastNoiseLite(seed)
    source.noise_type = library.NoiseType[f"NoiseType_{noise}"]
    source.fractal_type = library.FractalType[f"FractalType_{fractal}"]
    source.fractal_octaves, source.frequency = octaves, frequency
    places = np.meshgrid(np.arange(256) + 256 * x, np.arange(256) + 256 * y)
    return source.gen_from_coords(np.reshape(places, (2, -1)).astype("f4")).reshape(256, 256)


@pytest.mark.parametrize(
    ("seed", "x", "y", "options"),
    [
        (-5, -3, 32767, {"octaves": 2}),
        *(
            pytest.param(*case, marks=pytest.mark.thorough)
            for case in [
                (7, 0, 0, {}),
                (7, -32768, 1, {"noise": "OpenSimplex2S", "fractal": "Ridged", "octaves": 2}),
                (7, 2, -1, {"noise": "Cellular", "fractal": "None", "frequency": 0.03}),
                (7, 2, -1, {"noise": "Perlin", "fractal": "PingPong", "octaves": 3}),
                (7, 2, -1, {"noise": "ValueCubic", "octaves": 1}),
                (7, 2, -1, {"noise": "Value", "octaves": 12}),
            ]
        ),
    ],
)
def test_fastnoiselite_equals_its_linux_build(engine, seed, x, y, options):
    chosen = {key: str(value).lower().replace("valuec", "c") for key, value in options.items()}
    profile = load_profile("fastnoiselite", outside.fastnoiselite().parent).with_options(chosen)
    with Generator(profile, seed, engine=engine) as generator:
        values = values_of(generator, x, y)
    assert values.std() > 0.02
    assert values.tobytes() == linux_noise(seed, x, y, **options).tobytes()


def test_the_guide_builds_a_right_profile(tmp_path):
    guide = (ROOT / "docs" / "bring-your-own-generator.md").read_text("utf-8")
    walk = guide.partition("\n## A library")[2].partition("\n## Other shapes")[0]
    (tmp_path / "wheel" / "pyfastnoiselite").mkdir(parents=True)
    shutil.copy(outside.fastnoiselite(), tmp_path / "wheel" / "pyfastnoiselite")
    path = tmp_path / "noise.toml"
    path.write_text("\n".join(re.findall(r"```toml\n(.*?)```", walk, re.DOTALL)))
    with Generator(load_profile(path), 7) as generator:
        assert generator.chunk(1, 2).values.tobytes() == linux_noise(7, 1, 2).tobytes()


class Range(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int) for name in ("scale", "x", "z", "sx", "sz", "y", "sy")]


@pytest.fixture(scope="module")
def constants(tmp_path_factory):
    """What the compiler makes of the profile's names, and of two sizes, in cubiomes' headers."""
    folder = tmp_path_factory.mktemp("cubiomes")
    with tarfile.open(outside.cubiomes_archive()) as archive:
        headers = [each for each in archive if re.search(r"_src/\w+\.h$", each.name)]
        archive.extractall(folder, headers, filter="data")
    spec = load_profile("cubiomes", outside.cubiomes().parent).spec
    names = [f"MC_{version.replace('.', '_')}" for version in spec.options["version"].choices]
    names += [each.name for each in spec.layout.layers["biome"].categories.values()]
    names += ["sizeof(Generator)", "sizeof(SurfaceNoise)"]
    prints = "".join(f'printf("%d ", (int){name});' for name in names)
    source = f'#include <stdio.h>\n#include "generator.h"\nint main(void) {{ {prints} }}'
    build = [need_program("cc"), "-xc", "-", "-o", folder / "constants"]
    subprocess.run(build, input=source.encode(), cwd=next(folder.glob("*/_*_src")), check=True)
    numbers = map(int, subprocess.check_output(folder / "constants").split())
    return dict(zip(names, numbers, strict=True))


def linux_cubiomes(seed, version, x, y, flags=0):
    library = ctypes.CDLL(outside.cubiomes_for_this_machine())
    generator, surface = ((ctypes.c_char * (1 << 16))() for _ in range(2))
    library.setupGenerator(generator, version, flags)
    library.applySeed(generator, 0, ctypes.c_int64(seed))
    library.initSurfaceNoise(surface, 0, ctypes.c_int64(seed))
    heights, ids = (ctypes.c_float * 4096)(), (ctypes.c_int * (1 << 18))()
    assert library.mapApproxHeight(heights, None, generator, surface, 64 * x, 64 * y, 64, 64) == 0
    assert library.genBiomes(generator, ids, Range(4, 64 * x, 64 * y, 64, 64, 79, 1)) == 0
    return np.reshape(heights, (64, 64)), np.reshape(ids[:4096], (64, 64))


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("seed", "version", "biomes", "x", "y"),
    [
        (-4172144997902289642, "1.21", "normal", -9, 14),
        (-1, "1.18", "large", 117186, -117187),
        (2**63 - 1, "1.12", "normal", 1, -1),
    ],
)
def test_cubiomes_equals_its_linux_build(engine, constants, seed, version, biomes, x, y):
    profile = load_profile("cubiomes", outside.cubiomes().parent)
    profile = profile.with_options({"version": version, "biomes": biomes})
    with Generator(profile, seed, engine=engine) as generator:
        chunk = generator.chunk(x, y)
        assert generator.machine.engine == engine
    number = constants[f"MC_{version.replace('.', '_')}"]
    heights, ids = linux_cubiomes(seed, number, x, y, flags=int(biomes == "large"))
    assert heights.std() > 0.5
    assert chunk.values.tobytes() == heights.tobytes()
    assert chunk.layers["biome"].values.tolist() == ids.tolist()


@pytest.mark.thorough
def test_the_profiles_numbers_are_those_of_cubiomes(constants):
    spec = load_profile("cubiomes", outside.cubiomes().parent).spec
    versions, biomes = spec.options["version"].choices, spec.layout.layers["biome"].categories
    assert versions == {name: constants[f"MC_{name.replace('.', '_')}"] for name in versions}
    assert [int(key) for key in biomes] == [constants[each.name] for each in biomes.values()]
    assert max(constants["sizeof(Generator)"], constants["sizeof(SurfaceNoise)"]) < 1 << 16
    library = ctypes.CDLL(outside.cubiomes_for_this_machine())
    used = {n for n in range(256) for mc in versions.values() if library.isOverworld(mc, n)}
    assert used <= set(map(int, biomes))


@pytest.mark.thorough
def test_the_known_answers_are_the_linux_builds(constants):
    (answer,) = load_profile("fastnoiselite", outside.fastnoiselite().parent).spec.known_answer
    assert answer.values_sha256 == sha256(linux_noise(answer.seed, answer.x, answer.y))
    (answer,) = load_profile("cubiomes", outside.cubiomes().parent).spec.known_answer
    heights, _ = linux_cubiomes(answer.seed, constants["MC_1_21"], answer.x, answer.y)
    assert answer.values_sha256 == sha256(heights)
