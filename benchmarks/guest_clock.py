"""Splitting a chunk's time between the guest and the host."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from unittest import mock

from tgen.emulator.cpu.architecture import Registers
from tgen.emulator.engines.protocol import Engine, Stop
from tgen.formats import tgc
from tgen.generator import Generator

Place = tuple[int, int]


@dataclass(frozen=True)
class Times:
    """Seconds for one chunk."""

    guest: float
    whole: float
    """Restore, generate and read."""
    encode: float


@contextmanager
def timed_runs(engine: Engine) -> Iterator[list[float]]:
    run, seconds = engine.run, []

    def timed(registers: Registers, deadline: float) -> Stop:
        started = time.perf_counter()
        stop = run(registers, deadline)
        seconds.append(time.perf_counter() - started)
        return stop

    with mock.patch.object(engine, "run", timed):
        yield seconds


def time_chunks(generator: Generator, places: Sequence[Place]) -> Times:
    """The mean over `places`, each made from a restore."""
    engine = generator.machine._switch.engines[generator.engine]
    whole = encode = 0.0
    with timed_runs(engine) as runs:
        for place in places:
            started = time.perf_counter()
            chunk = generator.chunk(*place)
            read = time.perf_counter()
            tgc.encode(chunk)
            whole += read - started
            encode += time.perf_counter() - read
    return Times(sum(runs) / len(places), whole / len(places), encode / len(places))
