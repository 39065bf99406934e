"""Terrain seen from above: x runs right and y down."""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tgen.terrain.blocks import ROCK_COLOUR, SEA_LEVEL, TYPE_MASK, BlockType, is_water
from tgen.terrain.chunk import Chunk

COLUMN = np.dtype(
    [("colour", "u1", 3), ("type", "u1"), ("height", "<i4"), ("depth", "<i4"), ("known", "?")]
)
"""A column's highest solid block, the z just above it, and the depth of the water over it.

All zeros is a column that is not known, so views are stitched into `np.zeros(shape, COLUMN)`.
"""

MARGIN = 4
"""A shaded pixel depends on the columns this near it, and on no others."""

_SHALLOWS = np.array([74, 178, 196], np.float32)
_DEEPS = np.array([20, 62, 122], np.float32)
# Sunlit slopes lean warm and shaded ones cool, which reads as depth better than grey does.
_SUN_TINT = np.array([1.06, 1.0, 0.82], np.float32)
_HIGHLIGHT = 200

Floats = NDArray[np.float32]


def top_view(chunk: Chunk) -> NDArray[np.void]:
    """[y, x] of COLUMN."""
    stored = chunk.height > chunk.bottom
    highest = (chunk.start + (chunk.height - chunk.bottom - 1))[stored]
    top = np.empty((chunk.size, chunk.size, 4), np.uint8)
    top[:] = (*ROCK_COLOUR, BlockType.ROCK)
    top.view(np.uint32)[stored] = chunk.blocks.take(highest, axis=0).view(np.uint32)

    view = np.empty(chunk.bottom.shape, COLUMN)
    view["colour"] = top[..., :3]
    view["type"] = top[..., 3] & TYPE_MASK
    view["height"] = chunk.height
    view["depth"] = _water_level(chunk) - chunk.height
    view["known"] = True
    return view


def shade(view: NDArray[np.void], spacing: float = 1) -> NDArray[np.uint8]:
    """[y, x, RGBA]: the view lit from the north-west, with `spacing` blocks to a pixel.

    For pictures that meet without a seam, shade MARGIN more columns each way and crop them off.
    """
    known, depth = view["known"], view["depth"].astype(np.float32)
    height = view["height"].astype(np.float32)
    # Seen from afar, slopes average out; a little exaggeration keeps the relief readable.
    light = _light(np.where(known, height / np.float32(spacing**0.75), np.float32("nan")))
    colour = view["colour"] * (1 + light[..., None] * _SUN_TINT)
    # Highlights are rolled off and not cut, or sunlit snow would lose its shape.
    glare = np.maximum(colour - _HIGHLIGHT, 0)
    colour += glare / np.sqrt(1 + (glare / (255 - _HIGHLIGHT)) ** 2) - glare

    wet = depth > 0
    deep = depth[wet, None]
    water = _SHALLOWS + (_DEEPS - _SHALLOWS) * (deep / (deep + 14))
    water *= 1 + 0.12 * light[wet, None]
    colour[wet] = water + (colour[wet] - water) * (2.2 / (deep + 3.6)) ** 2

    pixels = np.empty((*view.shape, 4), np.uint8)
    pixels[..., :3] = np.clip(colour + 0.5, 0, 255)
    pixels[..., 3] = 255
    pixels[~known] = 0
    return pixels


def to_png(pixels: NDArray[np.uint8] | NDArray[np.uint16]) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=3)
    return file.getvalue()


def _water_level(chunk: Chunk) -> NDArray[np.int32]:
    """[y, x]: z just above the highest water, or the height where that is higher."""
    end = chunk.bottom + chunk.count
    level = np.where(end <= SEA_LEVEL, np.int32(SEA_LEVEL + 1), chunk.height).copy("C")
    # What is left is the columns that store air or water above their highest solid block.
    columns = np.flatnonzero(end > level)
    above = (end - level).ravel()[columns]
    column = np.repeat(columns, above)
    z = np.arange(len(column)) + np.repeat(end.ravel()[columns] - np.cumsum(above), above)
    wet = is_water(chunk.blocks[(chunk.start - chunk.bottom).ravel()[column] + z, 3], z)
    np.maximum.at(level.ravel(), column[wet], (z[wet] + 1).astype(np.int32))
    return level


def _light(height: Floats) -> Floats:
    """How much brighter than level ground each column is. Unknown heights are NaN."""
    rows, columns = height.shape
    padded = np.pad(height, MARGIN, constant_values=np.nan)

    def rises(dx: int, dy: int) -> tuple[Floats, Floats]:
        """How far the columns at this offset, and at its opposite, stand above each one."""
        ahead = padded[MARGIN + dy :, MARGIN + dx :][:rows, :columns] - height
        behind = padded[MARGIN - dy :, MARGIN - dx :][:rows, :columns] - height
        # Where one is unknown, the slope is taken to carry on; where both are, to be level.
        np.negative(behind, out=ahead, where=np.isnan(ahead))
        ahead[np.isnan(ahead)] = 0
        np.negative(ahead, out=behind, where=np.isnan(behind))
        return ahead, behind

    # Heights are whole blocks, so slopes taken from next neighbours alone would show as stripes.
    slope, hollow, shadow = np.zeros((3, rows, columns), np.float32)
    for step in range(1, MARGIN + 1):
        (east, west), (south, north) = rises(step, 0), rises(0, step)
        south_east, north_west = rises(step, step)
        sunward, leeward = north_west + west + north, south_east + east + south
        slope += _soft((leeward - sunward) / (6 * step)) / MARGIN
        hollow += _soft((leeward + sunward) / (6 * step)) / MARGIN
        shadow = np.maximum(shadow, north_west - 1.5 * step)
    light: Floats = 0.62 * slope - 0.22 * hollow - 0.2 * _soft(shadow / 2)
    return np.where(light > 0, 0.75 * light, light)


def _soft(values: NDArray[np.floating]) -> Floats:
    """Squeeze into -1..1, so that a cliff is neither black nor white."""
    return np.asarray(values / (1 + np.abs(values)), np.float32)
