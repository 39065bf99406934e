"""What the releases stored is served, and never made again.

The samples lack the processed chunks' neighbours, so that making one again
would leave traces.
"""

import json
import shutil

import pytest

from tests.server import serve
from tests.support import DATA, run_tgen
from tests.world.rig import GRID, chunk_files

WORLDS = [
    ("a9799b580ea5fd1436814a29", "demo", 26879, None, (32810, 32810)),
    ("e3f8fc404f3c0b225f8560cc", "demo", 26879, "erode", (32810, 32810)),
    ("4e993a852fd64d396977b188", "demo", 26879, "mountains", (32810, 32810)),
    ("ce94e23d00ef89786a143bc3", GRID, -7, None, (50, 50)),
]


@pytest.fixture
def released(store):
    """The store. Afterwards, it must hold the same chunk files, none of them written again."""

    def stamps():
        return {file: file.stat().st_mtime_ns for file in chunk_files(store)}

    for release in ("4f9e519", "392e546"):
        shutil.copytree(DATA / f"store-{release}", store, dirs_exist_ok=True)
    before = stamps()
    yield store
    assert stamps() == before


def test_it_is_served(released):
    with serve(released.parent, "--profile", "demo", "--profile", GRID) as server:
        for key, profile, seed, post, (x, y) in WORLDS:
            options = {"profile": "grid" if profile == GRID else profile, "seed": seed}
            answer = server.client.get(f"/v1/chunks/{x}/{y}.tgc", params=options | {"post": post})
            (file,) = (released / key).rglob(f"{x}_{y}.tgc")
            assert answer.content == file.read_bytes()
        assert server.metric("tgen_chunks_generated_total") == 0


@pytest.mark.parametrize("world", WORLDS, ids=["demo", "eroded", "mountains", "grid"])
def test_pregen_skips_it(released, world):
    _, profile, seed, post, (x, y) = world
    options = ["--profile", profile, "--seed", seed, *(["--post", post] if post else [])]
    done = run_tgen("pregen", "--rect", f"{x},{y},{x},{y}", "--store", released, "--json", *options)
    assert json.loads(done.stdout) == {"total": 1, "generated": 0, "skipped": 1, "failed": 0}
