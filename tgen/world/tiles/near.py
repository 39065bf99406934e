"""A near tile, which generates the chunks that it and its margin lack."""

import logging
import time
from collections import deque
from concurrent.futures import Executor, Future, InvalidStateError
from contextlib import suppress
from functools import partial

from tgen.errors import TgenError
from tgen.terrain.areas import Coordinates, Rect
from tgen.terrain.picture import MARGIN
from tgen.world.errors import BusyError, ClosedError, StoreError
from tgen.world.tiles.drawing import Layer, Picture, TileState, draw
from tgen.world.tiles.scheme import Tile
from tgen.world.tiles.source import Source
from tgen.world.tiles.views import Mosaic

log = logging.getLogger(__name__)

FAILURE_SECONDS = 300.0
"""How long a failed chunk is left alone. Nine tiles need it, and each try may take its time-out."""

Orders = deque[tuple[Coordinates, Future[bytes]]]


class NearTile:
    """Takes a step whenever a chunk has come. Cancelling `result` cancels what it has ordered.

    No thread waits in between, so a slow guest does not hold up the tiles that are stored.
    """

    def __init__(self, source: Source, tile: Tile, layer: Layer, threads: Executor) -> None:
        self.result: Future[Picture] = Future()
        self._source, self._tile, self._layer, self._threads = source, tile, layer, threads
        cell_side = tile.side(source.chunk_size) // tile.span
        self._mosaic = Mosaic(*tile.bounds[:2], tile.span, cell_side, MARGIN)
        world = Rect(*source.world.profile.bounds)
        self._unordered = deque(place for place in self._mosaic.places() if place in world)
        self._orders: Orders = deque()
        self._failed: list[Coordinates] = []
        self.result.add_done_callback(partial(_cancel, self._orders))
        self._wake()

    def _wake(self, _: object = None) -> None:
        if not self.result.done():
            self._threads.submit(self._step)

    def _step(self) -> None:
        try:
            self._collect()
            self._order()
            if self._orders:
                self._orders[0][1].add_done_callback(self._wake)
            elif not self.result.done():
                self.result.set_result(self._draw())
        except Exception as error:
            with suppress(InvalidStateError):
                self.result.set_exception(error)
        if self.result.done():
            # It may have been cancelled in the middle of this step.
            _cancel(self._orders)

    def _order(self) -> None:
        while self._unordered and not self.result.done():
            place = self._unordered[0]
            if not self._paste(place):
                if self._has_just_failed(place):
                    self._failed.append(place)
                elif not self._try_to_order(place):
                    return
            self._unordered.popleft()

    def _try_to_order(self, place: Coordinates) -> bool:
        source = self._source
        try:
            self._orders.append((place, source.world.request(*place, post=source.post)))
        except BusyError:
            # The queue may be shorter than this tile's needs: go on when an order has come.
            if self._orders:
                return False
            raise
        return True

    def _collect(self) -> None:
        while self._orders and self._orders[0][1].done():
            place, order = self._orders.popleft()
            try:
                self._paste(place, order.result())
            except (BusyError, ClosedError, StoreError):
                raise
            except TgenError as error:
                self._note_failure(place, error)

    def _paste(self, place: Coordinates, data: bytes | None = None) -> bool:
        view = self._source.view(place, self._mosaic.cell_side, data)
        if view is not None:
            self._mosaic.paste(place, view)
        return view is not None

    def _draw(self) -> Picture:
        own = list(filter(self._mosaic.is_inner, self._failed))
        png = draw(self._mosaic.view, self._tile, self._source.chunk_size, self._layer, own)
        if own:
            return Picture(png, TileState.FAILED)
        return Picture(png, TileState.PARTIAL if self._failed else TileState.COMPLETE)

    def _has_just_failed(self, place: Coordinates) -> bool:
        until = self._source.memory.get((self._source.key, "failed", place))
        return until is not None and time.monotonic() < until

    def _note_failure(self, place: Coordinates, error: TgenError) -> None:
        source = self._source
        self._failed.append(place)
        if not self._has_just_failed(place):
            source.memory.put((source.key, "failed", place), time.monotonic() + FAILURE_SECONDS)
            log.warning("Chunk %s of %r failed: %s", place, source.world, error)


def _cancel(orders: Orders, _: object = None) -> None:
    # Two threads may be emptying it at once.
    with suppress(IndexError):
        while True:
            orders.pop()[1].cancel()
