"""The `grid` layout: a square of numbers, which become columns coloured by height."""

import numpy as np
from numpy.typing import NDArray

from tgen import limits
from tgen.emulator import Machine
from tgen.generator.layouts.schema import GridLayout
from tgen.terrain.blocks import BlockType
from tgen.terrain.chunk import Chunk

_TYPES = {"u8": "u1", "i16": "<i2", "u16": "<u2", "i32": "<i4", "f32": "<f4", "f64": "<f8"}
_HIGHEST = limits.BLOCK_Z - 1

# From this height up: the block's type, and the colour that blends into the next row's.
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


def _blocks_by_height() -> NDArray[np.uint32]:
    stops, types, colours = map(np.array, zip(*_RAMP, strict=True))
    heights = np.arange(stops[0], stops[-1] + 1)
    channels = [np.interp(heights, stops, channel).round() for channel in colours.T]
    kinds = types[np.searchsorted(stops, heights, side="right") - 1]
    return np.stack([*channels, kinds], axis=1).astype(np.uint8).view(np.uint32).ravel()


_BLOCKS = _blocks_by_height()


def read_grid(machine: Machine, layout: GridLayout, address: int, x: int, y: int) -> Chunk:
    """Each column stores its top block alone, since all below a column is rock."""
    shape, dtype = (layout.size, layout.size), np.dtype(_TYPES[layout.type])
    values = machine.read_array(address, layout.size**2 * dtype.itemsize).view(dtype).reshape(shape)
    with np.errstate(all="ignore"):
        z = np.multiply(values, layout.scale, dtype=np.float64)
        z += layout.offset
        z[np.isnan(z)] = 0
    height = np.floor(np.clip(z, -_HIGHEST, _HIGHEST, out=z), out=z).astype(np.int32)
    blocks = _BLOCKS.take(height.ravel() - _RAMP[0][0], mode="clip")
    return Chunk(
        x=x,
        y=y,
        bottom=height - 1,
        count=np.ones(shape, np.int32),
        blocks=blocks.view(np.uint8).reshape(-1, 4),
        values=values,
    )
