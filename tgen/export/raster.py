"""An area as one hill-shaded picture."""

from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from tgen.export import png
from tgen.export.canvas import Canvas
from tgen.export.feed import scratch_beside
from tgen.export.pixels import Pixels
from tgen.files import atomic_write
from tgen.render.picture import COLUMN, MARGIN, preview_view, shade, top_view

# Shading takes some twenty times the memory of its result, so it is done a tile at a time.
_TILE_WIDTH, _TILE_HEIGHT = 512, 64


def export_picture(pixels: Pixels, path: Path, layer: str | None = None) -> None:
    width, height = pixels.size
    with atomic_write(path) as file, scratch_beside(path) as scratch:
        canvas = draw(pixels, scratch, layer)
        tops = range(0, height, _TILE_HEIGHT)
        bands = map(partial(_band, canvas, pixels.lattice.step), tops)
        tracked = pixels.feed.track("Writing", bands, len(tops), pixels.area.count)
        png.write_png(file, width, height, png.RGBA, tracked, is_estimate=pixels.is_estimate)


def draw(pixels: Pixels, scratch: BinaryIO, layer: str | None = None) -> Canvas:
    """A canvas of COLUMN."""
    canvas = Canvas(scratch, *pixels.size, COLUMN)
    for patch in pixels.read(partial(top_view, layer=layer), partial(preview_view, layer=layer)):
        patch.values["known"] = patch.inside
        canvas.write(patch.left, patch.top, patch.values)
    return canvas


def shaded(
    canvas: Canvas, spacing: int, left: int, top: int, *, width: int, height: int
) -> NDArray[np.uint8]:
    view = canvas.read(left - MARGIN, top - MARGIN, width + 2 * MARGIN, height + 2 * MARGIN)
    if not view["known"].any():
        return np.zeros((height, width, 4), np.uint8)
    return shade(view, spacing)[MARGIN:-MARGIN, MARGIN:-MARGIN]


def _band(canvas: Canvas, spacing: int, top: int) -> NDArray[np.uint8]:
    height = min(_TILE_HEIGHT, canvas.height - top)
    band = np.zeros((height, canvas.width, 4), np.uint8)
    for left in range(0, canvas.width, _TILE_WIDTH):
        width = min(_TILE_WIDTH, canvas.width - left)
        part = shaded(canvas, spacing, left, top, width=width, height=height)
        band[:, left : left + width] = part
    return band
