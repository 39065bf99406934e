"""The source at the bottom: a guest, in a worker."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from tgen.emulator import EngineName
from tgen.generator import Generator
from tgen.sources.spec import WorldSpec
from tgen.terrain import tgc
from tgen.workers.pool import Pool, Resident

T = TypeVar("T")

GRACE_SECONDS = 10.0
"""What the parent's clock adds to the guest's limit, for the report and the encoding."""


@dataclass(frozen=True)
class Generated:
    world: WorldSpec
    workers: Pool
    engine: Callable[[], EngineName]
    """Asked late, since choosing one starts a process, and a stored chunk needs none."""
    timeout: float
    observers: list[Callable[[float], None]]

    async def chunk(self, x: int, y: int) -> bytes:
        data, seconds = await self.run(partial(_generate, x, y))
        for observe in self.observers:
            observe(seconds)
        return data

    async def run(self, function: Callable[[Generator], T]) -> T:
        """`function(generator)` in a worker, within the time of one chunk."""
        profile, timeout = self.world.profile, self.timeout
        generator = Resident(
            # Profiles that differ only in their previews share a key.
            (self.world.key, profile.preview_fingerprint, timeout),
            partial(Generator, profile, self.world.seed, engine=self.engine(), timeout=timeout),
            max(profile.boot_timeout, timeout) + GRACE_SECONDS,
        )
        return await self.workers.run(function, timeout + GRACE_SECONDS, needs=generator)


def _generate(x: int, y: int, generator: Generator) -> tuple[bytes, float]:
    started = time.perf_counter()
    return tgc.encode(generator.chunk(x, y)), time.perf_counter() - started
