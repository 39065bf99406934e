"""A search on the loop: drop what the preview rules out, then measure each candidate.

Both stages keep every worker busy and give their results in order, so one number says how far a
search has come.
"""

import asyncio
import math
from collections import deque
from collections.abc import AsyncGenerator
from typing import NamedTuple

from tgen.search.executor import Executor
from tgen.search.judge import CHUNKS_A_TASK, Judge
from tgen.search.outcomes import Step
from tgen.search.plan import Plan
from tgen.search.prefilter import Candidate, Prefiltered
from tgen.workers.loop import abandon

Steps = AsyncGenerator[Step, None]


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
    at_once = max(1, window // math.ceil(chunks_each / CHUNKS_A_TASK)) if plan.taken else window
    judge = Judge(plan, executor, window)

    async def settle_oldest() -> list[Step]:
        verdict, later = trials.popleft()
        return [await verdict, *later]

    try:
        async for each in prefiltered:
            if isinstance(each, Candidate):
                trials.append(_Trial(asyncio.create_task(judge.verdict(each)), []))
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
