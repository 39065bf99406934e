"""A search on the loop: sift candidates by the preview, then confirm each on real chunks.

Both stages keep every worker busy and give their results in order, so one number says how far a
search has come.
"""

import asyncio
import itertools
import math
from collections import defaultdict, deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tgen import limits
from tgen.emulator import GuestFault
from tgen.errors import LimitError
from tgen.generator import Profile
from tgen.search.conditions import read_condition
from tgen.search.crew import Crew, send_scout
from tgen.search.measures import Measure, Values
from tgen.search.ranges import Range
from tgen.search.scout import Scout, Sift, take_measures
from tgen.search.vocabulary import Vocabulary
from tgen.terrain.areas import Area, Coordinates
from tgen.workers.loop import abandon, all_of, in_order, in_thread
from tgen.workers.once import Once

T = TypeVar("T")

PATCH = 16
"""Chunks along the side of the squares that are previewed at once."""
_SAMPLES_A_PLACE = 8
_SAMPLES_AN_AREA = 64
"""Along a side, at most."""
_PLACES_AT_ONCE = 512
_CHUNKS_A_TASK = 16


@dataclass(frozen=True)
class Hit:
    """A seed, or a chunk of one seed's world, that meets the condition."""

    seed: int
    x: int | None
    y: int | None
    """None in a search for seeds."""
    measures: dict[str, float | None]
    """By their text in the condition. None for one that is no finite number."""
    confirmed: bool
    """Whether real chunks gave any of them."""


@dataclass(frozen=True)
class Miss:
    """A seed or a chunk that could not be judged, because the guest failed on it."""

    seed: int
    x: int | None
    y: int | None
    fault: GuestFault


class Step(NamedTuple):
    done: int
    """How many seeds or places are settled now."""
    outcome: Hit | Miss | None = None


class _Candidate(NamedTuple):
    done: int
    seed: int
    place: Coordinates | tuple[None, None]
    known: Values


Stage = AsyncGenerator[Sequence[_Candidate | Step], None]


