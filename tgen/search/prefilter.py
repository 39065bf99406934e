"""A search's first stage: dropping the seeds or places that the preview rules out."""

import itertools
import math
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from contextlib import aclosing
from functools import partial
from operator import methodcaller
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tgen.emulator import GuestFault
from tgen.limits import MIB
from tgen.search.executor import Executor, in_worker
from tgen.search.measures import Measure, Point, Values
from tgen.search.outcomes import Miss, Step, miss_of
from tgen.search.patches import PATCH, by_patch
from tgen.search.plan import Plan
from tgen.terrain.areas import Area, Rect
from tgen.terrain.rings import CoordinateArray, Coordinates
from tgen.workers.loop import all_of, in_order, in_thread
from tgen.workers.single_flight import SingleFlight

_SAMPLES_A_PLACE = 8
_SAMPLES_AN_AREA = 64
"""Along a side, at most, for an estimate."""
_PLACES_AT_ONCE = 512
_NONE = np.empty((0, 4))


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
    spots: Mapping[Measure, Point]
    """Where one of each counted landmark stands."""


Prefiltered = AsyncGenerator[Candidate | Step, None]
"""In the search's order. A `Step` stands for those that need no second stage."""

_Survivors = dict[Coordinates, NDArray[np.float64] | GuestFault]
"""The places that are not ruled out: the sampler's table for each, or why nothing is."""


async def prefilter_seeds(
    plan: Plan, area: Area, seeds: range, done: int, executor: Executor
) -> Prefiltered:
    """The seeds after the first `done`."""
    whole = _in_patches(area)
    sampler = plan.sampler(_SAMPLES_AN_AREA // math.isqrt(area.count), of_seeds=True)

    async def land_of(seed: int) -> tuple[list[Coordinates], list[CoordinateArray]]:
        if not plan.profile.spec.bounds_need_boot:
            return whole
        world = Rect(*await in_worker(executor, methodcaller("bounds", seed), 0))
        return _in_patches(place for place in whole[0] if place in world)

    async def try_seed(number: int, seed: int) -> Candidate | Step:
        try:
            chunks, patches = await land_of(seed)
            if not chunks:
                return Step(number)
            task = partial(sampler.all_of, seed, patches)
            table = await in_worker(executor, task, 2 * len(patches)) if sampler.measures else _NONE
        except GuestFault as fault:
            return Step(number, miss_of(seed, None, None, fault))
        if sampler.condition.may_hold(known := sampler.values(table)):
            return Candidate(number, seed, (None, None), chunks, known, sampler.spots(table))
        return Step(number)

    numbered = enumerate(map(plan.profile.normalize_seed, seeds[done:]), done + 1)
    trials = (partial(try_seed, number, seed) for number, seed in numbered)
    async with aclosing(in_order(trials, await executor.window())) as results:
        async for result in results:
            yield result


def _in_patches(places: Iterable[Coordinates]) -> tuple[list[Coordinates], list[CoordinateArray]]:
    chunks = list(places)
    return chunks, [np.array(each) for each in by_patch(chunks).values()]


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
        kept = sampler.survivors(table)
        return {places[n]: table[..., n] for n in kept}

    async def survivors_among(places: list[Coordinates]) -> _Survivors:
        if not sampler.measures:
            return dict.fromkeys(places, _NONE)
        wanted = by_patch(places)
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
                case np.ndarray() as table:
                    known, spots = sampler.values(table), sampler.spots(table)
                    results.append(Candidate(number, seed, place, [place], known, spots))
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
