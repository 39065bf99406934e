"""The type and the sides of an array, from its bytes: in terrain, neighbours are alike."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tgen.emulator.memory.pages import Bytes
from tgen.terrain.layers import NUMBER_TYPES

Floats = NDArray[np.float64]

SHORTEST_SIDE = 4
_FEWEST_VALUES = 64
_LONGEST_RECORD = 64
_SAMPLED_BYTES = 1 << 16
_MOST_VALUES = 1 << 23
_DIP = 0.8
"""At a stride, values differ at most this much of what they do at the lags around it."""


class Shape(NamedTuple):
    type: str
    offset: int
    """Of the field, in bytes."""
    step: int
    """From one record to the next, in elements."""
    values: NDArray[Any]
    """With two or three axes, of which the last varies fastest."""
    score: float

    def in_other(self, data: Bytes | None) -> "Shape | None":
        """The same field of another array, if that is long enough."""
        values, record = self.values, self.step * self.values.itemsize
        if data is None or len(data) < values.size * record:
            return None
        flat = np.ndarray(values.size, values.dtype, data.copy(), self.offset, record)
        return self._replace(values=flat.reshape(values.shape))


def shapes(data: Bytes) -> Iterator[Shape]:
    """One for each field that looks like a map."""
    if len(data) < _FEWEST_VALUES:
        return
    record = _record_size(data)
    records = data[: min(len(data) // record, _MOST_VALUES) * record].reshape(-1, record)
    offset = 0
    while offset < record and len(records) >= _FEWEST_VALUES:
        name, values = next(_readings(records, offset))
        if found := _shape(values):
            yield Shape(name, offset, record // values.itemsize, *found)
        offset += values.itemsize


def _record_size(data: Bytes) -> int:
    """The least distance at which bytes are much more alike than at most."""
    step = max(len(data) // _SAMPLED_BYTES, 1)
    lags = range(1, min(_LONGEST_RECORD, len(data) // 32) + 1)
    at = np.arange(0, len(data) - len(lags), step | 1)
    differences = [np.abs(data[at].astype(int) - data[at + lag]).mean() for lag in lags]
    least, usual = np.percentile(differences, [0, 50])
    return next(lag for lag in lags if differences[lag - 1] <= least + 0.4 * (usual - least))


def _readings(records: Bytes, offset: int) -> Iterator[tuple[str, NDArray[Any]]]:
    """The types that the bytes at this offset may have, the widest first."""
    for name in ("f64", "f32", "i32", "i16", "u8"):
        dtype, record = NUMBER_TYPES[name], records.shape[1]
        if record % dtype.itemsize == offset % dtype.itemsize == 0:
            values = records[:, offset : offset + dtype.itemsize].copy().view(dtype).ravel()
            if name == "u8" or (_are_reals if dtype.kind == "f" else _carry)(values):
                yield (
                    ("u16", values.view("<u2"))
                    if name == "i16" and values.min() >= 0
                    else (name, values)
                )


def _are_reals(values: NDArray[Any]) -> bool:
    with np.errstate(invalid="ignore"):
        sizes = np.abs(values[values != 0])
        is_usual = bool(len(sizes)) and ((sizes > 1e-9) & (sizes < 1e7)).mean() > 0.98
    # Two floats side by side make a plausible double.
    halves = values.view("<f4")[::2] if values.itemsize == 8 else None
    return bool(is_usual) and (halves is None or not _are_reals(halves))


def _carry(values: NDArray[Any]) -> bool:
    """Whether each byte changes only as the one below it overflows, as in one number."""
    numbers = values.astype(np.int64)
    steps = np.abs(np.diff(numbers))
    for bits in range(8, 8 * values.itemsize, 8):
        changes = np.diff(numbers >> bits) != 0
        if changes.any() and np.median(steps[changes]) > 0.6 * (1 << bits):
            return False
    return bool(np.abs(numbers).max() < 1 << 22)


def _shape(values: NDArray[Any]) -> tuple[NDArray[Any], float] | None:
    # Ranks, so that neither outliers nor the gaps between ids count.
    kinds, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(kinds) < 2:
        return None
    apart = _differences((np.cumsum(counts) - counts / 2)[which])
    if not (stride := _stride(apart, len(values))):
        return None
    sides = _sides(apart, stride, len(values))
    strides = [math.prod(sides[n + 1 :]) for n in range(len(sides))]
    smoothness = max(1 - float(np.mean(apart[strides])), 0)
    shares = counts / len(values)
    variety = min(float(-(shares * np.log2(shares)).sum()), 8) ** 0.25
    score = smoothness * variety * math.log2(len(values))
    if len(sides) == 3 and values.dtype.kind == "f":
        score /= 2  # a box of densities is a means to blocks
    return values[: math.prod(sides)].reshape(sides), score


def _differences(values: Floats) -> Floats:
    """The mean square at each lag, where 1 is that of unrelated values."""
    count, centred = len(values), (values - values.mean()) / values.std()
    spectrum = np.fft.rfft(centred, 1 << (2 * count).bit_length() - (count & count - 1 == 0))
    products = np.fft.irfft(spectrum.real**2 + spectrum.imag**2)[: count // 2]
    squares, lags = np.r_[0, np.cumsum(centred**2)], np.arange(count // 2)
    total = squares[count - lags] + squares[count] - squares[lags] - 2 * products
    differences: Floats = np.maximum(total, 0) / (2 * (count - lags))
    return differences


def _dips(apart: Floats) -> Floats:
    """How far below its surroundings each lag lies; 1 where it is no minimum."""
    earlier = np.cumsum(apart) / np.maximum(np.arange(len(apart)), 1)
    is_minimum = (apart < np.roll(apart, 1)) & (apart <= np.roll(apart, -1))
    is_minimum[:SHORTEST_SIDE] = is_minimum[-1:] = False
    return np.where(is_minimum, apart / np.maximum(earlier, 1e-12), 1)


def _stride(apart: Floats, count: int) -> int | None:
    dips = _dips(apart[: count // SHORTEST_SIDE + 2])
    if dips.min(initial=1) > _DIP:
        return None
    # Slopes that run aslant put the best lag beside the true one, which divides the array.
    best = int(dips.argmin())
    near = (lag for lag in (best, best - 1, best + 1, best - 2, best + 2) if count % lag == 0)
    return next((lag for lag in near if apart[lag] <= 1.2 * apart[best]), best)


def _sides(apart: Floats, stride: int, count: int) -> tuple[int, ...]:
    """A third axis shows as a stride that divides this one, or that it divides."""
    inner = _dips(apart[: stride // SHORTEST_SIDE + 2])
    inner[[lag for lag in range(1, len(inner)) if stride % lag]] = 1
    if inner.min(initial=1) < _DIP / 2:
        row = int(inner.argmin())
        return count // stride, stride // row, row
    outer = _dips(apart[: count // SHORTEST_SIDE + 2 * stride : stride])
    if outer.min(initial=1) < _DIP / 2:
        rows = int(outer.argmin())
        return count // (rows * stride), rows, stride
    return count // stride, stride
