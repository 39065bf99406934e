"""Measures of rivers and valleys that look only at finished columns. The tests use them too."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tgen.neural.mountains.filters import around, blur, lowest
from tgen.terrain import Chunk
from tgen.terrain.blocks import is_solid, is_water, spread
from tgen.terrain.surface import surface_of

Map = NDArray[Any]
Rows = Sequence[Sequence[Chunk]]

_NEIGHBOURS = [(-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1)]
_LAKE_REACH = 6
"""Level water that holds a square of 13 columns is a lake. No river is as wide."""


def levels(rows: Rows) -> Map:
    """z just above the highest water that lies on each column's ground, or NaN."""

    def of(chunk: Chunk) -> Map:
        column = np.arange(chunk.size**2).repeat(chunk.count.ravel())
        z = spread(chunk.bottom.ravel(), chunk.count.ravel())
        wet = is_water(chunk.blocks[:, 3], z, chunk.type_palette, chunk.sea_level)
        wet &= z >= chunk.ground.ravel()[column]
        depth = surface_of(chunk).water_depth
        level = np.where(depth > 0, chunk.height + depth, np.nan)
        np.fmax.at(level.ravel(), column[wet], z[wet] + 1)
        return level

    return np.block([[of(chunk) for chunk in row] for row in rows])


class Network(NamedTuple):
    """Counts of columns along the middle of the new water that is no lake."""

    length: int
    reaching: int
    """With a way through water that never rises, to a lake, older water or the edge."""
    uphill: int
    """With a way there, but none that does not rise."""
    streams: Counter[int]
    """How many there are of each of Strahler's orders."""


def network(level: Map, old_level: Map) -> Network:
    is_wet, is_old = ~np.isnan(level), ~np.isnan(old_level)
    filled = np.where(is_wet, level, -1e9)
    is_even = around(lowest, filled, _LAKE_REACH) == -around(lowest, -filled, _LAKE_REACH)
    is_lake = ~around(lowest, ~(is_even & is_wet), _LAKE_REACH)
    is_edge = np.pad(np.zeros(np.subtract(level.shape, 2), bool), 1, constant_values=True)
    ends = is_wet & (is_lake | is_old | is_edge)
    middles = _thinned(is_wet & ~is_old)
    river = middles & ~is_lake
    downhill, at_all = reached(level, ends), reached(0 * level, ends)
    reaching, uphill = int((river & downhill).sum()), int((river & at_all & ~downhill).sum())
    return Network(int(river.sum()), reaching, uphill, _orders(middles, level, is_lake))


def bifurcation_ratio(streams: Counter[int]) -> float:
    """Horton's: from a line through the logarithms of the counts, weighted by them."""
    orders = sorted(streams)
    counts = np.array([streams[order] for order in orders])
    return float(np.exp(-np.polyfit(orders, np.log(counts), 1, w=np.sqrt(counts))[0]))


