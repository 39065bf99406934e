"""Taking a search's measures from every column, in a worker."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgen.emulator import EngineName, GuestFault
from tgen.generator import Generator, Profile
from tgen.generator.verify.preview_bounds import check_bounds
from tgen.heightmap import open_generator
from tgen.search.measures import Column, Condition, Measure, Values, evaluate
from tgen.search.ranges import Range
from tgen.search.vocabulary import BLOCK
from tgen.terrain import Chunk
from tgen.terrain.layers import Layer
from tgen.terrain.preview import Preview
from tgen.terrain.rings import Coordinates
from tgen.terrain.surface import surface_of


class Evaluator:
    """A worker's one machine for all the seeds of a search. It boots when it is first asked."""

    def __init__(self, profile: Profile, engine: EngineName, timeout: float) -> None:
        self._make = partial(open_generator, profile, engine=engine, timeout=timeout)
        self._generator: Generator | None = None

    def at(self, seed: int) -> Generator:
        if self._generator is None:
            self._generator = self._make(seed)
        self._generator.reseed(seed)
        return self._generator

    def close(self) -> None:
        if self._generator:
            self._generator.close()


@dataclass(frozen=True)
class Measurer:
    condition: Condition
    stages: Sequence[Sequence[Measure]]
    """Those that need only the chunk, then those that need a preview of its every column."""
    checks_bounds: bool
    """Whether the search relies on the profile's bounds, so that each chunk must keep them."""

    @property
    def measures(self) -> list[Measure]:
        return [measure for stage in self.stages for measure in stage]

    def __call__(
        self,
        seed: int,
        places: Sequence[Coordinates],
        total: int,
        known: Values,
        evaluator: Evaluator,
    ) -> NDArray[np.float64] | None:
        """[chunk, measure] for some of an area's `total` chunks; None if they rule the area out."""
        generator, values = evaluator.at(seed), dict(known)
        figures: dict[Measure, list[float]] = {measure: [] for measure in self.measures}
        for place in places:
            land = _Land(generator, *place, self.checks_bounds)
            for stage in self.stages:
                for measure in stage:
                    figures[measure].append(land.measure(measure))
                    so_far = Range.exactly(np.array(figures[measure]))
                    values[measure] = measure.of_area(so_far, total)
                if not self.condition.may_hold(values):
                    return None
        return np.array(list(figures.values())).T


class _Land:
    """One chunk's place. The chunk and the preview are each made only if a measure needs it."""

    def __init__(self, generator: Generator, x: int, y: int, checks_bounds: bool) -> None:
        self._generator, self._x, self._y, self._checks_bounds = generator, x, y, checks_bounds
        self._columns: dict[Column, Range] = {}

    def measure(self, measure: Measure) -> float:
        if isinstance(measure.subject, str):
            return float(_count(self._chunk, measure.subject))
        return float(measure.of_chunks(evaluate(measure.subject, self._column).low))

    def _column(self, column: Column) -> Range:
        if column not in self._columns:
            values = read_column(self._layer(column.layer), column)
            self._columns[column] = Range.exactly(values.ravel())
        return self._columns[column]

    def _layer(self, name: str) -> Layer:
        if name in self._generator.profile.spec.layout.layers:
            return Layer(self._chunk.layer(name), self._chunk.layers[name].categories)
        if name in ("height", "ground"):
            return Layer(self._chunk.layer(name))
        if name == "water_depth":
            return Layer(surface_of(self._chunk).water_depth)
        if name == BLOCK:
            return Layer(surface_of(self._chunk).ids, self._chunk.palette)
        return self._preview.layers[name]

    @cached_property
    def _chunk(self) -> Chunk:
        chunk = self._generator.chunk(self._x, self._y)
        if self._checks_bounds:
            with suppress(GuestFault):  # A preview that fails has ruled nothing out.
                check_bounds(self._generator, chunk)
        return chunk

    @cached_property
    def _preview(self) -> Preview:
        size = self._generator.profile.chunk_size
        return self._generator.preview(self._x * size, self._y * size, 1, size)


def read_column(layer: Layer, column: Column) -> NDArray[Any]:
    if column.category is None:
        return layer.values
    kinds = layer.categories.kinds if layer.categories else ()
    return np.isin(layer.values, [kind.id for kind in kinds if kind.name == column.category])


def _count(chunk: Chunk, thing: str) -> int:
    if thing in chunk.fixed_groups:
        return len(chunk.fixed_groups[thing])
    return sum(
        thing == entity.group
        or any(key.endswith("_name") and name == thing for key, name in entity.fields.items())
        for entity in chunk.entities
        if chunk.covers(entity.position)  # A chunk may list those of its whole region.
    )
