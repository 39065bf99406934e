"""A source's chunks as views from above, and which of them the store holds."""

import logging
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tgen.errors import TgenError
from tgen.render.views import View, view_of
from tgen.sources.encoder import Encoder
from tgen.sources.stored import Stored
from tgen.store import REGION
from tgen.terrain.rings import CoordinateArray, Coordinates
from tgen.tiles.features import LayerValues
from tgen.tiles.scheme import CHUNK_ZOOM, Tile
from tgen.workers.loop import in_thread
from tgen.workers.single_flight import SingleFlight

log = logging.getLogger(__name__)

FAILURE_SECONDS = 300.0
"""How long what failed is left alone. Nine tiles need a chunk, and a try may take its time-out."""

_REGION_ZOOM = CHUNK_ZOOM - (REGION.bit_length() - 1)


@dataclass(frozen=True)
class Viewer:
    source: Stored
    encoder: Encoder
    memory: SingleFlight[Any]
    in_progress: SingleFlight[Any]
    listings: SingleFlight[CoordinateArray]
    attempts: SingleFlight[bytes]
    layer: str | None = None
    """As `top_view` takes it."""

    @property
    def key(self) -> str:
        return self.source.world.key

    @property
    def chunk_size(self) -> int:
        return self.source.world.profile.chunk_size

    async def view(self, place: Coordinates, side: int, *, generate: bool = False) -> View | None:
        """None if the chunk is not stored, and may not be generated."""
        name = (self.key, "chunk", self.layer, place, side)
        view: View | None = self.memory.peek(name)
        if view is not None:
            return view
        data = await self.source.stored(*place)
        if data is None and generate:
            data = await self.attempts.get((self.key, place), partial(self._generate, place))
        if data is not None:
            convert = partial(
                self.encoder.convert, data, partial(view_of, side=side, layer=self.layer)
            )
            view = await self.memory.get(name, convert)
        return view

    async def layers(self, place: Coordinates) -> LayerValues | None:
        """None if the chunk is not stored."""
        name = (self.key, "layers", place)
        values: LayerValues | None = self.memory.peek(name)
        if values is None and (data := await self.source.stored(*place)) is not None:
            values = await self.memory.get(
                name, partial(self.encoder.convert, data, LayerValues.of)
            )
        return values

    async def stored_in(self, tile: Tile) -> CoordinateArray:
        pair = np.dtype((np.int64, 2))
        if not tile.chunks_within(self.source.world.profile.bounds):
            return np.empty(0, pair)
        # The store lists whole regions, so tiles within one share a listing.
        listed = tile.ancestor(min(tile.z, _REGION_ZOOM))
        listing = partial(in_thread, np.fromiter, self.source.stored_in(*listed.bounds), pair)
        return await in_thread(within, await self.listings.get((self.key, listed), listing), tile)

    async def _generate(self, place: Coordinates) -> bytes:
        try:
            return await self.source.chunk(*place)
        except TgenError as error:
            world = self.source.world
            log.warning(
                "Chunk %s of %s, seed %d, failed: %s", place, world.profile.name, world.seed, error
            )
            raise


def within(places: CoordinateArray, tile: Tile) -> CoordinateArray:
    inside: CoordinateArray = places[(places // tile.span == (tile.x, tile.y)).all(axis=1)]
    return inside
