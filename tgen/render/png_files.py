"""Pixels as PNG: in memory by Pillow, or a few rows at a time by PyPNG."""

import io
from collections.abc import Iterable
from itertools import chain
from typing import Any, BinaryIO

import png
from numpy.typing import NDArray
from PIL import Image


def to_png(pixels: NDArray[Any]) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=3)
    return file.getvalue()


def write_png(
    file: BinaryIO, height: int, bands: Iterable[NDArray[Any]], *, is_estimate: bool = False
) -> None:
    """`bands` are whole rows from the top down: [y, x, RGBA], or [y, x] of 8 or 16 bits of grey."""
    first = next(bands := iter(bands))
    is_grey, bits, big_endian = first.ndim == 2, 8 * first.itemsize, first.dtype.newbyteorder(">")
    writer = (_EstimateWriter if is_estimate else png.Writer)(
        first.shape[1],
        height,
        greyscale=is_grey,
        alpha=not is_grey,
        bitdepth=bits,
        compression=4,
        chunk_limit=1 << 16,
    )
    rows = chain.from_iterable(chain([first], bands))
    writer.write_packed(file, (row.astype(big_endian).tobytes() for row in rows))


class _EstimateWriter(png.Writer):  # type: ignore[misc]
    def write_preamble(self, outfile: BinaryIO) -> None:
        super().write_preamble(outfile)
        png.write_chunk(outfile, b"tEXt", b"Description\0Estimate")
