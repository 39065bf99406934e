"""Whose task goes next: requests take turns, and batch work gets what they leave."""

from collections import OrderedDict
from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

from tgen.workers.urgency import Request

T = TypeVar("T", bound=Hashable)

BATCH_SHARE = 8
"""While both kinds wait, one task in this many is batch work."""
SERVED_SHARE = 4
"""While new requests wait too, one turn in this many goes to those that have had one."""


class Turns(Generic[T]):
    """Tasks that wait. Each request has a queue, and the queues are served round robin.

    A request that has had no turn goes ahead of the others, so one that needs a single task does
    not wait for a whole round. A task that several requests want is in the queue of each.
    """

    def __init__(self) -> None:
        self._wanted_by: dict[T, set[Request]] = {}
        self._batch = OrderedDict[T, None]()
        self._new = OrderedDict[Request, OrderedDict[T, None]]()
        self._served = OrderedDict[Request, OrderedDict[T, None]]()
        self._requests_in_a_row = self._new_in_a_row = 0

    def __iter__(self) -> Iterator[T]:
        return iter(self._wanted_by)

    @property
    def has_requests(self) -> bool:
        return bool(self._new or self._served)

    def add(self, task: T) -> None:
        self._wanted_by[task] = set()
        self._batch[task] = None

    def join(self, task: T, request: Request) -> None:
        if task in self._wanted_by:
            self._wanted_by[task].add(request)
            self._batch.pop(task, None)
            self._queues_for(request).setdefault(request, OrderedDict())[task] = None

    def leave(self, task: T, request: Request) -> None:
        if task in self._wanted_by:
            self._wanted_by[task].remove(request)
            self._drop(task, request)
            if not self._wanted_by[task]:
                self._batch[task] = None

    def remove(self, task: T) -> bool:
        """False if it was not waiting."""
        if task not in self._wanted_by:
            return False
        self._batch.pop(task, None)
        for request in self._wanted_by.pop(task):
            self._drop(task, request)
        return True

    def in_order(self) -> list[Iterator[tuple[T, Request | None]]]:
        """The requests' tasks, each with whose turn it would be, and the batch's. The kind that is
        due comes first."""
        groups = [self._new, self._served]
        if self._new_in_a_row >= SERVED_SHARE - 1:
            groups.reverse()
        kinds: list[Iterator[tuple[T, Request | None]]] = [
            ((task, asker) for group in groups for asker, queue in group.items() for task in queue),
            ((task, None) for task in self._batch),
        ]
        return kinds[::-1] if self._requests_in_a_row >= BATCH_SHARE - 1 else kinds

    def of_new_requests(self) -> Iterator[tuple[T, Request | None]]:
        return ((task, request) for request, queue in self._new.items() for task in queue)

    def take(self, task: T, request: Request | None, *, uses_turn: bool = True) -> None:
        self.remove(task)
        is_new = request is not None and not request.had_turn
        self._requests_in_a_row = self._requests_in_a_row + 1 if request and self._batch else 0
        self._new_in_a_row = self._new_in_a_row + 1 if is_new and self._served else 0
        if request and uses_turn:
            request.had_turn = True
            if queue := self._new.pop(request, None) or self._served.pop(request, None):
                self._served[request] = queue

    def _queues_for(self, request: Request) -> OrderedDict[Request, OrderedDict[T, None]]:
        # Its turn may have come in another pool, while it had a queue among the new ones here.
        is_served = request.had_turn and request not in self._new
        return self._served if is_served else self._new

    def _drop(self, task: T, request: Request) -> None:
        queues = self._queues_for(request)
        del queues[request][task]
        if not queues[request]:
            del queues[request]
