"""Ordinary programs print under tgen what they print under 32-bit Wine."""

import shutil
import subprocess

import pytest

from tests.runtime.programs import under_tgen, under_wine, write_data
from tests.support import GUESTS, need_program

pytestmark = pytest.mark.thorough

# Each source, and which of MinGW's own DLLs its program needs.
PROGRAMS = {
    "stdio.c": [],
    "kernel.c": ["libwinpthread-1.dll"],
    "pages.c": [],
    "helpers.c": [],
    "standard.cpp": ["libstdc++-6.dll", "libgcc_s_dw2-1.dll", "libwinpthread-1.dll"],
}


def mingw(compiler, *arguments):
    command = [need_program(f"i686-w64-mingw32-{compiler}-posix"), *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


@pytest.fixture(scope="module", params=PROGRAMS)
def built(request, tmp_path_factory):
    """A program built with MinGW's defaults, and what Wine has it print."""
    folder, is_cpp = tmp_path_factory.mktemp("program"), request.param.endswith(".cpp")
    program = folder / "game.exe"
    mingw("g++" if is_cpp else "gcc", "-O1", GUESTS / "programs" / request.param, "-o", program)
    for name in PROGRAMS[request.param]:
        shutil.copy(mingw("g++", f"-print-file-name={name}"), folder)
    write_data(folder)
    return program, under_wine(program)


def test_mingw_programs(built, engine):
    program, expected = built
    assert expected.count("\n") > 15
    for printed in under_tgen(program, engine):
        assert printed.splitlines() == expected.splitlines()


def test_the_visual_cpp_programs_recorded_output_is_wines(tmp_path):
    shutil.copy(GUESTS / "throws" / "throws.exe", tmp_path)
    assert under_wine(tmp_path / "throws.exe") == (GUESTS / "throws" / "throws.txt").read_text()
