"""An area as a Luanti world for Minetest Game: `map.sqlite`, its settings, and one small mod."""

import json
import sqlite3
import struct
from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import lru_cache
from importlib.resources import files
from pathlib import Path

import numpy as np
import zstandard

from tgen.errors import InputError
from tgen.export.feed import Feed
from tgen.export.games.blocks import AIR, Numbers
from tgen.export.games.volume import (
    CUBE,
    Game,
    GameOptions,
    GameTile,
    cubes_of,
    origin_for,
    read_volume,
)
from tgen.files import new_folder
from tgen.terrain.areas import Area
from tgen.terrain.rings import Coordinates

LUANTI = Game("Luanti", lowest=-30_896, highest=30_895, sea=1, reach=30_896)

_WORLD_VERSION = 1
"""Of the mod's world.json."""
_BLOCK_VERSION = 29
_NODES = CUBE**3
_NOT_GENERATED = 0x08
"""The engine then runs `singlenode` over the block, which keeps every node, and that is when the
mod has the light worked out. The world_format.txt of 5.6 gives this flag the opposite meaning."""
# Flags, whether each side's light is complete, no time of saving, and the name table's version.
_HEAD = struct.pack(">BHIB", _NOT_GENERATED, 0xFFFF, 0xFFFF_FFFF, 0)
_WIDTHS = bytes([2, 2])
_NO_METADATA_OBJECTS_OR_TIMERS = struct.pack(">BBHBH", 0, 0, 0, 10, 0)

_WORLD = """\
gameid = minetest
backend = sqlite3
player_backend = sqlite3
auth_backend = sqlite3
mod_storage_backend = sqlite3
creative_mode = true
enable_damage = false
server_announce = false
"""
_MAP = """\
mg_name = singlenode
seed = 0
{}[end_of_params]
"""
# Below its water level, the engine takes what it has not generated yet to block the sun.
_LIVE_MAP = "chunksize = 5\nmapgen_limit = 31007\nmg_flags = light\nwater_level = -31000\n"
_LIVE_SCRIPTS = ("fetch.lua", "fill.lua", "live.lua")

Block = tuple[int, int, int]


def export_luanti(feed: Feed, area: Area, folder: Path, options: GameOptions) -> None:
    placed = origin_for(LUANTI, area, feed.chunk_size, options.origin)
    origin = options.origin or origin_on_grid(placed)
    corner = origin[0], origin[1] + 1
    with new_folder(folder) as partial, read_volume(feed, area, partial, LUANTI, options) as volume:
        shift = volume.shift()
        floor = max(((volume.lowest + shift) // CUBE - 1) * CUBE, LUANTI.lowest)
        blocks, tiles = volume.chooser.blocks, volume.tiles(corner)
        rows = (row for tile in tiles for row in _rows(tile, corner, shift, floor, blocks))
        try:
            _write_map(partial / "map.sqlite", rows)
        except sqlite3.OperationalError as error:
            raise InputError(f"Cannot write {folder}: {error}. Free some room there.") from None
        start = volume.spawn_point(shift)
        write_settings(partial, origin, shift, start, {"floor": floor})
    feed.say(describe_placement(origin, shift, start))


def origin_on_grid(corner: Coordinates) -> Coordinates:
    """The origin that gives map blocks a corner there. Luanti's z runs north, and y south."""
    return corner[0], corner[1] - 1


def write_settings(
    folder: Path, origin: Coordinates, shift: int, start: Block, more: Mapping[str, object]
) -> None:
    """All but the map. `more` goes to the mod, and has a "url" in a live world."""
    is_live, mod = "url" in more, folder / "worldmods" / "tgen"
    mod.mkdir(parents=True)
    for name in ("init.lua", *(_LIVE_SCRIPTS if is_live else ())):
        (mod / name).write_bytes(files(__package__).joinpath("luanti_mod", name).read_bytes())
    place = {"origin": origin, "shift": shift, "start": _in_luanti(start, origin, shift)}
    world = {"version": _WORLD_VERSION, **more, **place}
    (mod / "world.json").write_text(json.dumps(world, indent=2) + "\n", "utf-8")
    (mod / "mod.conf").write_text("name = tgen\noptional_depends = beds\n", "utf-8")
    (folder / "world.mt").write_text(_WORLD, "utf-8")
    (folder / "map_meta.txt").write_text(_MAP.format(_LIVE_MAP if is_live else ""), "utf-8")


def describe_placement(origin: Coordinates, shift: int, start: Block) -> str:
    x0, y0 = origin
    return (
        f"The map's block (x, y, z) is at (x{-x0:+}, z{shift:+}, {y0}-y) in Luanti, as with "
        f"--origin {x0},{y0}. The player starts at {_in_luanti(start, origin, shift)}."
    )


def _in_luanti(block: Block, origin: Coordinates, shift: int) -> Block:
    x, y, z = block
    return x - origin[0], z + shift, origin[1] - y


def _write_map(path: Path, rows: Iterator[tuple[int, bytes]]) -> None:
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA journal_mode = OFF")  # the folder is whole or gone anyway
        database.execute("CREATE TABLE blocks (pos INT NOT NULL PRIMARY KEY, data BLOB)")
        database.executemany("INSERT INTO blocks VALUES (?, ?)", rows)


def _rows(
    tile: GameTile, corner: Coordinates, shift: int, floor: int, nodes: list[str]
) -> Iterator[tuple[int, bytes]]:
    """Each map block's key and data. Luanti's z runs north. Air is left to the engine."""
    left, top = (tile.x - corner[0]) // CUBE, (tile.y - corner[1]) // CUBE
    compressor = zstandard.ZstdCompressor(level=1)
    for y in range(floor, min(tile.top + shift, LUANTI.highest + 1), CUBE):
        for i, j, cube in cubes_of(tile.slab(y - shift)):
            key = ((-1 - top - j) << 24) + (y // CUBE << 12) + left + i
            if not isinstance(cube, int):
                yield key, _map_block(cube[::-1].ravel(), nodes, compressor)
            elif cube != AIR:
                yield key, _uniform_block(nodes[cube])


@lru_cache(maxsize=64)
def _uniform_block(node: str) -> bytes:
    return _map_block(np.zeros(_NODES, np.uint16), [node], zstandard.ZstdCompressor())


def _map_block(numbers: Numbers, nodes: list[str], compressor: zstandard.ZstdCompressor) -> bytes:
    present = np.flatnonzero(np.bincount(numbers)).tolist()
    parts = [_HEAD, struct.pack(">H", len(present))]
    # Minetest Game takes leaves with a param2 of 1 as placed by a player, and lets them be.
    param2 = np.zeros(present[-1] + 1, np.uint8)
    for number in present:
        name = nodes[number]
        parts.append(struct.pack(">HH", number, len(name)) + name.encode())
        param2[number] = "leaves" in name or "needles" in name
    parts += _WIDTHS, numbers.astype(">u2").tobytes(), bytes(_NODES), param2.take(numbers).tobytes()
    parts.append(_NO_METADATA_OBJECTS_OR_TIMERS)
    return bytes([_BLOCK_VERSION]) + compressor.compress(b"".join(parts))
