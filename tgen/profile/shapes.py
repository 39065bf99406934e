"""Where the elements of a strided array lie."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tgen.errors import InputError
from tgen.profile.expressions.tree import Expression
from tgen.profile.schema.layout import Array


class Axis(NamedTuple):
    name: str
    length: int
    stride: int
    """In bytes."""

    @property
    def reach(self) -> int:
        """From its first element to its last."""
        return (self.length - 1) * self.stride


def axes_of(array: Array, value: Callable[[Expression], int]) -> list[Axis]:
    """x, y and perhaps z. A stride that is left out continues from the axis before it."""
    axes, packed = [], 1
    for (name, given), length in zip(array.strides, array.counts, strict=True):
        stride = value(given) if given else packed
        axes.append(Axis(name, length, stride * array.itemsize))
        packed = abs(stride) * length
    return axes


def span_of(axes: list[Axis], itemsize: int) -> int:
    """Bytes from the lowest element to the end of the highest. Refuses elements that overlap."""
    span = itemsize
    for axis in sorted(axes, key=lambda axis: abs(axis.stride)):
        if axis.length > 1 and abs(axis.stride) < span:
            strides = ", ".join(f"{each.name} = {each.stride // itemsize}" for each in axes)
            raise InputError(
                f"with {strides}, two places would share an element: {axis.name} must be at least "
                f"{span // itemsize}. Strides count elements, not bytes."
            )
        span += abs(axis.reach)
    return span


def used_bytes(record: np.dtype[Any]) -> int:
    """How far a record's fields reach. What follows them in the last record need not exist."""
    ends = (offset + kind.itemsize for kind, offset, *_ in (record.fields or {}).values())
    return max(ends, default=record.itemsize)
