"""Whether someone is waiting for a task, and how many may wait at once.

A task's urgency is in a context variable, so the pool sees it through any number of sources.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass

from tgen.errors import BusyError


class WaitingRoom:
    """Bounds how many different things requests wait for."""

    def __init__(self, places: int) -> None:
        self._places = places
        self._waiting = Counter[Hashable]()

    @contextmanager
    def place_for(self, name: Hashable) -> Iterator[None]:
        if name not in self._waiting and len(self._waiting) >= self._places:
            raise BusyError(
                f"{self._places} chunks are being waited for already. Try again in a moment."
            )
        self._waiting[name] += 1
        try:
            yield
        finally:
            self._waiting[name] -= 1
            if not self._waiting[name]:
                del self._waiting[name]


@dataclass(eq=False)
class Request:
    """Someone who is waiting. Each gets an equal share of the workers, however much it needs."""

    had_turn: bool = False


Follower = Callable[[Request], None]


class Urgency:
    """The requests that wait for a piece of work. With none, it is batch work.

    Requests go first. Batch work is never refused: its caller bounds how much it asks for.
    Only a request itself has a `room`, so that what it needs in turn is never refused halfway.
    """

    def __init__(self, *, is_request: bool = False, room: WaitingRoom | None = None) -> None:
        # Counted, since a request may reach shared work by several ways.
        self._requests = Counter([Request()] if is_request else [])
        self._room = room
        self._followers: dict[object, tuple[Follower, Follower]] = {}

    def join(self, request: Request) -> None:
        self._requests[request] += 1
        if self._requests[request] == 1:
            for join, _ in self._followers.values():
                join(request)

    def leave(self, request: Request) -> None:
        self._requests[request] -= 1
        if not self._requests[request]:
            del self._requests[request]
            for _, leave in self._followers.values():
                leave(request)

    @contextmanager
    def passed_to(self, join: Follower, leave: Follower) -> Iterator[None]:
        """Tell other work of each request that waits for this, for the length of the block."""
        for request in self._requests:
            join(request)
        self._followers[handle := object()] = join, leave
        try:
            yield
        finally:
            del self._followers[handle]
            for request in self._requests:
                leave(request)

    def admitted(self, name: Hashable) -> AbstractContextManager[None]:
        """Hold a place while waiting for `name`, or raise BusyError."""
        return self._room.place_for(name) if self._room else nullcontext()


URGENCY = ContextVar[Urgency]("urgency")
