"""Tiles on request. Results are futures, and cancelling one drops the work that it waits for."""

import logging
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum

from tgen.errors import OutsideWorldError, TgenError
from tgen.limits import MIB
from tgen.terrain.areas import Coordinates, Rect
from tgen.terrain.picture import MARGIN
from tgen.world.errors import BusyError, ClosedError, StoreError
from tgen.world.tiles.drawing import Layer, draw
from tgen.world.tiles.features import Column
from tgen.world.tiles.memory import Memory
from tgen.world.tiles.overviews import OverviewBuilder, stamp_of
from tgen.world.tiles.scheme import NEAR_ZOOM, Tile
from tgen.world.tiles.source import Source
from tgen.world.tiles.views import Mosaic
from tgen.world.world import World

log = logging.getLogger(__name__)

MEMORY_BYTES = 128 * MIB
BUILD_SECONDS = 0.7
"""How long a far tile is worked on before what there is of it is given out."""
FAILURE_SECONDS = 50.0
"""How long a failed chunk is left alone. Nine tiles need it, and each try may take its time-out."""


class TileState(StrEnum):
    COMPLETE = "complete"
    """It will never change."""
    PARTIAL = "partial"
    """Chunks in it or around it are not stored, or around it have failed."""
    BUILDING = "building"
    """More stored chunks are to be drawn: ask again."""
    FAILED = "failed"
    """Chunks in it have failed."""


@dataclass(frozen=True)
class Picture:
    png: bytes
    state: TileState


class Tiler:
    """Draws for any number of worlds, in its own threads and within one budget of memory."""

    def __init__(self, build_seconds: float = BUILD_SECONDS) -> None:
        self._build_seconds = build_seconds
        self._memory = Memory(MEMORY_BYTES)
        self._threads = ThreadPoolExecutor(min(4, 1 + (os.cpu_count() or 1)), "tgen-tiles")

    def request(
        self, world: World, tile: Tile, *, post: str | None = None, layer: Layer = Layer.COLOUR
    ) -> Future[Picture]:
        if not tile.chunks_within(world.profile.bounds):
            x0, y0, x1, y1 = world.profile.bounds
            raise OutsideWorldError(
                f"That tile lies outside the world, whose chunks run from ({x0}, {y0}) to "
                f"({x1}, {y1}). A tile of zoom {tile.z} is {tile.span} chunks a side."
            )
        source = Source(world, post, self._memory)
        if tile.z < NEAR_ZOOM:
            return self._threads.submit(self._far, source, tile, layer)
        return _NearTile(source, tile, layer, self._threads).result

    def column(self, world: World, x: int, y: int, *, post: str | None = None) -> Column | None:
        """The top of the column at block (x, y), if its chunk is at hand. Never generates."""
        size = world.profile.chunk_size
        world.profile.check(x // size, y // size)
        view = Source(world, post, self._memory).view((x // size, y // size), size)
        return None if view is None else Column.of(view[y % size, x % size])

    def _far(self, source: Source, tile: Tile, layer: Layer) -> Picture:
        mosaic = Mosaic(tile.x, tile.y, 1, tile.side(source.chunk_size), MARGIN)
        around = [Tile(tile.z, x, y) for x, y in mosaic.places()]
        stored = {each: source.stored_in(each) for each in around}
        stamps = [stamp_of(places) for places in stored.values()]
        name = (source.key, "picture", tile, layer, *stamps)
        picture: Picture | None = self._memory.get(name)
        if picture is not None:
            return picture

        builder, drawn = OverviewBuilder(source, self._build_seconds), []
        for each, places in stored.items():
            if len(places) and len(stored[tile]):
                overview = builder.build(each, places)
                mosaic.paste((each.x, each.y), overview.view)
                drawn.append(overview.stamp == stamp_of(places))

        bounds = source.world.profile.bounds
        full = all(len(places) == each.chunks_within(bounds) for each, places in stored.items())
        state = TileState.COMPLETE if full and all(drawn) else TileState.PARTIAL
        png = draw(mosaic.view, tile, source.chunk_size, layer)
        picture = Picture(png, TileState.BUILDING if builder.cut_short else state)
        if all(drawn):
            self._memory.put(name, picture, len(png))
        return picture


class _NearTile:
    """Orders the chunks that a tile and its margin lack, and draws once the last has come.

    No thread waits meanwhile, so a slow guest does not hold up the tiles that are stored.
    """

    def __init__(
        self, source: Source, tile: Tile, layer: Layer, threads: ThreadPoolExecutor
    ) -> None:
        self.source, self.tile, self.layer, self.threads = source, tile, layer, threads
        self.result: Future[Picture] = Future()
        self.orders: dict[Coordinates, Future[bytes]] = {}
        self.failed: list[Coordinates] = []
        self._drawing = threading.Lock()
        self._in_thread(self._order)

    def _order(self) -> None:
        source, tile = self.source, self.tile
        cell_side = tile.side(source.chunk_size) // tile.span
        self.mosaic = Mosaic(*tile.bounds[:2], tile.span, cell_side, MARGIN)
        world = Rect(*source.world.profile.bounds)
        for place in filter(world.__contains__, self.mosaic.places()):
            if self.result.done():
                return
            if (view := source.view(place, cell_side)) is not None:
                self.mosaic.paste(place, view)
            elif time.monotonic() < (source.memory.get((source.key, "failed", place)) or 0):
                self.failed.append(place)
            else:
                self.orders[place] = source.world.request(*place, post=source.post)
                self.result.add_done_callback(_canceller(self.orders[place]))
        if not self.orders:
            self._draw()
        for order in self.orders.values():
            order.add_done_callback(self._arrived)

    def _arrived(self, _: Future[bytes]) -> None:
        # Two orders may end at once. The lock, never released, lets only one of them through.
        if all(order.done() for order in self.orders.values()) and self._drawing.acquire(False):
            self._in_thread(self._draw)

    def _draw(self) -> None:
        source, mosaic = self.source, self.mosaic
        for place, order in self.orders.items():
            try:
                view = source.view(place, mosaic.cell_side, order.result())
            except (BusyError, ClosedError, StoreError):
                raise
            except TgenError as error:
                self._note_failure(place, error)
            else:
                assert view is not None
                mosaic.paste(place, view)
        own = list(filter(mosaic.is_inner, self.failed))
        state = TileState.PARTIAL if self.failed else TileState.COMPLETE
        png = draw(mosaic.view, self.tile, source.chunk_size, self.layer, own)
        self.result.set_result(Picture(png, TileState.FAILED if own else state))

    def _note_failure(self, place: Coordinates, error: TgenError) -> None:
        self.failed.append(place)
        memory, name = self.source.memory, (self.source.key, "failed", place)
        if time.monotonic() >= (memory.get(name) or 0):
            memory.put(name, time.monotonic() + FAILURE_SECONDS)
            log.warning("Chunk %s of %r failed: %s", place, self.source.world, error)

    def _in_thread(self, step: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                if not self.result.done():
                    step()
            except Exception as error:
                with suppress(InvalidStateError):
                    self.result.set_exception(error)

        self.threads.submit(guarded)


def _canceller(order: Future[bytes]) -> Callable[[object], object]:
    return lambda _: order.cancel()
