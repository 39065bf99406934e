"""A search's second stage: measuring one seed or place, and saying whether it is a hit."""

import math
from collections.abc import Iterable
from contextlib import aclosing
from functools import partial

import numpy as np
from numpy.typing import NDArray

from tgen.emulator import GuestFault
from tgen.limits import MIB
from tgen.search.executor import Executor, in_worker, processed_chunk
from tgen.search.measures import Measure, Point, Values
from tgen.search.near.solver import Finding, Solver, Turn, take_turn
from tgen.search.outcomes import Hit, Step, miss_of
from tgen.search.plan import Plan
from tgen.search.prefilter import Candidate
from tgen.search.ranges import FAR, Range
from tgen.terrain.rings import Coordinates
from tgen.workers.loop import all_of, in_order
from tgen.workers.single_flight import SingleFlight

CHUNKS_A_TASK = 16
_FEW_CHUNKS = 4
"""Measuring so few is cheaper than most distances, and so comes before them."""
_CALLS_A_TURN = 8
_CHUNKS_A_STEP = 2
"""A step of a distance reads the chunk at its start and the one at its end."""


class Judge:
    def __init__(self, plan: Plan, executor: Executor, window: int) -> None:
        self._plan, self._executor, self._window = plan, executor, window
        self._processed = SingleFlight[bytes](128 * MIB, len)

    async def verdict(self, candidate: Candidate) -> Step:
        number, seed, (x, y), *_ = candidate
        try:
            return Step(number, await self._hit(candidate))
        except GuestFault as fault:
            return Step(number, miss_of(seed, x, y, fault))

    async def _hit(self, candidate: Candidate) -> Hit | None:
        plan, seed, finding = self._plan, candidate.seed, Finding()
        solver: Solver | bytes = Solver(plan.clauses, plan.method, seed, candidate.chunks)
        if plan.clauses and plan.taken and len(candidate.chunks) > _FEW_CHUNKS:
            turn = await self._solve(solver, seed, candidate.known, is_final=False)
            if not turn.finding:
                return None
            solver = turn.solver
        values, spots = dict(candidate.known), dict(candidate.spots)
        if not await self._measure(candidate, values, spots):
            return None
        if plan.clauses:
            turn = await self._solve(solver, seed, values, is_final=True)
            if not turn.finding:
                return None
            finding = turn.finding

        values |= finding.values
        figures = [each for each in plan.condition.figures if each in values]
        estimated = tuple(each.text for each in plan.estimated if each in values)
        for measure in filter(spots.__contains__, plan.located):
            name = measure.subject if isinstance(measure.subject, str) else measure.text
            finding.at.setdefault(name, spots[measure])
        order, (x, y) = plan.condition.order, candidate.place
        return Hit(
            seed,
            x,
            y,
            measures={each.text: _plain(values[each].low) for each in figures},
            confirmed=not estimated,
            estimated=estimated,
            at=finding.at,
            beyond={text: _plain(reach) or 0 for text, reach in finding.beyond.items()},
            score=order and _plain(order.final_cost(values) * (-1 if order.descending else 1)),
        )

    async def _solve(
        self, solver: Solver | bytes, seed: int, known: Values, *, is_final: bool
    ) -> Turn:
        wanted: list[Coordinates] = []
        while True:
            task = partial(take_turn, solver, known, is_final, await self._chunks(seed, wanted))
            turn = await in_worker(self._executor, task, _CALLS_A_TURN)
            if turn.is_done:
                return turn
            solver = turn.solver
            wanted = [*wanted, turn.needs][-_CHUNKS_A_STEP:] if turn.needs else []

    async def _measure(
        self, candidate: Candidate, values: Values, spots: dict[Measure, Point]
    ) -> bool:
        """Add the measures of all its chunks together. False as soon as some rule it out."""
        plan, chunks, measurer = self._plan, candidate.chunks, self._plan.measurer
        needs_chunks = any(measure.in_chunks for measure in plan.taken)

        async def take(start: int) -> NDArray[np.float64] | None:
            group = chunks[start : start + CHUNKS_A_TASK]
            processed = await self._chunks(candidate.seed, group if needs_chunks else ())
            task = partial(measurer, candidate.seed, group, len(chunks), candidate.known, processed)
            return await in_worker(self._executor, task, 3 * len(group))

        starts = range(0, len(chunks), CHUNKS_A_TASK) if plan.taken else ()
        table = np.empty((0, len(plan.taken), 3))  # [chunk, measure, figure or x or y]
        takes = (partial(take, start) for start in starts)
        async with aclosing(in_order(takes, self._window)) as results:
            async for rows in results:
                if rows is None:
                    return False
                table = np.concatenate([table, rows])
                for n, measure in enumerate(measurer.measures):
                    values[measure] = measure.of_area(Range.exactly(table[:, n, 0]), len(chunks))
                if not plan.condition.may_hold(values):
                    return False
        for n, measure in enumerate(measurer.measures):
            if found := [row for row in table[:, n].tolist() if not math.isnan(row[1])]:
                _, x, y = (min if measure.kind == "min" else max)(found, key=lambda row: row[0])
                spots[measure] = int(x), int(y)
        return True

    async def _chunks(self, seed: int, places: Iterable[Coordinates]) -> dict[Coordinates, bytes]:
        """The post-processed ones. A raw world's are made where they are measured."""
        wanted = list(places) if self._plan.post else []
        make = partial(processed_chunk, self._executor, seed)
        made = await all_of(self._processed.get((seed, at), partial(make, at)) for at in wanted)
        return dict(zip(wanted, made, strict=True))


def _plain(number: float) -> float | None:
    if not abs(number) < FAR / 2:
        return None
    return int(number) if number == int(number) else float(number)
