"""The built-in `nethack` profile against the running game: its memory, and what it draws."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.support import need_module, need_program, run_tgen, unavailable
from tgen import formats
from tgen.capture.games import GAMES, nethack
from tgen.emulator import GuestFault
from tgen.emulator.dumped.services import NOW
from tgen.errors import InputError
from tgen.generator import Generator, load_profile

BRANCHES = {"main": 0, "mines": 2, "quest": 3, "sokoban": 4, "tower": 6}
LEVELS = [
    *((1, "main", depth) for depth in (1, 2, 5, 11, 16, 27, 28, 29, 35, 48)),
    *((4_000_000_000, "main", depth) for depth in (3, 8, 17, 24)),
    (0, "main", 4),
    (26879, "main", 13),
    (19, "main", 25),  # whose list of monsters holds a dead one
    (7, "mines", 4),
    (8, "mines", 8),
    (9, "sokoban", 1),
    (10, "quest", 1),
    (11, "tower", 2),
]
WALLS = {"wall", "secret door", "open door", "grave"}
DRAWN_AS = {
    "<": {"stairs up", "ladder up"},
    ">": {"stairs down", "ladder down"},
    "{": {"fountain"},
    "_": {"altar"},
    "\\": {"throne"},
    "|": WALLS,
    "-": WALLS,
    "}": {"pool", "moat", "water", "lava", "drawbridge gap"},
    "#": {"corridor", "secret corridor", "sink", "tree", "iron bars", "raised drawbridge", "cloud"},
    ".": {"floor", "doorway", "broken door", "ice", "lowered drawbridge"},
}


@pytest.fixture(scope="session")
def game(tmp_path_factory):
    if not (nethack.FOLDER / "nethack-console").exists():
        unavailable("Debian's nethack-console")
    folder = tmp_path_factory.mktemp("nethack")
    done = run_tgen("capture", "--profile", "nethack", "--game", folder)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture(scope="session")
def play(game):
    """Runs the real program to a level. Gives what nethack.c wrote, and the terminal's map."""
    pyte, library = need_module("pyte"), game / "preload.so"
    source = Path(__file__).with_name("nethack.c")
    subprocess.run([need_program("cc"), "-shared", "-fPIC", "-o", library, source], check=True)
    program = shutil.copyfile(nethack.find_program(), game / "nethack")  # which is not setgid
    program.chmod(0o755)

    def run(folder, seed, branch, depth):
        *settings, _, flag, playground = GAMES["nethack"].command(folder, seed, {})
        given = {"BRANCH": BRANCHES[branch], "DEPTH": depth, "NOW": NOW, "GAME_SEED": seed * 65536}
        given["LEVEL_SEED"] = seed * 65536 + BRANCHES[branch] * 256 + depth
        given |= {"LD_PRELOAD": library, "TERM": "vt100", "HOME": folder}
        command = [*settings, *(f"{k}={v}" for k, v in given.items()), program, flag, playground]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
        assert done.returncode == 0, done
        pyte.ByteStream(screen := pyte.Screen(80, 24)).feed(done.stdout)
        drawn = np.array([[" ", *line[:79]] for line in screen.display[1:22]])
        return (folder / "level").read_bytes(), drawn

    return run


def level_of(game, seed, branch, depth, engine="auto"):
    profile = load_profile("nethack", game).with_options({"branch": branch, "depth": depth})
    with Generator(profile, seed, engine=engine) as generator:
        return generator.chunk(0, 0)


def document_of(level):
    return json.loads(formats.encode(level, "json"))


@pytest.mark.thorough
@pytest.mark.parametrize(("seed", "branch", "depth"), LEVELS)
def test_a_level_equals_the_running_games(game, play, tmp_path, seed, branch, depth):
    written, drawn = play(tmp_path, seed, branch, depth)
    level = level_of(game, seed, branch, depth)
    found = document_of(level)["entities"]
    assert len(formats.encode(level, "json")) < 20_000

    cells = np.frombuffer(written, np.uint8, 80 * 21 * 8).reshape(80, 21, 8).transpose(1, 0, 2)
    typ, flags = cells[..., 4], cells[..., 6]
    is_door = (level.tiles > 100) & (level.tiles < 200)
    assert np.array_equal(np.where(is_door, 22, level.tiles % 200), typ)
    assert np.array_equal(level.tiles == 104, (typ == 22) & (flags & 8 != 0))

    lines = written[80 * 21 * 8 + 82 * 216 :].decode().splitlines()
    assert lines
    assert [
        f"{m['position'][0]},{m['position'][1]},{m['name']}" for m in found["monsters"]
    ] == lines
    rooms = np.frombuffer(written, np.int8, 82 * 216, 80 * 21 * 8).reshape(82, 216)[:, :5].tolist()
    shops = [[x, y, x1 - x + 1, y1 - y + 1, kind] for x, x1, y, y1, kind in rooms if kind >= 14]
    assert [[*s["position"], s["width"], s["height"], s["kind"]] for s in found["shops"]] == shops

    names = np.array([[level.palette[each].name for each in row] for row in level.tiles.tolist()])
    for glyph, allowed in DRAWN_AS.items():
        assert set(names[drawn == glyph]) <= allowed, glyph
    assert np.isin(drawn, [*DRAWN_AS])[~level.solid].mean() > 0.5
    for group, glyphs in {"stairs": "<>", "fountains": "{", "altars": "_"}.items():
        places = {tuple(each["position"]) for each in found[group]}
        tiles = np.isin(names, [name for glyph in glyphs for name in DRAWN_AS[glyph]])
        assert places == {(x, y) for y, x in np.argwhere(tiles).tolist()}


@pytest.mark.thorough
def test_every_staircase_has_one_that_leads_back(game):
    """From the surface, by every staircase, as far as a player gets before Medusa."""
    waiting, ways = [("main", 1)], {}
    while waiting:
        if (here := waiting.pop()) not in ways and 0 < here[1] <= 12:
            stairs = document_of(level_of(game, 5, *here))["entities"]["stairs"]
            ways[here] = {(each["to_branch_name"], each["to"]) for each in stairs}
            waiting += ways[here]
    assert {branch for branch, _ in ways} == {"main", "mines", "sokoban"}
    assert all(here in ways[there] for here in ways for there in ways[here] & ways.keys())


@pytest.mark.thorough
def test_an_emulator_reads_special_levels_too_and_capturing_again_keeps_the_key(game):
    assert level_of(game, 7, "mines", 4, "unicorn") == level_of(game, 7, "mines", 4)
    done = run_tgen("capture", "--profile", "nethack", "--game", game)
    assert done.stdout.endswith(", as before\n"), done.stderr


@pytest.mark.thorough
def test_a_depth_below_the_branch_is_refused(game):
    with pytest.raises(GuestFault, match="does not go that deep"):
        level_of(game, 1, "sokoban", 5)


def test_a_missing_game_and_another_build_are_named(tmp_path, monkeypatch):
    monkeypatch.setattr(nethack, "FOLDER", tmp_path)
    with pytest.raises(InputError, match=r"not installed.*apt install nethack-console"):
        GAMES["nethack"].command(tmp_path, 1, {})
    (tmp_path / "nethack-console").write_bytes(b"\x7fELF")
    with pytest.raises(InputError, match=r"another build than 3\.6\.6"):
        GAMES["nethack"].command(tmp_path, 1, {})
