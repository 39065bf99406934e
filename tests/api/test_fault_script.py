"""The fault script runs, and would notice what it claims to look for."""

import random
import subprocess
import sys

import pytest

from benchmarks.faults.trial import Trial
from tests.support import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the script needs Linux")

LEAVE_AN_ORPHAN = """
import pathlib, random, subprocess
from benchmarks.faults import trial

trial.adopt_orphans()
subprocess.run("sleep 60 &", shell=True)
watched = trial.Trial(pathlib.Path(), 1, random.Random(1))
watched.check_for_orphans(seconds=0.1)
print(watched.faults)
"""


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True)


@pytest.mark.thorough
def test_clients_that_hang_up_leave_nothing_behind():
    run = python("-m", "benchmarks.faults", "--scale", "0.1", "hang-ups")
    assert "| hang-ups: faults | 0 |" in run.stdout, run.stdout + run.stderr
    assert "| hang-ups: descriptors gained since halfway | 0 |" in run.stdout


def test_a_wrong_chunk_and_a_lost_one_are_noticed(server, tmp_path):
    for name, seed in (("1_1", 26879), ("2_1", 5)):
        file = tmp_path / "store" / f"{name}.tgc"
        file.parent.mkdir(exist_ok=True)
        target = f"/v1/chunks/{name.replace('_', '/')}.tgc?seed={seed}"
        file.write_bytes(server.client.get(target).content)
    trial = Trial(tmp_path, 1, random.Random(1))
    trial.check_store([(1, 1), (2, 1), (3, 1)])
    assert trial.faults == ["wrong chunk", "lost chunk"]


def test_an_orphan_is_noticed():
    assert python("-c", LEAVE_AN_ORPHAN).stdout == "['orphan']\n"
