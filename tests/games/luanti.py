"""Luanti's real server as the oracle, and the dumps that tests share."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from filelock import FileLock

from tests.support import run_tgen, unavailable
from tgen.capture.games.luanti import find_server, server_command
from tgen.errors import InputError

MOD = Path(__file__).with_name("luanti.lua")


def box(x, y, first, last):
    """The game's corners of chunk (x, y)'s mapchunks `first` to `last`."""
    return 80 * x - 32, 80 * first - 32, -80 * y - 32, 80 * x + 47, 80 * last + 47, -80 * y + 47


def run_server(folder, seed, mapgen, boxes, *, keeps=False, wait=0, **settings):
    """Gives its log."""
    wanted = ", ".join(f"{{{', '.join(map(str, each))}}}" for each in boxes)
    mod = f"local wanted, keeps, wait = {{{wanted}}}, {str(keeps).lower()}, {wait}\n"
    command = server_command(folder, seed, mapgen, mod + MOD.read_text(), **settings)
    done = subprocess.run(
        [*command, "--info"], env={"HOME": str(folder)}, capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stderr


def real_columns(seed, mapgen, places):
    """The names of the nodes [z, y, x] of each chunk (x, y, mapchunks), from Y = -112 up."""
    columns = [[box(x, y, k, k) for k in range(-1, count - 1)] for x, y, count in places]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run_server(folder, seed, mapgen, [b for each in columns for b in each], keeps=True)
        return [np.concatenate([_names(folder, b) for b in each]) for each in columns]


def _names(folder, corners):
    words = (folder / "world" / "{}_{}_{}.runs".format(*corners)).read_text().split()
    nodes = np.array(words[::2], object).repeat(np.array(words[1::2], int))
    return nodes.reshape(80, 80, 80).transpose(1, 0, 2)[:, ::-1]


def captured(shared_folder, *mapgens):
    """The game folder, with a dump of v7 and of these. Each is captured once for all processes."""
    try:
        find_server()
    except InputError as error:
        unavailable(f"Luanti ({error})")
    (folder := shared_folder / "luanti").mkdir(exist_ok=True)
    for mapgen in ("v7", *mapgens):
        with FileLock(folder / f"{mapgen}.lock"):
            if not (folder / f"luanti-{mapgen}.dump").exists():
                capture(folder, mapgen)
    return folder


def capture(folder, mapgen):
    done = run_tgen("capture", "--profile", "luanti", "--game", folder, f"--option=mapgen={mapgen}")
    assert done.returncode == 0, done.stderr
    return done.stdout
