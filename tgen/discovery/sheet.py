"""A contact sheet of proposed layouts, to choose from by eye."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from tgen.render.png_files import to_png

_SIDE, _MARGIN, _CAPTION, _COLUMNS = 256, 12, 34, 4
_PAPER, _INK = (250, 250, 248), (20, 20, 20)
_RAMP = ((22, 48, 110), (60, 150, 170), (90, 160, 80), (200, 180, 110), (255, 255, 255))


def contact_sheet(pictures: Sequence[tuple[str, NDArray[np.float32]]]) -> bytes:
    """A PNG file. Each picture runs from blue at its lowest to white at its highest."""
    width, height = _SIDE + _MARGIN, _SIDE + _CAPTION + _MARGIN
    columns, rows = min(len(pictures), _COLUMNS), -(-len(pictures) // _COLUMNS)
    sheet = Image.new("RGB", (columns * width + _MARGIN, rows * height + _MARGIN), _PAPER)
    draw = ImageDraw.Draw(sheet)
    for index, (title, values) in enumerate(pictures):
        left, top = _MARGIN + index % _COLUMNS * width, _MARGIN + index // _COLUMNS * height
        low, high = np.percentile(values, [0.5, 99.5]).tolist()
        levels = np.linspace(low, high, len(_RAMP))
        channels = [np.interp(values, levels, ramp) for ramp in zip(*_RAMP, strict=True)]
        picture = Image.fromarray(np.dstack(channels).astype(np.uint8))
        size = [max(side * _SIDE // max(picture.size), 1) for side in picture.size]
        sheet.paste(
            picture.resize((size[0], size[1]), Image.Resampling.NEAREST), (left, top + _CAPTION)
        )
        what, _, where = title.partition(" at ")
        draw.text((left, top), f"{index + 1}. {what}\n{where[:42]}", _INK, font_size=12)
    return to_png(np.asarray(sheet))
