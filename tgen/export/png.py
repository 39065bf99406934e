"""Writing a PNG a few rows at a time. Pillow needs the whole picture in memory."""

import struct
import zlib
from collections.abc import Iterable
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

# Bits in a sample, then the colour type.
RGBA = (8, 6)
GREY_8 = (8, 0)
GREY_16 = (16, 0)

_FILTER_FROM_LEFT = 1


def write_png(
    file: BinaryIO,
    width: int,
    height: int,
    kind: tuple[int, int],
    bands: Iterable[NDArray[Any]],
    *,
    is_estimate: bool = False,
) -> None:
    """`bands` are whole rows from the top down: [y, x, 4] of uint8, or [y, x] of a grey."""
    file.write(b"\x89PNG\r\n\x1a\n")
    _write_chunk(file, b"IHDR", struct.pack(">II5B", width, height, *kind, 0, 0, 0))
    if is_estimate:
        _write_chunk(file, b"tEXt", b"Description\0Estimate")
    compressor = zlib.compressobj(4)
    for band in bands:
        rows = band.astype(band.dtype.newbyteorder(">")).view(np.uint8).reshape(len(band), -1)
        pixel = rows.shape[1] // width
        rows[:, pixel:] -= rows[:, :-pixel]
        if data := compressor.compress(np.insert(rows, 0, _FILTER_FROM_LEFT, axis=1).tobytes()):
            _write_chunk(file, b"IDAT", data)
    _write_chunk(file, b"IDAT", compressor.flush())
    _write_chunk(file, b"IEND", b"")


def _write_chunk(file: BinaryIO, name: bytes, data: bytes) -> None:
    checksum = zlib.crc32(data, zlib.crc32(name))
    file.write(struct.pack(">I", len(data)) + name + data + struct.pack(">I", checksum))
