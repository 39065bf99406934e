"""Sampling real chunks for far tiles: as batch work, within a budget, and only while asked for.

The chunks are not stored, so looking at the map does not fill the disk.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

from tgen.errors import ClosedError, TgenError
from tgen.render.views import View
from tgen.terrain.rings import Coordinates
from tgen.tiles.samples import Gradual
from tgen.workers.urgency import URGENCY, Urgency

log = logging.getLogger(__name__)

Look = Callable[[Coordinates, int], Awaitable[View]]
"""Gives a chunk's view, of so many columns a side."""

HOUR = 3600
WANTED_SECONDS = 15.0
"""How long sampling for a tile goes on after the last request for it."""
MOST_TILES = 64
"""Those that are sampled at one time. The one asked for longest ago gives way."""


class Budget:
    """Holds up to `seconds`, and fills from empty in an hour."""

    def __init__(self, seconds: float) -> None:
        self._most = self._left = seconds
        self._counted = time.monotonic()

    @property
    def is_spent(self) -> bool:
        self.spend(0)
        return self._left <= 0

    def spend(self, seconds: float) -> None:
        now = time.monotonic()
        earned, self._counted = (now - self._counted) * self._most / HOUR, now
        self._left = min(self._left + earned, self._most) - seconds


@dataclass
class _Request:
    look: Look
    until: float = 0
    stopped: asyncio.Event = field(default_factory=asyncio.Event)


class Sampler:
    """One for all worlds and visitors. It takes `at_once` chunks at a time at most."""

    def __init__(self, at_once: int, seconds_an_hour: float) -> None:
        self.budget = Budget(seconds_an_hour)
        self._at_once = at_once
        self._requests: dict[Gradual, _Request] = {}
        self._tasks = set[asyncio.Task[None]]()

    async def refine(self, samples: Gradual, look: Look, seconds: float) -> bool:
        """Have more samples taken, and wait up to `seconds` for all. True if more will come."""
        samples.retry_if_due()
        if samples.is_done or self.budget.is_spent:
            return False
        request = self._requests[samples] = self._requests.pop(samples, _Request(look))
        request.until = time.monotonic() + seconds + WANTED_SECONDS
        if len(self._requests) > MOST_TILES:
            self._drop(next(iter(self._requests)))
        while len(self._tasks) < self._at_once:
            self._tasks.add(asyncio.create_task(self._work()))
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(request.stopped.wait(), seconds)
        finally:
            request.until = time.monotonic() + WANTED_SECONDS
        return not (samples.is_done or self.budget.is_spent)

    async def _work(self) -> None:
        URGENCY.set(Urgency())  # batch work, whoever asked first
        try:
            with suppress(ClosedError):
                while samples := self._coarsest():
                    await self._take(samples, self._requests[samples].look)
        finally:
            self._tasks.discard(asyncio.current_task())

    def _coarsest(self) -> Gradual | None:
        is_spent, now = self.budget.is_spent, time.monotonic()
        for samples, request in list(self._requests.items()):
            if samples.is_done or is_spent or now > request.until:
                self._drop(samples)
        unfinished = (samples for samples in self._requests if samples.waiting)
        return min(unfinished, key=lambda each: each.total - len(each.waiting), default=None)

    async def _take(self, samples: Gradual, look: Look) -> None:
        place, started = samples.waiting.popleft(), time.monotonic()
        try:
            samples.add(place, await look(place, samples.side))
        except ClosedError:
            raise
        except (TgenError, OSError, MemoryError) as error:
            if not samples.failed:
                log.warning("Chunk %s failed as a sample for the map: %s", place, error)
            samples.fail(place)
        finally:
            self.budget.spend(time.monotonic() - started)

    def _drop(self, samples: Gradual) -> None:
        self._requests.pop(samples).stopped.set()
