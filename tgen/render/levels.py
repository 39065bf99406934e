"""A level's picture: flat tiles, a line along each wall, and labelled entities."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from tgen.terrain.level import Level
from tgen.terrain.markers import Marker, markers_of

_WIDTH, _LEAST_SCALE, _MOST_SCALE, _MOST_PIXELS = 1600, 4, 16, 1 << 24
_INK, _WALL_LINE = "#0b0d12", (245, 245, 240)
_FONT_PIXELS, _GAP, _MOST_LABELS = 13, 3, 1000

Box = tuple[int, int, int, int]


def scale_of(level: Level) -> int:
    """Pixels along a tile's side."""
    wanted = min(max(_WIDTH // level.size, _LEAST_SCALE), _MOST_SCALE)
    return max(min(wanted, int((_MOST_PIXELS / level.tiles.size) ** 0.5)), 1)


def tile_picture(level: Level, layer: str | None = None) -> NDArray[np.uint8]:
    """[y, x, 3]: the colours of the tiles, or of a layer, with no entities."""
    scale, solid = scale_of(level), level.solid
    colours = level.layers[layer].cell_colours() if layer else level.palette.colours(level.tiles)
    pixels = colours.repeat(scale, axis=0).repeat(scale, axis=1)
    if scale >= _LEAST_SCALE:
        # The line lies on the solid side, so that a corridor keeps its width.
        cells = pixels.reshape(level.rows, scale, level.columns, scale, 3).swapaxes(1, 2)
        is_open, thick = np.pad(~solid, 1), max(scale // 8, 1)
        ends = {0: slice(thick), 1: slice(None), 2: slice(-thick, None)}
        for j, i in np.ndindex(3, 3):
            faces = solid & is_open[j : j + level.rows, i : i + level.columns]
            cells[:, :, ends[j], ends[i]][faces] = _WALL_LINE
    return pixels


def level_picture(level: Level) -> NDArray[np.uint8]:
    picture, scale = Image.fromarray(tile_picture(level)), scale_of(level)
    draw, taken = ImageDraw.Draw(picture), np.zeros((picture.height, picture.width), np.bool_)
    markers = [each for each in markers_of(level) if _is_in_sight(each, level)]
    boxes = [_box(each, scale) for each in markers]
    # Areas lie at the bottom, and exits on top.
    for marker, box in sorted(zip(markers, boxes, strict=True), key=lambda m: m[0].rank)[::-1]:
        left, top, right, bottom = box
        if marker.extent:
            draw.rectangle(box, outline=marker.colour, width=1 + bool(marker.label))
            continue
        shape = draw.rectangle if marker.is_exit else draw.ellipse
        shape(box, fill=marker.colour, outline=_INK, width=1 + (scale >= 10))
        taken[max(top, 0) : bottom + 1, max(left, 0) : right + 1] = True
    font = ImageFont.load_default(_FONT_PIXELS)
    labelled = [each for each in zip(markers, boxes, strict=True) if each[0].label]
    for marker, box in labelled[:_MOST_LABELS]:
        size = int(font.getlength(marker.label)) + 2 * _GAP, _FONT_PIXELS + _GAP
        places = [*_places(box, size, picture.size)]
        free = (each for each in places if not taken[each[1] : each[3], each[0] : each[2]].any())
        # An exit is labelled even where that covers something.
        if place := next(free, places[0] if marker.is_exit else None):
            left, top, right, bottom = place
            taken[top:bottom, left:right] = True
            draw.rounded_rectangle((left, top, right - 1, bottom - 1), _GAP, fill=_INK)
            draw.text((left + _GAP, top), marker.label, marker.colour, font)
    return np.asarray(picture)


def _is_in_sight(marker: Marker, level: Level) -> bool:
    (x, y), (width, height) = marker.place, marker.extent or (1, 1)
    return -width < x < level.columns and -height < y < level.rows


def _box(marker: Marker, scale: int) -> Box:
    x, y = (round(each * scale) for each in marker.anchor)
    if marker.extent:
        width, height = (max(round(each * scale), 1) for each in marker.extent)
        return x, y, x + width - 1, y + height - 1
    radius = max(scale // 2 - (not marker.is_exit), 4)
    return x - radius, y - radius, x + radius - 1, y + radius - 1


def _places(box: Box, size: tuple[int, int], picture: tuple[int, int]) -> Iterator[Box]:
    """For a label round `box`, the best first, each moved into the picture."""
    (left, top, right, bottom), (width, height) = box, size
    x, y = (left + right - width) // 2, (top + bottom - height) // 2
    above, below, before, after = top - height - 1, bottom + 2, left - width - 1, right + 2
    for i, j in ((x, above), (x, below), (after, y), (before, y), (after, above), (before, below)):
        i, j = max(min(i, picture[0] - width), 0), max(min(j, picture[1] - height), 0)
        yield i, j, i + width, j + height
