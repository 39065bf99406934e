"""Below each limit, ten times the work should cost about ten times as much, or less.

    python -m benchmarks.scaling [WORD ...]

Words choose the measures whose names hold one of them. Exits with 1 if a cost outgrows its work.
"""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import psutil

from benchmarks.report import Row, report
from benchmarks.scaling import guests, service, worlds
from benchmarks.scaling.bench import Bench, Work

MOST = 20
"""Larger work falls out of the CPU's caches, so a little over 10 is in step. Quadratic is 100."""
LEAST_SECONDS = 0.2
MEASURES = [*service.MEASURES, *guests.MEASURES, *worlds.MEASURES]


def cpu_seconds() -> float:
    """Of this process and of the servers, workers and helpers under it."""
    total = time.process_time()
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += sum(child.cpu_times()[:4])
    return total


def seconds(prepare: Callable[[Bench, int], Work], size: int) -> float:
    """The mean of enough runs to outlast the clock's tick, after one that starts and imports."""
    with Bench() as bench:
        work = prepare(bench, size)
        work()
        start, batch, runs = cpu_seconds(), 1, 0
        while (spent := cpu_seconds() - start) < LEAST_SECONDS:
            for _ in range(batch):
                work()
            runs, batch = runs + batch, 2 * batch
    return spent / runs


def main(words: list[str]) -> int:
    ratios = []

    def rows() -> Iterator[Row]:
        for name, usual, unit, prepare in MEASURES:
            if not words or any(word.lower() in name.lower() for word in words):
                small, large = seconds(prepare, usual), seconds(prepare, 10 * usual)
                ratios.append(large / small)
                detail = f"{small * 1000:,.1f} ms, then {large * 1000:,.0f} ms"
                measure = f"{name}: {usual:,} to {10 * usual:,} {unit}"
                yield Row(measure, large / small, at_most=MOST, detail=detail)

    report("The CPU time of ten times the work", rows())
    return 0 if ratios and max(ratios) <= MOST else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
