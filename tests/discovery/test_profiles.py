"""Proposed layouts, and what `tgen verify` says that a profile forgot."""

import subprocess

import numpy as np
import pytest
from PIL import Image

from tests import outside
from tests.discovery.test_functions import SOURCE
from tests.support import GUESTS, need_program, run_tgen
from tgen.generator import Generator, ProfileError, load_profile
from tgen.generator.verify.report import verify

HEAD = 'name = "game"\n[binary]\npath = "game.dll"\n[[boot]]\nstart = true\n'
SETTINGS = '[[boot]]\ncall = "load_settings"\n'
MAKE = '[[generate]]\ncall = "make"\nargs = {}\nsave = "cells"\n'
LAYOUT = '[layout]\nkind = "grid"\nat = "cells"\nsize = 48\ntype = "i16"\nstrides = { y = 64 }\n'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dll")
    compiler = need_program("i686-w64-mingw32-gcc")
    subprocess.run(
        [compiler, "-O2", "-shared", "-s", SOURCE, "-o", folder / "game.dll"], check=True
    )
    return folder


def warnings_of(source, **how):
    findings = [*verify(str(source), seed=1, **how)]
    assert "FAILED" not in {each.outcome for each in findings}, findings
    assert "globals" in {each.check for each in findings}
    return [e.detail for e in findings if e.outcome != "ok" and e.check in ("globals", "inputs")]


def written(folder, settings, arguments):
    (path := folder / "game.toml").write_text(HEAD + settings + MAKE.format(arguments) + LAYOUT)
    return path


def test_a_setting_that_never_ran_is_named(folder):
    (warning,) = warnings_of(written(folder, "", ["x", "y", "seed"]))
    assert "the global at hill_height" in warning
    assert "load_settings" in warning
    assert not warnings_of(written(folder, SETTINGS, ["x", "y", "seed"]))


@pytest.mark.parametrize(
    ("arguments", "idle"),
    [([0, "y", "seed"], "x"), (["x", 0, "seed"], "y"), (["x", "y", 5], "The seed")],
)
def test_an_input_that_changes_nothing_is_named(folder, arguments, idle):
    (warning,) = warnings_of(written(folder, SETTINGS, arguments))
    assert warning.startswith(f"{idle} changes nothing")


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["libtcod", "cubiomes", "fastnoiselite"])
def test_the_built_in_profiles_forgot_nothing(name):
    assert not warnings_of(name, game=getattr(outside, name)().parent)


@pytest.mark.parametrize("guest", ["voxels/voxels.toml", "grid/hills.toml"])
def test_the_proposal_reads_what_the_real_layout_does(guest, tmp_path):
    real = GUESTS / guest
    steps = real.read_text().partition("[layout]")[0]
    steps = steps.replace('path = "', f'path = "{real.parent.as_posix()}/')
    (path := tmp_path / "steps.toml").write_text(steps)
    done = run_tgen("discover", "--profile", path, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert Image.open(tmp_path / "layouts.png").width > 256
    path.write_text(steps + done.stdout)
    arrays = []
    for each in (real, path):
        with Generator(load_profile(each), 3) as generator:
            chunk = generator.chunk(2, 5)
        arrays.append(chunk.voxels if "voxels" in guest else chunk.values)
    assert np.array_equal(*arrays)


def test_steps_that_write_no_map_are_told_so(folder, tmp_path):
    (path := folder / "idle.toml").write_text(HEAD + '[[generate]]\ncall = "load_settings"\n')
    done = run_tgen("discover", "--profile", path, cwd=tmp_path)
    assert "wrote nothing that looks like a map" in done.stderr
    assert not [*tmp_path.iterdir()]


def test_a_profile_without_a_layout_is_pointed_to_discover(folder):
    (path := folder / "steps.toml").write_text(HEAD + MAKE.format(["x", "y", "seed"]))
    with pytest.raises(ProfileError, match="tgen discover --profile"):
        load_profile(path)
