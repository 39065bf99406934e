"""Searches on the demo: a seed's cost, a second worker, and what proof costs."""

import time
from collections.abc import Iterator

from benchmarks.report import Row, report
from tgen.terrain.areas import Listed, Square
from tgen.world import Service, Settings, World

HOME = 32803
ROUNDS = 3
SEEDS = 150
LANDMARK = 'count("village") >= 1'
COAST = f'{LANDMARK} and share(water == "sea") > 0.2'
NEAR = "distance(village, water == sea) < 150 and distance(village, ground > 150) < 500"
NEAR_SEEDS = 200
CONDITIONS = (
    "max(height) > 120",
    "max(height) > 60 and share(height < 0) < 0.1",
    "mean(height) > 40",
    "min(ground) < -20",
    "share(water_depth > 0) > 0.2 and max(ground) > 20",
)


def seconds_a_seed(
    world: World, first: int, where: str = COAST, *, estimate: bool = True, count: int = SEEDS
) -> float:
    started = time.perf_counter()
    seeds = range(first, first + count)
    list(world.find_seeds(seeds, Square(HOME, HOME, 2), where, estimate=estimate))
    return (time.perf_counter() - started) / count


def seconds_a_new_world(seed: int) -> float:
    started = time.perf_counter()
    with World("demo", seed, store="off", workers=1) as world:
        world.chunk(HOME, HOME)
    return time.perf_counter() - started


def near_against_generating() -> Iterator[Row]:
    """Taking turns on one worker. Generating is timed on a tenth of the seeds."""
    area, hits, searching, generating = Square(HOME, HOME, 2), 0, 0.0, 0.0
    with Service(Settings.load(profile=["demo"], store="off", workers=1)) as service:
        world = service.world()
        world.chunk(HOME, HOME)
        list(world.find_seeds(range(-2, 0), area, NEAR))
        for first in range(0, NEAR_SEEDS, 10):
            started = time.perf_counter()
            hits += len(list(world.find_seeds(range(first, first + 10), area, NEAR)))
            middle = time.perf_counter()
            list(service.world(seed=first).chunks(area))
            searching += (middle - started) / NEAR_SEEDS
            generating += (time.perf_counter() - middle) * 10 / NEAR_SEEDS
    measure = "A village near a coast and a mountain, against generating each seed's 5 × 5 chunks"
    detail = f"{1000 * searching:.0f} and {1000 * generating:.0f} ms a seed, {hits} hits"
    yield Row(measure, generating / searching, at_least=10, detail=detail)


def measured() -> Iterator[Row]:
    yield from near_against_generating()
    with World("demo", store="off", workers=1) as one, World("demo", store="off", workers=2) as two:
        rounds = [
            (seconds_a_new_world(n), seconds_a_seed(one, n * SEEDS), seconds_a_seed(two, n * SEEDS))
            for n in range(1 + ROUNDS)
        ]
        new, alone, both = (1000 * min(each) for each in zip(*rounds[1:], strict=True))
        measure = "One seed with `--estimate`, against a new `World` and its home chunk"
        yield Row(measure, alone / new, at_most=0.1, detail=f"{alone:.1f} and {new:.0f} ms")
        detail = f"{1000 / both:.0f} and {1000 / alone:.0f} seeds a second"
        yield Row("A search, 2 workers against 1", alone / both, at_least=1.8, detail=detail)

        turns = [
            [seconds_a_seed(one, 0, LANDMARK, estimate=estimate) for estimate in (False, True)]
            for _ in range(ROUNDS)
        ]
        true, guess = (1000 * min(each) for each in zip(*turns, strict=True))
        measure = "One seed in a search for a landmark, against the same with `--estimate`"
        yield Row(measure, true / guess, at_most=1.1, detail=f"{true:.1f} and {guess:.1f} ms")
        true = 1000 * seconds_a_seed(one, 0, estimate=False, count=20)
        measure = "The same for a landmark and a share of the preview's `water`"
        yield Row(measure, true / alone, detail=f"{true:.0f} and {alone:.1f} ms")

        area = Listed((HOME + 9 * i, HOME + 9 * j) for i in range(16) for j in range(16))
        found, exact = (
            sum(len(list(two.find_places(area, where, exact=exact))) for where in CONDITIONS)
            for exact in (False, True)
        )
        detail = f"{found} of {exact}, for {len(CONDITIONS)} conditions on {area.count} chunks"
        measure = "Hits of `--exact` that the default finds too"
        yield Row(measure, 100 * found / exact, "%", at_least=100, detail=detail)


if __name__ == "__main__":
    report("Searching the demo", list(measured()))
