"""An area as one hill-shaded picture."""

from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from tgen.export.feed import scratch_beside
from tgen.export.raster import Raster, Records
from tgen.files import atomic_write
from tgen.render.picture import MARGIN, fine_view, shade_inner, top_view
from tgen.render.png_files import write_png
from tgen.terrain.chunk import Chunk
from tgen.terrain.preview import Preview

# Shading takes some twenty times the memory of its result, so it is done a piece at a time.
_PIECE_WIDTH, _PIECE_HEIGHT = 512, 64


def export_picture(raster: Raster, path: Path, layer: str | None = None) -> None:
    width, height = raster.size
    with atomic_write(path) as file, scratch_beside(path) as scratch:
        window = shaded_windows(raster, scratch, layer)

        def band(top: int) -> NDArray[np.uint8]:
            pixels = np.empty((min(_PIECE_HEIGHT, height - top), width, 4), np.uint8)
            for left in range(0, width, _PIECE_WIDTH):
                piece = pixels[:, left : left + _PIECE_WIDTH]
                piece[:] = window(left, top, piece.shape[1], len(piece))
            return pixels

        bands = map(band, raster.writing(range(0, height, _PIECE_HEIGHT)))
        write_png(file, height, bands, is_estimate=raster.is_estimate)


def shaded_windows(
    raster: Raster, scratch: BinaryIO, layer: str | None = None
) -> Callable[[int, int, int, int], NDArray[np.uint8]]:
    """Reads the area, and gives a function from left, top, width and height to RGBA pixels."""

    def view_of(terrain: Chunk | Preview) -> Records:
        if raster.feed.heightmap and isinstance(terrain, Chunk):
            return fine_view(terrain, layer)
        return top_view(terrain, layer)

    canvas = raster.draw(scratch, view_of)

    def window(left: int, top: int, width: int, height: int) -> NDArray[np.uint8]:
        view = canvas.read(left - MARGIN, top - MARGIN, width + 2 * MARGIN, height + 2 * MARGIN)
        return shade_inner(view, raster.lattice.step)

    return window
