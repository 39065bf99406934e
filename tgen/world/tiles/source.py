"""One world's chunks as views, and which of them the store holds."""

import time

import numpy as np
from numpy.typing import NDArray

from tgen.terrain import tgc
from tgen.terrain.areas import Coordinates
from tgen.terrain.picture import top_view
from tgen.world.store import REGION
from tgen.world.tiles.memory import Memory
from tgen.world.tiles.scheme import CHUNK_ZOOM, Tile
from tgen.world.tiles.views import View, shrink
from tgen.world.world import World

Places = NDArray[np.int64]
"""[n, 2]: the x and y of chunks."""

_NONE: Places = np.empty((0, 2), np.int64)
_REGION_ZOOM = CHUNK_ZOOM - (REGION.bit_length() - 1)
_LISTING_LIFE = 20
"""A listing is believed this many times as long as it took, which bounds its share of the time."""


class Source:
    def __init__(self, world: World, post: str | None, memory: Memory) -> None:
        self.world, self.post, self.memory = world, post, memory
        self.key = world.key(post)
        self.chunk_size = world.profile.chunk_size

    def view(self, place: Coordinates, side: int, data: bytes | None = None) -> View | None:
        """A chunk's view from memory, `data` or the store, or None. Never generates."""
        name = (self.key, "chunk", place)
        with self.memory.lock(name):
            view: View | None = self.memory.get((*name, side))
            if view is not None:
                return view
            whole = self.memory.get((*name, self.chunk_size))
            if whole is None:
                data = data or self.world.stored(*place, post=self.post)
                if data is None:
                    return None
                whole = top_view(tgc.decode(data))
            view = shrink(whole, side)
            self.memory.put((*name, side), view, view.nbytes)
            return view

    def stored_in(self, tile: Tile) -> Places:
        if not tile.chunks_within(self.world.profile.bounds):
            return _NONE
        # The store lists whole regions, so tiles within one share a listing.
        listed = tile.ancestor(min(tile.z, _REGION_ZOOM))
        name = (self.key, "listing", listed)
        with self.memory.lock(name):
            places, expiry = self.memory.get(name) or (_NONE, 0.0)
            start = time.monotonic()
            if start >= expiry:
                found = self.world.stored_in(*listed.bounds, post=self.post)
                places = np.fromiter(found, np.dtype((np.int64, 2)))
                end = time.monotonic()
                self.memory.put(name, (places, end + _LISTING_LIFE * (end - start)), places.nbytes)
        return within(places, tile)


def within(places: Places, tile: Tile) -> Places:
    inside: Places = places[(places // tile.span == (tile.x, tile.y)).all(axis=1)]
    return inside
