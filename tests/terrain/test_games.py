"""Minecraft's and Luanti's files, read back block by block by programs that others wrote."""

import json
import os
import shutil
import socket
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from tests.layouts import world
from tests.support import unavailable
from tests.terrain.samples import READERS, feed_of, from_heights, read_with_node, rugged
from tgen.export import Feed, export_area
from tgen.export.games.blocks import Catalogue
from tgen.terrain import Kind, Palette, VoxelChunk
from tgen.terrain.areas import Listed, Rect

pytestmark = pytest.mark.thorough

WATER, ROCK = "water", "rock"
GAMES = ("minecraft", "luanti")
# A kind of block, and what it must become in each of GAMES. Those of RUGGED_TABLE are asked for.
RUGGED = {
    WATER: ("water", "default:water_source"),
    ROCK: ("stone", "default:stone"),
    1: ("gold_block", "default:mese"),
    3: ("clay", "default:clay"),
    4: ("grass_block", "default:dirt_with_grass"),
    6: ("bricks", "default:brick"),
    8: ("jungle_leaves", "default:jungleleaves"),
}
RUGGED_TABLE = {g: {str(k): RUGGED[k][n] for k in (1, 6, 8)} for n, g in enumerate(GAMES)}
VOXELS = {
    ROCK: ("stone", "default:stone"),
    world.STONE: ("stone", "default:stone"),
    world.GRASS: ("grass_block", "default:dirt_with_grass"),
    world.SAND: ("sand", "default:sand"),
    world.BEDROCK: ("bedrock", "default:obsidian"),
    world.WATER: ("water", "default:water_source"),
    world.LAVA: ("lava", "default:lava_source"),
    world.WOOD: ("oak_log", "default:tree"),
    world.LEAVES: ("spruce_leaves", "default:pine_needles"),
    world.PLANKS: ("oak_planks", "default:wood"),
    world.ORE: ("iron_ore", "default:stone_with_iron"),
}
VOXEL_TABLE = {game: {"99": VOXELS[world.ORE][n]} for n, game in enumerate(GAMES)}


def rugged_scene(places):
    def blocks(floor):
        found = {}
        for chunk in (rugged(*place) for place in places):
            stored = iter(chunk.blocks[:, 3].tolist())
            for j, i in np.ndindex(6, 6):
                bottom, count = chunk.bottom.item(j, i), chunk.count.item(j, i)
                for z in range(floor, max(bottom + count, 1)):
                    kind = next(stored) if bottom <= z < bottom + count else 0
                    is_water = kind == 2 or (kind % 32 == 0 and z <= 0 and kind != 0x40)
                    if what := ROCK if z < bottom else WATER if is_water else kind % 32:
                        found[6 * chunk.x + i, 6 * chunk.y + j, z] = RUGGED[what]
        return found

    return feed_of(rugged, 6), Listed(places), RUGGED_TABLE, blocks


def voxel_scene():
    """Across both axes of the world, with a lake, a tunnel, trees and a hut."""
    places = [(-1, -1), (0, 0), (-1, 0)]
    chunks = dict(zip(places, world.chunks(world.VOXELS, *places), strict=True))

    def blocks(floor):
        found = {}
        for x, y in places:
            ids = world.voxels(32 * x, 32 * y, 32)
            for z, j, i in np.argwhere(ids).tolist():
                found[32 * x + i, 32 * y + j, z] = VOXELS[ids[z, j, i]]
            for z, j, i in np.ndindex(-floor, 32, 32):
                found[32 * x + i, 32 * y + j, -1 - z] = VOXELS[ROCK]
        assert {VOXELS[n] for n in (world.WATER, world.WOOD, world.PLANKS)} < {*found.values()}
        return found

    feed = Feed(lambda places: map(chunks.get, places), 32, (-9, -9, 9, 9))
    return feed, Listed(places), VOXEL_TABLE, blocks


