"""Where a world keeps its snow and its bare rock, learnt from the raw surface nearby."""

from tgen.neural.arrays import Array, Maps, cast, library
from tgen.neural.mountains.filters import around, blur, shrink

_REACH = 7
"""Cells of 8 columns."""
_SHIFT = 7
"""Blocks by which a line moves when one side of it has 6 times the columns of the other."""


def climate_lines(cells: Maps, heights: Array) -> tuple[Array, Array]:
    """The snow line and the line above which nothing grows, in cells of 8 as `heights` is."""
    mild, bare, snowy = (shrink(cast(cells[name], "float32")) for name in ("mild", "bare", "snowy"))
    return _line(mild + bare, snowy, heights), _line(mild, bare + snowy, heights)


def _line(below: Array, above: Array, heights: Array) -> Array:
    """Midway between the mean heights of two kinds of column, and far off where one is absent."""
    xp, prior = library(heights), around(blur, heights, _REACH) * 0.02
    lows, highs = around(blur, below, _REACH), around(blur, above, _REACH)
    low = (around(blur, below * heights, _REACH) + prior) / (lows + 0.02)
    high = (around(blur, above * heights, _REACH) + prior) / (highs + 0.02)
    share = highs / (lows + highs + 0.01)
    return (low + high) / 2 + _SHIFT * (1 - 2 * share) / xp.sqrt(4 * share * (1 - share) + 0.002)
