"""The views behind far tiles: a pyramid over the stored chunks, itself kept in the store.

Each quarter of an overview carries a stamp of the chunks drawn in it. Where the store's chunks
have another stamp, that quarter alone is drawn again, from the overview below. So whoever stores
chunks needs to know nothing of maps, and a new chunk costs one path down the pyramid.
"""

import struct
import time
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from tgen.world.errors import StoreError
from tgen.world.tiles.scheme import NEAR_ZOOM, Tile
from tgen.world.tiles.source import Places, Source, within
from tgen.world.tiles.views import Mosaic, View, blank, pack, shrink, unpack

FOLDER = "tiles-1"
"""Holds the format's version: files of another version are simply never read."""
_STAMPS = struct.Struct("<4Q")


@dataclass(frozen=True)
class Overview:
    view: View
    stamps: tuple[int, ...] = (0, 0, 0, 0)

    @property
    def stamp(self) -> int:
        return sum(self.stamps) % 2**64


def stamp_of(places: Places) -> int:
    """A sum of hashes, so that the stamps of parts add up to the stamp of the whole."""
    x, y = places.astype(np.uint64).T
    mixed = (x << np.uint64(32)) + y + np.uint64(0x9E3779B97F4A7C15)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(multiplier)
    return int(mixed.sum())


class OverviewBuilder:
    """Brings overviews up to date for about `seconds`. What it finishes is kept for the next."""

    def __init__(self, source: Source, seconds: float) -> None:
        self.source, self.seconds = source, seconds
        self.cut_short = False
        self._deadline = float("inf")

    def build(self, tile: Tile, places: Places) -> Overview:
        """The overview of `tile`, given the stored chunks in it."""
        if tile.z == NEAR_ZOOM:
            return self._from_chunks(tile, places)
        with self.source.memory.lock((self.source.key, "overview", tile)):
            kept = self._load(tile)
            if kept.stamp == stamp_of(places):
                return kept
            overview = self._updated(kept, tile, places)
            if overview.stamps != kept.stamps:
                self._save(tile, overview)
            return overview

    def _updated(self, kept: Overview, tile: Tile, places: Places) -> Overview:
        half = len(kept.view) // 2
        mosaic, stamps = Mosaic(2 * tile.x, 2 * tile.y, 2, half), list(kept.stamps)
        mosaic.view[:] = kept.view
        for index, child in enumerate(tile.children()):
            inside = within(places, child)
            if stamps[index] == stamp_of(inside):
                continue
            if time.monotonic() > self._deadline:
                self.cut_short = True
                break
            quarter = self.build(child, inside)
            mosaic.paste((child.x, child.y), shrink(quarter.view, half))
            stamps[index] = quarter.stamp
        return Overview(mosaic.view, tuple(stamps))

    def _from_chunks(self, tile: Tile, places: Places) -> Overview:
        # The clock starts here, so that even a slow store lets each builder get something done.
        self._deadline = min(self._deadline, time.monotonic() + self.seconds)
        half = tile.side(self.source.chunk_size) // 2
        mosaic, stamps = Mosaic(2 * tile.x, 2 * tile.y, 2, half), []
        for x, y in places.tolist():
            # A damaged chunk stays out of the stamp, so it is drawn once it has been made again.
            if (view := self.source.view((x, y), half)) is not None:
                mosaic.paste((x, y), view)
                stamps.append(stamp_of(np.array([(x, y)])))
        return Overview(mosaic.view, tuple(stamps))

    def _load(self, tile: Tile) -> Overview:
        source = self.source
        overview: Overview | None = source.memory.get((source.key, "overview", tile))
        if overview is None:
            side = tile.side(source.chunk_size)
            try:
                data = source.world.store.read_file(source.key, _file_name(tile))
                view, header = unpack(data or b"", side, _STAMPS.size)
            except ValueError:
                return Overview(blank(side))
            overview = Overview(view, _STAMPS.unpack(header))
            source.memory.put((source.key, "overview", tile), overview, view.nbytes)
        return overview

    def _save(self, tile: Tile, overview: Overview) -> None:
        source = self.source
        source.memory.put((source.key, "overview", tile), overview, overview.view.nbytes)
        data = pack(overview.view, _STAMPS.pack(*overview.stamps))
        # A full or read-only store still gets its map, from memory.
        with suppress(StoreError):
            source.world.store.write_file(source.key, _file_name(tile), data)


def _file_name(tile: Tile) -> str:
    return f"{FOLDER}/{tile.z}/{tile.x}/{tile.y}.zst"
