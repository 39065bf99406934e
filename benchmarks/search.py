"""Searches on the demo: a seed's cost, a second worker, and what the preview's sifting misses."""

import time
from collections.abc import Iterator

from benchmarks.report import Row, report
from tgen.terrain.areas import Listed, Square
from tgen.world import World

HOME = 32803
ROUNDS = 3
SEEDS = 150
CONDITIONS = (
    "max(height) > 120",
    "max(height) > 60 and share(height < 0) < 0.1",
    "mean(height) > 40",
    "min(ground) < -20",
    "share(water_depth > 0) > 0.2 and max(ground) > 20",
)


def seconds_a_seed(world: World, first: int) -> float:
    where = 'count("village") >= 1 and share(water == "sea") > 0.2'
    started = time.perf_counter()
    list(world.find_seeds(range(first, first + SEEDS), Square(HOME, HOME, 2), where))
    return (time.perf_counter() - started) / SEEDS


def seconds_a_new_world(seed: int) -> float:
    started = time.perf_counter()
    with World("demo", seed, store="off", workers=1) as world:
        world.chunk(HOME, HOME)
    return time.perf_counter() - started


def measured() -> Iterator[Row]:
    with World("demo", store="off", workers=1) as one, World("demo", store="off", workers=2) as two:
        rounds = [
            (seconds_a_new_world(n), seconds_a_seed(one, n * SEEDS), seconds_a_seed(two, n * SEEDS))
            for n in range(1 + ROUNDS)
        ]
        new, alone, both = (1000 * min(each) for each in zip(*rounds[1:], strict=True))
        measure = "One seed in a search by preview, against a new `World` and its home chunk"
        yield Row(measure, alone / new, at_most=0.1, detail=f"{alone:.1f} and {new:.0f} ms")
        detail = f"{1000 / both:.0f} and {1000 / alone:.0f} seeds a second"
        yield Row("A search, 2 workers against 1", alone / both, at_least=1.8, detail=detail)

        area = Listed((HOME + 9 * i, HOME + 9 * j) for i in range(16) for j in range(16))
        sifted, exact = (
            sum(len(list(two.find_places(area, where, exact=exact))) for where in CONDITIONS)
            for exact in (False, True)
        )
        detail = f"{sifted} of {exact}, for {len(CONDITIONS)} conditions on {area.count} chunks"
        yield Row(
            "Hits of `--exact` that sifting finds too", 100 * sifted / exact, "%", detail=detail
        )


if __name__ == "__main__":
    report("Searching the demo", list(measured()))
