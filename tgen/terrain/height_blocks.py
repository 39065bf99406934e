"""The surface of a world that is heights alone: sand, grass, rock and snow."""

import numpy as np
from numpy.typing import NDArray

from tgen.terrain.blocks import BlockType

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
BELT_STARTS = {kind: height for height, kind, _ in reversed(_RAMP)}
"""The height over the sea at which each type begins."""


def blocks_by_height(height: NDArray[np.int32], sea: int | None) -> NDArray[np.uint8]:
    """[y, x, 4]: the block that covers ground of each height."""
    # A world with no sea has no beaches either.
    ramp = np.maximum(height, BELT_STARTS[BlockType.GRASS]) if sea is None else height
    words = _BLOCKS.take(ramp - (_RAMP[0][0] + (sea or 0)), mode="clip")
    return words.view(np.uint8).reshape(*height.shape, 4)
