"""CPU time, for comparing engines on cores that are shared with other work."""

import resource
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from tgen.emulator.cpu.architecture import AnyRegisters
from tgen.emulator.engines.protocol import Engine, Stop


def cpu_seconds() -> float:
    """Of this process and of its children, such as the native engine's helper."""
    tasks = Path("/proc/self/task").glob("*/children")
    children = (child for task in tasks for child in task.read_text().split())
    nanoseconds = (Path(f"/proc/{child}/schedstat").read_text().split()[0] for child in children)
    ended = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    return time.process_time() + ended + sum(map(int, nanoseconds)) / 1e9


@contextmanager
def guest_seconds(engine: Engine) -> Iterator[list[float]]:
    """For each run: the time of the threads and processes that it waits for."""
    run, seconds = engine.run, []

    def timed(registers: AnyRegisters, deadline: float) -> Stop:
        started = cpu_seconds() - time.thread_time()
        stop = run(registers, deadline)
        seconds.append(cpu_seconds() - time.thread_time() - started)
        return stop

    with mock.patch.object(engine, "run", timed):
        yield seconds
