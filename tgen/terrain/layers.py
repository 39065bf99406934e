"""Maps that lie beside a chunk's blocks, such as its biomes or its rainfall."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tgen.errors import InputError
from tgen.terrain.palette import Palette

T = TypeVar("T")

NUMBER_TYPES: dict[str, np.dtype[Any]] = {
    "u8": np.dtype("u1"),
    "i8": np.dtype("i1"),
    "u16": np.dtype("<u2"),
    "i16": np.dtype("<i2"),
    "u32": np.dtype("<u4"),
    "i32": np.dtype("<i4"),
    "f32": np.dtype("<f4"),
    "f64": np.dtype("<f8"),
}
"""What layers and voxels may hold, by the names that profiles and `.tgc` files use."""

HEIGHT_LAYERS = ("height", "ground")
BUILT_IN_LAYERS = ("colour", "color", *HEIGHT_LAYERS)
"""Names kept for what every world has."""

RAMP = ((48, 40, 110), (44, 104, 160), (52, 160, 150), (140, 204, 100), (250, 232, 96))
"""The colours of numbers, at even steps from the low end of their range to the high."""
_NO_NUMBER = (128, 128, 128)


@dataclass(frozen=True, eq=False)
class Layer:
    """A value for each cell of a preview, or for a square of cells that covers a chunk.

    In a chunk, each cell is a whole number of columns a side.
    """

    values: NDArray[Any]
    """[y, x]: the guest's own numbers, bit for bit."""
    categories: Palette | None = None
    """What the values stand for, unless they are plain numbers."""
    range: tuple[float, float] = (0.0, 1.0)
    """The numbers that take the first and the last colour."""

    def __post_init__(self) -> None:
        shape, dtype = self.values.shape, self.values.dtype
        if len(shape) != 2 or not self.values.size or dtype not in NUMBER_TYPES.values():
            raise InputError(f"A layer's values must be rows of {', '.join(NUMBER_TYPES)}")
        if self.categories is not None and dtype.kind == "f":
            raise InputError("A layer of categories must hold whole numbers")
        low, high = self.range
        if not 0 < high - low < math.inf:
            raise InputError("A layer's range must rise from its first number to its second")

    def by_column(self, size: int) -> NDArray[Any]:
        """[y, x]: the value at each column of a chunk of this size."""
        step = size // len(self.values)
        return self.values.repeat(step, axis=0).repeat(step, axis=1)

    def colours(self, size: int) -> NDArray[np.uint8]:
        """[y, x, 3]: the colour at each column of a chunk of this size."""
        step = size // len(self.values)
        return self.cell_colours().repeat(step, axis=0).repeat(step, axis=1)

    def cell_colours(self) -> NDArray[np.uint8]:
        """[y, x, 3]: the colour of each value."""
        return self._ramp() if self.categories is None else self.categories.colours(self.values)

    def _ramp(self) -> NDArray[np.uint8]:
        stops = np.linspace(*self.range, len(RAMP))
        with np.errstate(invalid="ignore"):
            values = self.values.astype(np.float64)
        colours = np.stack([np.interp(values, stops, each) for each in np.transpose(RAMP)], -1)
        colours[np.isnan(values)] = _NO_NUMBER
        return colours.round().astype(np.uint8)


def find_layer(layers: Mapping[str, T], name: str) -> T:
    if name not in layers:
        known = ", ".join(["colour", *HEIGHT_LAYERS, *sorted(layers)])
        raise InputError(f"There is no layer {name[:60]!r}. Use one of {known}.")
    return layers[name]


def choose_layer(layers: Mapping[str, object], typed: str) -> str:
    """The name that a user means: "colour", "height", "ground" or one of `layers`."""
    name = typed.strip().lower()
    if name not in BUILT_IN_LAYERS:
        find_layer(layers, name)
    return "colour" if name == "color" else name


def is_plain_name(name: str) -> bool:
    """Names of layers, groups and fields appear in URLs, file names and conditions."""
    return re.fullmatch(r"[a-z][a-z0-9_]{0,31}", name) is not None


def type_name(dtype: np.dtype[Any]) -> str:
    return next(name for name, each in NUMBER_TYPES.items() if each == dtype)
