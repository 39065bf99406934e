import errno
import os
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pytest

from tests.support import run_tgen
from tests.world.rig import GRID, NULL_WRITE
from tgen.cli.failures import explain


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "tgen", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pydantic", "unicorn", "fastapi", "obstore", "PIL"}
    for name in ("chunk", "serve", "pregen", "export", "dump", "inspect", "verify", "train"):
        assert f"  {name} " in result.stdout


def test_version():
    assert run_tgen("--version").stdout == f"tgen {version('tgen-service')}\n"


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("chunk 0 0 -o a.png --post mountains --post=erode", "--post is given 2 times"),
        ("chunk 0 0 -o a.png --output b.png", "--output is given 2 times"),
        ("chunk 0 0 -o a.png --profile demo --profile platec", "--profile is given 2 times"),
        ("store list --store a --store b", "--store is given 2 times"),
        ("store remove --profile demo --profile platec --store a", "One world has one --profile"),
        ("chunk 0 0 -o a.png --option a=1 --option a=2", "option a is given more than once"),
    ],
)
def test_no_value_is_dropped_for_a_later_one(tmp_path, arguments, words):
    result = run_tgen(*arguments.split(), cwd=tmp_path)
    assert result.returncode and words in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_options_and_variables_reach_the_guest(tmp_path):
    by_option, by_variable, other = (tmp_path / f"{name}.npz" for name in "abc")
    result = run_tgen("chunk", 3, 260, "--profile", GRID, "--seed", -1, "-o", by_option)
    assert (result.returncode, result.stdout) == (0, "")
    variables = os.environ | {"TGEN_PROFILE": str(GRID), "TGEN_SEED": str(2**32 - 1)}
    run_tgen("chunk", 3, 260, "-o", by_variable, env=variables)
    run_tgen("chunk", 3, 260, "-o", other, "--seed", 0, env=variables)
    assert np.load(by_option)["values"][0, :4].tolist() == [3, 0, 4, 1]
    assert by_option.read_bytes() == by_variable.read_bytes() != other.read_bytes()


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("chunk -1 0 -o a.png", "Chunk (-1, 0) lies outside"),
        ("chunk 0 0 -o a.bmp", ".npz"),
        ("chunk 0 0 -o missing/a.png", "no folder missing"),
        ("chunk 0 0 -o a.png --workers 0", "for workers"),
        (f"chunk {NULL_WRITE} 0 -o a.png", "eip="),
        ("pregen", "exactly one area"),
        ("pregen --rect 1,2,3", "is not X0,Y0,X1,Y1"),
        ("pregen --rect -9,-9,-1,-1", "outside the world"),
        ("pregen --center 1,2", "--radius"),
        ("pregen --rect 1,2,3,4 --shape circle", "go with --center"),
        ("pregen --list missing.csv", "missing.csv"),
    ],
)
def test_a_failure_gives_its_cause_and_leaves_no_file(arguments, words, tmp_path):
    result = run_tgen(*arguments.split(), "--profile", GRID, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert words in result.stderr
    assert "Traceback" not in result.stderr
    assert not list(tmp_path.iterdir())


def test_system_errors_get_a_remedy_and_bugs_a_way_to_report_them():
    full = OSError(errno.ENOSPC, "No space left on device", "a.png")
    assert explain(full).startswith("Error: a.png: No space left on device. Free some space")
    assert "TGEN_DEBUG=1" in explain(KeyError("x"))
