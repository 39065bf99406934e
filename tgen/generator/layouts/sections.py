"""A column of voxels that the guest keeps as several arrays, one above another."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgen.errors import InputError
from tgen.profile.schema.layout import VoxelLayout
from tgen.terrain.layers import NUMBER_TYPES
from tgen.terrain.palette import Role


def stacked(
    layout: VoxelLayout, count: int, section: Callable[[int], NDArray[Any] | None]
) -> NDArray[Any]:
    """[z, y, x]. `section` gives one with its overhang, or None for one that is all air."""
    if count < 1:
        raise InputError(f"sections is {count}. Give a count from 1 up.")
    layout.check_levels(count * layout.levels)
    palette, size = layout.palette, layout.size
    air = palette.first(Role.AIR)
    column = np.empty((count, layout.levels, size, size), NUMBER_TYPES[layout.type])
    overhang = None
    for number, levels in enumerate(column):
        array = section(number)
        levels[:] = (air.id if air else 0) if array is None else array[: layout.levels]
        if overhang is not None:
            lowest = levels[: layout.overhang]
            plants = np.nonzero(palette.roles(overhang) == Role.PLANT)
            is_free = palette.roles(lowest[plants]) == Role.AIR
            lowest[plants] = np.where(is_free, overhang[plants], lowest[plants])
        overhang = array[layout.levels :] if array is not None and layout.overhang else None
    return column.reshape(-1, size, size)
