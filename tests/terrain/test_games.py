"""Minecraft's and Luanti's files, read back block by block by programs that others wrote."""

import json
import os
import re
import shutil
import socket
import subprocess
from dataclasses import replace
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest

from tests.support import unavailable
from tests.terrain.samples import READERS, feed_of, from_heights, read_with_node
from tests.terrain.scenes import rugged_scene, voxel_scene
from tgen.export import export_area
from tgen.export.games.blocks import Catalogue, game_data
from tgen.terrain import Kind, Layer, Palette, VoxelChunk
from tgen.terrain.areas import Rect

pytestmark = pytest.mark.thorough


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
    said = []
    export_area(replace(feed, say=said.append), area, tmp_path / "a.schem", blocks=table)
    floor = min(int(chunk.bottom.min()) for chunk in feed.chunks(area)) - 1
    file, found = read_minecraft(tmp_path / "a.schem")
    # The reader counts from the feet of whoever pastes it.
    x0, y0, z0 = map(int, re.search(r"stands at \((.*), (.*), (.*)\)", said[0]).groups())
    assert found == {(x - x0, z - z0, y - y0): v[0] for (x, y, z), v in blocks(floor).items()}
    assert [y for x, y, z in found if x == z == 0 and y >= -1] == [-1] and found[
        0, -1, 0
    ] != "water"
    assert file["version"] == "1.20.1" and file["size"]["y"] == np.ptp([y for _, y, _ in found]) + 1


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
    x, y, z = min(found)
    assert (x, y, z) == (0, -64, 0) or not target
    assert found == {(x + i, y + k, z + j): names[n] for (k, j, i), n in np.ndenumerate(voxels)}


def test_neighbours_with_one_origin_join_up_in_minecraft(tmp_path):
    found = {}
    for x in (85, 86):
        feed, area, table, _ = rugged_scene([(x, 8533)])
        options = {"target": "minecraft", "blocks": table, "origin": (517, 51_203)}
        export_area(feed, area, tmp_path / str(x), **options)
        found |= read_minecraft(tmp_path / str(x) / "level.dat")[1]
    blocks = rugged_scene([(85, 8533), (86, 8533)])[3](-125)
    expected = {(x - 517, z + 62, y - 51_203): names[0] for (x, y, z), names in blocks.items()}
    assert {at: name for at, name in found.items() if name != "bedrock"} == {
        at: name for at, name in expected.items() if name != "stone"
    }


@pytest.mark.parametrize("holder", ["chunk", "preview"])
def test_a_minecraft_world_has_the_profiles_biomes(tmp_path, holder):
    ours = "Snowy Taiga Hills", "seabed", "minecraft:cherry_grove", "desert", "xyzzy"
    theirs = "snowy_taiga", "ocean", "cherry_grove", "desert", "plains"
    categories = Palette(tuple(map(Kind, range(5), ours)))

    def layers(x, y, columns, rows):
        j, i = np.mgrid[y : y + rows, x : x + columns]
        return {"biome": Layer(((i // 4 + 2 * (j // 4)) % 5).astype("u1"), categories)}

    def previews(lattices):
        for x, y, step, columns, rows in lattices:
            assert step == 1
            yield SimpleNamespace(layers=layers(x, y, columns, rows))

    def make(x, y, _):
        chunk = from_heights(np.full((24, 24), 5), x, y)
        return replace(chunk, layers=layers(24 * x, 24 * y, 24, 24)) if holder == "chunk" else chunk

    said, has = [], {"layers" if holder == "chunk" else "preview_layers": {"biome": None}}
    feed = feed_of(make, 24, previews=previews, say=said.append, **has)
    export_area(feed, Rect(10, 1, 11, 1), tmp_path / "w", target="minecraft")

    found = {(x, z): names for x, z, names in read_minecraft(tmp_path / "w/level.dat")[0]["biomes"]}
    for x, z in product(range(240, 288, 4), range(24, 48, 4)):
        assert found[x, z] == [theirs[(x // 4 + 2 * (z // 4)) % 5]]
    assert "plains: xyzzy." in said[0]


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


def test_minecraft_has_every_biome_that_tgen_may_choose(tmp_path):
    (tmp_path / "version.biomes").write_text("1.20.1")
    known = read_with_node(tmp_path / "version.biomes", "prismarine-schematic")
    ours = game_data("minecraft")["biomes"]
    assert {*ours["like"].values()} <= {*ours["names"]} <= {*known}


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
    [
        ("rugged", (512, 51199), 1, -32),
        ("voxels", (0, -1), 0, -16),
        ("rugged", (-999, 50001), 1, -32),
    ],
)
def test_the_real_luanti_server_reads_every_node(tmp_path, name, origin, shift, floor):
    feed, area, table, blocks = scene(name)
    said = []
    feed = replace(feed, say=said.append)
    given = origin if origin[0] < 0 else None
    export_area(feed, area, tmp_path / "world", target="luanti", blocks=table, origin=given)
    x0, y0 = origin
    assert f"(x{-x0:+}, z{shift:+}, {y0}-y) in Luanti, as with --origin {x0},{y0}." in said[0]
    expected = {
        (x - x0, z + shift, y0 - y): names[1] for (x, y, z), names in blocks(floor - shift).items()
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
