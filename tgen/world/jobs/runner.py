"""Walking a job's area with a bounded number of chunks in flight."""

import itertools
import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Protocol

from tgen.terrain.areas import Area, Coordinates
from tgen.world.errors import BootError, ClosedError, ClusterError, StoreError
from tgen.world.jobs.job import FAILURES_KEPT, Failure, Job
from tgen.world.world import World

log = logging.getLogger(__name__)

ATTEMPTS = 2
CHECKPOINT_SECONDS = 0.5
_STOPS_THE_JOB = (StoreError, BootError, ClusterError, ClosedError)


class Filler(Protocol):
    """What gets chunks into the store: this machine's workers, or a cluster's."""

    def fill(self, x: int, y: int) -> Future[bool]:
        """Done once the chunk is stored. True if it had to be generated."""

    def window(self) -> int:
        """How many chunks to keep in flight."""


@dataclass(frozen=True)
class LocalFiller:
    world: World
    post: str | None

    def fill(self, x: int, y: int) -> Future[bool]:
        return self.world.fill(x, y, post=self.post)

    def window(self) -> int:
        return self.world.window(self.post)


class Runner:
    """Updates `job` as it goes. At any moment, the job alone says where to go on from."""

    def __init__(self, job: Job, area: Area, filler: Filler) -> None:
        self._job = job
        self._filler = filler
        self._fresh = itertools.islice(area, job.settled + len(job.pending), None)
        self._flying: dict[Future[bool], tuple[Coordinates, int]] = {}
        self._landed: SimpleQueue[Future[bool]] = SimpleQueue()

    def run(self, checkpoint: Callable[[], bool]) -> None:
        """Go on until the area is done, or until `checkpoint`, called twice a second, says no."""
        places: Iterator[Coordinates] = itertools.chain(list(self._job.pending), self._take())
        due = 0.0
        try:
            while True:
                if time.monotonic() >= due:
                    if not checkpoint():
                        places = iter(())
                        self._withdraw()
                    window = self._filler.window()
                    due = time.monotonic() + CHECKPOINT_SECONDS
                for place in itertools.islice(places, max(0, window - len(self._flying))):
                    self._launch(place, attempt=1)
                if not self._flying:
                    return
                with suppress(Empty):
                    self._count(self._landed.get(timeout=max(0, due - time.monotonic())))
        finally:
            self._withdraw()

    def _take(self) -> Iterator[Coordinates]:
        for place in self._fresh:
            self._job.pending.append(place)
            yield place

    def _launch(self, place: Coordinates, attempt: int) -> None:
        future = self._filler.fill(*place)
        self._flying[future] = place, attempt
        future.add_done_callback(self._landed.put)

    def _withdraw(self) -> None:
        """Drop what no worker has begun. Those chunks stay pending."""
        for future in list(self._flying):
            if not future.done() and future.cancel():
                del self._flying[future]

    def _count(self, future: Future[bool]) -> None:
        if future not in self._flying:
            return
        job, (place, attempt) = self._job, self._flying.pop(future)
        error = future.exception()
        if isinstance(error, _STOPS_THE_JOB):
            raise error
        if error and attempt < ATTEMPTS:
            self._launch(place, attempt + 1)
            return
        job.pending.remove(place)
        if error:
            job.failed += 1
            log.error("Chunk %d,%d failed: %s", *place, error)
            if len(job.failures) < FAILURES_KEPT:
                job.failures.append(Failure(x=place[0], y=place[1], cause=str(error)))
        elif future.result():
            job.generated += 1
        else:
            job.skipped += 1
