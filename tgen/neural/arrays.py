"""One body of array code for NumPy and for PyTorch.

The two agree on slicing, on arithmetic and on most functions, which `library` finds. This file
holds the few things that they spell differently.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

Array = Any
"""A NumPy array, or a PyTorch tensor on any device."""
Maps = dict[str, Array]
Predict = Callable[[Array], Array]
"""The network: heights [n, side, side] to their change, without the halo."""
Work = Callable[[Maps, Predict], Maps]
"""Array code round the network. Each map has the batch as its first axis."""


def library(array: Array) -> Any:
    """The module `numpy` or `torch`."""
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]


def cast(array: Array, dtype: str) -> Array:
    xp = library(array)
    return xp.asarray(array, dtype=getattr(xp, dtype))


def beside(array: Array, constant: Any) -> Array:
    """A NumPy `constant`, in the library and on the device of `array`."""
    return library(array).asarray(constant, device=array.device)


def copy(array: Array) -> Array:
    return array.copy() if isinstance(array, np.ndarray) else array.contiguous().clone()


def add_at(target: Array, indices: Array, values: Array) -> None:
    """In place, on flat arrays. Whole numbers give the same sums in any order."""
    if isinstance(target, np.ndarray):
        np.add.at(target, indices, values)
    else:
        target.index_add_(0, indices, values)


def lower_at(target: Array, indices: Array, values: Array) -> None:
    """In place, on flat arrays: each of `target[indices]` becomes at most its value."""
    if isinstance(target, np.ndarray):
        np.minimum.at(target, indices, values)
    else:
        target.scatter_reduce_(0, indices, values, "amin")
