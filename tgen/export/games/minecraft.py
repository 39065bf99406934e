"""An area as a world of Minecraft: Java Edition: `level.dat`, and regions in the Anvil format."""

import gzip
import os
import struct
import time
import zlib
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgen.export.feed import Feed
from tgen.export.games import nbt
from tgen.export.games.biomes import CELL, Biomes
from tgen.export.games.blocks import AIR, Numbers
from tgen.export.games.volume import (
    CUBE,
    TILE,
    Game,
    GameOptions,
    GameTile,
    cubes_of,
    origin_for,
    read_volume,
)
from tgen.files import new_folder
from tgen.formats.game_blocks import parse_state
from tgen.terrain.areas import Area

VERSION, DATA_VERSION = "1.20.1", 3465
MINECRAFT = Game("Minecraft", lowest=-64, highest=319, sea=62, reach=29_999_984)

_REGION = 32
"""Minecraft's chunks, of 16 × 16 columns, along a region's side."""
_SECTOR = 4096
_ZLIB = 2


def export_minecraft(feed: Feed, area: Area, folder: Path, options: GameOptions) -> None:
    x0, y0 = origin = origin_for(MINECRAFT, area, feed.chunk_size, options.origin)
    biomes = Biomes(feed)
    with (
        new_folder(folder) as partial,
        read_volume(feed, area, partial, MINECRAFT, options) as volume,
    ):
        shift, bedrock = volume.shift(), volume.chooser.number("bedrock")
        (partial / "region").mkdir()
        for tile in volume.tiles(origin):
            sections = _sections(tile, shift, volume.chooser.blocks, bedrock, biomes.of(tile))
            _append(partial / "region", (tile.x - x0) // CUBE, (tile.y - y0) // CUBE, sections)
        x, y, z = volume.spawn_point(shift)
        level = _level(folder.resolve().name, x - x0, z + shift, y - y0)
        (partial / "level.dat").write_bytes(gzip.compress(nbt.document({"Data": level})))
    if biomes.unknown:
        names = ", ".join(sorted(biomes.unknown)[:20])
        feed.say(f"These biomes are like none of Minecraft's, and became plains: {names}.")
    feed.say(
        f"The map's block (x, y, z) is at (x{-x0:+}, z{shift:+}, y{-y0:+}) in Minecraft, as with "
        f"--origin {x0},{y0}. The player starts at ({x - x0}, {z + shift}, {y - y0})."
    )


def _sections(
    tile: GameTile, shift: int, blocks: list[str], bedrock: int, biomes: NDArray[Any]
) -> dict[tuple[int, int], list[nbt.Compound]]:
    """For each of Minecraft's chunks that the area reaches, by its place in the tile."""
    reached = tile.inside.reshape(TILE // CUBE, CUBE, -1, CUBE).any(axis=(1, 3))
    columns: dict[tuple[int, int], list[nbt.Compound]] = {
        (i, j): [] for j, i in np.argwhere(reached).tolist()
    }
    cells = biomes.reshape(TILE // CUBE, CUBE // CELL, TILE // CUBE, -1)
    packed = {(i, j): _biomes(tuple(cells[j, :, i].ravel())) for i, j in columns}
    for y in range(MINECRAFT.lowest, MINECRAFT.highest, CUBE):
        if y - shift >= tile.top and y > MINECRAFT.lowest:
            for place, sections in columns.items():
                sections.append(_uniform_section(y // CUBE, blocks[AIR], packed[place]))
            continue
        slab = tile.slab(y - shift)
        if y == MINECRAFT.lowest:  # unless the terrain brings its own floor
            slab[tile.inside & (tile.bottom != y - shift), 0] = bedrock
        for i, j, cube in cubes_of(slab):
            if (i, j) in columns:
                columns[i, j].append(_section(y // CUBE, cube, blocks, packed[i, j]))
    return columns


def _section(
    number: int, cube: Numbers | int, blocks: list[str], biomes: nbt.Compound
) -> nbt.Compound:
    if isinstance(cube, int):
        return _uniform_section(number, blocks[cube], biomes)
    numbers = cube.transpose(1, 0, 2).ravel()
    present = np.bincount(numbers) > 0
    palette = [_palette_entry(blocks[each]) for each in np.flatnonzero(present).tolist()]
    places = (np.cumsum(present) - 1).take(numbers)
    states = {"palette": palette, "data": _packed(places, max(4, (len(palette) - 1).bit_length()))}
    return nbt.Compound.of({"Y": np.int8(number), "block_states": states, "biomes": biomes})


@lru_cache(maxsize=256)
def _uniform_section(number: int, block: str, biomes: nbt.Compound) -> nbt.Compound:
    states = {"palette": [_palette_entry(block)]}
    return nbt.Compound.of({"Y": np.int8(number), "block_states": states, "biomes": biomes})


@lru_cache(maxsize=256)
def _biomes(cells: tuple[str, ...]) -> nbt.Compound:
    """A section's, from those of one level of its cells."""
    names, places = np.unique(cells, return_inverse=True)
    palette = {"palette": [f"minecraft:{name}" for name in names]}
    if len(names) == 1:
        return nbt.Compound.of(palette)
    data = _packed(np.tile(places, CUBE // CELL), (len(names) - 1).bit_length())
    return nbt.Compound.of(palette | {"data": data})


@lru_cache(maxsize=1024)
def _palette_entry(block: str) -> nbt.Compound:
    name, properties = parse_state(block)
    return nbt.Compound.of({"Name": name} | ({"Properties": properties} if properties else {}))


def _packed(places: NDArray[np.int64], bits: int) -> NDArray[np.int64]:
    """As many as fit in each 64 bits, from the low end. None spans two."""
    each = 64 // bits
    rows = np.concatenate((places, np.zeros(-len(places) % each, np.int64))).reshape(-1, each)
    words: NDArray[np.int64] = rows @ (1 << bits * np.arange(each))
    return words


def _append(
    folder: Path, left: int, top: int, columns: dict[tuple[int, int], list[nbt.Compound]]
) -> None:
    """Add a tile's chunks, from chunk (left, top) on, to the one region that they all lie in."""
    path = folder / f"r.{left // _REGION}.{top // _REGION}.mca"
    if not path.exists():
        path.write_bytes(bytes(2 * _SECTOR))  # where each chunk lies, and when it was saved
    with path.open("r+b") as file:
        table = np.frombuffer(file.read(_SECTOR), ">u4").reshape(_REGION, _REGION).copy()
        file.seek(0, os.SEEK_END)
        for (i, j), sections in columns.items():
            data = zlib.compress(nbt.document(_chunk(left + i, top + j, sections)), 3)
            record = struct.pack(">IB", len(data) + 1, _ZLIB) + data
            sectors = -(-len(record) // _SECTOR)
            table[(top + j) % _REGION, (left + i) % _REGION] = file.tell() // _SECTOR << 8 | sectors
            file.write(record.ljust(sectors * _SECTOR, b"\0"))
        file.seek(0)
        file.write(table.tobytes())


def _chunk(x: int, z: int, sections: list[nbt.Compound]) -> dict[str, Any]:
    """With no light and no heightmaps, which the game then works out."""
    return {
        "DataVersion": DATA_VERSION,
        "xPos": x,
        "yPos": MINECRAFT.lowest // CUBE,
        "zPos": z,
        "Status": "minecraft:full",
        "LastUpdate": np.int64(0),
        "InhabitedTime": np.int64(0),
        "isLightOn": False,
        "Heightmaps": {},
        "block_entities": [],
        "structures": {"References": {}, "starts": {}},
        "sections": sections,
    }


def _level(name: str, x: int, y: int, z: int) -> dict[str, Any]:
    """A creative world with nothing round the terrain, and the usual Nether and End."""

    def usual(dimension: str, settings: str, biomes: dict[str, str]) -> dict[str, Any]:
        generator = {"type": "minecraft:noise", "settings": settings, "biome_source": biomes}
        return {dimension: {"type": dimension, "generator": generator}}

    void = {
        "biome": "minecraft:the_void",
        "layers": [{"block": "minecraft:air", "height": 1}],
        "features": False,
        "lakes": False,
        "structure_overrides": [],
    }
    overworld = {"type": "minecraft:flat", "settings": void}
    nether = {"type": "minecraft:multi_noise", "preset": "minecraft:nether"}
    dimensions = {
        "minecraft:overworld": {"type": "minecraft:overworld", "generator": overworld},
        **usual("minecraft:the_nether", "minecraft:nether", nether),
        **usual("minecraft:the_end", "minecraft:end", {"type": "minecraft:the_end"}),
    }
    return {
        "DataVersion": DATA_VERSION,
        "version": 19133,  # Anvil
        "Version": {"Id": DATA_VERSION, "Name": VERSION, "Series": "main", "Snapshot": False},
        "LevelName": name,
        "LastPlayed": np.int64(time.time() * 1000),
        "initialized": True,
        "GameType": 1,
        "allowCommands": True,
        "Difficulty": np.int8(2),
        "SpawnX": x,
        "SpawnY": y,
        "SpawnZ": z,
        "SpawnAngle": np.float32(0),
        "Time": np.int64(0),
        "DayTime": np.int64(1000),
        "GameRules": {"spawnRadius": "0"},
        "DataPacks": {"Enabled": ["vanilla"], "Disabled": []},
        "DragonFight": {"NeedsStateScanning": True, "DragonKilled": False},
        "WorldGenSettings": {
            "seed": np.int64(0),
            "generate_features": False,
            "bonus_chest": False,
            "dimensions": dimensions,
        },
    }
