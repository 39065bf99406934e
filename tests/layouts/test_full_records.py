"""The profile cubeworld-full, on the stand-in. Offsets are from docs/cube-world-notes.md."""

import json

import numpy as np

from tests.generator.support import STANDIN, make_game
from tgen import formats
from tgen.files import bundled
from tgen.formats import tgc
from tgen.generator import Generator, load_profile
from tgen.profile.extending import read_builds


def item(modifier):
    upgrades = [{"x": -1, "y": 2, "z": 3, "material": 5, "level": 60}]
    upgrades += [{"x": 0, "y": 0, "z": 0, "material": 0, "level": 61}]
    kind = {"type": 11, "sub_type": 12, "type_name": "Lamp", "rarity": 4, "material": 14}
    rest = {"modifier": modifier, "minus_modifier": 8, "flags": 1, "level": -3}
    return kind | rest | {"upgrades": upgrades}


def test_the_full_profiles_are_the_plain_ones_with_one_addition():
    full, plain = ([each.spec for each in read_builds(n)] for n in ("cubeworld-full", "cubeworld"))
    assert full[0].layout == full[1].layout != plain[0].layout == plain[1].layout
    own = {"extends", "name", "description", "layout"}
    assert [s.model_dump(exclude=own) for s in full] == [s.model_dump(exclude=own) for s in plain]


def test_it_gives_what_a_server_needs(tmp_path):
    text = bundled("cubeworld-full", "later.toml").read_text()
    base = (STANDIN / "later.toml").as_posix()
    (tmp_path / "full.toml").write_text(text.replace("cubeworld/later", base))
    profile = load_profile(tmp_path / "full.toml", make_game(tmp_path / "game", "later"))
    with Generator(profile, 1) as generator:
        chunk = tgc.decode(tgc.encode(generator.chunk(32803, 130)))
        assert generator.warnings == []

    j, i = np.mgrid[:256, :256]
    assert np.array_equal(chunk.layer("moisture"), i / 256)
    assert np.array_equal(chunk.layer("warmth"), j / 256)
    assert np.argwhere(chunk.layer("fire")).tolist() == [[5, 3]]

    found = json.loads(formats.encode(chunk, "json"))["entities"]
    thing = {"time_offset": 520, "word_56": 560, "user": 2**64 - 1, "item": item(880)}
    assert found["static_objects"][1]["details"] == thing
    lamp = found["items"][0]
    assert (lamp | lamp["details"]).items() >= (item(44) | {"drop_time": 316}).items()
    spawn = found["spawns"][1]["details"]
    assert (spawn["id"], spawn["flag"], spawn["power_base"]) == (2**60 + 2**40, 80, 88)
    assert spawn["appearance"] == "ab" + "00" * 170 + "cd"
    assert len(spawn["equipment"]) == 13 and spawn["equipment"][12] == item(13)
    assert spawn["multipliers"] == {
        "health": 0.5,
        "shooting_speed": 1.5,
        "damage": 2.5,
        "armour": 3.5,
        "resistance": 4.5,
    }

    offsets = {"size": 16, "category": 24, "item": 28, "name_id": 32, "level": 36, "mission_id": 48}
    offsets |= {"mission_description": 52, "mission_monster": 56, "mission_monster_level": 60}
    offsets |= {"mission_zone_x": 76, "mission_zone_y": 80}
    assert len(found["places"]) == 64
    assert found["places"][10] == {name: 10_000 + at for name, at in offsets.items()} | {
        "mission_state": 2,
        "position": [(32768 + 16) << 24, (128 + 8) << 24, 0],
    }
