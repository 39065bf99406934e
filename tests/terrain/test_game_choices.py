"""Which block a game gets for each of ours, and what a game's export refuses."""

import gzip
from dataclasses import replace

import numpy as np
import pytest

from tests.layouts import world
from tests.support import run_tgen
from tests.terrain.samples import feed_of, from_columns, from_heights, hills
from tgen.errors import InputError, LimitError
from tgen.export import export_area
from tgen.export.games.blocks import Catalogue, Chooser
from tgen.generator import ProfileError, load_profile
from tgen.terrain import Kind, Palette, Role, VoxelChunk
from tgen.terrain.areas import Listed, Rect

ONE = Rect(0, 0, 0, 0)
RED, BLUE = (150, 30, 30), (40, 45, 140)


@pytest.mark.parametrize(
    ("kind", "minecraft", "luanti"),
    [
        (Kind(1, "Stone", RED), "stone", "default:stone"),
        (Kind(1, "mossy_cobblestone", RED), "cobblestone", "default:cobble"),
        (Kind(1, "coal ore"), "coal_ore", "default:stone_with_coal"),
        (Kind(1, "cave air", RED, Role.AIR), "air", "air"),
        (Kind(1, "ocean", None, Role.WATER), "water", "default:water_source"),
        (Kind(1, "molten", (255, 90, 0), Role.WATER), "lava", "default:lava_source"),
        (Kind(1, "sand", BLUE, Role.WATER), "water", "default:water_source"),
        (Kind(1, "lava", (20, 20, 25)), "blackstone", "default:obsidian"),
        (Kind(1, "wall", RED, Role.BUILDING), "red_concrete", "wool:red"),
        (Kind(1, "wall", BLUE, Role.BUILDING), "blue_concrete", "wool:blue"),
        (Kind(1, "snow", (40, 90, 55), Role.PLANT, True), "spruce_leaves", "default:pine_needles"),
        (Kind(1, "minecraft:sponge", (250, 250, 250)), "sponge", "default:snowblock"),
        (Kind(1, "default:mese", (250, 250, 250)), "snow_block", "default:mese"),
    ],
)
def test_a_block_goes_by_name_and_role_else_by_colour(kind, minecraft, luanti):
    chunk = VoxelChunk(x=0, y=0, voxels=np.array([[[1]], [[2]]], "u1"), palette=Palette((kind,)))
    for game, expected in (("minecraft", f"minecraft:{minecraft}"), ("luanti", luanti)):
        chooser = Chooser(game, chunk.palette, {})
        assert chooser.blocks[chooser.numbers(chunk)[0]].partition("[")[0] == expected


def test_in_columns_each_blocks_own_colour_counts():
    chunk = from_columns([[(5, [(*RED, 14), (*BLUE, 14), (0, 0, 0, 2), (*RED, 4)])]])
    chooser = Chooser("luanti", chunk.palette, {"Grass": "default:mese"})
    chosen = [chooser.blocks[each] for each in chooser.numbers(chunk)]
    assert chosen == ["wool:red", "wool:blue", "default:water_source", "default:mese"]


@pytest.mark.parametrize("game", ["minecraft", "luanti"])
def test_every_block_that_may_be_chosen_has_a_colour(game):
    catalogue = Catalogue(game)
    lists = [*catalogue._names.values(), *catalogue._roles.values()]
    assert {name for names in lists for name in names} <= catalogue.colours.keys()


def flat(low, high):
    return feed_of(lambda x, y, _: from_heights([[low + 1, high + 1]] * 2, x, y), 2)


@pytest.mark.parametrize(
    ("name", "low", "high", "options", "words"),
    [
        (
            "w",
            0,
            300,
            {},
            r"z = 0 to 300, .* y = 62 to 362, .* -64 to 319\. .*--shift 19, or .*--clip",
        ),
        ("w", -200, 9, {}, "--shift 136"),
        ("w", 0, 384, {"shift": -64}, "--clip, .* -65 keeps the top, and -64 the bottom"),
        ("w", 900, 910, {"clip": True}, r"Move it with --shift -591\.$"),
        ("a.schem", 0, 384, {}, "--clip"),
        ("w", 0, 40_000, {"target": "luanti"}, "Luanti is -30,896 to 30,895. .*--shift -9105"),
    ],
)
def test_terrain_too_tall_is_refused_with_what_helps(tmp_path, name, low, high, options, words):
    with pytest.raises(LimitError, match=words):
        export_area(flat(low, high), ONE, tmp_path / name, **{"target": "minecraft"} | options)
    assert not list(tmp_path.iterdir())


def test_the_advised_shift_works_and_a_schematic_needs_none(tmp_path):
    export_area(flat(0, 300), ONE, tmp_path / "w", target="minecraft", shift=19)
    export_area(flat(900, 1200), ONE, tmp_path / "a.schem")
    assert b"\2\0\6Height" + (302).to_bytes(2) in gzip.decompress(
        (tmp_path / "a.schem").read_bytes()
    )
    assert (tmp_path / "w" / "region" / "r.0.0.mca").exists()


