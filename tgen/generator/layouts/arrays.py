"""Reading a strided array, at a cost that follows its size and not that of the world round it."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgen import limits
from tgen.emulator import Module, Snapshot
from tgen.emulator.guest import AnyGuest
from tgen.emulator.memory.regions import pieces
from tgen.profile.shapes import Axis, span_of

SCRATCH_BYTES = limits.MIB
"""As in binaries/layouts/gather.c."""
_ROUND_TRIP_BYTES = 32 * limits.KIB
"""One more read from the native engine costs as much as copying these."""
_RECORD_BYTES = 64
"""Gaps up to this, or to a quarter of what they lie between, are read along with it."""


def check_array(machine: AnyGuest, address: int, itemsize: int, axes: list[Axis]) -> None:
    """Raise unless every element is in the guest's memory, and none is past its heap block."""
    lowest = address + sum(min(axis.reach, 0) for axis in axes)
    list(pieces(machine.regions, lowest, span_of(axes, itemsize)))
    block = machine.heap_blocks.find(lowest)
    # Rows that were allocated one by one may lie at even steps, each in a block of its own.
    apart = [axis for axis in axes if block and abs(axis.stride) > block.size]
    steps = np.ix_(*(np.arange(axis.length) * abs(axis.stride) for axis in apart))
    starts = np.ravel(lowest + sum(steps)).astype(np.int64)
    span = span_of([axis for axis in axes if axis not in apart], itemsize)
    machine.heap_blocks.check_all(starts, starts + span)


def cut_array(
    snapshot: Snapshot, address: int, dtype: np.dtype[Any], axes: list[Axis]
) -> NDArray[Any] | None:
    """As `read_array`, but straight out of a snapshot, so with no engine in between."""
    before = -sum(min(axis.reach, 0) for axis in axes)
    if (data := snapshot.view(address - before, span_of(axes, dtype.itemsize))) is None:
        return None
    _, lengths, strides = zip(*axes[::-1], strict=True)
    array: NDArray[Any] = np.ndarray(lengths, dtype, data, before, strides)
    return array.copy("K")


def read_array(
    machine: AnyGuest, helper: Module | None, address: int, dtype: np.dtype[Any], axes: list[Axis]
) -> NDArray[Any]:
    """Indexed by the last of `axes` first, in whatever order the guest keeps them.

    `helper` is layouts.dll, which a packed array has no use for.
    """
    check_array(machine, address, dtype.itemsize, axes)
    lowest = address + sum(min(axis.reach, 0) for axis in axes)

    # The nearest axes make one run of bytes, and the others repeat it.
    run, repeats, strides = dtype.itemsize, list[Axis](), {}
    for axis in sorted(axes, key=lambda axis: abs(axis.stride)):
        stride = abs(axis.stride)
        if axis.length == 1 or (not repeats and stride <= _RECORD_BYTES + run * 5 // 4):
            strides[axis.name] = stride
            run += abs(axis.reach)
        else:
            repeats.append(axis._replace(stride=stride))
    packed = run
    for axis in repeats:
        strides[axis.name] = packed
        packed *= axis.length

    data = _gather(machine, helper, lowest, run, repeats)
    axes = axes[::-1]
    lengths, steps = [axis.length for axis in axes], [strides[axis.name] for axis in axes]
    array: NDArray[Any] = np.ndarray(lengths, dtype, data, strides=steps)
    return np.flip(array, tuple(index for index, axis in enumerate(axes) if axis.stride < 0))


def _gather(
    machine: AnyGuest, helper: Module | None, address: int, run: int, repeats: list[Axis]
) -> NDArray[np.uint8]:
    if not repeats:
        return machine.read_array(address, run)
    runs, at_once = math.prod(axis.length for axis in repeats), SCRATCH_BYTES // run
    span = run + sum(axis.reach for axis in repeats)
    if helper is None and span <= min(_ROUND_TRIP_BYTES * runs, 64 * limits.MIB):
        _, lengths, strides = zip(*repeats[::-1], strict=True)
        data = machine.read_array(address, span)
        return np.ndarray((*lengths, run), np.uint8, data, strides=(*strides, 1)).ravel()
    if helper is None or at_once < 16:
        starts = address + sum(np.ix_(*(np.arange(a.length) * a.stride for a in repeats[::-1])))
        return np.concatenate([machine.read_array(start, run) for start in np.ravel(starts)])
    # On the native engine each read is a round trip, so short runs are packed inside the guest.
    i, j, k = [*repeats, Axis("", 1, 0), Axis("", 1, 0)][:3]
    shape, parts = (i.length, j.length, i.stride, j.stride, k.stride), []
    for first in range(0, runs, at_once):
        count = min(at_once, runs - first)
        packed = machine.call(helper.export("gather"), address, run, first, count, *shape)
        parts.append(machine.read_array(packed, count * run))
    return np.concatenate(parts)
