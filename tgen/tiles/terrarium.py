"""Heights as a PNG in the Terrarium encoding: z = R * 256 + G + B / 256 - 32768."""

import numpy as np

from tgen.render.picture import MARGIN
from tgen.render.png_files import to_png
from tgen.render.views import View, pick
from tgen.tiles.scheme import TILE_PIXELS

_ZERO = 32768


def terrarium(view: View, sea_level: int | None, water: bool) -> bytes:
    """Always TILE_PIXELS a side, and opaque: clients would read a clear pixel as a deep pit.

    What is not known lies level with the sea. With `water`, so does the sea bed.
    """
    side = len(view) - 2 * MARGIN
    nearest = MARGIN + (2 * np.arange(TILE_PIXELS) + 1) * side // (2 * TILE_PIXELS)
    view = pick(view, nearest, nearest)
    heights = view["height"] + view["depth"] * water
    heights[~view["known"]] = 0 if sea_level is None else sea_level + 1
    coded = (heights + _ZERO).clip(0, 2 * _ZERO - 1)
    return to_png(np.stack([coded >> 8, coded & 0xFF, 0 * coded], axis=-1).astype(np.uint8))
