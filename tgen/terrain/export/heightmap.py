"""An area as a 16-bit heightmap, with a JSON file beside it that says how to read it."""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tgen.errors import InputError
from tgen.files import atomic_write
from tgen.terrain.areas import Area, Rect
from tgen.terrain.export import png
from tgen.terrain.export.canvas import Canvas, pixel_size
from tgen.terrain.export.feed import Feed, scratch_beside
from tgen.terrain.export.targets import Scale, find_target

_FORMAT, _VERSION = "tgen-heightmap", 1
_BAND_ROWS = 8
_BIAS = 1 << 30
"""Added to heights on the canvas, so that its zeros mean that no chunk is there."""


def export_heightmap(
    feed: Feed, area: Area, path: Path, target_name: str | None, layer: str
) -> list[Path]:
    extension, notes_path = path.suffix.lower(), path.with_suffix(".json")
    target = find_target(target_name, extension)
    _check_replaceable(notes_path, path)
    size, (x0, y0, _, _) = feed.chunk_size, area.bounds
    asked = pixel_size(area.bounds, size)
    width, height = target.size(*asked)
    if (width, height) != asked:
        # The engine's size is reached with the real terrain to the east and south, not by scaling.
        x1 = min(x0 + (width - 1) // size, feed.bounds[2])
        y1 = min(y0 + (height - 1) // size, feed.bounds[3])
        area = feed.within_limits(Rect(x0, y0, x1, y1))
    reached = pixel_size(area.bounds, size)

    with atomic_write(path) as file, scratch_beside(path) as scratch:
        canvas = Canvas(scratch, min(width, reached[0]), min(height, reached[1]), np.dtype("i4"))
        lowest, highest, sea_level = _draw(feed, area, canvas, layer)
        scale = target.scale(lowest, highest)
        order = -1 if target.south_first else 1
        tops = range(0, height, _BAND_ROWS)[::order]
        bands = (
            _band(canvas, top, (width, height), lowest, scale)[::order]
            for top in feed.track("Writing", tops, len(tops), area.count)
        )
        if extension == ".png":
            png.write_png(file, width, height, png.GREY_16, bands)
        else:
            file.writelines(band.tobytes() for band in bands)

        notes = {
            "format": _FORMAT,
            "version": _VERSION,
            "file": path.name,
            "layer": layer,
            "size": [width, height],
            "origin": [x0 * size, y0 * size],
            "row_order": "south-first" if target.south_first else "north-first",
            "scale": scale.step,
            "offset": scale.offset,
            "lowest": lowest,
            "highest": highest,
            "water_level": None if sea_level is None else sea_level + 1,
        }
        if target_name:
            notes[target_name] = target.settings(width, height, scale)
        # A full disk must show now, before the new notes take the place of the old.
        file.flush()
        with atomic_write(notes_path) as notes_file:
            notes_file.write(json.dumps(notes, indent=2).encode() + b"\n")
    return [path, notes_path]


def _check_replaceable(notes_path: Path, path: Path) -> None:
    """The user did not name this file, so only this heightmap's earlier notes may be replaced."""
    if not notes_path.exists():
        return
    try:
        with notes_path.open("rb") as file:
            notes = json.loads(file.read(1 << 16))
        ours = notes["format"] == _FORMAT and (
            notes["file"] == path.name or not path.with_name(notes["file"]).exists()
        )
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        ours = False
    if not ours:
        raise InputError(
            f"The heightmap's scale goes in {notes_path}, which already holds something else. "
            "Move that file, or choose another name."
        )


def _draw(feed: Feed, area: Area, canvas: Canvas, layer: str) -> tuple[int, int, int | None]:
    """Put the area's heights on the canvas, and give the lowest, the highest and sea level."""
    size, (x0, y0, _, _) = feed.chunk_size, area.bounds
    lowest, highest = _BIAS, -_BIAS
    for chunk in feed.read(area):
        left, top = (chunk.x - x0) * size, (chunk.y - y0) * size
        heights = chunk.layer(layer)[: canvas.height - top, : canvas.width - left]
        canvas.write(left, top, heights + _BIAS)
        lowest, highest = min(lowest, int(heights.min())), max(highest, int(heights.max()))
    return lowest, highest, chunk.sea_level


def _band(
    canvas: Canvas, top: int, size: tuple[int, int], lowest: int, scale: Scale
) -> NDArray[np.uint16]:
    """Some rows of the file. Past the edge of the world, its last row and column are repeated."""
    width, height = size
    rows = np.arange(top, min(top + _BAND_ROWS, height)).clip(max=canvas.height - 1)
    stored = canvas.read(0, int(rows[0]), canvas.width, len(rows))[rows - rows[0]]
    stored = np.pad(stored, ((0, 0), (0, width - canvas.width)), mode="edge")
    heights = np.where(stored == 0, lowest, stored - _BIAS)
    return np.rint((heights - scale.offset) / scale.step).astype("<u2")