def scene(name):
    """The rugged one lies across four regions, and far outside Luanti's world."""
    places = [(85, 8533), (86, 8533), (85, 8532), (84, 8534)]
    return voxel_scene() if name == "voxels" else rugged_scene(places)


def read_minecraft(path):
    found = read_with_node(path, "prismarine-schematic")
    for *_, name, properties in found["blocks"]:
        if name.endswith("leaves"):
            assert properties["persistent"] and not properties["waterlogged"]
    return found, {(x, y, z): name for x, y, z, name, _ in found["blocks"]}


@pytest.mark.parametrize("name", ["rugged", "voxels"])
def test_a_schematic_holds_every_block(tmp_path, name):
    feed, area, table, blocks = scene(name)
    export_area(feed, area, tmp_path / "a.schem", blocks=table)
    floor = min(int(chunk.bottom.min()) for chunk in feed.chunks(area)) - 1
    x0, y0 = (feed.chunk_size * each for each in area.bounds[:2])
    file, found = read_minecraft(tmp_path / "a.schem")
    assert found == {(x - x0, z - floor, y - y0): v[0] for (x, y, z), v in blocks(floor).items()}
    assert file["version"] == "1.20.1" and file["size"]["y"] == max(y for _, y, _ in found) + 1


@pytest.mark.parametrize(("name", "shift"), [("rugged", 62), ("voxels", 0)])
def test_a_minecraft_world_holds_every_block(tmp_path, name, shift):
    feed, area, table, blocks = scene(name)
    export_area(feed, area, tmp_path / "Île 🌴", target="minecraft", blocks=table)
    file, found = read_minecraft(tmp_path / "Île 🌴" / "level.dat")
    expected = {
        (x, z + shift, y): "bedrock" if z + shift == -64 else names[0]
        for (x, y, z), names in blocks(-64 - shift).items()
    }
    assert found == {at: name for at, name in expected.items() if name != "stone"}
    assert file["stone"] == len(expected) - len(found)
    assert all(place[:2] == place[2:] for place in file["chunks"])

    level = file["settings"]
    assert level["DataVersion"] == file["dataVersion"] and level["LevelName"].startswith("Île")
    x, y, z = (level[f"Spawn{axis}"] for axis in "XYZ")
    assert expected[x, y - 1, z] in ("grass_block", "sand", "stone", "bricks", "gold_block")
    assert not any((x, above, z) in expected for above in range(y, 320))
    around = level["WorldGenSettings"]["dimensions"]["minecraft:overworld"]["generator"]
    assert around["settings"]["layers"] == [{"block": "minecraft:air", "height": 1}]


@pytest.mark.parametrize("output", ["a.schem", "world/level.dat"])
def test_a_palette_too_long_for_one_byte_and_blocks_by_the_games_own_names(tmp_path, output):
    dyes = "white orange magenta light_blue yellow lime pink gray light_gray cyan purple blue"
    things = "wool concrete terracotta stained_glass concrete_powder carpet glazed_terracotta"
    things += " shulker_box banner wall_banner candle"
    names = [f"{dye}_{thing}" for dye in dyes.split() for thing in things.split()]
    palette = Palette(tuple(Kind(n, f"minecraft:{name}") for n, name in enumerate(names)))
    voxels = np.random.default_rng(1).integers(0, 132, (32, 3, 3), np.uint8)
    voxels[16:] %= 17  # five bits, which leave some of each word unused
    chunk = VoxelChunk(x=0, y=0, voxels=voxels, palette=palette, floor=-64)
    target = None if output == "a.schem" else "minecraft"
    feed, path = feed_of(lambda *_: chunk, 3), tmp_path / output.split("/")[0]
    export_area(feed, Rect(0, 0, 0, 0), path, target=target, shift=0)
    _, found = read_minecraft(tmp_path / output)
    floor = -64 if target else 0
    assert found == {(i, floor + z, j): names[n] for (z, j, i), n in np.ndenumerate(voxels)}


