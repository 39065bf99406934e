"""The faces that can be seen: solid against water or air, and water against air."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tgen.formats.voxels.runs import (
    MATTER_SHIFT,
    Z_BITS,
    Z_MASK,
    Keys,
    Paints,
    Runs,
    run_starts,
)
from tgen.terrain.blocks import spread

X, Y, Z = 0, 1, 2


@dataclass(frozen=True)
class Faces:
    """Stacks of cells, each of one paint, that all show the same side."""

    axis: int
    positive: bool
    """Whether they face towards higher coordinates."""
    keys: Keys
    heights: Keys
    paints: Paints


def visible_faces(runs: Runs) -> Iterator[Faces]:
    """The chunk's own faces in each of the six directions, its underside included."""
    # Matter changes far less often than colour, so the faces are found first and painted after.
    matter = (runs.paints >> MATTER_SHIFT).astype(np.int8)
    index = np.flatnonzero(run_starts(runs.keys, matter))
    keys, matter = runs.keys[index], matter[index]

    # A column's first run follows the last one's sky, so its underside shows, as it should.
    change = np.diff(matter, prepend=np.int8(0)) * runs.inside(keys)
    tops, undersides = index[(change < 0) & (keys & Z_MASK > 0)], index[change > 0]
    yield Faces(Z, True, runs.keys[tops] - 1, np.ones_like(tops), runs.paints[tops - 1])
    yield Faces(Z, False, runs.keys[undersides], np.ones_like(undersides), runs.paints[undersides])

    for axis, step in ((X, 1 << Z_BITS), (Y, runs.row_step)):
        # Lay each column over the next one: between two breaks, neither changes its matter.
        breaks = np.concatenate((keys, keys - step))
        order = np.argsort(breaks, kind="stable")
        breaks = breaks[order]
        steps = np.diff(matter, prepend=np.int8(0))
        denser_by = np.cumsum(np.concatenate((steps, -steps))[order], dtype=np.int8)[:-1]
        at = np.flatnonzero((denser_by != 0) & (breaks[1:] > breaks[:-1]) & (breaks[:-1] >= 0))
        here = denser_by[at] > 0
        for positive, chosen, shift in ((True, at[here], 0), (False, at[~here], step)):
            chosen = chosen[runs.inside(breaks[chosen] + shift)]
            stacks = _paint(runs, breaks[chosen] + shift, breaks[chosen + 1] + shift)
            yield Faces(axis, positive, *stacks)


def _paint(runs: Runs, starts: Keys, ends: Keys) -> tuple[Keys, Keys, Paints]:
    """Cut stacks of cells wherever their paint changes."""
    first = np.searchsorted(runs.keys, starts, side="right") - 1
    pieces = np.searchsorted(runs.keys, ends) - first
    run = spread(first, pieces)
    low = np.maximum(runs.keys[run], np.repeat(starts, pieces))
    high = np.minimum(runs.keys[run + 1], np.repeat(ends, pieces))
    return low, high - low, runs.paints[run]
