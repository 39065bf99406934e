"""Single flight: callers who want the same thing share one task, and its outcome is cached."""

import asyncio
import math
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

from cachetools import TLRUCache

from tgen.errors import BusyError, ClosedError, StoreError, TgenError
from tgen.workers.loop import Work, finished, stop_if_cancelled
from tgen.workers.urgency import URGENCY, Urgency

T = TypeVar("T")
Lifetime = Callable[[float], float]
"""From the seconds that making a thing took, the seconds for which its outcome is kept."""

_ENTRY_BYTES = 1024
"""What an entry is taken to cost beside its value, so that tiny ones are bounded too."""
_PASSING = (BusyError, ClosedError, StoreError)


class _Outcome(NamedTuple):
    value: Any
    error: TgenError | None
    size: int
    expiry: float


@dataclass
class _Flight(Generic[T]):
    task: asyncio.Task[T]
    urgency: Urgency
    waiters: int = 0


class SingleFlight(Generic[T]):
    """Concurrent calls of `get` for one name share one task, at the most urgent one's priority.

    The work is cancelled with its last waiter. Outcomes are kept within `capacity` bytes, the
    least recently used going first: by default values for ever, and failures not at all.
    """

    def __init__(
        self,
        capacity: int = 0,
        size: Callable[[T], int] = lambda value: 0,
        *,
        values: Lifetime = lambda took: math.inf,
        failures: Lifetime = lambda took: 0,
    ) -> None:
        self._size, self._value_life, self._failure_life = size, values, failures
        self._flights: dict[Hashable, _Flight[T]] = {}
        self._kept: TLRUCache[Hashable, _Outcome] = TLRUCache(
            capacity, lambda name, outcome, now: outcome.expiry, getsizeof=lambda kept: kept.size
        )
        self._lock = threading.Lock()  # An application's own loop may peek.

    def peek(self, name: Hashable) -> T | None:
        """The value that is kept, if any. Raises a failure that is remembered."""
        with self._lock:
            kept = self._kept.get(name)
        if kept and kept.error:
            raise kept.error.with_traceback(None)
        return kept.value if kept else None

    async def get(self, name: Hashable, make: Work[T]) -> T:
        while (value := self.peek(name)) is None:
            stop_if_cancelled()
            urgency = URGENCY.get()
            with urgency.admitted(name):
                flight = self._flights.get(name) or self._start(name, make)
                flight.waiters += 1
                try:
                    with urgency.passed_to(flight.urgency.join, flight.urgency.leave):
                        await asyncio.wait([flight.task])
                except asyncio.CancelledError:
                    if flight.waiters > 1:
                        raise
                    flight.task.cancel()
                    return await finished(flight.task)
                finally:
                    flight.waiters -= 1
            if not flight.task.cancelled():  # Else we joined it just as the others gave it up.
                return flight.task.result()
        return value

    def put(self, name: Hashable, value: T, took: float = 0) -> None:
        self._keep(name, value, None, self._size(value), self._value_life(took))

    def put_failure(self, name: Hashable, error: TgenError, took: float) -> None:
        if not isinstance(error, _PASSING):
            self._keep(name, None, error, 0, self._failure_life(took))

    def _keep(
        self, name: Hashable, value: T | None, error: TgenError | None, size: int, seconds: float
    ) -> None:
        if seconds and size + _ENTRY_BYTES <= self._kept.maxsize:
            outcome = _Outcome(value, error, size + _ENTRY_BYTES, time.monotonic() + seconds)
            with self._lock:
                self._kept[name] = outcome

    def _start(self, name: Hashable, make: Work[T]) -> _Flight[T]:
        async def fly() -> T:
            URGENCY.set(urgency)
            return await make()

        urgency = Urgency()
        flight = self._flights[name] = _Flight(asyncio.create_task(fly()), urgency)
        flight.task.add_done_callback(partial(self._land, name, time.monotonic()))
        return flight

    def _land(self, name: Hashable, started: float, task: asyncio.Task[T]) -> None:
        del self._flights[name]
        if task.cancelled():
            return
        error, took = task.exception(), time.monotonic() - started
        if error is None:
            self.put(name, task.result(), took)
        elif isinstance(error, TgenError):
            self.put_failure(name, error, took)
