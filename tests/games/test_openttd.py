"""The built-in `openttd` profile against the game's own saved games."""

import os
import platform
import shutil
import sys

import numpy as np
import pytest

from tests.games.openttd_save import play
from tests.support import run_tgen, unavailable
from tgen.capture.games import GAMES
from tgen.emulator import GuestFault
from tgen.errors import InputError, OutsideWorldError
from tgen.generator import Generator, load_profile
from tgen.terrain.entities import UNITS_PER_BLOCK

TERRAINS = ("very-flat", "flat", "hilly", "mountainous", "alpinist")
SEAS = ("very-low", "low", "medium", "high")
CLEAR, HOUSE, WATER, INDUSTRY = 0, 3, 6, 8


@pytest.fixture(scope="session")
def program():
    search = f"{os.environ['PATH']}{os.pathsep}/usr/games"
    return shutil.which("openttd", path=search) or unavailable("the program openttd")


@pytest.fixture(scope="session")
def game(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("openttd")
    done = run_tgen("capture", "--profile", "openttd", "--game", folder)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("seed", "climate", "log_x", "log_y", "terrain", "sea"),
    [
        (7, "temperate", 8, 8, 1, 0),
        (4_000_000_000, "temperate", 6, 6, 2, 1),
        (0, "arctic", 9, 7, 4, 2),
        (123_456, "tropic", 7, 8, 3, 0),
        (99, "toyland", 7, 7, 0, 3),
    ],
)
def test_a_map_equals_the_games_own(
    program, game, tmp_path, seed, climate, log_x, log_y, terrain, sea
):
    settings = {"climate": climate, "log_x": log_x, "log_y": log_y, "terrain": terrain, "sea": sea}
    saved = play(program, tmp_path, seed, **settings)
    options = {"climate": climate, "terrain": TERRAINS[terrain], "sea": SEAS[sea]}
    options |= {"size": 1 << log_x, "size_y": "same" if log_x == log_y else 1 << log_y}
    profile = load_profile("openttd", game).with_options(options)
    columns, rows = (each // 64 for each in saved.height.shape)
    assert profile.bounds == (0, 0, columns - 1, rows - 1)
    with Generator(profile, seed) as generator:
        chunks = [[generator.chunk(x, y) for x in range(columns)] for y in range(rows)]
        assert generator.engine == "native"
        with pytest.raises(OutsideWorldError):
            generator.chunk(columns, 0)

    def whole(part):
        return np.block([[part(each).reshape(64, 64) for each in row] for row in chunks]).T

    assert np.array_equal(whole(lambda chunk: chunk.values), saved.height)
    kind, cover = saved.type >> 4, saved.m5 >> 2 & 7
    water, snow = (kind == WATER) & (saved.m5 & 1 == 0), (kind == CLEAR) & (saved.m3 & 16 != 0)
    assert 0 < water.mean() < 1
    assert np.array_equal(whole(lambda chunk: chunk.ids == 2), water)
    assert np.array_equal(whole(lambda chunk: chunk.ground), saved.height.astype(int) - water)

    surface = whole(lambda chunk: chunk.layer("surface"))
    ids = {each.name: each.id for each in chunks[0][0].layers["surface"].categories.kinds}
    for name, tiles in {
        "river": water & (saved.m1 >> 5 & 3 == 2),
        "house": kind == HOUSE,
        "industry": kind == INDUSTRY,
        "snow": snow,
        "fields": (kind == CLEAR) & (cover == 3) & ~snow,
        "desert": (kind == CLEAR) & (cover == 5),
    }.items():
        assert np.array_equal(surface == ids[name], tiles), name
    assert snow.any() == (climate == "arctic")
    assert (surface == ids["desert"]).any() == (climate == "tropic")

    found = {"towns": [], "industries": []}
    for each in (entity for row in chunks for chunk in row for entity in chunk.entities):
        x, y, _ = (part // UNITS_PER_BLOCK for part in each.position)
        assert each.fields["tile"] == (x << log_x) + y
        found[each.group].append(each.fields)
    assert sorted(each["tile"] for each in found["towns"]) == saved.towns
    towns = {t["tile"]: (t["population"], t["houses"], t["name"]) for t in found["towns"]}
    assert towns == saved.census
    assert saved.industries
    assert sorted((each["tile"], each["kind"]) for each in found["industries"]) == saved.industries
    names = profile.spec.layout.entities["industries"].fields["kind"].names
    assert saved.kinds
    for number, name in saved.kinds.items():
        assert names[str(number)] == name.lower().replace(" ", "_")


@pytest.mark.thorough
def test_verify_passes_and_capturing_again_keeps_the_key(game):
    done = run_tgen("verify", "--profile", "openttd", "--game", game, "--option", "size=64")
    assert done.returncode == 0, done.stdout
    assert "gives the game's own result" in done.stdout
    before = load_profile("openttd", game)
    done = run_tgen("capture", "--profile", "openttd", "--game", game)
    assert done.stdout.endswith(", as before\n"), done.stderr
    after = load_profile("openttd", game)
    assert (after.fingerprint, after.dump.sha256 != before.dump.sha256) == (
        before.fingerprint,
        True,
    )


@pytest.mark.thorough
def test_the_seed_that_means_any_seed_is_refused(game):
    with pytest.raises(GuestFault, match="means a random one"):
        Generator(load_profile("openttd", game), -1)


@pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="needs x86-64 Linux"
)
@pytest.mark.parametrize(
    ("says", "message"),
    [("OpenTTD 14.1", "is OpenTTD 14.1, and the profile knows"), ("OpenTTD 13.0", "no OpenGFX")],
)
def test_an_unfit_game_is_refused(tmp_path, says, message):
    (tmp_path / "openttd").write_text(f"#!/bin/sh\necho {says}\n")
    (tmp_path / "openttd").chmod(0o755)
    environment = os.environ | {"PATH": str(tmp_path)}
    done = run_tgen("capture", "--profile", "openttd", "--game", tmp_path, env=environment)
    assert (done.returncode, message in done.stderr) == (1, True), done.stderr
    assert "apt install openttd openttd-opengfx" in done.stderr


def test_a_missing_game_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    with pytest.raises(InputError, match=r"not installed.*apt install openttd"):
        GAMES["openttd"].command(tmp_path, 1, {})
