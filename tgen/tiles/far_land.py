"""What `mountains` or `rivers` would do to a tile, so that far land is the same as near land."""

import numpy as np
from numpy.typing import NDArray

from tgen.heightmap import extent_of
from tgen.neural.far import SHAPE, FarSquare, reshaped
from tgen.neural.mountains.processor import COLD_SIDE, SPACING, Mountains
from tgen.neural.rivers.basins import DRY
from tgen.render.picture import MARGIN
from tgen.render.views import View
from tgen.sources.far import FarRun
from tgen.terrain.rings import Coordinates
from tgen.tiles.samples import Gradual
from tgen.tiles.scheme import Tile

MOST_STEP = 32
"""Columns to a pixel. Further off, a valley is too narrow to show."""
_SQUARES_AT_ONCE = 25
_MOST_RAW_CHUNKS = 400
"""For the first square of a world that has no preview."""


class FarLand(Gradual):
    """It is filled a square at a time."""

    def __init__(self, run: FarRun, tile: Tile) -> None:
        assert isinstance(run.processor, Mountains)
        self._run, self._mountains, profile = run, run.processor, run.guest.world.profile
        self.side, blocks = tile.side(profile.chunk_size), tile.span * profile.chunk_size
        self._step, self._sea_level = blocks // self.side, profile.spec.layout.sea
        self._shape = np.zeros((self.side + 2 * MARGIN,) * 2, SHAPE)
        self._shape["water"] = DRY

        middles = (2 * np.arange(-MARGIN, self.side + MARGIN) + 1) * blocks // (2 * self.side)
        x0, y0, x1, y1 = extent_of(profile)
        self._columns, self._squares = [], []
        for start, first, last in ((tile.x * blocks, x0, x1), (tile.y * blocks, y0, y1)):
            self._columns.append(columns := (start + middles).clip(first, last))
            # The margin comes from the rims of the tile's own squares.
            self._squares.append(columns.clip(start, start + blocks - 1) // SPACING)
        xs, ys = (np.unique(each).tolist() for each in self._squares)
        is_cheap = run.from_preview or (COLD_SIDE / profile.chunk_size) ** 2 <= _MOST_RAW_CHUNKS
        super().__init__([(x, y) for y in ys for x in xs if is_cheap and self._step <= MOST_STEP])
        self.is_quick = profile.preview is not None and self.total <= _SQUARES_AT_ONCE
        """Whether a request may wait for all of it."""

    @property
    def nbytes(self) -> int:
        return self._shape.nbytes

    async def look(self, place: Coordinates, side: int) -> NDArray[np.void]:
        xs, ys = (tuple(self._columns[n][self._squares[n] == place[n]].tolist()) for n in (0, 1))
        return await self._run.shape(FarSquare(self._mountains, *place, xs, ys, self._step))

    def add(self, place: Coordinates, view: NDArray[np.void]) -> None:
        self._shape[np.ix_(self._squares[1] == place[1], self._squares[0] == place[0])] = view
        self.seen += 1

    def over(self, raw: View, layer: str | None) -> View:
        view = reshaped(raw, self._shape, self._mountains, self._sea_level)
        if layer not in (None, "ground"):  # as `top_view` draws a layer
            view["height"] += view["depth"]
            view["depth"] = 0
        return view
