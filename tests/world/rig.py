"""What the world's tests share. Workers import this too, for the functions that they run."""

import ctypes
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests.server import wait_until
from tests.support import GUESTS, TGEN, need_program, unavailable

GRID = GUESTS / "grid" / "grid.toml"
NULL_WRITE, HANG, SLOW = 65001, 65002, 65004
FAULTING_SEED = 666


def place_of(chunk):
    """The grid guest writes the coordinates that it was called with into its first values."""
    x_low, x_high, y_low, y_high = chunk.values[0, :4].tolist()
    return x_low | x_high << 8, y_low | y_high << 8


def ask(world, x, y, post=None, batch=False):
    """Start on a chunk as a route does, and give the future of its .tgc."""
    urgency = None if batch else world.backend.request()
    return world.backend.loop.submit(lambda: world.source(post).chunk(x, y), urgency)


def fill(world, x, y):
    """Start on a chunk as a job does."""
    return world.backend.loop.submit(lambda: world.source(None).fill(x, y))


def chunk_files(store):
    return sorted(Path(store).rglob("*.tgc"))


def stored_places(store):
    return {tuple(map(int, file.stem.split("_"))) for file in chunk_files(store)}


def copy_of_grid(folder):
    """A profile and a binary that a test may change."""
    folder.mkdir(exist_ok=True)
    shutil.copy(GRID.with_name("grid.dll"), folder)
    return Path(shutil.copy(GRID, folder))


def all_gone(processes):
    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(is_gone, processes))


@contextmanager
def started(*command, **options):
    """A process that is dead by the end of the block."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


def started_tgen(*arguments, **options):
    return started(*TGEN, *arguments, **options)


FORKING = f"""
import os, signal, sys, tgen
def open_world(): return tgen.World({str(GRID)!r}, store=sys.argv[1], workers=1)
used, unused = open_world(), open_world()
used.chunk(50, 50, post="erode")
if not os.fork():
    signal.alarm(100)
    for x, world in enumerate((used, unused, open_world()), 51):
        with world:
            assert world.chunk(x, 50, post="erode").x == x
            assert world.source("erode").read(x, 50)
            assert (x, 50) in world.source(None).stored_in(0, 0, 99, 99)
    sys.exit()
assert os.wait()[1] == 0
assert used.chunk(500, 500).x == 500 and used.backend.stats().replaced == 0
"""


def run_forking_script(store):
    """A child uses an inherited world and a new one, and closes them; then the parent goes on."""
    if not hasattr(os, "fork"):
        unavailable("fork")
    result = subprocess.run([sys.executable, "-c", FORKING, store], capture_output=True, text=True)
    assert (result.returncode, "Traceback" in result.stderr) == (0, False), result.stderr


def run_with_mounts(script, *command):
    """Run `command` after a shell script has mounted things that only it will see."""
    unshare = [need_program("unshare"), "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"]).returncode:
        unavailable("user namespaces")
    command = [*unshare, "sh", "-ec", f'{script}; exec "$@"', "sh", *map(str, command)]
    return subprocess.run(command, capture_output=True, text=True, timeout=240)


@contextmanager
def occupied(world, folder):
    """Keep one worker busy for the length of the block."""
    release = folder / f"release-{time.monotonic_ns()}"
    future = world.run(wait_for_file, release)
    try:
        wait_until(release.with_suffix(".begun").exists)
        yield
    finally:
        release.touch()
    future.result()


def wait_for_file(profile, seed, path):
    path.with_suffix(".begun").touch()
    wait_until(path.exists, 240)


def process_id(profile, seed):
    return os.getpid()


def niceness(profile, seed):
    return os.nice(0)


def booted_generators(profile, seed):
    from tgen.workers.child import residents

    return [key for key, *_ in residents()]


def die(profile, seed):
    os._exit(7)


def chatter(profile, seed):
    print("noise", flush=True)
    return "answer"


def divide_by_zero(profile, seed):
    return 1 / 0


def forget_parent_death_signal(profile, seed):
    """Leave the worker with what other systems have: the end of its pipe."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(1, 0)


def read_file(profile, seed, path):
    return path.read_bytes()


def move_file(profile, seed, path, target):
    path.rename(target)


def answer_with(profile, seed, data):
    """From the next call on, as a worker would that a guest had taken over."""
    from tgen.workers import answers

    answers.encode = lambda _: data


def make_chunk(profile, seed, x, y):
    from tgen.generator import Generator

    with Generator(profile, seed) as generator:
        return generator.chunk(x, y)


def give_a_function(profile, seed):
    return make_chunk
