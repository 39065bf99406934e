"""Drawing a tile: shading its columns, colouring by height, and marking chunks that failed."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import cache

import numpy as np
from numpy.typing import NDArray

from tgen.render.picture import INNER, shade_inner
from tgen.render.png_files import to_png
from tgen.render.views import View
from tgen.terrain.layers import HEIGHT_LAYERS
from tgen.terrain.palette import Colour
from tgen.tiles.scheme import TILE_PIXELS, Tile

Pixels = NDArray[np.uint8]


class TileState(StrEnum):
    COMPLETE = "complete"
    """It will never change."""
    PARTIAL = "partial"
    """Some of its chunks or their neighbours are not stored, or a neighbour has failed."""
    BUILDING = "building"
    """More stored chunks or samples are to be drawn: ask again."""
    FAILED = "failed"
    """Chunks in it have failed, or its preview has."""


class Origin(StrEnum):
    """What some of a tile's pixels are made from."""

    CHUNKS = "chunks"
    PREVIEW = "preview"
    SAMPLES = "samples"


@dataclass(frozen=True)
class Picture:
    png: bytes
    state: TileState
    origins: tuple[Origin, ...]

    @property
    def nbytes(self) -> int:
        return len(self.png)


HEIGHT_RAMP: dict[int, Colour] = {
    -100: (16, 38, 92),
    -25: (44, 104, 176),
    0: (150, 206, 226),
    8: (52, 136, 96),
    30: (126, 182, 98),
    60: (226, 218, 128),
    100: (222, 160, 84),
    150: (172, 96, 70),
    250: (150, 122, 146),
    500: (214, 204, 226),
    2000: (255, 255, 255),
}
"""Colours by height over the sea. They are the same for every tile, so that neighbours agree."""
_DRY_LOWLANDS = {-100: (22, 56, 52), 0: (44, 120, 90)}

_FAILED_STRIPES = np.array([(168, 54, 60, 255), (74, 28, 34, 255)], np.uint8)
_STRIPE_PIXELS = 8


def height_ramp(sea_level: int | None) -> dict[int, Colour]:
    """Colours by z. A world with no sea has no blue."""
    if sea_level is None:
        return _DRY_LOWLANDS | {z: colour for z, colour in HEIGHT_RAMP.items() if z > 0}
    return {z + sea_level: colour for z, colour in HEIGHT_RAMP.items()}


def view_layer(layer: str) -> str | None:
    """What `top_view` takes for a tile of this layer. Colour and height share one view."""
    return None if layer in ("colour", "height") else layer


def draw(
    view: View,
    tile: Tile,
    chunk_size: int,
    layer: str,
    sea_level: int | None,
    failed: Iterable[tuple[int, int]] = (),
    *,
    gaps_failed: bool = False,
) -> bytes:
    """`view` has MARGIN more columns each way than the tile.

    `failed` chunks are striped red, and with `gaps_failed` so is all that is not known.
    """
    failed = list(failed)
    if not failed and not gaps_failed and not view["known"][INNER].any():
        return _empty()
    if layer in HEIGHT_LAYERS:
        view = _coloured_by_height(view, height_ramp(sea_level))
    blocks_per_column = tile.span * chunk_size / tile.side(chunk_size)
    pixels = _enlarged(shade_inner(view, blocks_per_column))
    if gaps_failed:
        pixels = np.where(pixels[..., 3:], pixels, _stripes(len(pixels)))
    for x, y in failed:
        side = len(pixels) // tile.span
        left, top = x % tile.span * side, y % tile.span * side
        pixels[top : top + side, left : left + side] = _stripes(side)
    return to_png(pixels)


def _coloured_by_height(view: View, ramp: dict[int, Colour]) -> View:
    coloured, heights = view.copy(), view["height"].astype(np.float64)
    coloured["depth"] = 0
    for channel, values in enumerate(zip(*ramp.values(), strict=True)):
        coloured["colour"][..., channel] = np.interp(heights, list(ramp), values).round()
    return coloured


def _enlarged(pixels: Pixels) -> Pixels:
    """At least TILE_PIXELS a side, by a whole factor so that all blocks look the same size."""
    factor = -(-TILE_PIXELS // len(pixels))
    return pixels if factor == 1 else pixels.repeat(factor, axis=0).repeat(factor, axis=1)


def _stripes(side: int) -> Pixels:
    diagonal = np.add.outer(np.arange(side), np.arange(side))
    stripes: Pixels = _FAILED_STRIPES[diagonal // _STRIPE_PIXELS % 2]
    return stripes


@cache
def _empty() -> bytes:
    return to_png(np.zeros((TILE_PIXELS, TILE_PIXELS, 4), np.uint8))
