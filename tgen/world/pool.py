"""A pool of worker processes: started on demand, watched by a clock, replaced when lost."""

import logging
import pickle
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field
from enum import IntEnum
from queue import SimpleQueue
from typing import Any

from tgen.emulator import EngineError, FaultKind, GuestFault
from tgen.world.errors import ClosedError, WorkerError
from tgen.world.worker import Worker, WorkerDiedError, WorkerHungError

log = logging.getLogger(__name__)

ATTEMPTS = 5
"""Workers that may die on one task. The task itself may be what kills them."""


class Priority(IntEnum):
    REQUEST = 0
    """Someone is waiting. Goes first, and counts against the queue's limit."""
    BATCH = 1
    """Never refused: the caller bounds how much it asks for."""


@dataclass(frozen=True)
class Task:
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    seconds: float
    """After this long the worker counts as hung."""
    boots: Hashable = None
    """Names the generator that the task leaves booted in its worker."""
    boot_seconds: float = 0.0
    """Allowed as well, where that generator is not booted yet."""


_Order = tuple[Task, Future[Any]]


@dataclass(eq=False)
class _Seat:
    """The place of one worker, and of each one that replaces it."""

    inbox: SimpleQueue[_Order | None] = field(default_factory=SimpleQueue)
    busy: bool = False
    worker: Worker | None = None


class Pool:
    def __init__(self, size: int, nice: int = 0) -> None:
        self.size = size
        self.replaced = 0
        self._nice = nice
        self._lock = threading.Lock()
        self._queues = {priority: OrderedDict[Future[Any], Task]() for priority in Priority}
        self._seats: dict[_Seat, threading.Thread] = {}
        self._closed = False

    @property
    def busy(self) -> int:
        with self._lock:
            return sum(seat.busy for seat in self._seats)

    @property
    def queued(self) -> int:
        return sum(map(len, self._queues.values()))

    def submit(self, task: Task, priority: Priority) -> Future[Any]:
        future: Future[Any] = Future()
        future.add_done_callback(self._forget)
        with self._lock:
            if self._closed:
                raise ClosedError
            self._queues[priority][future] = task
            self._dispatch()
        return future

    def promote(self, future: Future[Any]) -> None:
        """Move batch work that is still queued in with the requests."""
        with self._lock:
            if task := self._queues[Priority.BATCH].pop(future, None):
                self._queues[Priority.REQUEST][future] = task

    def close(self) -> None:
        """End the workers now. Unfinished futures fail with ClosedError."""
        with self._lock:
            self._closed = True
            waiting = list(iter(self._next_order, None))
            for seat in self._seats:
                seat.inbox.put(None)
                if seat.worker:
                    seat.worker.kill()
        for _, future in waiting:
            future.set_exception(ClosedError())
        for thread in self._seats.values():
            if thread is not threading.current_thread():
                thread.join()

    def _forget(self, future: Future[Any]) -> None:
        if future.cancelled():
            with self._lock:
                for queue in self._queues.values():
                    queue.pop(future, None)

    def _dispatch(self) -> None:
        while True:
            idle = [seat for seat in self._seats if not seat.busy]
            if not idle and len(self._seats) == self.size:
                return
            order = self._next_order()
            if order is None:
                return
            seat = _best_seat(idle, order[0]) if idle else self._add_seat()
            seat.busy = True
            seat.inbox.put(order)

    def _next_order(self) -> _Order | None:
        for queue in self._queues.values():
            while queue:
                future, task = queue.popitem(last=False)
                if future.set_running_or_notify_cancel():
                    return task, future
        return None

    def _add_seat(self) -> _Seat:
        seat = _Seat()
        thread = threading.Thread(target=self._attend, args=(seat,), name="tgen-pool", daemon=True)
        self._seats[seat] = thread
        thread.start()
        return seat

    def _attend(self, seat: _Seat) -> None:
        while order := seat.inbox.get():
            self._fulfil(seat, *order)
            del order  # An idle seat must not keep its last chunk, or that chunk's world, alive.
        if seat.worker:
            seat.worker.close()

    def _fulfil(self, seat: _Seat, task: Task, future: Future[Any]) -> None:
        try:
            result, error = self._run(seat, task)
        except Exception as failure:
            result, error = None, failure
        # Freed first, so that the caller's next request finds this worker idle.
        with self._lock:
            seat.busy = False
            self._dispatch()
        if error is None:
            future.set_result(result)
        else:
            future.set_exception(error)

    def _run(self, seat: _Seat, task: Task) -> tuple[Any, BaseException | None]:
        message = pickle.dumps((task.function, task.arguments))
        for _ in range(ATTEMPTS):
            worker = self._live_worker(seat)
            seconds = task.seconds + (0 if task.boots in worker.booted else task.boot_seconds)
            try:
                result, error = worker.call(message, seconds)
            except WorkerHungError as hang:
                self._drop_worker(seat, f"gave {hang}")
                return None, _timeout_fault(str(hang))
            except WorkerDiedError as death:
                ending = str(death)
                self._drop_worker(seat, ending)
                continue
            if not isinstance(error, EngineError):
                return result, error
            ending = f"lost its engine ({error})"
            self._drop_worker(seat, ending)
        raise WorkerError(
            f"{ATTEMPTS} workers in a row were lost; the last {ending}. "
            "If memory is short, use fewer --workers."
        )

    def _live_worker(self, seat: _Seat) -> Worker:
        if seat.worker and not seat.worker.is_alive():
            self._drop_worker(seat, "ended while idle")
        worker = seat.worker or Worker(self._nice)
        with self._lock:
            seat.worker = worker
            if self._closed:
                raise ClosedError
        return worker

    def _drop_worker(self, seat: _Seat, ending: str) -> None:
        if seat.worker:
            seat.worker.close()
        with self._lock:
            seat.worker = None
            if self._closed:
                raise ClosedError
            self.replaced += 1
        log.warning("A worker %s. A new one takes its place.", ending)


def _best_seat(idle: list[_Seat], task: Task) -> _Seat:
    """One that needs no boot, else no start, else the one with most room for another seed."""

    def cost(seat: _Seat) -> tuple[bool, bool, int]:
        booted = seat.worker.booted if seat.worker else ()
        return task.boots not in booted, seat.worker is None, len(booted)

    return min(idle, key=cost)


def _timeout_fault(detail: str) -> GuestFault:
    return GuestFault(
        FaultKind.TIMEOUT,
        f"Time-out: the worker gave {detail}, so it was replaced. "
        "If the machine is overloaded, raise --timeout.",
    )
