"""The views behind far tiles: a pyramid over the stored chunks, itself kept in the store.

Each quarter of an overview carries a stamp of the chunks drawn in it. Where the store's chunks
have another stamp, that quarter alone is drawn again, from the overview below. So whoever stores
chunks needs to know nothing of maps, and a new chunk costs one path down the pyramid.
"""

import struct
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tgen.errors import StoreError
from tgen.render.canvas import Mosaic
from tgen.render.views import View, blank, pack, shrink, unpack
from tgen.terrain.rings import CoordinateArray
from tgen.tiles.scheme import NEAR_ZOOM, Tile
from tgen.tiles.viewer import Viewer, within
from tgen.workers.loop import all_of, in_thread

FOLDER = "tiles-4"
"""Holds the format's version: files of another version are simply never read."""
_STAMPS = struct.Struct("<4Q")


@dataclass(frozen=True)
class Overview:
    view: View
    stamps: tuple[int, ...] = (0, 0, 0, 0)
    is_cut_short: bool = False

    @property
    def nbytes(self) -> int:
        return self.view.nbytes

    @property
    def stamp(self) -> int:
        return sum(self.stamps) % 2**64


def stamp_of(places: CoordinateArray) -> int:
    """A sum of hashes, so that the stamps of parts add up to the stamp of the whole."""
    x, y = places.astype(np.uint64).T
    mixed = (x << np.uint64(32)) + y + np.uint64(0x9E3779B97F4A7C15)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(multiplier)
    return int(mixed.sum())


class OverviewBuilder:
    """Brings overviews up to date for about `seconds`. What it finishes is kept for the next."""

    def __init__(self, viewer: Viewer, seconds: float) -> None:
        self._viewer, self._seconds = viewer, seconds
        self._store = viewer.source.shared.store
        self._deadline = float("inf")

    async def build(self, tile: Tile, places: CoordinateArray) -> Overview:
        """The overview of `tile`, given the stored chunks in it."""
        if tile.z == NEAR_ZOOM:
            return await self._from_chunks(tile, places)
        update = partial(self._update, tile, places)
        name = (self._viewer.key, "overview", self._viewer.layer, tile)
        overview: Overview = await self._viewer.in_progress.get(name, update)
        return overview

    async def _update(self, tile: Tile, places: CoordinateArray) -> Overview:
        name = (self._viewer.key, "overview", self._viewer.layer, tile)
        kept: Overview = await self._viewer.memory.get(name, partial(in_thread, self._load, tile))
        half, is_cut_short = len(kept.view) // 2, False
        mosaic, stamps = Mosaic(2 * tile.x, 2 * tile.y, 2, half), list(kept.stamps)
        mosaic.view[:] = kept.view
        for index, child in enumerate(tile.children()):
            inside = await in_thread(within, places, child)
            if stamps[index] == await in_thread(stamp_of, inside):
                continue
            if is_cut_short := time.monotonic() > self._deadline:
                break
            quarter = await self.build(child, inside)
            mosaic.paste((child.x, child.y), await in_thread(shrink, quarter.view, half))
            stamps[index], is_cut_short = quarter.stamp, quarter.is_cut_short
        overview = Overview(mosaic.view, tuple(stamps))
        if overview.stamps != kept.stamps:
            self._viewer.memory.put(name, overview)
            await in_thread(self._save, tile, overview)
        return replace(overview, is_cut_short=is_cut_short)

    async def _from_chunks(self, tile: Tile, places: CoordinateArray) -> Overview:
        half = tile.side(self._viewer.chunk_size) // 2
        mosaic, stamps = Mosaic(2 * tile.x, 2 * tile.y, 2, half), []

        async def paste(x: int, y: int) -> None:
            # A damaged chunk stays out of the stamp, so it is drawn once it has been made again.
            if (view := await self._viewer.view((x, y), half)) is not None:
                mosaic.paste((x, y), view)
                stamps.append(stamp_of(np.array([(x, y)])))

        await all_of(paste(x, y) for x, y in places.tolist())
        # The clock starts here, so that even a slow store lets each builder get something done.
        self._deadline = min(self._deadline, time.monotonic() + self._seconds)
        return Overview(mosaic.view, tuple(stamps))

    def _load(self, tile: Tile) -> Overview:
        side = tile.side(self._viewer.chunk_size)
        try:
            data = self._store.read_file(self._viewer.key, self._file_name(tile))
            view, header = unpack(data or b"", side, _STAMPS.size)
        except ValueError:
            return Overview(blank(side))
        return Overview(view, _STAMPS.unpack(header))

    def _save(self, tile: Tile, overview: Overview) -> None:
        data = pack(overview.view, _STAMPS.pack(*overview.stamps))
        # A full or read-only store still gets its map, from memory.
        with suppress(StoreError):
            self._store.write_file(self._viewer.key, self._file_name(tile), data)

    def _file_name(self, tile: Tile) -> str:
        return f"{FOLDER}/{self._viewer.layer or 'colour'}/{tile.z}/{tile.x}/{tile.y}.zst"
