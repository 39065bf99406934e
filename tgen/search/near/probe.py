"""Looking outwards for the nearest of something, no further than is needed.

The land is a heap of boxes, the nearest first. A box is halved until it is one square of the
survey, so the top of the heap is the least that the distance can still be, and the nearest thing
seen so far is the most. A step that is interrupted changes nothing.
"""

import heapq
import math
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tgen import limits
from tgen.search.measures import Columns, End, Point, Thing
from tgen.search.near.survey import Points, Survey
from tgen.search.ranges import FAR, Range
from tgen.terrain.lattice import blocks_of
from tgen.terrain.rings import Bounds

_REACH = limits.DISTANCE_BLOCKS
_PAIRS_AT_ONCE = 1 << 20


class Pair(NamedTuple):
    squared: int
    start: Point
    end: Point


class _Stage(IntEnum):
    READ = 0
    SAMPLE = 1
    """The bounds may rule out most of a large square."""
    START = 2
    """A chunk of the area, whose columns are measured from."""


class _Box(NamedTuple):
    squared: int
    stage: _Stage
    blocks: Bounds
    around: Bounds
    """The box round what is measured from."""
    chunk: Bounds
    """The chunk in which that lies, if it is columns."""

    def part(self, blocks: Bounds) -> "_Box":
        across, down = _gaps(blocks, self.around)
        return _Box(across**2 + down**2, self.stage, blocks, self.around, self.chunk)


