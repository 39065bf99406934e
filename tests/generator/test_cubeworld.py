import hashlib
import math
import os
import re
import sqlite3
from contextlib import closing

import numpy as np
import pefile
import pytest

from tests.generator import support
from tests.generator.support import STANDIN, make_game, msvc_rand
from tgen.cubeworld.entities import Item, Spawn, StaticObject
from tgen.emulator import GuestFault
from tgen.files import bundled
from tgen.generator import Generator, ProfileError, load_profile
from tgen.generator.verify.report import verify
from tgen.profile.extending import read_builds
from tgen.profile.hashed_files import find_file, game_folder

BUILDS = ["earlier", "later"]
SEED = -123456


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*")}


def assert_is_the_stand_ins_zone(chunk, x, y):
    """world.cpp's formula, for a guest that has made no zone before."""
    j, i = np.mgrid[:256, :256]
    level = next(msvc_rand(SEED)) % 16 + math.isqrt(y)
    assert np.array_equal(chunk.bottom, level - 200 + i // 8 + j // 16)
    assert np.array_equal(chunk.count, 1 + (i + j) % 2)
    soil, top = bytes(support.SOIL), bytes(support.TOPS[x % 3])
    even, odd = (soil + soil + top) * 128, (soil + top + soil) * 128
    assert chunk.blocks.tobytes() == (even + odd) * 128

    def at(z):
        return (x << 24, y << 24, z << 16)

    box = {"size": (0.5, 1.5, 2.5)}
    assert chunk.static_objects == (
        StaticObject(
            type=3, position=at(0), orientation=1, closed=False, **box, type_name="Windmill"
        ),
        StaticObject(type=4, position=at(-1), orientation=2, closed=True, **box),
    )
    # The level counts visits in the save database: 40 at boot, and this one.
    creature = {"hostility": 5, "character_class": 6, "specialisation": 7, "level": 41, "yaw": 90}
    assert chunk.spawns == tuple(
        Spawn(type=n + 1, position=at(9), **creature, name=name, type_name=support.CREATURES[n])
        for n, name in enumerate(["Ada", "Sixteen letters!"])
    )
    assert chunk.items == (
        Item(
            type=11,
            position=at(10),
            sub_type=12,
            rarity=4,
            material=14,
            level=-3,
            rotation=45,
            scale=0.25,
        ),
    )


@pytest.mark.parametrize("build", BUILDS)
def test_the_stand_in_makes_its_zones_in_any_order(tmp_path, monkeypatch, engine, build):
    game = make_game(tmp_path / "cube #1 100%", build)
    monkeypatch.chdir(game)
    before = contents(game)
    profile = load_profile(STANDIN, game)
    assert build in profile.description
    with Generator(profile, SEED, engine=engine) as generator:
        for place in [(32803, 32803), (65535, 0), (1, 65535), (32803, 32803)]:
            assert_is_the_stand_ins_zone(generator.chunk(*place), *place)
            assert generator.machine.engine == engine
        assert generator.machine.read_u32(generator.manager_address + 0x800164) == SEED % 2**32
        assert generator.warnings == []
    assert contents(game) == before


@pytest.mark.parametrize("build", BUILDS)
def test_the_stand_ins_profile_differs_in_addresses_and_hash_alone(build):
    def outline(path):
        text = read_builds(path)[0].spec.model_dump_json(exclude={"extends"})
        return re.sub(r'\b[45]\d{6}\b|"md5":"\w+"', "", text)

    assert outline(STANDIN / f"{build}.toml") == outline(bundled("cubeworld", f"{build}.toml"))


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        (r"\[\[patch\]\].*?\n\n", r"WS2_32\.dll#1\b"),
        (r"skip_entries.*?\n", "CreateWindowStationA"),
        (r'"ws2_32#115".*?\n', r"WS2_32\.dll#115"),
        (r"_setjmp3.*?\n", "locale"),
        (r"sqlite3_step.*?\n", "Invalid instruction"),
    ],
)
def test_the_stand_in_needs_what_the_game_needs(tmp_path, game, part, cause):
    path = tmp_path / "lacking.toml"
    path.write_text(re.sub(part, "", (STANDIN / "later.toml").read_text(), flags=re.DOTALL))
    with pytest.raises(GuestFault, match=cause):
        Generator(load_profile(path, game), SEED)


@pytest.mark.parametrize("build", BUILDS)
def test_sqlites_empty_function_is_left_alone(tmp_path, build):
    game = make_game(tmp_path / "game", build)
    table = int(re.search(r"u32\[(0x\w+)", (STANDIN / f"{build}.toml").read_text())[1], 16)
    with Generator(load_profile(STANDIN, game), SEED) as generator:
        function = generator.machine.read_u32(table + 4 * 96)
        in_memory = generator.machine.read(function, 5)
    assert in_memory == pefile.PE(game / "Server.exe").get_data(function - 0x400000, 5)


