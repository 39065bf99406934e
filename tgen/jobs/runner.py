"""Walking a job's area with a bounded number of chunks in flight."""

import asyncio
import itertools
import logging
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import Protocol

from tgen.emulator import EngineError
from tgen.errors import BootError, ClosedError, ClusterError, StoreError
from tgen.jobs.job import FAILURES_KEPT, Failure, Job
from tgen.terrain.rings import Coordinates
from tgen.workers.loop import in_thread

log = logging.getLogger(__name__)

ATTEMPTS = 2
CHECKPOINT_SECONDS = 0.5
_STOPS_THE_JOB = (StoreError, BootError, ClusterError, ClosedError, EngineError)


class Filler(Protocol):
    """What gets chunks into the store: a stored source, or a cluster."""

    async def fill(self, x: int, y: int) -> bool:
        """Done once the chunk is stored. True if it had to be generated."""

    async def window(self) -> int:
        """How many chunks to keep in flight."""


async def walk(
    job: Job, area: Iterable[Coordinates], filler: Filler, checkpoint: Callable[[], Awaitable[bool]]
) -> None:
    """Go on until the area is done, or until `checkpoint`, called twice a second, says no.

    It updates `job` as it goes. At any moment, the job alone says where to go on from.
    """

    def take(fresh: Iterator[Coordinates]) -> Iterator[Coordinates]:
        for place in fresh:
            job.pending.append(place)
            yield place

    fresh, taken = iter(area), job.settled + len(job.pending)
    await in_thread(next, itertools.islice(fresh, taken, taken), None)  # It may be millions.
    places: Iterator[Coordinates] = itertools.chain(list(job.pending), take(fresh))
    flying: dict[asyncio.Task[bool | Exception], Coordinates] = {}
    due = 0.0
    try:
        while True:
            if time.monotonic() >= due:
                if not await checkpoint():
                    places = iter(())
                    for task in flying:
                        task.cancel()  # Those that no worker has begun stay pending.
                window = await filler.window()
                due = time.monotonic() + CHECKPOINT_SECONDS
            for place in itertools.islice(places, max(0, window - len(flying))):
                flying[asyncio.create_task(_fill(filler, place))] = place
            if not flying:
                return
            landed, _ = await asyncio.wait(
                flying, timeout=due - time.monotonic(), return_when=asyncio.FIRST_COMPLETED
            )
            for task in landed:
                place = flying.pop(task)
                if not task.cancelled():
                    _count(job, place, task.result())
    finally:
        for task in flying:
            task.cancel()


async def _fill(filler: Filler, place: Coordinates) -> bool | Exception:
    for _ in range(ATTEMPTS):
        try:
            return await filler.fill(*place)
        except _STOPS_THE_JOB as error:
            return error
        except Exception as error:
            failure = error
    return failure


def _count(job: Job, place: Coordinates, outcome: bool | Exception) -> None:
    if isinstance(outcome, _STOPS_THE_JOB):
        raise outcome
    job.pending.remove(place)
    if isinstance(outcome, Exception):
        job.failed += 1
        log.error("Chunk %d,%d failed: %s", *place, outcome)
        if len(job.failures) < FAILURES_KEPT:
            job.failures.append(Failure(x=place[0], y=place[1], cause=str(outcome)))
    elif outcome:
        job.generated += 1
    else:
        job.skipped += 1
