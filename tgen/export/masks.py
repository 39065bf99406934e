"""Grey pictures beside a heightmap: its water, its materials, its slope, and what erosion did."""

import re
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgen.errors import LimitError
from tgen.terrain.blocks import is_water
from tgen.terrain.chunk import Chunk

MAX_MATERIALS = 127
WATER = 0x80
"""A column's mark is its material's number, from 1, with this added under water."""
SLOPE_RANGE = (0.0, 90.0)
"""Degrees."""


def slope_greys(heights: NDArray[np.float64], spacing: int) -> NDArray[np.uint8]:
    """Of all but the first and the last row: level is black, and upright is white."""
    wide = np.pad(heights, [(0, 0), (1, 1)], mode="reflect", reflect_type="odd")
    # Sobel's weights, or each step of a whole block would show as a line.
    down, along = wide[2:] - wide[:-2], wide[:, 2:] - wide[:, :-2]
    down = down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]
    along = along[:-2] + 2 * along[1:-1] + along[2:]
    return greys_of(np.degrees(np.arctan(np.hypot(down, along) / (8 * spacing))), SLOPE_RANGE)


def greys_of(values: NDArray[Any], ends: tuple[float, float]) -> NDArray[np.uint8]:
    return np.asarray(np.interp(values, ends, (0, 255)) + 0.5, np.uint8)


class Materials:
    """Numbers the materials as they are met."""

    def __init__(self, taken: Collection[str] = ()) -> None:
        """`taken` are the names of other masks."""
        self._taken = {"water", *taken}
        self._names: list[str] = []

    def of(self, chunk: Chunk, heights: NDArray[np.int32]) -> NDArray[np.uint8]:
        """[y, x]: the block just under each height, and whether the one just over it is water."""
        depth = heights - chunk.bottom
        marks = np.zeros(heights.shape, np.uint8)
        if (depth <= 0).any():
            marks[:] = self._number("rock")
        ids, places = np.unique(
            chunk.ids[(chunk.start + depth - 1)[depth > 0]], return_inverse=True
        )
        numbers = [self._number(chunk.palette[each].name) for each in ids.tolist()]
        marks[depth > 0] = np.array(numbers, np.uint8)[places]

        wet = np.zeros(heights.shape, np.bool_)
        if chunk.sea_level is not None:
            wet = heights <= chunk.sea_level
        stored = depth < chunk.count
        types = chunk.blocks[(chunk.start + depth)[stored], 3]
        wet[stored] = is_water(types, heights[stored], chunk.type_palette, chunk.sea_level)
        marks[wet] += WATER
        return marks

    def masks(self) -> Iterator[tuple[str, NDArray[np.uint8]]]:
        """Each one's name, and its grey for each mark."""
        marks, white = np.arange(256), np.uint8(255)
        yield "water", (marks >= WATER) * white
        for number, name in enumerate(self._names, 1):
            yield name, (marks % WATER == number) * white

    def _number(self, name: str) -> int:
        """The name goes into a file's, so it keeps only letters and digits."""
        name = re.sub(r"[\W_]+", "-", name.lower()).strip("-")[:40] or "unnamed"
        name = f"solid-{name}" if name in self._taken else name
        if name not in self._names:
            if len(self._names) == MAX_MATERIALS:
                raise LimitError(
                    f"The surface has more materials than the limit of {MAX_MATERIALS} for "
                    "--masks. Give like blocks one name in the profile, or export less."
                )
            self._names.append(name)
        return self._names.index(name) + 1
