"""The teacher: a stream-power erosion simulator, compiled with Numba.

The shipped weights imitate exactly this. A test pins its output; to change it is to retrain.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

Heights = NDArray[np.float32]

HALO = 64
"""Columns of context after which the edge of the map no longer shows in the result."""

ROUNDS = 40
MOVES = 2
RAIN = np.float32(1)
WATER_KEPT = np.float32(0.96)
CARVING = np.float32(0.07)
DEEPEST_CUT = np.float32(0.9)
TALUS = np.float32(1.2)
SLUMPING = np.float32(0.15)
DIFFUSION = np.float32(0.05)

_ZERO, _FOUR, _TINY = np.float32(0), np.float32(4), np.float32(1e-12)
# dy, dx and 1 / distance. The first four share a side with the cell.
_AROUND = tuple(
    (dy, dx, np.float32(1 / np.hypot(dy, dx)))
    for dy, dx in ((-1, 0), (0, -1), (0, 1), (1, 0), (-1, -1), (-1, 1), (1, -1), (1, 1))
)


def simulate(heights: Heights) -> Heights:
    """The change that erosion makes to `heights` [y, x]. Within HALO of the edge it is unsound."""
    before = np.asarray(heights, np.float32)
    before = before - np.rint(before.mean())  # small numbers keep their precision
    edged = np.pad(before, 1, mode="edge")
    rows = (edged[:-2] + 2 * edged[1:-1] + edged[2:]) / 4
    ground = (rows[:, :-2] + 2 * rows[:, 1:-1] + rows[:, 2:]) / 4

    spare = ground.copy()
    water = np.full_like(ground, RAIN)
    steepest, share, leaving = (np.zeros_like(ground) for _ in range(3))
    for _ in range(ROUNDS):
        _measure_slopes(ground, steepest, share)
        for _ in range(MOVES):
            np.multiply(water, share, out=leaving)
            _move_water(ground, leaving, water)
        _carve(ground, water, steepest)
        _slump(ground, spare)
        _diffuse(spare, ground)
    change: Heights = ground - before
    return change


@njit(error_model="numpy", nogil=True)
def _measure_slopes(ground: Heights, steepest: Heights, share: Heights) -> None:
    """Each cell's steepest way down, and 1 / the sum of its downward slopes squared."""
    for y in range(1, ground.shape[0] - 1):
        for x in range(1, ground.shape[1] - 1):
            most, total = _ZERO, _TINY
            for dy, dx, nearness in _AROUND:
                slope = max((ground[y, x] - ground[y + dy, x + dx]) * nearness, _ZERO)
                most = max(most, slope)
                total += slope * slope
            steepest[y, x] = most
            share[y, x] = WATER_KEPT / total


@njit(error_model="numpy", nogil=True)
def _move_water(ground: Heights, leaving: Heights, water: Heights) -> None:
    for y in range(1, ground.shape[0] - 1):
        for x in range(1, ground.shape[1] - 1):
            arriving = RAIN
            for dy, dx, nearness in _AROUND:
                slope = max((ground[y + dy, x + dx] - ground[y, x]) * nearness, _ZERO)
                arriving += leaving[y + dy, x + dx] * slope * slope
            water[y, x] = arriving


@njit(error_model="numpy", nogil=True)
def _carve(ground: Heights, water: Heights, steepest: Heights) -> None:
    for y in range(ground.shape[0]):
        for x in range(ground.shape[1]):
            ground[y, x] -= min(CARVING * np.sqrt(water[y, x]), DEEPEST_CUT) * steepest[y, x]


@njit(error_model="numpy", nogil=True)
def _slump(ground: Heights, result: Heights) -> None:
    """Slide what is steeper than TALUS onto the cell below it."""
    for y in range(1, ground.shape[0] - 1):
        for x in range(1, ground.shape[1] - 1):
            gain = _ZERO
            for dy, dx, _ in _AROUND[:4]:
                rise = ground[y + dy, x + dx] - ground[y, x]
                gain += rise - min(max(rise, -TALUS), TALUS)
            result[y, x] = ground[y, x] + SLUMPING * gain


@njit(error_model="numpy", nogil=True)
def _diffuse(ground: Heights, result: Heights) -> None:
    for y in range(1, ground.shape[0] - 1):
        for x in range(1, ground.shape[1] - 1):
            around = ground[y - 1, x] + ground[y, x - 1] + ground[y, x + 1] + ground[y + 1, x]
            result[y, x] = ground[y, x] + DIFFUSION * (around - _FOUR * ground[y, x])
