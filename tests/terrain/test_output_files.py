"""What commands leave on disk when they are stopped, and what they refuse to overwrite."""

import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import GUESTS, run_tgen
from tests.terrain.samples import feed_of, hills
from tgen.errors import InputError
from tgen.export import export_area
from tgen.files import atomic_write, new_folder
from tgen.neural.catalog import ERODE
from tgen.terrain.areas import Rect

WRITER = """
import sys, pathlib, tgen.files
with getattr(tgen.files, sys.argv[1])(pathlib.Path(sys.argv[2])):
    print(flush=True)
    sys.stdin.read()
"""


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("error", [KeyboardInterrupt, PermissionError])
@pytest.mark.parametrize("is_late", [False, True])
def test_a_heightmaps_files_are_all_old_or_all_new(tmp_path, monkeypatch, error, is_late):
    """It is stopped at each rename in turn, and seen between them as a kill would leave it."""

    def export(folder, x):
        folder.mkdir(exist_ok=True)
        export_area(feed_of(hills, 16), Rect(x, 9, 2 * x, 9), folder / "h.r16", masks=True)
        return contents(folder)

    def rename(source, target):
        if (stops := next(count) == stop) and not is_late:
            raise error
        real(source, target)
        seen = {path.name: path.read_bytes() for path in folder.glob("h.*")}
        assert seen.items() <= old.items() or seen.items() <= new.items()
        assert "h.json" in seen or not seen
        if stops:
            raise error

    folder, real = tmp_path / "out", Path.rename
    old, new = export(folder, 1), export(tmp_path / "new", 2)
    monkeypatch.setattr(Path, "rename", rename)
    for stop in range(len(old) + len(new)):  # noqa: B007 (`rename` reads it)
        count = itertools.count()
        with pytest.raises(error):
            export(folder, 2)
        assert contents(folder) == old
    assert export(folder, 2) == new


@pytest.mark.parametrize(
    ("writer", "name"),
    [("atomic_write", "a"), ("replaced_together", "a"), ("new_folder", "a"), ("new_folder", ".")],
)
def test_what_a_killed_writer_left_is_removed_and_a_live_ones_is_not(tmp_path, writer, name):
    command = [sys.executable, "-c", WRITER, writer, tmp_path / name]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        theirs = sorted(os.listdir(tmp_path))
        with pytest.raises(InputError, match="not an empty folder"), new_folder(tmp_path):
            pass
        assert sorted(os.listdir(tmp_path)) == theirs != []
        other.kill()
    with new_folder(tmp_path) if name == "." else atomic_write(tmp_path / "b"):
        pass
    assert os.listdir(tmp_path) == ([] if name == "." else ["b"])


@pytest.mark.parametrize(
    ("victim", "command"),
    [
        ("places.csv", "export --list places.csv -o ./sub/../places.csv"),
        ("p.json", "export --rect 1,1,1,1 --profile p.json -o p.r16"),
        ("p.json", "chunk 1 1 --profile p.json -o p.json"),
        ("grid.dll", "dump 1 1 --profile p.json -o grid.dll"),
        *(
            pytest.param(*each, marks=pytest.mark.thorough)
            for each in (
                ("b.schem", "export --rect 1,1,1,1 --blocks b.schem -o b.schem"),
                ("m.npz", "chunk 1 1 --model m.npz -o m.npz"),
                ("d.trace", "dump 1 1 --profile d.trace --trace -o d"),
            )
        ),
    ],
)
def test_no_output_overwrites_an_input(tmp_path, victim, command):
    (tmp_path / "sub").mkdir()
    (tmp_path / "places.csv").write_text("1,1\n")
    (tmp_path / "b.schem").write_text('[export.minecraft]\nrock = "stone"\n')
    shutil.copy(ERODE, tmp_path / "m.npz")
    shutil.copy(GUESTS / "grid" / "grid.dll", tmp_path)
    for name in ("p.json", "d.trace"):
        shutil.copy(GUESTS / "grid" / "grid.toml", tmp_path / name)
    before = (tmp_path / victim).read_bytes()
    result = run_tgen(*command.split(), "--store", "off", cwd=tmp_path)
    assert result.returncode == 1 and f"{victim}, which this command reads" in result.stderr
    assert (tmp_path / victim).read_bytes() == before