def test_a_profile_may_still_replace_sqlites_empty_function(tmp_path, game):
    text = (STANDIN / "later.toml").read_text()
    text = re.sub(r"sqlite3_step(.*)94.*", r'\g<0>\nsqlite3_thread_cleanup\g<1>96]"', text)
    (tmp_path / "copy.toml").write_text(text)
    profile = load_profile(tmp_path / "copy.toml", game)
    assert "sqlite3_thread_cleanup" in profile.spec.replace
    with Generator(profile, SEED) as generator:
        assert_is_the_stand_ins_zone(generator.chunk(0, 0), 0, 0)


def test_a_seed_at_another_offset_only_warns(tmp_path, game):
    path = tmp_path / "moved.toml"
    path.write_text((STANDIN / "later.toml").read_text().replace("0x800164", "0x800168"))
    with Generator(load_profile(path, game), SEED) as generator:
        assert_is_the_stand_ins_zone(generator.chunk(0, 0), 0, 0)
        (warning,) = generator.warnings
    assert "does not hold the seed" in warning


def test_every_missing_file_is_listed_at_once(tmp_path):
    (tmp_path / "DATA1.DB").touch()
    with pytest.raises(ProfileError, match=r"lacks Server\.exe, data4\.db\. .*--game"):
        load_profile("cubeworld", tmp_path)
    with pytest.raises(ProfileError, match=r"not a folder.*Server\.exe, data1\.db, data4\.db"):
        load_profile("cubeworld", tmp_path / "nowhere")


def test_names_match_in_any_case_in_the_default_folder(tmp_path, monkeypatch):
    game = make_game(tmp_path / "binaries", "later")
    fingerprint = load_profile(STANDIN, game).fingerprint
    for path in list(game.iterdir()):
        path.rename(path.with_name(path.name.upper()))
    monkeypatch.chdir(tmp_path)
    profile = load_profile(STANDIN)
    assert profile.fingerprint == fingerprint
    with Generator(profile, SEED) as generator:
        assert_is_the_stand_ins_zone(generator.chunk(0, 0), 0, 0)


def test_an_unknown_build_is_refused_with_the_known_ones(game):
    with pytest.raises(ProfileError, match="unknown build") as refusal:
        load_profile("cubeworld", game)
    ours = hashlib.md5((game / "Server.exe").read_bytes()).hexdigest()
    for md5 in (ours, "a6fc5aa34068b5b80c53b2439c65be3b", "9c69b731cf197236ce800b44b2abe497"):
        assert md5 in str(refusal.value)


def test_an_unknown_data_file_earns_a_warning(tmp_path, game, caplog):
    known = hashlib.md5((game / "data1.db").read_bytes()).hexdigest()
    path = tmp_path / "known.toml"
    path.write_text(re.sub(r"5dd75c\w+", known, (STANDIN / "later.toml").read_text()))
    (warning,) = load_profile(path, game).warnings
    assert warning.startswith("data4.db is not a version") and caplog.messages == [warning]


def test_a_damaged_data_file_is_named(game):
    (game / "data1.db").write_bytes(b"<html>Not found</html>" * 100)
    with pytest.raises(GuestFault, match=r"data1\.db is damaged"):
        Generator(load_profile(STANDIN, game), SEED)


def test_a_data_file_that_changes_while_serving_gives_no_wrong_chunk(game):
    data = game / "data1.db"
    with Generator(load_profile(STANDIN, game), SEED) as generator:
        os.utime(data, (1, 1))
        assert_is_the_stand_ins_zone(generator.chunk(0, 0), 0, 0)
        data.write_bytes(data.read_bytes().replace(b"colour1", b"colour3"))
        with pytest.raises(ProfileError, match=r"data1\.db changed"):
            generator.chunk(0, 0)


def test_a_data_file_in_wal_mode_gets_no_files_beside_it(game):
    with closing(sqlite3.connect(game / "data1.db")) as database:
        database.execute("PRAGMA journal_mode = WAL")
    before = contents(game)
    with Generator(load_profile(STANDIN, game), SEED) as generator:
        assert_is_the_stand_ins_zone(generator.chunk(0, 0), 0, 0)
        assert contents(game) == before


@pytest.mark.timeout(3600)
def test_the_real_game():
    folder = game_folder(os.environ.get("TGEN_GAME"))
    if not find_file(folder, "Server.exe"):
        pytest.skip("needs the real game's files, in TGEN_GAME or binaries/")
    findings = list(verify("cubeworld", seed=26879, game=folder))
    report = "\n".join(map(str, findings))
    assert all(finding.outcome != "FAILED" for finding in findings), report
    if findings[-1].outcome == "warning":
        pytest.xfail(f"the earlier build runs, but does not give cuwo's answer:\n{report}")
