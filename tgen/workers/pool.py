"""A pool of worker processes: started on demand, watched by a clock, replaced when lost."""

import asyncio
import itertools
import logging
import math
import pickle
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from tgen.emulator import EngineError, FaultKind, GuestFault
from tgen.errors import ClosedError, TgenError, WorkerError
from tgen.limits import MIB
from tgen.workers import child
from tgen.workers.loop import finished, stop_if_cancelled
from tgen.workers.single_flight import SingleFlight
from tgen.workers.turns import Turns
from tgen.workers.urgency import URGENCY, Request
from tgen.workers.worker import Worker, WorkerDiedError, WorkerHungError

log = logging.getLogger(__name__)

T = TypeVar("T")

ATTEMPTS = 5
"""Workers that may die on one task. The task itself may be what kills them."""
FAILED_BOOT_SECONDS = 30
"""How long a failed boot is remembered, or ten times what it took if that is longer."""
IN_BOOT = "This happened in the generator's boot, so no chunk of this world can be made."
"""The note on an error that came from making a resident."""
_LOOK_AHEAD = 64


@dataclass(frozen=True)
class Resident:
    """What is slow to make, so that a worker keeps it between tasks: a generator or a model."""

    name: Hashable
    make: Callable[[], object]
    seconds: float
    is_generator: bool = True


@dataclass(eq=False)
class _Task:
    function: Callable[..., Any] | None
    """None only makes the resident."""
    seconds: float
    needs: Resident | None
    memory: int
    is_long: bool
    result: asyncio.Future[Any]
    overtaken: int = 0


_Turn = tuple[_Task, Request | None]


@dataclass(eq=False)
class _Seat:
    """The place of one worker, and of each one that replaces it."""

    worker: Worker | None = None
    is_idle: bool = True

    @property
    def residents(self) -> tuple[Hashable, ...]:
        return self.worker.residents if self.worker else ()

    def lacks(self, task: _Task) -> bool:
        return task.needs is not None and task.needs.name not in self.residents


def _best_seat(idle: list[_Seat], task: _Task) -> _Seat:
    """A worker that has booted it, else any that has started, and then the emptiest."""
    return min(idle, key=lambda seat: (seat.lacks(task), not seat.worker, len(seat.residents)))


