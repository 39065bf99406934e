"""An area as a 16-bit heightmap, with a JSON file beside it that says how to read it."""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tgen.errors import InputError
from tgen.files import atomic_write
from tgen.terrain.export import png
from tgen.terrain.export.canvas import Canvas
from tgen.terrain.export.feed import scratch_beside
from tgen.terrain.export.pixels import Pixels
from tgen.terrain.export.targets import Scale, find_target

_FORMAT, _VERSION = "tgen-heightmap", 1
_BAND_ROWS = 8
_BIAS = 1 << 30
"""Added to heights on the canvas, so that its zeros mean that no chunk is there."""


def export_heightmap(pixels: Pixels, path: Path, target_name: str | None, layer: str) -> list[Path]:
    extension, notes_path = path.suffix.lower(), path.with_suffix(".json")
    target = find_target(target_name, extension)
    _check_replaceable(notes_path, path)
    width, height = target.size(*pixels.size)
    # The engine's size is reached with the real terrain to the east and south, not by scaling.
    pixels = pixels.grown(width, height)
    spacing = pixels.lattice.step

    with atomic_write(path) as file, scratch_beside(path) as scratch:
        canvas = Canvas(scratch, *pixels.size, np.dtype("i4"))
        lowest, highest, sea_level = _draw(pixels, canvas, layer)
        scale = target.scale(lowest, highest)
        order = -1 if target.south_first else 1
        tops = range(0, height, _BAND_ROWS)[::order]
        bands = (
            _band(canvas, top, (width, height), lowest, scale)[::order]
            for top in pixels.feed.track("Writing", tops, len(tops), pixels.area.count)
        )
        if extension == ".png":
            png.write_png(file, width, height, png.GREY_16, bands)
        else:
            file.writelines(band.tobytes() for band in bands)

        notes = {
            "format": _FORMAT,
            "version": _VERSION,
            "file": path.name,
            "layer": "ground" if pixels.from_preview else layer,
            "source": "preview" if pixels.from_preview else "chunks",
            "size": [width, height],
            "origin": [pixels.lattice.x, pixels.lattice.y],
            "blocks_per_pixel": spacing,
            "row_order": "south-first" if target.south_first else "north-first",
            "scale": scale.step,
            "offset": scale.offset,
            "lowest": lowest,
            "highest": highest,
            "water_level": None if sea_level is None else sea_level + 1,
        }
        if target_name:
            notes[target_name] = target.settings(width, height, scale, spacing)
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


def _draw(pixels: Pixels, canvas: Canvas, layer: str) -> tuple[int, int, int | None]:
    """Put the area's heights on the canvas, and give the lowest, the highest and sea level."""
    lowest, highest = _BIAS, -_BIAS
    for patch in pixels.read(lambda chunk: chunk.layer(layer), lambda preview: preview.ground):
        canvas.write(patch.left, patch.top, (patch.values + _BIAS) * patch.inside)
        heights = patch.values[patch.inside]
        lowest, highest = min(lowest, int(heights.min())), max(highest, int(heights.max()))
    return lowest, highest, patch.sea_level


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
