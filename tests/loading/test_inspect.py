"""What `tgen inspect` says of a binary's start-up code, its DLLs and its compiler."""

import re
import tomllib

import pytest

from tests import outside
from tests.support import GUESTS, run_tgen
from tgen.emulator.images.pe import read_image
from tgen.emulator.inspection.compilers import compiler_of
from tgen.generator import Generator, load_profile

pytestmark = pytest.mark.thorough  # they need MinGW


def test_start_up_code_and_delay_imports_are_listed(folder, delayed, noise):
    output = run_tgen("inspect", folder.path / delayed).stdout
    callbacks = re.findall(r"(\w+) T ___dyn_tls_(?:init|dtor)@12", folder.tool("nm", delayed))
    listed = re.search(r"TLS callbacks \(2\):\n  0x(\w+)\n  0x(\w+)\n", output).groups()
    assert callbacks and set(callbacks) <= set(listed)
    late = output.partition("Delay imports (2 supplied, 0 would trap")[2]
    assert "runtime  atoi" in late and "module   noise" in late
    assert re.search(r"noise.dll +beside it\n", output)
    assert re.search(r"KERNEL32.dll +Windows' own", output)
    assert "[[boot]]\nstart = true" in output.partition("A starting profile")[2]


def test_the_starting_profile_runs_once_its_call_is_filled_in(folder, user, noise):
    front = folder.build("outer.dll", "grid_of_terrain.c", user, bare=True)
    text = run_tgen("inspect", front, "--toml", cwd=folder.path).stdout
    assert [each["path"] for each in tomllib.loads(text)["library"]] == [user, noise]
    (folder.path / "started.toml").write_text(text.replace("size = 256", "size = 1"))
    with Generator(load_profile(folder.path / "started.toml"), 100) as generator:
        assert generator.chunk(7, 3).values.tolist() == [[173]]


def test_a_missing_dll_is_a_comment_and_a_program_starts_at_main(folder, user, tmp_path):
    copy = tmp_path / 'Odd "name" é.dll'
    copy.write_bytes((folder.path / user).read_bytes())
    text = run_tgen("inspect", copy, "--toml").stdout
    assert '# path = "noise.dll"' in text and "library" not in tomllib.loads(text)
    assert tomllib.loads(text)["binary"]["path"] == copy.as_posix()
    program = folder.path / folder.build("precision.exe", "precision.c")
    assert tomllib.loads(run_tgen("inspect", program, "--toml").stdout)["boot"] == [
        {"start": "main"}
    ]


@pytest.mark.parametrize(
    ("find", "words"),
    [
        (outside.platec, "Visual C++ 2010"),
        (outside.fastnoiselite, "Visual C++ 2017"),
        (outside.zlib1, "MinGW"),
        (lambda: GUESTS / "grid" / "grid.dll", "Clang"),
    ],
)
def test_the_compiler_is_named(find, words):
    assert compiler_of(read_image(find())).startswith(words)
