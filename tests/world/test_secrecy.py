"""A worker holds no secret, and nothing that it answers runs in the parent."""

import ctypes
import errno
import json
import os
import pickle
import struct
import subprocess
import sys
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.server import wait_until
from tests.support import ROOT, need_program
from tests.world import rig
from tests.world.rig import ask
from tgen.emulator import FaultKind, GuestFault
from tgen.emulator.cpu.architecture import Registers
from tgen.errors import MissingExtraError, WorkerError
from tgen.formats import tgc
from tgen.terrain import Landmark
from tgen.terrain.lattice import Lattice
from tgen.workers import answers

SECRETS = ["TGEN_TOKEN", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "PYTHON_API_KEY", "ANY_NAME"]


def test_a_worker_starts_with_no_secret_in_its_environment(open_service, monkeypatch):
    for name in SECRETS:
        monkeypatch.setenv(name, "hush-hush")
    world = open_service().world()
    world.chunk(0, 0)
    worker = psutil.Process(world.run(rig.process_id).result())
    for process in (worker, *worker.children()):
        assert "hush-hush" not in repr((process.environ(), process.cmdline()))
    assert worker.environ()["PATH"] == os.environ["PATH"]


PEEKING = f"""
import os, pathlib, subprocess, sys, tgen
from tests.world import rig
environ, folder = pathlib.Path(f"/proc/{{os.getpid()}}/environ"), pathlib.Path(sys.argv[1])
subprocess.run(["cat", environ], check=True, stdout=subprocess.DEVNULL)
with tgen.World({str(rig.GRID)!r}, store="off") as world:
    print(type(world.run(rig.read_file, environ).exception()).__name__)
    world.run(rig.move_file, folder / "file", folder / "folder/file").result()
"""


def test_a_worker_cannot_read_its_parents_environment_but_can_move_files(tmp_path):
    if sys.platform != "linux" or ctypes.CDLL(None).syscall(444, 0, 0, 1) < 2:
        pytest.skip("needs Linux with Landlock")
    (tmp_path / "folder").mkdir()
    (tmp_path / "file").touch()
    unprivileged = [] if os.getuid() else [need_program("setpriv"), "--bounding-set=-all"]
    command = [*unprivileged, sys.executable, "-c", PEEKING, tmp_path]
    assert subprocess.check_output(command, cwd=ROOT, text=True) == "PermissionError\n"


def test_a_pickle_from_a_worker_is_not_run(open_service, tmp_path, monkeypatch):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    monkeypatch.setattr("tgen.workers.pool.ATTEMPTS", 1)
    world = open_service().world()
    world.run(rig.answer_with, pickle.dumps((Touch(), None, ()))).result()
    with pytest.raises(WorkerError, match="cannot be read"):
        world.run(rig.process_id).result()
    assert not (tmp_path / "touched").exists()
    assert rig.place_of(world.chunk(1, 2)) == (1, 2)


@pytest.mark.parametrize(
    "tree",
    [
        ["object", ["subprocess", "Popen"], ["list", "true"]],
        ["object", ["tgen.workers.worker", "subprocess.Popen"], ["list", "true"]],
        ["object", ["tgen.workers.worker", "Worker"], ["list", 0]],
        ["object", ["tgen.workers.worker", "Path"], ["list", "x"]],
        ["object", ["tgen.__main__", "main"], ["list"]],
        ["error", [["builtins", "eval"]], ["tuple", "1"], ["dict"]],
        ["error", [["builtins", "SystemExit"]], ["tuple"], ["dict"]],
        ["array", "|O", [1], [0, 8]],
        ["array", ["list", ["tuple", "pointer", "|O"]], [1], [0, 8]],
        {"a": 1},
    ],
    ids=str,
)
def test_an_answer_names_nothing_but_data(tree):
    text = json.dumps(tree).encode()
    with pytest.raises(answers.UnreadableAnswerError):
        answers.decode(struct.pack("<Q", len(text)) + text + b"\x41" * 8)


def test_values_arrive_as_pickle_would_give_them():
    fault = GuestFault(FaultKind.NULL_READ, "Null read", 4)
    fault.registers = Registers(eip=7)
    fault.add_note("a note")
    values = [
        {(1, 2): [None, True, -(2**70), float("inf"), -0.0, "\ud800é"], b"\0": {1}},
        Counter("aab"),
        frozenset([3]),
        Path("a"),
        datetime(2020, 1, 2, tzinfo=UTC),
        Landmark("village", 1, 2),
        Lattice(1, 2, 3, 4, 5),
        np.float32(1.5),
        np.zeros((0, 3)),
        np.array(5),
        np.arange(6, dtype="<u2").reshape(2, 3).T,
        np.ones((2, 1), [("top", "<i4"), ("colour", "u1", 3)]),
        fault,
        OSError(errno.ENOSPC, "No space", "file"),
        FileNotFoundError(errno.ENOENT, "No file"),
        MissingExtraError.for_extra("gpu", "This"),
    ]

    def facts(value):
        return type(value), repr(value), str(value), getattr(value, "__dict__", None)

    for value in values:
        assert facts(answers.decode(answers.encode(value))) == facts(
            pickle.loads(pickle.dumps(value))
        )


def test_a_chunk_arrives_whole_and_what_cannot_is_named(open_service):
    world = open_service(profile="demo").world()
    chunk = world.run(rig.make_chunk, 32803, 32803).result()
    assert tgc.encode(chunk) == ask(world, 32803, 32803).result()
    with pytest.raises(WorkerError, match="cannot answer with a function"):
        world.run(rig.give_a_function).result()


def test_verify_runs_its_guest_in_a_process_without_secrets(tmp_path):
    profile = rig.copy_of_grid(tmp_path)
    profile.write_text(profile.read_text().replace('"manager", "x"', f'"manager", {rig.HANG}'))
    env = os.environ | dict.fromkeys(SECRETS, "hush-hush")
    with rig.started_tgen(
        "verify", "--profile", profile, "--engine", "unicorn", env=env
    ) as command:
        next(line for line in command.stdout if " boot " in line)
        (worker,) = psutil.Process(command.pid).children()
        before = worker.cpu_times().user
        wait_until(lambda: worker.cpu_times().user > before + 0.1)  # It is the one that hangs.
        assert "hush-hush" not in worker.environ().values()
