"""`tgen export` in its own process, on real guests."""

import json

import numpy as np
import pytest
from PIL import Image

import tgen
from tests.support import GUESTS, need_module, run_tgen
from tests.terrain.samples import read_with_node

pytestmark = pytest.mark.thorough

GRID = GUESTS / "grid" / "grid.toml"


@pytest.fixture
def export(tmp_path):
    folder = tmp_path / "out"
    folder.mkdir()

    def export(arguments, profile=GRID):
        settings = ("--profile", profile, "--workers", 1, "--store", tmp_path / "store")
        return run_tgen("export", *arguments.split(), *settings, cwd=folder)

    export.folder = folder
    return export


@pytest.mark.parametrize("post", [None, "erode"])
def test_a_heightmap_holds_the_worlds_heights(export, tmp_path, post):
    chosen = f"--post {post}" if post else ""
    result = export(f"--rect 32803,32803,32804,32803 --layer height -o h.png {chosen}", "demo")
    assert result.stdout.split() == ["h.png", "h.json"], result.stderr
    assert "2/2 chunks" in result.stderr
    with tgen.World("demo", workers=1, store=tmp_path / "store") as world:
        expected = np.hstack([world.chunk(x, 32803, post=post).height for x in (32803, 32804)])
    notes = json.loads((export.folder / "h.json").read_text())
    values = np.asarray(Image.open(export.folder / "h.png"))
    assert np.array_equal(values * notes["scale"] + notes["offset"], expected)


def test_the_demo_makes_a_valid_glb(export):
    result = export("--center 32803,32803 --radius 0 -o demo.glb", "demo")
    assert result.returncode == 0, result.stderr
    assert read_with_node(export.folder / "demo.glb")["issues"]["messages"] == []
    bounds = need_module("trimesh").load_scene(export.folder / "demo.glb", process=False).bounds
    assert bounds[:, [0, 2]].tolist() == [[0, 0], [256, 256]]


def test_the_map_is_a_folder(export):
    result = export("--center 0,0 --radius 1 --map -o site")
    assert result.stdout.split() == ["site"], result.stderr
    assert "Leaving out 5 of 9 chunks" in result.stderr and "4/4 chunks" in result.stderr
    assert (export.folder / "site" / "index.html").is_file()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--rect 65000,7,65001,7 -o a.glb", "65001"),
        ("--rect 0,0,125,0 -o a.vox", "2000"),
        ("--rect 0,0,0,0 --no-3d -o a.png", "--map"),
        ("--rect 0,0,0,0 --post nothing -o a.png", "nothing"),
    ],
)
def test_a_failure_gives_its_cause_and_no_file(export, arguments, words):
    result = export(arguments)
    assert (result.returncode, result.stdout) == (1, "")
    assert words in result.stderr
    assert "Traceback" not in result.stderr
    assert not list(export.folder.iterdir())
