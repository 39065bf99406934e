"""The array code under `mountains`, against the textbook's loops."""

import heapq

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from tgen.neural.mountains import filters
from tgen.neural.mountains.drainage import Streams, fill_pits, flood

SIDE = 24
AROUND = [(dy, dx) for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dy or dx]


@pytest.fixture
def maps():
    return np.random.default_rng(0).uniform(0, 50, (3, SIDE, SIDE)).astype(np.float32)


def priority_flood(heights, is_outlet, fall):
    done = np.pad(is_outlet[1:-1, 1:-1], 1, constant_values=True)
    level, front = heights.copy(), [(heights[y, x], y, x) for y, x in np.argwhere(done)]
    heapq.heapify(front)
    while front:
        here, y, x = heapq.heappop(front)
        for j, i in ((y + dy, x + dx) for dy, dx in AROUND):
            if 0 <= j < SIDE and 0 <= i < SIDE and not done[j, i]:
                done[j, i], level[j, i] = True, max(heights[j, i], here + fall)
                heapq.heappush(front, (level[j, i], j, i))
    return level


def downstream(heights, y, x):
    """The cells that a drop passes, this one first."""
    yield y, x
    if 0 < y < SIDE - 1 and 0 < x < SIDE - 1:
        slope, dy, dx = max(
            ((heights[y, x] - heights[y + dy, x + dx]) / np.hypot(dy, dx), dy, dx)
            for dy, dx in AROUND
        )
        if slope > 0:
            yield from downstream(heights, y + dy, x + dx)


@pytest.mark.parametrize("fall", [0, 0.25])
def test_a_flood_is_the_priority_flood(maps, fall):
    is_outlet = maps > 49.5
    level = flood(maps, is_outlet, np.full_like(maps, fall))
    assert (level > maps).mean() > 0.1
    for each, heights, outlets in zip(level, maps, is_outlet, strict=True):
        assert np.array_equal(each, priority_flood(heights, outlets, fall))


def test_streams_gather_rain_and_cut_their_way_down(maps):
    surface = flood(maps, maps < 0, np.full_like(maps, 0.01)) + maps * 1e-4
    drained, bed = np.zeros_like(maps), maps.copy()
    for n, y, x in np.ndindex(maps.shape):
        for steps, cell in enumerate(downstream(surface[n], y, x)):
            drained[n, *cell] += 1
            bed[n, *cell] = min(bed[n, *cell], maps[n, y, x] - 0.5 * steps)
    streams = Streams(surface, rounds=6)
    assert drained.max() > 50
    assert np.array_equal(streams.gather(np.ones_like(maps)), drained)
    assert np.allclose(streams.descend(maps, 0.5), bed, atol=1e-4)


def test_pits_are_filled_and_gullies_are_not():
    slope = np.indices((40, 40), np.float32)[1][None].copy()
    slope[0, 16] -= 3
    pitted = slope.copy()
    pitted[0, 22:24, 20:22] = 5
    expected = slope.copy()
    expected[0, 22:24, 20:22] = 19
    assert np.array_equal(fill_pits(pitted, 3, 9), expected[:, 12:-12, 12:-12])


@pytest.mark.parametrize("reach", [1, 3, 7])
def test_filters_are_their_windows(maps, reach):
    windows = sliding_window_view(maps, (2 * reach + 1,) * 2, axis=(1, 2))
    tent = np.bartlett(2 * reach + 3)[1:-1] / (reach + 1)
    assert np.array_equal(filters.highest(maps, reach), windows.max(axis=(3, 4)))
    assert np.array_equal(filters.lowest(maps, reach), windows.min(axis=(3, 4)))
    assert np.allclose(filters.blur(maps, reach), windows @ tent @ tent)


def test_a_plane_is_enlarged_in_its_place():
    y, x = np.indices((16, 16), np.float32)
    plane = (3 * x - y)[None]
    assert np.array_equal(filters.enlarge(filters.shrink(plane)), plane[:, 1:-1, 1:-1])
