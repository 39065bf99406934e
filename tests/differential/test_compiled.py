"""C from two compilers, at each level of optimisation, computes on every engine as on the CPU."""

import math
import subprocess

import pytest

from binaries.toolchain import WINDOWS, Toolchain, zig_folder
from tests.support import GUESTS, need_module, need_program
from tgen.emulator import GuestFault, Machine
from tgen.generator import Generator, load_profile
from tgen.generator.verify.report import verify

pytestmark = pytest.mark.thorough

SOURCES = GUESTS / "compiled"
ROUNDS = 150
# The x87's control word and MXCSR: as Windows sets them, as MinGW does, as Direct3D does, and
# rounding down.
CONTROLS = [(0x027F, 0x1F80), (0x037F, 0x1F80), (0x007F, 0x1F80), (0x077F, 0x3F80)]
SSE2, SSE4 = "-msse2 -mfpmath=sse", "-msse4.2 -mfpmath=sse"
BUILDS = [
    *(f"gcc -O{level}" for level in "0123s"),
    *(f"gcc {flags}" for flags in ("-O2 -march=i386", "-O2 -msse3 -ffast-math")),
    *(f"gcc {flags}" for flags in (f"-O0 {SSE2}", f"-O2 {SSE2}", f"-O3 {SSE4}")),
    *(f"clang -O{level}" for level in "012z"),
    *("clang -O3 -msse4.2", "clang -O2 -mno-sse"),
    *("gcc -O3 -march=haswell -mfpmath=sse", "clang -O3 -march=haswell -ffp-contract=fast"),
]


def mingw(folder, *arguments):
    built = folder / "guest.dll"
    bare = ["-shared", "-nostdlib", "-Wl,-e,0", "-o", built]
    libraries = ["-lmingwex", "-lmingw32", "-lmsvcrt", "-lgcc"]
    subprocess.run(
        [need_program("i686-w64-mingw32-gcc"), *arguments, *bare, *libraries], check=True
    )
    return built


def build(folder, compiler, *flags):
    sources = [SOURCES / "integers.c", SOURCES / "floats.c"]
    if compiler == "gcc":
        return mingw(folder, *flags, *sources)
    need_module("ziglang")
    tools, headers = Toolchain(SOURCES, folder), f"-isystem{zig_folder() / 'lib' / 'include'}"
    objects = [tools.compile(source, headers, "-w", *flags, target=WINDOWS) for source in sources]
    return tools.link("guest.dll", [*objects, tools.import_library("imports.def")], "/noentry")


def hashes(machine, module, snapshot, engine):
    found, names = {}, [name for name in module.image.exports if isinstance(name, str)]
    for seed, control in enumerate(CONTROLS):
        machine.restore(snapshot, engine=engine)
        machine.call(module.export("set_control"), *control, returns="void")
        for name in sorted(set(names) - {"set_control"}):
            found[name, control] = machine.call(module.export(name), seed, ROUNDS, returns="u64")
        assert machine.engine == engine  # no fault sent it to Unicorn
    return found


@pytest.mark.parametrize("command", BUILDS)
def test_every_engine_computes_what_the_cpu_does(native, tmp_path, command):
    with Machine() as machine:
        module = machine.load(build(tmp_path, *command.split()))
        snapshot = machine.snapshot()
        expected = hashes(machine, module, snapshot, native)
        assert len(set(expected.values())) == len(expected) >= 6 * len(CONTROLS)
        for engine in ("wasm",) if "haswell" in command else ("wasm", "unicorn"):
            assert hashes(machine, module, snapshot, engine) == expected, engine


def ridge_profile(folder, call, *flags, boot=""):
    mingw(folder, "-O1", *flags, SOURCES / "ridge.c")
    path = folder / "ridge.toml"
    path.write_text(
        f'name = "ridge"\n[binary]\npath = "guest.dll"\n{boot}\n'
        f'[[generate]]\ncall = "{call}"\nargs = ["x", "y"]\nsave = "cells"\n'
        '[layout]\nkind = "grid"\nat = "cells"\nsize = 1\ntype = "f64"\n'
    )
    return path


def first_cell(path, engine):
    with Generator(load_profile(path), 1, engine=engine) as generator:
        return generator.chunk(7, 3).values[0, 0]


def test_mingws_fmod(tmp_path, engine):
    assert first_cell(ridge_profile(tmp_path, "wrapped"), engine) == math.fmod(7 * 256, 0.1) * 1000


def test_avx_runs_on_the_cpu_and_wasm_and_unicorn_refuses_it(tmp_path, native):
    path = ridge_profile(tmp_path, "terrain", "-mavx", "-mfpmath=sse")
    for engine in (native, "wasm"):
        assert first_cell(path, engine) == (7 - 4) * (7 + 4) + 7 / 4
    with pytest.raises(GuestFault, match=r"ran v\w+.*cannot compute exactly"):
        first_cell(path, "unicorn")
    found = [each for each in verify(str(path), seed=1) if each.check == "engines"]
    assert sorted(each.outcome for each in found) == ["ok", "warning"]


def test_avx_runs_in_a_boot(tmp_path, native):
    path = ridge_profile(
        tmp_path, "booted", "-mavx", "-mfpmath=sse", boot='[[boot]]\ncall = "setup"'
    )
    assert first_cell(path, native) == first_cell(path, "wasm") != 0
