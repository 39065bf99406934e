"""A tile as a small .tgc, for clients that draw distant land: one column for each cell."""

import numpy as np
from numpy.typing import NDArray

from tgen.formats import tgc
from tgen.render.picture import INNER
from tgen.render.views import View
from tgen.terrain.chunk import Chunk
from tgen.terrain.layers import Layer
from tgen.terrain.palette import Kind, Palette
from tgen.tiles.scheme import Tile

_LAND = Kind(1, "land")


def coarse(view: View, tile: Tile, cells: int) -> bytes:
    """Each cell is one block, the mean of its columns' tops. A cell that is not known has none.

    A cell is wholly dry or wholly wet, as most of it is, or the sea would slope up its shores.
    """
    view = view[INNER]
    cells = min(cells, len(view))
    edges = np.arange(cells + 1) * len(view) // cells

    def sums(values: NDArray[np.generic]) -> NDArray[np.int64]:
        rows = np.add.reduceat(values, edges[:-1], axis=0, dtype=np.int64)
        return np.add.reduceat(rows, edges[:-1], axis=1)

    known, wet = view["known"], view["depth"] > 0
    is_wet = 2 * sums(wet) > sums(known)
    cell_of = np.arange(cells).repeat(np.diff(edges))
    chosen = known & (wet == is_wet[np.ix_(cell_of, cell_of)])
    counts = sums(chosen)

    def mean(values: NDArray[np.integer]) -> NDArray[np.int32]:
        return np.asarray((2 * sums(values * chosen) + counts) // np.maximum(2 * counts, 1), "<i4")

    height, level = mean(view["height"]), mean(view["height"] + view["depth"])
    land = [mean(view["colour"][..., channel]) for channel in range(3)]
    red, green, blue = (mean(view["water"][..., channel]) for channel in range(3))
    blocks = np.stack([*land, np.full_like(height, _LAND.id)], axis=-1).astype(np.uint8)
    chunk = Chunk(
        x=tile.x,
        y=tile.y,
        bottom=height - 1,
        count=(counts > 0).astype(np.int32),
        blocks=blocks[counts > 0],
        layers={
            "water_depth": Layer(level - height),
            "water_colour": Layer(red << 16 | green << 8 | blue),
        },
        palette=Palette((_LAND,)),
        sea_level=None,
    )
    return tgc.encode(chunk)
