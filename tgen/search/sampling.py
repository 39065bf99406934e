"""The prefilter's work in a worker: what the preview says of some chunks, without making them.

Its list of landmarks is complete, and so gives true counts. Its samples give a range for each other
measure: a proven one from the bounds that the profile states, or for an estimate a likely one.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgen.emulator import GuestFault
from tgen.generator import Generator
from tgen.profile.schema.preview import PreviewBounds
from tgen.search.evaluator import Evaluator
from tgen.search.land import read_column
from tgen.search.measures import Column, Condition, Measure, Point, Values, evaluate
from tgen.search.ranges import UNKNOWN, Range
from tgen.terrain.preview import Preview
from tgen.terrain.rings import CoordinateArray

TOLERANCE = 2
"""Blocks by which an estimate expects a preview's ground to be off."""
CANOPY = 8
TALLEST_TREE = 32
"""What it expects plants and buildings to add to most columns, and to the highest."""
_BLANK = np.array([*UNKNOWN, 0, 0])


@dataclass(frozen=True)
class PreviewSampler:
    """The chunks of one call should lie close together: the whole box round them is previewed."""

    condition: Condition
    counted: Sequence[Measure]
    """Counts of landmarks."""
    sampled: Sequence[Measure]
    samples: int
    """Along a chunk's side, which it divides."""
    bounds: PreviewBounds | None
    """None for an estimate."""
    has_plants: bool

    @property
    def measures(self) -> list[Measure]:
        return [*self.counted, *self.sampled]

    def each_of(
        self, seed: int, places: CoordinateArray, evaluator: Evaluator
    ) -> NDArray[np.float64]:
        """[measure, field, chunk]. The fields are low, high, and a landmark's x and y."""
        generator = evaluator.at(seed)
        table = np.empty((len(self.measures), 4, len(places)))
        table[:] = _BLANK[:, None]
        counts, samples = np.split(table, [len(self.counted)])
        if self.counted:
            counts[:] = self._counts(generator, places)
        kept = self.survivors(table)
        if self.sampled and len(kept):
            # Chunks that fill little of their box are cheaper one by one.
            is_sparse = 2 * len(kept) < np.prod(np.ptp(places[kept], axis=0) + 1)
            for some in kept[:, None] if is_sparse else [kept]:
                with self._sampling():
                    samples[:, :2, some] = self._samples(generator, places[some])
        return table

    def all_of(
        self, seed: int, patches: Sequence[CoordinateArray], evaluator: Evaluator
    ) -> NDArray[np.float64]:
        """[measure, field], for all of the patches' chunks together."""
        generator, total = evaluator.at(seed), sum(map(len, patches))
        table = np.tile(_BLANK, (len(self.measures), 1))
        counts, samples = np.split(table, [len(self.counted)])
        if self.counted:
            found = np.concatenate([self._counts(generator, each) for each in patches], axis=2)
            first = (found[:, 0] > 0).argmax(axis=1)
            counts[:, :2] = found[:, :2].sum(axis=2)
            counts[:, 2:] = found[np.arange(len(found)), 2:, first]
        if self.sampled and self.condition.may_hold(self.values(table)):
            with self._sampling():
                parts = np.concatenate([self._samples(generator, each) for each in patches], axis=2)
                rows = zip(self.sampled, parts, strict=True)
                samples[:, :2] = [measure.of_area(Range(*row), total) for measure, row in rows]
        return table

    def values(self, table: NDArray[np.float64]) -> Values:
        """From what `each_of` or `all_of` gave."""
        return {measure: Range(*row[:2]) for measure, row in zip(self.measures, table, strict=True)}

    def survivors(self, table: NDArray[np.float64]) -> NDArray[np.intp]:
        """The numbers of the chunks that a table of `each_of` does not rule out."""
        # Where only the order has these measures, one answer stands for every chunk.
        may_hold = self.condition.may_hold(self.values(table))
        return np.flatnonzero(np.broadcast_to(may_hold, table.shape[-1]))

    def spots(self, table: NDArray[np.float64]) -> dict[Measure, Point]:
        """Where one of each counted landmark stands, from the [measure, field] of some land."""
        rows = zip(self.counted, table.tolist(), strict=False)
        return {measure: (int(x), int(y)) for measure, (count, _, x, y) in rows if count}

    def _sampling(self) -> AbstractContextManager[None]:
        """Bounds are only a short cut, so where the preview fails the chunks decide."""
        return suppress(GuestFault) if self.bounds else nullcontext()

    def _counts(self, generator: Generator, places: CoordinateArray) -> NDArray[np.float64]:
        """[measure, field, chunk]."""
        size, corner = generator.profile.chunk_size, places.min(axis=0)
        box = np.concatenate([corner, places.max(axis=0) - corner + 1]) * size
        rows = {measure.subject: n for n, measure in enumerate(self.counted)}
        chunks = {(x, y): n for n, (x, y) in enumerate(places.tolist())}
        table = np.zeros((len(rows), 4, len(chunks)))
        for name, x, y, _ in generator.landmarks(*box.tolist()):
            if name in rows and (chunk := chunks.get((x // size, y // size))) is not None:
                table[rows[name], :2, chunk] += 1
                table[rows[name], 2:, chunk] = x, y
        return table

    def _samples(self, generator: Generator, places: CoordinateArray) -> NDArray[np.float64]:
        """[measure, low or high, chunk]."""
        size, side, corner = generator.profile.chunk_size, self.samples, places.min(axis=0)
        step, (i, j) = size // side, (places - corner).T
        wide, high = int(i.max()) + 1, int(j.max()) + 1
        x, y = (corner * size + step // 2).tolist()
        preview = generator.preview(x, y, step, wide * side, high * side)

        def by_chunk(end: Any) -> NDArray[Any]:
            cells: NDArray[Any] = np.broadcast_to(end, preview.ground.shape)
            return cells.reshape(high, side, wide, side)[j, :, i].reshape(len(places), -1)

        ranges = []
        for measure in self.sampled:
            assert not isinstance(measure.subject, str)
            if self.bounds:
                cells = evaluate(measure.subject, partial(proven, preview, self.bounds))
                ranges.append(cells.map(by_chunk).map(measure.of_chunks))
            else:
                cells = evaluate(measure.subject, partial(self._likely, preview, measure))
                ranges.append(_estimate(measure, cells.map(by_chunk)))
        return np.array(ranges)

    def _likely(self, preview: Preview, measure: Measure, column: Column) -> Range:
        if column.layer in preview.layers:
            return Range.exactly(read_column(preview.layers[column.layer], column))
        if column.layer == "water_depth":
            depth = preview.water_depth
            return Range(np.maximum(depth - TOLERANCE, 0), depth + TOLERANCE * (depth > 0))
        if column.layer not in ("height", "ground"):
            return UNKNOWN
        high = preview.ground + TOLERANCE
        if column.layer == "height" and self.has_plants:
            high += (TALLEST_TREE if measure.kind == "max" else CANOPY) * (preview.water_depth == 0)
        return Range(preview.ground - TOLERANCE, high)


def proven(preview: Preview, bounds: PreviewBounds, column: Column) -> Range:
    """What holds for every column of the square round each sample."""
    if column.layer not in bounds.by_layer:
        return UNKNOWN
    return Range(*(preview.ground + end for end in bounds.by_layer[column.layer]))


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
