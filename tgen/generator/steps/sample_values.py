"""An expression's value for every i, j and k of a `sample` step at once."""

import itertools
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgen.profile.expressions.operators import (
    COMPARISONS,
    OF_ANY_NUMBERS,
    OF_WHOLE_NUMBERS,
    calculate,
)
from tgen.profile.expressions.tree import WIDTHS, Expression, Scope

Axes = Mapping[str, NDArray[np.int64]]
"""Each counter's values, along an axis of its own."""

_ON_ARRAYS = COMPARISONS | OF_WHOLE_NUMBERS | OF_ANY_NUMBERS
_SMALL = 1 << 31
"""On whole numbers below this, one step of numpy's arithmetic is exactly Python's."""
_SMALL_TO_ADD = 1 << 62
"""The same for sums, as of a 64-bit pointer and an offset."""


def argument_values(
    expression: Expression, scope: Scope, axes: Axes, tick: Callable[[], None]
) -> NDArray[Any]:
    """In the type that the guest is given. `tick` is called all along any slow way."""
    with np.errstate(all="ignore"):
        values = _values(expression, scope, axes, tick)
        if expression.kind in ("f32", "f64"):
            return values.astype(np.float64).astype("<f4" if expression.kind == "f32" else "<f8")
        if values.dtype == object:
            values = np.asarray(values % (1 << 64), object)
        return values.astype("<u8").astype(f"<u{scope.abi.size_of(expression.passed_as)}")


def _values(
    expression: Expression, scope: Scope, axes: Axes, tick: Callable[[], None]
) -> NDArray[Any]:
    kind, counters = expression.kind, [name for name in axes if name in expression.names]
    if not counters:
        return _narrowed(np.array(expression.evaluate(scope), object))
    if kind == "name":
        return axes[expression.name]
    if kind in WIDTHS:
        return _values(expression.operands[0], scope, axes, tick)
    if kind in _ON_ARRAYS:
        operands = [_values(operand, scope, axes, tick) for operand in expression.operands]
        if not _numpy_is_exact(kind, operands):
            return _one_by_one(partial(calculate, kind), operands, tick)
        result = np.asarray(_ON_ARRAYS[kind](*operands))
        return result.astype(np.int64) if kind in COMPARISONS else result

    def evaluate(*place: int) -> object:
        scope.names.update(zip(counters, place, strict=True))
        return expression.evaluate(scope)

    return _one_by_one(evaluate, [axes[name] for name in counters], tick)


def _numpy_is_exact(kind: str, operands: list[NDArray[Any]]) -> bool:
    are_whole = all(operand.dtype == np.int64 for operand in operands)
    small = _SMALL_TO_ADD if are_whole and kind in ("+", "-") else _SMALL
    for operand in operands:
        if operand.dtype == object or (operand.dtype == np.int64 and abs(operand).max() >= small):
            return False
    if kind in ("<<", ">>"):
        return bool(((operands[1] >= 0) & (operands[1] < 32)).all())
    return kind not in ("/", "//", "%") or bool(operands[1].all())


def _one_by_one(
    function: Callable[..., object], operands: list[NDArray[Any]], tick: Callable[[], None]
) -> NDArray[Any]:
    arrays = np.broadcast_arrays(*operands)
    results = np.empty(arrays[0].size, object)
    for index, *values in zip(itertools.count(), *(array.astype(object).flat for array in arrays)):
        tick()
        results[index] = function(*values)
    return _narrowed(results.reshape(arrays[0].shape))


def _narrowed(values: NDArray[Any]) -> NDArray[Any]:
    """As numpy's own numbers, where those lose nothing."""
    if all(isinstance(value, float) for value in values.flat):
        return values.astype(np.float64)
    if all(isinstance(value, int) and value.bit_length() < 63 for value in values.flat):
        return values.astype(np.int64)
    return values
