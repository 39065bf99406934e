"""Terrain seen from above: x runs right and y down."""

import numpy as np
from numpy.typing import NDArray

from tgen.terrain.chunk import Chunk
from tgen.terrain.heightmap_layers import ELEVATION
from tgen.terrain.layers import find_layer
from tgen.terrain.preview import Preview
from tgen.terrain.surface import surface_of

COLUMN = np.dtype(
    [
        ("colour", "u1", 3),
        ("water", "u1", 3),
        ("type", "<i4"),
        ("known", "?"),
        ("height", "<i4"),
        ("depth", "<i4"),
    ]
)
"""A column's highest solid block, the z just above it, and the colour and depth of water over it.

Water whose colour is all zeros is drawn as a clear sea. A column of all zeros is not known, so
views are stitched into `np.zeros(shape, COLUMN)`.
"""

MARGIN = 4
"""A shaded pixel depends on the columns this near it, and on no others."""
INNER = np.s_[MARGIN:-MARGIN, MARGIN:-MARGIN]

_SHALLOWS = np.array([74, 178, 196], np.float32)
_DEEPS = np.array([20, 62, 122], np.float32)
# Sunlit slopes lean warm and shaded ones cool, which reads as depth better than grey does.
_SUN_TINT = np.array([1.06, 1.0, 0.82], np.float32)
_HIGHLIGHT = 200

Floats = NDArray[np.float32]


def top_view(terrain: Chunk | Preview, layer: str | None = None) -> NDArray[np.void]:
    """[y, x] of COLUMN. In a `layer`'s colours, water is level ground, so that it hides nothing.

    The layer "ground" has heights alone. In a preview, the ground is the top of each column.
    """
    if not isinstance(terrain, Chunk):
        return _of_preview(terrain, layer)
    view = _of_chunk(terrain, layer)
    if terrain.values is not None and ELEVATION in terrain.layers:
        view[np.isnan(terrain.values)] = 0  # past a heightmap's edge
    return view


def fine_view(chunk: Chunk, layer: str | None = None) -> NDArray[np.void]:
    """A heightmap's `top_view` with fractions in its heights, so that plains show no contours."""
    fields = [(name, "<f4" if name == "height" else COLUMN[name]) for name in COLUMN.names or ()]
    view = top_view(chunk, layer).astype(fields)
    view["height"] += np.nan_to_num(chunk.layer(ELEVATION) - chunk.height)
    return view


def _of_chunk(chunk: Chunk, layer: str | None) -> NDArray[np.void]:
    view = np.zeros((chunk.size, chunk.size), COLUMN)
    view["known"] = True
    if layer == "ground":
        view["height"] = chunk.ground
        return view
    surface = surface_of(chunk)
    view["type"] = surface.ids
    if layer is not None:
        shown = find_layer(chunk.layers, layer)
        view["colour"] = shown.colours(chunk.size)
        view["height"] = chunk.height + surface.water_depth
        if shown.categories is None:  # The shadows of trees would pass for numbers.
            np.copyto(view["height"], chunk.ground, where=surface.water_depth == 0)
        return view
    view["colour"] = surface.colours
    view["height"] = chunk.height
    view["depth"] = surface.water_depth
    if surface.water_colours is not None:
        view["water"] = np.where(surface.water_depth[..., None] > 0, surface.water_colours, 0)
    return view


def _of_preview(preview: Preview, layer: str | None) -> NDArray[np.void]:
    view = np.zeros(preview.ground.shape, COLUMN)
    view["known"] = True
    view["height"] = preview.ground
    if layer in (None, "ground"):
        view["colour"] = preview.colours
        view["depth"] = preview.water_depth
    else:
        view["colour"] = find_layer(preview.layers, layer).cell_colours()
        view["height"] += preview.water_depth
    return view


def shade(view: NDArray[np.void], spacing: float = 1) -> NDArray[np.uint8]:
    """[y, x, RGBA]: the view lit from the north-west, with `spacing` blocks to a pixel."""
    known, depth = view["known"], view["depth"].astype(np.float32)
    height = view["height"].astype(np.float32)
    # Seen from afar, slopes average out; a little exaggeration keeps the relief readable.
    light = _light(np.where(known, height / np.float32(spacing**0.75), np.float32("nan")))
    colour = view["colour"] * (1 + light[..., None] * _SUN_TINT)
    # Highlights are rolled off and not cut, or sunlit snow would lose its shape.
    glare = np.maximum(colour - _HIGHLIGHT, 0)
    colour += glare / np.sqrt(1 + (glare / (255 - _HIGHLIGHT)) ** 2) - glare

    wet = depth > 0
    deep = depth[wet, None]
    murk = deep / (deep + 14)
    water = _SHALLOWS + (_DEEPS - _SHALLOWS) * murk
    if len(deep) and (own := view["water"][wet]).any():
        water = np.where(own.any(axis=1, keepdims=True), own * (1.1 - 0.7 * murk), water)
    water *= 1 + 0.12 * light[wet, None]
    colour[wet] = water + (colour[wet] - water) * (2.2 / (deep + 3.6)) ** 2

    pixels = np.empty((*view.shape, 4), np.uint8)
    pixels[..., :3] = np.clip(colour + 0.5, 0, 255)
    pixels[..., 3] = 255
    pixels[~known] = 0
    return pixels


def shade_inner(view: NDArray[np.void], spacing: float) -> NDArray[np.uint8]:
    """`shade` less a MARGIN each way, so that neighbouring pictures meet without a seam."""
    if not view["known"][INNER].any():
        return np.zeros((*view[INNER].shape, 4), np.uint8)
    return shade(view, spacing)[INNER]


def _light(height: Floats) -> Floats:
    """How much brighter than level ground each column is. Unknown heights are NaN."""
    rows, columns = height.shape
    padded = np.pad(height, MARGIN, constant_values=np.nan)

    def rises(dx: int, dy: int) -> tuple[Floats, Floats]:
        """How far the columns at this offset, and at its opposite, stand above each one."""
        ahead = padded[MARGIN + dy :, MARGIN + dx :][:rows, :columns] - height
        behind = padded[MARGIN - dy :, MARGIN - dx :][:rows, :columns] - height
        # Where one is unknown, the slope is taken to carry on; where both are, to be level.
        np.negative(behind, out=ahead, where=np.isnan(ahead))
        ahead[np.isnan(ahead)] = 0
        np.negative(ahead, out=behind, where=np.isnan(behind))
        return ahead, behind

    # Heights are whole blocks, so slopes taken from next neighbours alone would show as stripes.
    slope, hollow, shadow = np.zeros((3, rows, columns), np.float32)
    for step in range(1, MARGIN + 1):
        (east, west), (south, north) = rises(step, 0), rises(0, step)
        south_east, north_west = rises(step, step)
        sunward, leeward = north_west + west + north, south_east + east + south
        slope += _soft((leeward - sunward) / (6 * step)) / MARGIN
        hollow += _soft((leeward + sunward) / (6 * step)) / MARGIN
        shadow = np.maximum(shadow, north_west - 1.5 * step)
    light: Floats = 0.62 * slope - 0.22 * hollow - 0.2 * _soft(shadow / 2)
    return np.where(light > 0, 0.75 * light, light)


def _soft(values: NDArray[np.floating]) -> Floats:
    """Squeeze into -1..1, so that a cliff is neither black nor white."""
    return np.asarray(values / (1 + np.abs(values)), np.float32)
