"""A search on the loop: sift candidates by the preview, then confirm each on real chunks.

Both stages keep every worker busy and give their results in order, so one number says how far a
search has come.
"""

import asyncio
import math
from collections import deque
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tgen.emulator import GuestFault
from tgen.search.crew import Crew, send_scout
from tgen.search.measures import Values
from tgen.search.outcomes import Hit, Miss, Step
from tgen.search.plan import Plan
from tgen.search.ranges import Range
from tgen.search.scout import take_measures
from tgen.search.sieve import Candidate, Sifted, sift_places, sift_seeds
from tgen.terrain.areas import Area, Coordinates
from tgen.workers.loop import abandon, in_order

Steps = AsyncGenerator[Step, None]

_CHUNKS_A_TASK = 16


class _Trial(NamedTuple):
    """A candidate that is being confirmed, and the steps that must wait for it."""

    verdict: asyncio.Task[Step]
    later: list[Step]


def hunt_seeds(plan: Plan, area: Area, seeds: range, done: int, crew: Crew) -> Steps:
    """Judge the whole area in each of the seeds after the first `done`."""
    return _confirm_all(plan, sift_seeds(plan, area, seeds, done, crew), area.count, crew)


def hunt_places(plan: Plan, area: Area, seed: int, done: int, crew: Crew) -> Steps:
    """Judge each of the area's chunks after the first `done`."""
    return _confirm_all(plan, sift_places(plan, area, seed, done, crew), 1, crew)


async def _confirm_all(plan: Plan, sifted: Sifted, chunks_each: int, crew: Crew) -> Steps:
    """Pass the steps on, with each candidate replaced by its verdict."""
    window, trials = await crew.window(), deque[_Trial]()
    # A large area keeps every worker busy alone, and each then boots its seed only once.
    at_once = max(1, window // math.ceil(chunks_each / _CHUNKS_A_TASK))

    async def settle_oldest() -> list[Step]:
        verdict, later = trials.popleft()
        return [await verdict, *later]

    try:
        async for each in sifted:
            if isinstance(each, Candidate):
                trials.append(_Trial(asyncio.create_task(_confirm(plan, each, crew, window)), []))
            elif trials:
                trials[-1].later.append(each)
            else:
                yield each
            while trials and (len(trials) >= at_once or trials[0].verdict.done()):
                for step in await settle_oldest():
                    yield step
        while trials:
            for step in await settle_oldest():
                yield step
    finally:
        abandon(trial.verdict for trial in trials)
        await sifted.aclose()


async def _confirm(plan: Plan, candidate: Candidate, crew: Crew, window: int) -> Step:
    number, seed, (x, y), chunks, estimates = candidate
    values = dict(estimates)
    try:
        async with aclosing(_measure(plan, seed, chunks, crew, window)) as findings:
            async for found in findings:
                values |= found
                if not plan.condition.may_hold(values):
                    return Step(number)  # Often long before the last chunk.
    except GuestFault as fault:
        return Step(number, Miss(seed, x, y, fault))
    measures = {m.text: _plain(values[m].low) for m in plan.condition.measures}
    return Step(number, Hit(seed, x, y, measures, any(m.in_chunks for m in plan.taken)))


async def _measure(
    plan: Plan, seed: int, chunks: Sequence[Coordinates], crew: Crew, window: int
) -> AsyncGenerator[Values, None]:
    """The measures of all `chunks` together: ranges that narrow as chunks come, to one number."""

    async def take(start: int) -> NDArray[np.float64]:
        group = chunks[start : start + _CHUNKS_A_TASK]
        task = partial(take_measures, plan.taken, seed, group)
        return await send_scout(crew, task, 2 * len(group))

    starts = range(0, len(chunks), _CHUNKS_A_TASK) if plan.taken else ()
    table = np.empty((0, len(plan.taken)))  # [chunk, measure]
    async with aclosing(in_order((partial(take, start) for start in starts), window)) as results:
        async for rows in results:
            table = np.concatenate([table, rows])
            columns = zip(plan.taken, table.T, strict=True)
            yield {m: m.of_area(Range.exactly(column), len(chunks)) for m, column in columns}


def _plain(number: float) -> float | None:
    if not math.isfinite(number):
        return None
    return int(number) if number == int(number) else float(number)
