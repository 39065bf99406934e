"""Who runs a search's tasks: this machine's workers, or a cluster's."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, TypeVar

from tgen.search.evaluator import Evaluator
from tgen.sources.backend import Backend
from tgen.sources.generated import GRACE_SECONDS
from tgen.sources.processed import Processed
from tgen.sources.spec import Source, WorldSpec
from tgen.sources.stored import Stored
from tgen.terrain.rings import Coordinates
from tgen.workers.pool import Resident

T = TypeVar("T")


class Executor(Protocol):
    async def run(self, work: Callable[[Backend, Stored], Awaitable[T]]) -> T: ...

    async def window(self) -> int:
        """How many tasks to keep in flight."""


@dataclass(frozen=True)
class LocalExecutor:
    backend: Backend
    source: Stored

    async def run(self, work: Callable[[Backend, Stored], Awaitable[T]]) -> T:
        return await work(self.backend, self.source)

    async def window(self) -> int:
        return self.source.in_flight


async def in_worker(executor: Executor, task: Callable[[Evaluator], T], calls: int) -> T:
    """Run a task that boots at most once, and calls the guest at most `calls` times."""
    return await executor.run(partial(_run, task, calls))


async def processed_chunk(executor: Executor, seed: int, place: Coordinates) -> bytes:
    """A chunk of the post-processed world, as .tgc. It is read if it is stored, and never kept."""
    return await executor.run(partial(_processed, seed, place))


async def _processed(seed: int, place: Coordinates, backend: Backend, source: Stored) -> bytes:
    world = source.world
    profile = await backend.bounded(world.profile, seed)
    return await _ReadOnly(backend.source(profile, seed, world.post_name)).chunk(*place)


@dataclass(frozen=True)
class _ReadOnly:
    source: Stored

    @property
    def world(self) -> WorldSpec:
        return self.source.world

    async def chunk(self, x: int, y: int) -> bytes:
        maker: Source = self.source.inner
        if isinstance(maker, Processed) and isinstance(maker.raw, Stored):
            maker = replace(maker, raw=_ReadOnly(maker.raw))
        return await self.source.stored(x, y) or await maker.chunk(x, y)


async def _run(task: Callable[[Evaluator], T], calls: int, backend: Backend, source: Stored) -> T:
    profile = source.world.profile
    timeout = backend.timeout(profile)
    make = partial(Evaluator, profile, backend.engine(profile).name, timeout)
    name = ("evaluator", profile.fingerprint, profile.preview_fingerprint, timeout)
    seconds = max(profile.boot_timeout, timeout) + calls * timeout + GRACE_SECONDS
    return await backend.workers.run(task, seconds, needs=Resident(name, make, GRACE_SECONDS))
