"""Walking a box of chunks outwards from a centre, without ever listing it."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Coordinates = tuple[int, int]
CoordinateArray = NDArray[np.int64]
"""[n, 2]: the x and y of chunks."""
Bounds = tuple[int, int, int, int]
"""x0, y0, x1, y1, all inclusive."""

_BATCH = 4096
"""About how many chunks a ring may hold, until it crosses many rows."""
_CHUNKS_A_ROW = 8


def outwards(box: Bounds, centre: Coordinates, reach: int | None = None) -> Iterator[Coordinates]:
    """The chunks of `box`, nearest first, one thin ring at a time.

    A centre may lie between chunks, so it is doubled, and so are distances before they are
    squared. `reach` is the last such squared distance to give.
    """
    x0, y0, x1, y1 = box
    if y1 - y0 > x1 - x0:
        # A ring costs a step for each row, so a tall box is walked on its side.
        yield from ((x, y) for y, x in outwards((y0, x0, y1, x1), centre[::-1], reach))
        return

    def distance(x: int, y: int) -> int:
        return (2 * x - centre[0]) ** 2 + (2 * y - centre[1]) ** 2

    furthest = max(distance(x, y) for x in (x0, x1) for y in (y0, y1))
    last = furthest if reach is None else min(reach, furthest)
    inner, width = distance(*nearest((centre[0] // 2, centre[1] // 2), box)), 64
    while inner <= last:
        outer = min(inner + width, last + 1)
        ring = sorted((distance(x, y), y, x) for x, y in _ring(box, centre, inner, outer))
        yield from ((x, y) for _, y, x in ring)
        inner = outer
        # Or a large area would spend most of its time on rows that give nothing.
        batch = max(_BATCH, _CHUNKS_A_ROW * min(y1 - y0, math.isqrt(outer)))
        if len(ring) < batch // 4:
            width *= 2
        elif len(ring) > batch:
            width = max(1, width // 2)


def _ring(box: Bounds, centre: Coordinates, inner: int, outer: int) -> Iterator[Coordinates]:
    """The chunks of `box` with inner <= distance < outer, in the units of `outwards`."""
    x0, y0, x1, y1 = box

    def closer_than(limit: int, middle: int, low: int, high: int) -> range:
        if limit <= 0:
            return range(0)
        half = math.isqrt(limit - 1)
        return range(max(low, (middle - half + 1) // 2), min(high, (middle + half) // 2) + 1)

    for y in closer_than(outer, centre[1], y0, y1):
        used = (2 * y - centre[1]) ** 2
        disc = closer_than(outer - used, centre[0], x0, x1)
        hole = closer_than(inner - used, centre[0], x0, x1)
        for span in (
            (range(disc.start, hole.start), range(hole.stop, disc.stop)) if hole else [disc]
        ):
            yield from ((x, y) for x in span)


def nearest(chunk: Coordinates, box: Bounds) -> Coordinates:
    return min(max(chunk[0], box[0]), box[2]), min(max(chunk[1], box[1]), box[3])
