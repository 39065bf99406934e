"""Square patches of the world, and the grid of chunks or larger tiles that they are cut from."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tgen.terrain.lattice import blocks_of
from tgen.terrain.rings import Bounds, Coordinates


class Patch(NamedTuple):
    """A square from its corner (x, y), in world columns or in the cells of a coarser map."""

    x: int
    y: int
    side: int

    def grown(self, margin: int) -> "Patch":
        return Patch(self.x - margin, self.y - margin, self.side + 2 * margin)

    def in_cells(self, cell: int) -> "Patch":
        return Patch(self.x // cell, self.y // cell, self.side // cell)

    def within(self, outer: "Patch") -> tuple[slice, slice]:
        """The part of a map of `outer` that this covers."""
        y, x = self.y - outer.y, self.x - outer.x
        return slice(max(y, 0), y + self.side), slice(max(x, 0), x + self.side)


@dataclass(frozen=True)
class TileGrid:
    """A world cut into tiles of `size` a side. They exist inside `bounds`, corners included."""

    size: int
    bounds: Bounds

    def square(self, x: int, y: int) -> Patch:
        return Patch(x * self.size, y * self.size, self.size)

    def recut(self, size: int) -> "TileGrid":
        """The tiles of another size that cover the same world."""
        x0, y0, x1, y1 = (end // size for end in blocks_of(self.bounds, self.size))
        return TileGrid(size, (x0, y0, x1, y1))

    def in_cells(self, cell: int) -> "TileGrid":
        return TileGrid(self.size // cell, self.bounds)

    def places(self, square: Patch) -> list[Coordinates]:
        return list(itertools.product(*self._span(square)))

    def stitch(self, square: Patch, tile: Callable[[Coordinates], NDArray[Any]]) -> NDArray[Any]:
        """One map over `square`, [..., y, x]. Past the world's edge, the last column repeats."""
        xs, ys = self._span(square)

        def part(x: int, y: int) -> NDArray[Any]:
            return tile((x, y))[..., *square.within(self.square(x, y))]

        whole = np.concatenate([np.concatenate([part(x, y) for x in xs], -1) for y in ys], -2)
        if whole.shape[-2:] == (square.side, square.side):
            return whole
        before = max(ys[0] * self.size - square.y, 0), max(xs[0] * self.size - square.x, 0)
        pads = [(b, square.side - b - n) for b, n in zip(before, whole.shape[-2:], strict=True)]
        return np.pad(whole, [(0, 0)] * (whole.ndim - 2) + pads, mode="edge")

    def _span(self, square: Patch) -> tuple[range, range]:
        x0, y0, x1, y1 = self.bounds
        last_x, last_y = ((start + square.side - 1) // self.size for start in square[:2])
        return (
            range(max(square.x // self.size, x0), min(last_x, x1) + 1),
            range(max(square.y // self.size, y0), min(last_y, y1) + 1),
        )
