"""Taking a search's measures from every column, in a worker."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from tgen.emulator import EngineName
from tgen.generator import Generator, Profile
from tgen.heightmap import open_generator
from tgen.limits import MIB
from tgen.search.land import Land, Reading
from tgen.search.measures import Condition, Measure, Values
from tgen.search.ranges import Range
from tgen.terrain.rings import Bounds, Coordinates

_SEEN_BYTES = 64 * MIB


class Evaluator:
    """A worker's one machine for all the seeds of a search. It boots when it is first asked."""

    def __init__(self, profile: Profile, engine: EngineName, timeout: float) -> None:
        self._make = partial(open_generator, profile, engine=engine, timeout=timeout)
        self._generator: Generator | None = None
        self.profile = profile
        self.seen = LRUCache[Hashable, NDArray[Any]](_SEEN_BYTES, lambda kept: kept.nbytes + 1024)
        """Where things lie. Neighbouring places measure their distances over the same land."""

    def at(self, seed: int) -> Generator:
        if self._generator is None:
            self._generator = self._make(seed)
        self._generator.reseed(seed)
        return self._generator

    def bounds(self, seed: int) -> Bounds:
        return (
            self.at(seed).profile if self.profile.spec.bounds_need_boot else self.profile
        ).bounds

    def close(self) -> None:
        if self._generator:
            self._generator.close()


@dataclass(frozen=True)
class Measurer:
    condition: Condition
    stages: Sequence[Sequence[Measure]]
    """Those that need only the chunk, then those that need a preview of its every column."""
    located: frozenset[Measure]
    """Those for which a hit says where."""
    reading: Reading

    @property
    def measures(self) -> list[Measure]:
        return [measure for stage in self.stages for measure in stage]

    def __call__(
        self,
        seed: int,
        places: Sequence[Coordinates],
        total: int,
        known: Values,
        processed: Mapping[Coordinates, bytes],
        evaluator: Evaluator,
    ) -> NDArray[np.float64] | None:
        """[chunk, measure, figure or x or y] for some of an area's `total` chunks; None if they
        rule the area out."""
        values, measures = dict(known), self.measures
        table = np.zeros((len(places), len(measures), 3))
        for n, place in enumerate(places):
            land = Land(partial(evaluator.at, seed), place, self.reading, processed.get(place))
            for stage in self.stages:
                for measure in stage:
                    rows = table[: n + 1, measures.index(measure)]
                    rows[n, 0] = land.measure(measure)
                    values[measure] = measure.of_area(Range.exactly(rows[:, 0]), total)
                if not self.condition.may_hold(values):
                    return None
            for row, measure in zip(table[n], measures, strict=True):
                row[1:] = land.locate(measure) if measure in self.located else np.nan
        return table
