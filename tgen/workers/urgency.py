"""Whether someone is waiting for a task, and how many may wait at once.

A task's urgency is in a context variable, so the pool sees it through any number of sources.
"""

import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import IntEnum

from tgen.errors import BusyError


class Priority(IntEnum):
    REQUEST = 0
    """Someone is waiting. Goes first, and counts against the queue's limit."""
    BATCH = 1
    """Never refused: the caller bounds how much it asks for."""


class WaitingRoom:
    """Bounds how many different things requests wait for. Safe to share between threads."""

    def __init__(self, places: int) -> None:
        self._places = places
        self._lock = threading.Lock()
        self._waiting = Counter[Hashable]()

    def enter(self, name: Hashable) -> None:
        with self._lock:
            if name not in self._waiting and len(self._waiting) >= self._places:
                raise BusyError(
                    f"{self._places} chunks are being waited for already. Try again in a moment."
                )
            self._waiting[name] += 1

    def leave(self, name: Hashable) -> None:
        with self._lock:
            self._waiting[name] -= 1
            if not self._waiting[name]:
                del self._waiting[name]


class Urgency:
    """A priority that rises when a request joins batch work.

    Only a request itself has a `room`, so that what it needs in turn is never refused halfway.
    """

    def __init__(
        self, priority: Priority = Priority.BATCH, room: WaitingRoom | None = None
    ) -> None:
        self.priority = priority
        self._room = room
        self._followers: list[Callable[[], None]] = []

    def hurry(self) -> None:
        if self.priority is Priority.BATCH:
            self.priority = Priority.REQUEST
            for follower in list(self._followers):
                follower()

    @contextmanager
    def passed_to(self, hurry: Callable[[], None]) -> Iterator[None]:
        """Call `hurry` if this is a request, or becomes one within the block."""
        if self.priority is Priority.REQUEST:
            hurry()
        self._followers.append(hurry)
        try:
            yield
        finally:
            self._followers.remove(hurry)

    @contextmanager
    def admitted(self, name: Hashable) -> Iterator[None]:
        """Hold a place while waiting for `name`, or raise BusyError."""
        if self._room:
            self._room.enter(name)
        try:
            yield
        finally:
            if self._room:
                self._room.leave(name)


URGENCY = ContextVar[Urgency]("urgency")
