"""A search as its caller sees it: hits one by one, and how far it has come."""

from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Protocol

from tgen import limits
from tgen.errors import ClosedError, InputError
from tgen.generator.seeds import whole_number
from tgen.search.crew import Crew, OwnCrew
from tgen.search.hunt import Hit, Hunt, Miss, Step
from tgen.sources.backend import Backend
from tgen.sources.stored import Stored
from tgen.terrain.areas import Area
from tgen.workers.loop import result_of

MISSES_KEPT = 100
_MISSES_THAT_STOP = 8
"""If a search begins with so many, the guest is taken to fail everywhere."""


class _World(Protocol):
    """A `World`, which is built on this package."""

    backend: Backend
    source: Callable[[str | None], Stored]


class Search:
    """Iterate over it for each `Hit`, in order. It works only a little ahead of its reader.

    A new search with `skip=done` goes on where this one stopped.
    """

    def __init__(
        self,
        owner: _World,
        area: Area,
        where: str,
        seeds: range | None,
        exact: bool,
        limit: int | None,
        skip: int,
        scheduler: str | None,
    ) -> None:
        self._owner = owner  # A world that nothing refers to ends its workers.
        backend, source = owner.backend, owner.source(None)
        world = source.world
        hunt = Hunt(world.profile, area, where, exact)
        self.area = hunt.area
        """What lies within the world."""
        self._start: Callable[[Crew], AsyncGenerator[Step, None]]
        if seeds is None:
            hunt.check_size(limits.JOB_CHUNKS, "places")
            self.total = hunt.area.count
            self._start = lambda crew: hunt.places(world.seed, self.done, crew)
        else:
            hunt.check_size(limits.SEED_SEARCH_CHUNKS, "seeds")
            if not isinstance(seeds, range) or not seeds:
                raise InputError("There are no seeds to try. Give a range from low to high.")
            world.profile.normalize_seed(seeds[0]), world.profile.normalize_seed(seeds[-1])
            self.total = (seeds[-1] - seeds[0]) // seeds.step + 1
            self._start = lambda crew: hunt.seeds(seeds[self.done :], self.done, crew)
        if whole_number("skip", skip) < 0 or (
            limit is not None and whole_number("limit", limit) < 1
        ):
            raise InputError("Give a skip of 0 or more, and a limit of 1 or more.")
        self.done = min(skip, self.total)
        """How many of the `total` seeds or places are settled."""
        self.found = self.failed = 0
        self.misses: list[Miss] = []
        """The first of the `failed` ones, on which the guest faulted."""
        self._backend, self._source, self._scheduler = backend, source, scheduler
        self._limit, self._skip = limit, self.done

    def __iter__(self) -> Iterator[Hit]:
        return (hit for hit in self.steps() if hit)

    def steps(self) -> Iterator[Hit | None]:
        """As iterating, but it also gives None whenever `done` has grown without a hit."""
        with self.running() as advance:
            while step := result_of(advance()):
                yield self.note(step)

    @contextmanager
    def running(self) -> Iterator[Callable[[], Future[Step | None]]]:
        """For a caller that must not block: ask for each step, and `note` it, until None comes."""
        loop = self._backend.loop

        async def advance() -> Step | None:
            return None if self.found == self._limit else await anext(steps, None)

        with ExitStack() as stack:
            crew: Crew = OwnCrew(self._backend, self._source)
            if self._scheduler is not None:
                from tgen.sources.cluster import Cluster

                cluster = Cluster(self._scheduler, self._backend, self._source.world, stores=False)
                crew = stack.enter_context(cluster)
            steps = self._start(crew)
            try:
                yield partial(loop.submit, advance)
            finally:
                with suppress(ClosedError):
                    loop.submit(steps.aclose)

    def note(self, step: Step) -> Hit | None:
        if isinstance(step.outcome, Miss):
            if self.failed == self.done - self._skip == _MISSES_THAT_STOP - 1:
                raise step.outcome.fault
            self.failed += 1
            self.misses += [step.outcome][: MISSES_KEPT - len(self.misses)]
        self.done = step.done
        if isinstance(step.outcome, Hit):
            self.found += 1
            return step.outcome
        return None
