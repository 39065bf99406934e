"""An area as a Sponge schematic of version 2, which WorldEdit pastes."""

import gzip
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from tgen.errors import LimitError
from tgen.export.feed import Feed, scratch_beside
from tgen.export.games import nbt
from tgen.export.games.blocks import Numbers
from tgen.export.games.minecraft import DATA_VERSION, MINECRAFT
from tgen.export.games.volume import CUBE, TILE, GameOptions, GameTile, read_volume
from tgen.files import atomic_write
from tgen.terrain.areas import Area
from tgen.terrain.lattice import blocks_of
from tgen.terrain.rings import Bounds

MAX_SIDE = (1 << 15) - 1
"""The format allows twice this, but some readers take a side as signed."""
MAX_BLOCKS = (1 << 31) - 1
"""The bytes in one array of NBT. Past the first 128 kinds, a block takes more than one."""

_TILE_BYTES = 2 * TILE * TILE


def export_schematic(feed: Feed, area: Area, path: Path, options: GameOptions) -> None:
    x0, y0, x1, y1 = corners = blocks_of(area.bounds, feed.chunk_size)
    width, length = x1 - x0 + 1, y1 - y0 + 1
    _check_size(width, length, width * length)
    with (
        atomic_write(path) as file,
        scratch_beside(path) as scratch,
        read_volume(feed, area, path, MINECRAFT, options) as volume,
    ):
        # It is pasted at any height, so any shift that fits will do.
        fitting = volume.shifts_that_fit
        shift = fitting[-1] if fitting and options.shift is None else volume.shift()
        floor = max(volume.lowest - 1, MINECRAFT.lowest - shift)
        height = min(volume.highest, MINECRAFT.highest - shift) + 1 - floor
        levels, size = _Levels(scratch, corners), width * length * height
        _check_size(width, length, size)
        for tile in volume.tiles(stage="Arranging"):
            for level in range(0, min(height, tile.top - floor), CUBE):
                slab = tile.slab(floor + level)[..., : height - level]
                size += int(np.count_nonzero(slab >> 7) + np.count_nonzero(slab >> 14))
                levels.put(tile, level, slab)
        _check_size(width, length, size)

        # WorldEdit pastes the lowest north-west block this far from the player's feet.
        x, y, z = volume.spawn_point(shift)
        from_feet = {"WEOffsetX": x0 - x, "WEOffsetY": floor - z, "WEOffsetZ": y0 - y}
        palette = {block: number for number, block in enumerate(volume.chooser.blocks)}
        head = {
            "Version": 2,
            "DataVersion": DATA_VERSION,
            "Width": np.int16(width),
            "Height": np.int16(height),
            "Length": np.int16(length),
            "Offset": np.zeros(3, np.int32),
            "Metadata": from_feet,
            "PaletteMax": len(palette),
            "Palette": palette,
            "BlockEntities": [],
        }
        with gzip.GzipFile("", "wb", 3, file, mtime=0) as packed:
            packed.write(nbt.opening("Schematic") + nbt.members(head))
            packed.write(nbt.opening("BlockData", nbt.BYTE_ARRAY) + struct.pack(">i", size))
            for level in feed.track("Writing", range(height), height, area.count):
                packed.writelines(map(_varints, levels.get(level)))
            packed.write(nbt.END)
    feed.say(
        f"The schematic's lowest north-west block is the map's ({x0}, {y0}, {floor}). "
        f"Whoever pastes it stands at ({x}, {y}, {z})."
    )


class _Levels:
    """Tiles come column by column, and the file goes level by level. What is not put is air."""

    def __init__(self, file: BinaryIO, corners: Bounds) -> None:
        self._file, self._corners = file, corners
        self._left, self._top, right, bottom = (each // TILE for each in corners)
        self._across, self._down = right - self._left + 1, bottom - self._top + 1

    def put(self, tile: GameTile, first: int, slab: Numbers) -> None:
        for level, plane in enumerate(np.moveaxis(slab, 2, 0), first):
            self._seek(level, tile.y // TILE - self._top, tile.x // TILE - self._left)
            self._file.write(plane.tobytes())

    def get(self, level: int) -> Iterator[Numbers]:
        """Bands of whole rows, from north to south."""
        x0, y0, x1, y1 = self._corners
        for row in range(self._down):
            self._seek(level, row, 0)
            data = self._file.read(self._across * _TILE_BYTES)
            tiles = np.frombuffer(data.ljust(self._across * _TILE_BYTES, b"\0"), np.uint16)
            band = np.hstack(list(tiles.reshape(-1, TILE, TILE)))
            top, left = (self._top + row) * TILE, self._left * TILE
            yield band[max(y0 - top, 0) : y1 + 1 - top, x0 - left : x1 + 1 - left]

    def _seek(self, level: int, row: int, column: int) -> None:
        self._file.seek(((level * self._down + row) * self._across + column) * _TILE_BYTES)


def _varints(numbers: Numbers) -> bytes:
    """Seven bits a byte, from the low end. The high bit says that more follow."""
    if numbers.max() < 0x80:
        return numbers.astype(np.uint8).tobytes()
    rest = numbers.reshape(-1, 1) >> np.array([0, 7, 14], np.uint16)
    digits = (rest & 0x7F).astype(np.uint8) | (rest >= 0x80).astype(np.uint8) << 7
    return bytes(digits[(rest > 0) | [True, False, False]])


def _check_size(width: int, length: int, size: int) -> None:
    if max(width, length) > MAX_SIDE or size > MAX_BLOCKS:
        raise LimitError(
            f"The schematic would be {width:,} × {length:,} and hold at least {size:,} blocks, "
            f"and the limit is {MAX_SIDE:,} a side and {MAX_BLOCKS:,} in all. Export the area in "
            "parts, or as a world with --for minecraft."
        )