def test_a_schematic_too_large_for_its_array_is_refused(tmp_path):
    with pytest.raises(LimitError, match="2,147,483,647 in all"):
        export_area(flat(0, 300), Listed([(0, 0), (2000, 2000)]), tmp_path / "a.schem")
    assert not list(tmp_path.iterdir())


def test_an_area_with_no_land_says_so(tmp_path):
    said = []
    export_area(replace(flat(-9, -5), say=said.append), ONE, tmp_path / "w", target="minecraft")
    assert "no dry land" in said[0] and "starts at (1, 63, 1)" in said[1]


def never(*_):
    raise AssertionError("a chunk was asked for")


@pytest.mark.parametrize(
    ("name", "area", "options", "words"),
    [
        ("a.schem", Rect(0, 0, 127, 0), {}, "32,767 a side"),
        ("w", Rect(0, 0, 240, 0), {"target": "luanti"}, "61,280 a side"),
        ("a.schem", ONE, {"target": "luanti"}, "cannot write a .schem"),
        ("a.png", ONE, {"target": "minecraft"}, "cannot write a .png"),
        ("w", ONE, {"target": "minecraft", "layer": "ground"}, "no use for --layer"),
        ("a.schem", ONE, {"origin": (0, 0)}, "no use for --origin"),
        ("a.png", ONE, {"origin": (0, 0)}, "no use for --origin"),
        ("w", Rect(900, 0, 900, 0), {"target": "luanti", "origin": (900, 0)}, "near 230400,0"),
        ("a.png", ONE, {"shift": 0}, "no use for --shift"),
        ("a.tif", ONE, {"masks": True}, "no use for --masks"),
        ("a.csv", ONE, {"layer": "ground"}, "entities or landmarks"),
        ("a.csv", ONE, {"layer": "landmarks"}, "no landmarks"),
        ("nowhere/w", ONE, {"target": "luanti"}, "no folder"),
    ],
)
def test_what_cannot_work_is_refused_before_any_chunk(tmp_path, name, area, options, words):
    with pytest.raises(InputError, match=words):
        export_area(feed_of(never, 256), area, tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("game", ["minecraft", "luanti"])
def test_a_world_is_whole_or_absent_and_replaces_nothing(tmp_path, game):
    def interrupt(stage, done, total):
        if stage == "Writing" and done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        feed = feed_of(hills, 16, progress=interrupt)
        export_area(feed, Rect(15, 0, 16, 0), tmp_path / "w", target=game)
    assert not list(tmp_path.iterdir())
    (tmp_path / "save.dat").touch()
    with pytest.raises(InputError, match="not an empty folder"):
        export_area(feed_of(never, 16), ONE, tmp_path, target=game)


def test_the_users_table_wins_over_the_profiles_which_is_not_in_the_key(tmp_path):
    own = f'[export.minecraft]\n{world.STONE} = "tuff"\nleaves = "mangrove_leaves"\n[layout]'
    profile = world.changed(tmp_path, world.VOXELS, ("[layout]", own))
    assert load_profile(profile).fingerprint == load_profile(world.VOXELS).fingerprint
    (tmp_path / "mine.toml").write_text('[export.minecraft]\r\nStone = "Basalt "\r\n', "utf-16")
    options = "--rect 2,2,2,2 -o a.schem --blocks mine.toml --workers 1 --store off"
    result = run_tgen("export", *options.split(), "--profile", profile, cwd=tmp_path)
    assert result.stdout == "a.schem\n", result.stderr
    data = gzip.decompress((tmp_path / "a.schem").read_bytes())
    assert b"minecraft:basalt" in data and b"tuff" not in data
    assert b"mangrove_leaves[distance=1,persistent=true" in data


@pytest.mark.parametrize("first", ["4", "Grass"])
@pytest.mark.parametrize("second", ["4", "grass"])
def test_the_first_table_wins_whether_each_goes_by_id_or_by_name(first, second):
    chunk = from_columns([[(5, [(*RED, 4)])]])
    chooser = Chooser("luanti", chunk.palette, {first: "wool:red"}, {second: "wool:blue"})
    assert chooser.blocks[chooser.numbers(chunk)[0]] == "wool:red"


def test_a_bad_table_names_its_key(tmp_path):
    bad = world.changed(tmp_path, world.VOXELS, ("[layout]", '[export.luanti]\n1 = "x"\n[layout]'))
    with pytest.raises(ProfileError, match=r"export\.luanti\.1: give a block"):
        load_profile(bad)
    stop = '[export.minecraft]\n1 = "stone."\n[layout]'
    with pytest.raises(ProfileError, match=r"export\.minecraft\.1: give a block"):
        load_profile(world.changed(tmp_path, world.VOXELS, ("[layout]", stop)))
    with pytest.raises(InputError, match=r"export\.minecraft has the key 'gras'.*grass"):
        export_area(flat(0, 1), ONE, tmp_path / "a.schem", blocks={"minecraft": {"gras": "dirt"}})