def test_clipped_terrain_has_a_floor_and_stops_at_the_top(tmp_path):
    feed = feed_of(lambda x, y, _: from_heights([[-500, 900], [5, 5]]), 2)
    export_area(feed, Rect(0, 0, 0, 0), tmp_path / "world", target="minecraft", clip=True)
    file, found = read_minecraft(tmp_path / "world" / "level.dat")
    expected = {(0, y, 0): "water" for y in range(-63, 63)} | {
        (x, 66, 1): "grass_block" for x in (0, 1)
    }
    assert found == expected | {(x, -64, z): "bedrock" for x, z in np.ndindex(2, 2)}
    assert file["stone"] == 383 + 2 * 129


def test_minecraft_has_every_block_that_tgen_may_choose(tmp_path):
    (tmp_path / "version.states").write_text("1.20.1")
    states = read_with_node(tmp_path / "version.states", "prismarine-schematic")
    for name, state in Catalogue("minecraft").states.items():
        given = [each.split("=")[0] for each in state[len(name) + 1 : -1].split(",") if each]
        assert given == [each["name"] for each in states[name]]


def read_luanti(folder, box):
    search = f"{os.environ['PATH']}{os.pathsep}/usr/games"
    server = shutil.which("minetestserver", path=search) or unavailable("Luanti's minetestserver")
    (folder / "worldmods" / "reader").mkdir()
    shutil.copy(READERS / "luanti.lua", folder / "worldmods" / "reader" / "init.lua")
    (folder / "worldmods" / "reader" / "mod.conf").write_text("name = reader\ndepends = default\n")
    (folder / "box.json").write_text(json.dumps(box))
    with socket.socket(type=socket.SOCK_DGRAM) as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    settings = f"bind_address = 127.0.0.1\nipv6_server = false\nport = {port}\n"
    (folder / "test.conf").write_text(f"{settings}server_announce = false\n")
    command = [server, "--world", folder, "--config", folder / "test.conf", "--logfile", ""]
    env = {"HOME": str(folder.parent)}
    run = subprocess.run(command, env=env, capture_output=True, text=True, timeout=200)
    assert run.returncode == 0 and "ERROR" not in run.stderr, run.stderr
    return json.loads((folder / "found.json").read_text())


@pytest.mark.parametrize(
    ("name", "origin", "shift", "floor"),
    [("rugged", (512, 51200), 1, -32), ("voxels", (0, 0), 0, -16)],
)
def test_the_real_luanti_server_reads_every_node(tmp_path, name, origin, shift, floor):
    feed, area, table, blocks = scene(name)
    said = []
    feed = replace(feed, say=said.append)
    export_area(feed, area, tmp_path / "world", target="luanti", blocks=table)
    x0, y0 = origin
    assert f"(x{-x0:+}, z{shift:+}, {y0 - 1}-y)" in said[0]
    expected = {
        (x - x0, z + shift, y0 - 1 - y): names[1]
        for (x, y, z), names in blocks(floor - shift).items()
    }
    corners = np.array(list(expected))
    box = [*(corners.min(axis=0) - 2).tolist(), *(corners.max(axis=0) + 2).tolist()]
    found = read_luanti(tmp_path / "world", box)
    assert {(x, y, z): node for x, y, z, node, _ in found["nodes"] if node != "air"} == expected
    assert found["generator"] == "singlenode" and found["decaying"] == 0
    assert set(Catalogue("luanti").states) < set(found["known"])

    x, feet, z = found["registered_on_newplayers"]
    assert found["registered_on_respawnplayers"] == [x, feet, z]
    assert "water" not in expected[x, feet - 0.5, z]
    assert not any((x, y, z) in expected for y in range(int(feet + 0.5), 99))
    light = {(x, y, z): level for x, y, z, node, level in found["nodes"] if node == "air"}
    assert light[x, feet + 0.5, z] == 15
    if name == "voxels":  # in the tunnel, only the lava shines
        assert 0 < light[-16, 5, -2] < 14