class Hunt:
    """A condition that is checked against a profile, and an area within its world."""

    def __init__(self, profile: Profile, area: Area, where: str, exact: bool) -> None:
        self.profile, self.area = profile, area.clipped(profile.bounds)
        self._known = Vocabulary.of(profile)
        self._condition = read_condition(where, self._known)
        measures = self._condition.measures
        self._taken = [m for m in measures if m.in_chunks or (exact and m.kind != "count")]
        """Those that are taken from every column. The preview settles the rest."""
        self._sifted = [m for m in measures if self._sifts(m) and not (exact and m in self._taken)]

    def _sifts(self, measure: Measure) -> bool:
        if measure.kind == "count":
            return measure.subject in self._known.landmarks
        return self.profile.preview is not None

    def check_size(self, most: int, what: str) -> None:
        if self.area.count > most:
            raise LimitError(
                f"The area has {self.area.count:,} chunks, and a search for {what} may have "
                f"{most:,}. Choose a smaller area; coordinates count chunks, not blocks."
            )

    async def seeds(
        self, seeds: Iterable[int], done: int, crew: Crew
    ) -> AsyncGenerator[Step, None]:
        chunks, window = list(self.area), await crew.window()
        patches = [np.array(places) for places in _by_patch(chunks).values()]
        sift = self._sift(_SAMPLES_AN_AREA // math.isqrt(len(chunks)))

        async def try_seed(number: int, seed: int) -> Sequence[_Candidate | Step]:
            try:
                task = partial(_sift_area, sift, seed, patches)
                known = await _send(crew, task, 2 * len(patches)) if self._sifted else {}
            except GuestFault as fault:
                return [Step(number, Miss(seed, None, None, fault))]
            is_candidate = self._condition.may_hold(known)
            return [_Candidate(number, seed, (None, None), known) if is_candidate else Step(number)]

        numbered = enumerate(map(self.profile.normalize_seed, seeds), done + 1)
        sifted = in_order((partial(try_seed, *each) for each in numbered), window)
        # A large area keeps every worker busy alone, and each then boots its seed only once.
        at_once = max(1, window // math.ceil(len(chunks) / _CHUNKS_A_TASK)) if self._taken else 1
        async with aclosing(self._confirm_all(sifted, chunks, at_once, crew)) as steps:
            async for step in steps:
                yield step

    async def places(self, seed: int, done: int, crew: Crew) -> AsyncGenerator[Step, None]:
        window, sift = await crew.window(), self._sift(_SAMPLES_A_PLACE)
        patches = Once[dict[Coordinates, Values]](256 * limits.MIB, lambda kept: 512 * len(kept))

        async def sift_patch(patch: Coordinates) -> dict[Coordinates, Values]:
            x, y = patch[0] * PATCH, patch[1] * PATCH
            square = itertools.product(range(x, x + PATCH), range(y, y + PATCH))
            places = [place for place in square if place in self.area]
            values = await _send(crew, partial(sift, seed, np.array(places)), 2)
            return {
                places[n]: {m: Range(low[n], high[n]) for m, (low, high) in values.items()}
                for n in np.flatnonzero(self._condition.may_hold(values))
            }

        async def try_places(before: int, places: list[Coordinates]) -> Sequence[_Candidate | Step]:
            kept: dict[Coordinates, Values] = {place: {} for place in places}
            if self._sifted:
                wanted = _by_patch(places)
                found = await all_of(patches.get(p, partial(sift_patch, p)) for p in wanted)
                kept = {
                    place: patch[place]
                    for patch, mine in zip(found, wanted.values(), strict=True)
                    for place in mine
                    if place in patch
                }
            numbered = enumerate(places, before + 1)
            candidates = [_Candidate(n, seed, p, kept[p]) for n, p in numbered if p in kept]
            return [*candidates, Step(before + len(places))]

        ahead = iter(self.area)
        await in_thread(next, itertools.islice(ahead, done, done), None)  # It may be millions.
        batches = iter(lambda: list(itertools.islice(ahead, _PLACES_AT_ONCE)), [])
        numbered = zip(itertools.count(done, _PLACES_AT_ONCE), batches, strict=False)
        sifted = in_order((partial(try_places, *each) for each in numbered), window)
        async with aclosing(self._confirm_all(sifted, None, window, crew)) as steps:
            async for step in steps:
                yield step

    def _sift(self, samples: int) -> Sift:
        size = self.profile.chunk_size
        side = max(n for n in range(1, max(2, samples + 1)) if size % n == 0)
        return Sift(self._sifted, side, self._known.has_plants)

    async def _confirm_all(
        self, sifted: Stage, chunks: list[Coordinates] | None, at_once: int, crew: Crew
    ) -> AsyncGenerator[Step, None]:
        waiting = deque[asyncio.Task[Step] | Step]()
        running = 0
        try:
            async with aclosing(sifted):
                async for batch in sifted:
                    for each in batch:
                        if isinstance(each, _Candidate):
                            running += 1
                            waiting.append(asyncio.create_task(self._confirm(each, chunks, crew)))
                        else:
                            waiting.append(each)
                        while waiting and (running >= at_once or _is_ready(waiting[0])):
                            running -= not isinstance(waiting[0], Step)
                            yield await _outcome(waiting.popleft())
            while waiting:
                yield await _outcome(waiting.popleft())
        finally:
            abandon(each for each in waiting if not isinstance(each, Step))

    async def _confirm(
        self, candidate: _Candidate, chunks: list[Coordinates] | None, crew: Crew
    ) -> Step:
        done, seed, (x, y), values = candidate
        places: list[Any] = chunks or [(x, y)]
        groups = [places[n : n + _CHUNKS_A_TASK] for n in range(0, len(places), _CHUNKS_A_TASK)]
        tasks = (
            partial(_send, crew, partial(take_measures, self._taken, seed, group), 2 * len(group))
            for group in (groups if self._taken else ())
        )
        table = np.empty((0, len(self._taken)))
        try:
            async with aclosing(
                in_order(tasks, await crew.window() if len(groups) > 1 else 1)
            ) as results:
                async for rows in results:
                    table = np.concatenate([table, rows])
                    for measure, column in zip(self._taken, table.T, strict=True):
                        values[measure] = measure.of_area(Range.exactly(column), len(places))
                    if not self._condition.may_hold(values):
                        return Step(done)  # Often long before the last chunk.
        except GuestFault as fault:
            return Step(done, Miss(seed, x, y, fault))
        measures = {m.text: _plain(values[m].low) for m in self._condition.measures}
        return Step(done, Hit(seed, x, y, measures, any(m.in_chunks for m in self._taken)))


def _send(crew: Crew, task: Callable[[Scout], T], calls: int) -> Awaitable[T]:
    return crew.run(partial(send_scout, task, calls))


def _sift_area(sift: Sift, seed: int, patches: Sequence[Any], scout: Scout) -> Values:
    parts, total = [sift(seed, places, scout) for places in patches], sum(map(len, patches))
    return {
        m: m.of_area(Range(*np.concatenate([part[m] for part in parts], axis=1)), total)
        for m in sift.measures
    }


def _by_patch(places: Iterable[Coordinates]) -> dict[Coordinates, list[Coordinates]]:
    patches = defaultdict(list)
    for x, y in places:
        patches[x // PATCH, y // PATCH].append((x, y))
    return patches


def _is_ready(entry: asyncio.Task[Step] | Step) -> bool:
    return isinstance(entry, Step) or entry.done()


async def _outcome(entry: asyncio.Task[Step] | Step) -> Step:
    return entry if isinstance(entry, Step) else await entry


def _plain(number: float) -> float | None:
    if not math.isfinite(number):
        return None
    return int(number) if number == int(number) else float(number)
