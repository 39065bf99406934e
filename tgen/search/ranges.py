"""Arithmetic and logic on numbers that are only known to lie between two bounds.

A preview gives no more than that, so a place is dropped only if the condition must fail there.
A truth is a range too: its low end says "surely", and its high end "perhaps".
"""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

FAR = 1e100
"""Stands for no bound. Unlike infinity, it gives 0 when multiplied by 0."""


class Range(NamedTuple):
    """Each end is a number, or an array with one for each chunk or column."""

    low: Any
    high: Any

    @classmethod
    def exactly(cls, value: Any) -> "Range":
        return cls(value, value)

    def map(self, function: Callable[[Any], Any]) -> "Range":
        """The function must keep order."""
        low = function(self.low)
        return Range(low, low if self.high is self.low else function(self.high))


UNKNOWN = Range(-FAR, FAR)


def _corners(combine: Callable[..., Any], a: Range, b: Range) -> Range:
    corners = [combine(x, y, dtype=np.float64) for x in a for y in b]
    return Range(reduce(np.minimum, corners), reduce(np.maximum, corners))


def _divide(a: Any, b: Any, dtype: type) -> Any:
    """No range holds a NaN or an infinity, so 0 / 0 is 0, and other numbers over 0 are `FAR`."""
    return np.clip(np.where(a == 0, 0.0, np.divide(a, b, dtype=dtype)), -FAR, FAR)


def _quotient(a: Range, b: Range) -> Range:
    spans_zero = (b.low <= 0) & (b.high >= 0) & (b.low != b.high)
    low, high = _corners(_divide, a, b)
    return Range(np.where(spans_zero, -FAR, low), np.where(spans_zero, FAR, high))


def _less(a: Range, b: Range) -> Range:
    return Range(np.less(a.high, b.low), np.less(a.low, b.high))


def _at_most(a: Range, b: Range) -> Range:
    return Range(np.less_equal(a.high, b.low), np.less_equal(a.low, b.high))


def _both(a: Range, b: Range) -> Range:
    return Range(a.low & b.low, a.high & b.high)


def _equal(a: Range, b: Range) -> Range:
    return _both(_at_most(a, b), _at_most(b, a))


def _opposite(a: Range) -> Range:
    return Range(np.logical_not(a.high), np.logical_not(a.low))


OPERATIONS: dict[str, Callable[..., Range]] = {
    "+": lambda a, b: _corners(np.add, a, b),
    "-": lambda a, b: _corners(np.subtract, a, b),
    "*": lambda a, b: _corners(np.multiply, a, b),
    "/": _quotient,
    "<": _less,
    ">": lambda a, b: _less(b, a),
    "<=": _at_most,
    ">=": lambda a, b: _at_most(b, a),
    "==": _equal,
    "!=": lambda a, b: _opposite(_equal(a, b)),
    "and": _both,
    "or": lambda a, b: Range(a.low | b.low, a.high | b.high),
    "not": _opposite,
}
