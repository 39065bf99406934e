"""The `grid` layout: a square of numbers, which become columns coloured by height or a layer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgen import limits
from tgen.generator.layouts.schema import GridLayout
from tgen.terrain.blocks import BlockType
from tgen.terrain.chunk import Chunk
from tgen.terrain.layers import Layer

_HIGHEST = limits.BLOCK_Z - 1

# From this height over the sea: the block's type, and the colour that blends into the next's.
_RAMP = (
    (-64, BlockType.SAND, (104, 100, 88)),
    (0, BlockType.SAND, (206, 192, 146)),
    (3, BlockType.SAND, (222, 208, 156)),
    (5, BlockType.GRASS, (116, 170, 84)),
    (40, BlockType.GRASS, (62, 122, 62)),
    (70, BlockType.ROCK, (128, 122, 92)),
    (110, BlockType.ROCK, (138, 134, 132)),
    (130, BlockType.SNOW, (212, 216, 224)),
    (255, BlockType.SNOW, (255, 255, 255)),
)


def _ramp_blocks() -> NDArray[np.uint32]:
    stops, types, colours = map(np.array, zip(*_RAMP, strict=True))
    heights = np.arange(stops[0], stops[-1] + 1)
    channels = [np.interp(heights, stops, channel).round() for channel in colours.T]
    kinds = types[np.searchsorted(stops, heights, side="right") - 1]
    return np.stack([*channels, kinds], axis=1).astype(np.uint8).view(np.uint32).ravel()


_BLOCKS = _ramp_blocks()
_LOWEST_GRASS = next(height for height, kind, _ in _RAMP if kind == BlockType.GRASS)


def heights_of(values: NDArray[Any], scale: float, offset: float) -> NDArray[np.int32]:
    """Rounded down, and with 0 for what is not a number."""
    with np.errstate(all="ignore"):
        z = np.multiply(values, scale, dtype=np.float64)
        z += offset
        z[np.isnan(z)] = 0
    height: NDArray[np.int32] = np.floor(np.clip(z, -_HIGHEST, _HIGHEST, out=z), out=z).astype("i4")
    return height


def blocks_by_height(height: NDArray[np.int32], sea: int | None) -> NDArray[np.uint8]:
    """[y, x, 4]: the block that covers ground of each height."""
    # A world with no sea has no beaches either.
    ramp = np.maximum(height, _LOWEST_GRASS) if sea is None else height
    words = _BLOCKS.take(ramp - (_RAMP[0][0] + (sea or 0)), mode="clip")
    return words.view(np.uint8).reshape(*height.shape, 4)


def grid_chunk(
    layout: GridLayout, values: NDArray[Any], layers: dict[str, Layer], x: int, y: int
) -> Chunk:
    """Each column stores its top block alone, since all below a column is rock."""
    values = np.ascontiguousarray(values)
    height = heights_of(values, layout.scale, layout.offset)
    blocks = blocks_by_height(height, layout.sea).reshape(-1, 4)
    if layout.colours:
        blocks[:, :3] = layers[layout.colours].colours(layout.size).reshape(-1, 3)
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
