"""The `grid` layout: a square of numbers, which become columns coloured by height or a layer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgen import limits
from tgen.profile.schema.layout import GridLayout
from tgen.terrain.blocks import BlockType
from tgen.terrain.chunk import Chunk
from tgen.terrain.height_blocks import blocks_by_height
from tgen.terrain.layers import Layer

_HIGHEST = limits.BLOCK_Z - 1


def heights_of(values: NDArray[Any], scale: float, offset: float) -> NDArray[np.int32]:
    """Rounded down, and with 0 for what is not a number."""
    with np.errstate(all="ignore"):
        z = np.multiply(values, scale, dtype=np.float64)
        z += offset
        z[np.isnan(z)] = 0
    height: NDArray[np.int32] = np.floor(np.clip(z, -_HIGHEST, _HIGHEST, out=z), out=z).astype("i4")
    return height


def grid_chunk(
    layout: GridLayout, values: NDArray[Any], layers: dict[str, Layer], x: int, y: int
) -> Chunk:
    """Each column stores its top block alone, since all below a column is rock."""
    values = np.ascontiguousarray(values)
    height = heights_of(values, layout.scale, layout.offset)
    blocks = blocks_by_height(height, layout.sea).reshape(-1, 4)
    if layout.colours:
        blocks[:, :3] = layers[layout.colours].colours(layout.size).reshape(-1, 3)
        if layout.water:
            is_water = np.isin(layers[layout.colours].by_column(layout.size), layout.water_ids)
            blocks[is_water.ravel(), 3] = BlockType.WATER
    return Chunk(
        x=x,
        y=y,
        bottom=height - 1,
        count=np.ones(values.shape, np.int32),
        blocks=blocks,
        values=values,
        layers=layers,
        sea_level=layout.sea,
    )
