"""Where things lie in one seed's world, read in a worker one square at a time."""

import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgen.emulator import GuestFault
from tgen.generator import Generator
from tgen.generator.verify.preview_bounds import check_near
from tgen.profile.schema.preview import PreviewBounds
from tgen.search.evaluator import Evaluator
from tgen.search.land import Land, Reading, read_column
from tgen.search.measures import Column, Columns, End, Thing, evaluate, layers_of, leaves
from tgen.search.ranges import Range
from tgen.search.sampling import proven
from tgen.terrain.lattice import Lattice, blocks_of
from tgen.terrain.preview import Preview
from tgen.terrain.rings import Bounds, Coordinates

Points = NDArray[np.int64]
"""[n, 2]: the x and y of blocks, by y and then x."""

_LANDMARK_SIDE = 1024
_PREVIEW_SIDE = 128
_SAMPLES_A_SIDE = 128
"""A call of the preview costs as much as thousands of its cells."""
_ESTIMATE_STEP = 8
_TURN_SECONDS = 2.0


class TurnOverError(Exception):
    """A task ends after a while, so that it can be cancelled and other work gets its turn."""


@dataclass(frozen=True)
class Method:
    """How one search surveys."""

    reading: Reading
    bounds: PreviewBounds | None
    """What spares it chunks: stated ones, or for an estimate likely ones."""
    near: Mapping[Column, Mapping[str, tuple[float, float]]]
    """The range that the preview's other layers keep near a column of that category."""
    guesses: bool
    ends: Sequence[End]

    def side(self, end: End, *, to_sample: bool = False) -> int:
        """Of the squares in which it is read or sampled, in blocks."""
        if to_sample and self.bounds:
            return _SAMPLES_A_SIDE * self.bounds.step(self.reading.size)
        if end.in_chunks:
            return self.reading.size
        return _LANDMARK_SIDE if isinstance(end, Thing) else _PREVIEW_SIDE * self.step(end)

    def step(self, end: End) -> int:
        is_sampled = self.guesses and isinstance(end, Columns) and not end.in_chunks
        return _ESTIMATE_STEP if is_sampled else 1

    def is_bounded(self, end: End) -> bool:
        if not self.bounds or isinstance(end, Thing):
            return False
        has_heights = bool(layers_of(end.test) & self.bounds.by_layer.keys())
        return has_heights or any(column in self.near for column in leaves(end.test))

    def cost(self, end: End) -> float:
        """Roughly, for each block of land."""
        if isinstance(end, Thing) and not end.in_chunks:
            return 0.001
        return (0.5 if self.is_bounded(end) else 1) / self.step(end) ** 2


