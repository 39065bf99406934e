"""A two-dimensional array that lives in a file."""

from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray


class Canvas:
    """All zeros until written. A memory map would be simpler, but counts as memory in use."""

    def __init__(self, file: BinaryIO, width: int, height: int, dtype: np.dtype[Any]) -> None:
        self._file = file
        self._dtype = dtype
        self.width = width
        self.height = height

    def write(self, left: int, top: int, tile: NDArray[Any]) -> None:
        """Whatever passes the right or the lower edge is left out."""
        for y, row in enumerate(tile[: self.height - top, : self.width - left], top):
            self._seek(left, y)
            self._file.write(row.tobytes())

    def read(self, left: int, top: int, width: int, height: int) -> NDArray[Any]:
        """Whatever lies outside the canvas is zero."""
        tile = np.zeros((height, width), self._dtype)
        start, stop = max(left, 0), min(left + width, self.width)
        for y in range(max(top, 0), min(top + height, self.height)):
            self._seek(start, y)
            row = np.frombuffer(self._file.read((stop - start) * self._dtype.itemsize), self._dtype)
            tile[y - top, start - left :][: len(row)] = row
        return tile

    def _seek(self, x: int, y: int) -> None:
        self._file.seek((y * self.width + x) * self._dtype.itemsize)
