"""`tgen discover` on stripped builds, against the symbols that they had."""

import json
import random
import subprocess
from pathlib import Path

import pytest

from tests.support import need_program, run_tgen
from tgen import limits
from tgen.discovery.report import Survey
from tgen.errors import InputError

SOURCE = Path(__file__).with_name("game.c")
BUILDS = {
    "pe32": ("i686-w64-mingw32-gcc", [], "cdecl", [], 3),
    "pe64": ("x86_64-w64-mingw32-gcc", [], "win64", ["rcx", "rdx", "r8"], 0),
    "elf64": ("cc", [], "sysv64", ["rdi", "rsi", "rdx"], 0),
    "elf32": ("cc", ["-m32", "-no-pie", "-fno-pic"], "cdecl", [], 3),
}


def stripped(kind, folder, *flags):
    compiler, own, *_ = BUILDS[kind]
    full, bare = folder / "full.exe", folder / "game.exe"
    build = [need_program(compiler), "-O2", *own, *flags, SOURCE, "-o"]
    subprocess.run([*build, full], check=True)
    subprocess.run([*build, bare, "-s"], check=True)
    listed = subprocess.run([need_program("nm"), full], capture_output=True, text=True).stdout
    rows = (line.split() for line in listed.splitlines())
    names = ((row[2], int(row[0], 16)) for row in rows if len(row) == 3)
    return bare, {name.removeprefix("_" * (kind == "pe32")): at for name, at in names}


@pytest.fixture(scope="module", params=BUILDS)
def game(request, tmp_path_factory):
    return request.param, *stripped(request.param, tmp_path_factory.mktemp("game"))


def test_the_generator_comes_first_with_its_arguments(game):
    kind, path, symbols = game
    survey = Survey(path)
    best = next(survey.candidates(5))
    assert best["address"] == symbols["make"]
    assert (best["convention"], best["registers"], best["stack_words"]) == BUILDS[kind][2:]
    assert "has the text 'cannot generate terrain here'" in best["reasons"]
    assert survey.overview()["main"] == symbols["main"]


def test_a_function_lists_what_it_needs(game):
    _, path, symbols = game
    survey = Survey(path)
    found = survey.function(hex(symbols["make"] + 5))
    assert found["callers"] == [symbols["main"]]
    assert found["strings"] == ["cannot generate terrain here"]
    assert {symbols[each] for each in ("heap_up", "scatter", "smooth")} <= {*found["calls"]}
    setting = next(each for each in found["globals"] if each["address"] == symbols["hill_height"])
    assert (setting["uses"], setting["set_by"]) == (["read"], [symbols["load_settings"]])


@pytest.mark.thorough
def test_a_location_survives_a_rebuild(game, tmp_path):
    kind, path, symbols = game
    other, moved = stripped(kind, tmp_path, "-falign-functions=256")
    for name in ("make", "next"):
        location = Survey(path).function(hex(symbols[name]))["location"]
        assert moved[name] != symbols[name]
        assert Survey(other).function(location)["address"] == moved[name]


def test_the_command_prints_an_object_a_line(game):
    _, path, symbols = game
    done = run_tgen("discover", path, "--json", "--count", 2)
    first, _ = map(json.loads, done.stdout.splitlines())
    assert first["address"] == symbols["make"]


@pytest.mark.thorough
def test_a_damaged_file_is_read_or_refused(game, tmp_path):
    whole, rng, outcomes = game[1].read_bytes(), random.Random(1), set()
    for _ in range(40):
        data = bytearray(whole[: rng.choice([len(whole), rng.randrange(len(whole))])])
        for _ in range(rng.randrange(6)):
            data[rng.randrange(min(len(data), 900))] = rng.randrange(256)
        (tmp_path / "bad").write_bytes(data)
        try:
            survey = Survey(tmp_path / "bad")
            survey.overview(), [*survey.candidates(1)]
            outcomes.add("read")
        except InputError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize(
    ("location", "cause"),
    [("vtable('')", "matches nothing"), ("vtable('A', x)", "Give an address")],
)
def test_a_bad_location_is_named(game, location, cause):
    with pytest.raises(InputError, match=cause):
        Survey(game[1]).function(location)


def test_an_exports_name_cannot_drive_the_terminal(tmp_path):
    path, _ = stripped("elf64", tmp_path, "-rdynamic")
    path.write_bytes(path.read_bytes().replace(b"roll_damage", b"roll\x1b[2Jage"))
    with pytest.raises(InputError, match=r"roll\?\[2Jage"):
        Survey(path).function("roll")


def test_a_whole_file_that_is_refused_is_not_called_damaged(tmp_path, monkeypatch):
    path, _ = stripped("elf64", tmp_path)
    data = path.read_bytes()
    path.write_bytes(data[:18] + b"\xb7" + data[19:])  # AArch64
    with pytest.raises(InputError, match=r"^game.exe is for another CPU"):
        Survey(path)
    monkeypatch.setattr(limits, "BINARY_BYTES", 5000)
    with pytest.raises(InputError, match=r"^game.exe has more than 5,000 bytes"):
        Survey(path)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [([], "Give a FILE"), ([SOURCE], "is no PE file"), (["missing.exe"], "Cannot read")],
)
def test_bad_input_is_named(arguments, cause):
    done = run_tgen("discover", *arguments)
    assert done.returncode == 1
    assert cause in done.stderr
