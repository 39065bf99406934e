"""A search's first stage: dropping the seeds or places that the preview rules out."""

import itertools
import math
from collections import defaultdict
from collections.abc import AsyncGenerator, Iterable, Sequence
from contextlib import aclosing
from functools import partial
from typing import NamedTuple

import numpy as np

from tgen.emulator import GuestFault
from tgen.limits import MIB
from tgen.search.executor import Executor, in_worker
from tgen.search.measures import Values
from tgen.search.outcomes import Miss, Step
from tgen.search.plan import Plan
from tgen.terrain.areas import Area
from tgen.terrain.rings import Coordinates
from tgen.workers.loop import all_of, in_order, in_thread
from tgen.workers.single_flight import SingleFlight

PATCH = 16
"""Chunks along the side of the squares that are previewed at once."""
_SAMPLES_A_PLACE = 8
_SAMPLES_AN_AREA = 64
"""Along a side, at most, for an estimate."""
_PLACES_AT_ONCE = 512


class Candidate(NamedTuple):
    """A seed or a place that may meet the condition."""

    number: int
    """Its position in the search, from 1."""
    seed: int
    place: Coordinates | tuple[None, None]
    chunks: Sequence[Coordinates]
    """The land that is measured."""
    known: Values
    """What the preview says of the measures."""


Prefiltered = AsyncGenerator[Candidate | Step, None]
"""In the search's order. A `Step` stands for those that need no second stage."""

_Survivors = dict[Coordinates, Values | GuestFault]
"""The places that are not ruled out: what is known of each, or why nothing is."""


async def prefilter_seeds(
    plan: Plan, area: Area, seeds: range, done: int, executor: Executor
) -> Prefiltered:
    """The seeds after the first `done`."""
    chunks = list(area)
    patches = [np.array(places) for places in _by_patch(chunks).values()]
    sampler = plan.sampler(_SAMPLES_AN_AREA // math.isqrt(len(chunks)))

    async def try_seed(number: int, seed: int) -> Candidate | Step:
        task = partial(sampler.all_of, seed, patches)
        known: Values = {}
        try:
            if sampler.measures:
                known = sampler.values(await in_worker(executor, task, 2 * len(patches)))
        except GuestFault as fault:
            return Step(number, Miss(seed, None, None, fault))
        if plan.condition.may_hold(known):
            return Candidate(number, seed, (None, None), chunks, known)
        return Step(number)

    numbered = enumerate(map(plan.profile.normalize_seed, seeds[done:]), done + 1)
    trials = (partial(try_seed, number, seed) for number, seed in numbered)
    async with aclosing(in_order(trials, await executor.window())) as results:
        async for result in results:
            yield result


async def prefilter_places(
    plan: Plan, area: Area, seed: int, done: int, executor: Executor
) -> Prefiltered:
    """The places of `area` after the first `done`.

    They come in rings, and each ring crosses many patches, so a patch is kept for the next ring.
    """
    sampler = plan.sampler(_SAMPLES_A_PLACE)
    patches = SingleFlight[_Survivors](256 * MIB, lambda survivors: 512 * len(survivors))

    async def filter_patch(i: int, j: int) -> _Survivors:
        xs, ys = range(i * PATCH, (i + 1) * PATCH), range(j * PATCH, (j + 1) * PATCH)
        places = [place for place in itertools.product(xs, ys) if place in area]
        try:
            task = partial(sampler.each_of, seed, np.array(places))
            table = await in_worker(executor, task, 1 + len(places))
        except GuestFault as fault:
            return dict.fromkeys(places, fault)
        kept = np.flatnonzero(plan.condition.may_hold(sampler.values(table)))
        return {places[n]: sampler.values(table[..., n]) for n in kept}

    async def survivors_among(places: list[Coordinates]) -> _Survivors:
        if not sampler.measures:
            return {place: {} for place in places}
        wanted = _by_patch(places)
        found = await all_of(patches.get(patch, partial(filter_patch, *patch)) for patch in wanted)
        return {
            place: survivors[place]
            for survivors, own in zip(found, wanted.values(), strict=True)
            for place in own
            if place in survivors
        }

    async def try_places(before: int, places: list[Coordinates]) -> list[Candidate | Step]:
        survivors, results = await survivors_among(places), list[Candidate | Step]()
        for number, place in enumerate(places, before + 1):
            match survivors.get(place):
                case GuestFault() as fault:
                    results.append(Step(number, Miss(seed, *place, fault)))
                case dict(known):
                    results.append(Candidate(number, seed, place, [place], known))
        return [*results, Step(before + len(places))]

    ahead = iter(area)
    await in_thread(next, itertools.islice(ahead, done, done), None)  # It may be millions.
    trials = (
        partial(try_places, before, list(itertools.islice(ahead, _PLACES_AT_ONCE)))
        for before in range(done, area.count, _PLACES_AT_ONCE)
    )
    async with aclosing(in_order(trials, await executor.window())) as batches:
        async for batch in batches:
            for result in batch:
                yield result


def _by_patch(places: Iterable[Coordinates]) -> dict[Coordinates, list[Coordinates]]:
    patches = defaultdict(list)
    for x, y in places:
        patches[x // PATCH, y // PATCH].append((x, y))
    return patches
