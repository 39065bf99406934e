"""An area as one hill-shaded picture, a pixel to a column."""

from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tgen.files import atomic_write
from tgen.terrain.areas import Area
from tgen.terrain.export import png
from tgen.terrain.export.canvas import Canvas, pixel_size
from tgen.terrain.export.feed import Feed, scratch_beside
from tgen.terrain.picture import COLUMN, MARGIN, shade, top_view

# Shading takes some twenty times the memory of its result, so it is done a tile at a time.
_TILE_WIDTH, _TILE_HEIGHT = 512, 64


def export_picture(feed: Feed, area: Area, path: Path, layer: str | None = None) -> None:
    size, (x0, y0, _, _) = feed.chunk_size, area.bounds
    width, height = pixel_size(area.bounds, size)
    with atomic_write(path) as file, scratch_beside(path) as scratch:
        canvas = Canvas(scratch, width, height, COLUMN)
        for chunk in feed.read(area):
            canvas.write((chunk.x - x0) * size, (chunk.y - y0) * size, top_view(chunk, layer))
        tops = range(0, height, _TILE_HEIGHT)
        bands = feed.track("Writing", map(partial(_band, canvas), tops), len(tops), area.count)
        png.write_png(file, width, height, png.RGBA, bands)


def _band(canvas: Canvas, top: int) -> NDArray[np.uint8]:
    height = min(_TILE_HEIGHT, canvas.height - top)
    band = np.zeros((height, canvas.width, 4), np.uint8)
    for left in range(0, canvas.width, _TILE_WIDTH):
        width = min(_TILE_WIDTH, canvas.width - left)
        view = canvas.read(left - MARGIN, top - MARGIN, width + 2 * MARGIN, height + 2 * MARGIN)
        if view["known"].any():
            band[:, left : left + width] = shade(view)[MARGIN:-MARGIN, MARGIN:-MARGIN]
    return band
