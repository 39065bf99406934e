"""What a search does in a worker: estimate measures from a preview, or take them exactly."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgen.emulator import EngineName
from tgen.generator import Generator, Profile
from tgen.search.measures import Column, Measure, Values, evaluate
from tgen.search.ranges import UNKNOWN, Range
from tgen.search.vocabulary import BLOCK
from tgen.terrain import Chunk
from tgen.terrain.areas import Coordinates
from tgen.terrain.entities import FIXED_GROUPS
from tgen.terrain.layers import Layer
from tgen.terrain.preview import Preview
from tgen.terrain.surface import surface_of

TOLERANCE = 2
"""Blocks by which a preview's ground may be off."""
CANOPY = 8
TALLEST_TREE = 32
"""What plants and buildings, which no preview has, may add to most columns and to the highest."""


class Scout:
    """A worker's one machine for all the seeds of a search. It boots when it is first asked."""

    def __init__(self, profile: Profile, engine: EngineName, timeout: float) -> None:
        self._make = partial(Generator, profile, engine=engine, timeout=timeout, any_seed=True)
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
class Sift:
    """Estimates for chunks that lie close together, from one preview of the box round them."""

    measures: Sequence[Measure]
    samples: int
    """Along a chunk's side, which it divides."""
    has_plants: bool

    def __call__(self, seed: int, places: NDArray[np.int64], scout: Scout) -> Values:
        """`places` is [chunk, 2], and each range that it gives is [chunk]."""
        generator, side = scout.at(seed), self.samples
        size = generator.profile.chunk_size
        corner, step = places.min(axis=0), size // side
        (left, top), (i, j) = (corner * size).tolist(), (places - corner).T
        wide, high = int(i.max()) + 1, int(j.max()) + 1

        @cache
        def preview() -> Preview:
            x, y = left + step // 2, top + step // 2
            return generator.preview(x, y, step, wide * side, high * side)

        @cache
        def landmarks() -> Counter[tuple[str, int, int]]:
            found = generator.landmarks(left, top, wide * size, high * size)
            return Counter((each.name, each.x // size, each.y // size) for each in found)

        def by_chunk(cells: NDArray[Any]) -> NDArray[Any]:
            return cells.reshape(high, side, wide, side)[j, :, i].reshape(len(places), -1)

        values: Values = {}
        for measure in self.measures:
            if isinstance(thing := measure.subject, str):
                counts = [landmarks()[thing, x, y] for x, y in places.tolist()]
                values[measure] = Range.exactly(np.array(counts, float))
            else:
                cells = evaluate(thing, partial(self._cells, preview(), measure))
                shape = preview().ground.shape
                cells = cells.map(partial(np.broadcast_to, shape=shape)).map(by_chunk)
                values[measure] = _estimate(measure, cells)
        return values

    def _cells(self, preview: Preview, measure: Measure, column: Column) -> Range:
        if column.layer in preview.layers:
            return Range.exactly(_read(preview.layers[column.layer], column))
        if column.layer == "water_depth":
            depth = preview.water_depth
            return Range(np.maximum(depth - TOLERANCE, 0), depth + TOLERANCE * (depth > 0))
        if column.layer not in ("height", "ground"):
            return UNKNOWN
        high = preview.ground + TOLERANCE
        if column.layer == "height" and self.has_plants:
            high += (TALLEST_TREE if measure.kind == "max" else CANOPY) * (preview.water_depth == 0)
        return Range(preview.ground - TOLERANCE, high)


def _estimate(measure: Measure, cells: Range) -> Range:
    """Where real chunks have the last word, it allows for what lies between the samples."""
    low, high = cells.map(measure.of_chunks)
    if not measure.in_chunks:
        return Range(low, high)
    if measure.kind == "share":
        below, above = (2 * np.sqrt(p * (1 - p) / cells.low.shape[1]) for p in (low, high))
        return Range(low - below, high + above)
    relief = np.nan_to_num(np.ptp(cells.low.astype(float), axis=1)) / 4
    return Range(low - relief * (measure.kind == "min"), high + relief * (measure.kind == "max"))


def take_measures(
    measures: Sequence[Measure], seed: int, places: Sequence[Coordinates], scout: Scout
) -> NDArray[np.float64]:
    """[chunk, measure], from every column of each."""
    generator = scout.at(seed)
    return np.array([_measure_chunk(measures, generator, *place) for place in places])


def _measure_chunk(
    measures: Sequence[Measure], generator: Generator, x: int, y: int
) -> list[float]:
    size = generator.profile.chunk_size
    chunk = cache(partial(generator.chunk, x, y))
    preview = cache(partial(generator.preview, x * size, y * size, 1, size))

    @cache
    def columns(column: Column) -> Range:
        name = column.layer
        if name in generator.profile.spec.layout.layers:
            layer = Layer(chunk().layer(name), chunk().layers[name].categories)
        elif name in ("height", "ground"):
            layer = Layer(chunk().layer(name))
        elif name == "water_depth":
            layer = Layer(surface_of(chunk()).water_depth)
        elif name == BLOCK:
            layer = Layer(surface_of(chunk()).ids, chunk().palette)
        else:
            layer = preview().layers[name]
        return Range.exactly(_read(layer, column).ravel())

    return [
        _count(chunk(), each.subject)
        if isinstance(each.subject, str)
        else float(each.of_chunks(evaluate(each.subject, columns).low))
        for each in measures
    ]


def _read(layer: Layer, column: Column) -> NDArray[Any]:
    if column.category is None:
        return layer.values
    kinds = layer.categories.kinds if layer.categories else ()
    return np.isin(layer.values, [kind.id for kind in kinds if kind.name == column.category])


def _count(chunk: Chunk, thing: str) -> int:
    if thing in FIXED_GROUPS:
        return len(getattr(chunk, thing))
    return sum(
        thing == entity.group
        or any(key.endswith("_name") and name == thing for key, name in entity.fields.items())
        for entity in chunk.entities
        if chunk.covers(entity.position)  # A chunk may list those of its whole region.
    )