def leaks(rows: Rows, level: Map, old_level: Map) -> int:
    """Blocks of new water with air beside them, unless that air is over lower water."""
    size, found = rows[0][0].size, 0
    ground = np.block([[chunk.ground for chunk in row] for row in rows])
    y, x = np.nonzero(~np.isnan(level) & np.isnan(old_level))
    depth = (level[y, x] - ground[y, x]).astype(int)
    z, y, x = spread(ground[y, x], depth), y.repeat(depth), x.repeat(depth)
    y, x = (
        np.concatenate([at + n[axis] for n in _NEIGHBOURS[::2]]) for axis, at in enumerate((y, x))
    )
    z = np.tile(z, 4)
    for j, i in np.ndindex(len(rows), len(rows[0])):
        chunk, here = rows[j][i], (y // size == j) & (x // size == i)
        at, its_z = (y[here] % size, x[here] % size), z[here]
        up = its_z - chunk.bottom[at]
        types = chunk.blocks[(chunk.start[at] + up).clip(0, len(chunk.blocks) - 1), 3]
        is_held = (up < 0) | ((up < chunk.count[at]) & is_solid(types, chunk.type_palette))
        is_over_water = ~np.isnan(level[y[here], x[here]]) & (its_z >= chunk.ground[at])
        found += int((~is_held & ~is_over_water).sum())
    return found


def valley_gaps(transects: Iterable[Map]) -> Map:
    """Between the valleys that lines of heights cross, each gap over the mean of its line.

    A valley is a dip at least a quarter as deep as the line's heights spread about their trend.
    """
    gaps = []
    for line in transects:
        trend = np.convolve(
            np.pad(line, 64, "reflect", reflect_type="odd"), np.hanning(129), "valid"
        )
        wave = np.convolve(line - trend / np.hanning(129).sum(), np.hanning(9) / 4, "same")
        least, bottoms, best, sign = 0.5 * wave.std(), [], 0, 1
        for at, height in enumerate(wave):
            if sign * height < sign * wave[best]:
                best = at
            elif sign * (height - wave[best]) > least:
                bottoms += [best] * (sign > 0)
                best, sign = at, -sign
        if len(bottoms) > 3:
            gaps.append(np.diff(bottoms) / np.diff(bottoms).mean())
    return np.concatenate(gaps)


def reached(level: Map, ends: Map) -> Map:
    """From `ends`, through water that is no lower than where it was entered from."""
    width, flat = level.shape[1] + 2, np.pad(level, 1, constant_values=np.nan).ravel()
    found = np.pad(ends, 1).ravel()
    front = np.flatnonzero(found)
    while len(front):
        beside = front[:, None] + (-width, -1, 1, width)
        front = np.unique(beside[(flat[beside] >= flat[front, None]) & ~found[beside]])
        found[front] = True
    return found.reshape(-1, width)[1:-1, 1:-1]


def _thinned(shape: Map) -> Map:
    """Its middle lines, one column wide, by Zhang and Suen's rules."""
    width, flat = shape.shape[1] + 2, np.pad(shape, 1).ravel()
    steps, before = [dy * width + dx for dy, dx in _NEIGHBOURS], -1
    while before != (before := int(flat.sum())):
        for turn in (0, 4):
            at = np.flatnonzero(flat)
            ring = np.roll(flat[at[:, None] + steps], turn, axis=1)
            count, rises = ring.sum(axis=1), (ring > np.roll(ring, 1, axis=1)).sum(axis=1)
            is_open = ~(ring[:, 2] & ring[:, 4] & (ring[:, 0] | ring[:, 6]))
            flat[at[(count >= 3) & (count <= 6) & (rises == 1) & is_open]] = False
    return flat.reshape(-1, width)[1:-1, 1:-1]


def _orders(middles: Map, level: Map, is_lake: Map, shortest: int = 10) -> Counter[int]:
    """Each network is a tree from its lowest end. A shorter branch is a bulge in the bank."""
    left = set(zip(*(each.tolist() for each in np.nonzero(middles)), strict=True))
    is_tip = around(blur, middles.astype(np.float32), 1) < 0.4
    streams = Counter[int]()
    for root in sorted(left, key=lambda at: (level[at], not is_tip[at], at)):
        if root not in left:
            continue
        left.remove(root)
        tree, parents = [root], [-1]
        for number, (y, x) in enumerate(tree):
            for place in [p for dy, dx in _NEIGHBOURS if (p := (y + dy, x + dx)) in left]:
                left.remove(place)
                tree.append(place)
                parents.append(number)
        own = Counter[int]()
        joining: list[list[tuple[int, int]]] = [[] for _ in range(len(tree) + 1)]
        for number in reversed(range(len(tree))):
            length = max((n for _, n in joining[number]), default=0) + (not is_lake[tree[number]])
            orders = sorted(order for order, n in joining[number] if n >= shortest) or [1]
            order = orders[-1] + (orders[-2:-1] == orders[-1:])
            own.update(orders if order > orders[-1] else orders[:-1])
            joining[parents[number]].append((order, length))
        if own.total():  # A lone stream makes no basin.
            streams.update(own + Counter([joining[-1][0][0]]))
    return streams