class Survey:
    """One turn in a worker. It raises `TurnOverError` or `NeedsChunkError` to end that."""

    def __init__(
        self,
        method: Method,
        seed: int,
        processed: Mapping[Coordinates, bytes],
        evaluator: Evaluator,
    ) -> None:
        self.method, self._seed, self._processed = method, seed, processed
        self._evaluator, self._size = evaluator, method.reading.size
        self.world = blocks_of(evaluator.bounds(seed), self._size)
        self._ends: float | None = None

    def begin_step(self) -> None:
        """The first step of a turn is always taken, so that each turn gets further."""
        if self._ends is None:
            self._ends = time.monotonic() + _TURN_SECONDS
        elif time.monotonic() > self._ends:
            raise TurnOverError

    def points(self, end: End, box: Bounds) -> Points:
        """Those in a square of `method.side`, or landmarks in any box."""
        found = self._seen(end, box)
        return found if isinstance(end, Thing) else _points_of(found, box, self.method.step(end))

    def outline(self, end: Columns, box: Bounds) -> Points:
        """Of a chunk's passing columns, those that can be the nearest to any other column."""
        passing = np.pad(self._seen(end, box), 1)
        inner = passing[2:, 1:-1] & passing[:-2, 1:-1] & passing[1:-1, 2:] & passing[1:-1, :-2]
        return _points_of(passing[1:-1, 1:-1] & ~inner, box, self.method.step(end))

    def overlap(self, one: Columns, other: Columns, box: Bounds) -> Points:
        """The columns of a chunk that pass both tests."""
        steps = [self.method.step(end) for end in (one, other)]
        first, second = (
            self._seen(end, box)[:: max(steps) // step, :: max(steps) // step]
            for end, step in zip((one, other), steps, strict=True)
        )
        return _points_of(first & second, box, max(steps))

    def possible(self, end: End, box: Bounds) -> NDArray[np.int64]:
        """[n, 4]: the squares of a box that the bounds do not rule out."""
        bounds = self.method.bounds
        if not (bounds and isinstance(end, Columns) and self.method.is_bounded(end)):
            return np.array([box])
        step = bounds.step(self._size)
        cells = np.array(box) // step
        (x, y), (columns, rows) = (cells[:2] * step).tolist(), (cells[2:] - cells[:2] + 1).tolist()

        def bounded(preview: Preview, column: Column) -> Range:
            if column not in self.method.near:
                return proven(preview, bounds, column)
            ranges = self.method.near[column].items()
            values = ((preview.layers[name].values, ends) for name, ends in ranges)
            return Range(0, np.all([(a <= each) & (each <= b) for each, (a, b) in values], axis=0))

        def sample() -> NDArray[np.bool_]:
            try:
                preview = self._generator().preview(
                    x + step // 2, y + step // 2, step, columns, rows
                )
            except GuestFault:  # Bounds are only a short cut, so every column decides.
                return np.ones((rows, columns), np.bool_)
            return np.broadcast_to(
                evaluate(end.test, partial(bounded, preview)).high, (rows, columns)
            )

        corners = _points_of(self._kept((end, box, str(bounds)), sample), (x, y, x, y), step)
        return np.hstack([np.maximum(corners, box[:2]), np.minimum(corners + step - 1, box[2:])])

    def _seen(self, end: End, box: Bounds) -> NDArray[Any]:
        """The points of things, or [y, x] for columns."""
        read = self._from_chunk if end.in_chunks else self._from_preview
        return self._kept((end, box), partial(read, end, box))

    def _kept(self, name: Hashable, read: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        seen, key = (
            self._evaluator.seen,
            (self._seed, self.method.reading, self.method.guesses, name),
        )
        if (found := seen.get(key)) is None:
            found = seen[key] = read()
        return found

    def _from_preview(self, end: End, box: Bounds) -> NDArray[Any]:
        blocks = Lattice(box[0], box[1], 1, box[2] - box[0] + 1, box[3] - box[1] + 1)
        if isinstance(end, Thing):
            found = self._generator().landmarks(blocks.x, blocks.y, blocks.columns, blocks.rows)
            return _in_order([(each.x, each.y) for each in found if each.name == end.text])
        step = self.method.step(end)
        columns, rows = (-(-count // step) for count in (blocks.columns, blocks.rows))
        preview = self._generator().preview(blocks.x, blocks.y, step, columns, rows)
        if self.method.near:
            check_near(self._generator(), preview)
        layers = preview.layers
        passing: NDArray[Any] = evaluate(
            end.test, lambda column: Range.exactly(read_column(layers[column.layer], column))
        ).low
        return passing

    def _from_chunk(self, end: End, box: Bounds) -> NDArray[Any]:
        """While the chunk is at hand, it is read for the condition's other ends too."""
        place, reading = (box[0] // self._size, box[1] // self._size), self.method.reading
        land = Land(self._generator, place, reading, self._processed.get(place))

        def read(each: End) -> NDArray[Any]:
            if isinstance(each, Thing):
                return _in_order(land.things(each.text))
            return land.values(each.test)

        found = read(end)
        for other in self.method.ends:
            needs_preview = (
                isinstance(other, Columns) and layers_of(other.test) - reading.chunk_layers
            )
            if other != end and other.in_chunks and not needs_preview:
                self._kept((other, box), partial(read, other))
        return found

    def _generator(self) -> Generator:
        return self._evaluator.at(self._seed)


def _points_of(passing: NDArray[np.bool_], box: Bounds, step: int) -> Points:
    points: Points = np.argwhere(passing)[:, ::-1] * step + box[:2]
    return points


def _in_order(points: list[tuple[int, int]]) -> Points:
    return np.array(sorted(points, key=lambda point: point[::-1]), np.int64).reshape(-1, 2)
