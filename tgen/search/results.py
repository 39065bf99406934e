"""A search as its caller sees it: hits one by one, and how far it has come."""

import bisect
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from tgen import limits
from tgen.errors import ClosedError, InputError, LimitError
from tgen.profile.schema.seeds import whole_number
from tgen.search.executor import Executor, LocalExecutor
from tgen.search.outcomes import Hit, Miss, Step
from tgen.search.plan import Plan
from tgen.search.prefilter import prefilter_places, prefilter_seeds
from tgen.search.search import Steps, confirm_all
from tgen.sources.backend import WorldLike
from tgen.terrain.areas import Area
from tgen.workers.loop import result_of

MISSES_KEPT = 100
_MISSES_THAT_STOP = 8
"""If a search begins with so many, the guest is taken to fail everywhere."""


class Search:
    """Iterate over it for each `Hit`, in order. It works only a little ahead of its reader.

    A new search with `skip=done` goes on where this one stopped, or from the first seed or place
    that failed. One with `skip=reached` passes over those. A sorted search gives its
    hits at the end, and `best` has them meanwhile.
    """

    def __init__(
        self,
        owner: WorldLike,
        area: Area,
        where: str,
        seeds: range | None,
        *,
        post: str | None,
        sort: str | None,
        exact: bool,
        estimate: bool,
        limit: int | None,
        skip: int,
        scheduler: str | None,
    ) -> None:
        self._owner = owner  # A world that nothing refers to ends its workers.
        self._source = owner.source(post)
        profile = self._source.world.profile
        if seeds is None:
            profile.need_terrain("places to search, only seeds")
        # Each seed has bounds of its own then, to which the prefilter clips the area.
        self.area = (
            area if seeds and profile.spec.bounds_need_boot else area.clipped(profile.bounds)
        )
        """What lies within the world."""
        self._plan = Plan(self._source.world, where, sort, exact=exact, estimate=estimate)
        if seeds is None:
            self.area.check_count(limits.JOB_CHUNKS, "a search for places")
            self.total = self.area.count
        else:
            self.area.check_count(limits.SEED_SEARCH_CHUNKS, "a search for seeds")
            self.total = _count_seeds(seeds)
        for seed in (seeds[0], seeds[-1]) if seeds else ():
            profile.normalize_seed(seed)
        if whole_number("skip", skip) < 0:
            raise InputError("Give a skip of 0 or more.")
        if limit is not None and whole_number("limit", limit) < 1:
            raise InputError("Give a limit of 1 or more.")
        self.is_sorted = sort is not None
        if self.is_sorted and (limit or 0) > limits.SORTED_HITS:
            raise LimitError(
                f"A sorted search keeps the best {limits.SORTED_HITS:,} hits at most. "
                "Give a lower limit."
            )
        self.best: list[Hit] = []
        """Of a sorted search: the `limit` best hits so far, the best first."""
        self.done = min(skip, self.total)
        """How many of the `total` seeds or places are settled, before the first that failed."""
        self.reached = self.done
        """How many have been tried, the `failed` ones included."""
        self.found = self.failed = 0
        self.misses: list[Miss] = []
        """The first of the `failed` ones, on which the guest faulted."""
        self._seeds, self._scheduler, self._limit, self._skip = seeds, scheduler, limit, self.done

    @property
    def searched(self) -> int:
        return self.reached - self.failed

    @property
    def hint(self) -> str | None:
        """A likely reason why nothing has been found."""
        return None if self.found else self._plan.hint

    @property
    def has_distances(self) -> bool:
        return bool(self._plan.clauses)

    def __iter__(self) -> Iterator[Hit]:
        yield from (hit for hit in self.steps() if hit and not self.is_sorted)
        yield from self.best

    def steps(self) -> Iterator[Hit | None]:
        """What `note` gives, whenever `reached` has grown."""
        with self.running() as advance:
            while step := result_of(advance()):
                yield self.note(step)

    @contextmanager
    def running(self) -> Iterator[Callable[[], Future[Step | None]]]:
        """For a caller that must not block: ask for each step, and `note` it, until None comes."""
        backend, loop = self._owner.backend, self._owner.backend.loop

        async def advance() -> Step | None:
            is_enough = self.found == self._limit and not self.is_sorted
            return None if is_enough else await anext(steps, None)

        with ExitStack() as stack:
            executor: Executor = LocalExecutor(backend, self._source)
            if self._scheduler is not None:
                from tgen.sources.cluster import Cluster

                cluster = Cluster(self._scheduler, backend, self._source.world, stores=False)
                executor = stack.enter_context(cluster)
            steps = self._steps(executor)
            try:
                yield partial(loop.submit, advance)
            finally:
                with suppress(ClosedError):
                    loop.submit(steps.aclose)

    def note(self, step: Step) -> Hit | None:
        """Count a step, and give its hit if it has one; if sorted, only one that joins `best`."""
        if isinstance(step.outcome, Miss):
            if self.failed == step.reached - 1 - self._skip == _MISSES_THAT_STOP - 1:
                raise step.outcome.fault
            self.failed += 1
            if len(self.misses) < MISSES_KEPT:
                self.misses.append(step.outcome)
        self.reached = step.reached
        if not self.failed:
            self.done = step.reached
        elif self.failed == 1 and isinstance(step.outcome, Miss):
            self.done = step.reached - 1
        if isinstance(step.outcome, Hit):
            self.found += 1
            return self._rank(step.outcome) if self.is_sorted else step.outcome
        return None

    def _rank(self, hit: Hit) -> Hit | None:
        kept, cost = self._limit or limits.SORTED_HITS, self._plan.cost
        place = bisect.bisect(self.best, cost(hit), key=cost)
        self.best.insert(place, hit)
        del self.best[kept:]
        return hit if place < kept else None

    def _steps(self, executor: Executor) -> Steps:
        plan, area = self._plan, self.area
        if self._seeds is None:  # Each chunk is judged alone.
            places = prefilter_places(plan, area, self._source.world.seed, self.reached, executor)
            return confirm_all(plan, places, 1, executor)
        seeds = prefilter_seeds(plan, area, self._seeds, self.reached, executor)
        return confirm_all(plan, seeds, area.count, executor)


def _count_seeds(seeds: range) -> int:
    if not isinstance(seeds, range) or not seeds:
        raise InputError("There are no seeds to try. Give a range from low to high.")
    return (seeds[-1] - seeds[0]) // seeds.step + 1  # `len` stops at 63 bits.