class Pool:
    """Runs functions in up to `size` processes, requests first, within `memory` bytes in all.

    A task cannot be interrupted. So while long ones hold all of those, one more process takes the
    short tasks of new requests.

    Only workers that are `trusted`, since they meet no guest, get the whole environment.
    """

    def __init__(
        self,
        size: int,
        nice: int = 0,
        *,
        generators: int = 1,
        memory: float = math.inf,
        trusted: bool = False,
    ) -> None:
        self.size = size
        self.counts = Counter[str]()
        self._new_worker = partial(Worker, nice, trusted=trusted)
        self._generators, self._free_memory = generators, memory
        self._seats = [_Seat() for _ in range(size + 1)]
        self._waiting = Turns[_Task]()
        self._running: dict[_Task, asyncio.Task[None]] = {}
        self._first_boots = SingleFlight[bool](
            16 * MIB, failures=lambda took: max(FAILED_BOOT_SECONDS, 10 * took)
        )
        self._calls = 0
        self._closed = False

    @property
    def busy(self) -> int:
        return len(self._running)

    @property
    def queued(self) -> int:
        return max(0, self._calls - self.busy)

    async def run(
        self,
        function: Callable[..., T],
        seconds: float,
        *,
        needs: Resident | None = None,
        memory: int = 0,
        is_long: bool = False,
    ) -> T:
        """Call `function` in a worker, with the resident that it `needs` as its one argument.

        After `seconds` the worker counts as hung. The task waits until `memory` bytes are free.
        """
        self._calls += 1
        queue = partial(self._queue, needs, is_long)
        try:
            if needs:
                # One worker tries first, so that a boot which hangs holds up no other.
                await self._first_boots.get(needs.name, partial(queue, None, 0, 0))
            result: T = await queue(function, seconds, memory)
            return result
        finally:
            self._calls -= 1

    def close(self) -> None:
        """End the workers now. Unfinished tasks fail with ClosedError."""
        self._closed = True
        for task in [*self._running, *self._waiting]:
            task.result.set_exception(ClosedError())
            self._waiting.remove(task)
        for seat in self._seats:
            if seat.worker:
                seat.worker.close()

    async def _queue(
        self,
        needs: Resident | None,
        is_long: bool,
        function: Callable[..., Any] | None,
        seconds: float,
        size: int,
    ) -> Any:
        stop_if_cancelled()
        if self._closed:
            raise ClosedError
        loop = asyncio.get_running_loop()
        task = _Task(function, seconds, needs, size, is_long, loop.create_future())
        waiting = self._waiting

        def join(request: Request) -> None:
            waiting.join(task, request)
            if not request.had_turn:  # The spare worker may take it.
                loop.call_soon(self._dispatch)

        waiting.add(task)
        loop.call_soon(self._dispatch)  # By then, all that woke together have queued.
        try:
            with URGENCY.get().passed_to(join, partial(waiting.leave, task)):
                await asyncio.wait([task.result])
        except asyncio.CancelledError:
            if waiting.remove(task):
                raise
        return await finished(task.result)

    def _dispatch(self) -> None:
        while (idle := [s for s in self._seats if s.is_idle]) and (task := self._next_task(idle)):
            seat = _best_seat(idle, task)
            seat.is_idle = False
            self._free_memory -= task.memory
            self._running[task] = asyncio.create_task(self._attend(seat, task))

    def _next_task(self, idle: list[_Seat]) -> _Task | None:
        if self.busy < self.size:
            kinds = self._waiting.in_order()
        elif all(task.is_long for task in self._running):
            if self._waiting.has_requests:  # Start it before anyone has to wait for that.
                with suppress(OSError):
                    idle[0].worker = idle[0].worker or self._new_worker()
            kinds = [(turn for turn in self._waiting.of_new_requests() if not turn[0].is_long)]
        else:
            return None
        for turns in kinds:
            if turn := self._choose(turns, idle):
                task, request = turn
                # A request that has waited for a boot is still new.
                self._waiting.take(task, request, uses_turn=task.function is not None)
                return task
        return None

    def _choose(self, turns: Iterator[_Turn], idle: list[_Seat]) -> _Turn | None:
        """The first that fits in memory. If it would evict a generator, others may overtake."""

        def evicts(task: _Task) -> bool:
            seat = _best_seat(idle, task)
            return seat.lacks(task) and len(seat.residents) >= self._generators

        fitting = (turn for turn in turns if turn[0].memory <= self._free_memory)
        first = next(fitting, None)
        if first is None or not evicts(first[0]) or first[0].overtaken >= _LOOK_AHEAD:
            return first
        first[0].overtaken += 1
        return next((t for t in itertools.islice(fitting, _LOOK_AHEAD) if not evicts(t[0])), first)

    async def _attend(self, seat: _Seat, task: _Task) -> None:
        try:
            settle = partial(task.result.set_result, await self._with_retries(seat, task))
        except Exception as error:
            settle = partial(task.result.set_exception, error)
        if not self._closed:
            settle()
            del self._running[task]
            self._free_memory += task.memory
            seat.is_idle = True
            self._dispatch()

    async def _with_retries(self, seat: _Seat, task: _Task) -> Any:
        for _ in range(ATTEMPTS):
            if seat.worker and not seat.worker.is_alive():
                self._drop_worker(seat, "ended while idle")
            try:
                if task.needs and seat.lacks(task):
                    await self._boot(seat, task.needs)
                if task.function is None:
                    return True
                name = task.needs.name if task.needs else None
                return await self._call(seat, task.function, name, task.seconds)
            except WorkerDiedError as death:
                self._drop_worker(seat, ending := str(death))
        raise WorkerError(
            f"{ATTEMPTS} workers in a row were lost; the last {ending}. "
            "If memory is short, use fewer --workers."
        )

    async def _boot(self, seat: _Seat, resident: Resident) -> None:
        self._first_boots.peek(resident.name)  # It may have failed while this task was queued.
        limit = self._generators if resident.is_generator else None
        self.counts["boots"] += resident.is_generator
        started = time.monotonic()
        try:
            keep = partial(child.keep, resident.name, resident.make, limit)
            await self._call(seat, keep, None, resident.seconds)
        except TgenError as error:
            error.add_note(IN_BOOT)
            self._first_boots.put_failure(resident.name, error, time.monotonic() - started)
            raise

    async def _call(
        self, seat: _Seat, function: Callable[..., Any], name: Hashable, seconds: float
    ) -> Any:
        worker = seat.worker = seat.worker or self._new_worker()
        try:
            result, error = await worker.call(pickle.dumps((function, name)), seconds)
        except WorkerHungError as hang:
            self._drop_worker(seat, f"gave {hang}")
            error = GuestFault(
                FaultKind.TIMEOUT,
                f"Time-out: the worker gave {hang}, so it was replaced. "
                "If the machine is overloaded, raise --timeout.",
            )
        if error is None:
            return result
        if isinstance(error, EngineError):  # Not the guest's doing, so another worker tries.
            raise WorkerDiedError(f"lost its engine ({error})")
        if isinstance(error, GuestFault):
            self.counts["timeouts" if error.kind is FaultKind.TIMEOUT else "faults"] += 1
        raise error

    def _drop_worker(self, seat: _Seat, ending: str) -> None:
        if seat.worker:
            seat.worker.close()
        seat.worker = None
        self.counts["replaced"] += 1
        log.warning("A worker %s. A new one takes its place.", ending)
