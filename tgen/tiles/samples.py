"""A far tile's view from a few of its real chunks, for a world that has no preview."""

import time
from collections import deque
from collections.abc import Sequence

import numpy as np

from tgen.render.canvas import Mosaic
from tgen.render.picture import MARGIN
from tgen.render.views import View, blank, over, pick, resize, shrink
from tgen.terrain.rings import Bounds, Coordinates
from tgen.tiles.scheme import Tile
from tgen.tiles.viewer import FAILURE_SECONDS

CELLS = 16
"""A tile takes one chunk from each of at most CELLS × CELLS squares."""
_LEAST_SIDE = 8
_MOST_DETAIL = 128
"""Columns a side that a tile keeps, so that a large screen's tiles all fit in memory."""


class Gradual:
    """What a tile shows that is looked at place by place, by the `Sampler`."""

    side: int
    """Columns a side of the views that `add` takes."""

    def __init__(self, places: Sequence[Coordinates]) -> None:
        self.waiting = deque(places)
        self.total, self.seen = len(places), 0
        self.failed: list[Coordinates] = []
        self._retry_at = 0.0

    @property
    def is_done(self) -> bool:
        return self.seen + len(self.failed) == self.total

    def add(self, place: Coordinates, view: View) -> None:
        raise NotImplementedError

    def fail(self, place: Coordinates) -> None:
        self.failed.append(place)
        self._retry_at = time.monotonic() + FAILURE_SECONDS

    def retry_if_due(self) -> None:
        if time.monotonic() > self._retry_at:
            self.waiting += self.failed
            self.failed.clear()


class Samples(Gradual):
    """Which chunks stand for a tile, and what has been seen of them."""

    def __init__(self, tile: Tile, chunk_size: int, bounds: Bounds) -> None:
        self._tile, self._side, self._bounds = tile, tile.side(chunk_size), bounds
        self._cells = cells = min(tile.span, CELLS)
        self._means = blank(cells)
        self._whole: Mosaic | None = None
        """The chunks themselves, in a tile that is near enough to have all of them sampled."""
        self.side = min(_LEAST_SIDE, chunk_size)
        if cells == tile.span:
            self.side = min(self._side, _MOST_DETAIL) // cells
            self._whole = Mosaic(*tile.bounds[:2], cells, self.side)
        super().__init__(self._coarse_to_fine())

    @property
    def nbytes(self) -> int:
        return 128 * self.total + (self._whole.view.nbytes if self._whole else 0)

    def add(self, place: Coordinates, view: View) -> None:
        stride = self._tile.span // self._cells
        i, j = (each // stride % self._cells for each in place)
        self._means[j, i] = shrink(view, 1)[0, 0]
        if (view["depth"] > 0).mean() < 0.5:
            self._means["depth"][j, i] = 0
        if self._whole:
            self._whole.paste(place, view)
        self.seen += 1

    def view(self, sea_level: int | None) -> View:
        """With a margin. The land between the samples is blended from the nearest ones."""
        if not self.seen:
            return blank(self._side + 2 * MARGIN)
        view, sea_level = _filled(self._means), sea_level or 0
        if self._whole:
            view = over(self._whole.view, _blended(view, len(self._whole.view), sea_level))
        view = _blended(view, self._side, sea_level)
        for lines, start, first, last in (
            (view.T, self._tile.bounds[0], *self._bounds[0::2]),
            (view, self._tile.bounds[1], *self._bounds[1::2]),
        ):
            edges = start + np.arange(self._side + 1) * self._tile.span / self._side
            lines[(edges[1:] <= first) | (edges[:-1] >= last + 1)] = blank(1)
        padded = Mosaic(0, 0, 1, self._side, MARGIN)
        padded.paste((0, 0), view)
        return padded.view

    def _coarse_to_fine(self) -> list[Coordinates]:
        """The middle chunk of each square in the world. Each round halves the gaps."""
        stride, (x0, y0, x1, y1) = self._tile.span // self._cells, self._bounds
        steps, places = range(self._cells), []
        for i, j in sorted(((i, j) for j in steps for i in steps), key=_turn):
            x, y = self._tile.bounds[0] + i * stride, self._tile.bounds[1] + j * stride
            left, right = max(x, x0), min(x + stride - 1, x1)
            top, bottom = max(y, y0), min(y + stride - 1, y1)
            if left <= right and top <= bottom:
                places.append(((left + right + 1) // 2, (top + bottom + 1) // 2))
        return places


def _turn(cell: Coordinates) -> list[int]:
    """The order of an ordered dither, in which any first few are spread evenly."""
    i, j = cell
    return [2 * ((i ^ j) >> bit & 1) + (j >> bit & 1) for bit in range(CELLS.bit_length())]


def _filled(means: View) -> View:
    """Each unknown cell is a copy of the nearest known one."""
    known = np.argwhere(means["known"])
    cells = np.indices(means.shape).reshape(2, -1).T
    nearest = known[((cells[:, None] - known) ** 2).sum(axis=2).argmin(axis=1)]
    filled: View = means[nearest[:, 0], nearest[:, 1]].reshape(means.shape)
    return filled


def _blended(means: View, side: int, sea_level: int) -> View:
    nearest = np.arange(side) * len(means) // side
    view = pick(means, nearest, nearest)
    view["height"] = resize(means["height"], side).round()
    for channel in range(3):
        view["colour"][..., channel] = resize(means["colour"][..., channel], side).round()
    # Land counts as negative depth, or water would spread up to the next sample.
    dry = np.minimum(sea_level + 1 - means["height"], -1)
    depth = np.where(means["depth"] > 0, means["depth"], dry)
    view["depth"] = resize(depth, side).round().clip(min=0)
    return view
