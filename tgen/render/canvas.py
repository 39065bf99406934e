"""Joining pieces into one raster: in memory for a map's tile, and in a file for an export."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from tgen.render.views import View, blank, opaque
from tgen.terrain.lattice import overlap
from tgen.terrain.rings import Coordinates


class Mosaic:
    """`cells` × `cells` views of `cell_side` columns from cell (x, y) on, and a margin around."""

    def __init__(self, x: int, y: int, cells: int, cell_side: int, margin: int = 0) -> None:
        self.x, self.y, self.cells, self.cell_side, self.margin = x, y, cells, cell_side, margin
        self.view = blank(cells * cell_side + 2 * margin)

    def places(self) -> list[Coordinates]:
        """The cells that it needs, those of the margin last."""
        reach = -(-self.margin // self.cell_side)
        steps = range(-reach, self.cells + reach)
        places = [(self.x + i, self.y + j) for j in steps for i in steps]
        return sorted(places, key=lambda place: not self.is_inner(place))

    def is_inner(self, place: Coordinates) -> bool:
        return 0 <= place[0] - self.x < self.cells and 0 <= place[1] - self.y < self.cells

    def paste(self, place: Coordinates, cell: View) -> None:
        left = self.margin + (place[0] - self.x) * self.cell_side
        top = self.margin + (place[1] - self.y) * self.cell_side
        here, there = overlap(self.view.shape, left, top, cell.shape)
        opaque(self.view)[here] = opaque(cell)[there]


class Canvas:
    """Records in a file, all zeros until pasted. A memory map would count as memory in use."""

    def __init__(self, file: BinaryIO, width: int, height: int, dtype: np.dtype[np.void]) -> None:
        self._file, self.width, self.height, self.dtype = file, width, height, dtype

    def paste(self, left: int, top: int, piece: NDArray[np.void]) -> None:
        for row in self._rows(left, top, np.ascontiguousarray(opaque(piece))):
            self._file.write(row.data)

    def read(self, left: int, top: int, width: int, height: int) -> NDArray[np.void]:
        """Whatever lies outside the canvas is zero."""
        piece = np.zeros((height, width), self.dtype)
        for row in self._rows(left, top, piece):
            self._file.readinto(row.data)  # type: ignore[attr-defined]
        return piece

    def _rows(self, left: int, top: int, piece: NDArray[np.void]) -> Iterator[NDArray[Any]]:
        """What the canvas covers of each of the piece's rows, with the file positioned there."""
        (rows, columns), there = overlap((self.height, self.width), left, top, piece.shape)
        for y, row in enumerate(opaque(piece)[there].view(np.uint8), rows.start):
            self._file.seek((y * self.width + columns.start) * self.dtype.itemsize)
            yield row
