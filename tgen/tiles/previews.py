"""A tile's view from the profile's preview."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tgen.generator import Profile
from tgen.generator.preview import entry_of
from tgen.heightmap import extent_of
from tgen.render.picture import MARGIN, top_view
from tgen.render.views import View, blank, pick
from tgen.sources.previewed import Previewed
from tgen.terrain.lattice import Lattice
from tgen.terrain.preview import Preview
from tgen.tiles.scheme import CHUNK_ZOOM, Tile


@dataclass(frozen=True)
class TilePreview:
    """The preview under a tile and its margin, for all layers."""

    preview: Preview
    columns: NDArray[np.int64]
    """For each column of the view, the preview's; -1 outside the world."""
    rows: NDArray[np.int64]

    @classmethod
    async def of(cls, source: Previewed, tile: Tile) -> Self:
        profile = source.guest.world.profile
        blocks, side = tile.span * profile.chunk_size, tile.side(profile.chunk_size)
        # A step is a whole number of blocks, so each pixel takes the nearest cell.
        step = blocks // min(side, entry_of(profile).tile_cells)
        x0, y0, x1, y1 = extent_of(profile)
        x, columns = _cells(tile.x * blocks, blocks, side, step, x0, x1)
        y, rows = _cells(tile.y * blocks, blocks, side, step, y0, y1)
        lattice = Lattice(x, y, step, columns.max() + 1, rows.max() + 1)
        return cls(await source.preview(lattice), columns, rows)

    @property
    def nbytes(self) -> int:
        return self.preview.nbytes

    def view(self, layer: str | None) -> View:
        view = pick(top_view(self.preview, layer), self.rows, self.columns)
        view[self.rows < 0] = view[:, self.columns < 0] = blank(1)
        return view


def _cells(
    start: int, blocks: int, side: int, step: int, first: int, last: int
) -> tuple[int, NDArray[np.int64]]:
    """Along one axis: the first cell's block, and each pixel's cell.

    The cells are the same for every tile of a zoom, so that neighbours meet without a seam.
    """
    edges = start + np.arange(-MARGIN, side + MARGIN + 1) * blocks // side
    inside = (edges[1:] > first) & (edges[:-1] <= last)
    wanted = (edges[:-1] + edges[1:]) // 2 // step * step + step // 2
    lowest, highest = first + (step // 2 - first) % step, last - (last - step // 2) % step
    if lowest > highest:  # The whole world lies between two cells.
        lowest = highest = (first + last) // 2
    places = wanted.clip(lowest, highest)
    corner = int(places[inside][0])
    return corner, np.where(inside, (places - corner) // step, -1)


def landmark_zoom(profile: Profile) -> int | None:
    """The farthest zoom whose tiles have their landmarks found in one call of the guest."""
    if profile.preview is None or profile.preview.landmarks is None:
        return None
    chunks = max(profile.preview.landmarks.reach // profile.chunk_size, 1)
    return max(CHUNK_ZOOM - (chunks.bit_length() - 1), 0)
