"""A search on the loop: drop what the preview rules out, then measure each candidate.

Both stages keep every worker busy and give their results in order, so one number says how far a
search has come.
"""

import asyncio
import math
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tgen.emulator import GuestFault
from tgen.search.executor import Executor, in_worker
from tgen.search.measures import Values
from tgen.search.outcomes import Hit, Miss, Step
from tgen.search.plan import Plan
from tgen.search.prefilter import Candidate, Prefiltered
from tgen.search.ranges import Range
from tgen.workers.loop import abandon, in_order

Steps = AsyncGenerator[Step, None]

_CHUNKS_A_TASK = 16


class _Trial(NamedTuple):
    """A candidate that is being confirmed, and the steps that must wait for it."""

    verdict: asyncio.Task[Step]
    later: list[Step]


async def confirm_all(
    plan: Plan, prefiltered: Prefiltered, chunks_each: int, executor: Executor
) -> Steps:
    """Pass the steps on, with each candidate replaced by its verdict."""
    window, trials = await executor.window(), deque[_Trial]()
    # A large area keeps every worker busy alone, and each then boots its seed only once.
    at_once = max(1, window // math.ceil(chunks_each / _CHUNKS_A_TASK))

    async def settle_oldest() -> list[Step]:
        verdict, later = trials.popleft()
        return [await verdict, *later]

    try:
        async for each in prefiltered:
            if isinstance(each, Candidate):
                trials.append(
                    _Trial(asyncio.create_task(_confirm(plan, each, executor, window)), [])
                )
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
        await prefiltered.aclose()


async def _confirm(plan: Plan, candidate: Candidate, executor: Executor, window: int) -> Step:
    number, seed, (x, y), _, _ = candidate
    try:
        values = await _measure(plan, candidate, executor, window)
    except GuestFault as fault:
        return Step(number, Miss(seed, x, y, fault))
    if values is None:
        return Step(number)
    measures = {m.text: _plain(values[m].low) for m in plan.condition.measures}
    estimated = tuple(m.text for m in plan.estimated)
    return Step(number, Hit(seed, x, y, measures, not estimated, estimated))


async def _measure(
    plan: Plan, candidate: Candidate, executor: Executor, window: int
) -> Values | None:
    """The measures of all its chunks together; None as soon as some of them rule it out."""
    chunks, values, measurer = candidate.chunks, dict(candidate.known), plan.measurer

    async def take(start: int) -> NDArray[np.float64] | None:
        group = chunks[start : start + _CHUNKS_A_TASK]
        task = partial(measurer, candidate.seed, group, len(chunks), candidate.known)
        return await in_worker(executor, task, 3 * len(group))

    starts = range(0, len(chunks), _CHUNKS_A_TASK) if plan.taken else ()
    table = np.empty((0, len(plan.taken)))  # [chunk, measure]
    async with aclosing(in_order((partial(take, start) for start in starts), window)) as results:
        async for rows in results:
            if rows is None:
                return None
            table = np.concatenate([table, rows])
            columns = zip(measurer.measures, table.T, strict=True)
            values |= {m: m.of_area(Range.exactly(column), len(chunks)) for m, column in columns}
            if not plan.condition.may_hold(values):
                return None
    return values


def _plain(number: float) -> float | None:
    if not math.isfinite(number):
        return None
    return int(number) if number == int(number) else float(number)