class Probe:
    """From a block, or from the columns that pass a test in some `chunks`, to the nearest `end`.

    With `to_another`, the start is itself such a thing, and does not count. `likely_reach` is how
    far it will probably have to look: a square of the preview is then read only so far at first.
    """

    def __init__(
        self,
        start: Point | Columns,
        end: End,
        chunks: Sequence[Bounds] = (),
        *,
        to_another: bool = False,
        likely_reach: float | None = None,
    ) -> None:
        self._start, self.end, self._to_another = start, end, to_another
        self._likely_reach = likely_reach
        self.nearest: Pair | None = None
        self.origin = None if isinstance(start, Columns) else start
        """A block that it measures from, once one is found."""
        self.things: list[Pair] = []
        """Every one seen so far."""
        own = chunks if isinstance(start, Columns) else [(*start, *start)]
        self._heap = sorted(_Box(0, _Stage.START, box, box, box) for box in own)

    @property
    def searched(self) -> float:
        """Nothing nearer than this is still unseen."""
        return math.sqrt(self._heap[0].squared) if self._heap else FAR

    @property
    def range(self) -> Range:
        most = math.sqrt(self.nearest.squared) if self.nearest else FAR
        return Range(min(self.searched, most), most)

    @property
    def is_settled(self) -> bool:
        low, high = self.range
        return bool(low == high)

    def step(self, survey: Survey) -> None:
        """Read one more square, or take one more box apart."""
        survey.begin_step()
        box = self._heap[0]
        work = {_Stage.READ: self._read, _Stage.SAMPLE: self._sample, _Stage.START: self._begin}
        parts = work[box.stage](box, survey)
        heapq.heappop(self._heap)
        while True:
            for part in parts:
                if part.squared <= _REACH**2:
                    heapq.heappush(self._heap, part)
            if not self._heap:
                return
            side = survey.method.side(self.end, to_sample=self._heap[0].stage == _Stage.SAMPLE)
            if not (parts := _halves(self._heap[0], side)):
                return
            heapq.heappop(self._heap)

    def _begin(self, box: _Box, survey: Survey) -> list[_Box]:
        around = box.blocks
        if isinstance(self._start, Columns):
            assert isinstance(self.end, Columns)
            if not len(survey.possible(self._start, box.chunk)):
                return []
            if not len(outline := survey.outline(self._start, box.chunk)):
                return []
            if len(both := survey.overlap(self._start, self.end, box.chunk)):
                self._note(_closest(both[:1], both[:1]))
            (x0, y0), (x1, y1) = outline.min(axis=0).tolist(), outline.max(axis=0).tolist()
            around, (x, y) = (x0, y0, x1, y1), outline[len(outline) // 2].tolist()
            self.origin = self.origin or (x, y)
        stage = _Stage.SAMPLE if survey.method.is_bounded(self.end) else _Stage.READ
        world = _Box(0, stage, survey.world, around, box.chunk)
        near, rest = self._cut(world)
        return [world.part(near), *rest]

    def _cut(self, box: _Box) -> tuple[Bounds, list[_Box]]:
        """What is worth taking of the preview now, and what is left for later."""
        is_preview = isinstance(self.end, Columns) and not self.end.in_chunks
        if self._likely_reach and (is_preview or box.stage == _Stage.SAMPLE):
            squared = min(self._likely_reach, self.range.high) ** 2
            if box.squared <= squared:
                near, rest = _cut_to_circle(box.blocks, box.around, math.ceil(squared))
                return near, [box.part(each) for each in rest]
        return box.blocks, []

    def _sample(self, box: _Box, survey: Survey) -> list[_Box]:
        blocks, parts = self._cut(box)
        squares, box = survey.possible(self.end, blocks), box._replace(stage=_Stage.READ)
        around = np.array(box.around)
        gaps = np.maximum(np.maximum(squares[:, :2] - around[2:], around[:2] - squares[:, 2:]), 0)
        side, is_chunk = survey.method.side(self.end), self.end.in_chunks
        cells = (squares[:, :2] - ((0, 0) if is_chunk else blocks[:2])) // side
        for i, j in set(map(tuple, cells.tolist())):
            own = (cells[:, 0] == i) & (cells[:, 1] == j)
            (x0, y0), (x1, y1) = squares[own, :2].min(0).tolist(), squares[own, 2:].max(0).tolist()
            wanted = blocks_of((i, j, i, j), side) if is_chunk else (x0, y0, x1, y1)
            parts.append(box._replace(squared=int(_squared(gaps[own]).min()), blocks=wanted))
        return parts

    def _read(self, box: _Box, survey: Survey) -> list[_Box]:
        blocks, rest = self._cut(box)
        if len(points := survey.points(self.end, blocks)):
            self._measure_to(points, box, survey)
        return rest

    def _measure_to(self, points: Points, box: _Box, survey: Survey) -> None:
        if isinstance(self._start, Columns):
            self._note(_closest(survey.outline(self._start, box.chunk), points))
        elif isinstance(self.end, Thing):
            ends = [(x, y) for x, y in points.tolist()]
            if self._to_another and self._start in ends:
                ends.remove(self._start)
            pairs = [pair_of(self._start, end) for end in ends]
            self.things += pairs
            self._note(*pairs)
        else:
            self._note(_closest(np.array([self._start]), points))

    def _note(self, *pairs: Pair) -> None:
        near = (pair for pair in (self.nearest, *pairs) if pair and pair.squared <= _REACH**2)
        self.nearest = min(near, default=None)


def pair_of(start: Point, end: Point) -> Pair:
    return Pair((start[0] - end[0]) ** 2 + (start[1] - end[1]) ** 2, start, end)


def _halves(box: _Box, side: int) -> list[_Box]:
    """Cut where two squares meet. None of a box that is no larger than one."""
    x0, y0, x1, y1 = box.blocks
    if box.stage == _Stage.START or max(x1 - x0, y1 - y0) < side:
        return []
    if x1 - x0 >= y1 - y0:
        cut = (x0 // side + x1 // side + 1) // 2 * side
        halves = (x0, y0, cut - 1, y1), (cut, y0, x1, y1)
    else:
        cut = (y0 // side + y1 // side + 1) // 2 * side
        halves = (x0, y0, x1, cut - 1), (x0, cut, x1, y1)
    return [box.part(half) for half in halves]


def _cut_to_circle(box: Bounds, centre: Bounds, squared: int) -> tuple[Bounds, list[Bounds]]:
    """The least box round what a circle covers of `box`, and the boxes that are left over."""
    (x0, y0, x1, y1), (x, y, _, _), (across, down) = box, centre, _gaps(box, centre)
    wide, tall = math.isqrt(squared - down**2), math.isqrt(squared - across**2)
    left, top, right, bottom = (
        max(x0, x - wide),
        max(y0, y - tall),
        min(x1, x + wide),
        min(y1, y + tall),
    )
    rest = [
        (x0, y0, x1, top - 1),
        (x0, bottom + 1, x1, y1),
        (x0, top, left - 1, bottom),
        (right + 1, top, x1, bottom),
    ]
    return (left, top, right, bottom), [b for b in rest if b[0] <= b[2] and b[1] <= b[3]]


def _gaps(a: Bounds, b: Bounds) -> tuple[int, int]:
    return max(a[0] - b[2], b[0] - a[2], 0), max(a[1] - b[3], b[1] - a[3], 0)


def _squared(offsets: NDArray[np.int64]) -> NDArray[np.int64]:
    squared: NDArray[np.int64] = (offsets**2).sum(axis=-1)
    return squared


def _closest(starts: Points, ends: Points) -> Pair:
    """In each row of `ends`, only the two on either side of a start can be its nearest."""
    corner = np.minimum(starts.min(axis=0), ends.min(axis=0))
    width = max(starts[:, 0].max(), ends[:, 0].max()) - corner[0] + 1
    xs, ys = (ends - corner).T
    keys, rows = ys * width + xs, ys[np.r_[True, ys[1:] != ys[:-1]]] * width
    pairs = []
    for some in np.array_split(starts, len(starts) * len(rows) // _PAIRS_AT_ONCE + 1):
        after = np.searchsorted(keys, rows + (some[:, :1] - corner[0]))  # [start, row]
        near = np.hstack([after - 1, after]).clip(0, len(ends) - 1)
        n, m = np.unravel_index(_squared(ends[near] - some[:, None]).argmin(), near.shape)
        (x0, y0), (x1, y1) = some[n].tolist(), ends[near[n, m]].tolist()
        pairs.append(pair_of((x0, y0), (x1, y1)))
    return min(pairs)
