"""The source at the bottom: a guest, in a worker."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from tgen.emulator import EngineName, GuestFault
from tgen.emulator.engines.screening import this_cpu
from tgen.formats import tgc
from tgen.generator import Generator
from tgen.heightmap import open_generator
from tgen.sources.arithmetic import Arithmetic, Variant
from tgen.sources.spec import WorldSpec
from tgen.workers.pool import Pool, Resident

T = TypeVar("T")

GRACE_SECONDS = 10.0
"""What the parent's clock adds to the guest's limit, for the report and the encoding."""

_EMULATORS = Arithmetic(digest="emulators", description="tgen's emulators")
_may_depend_on_cpu: dict[str, bool] = {}
"""By the profile's fingerprint. It comes back with the first chunk, and so costs no boot."""


@dataclass(frozen=True)
class Generated:
    world: WorldSpec
    workers: Pool
    engine: Callable[[], EngineName]
    """Asked late, since choosing one starts a process, and a stored chunk needs none."""
    timeout: float
    observers: list[Callable[[float], None]]
    real_cpu: bool = False

    async def variants(self) -> Sequence[Variant] | None:
        """The real CPU's arithmetic is for a pin, and for worlds that a release began with it."""
        profile = self.world.profile
        if profile.fingerprint not in _may_depend_on_cpu:
            return None
        if not _may_depend_on_cpu[profile.fingerprint]:
            return []
        if self.engine() != "native":
            return [Variant(_EMULATORS, self)]
        real = Arithmetic(digest=this_cpu(), description=f"the native engine ({this_cpu()})")
        if profile.engine == "native":
            return [Variant(real, self)]
        return [Variant(_EMULATORS, self), Variant(real, replace(self, real_cpu=True))]

    async def chunk(self, x: int, y: int) -> bytes:
        fingerprint = self.world.profile.fingerprint
        work = partial(_generate, x, y, _may_depend_on_cpu.get(fingerprint))
        try:
            data, seconds, _may_depend_on_cpu[fingerprint] = await self.run(work)
        except GuestFault as fault:
            if fault.refused:  # The real CPU may have made its stored chunks.
                _may_depend_on_cpu.setdefault(fingerprint, True)
            raise
        for observe in self.observers:
            observe(seconds)
        return data

    async def run(self, function: Callable[[Generator], T]) -> T:
        """`function(generator)` in a worker, within the time of one chunk."""
        profile, timeout = self.world.profile, self.timeout
        boot = partial(open_generator, profile, self.world.seed)
        generator = Resident(
            # Profiles that differ only in their previews share a key.
            (self.world.key, profile.preview_fingerprint, timeout, self.real_cpu),
            partial(boot, engine=self.engine(), timeout=timeout, real_cpu=self.real_cpu),
            max(profile.boot_timeout, timeout) + GRACE_SECONDS,
        )
        return await self.workers.run(function, timeout + GRACE_SECONDS, needs=generator)


def _generate(
    x: int, y: int, may_depend: bool | None, generator: Generator
) -> tuple[bytes, float, bool]:
    started = time.perf_counter()
    data, seconds = tgc.encode(generator.chunk(x, y)), time.perf_counter() - started
    return data, seconds, generator._may_depend_on_cpu() if may_depend is None else may_depend
