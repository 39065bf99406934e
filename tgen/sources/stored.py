"""The source that looks in the store first, and keeps there what it had to have made."""

import logging
import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from tgen.errors import BootError, MixedArithmeticError, StoreError, TgenError
from tgen.formats import tgc
from tgen.sources.arithmetic import ArithmeticGuard, Claim, Maker
from tgen.sources.spec import WorldSpec
from tgen.store import Store
from tgen.store.quota import QUOTA, QuotaError
from tgen.workers.loop import finished, in_thread
from tgen.workers.pool import IN_BOOT
from tgen.workers.single_flight import SingleFlight

log = logging.getLogger(__name__)

_WARNING_SECONDS = 60.0
_QUICK_SECONDS = 0.001
_TOLERATED_SECONDS = 0.02
_PENALTY = 50
_UNREADABLE = (tgc.DamagedChunkError, StoreError)


class _Outcome(NamedTuple):
    data: bytes
    generated: bool = False
    store_error: StoreError | None = None
    claim: Claim = lambda: None


class SharedStore:
    """What the stored sources of all worlds share."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.arithmetic = ArithmeticGuard(store)
        self.counts = Counter[str]()
        self.in_progress = SingleFlight[_Outcome]()
        self.next_warning = 0.0
        self._slow_until = math.inf if store.is_remote else 0.0
        self._overrun = 0.0

    @property
    def is_quick(self) -> bool:
        """Whether to read on the event loop. From the page cache, that costs less than handing
        the read to a thread. A bucket, a cold disk or a network mount costs far more."""
        return time.perf_counter() >= self._slow_until

    def read_now(self, key: str, x: int, y: int) -> bytes | None:
        started = time.perf_counter()
        data = self.store.read_chunk(key, x, y)
        # A sum, because one slow read may only mean that another process had the core.
        self._overrun = max(0.0, self._overrun + time.perf_counter() - started - _QUICK_SECONDS)
        if self._overrun > _TOLERATED_SECONDS:
            self._slow_until = time.perf_counter() + _PENALTY * self._overrun
            self._overrun = 0.0
        return data

    async def read(self, key: str, x: int, y: int) -> bytes | None:
        if self.is_quick:
            return self.read_now(key, x, y)
        return await in_thread(self.store.read_chunk, key, x, y)


@dataclass(frozen=True)
class Stored:
    """Its callers check that a place lies in the world."""

    inner: Maker
    shared: SharedStore
    in_flight: int
    """How many chunks batch work should have in flight for no worker to wait."""

    @property
    def world(self) -> WorldSpec:
        return self.inner.world

    async def chunk(self, x: int, y: int) -> bytes:
        """A chunk is given even if the store cannot keep it."""
        return await self.stored(x, y) or (await self._find_or_make(x, y)).data

    async def fill(self, x: int, y: int) -> bool:
        """Get a chunk into the store, or fail. True if it was missing."""
        try:
            outcome = await self._find_or_make(x, y)
        except TgenError as error:
            if IN_BOOT in getattr(error, "__notes__", ()):
                raise BootError(f"The generator does not start. {error}") from error
            raise
        if outcome.store_error:
            raise outcome.store_error
        return outcome.generated

    async def window(self) -> int:
        return self.in_flight

    def read(self, x: int, y: int) -> bytes | None:
        """The chunk, if the store has a sound copy. Blocks."""
        with suppress(*_UNREADABLE):
            return self.shared.store.read_chunk(self.world.key, x, y)
        return None

    def peek(self, x: int, y: int) -> bytes | None:
        """As `read`, for any event loop: it also gives None while the store is slow."""
        with suppress(*_UNREADABLE):
            return self.shared.read_now(self.world.key, x, y) if self.shared.is_quick else None
        return None

    async def stored(self, x: int, y: int) -> bytes | None:
        with suppress(*_UNREADABLE):
            return await self.shared.read(self.world.key, x, y)
        return None

    def stored_in(self, x0: int, y0: int, x1: int, y1: int) -> Iterator[tuple[int, int]]:
        """The chunks that the store has in a rectangle, corners included. Blocks."""
        return self.shared.store.chunks_in(self.world.key, x0, y0, x1, y1)

    async def _find_or_make(self, x: int, y: int) -> _Outcome:
        work = partial(self._work, x, y)
        outcome = await self.shared.in_progress.get((self.world.key, x, y), work)
        if isinstance(outcome.store_error, QuotaError) and not QUOTA.get():
            return await self._keep(x, y, outcome.data, outcome.claim)  # An anonymous client asked.
        return outcome

    async def _work(self, x: int, y: int) -> _Outcome:
        shared, damage = self.shared, None
        try:
            if data := await shared.read(self.world.key, x, y):
                return _Outcome(data)
        except tgc.DamagedChunkError as error:
            damage = error
        except StoreError:
            pass  # Serving goes on without the store, and the write will say why.
        data, claim = await shared.arithmetic.make(self.inner, x, y)
        shared.counts.update(generated=1, damaged=damage is not None)
        if damage:
            log.warning("%s It was made again.", damage)
        return await self._keep(x, y, data, claim)

    async def _keep(self, x: int, y: int, data: bytes, claim: Claim) -> _Outcome:
        shared = self.shared

        def write() -> None:
            claim()
            shared.store.write_chunk(self.world.identity, x, y, data)

        try:
            await finished(in_thread(write))
        except MixedArithmeticError:
            raise
        except StoreError as error:
            shared.counts["over_quota" if isinstance(error, QuotaError) else "failed_writes"] += 1
            if time.monotonic() >= shared.next_warning:
                shared.next_warning = time.monotonic() + _WARNING_SECONDS
                log.warning("Chunks are not being kept. %s", error)
            return _Outcome(data, True, error, claim)
        return _Outcome(data, True)
