"""An area as a 16-bit heightmap, with a JSON file beside it that says how to read it."""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tgen.errors import InputError, LimitError
from tgen.export import png
from tgen.export.canvas import Canvas
from tgen.export.feed import scratch_beside
from tgen.export.masks import Marks
from tgen.export.pixels import Pixels, has_height
from tgen.export.targets import Scale, find_target
from tgen.files import protect_inputs, replaced_together
from tgen.terrain.chunk import Chunk
from tgen.terrain.preview import Preview

_FORMAT, _VERSION = "tgen-heightmap", 1
_BAND_ROWS = 8
_BIAS = 1 << 30
"""Added to heights on the canvas, so that its zeros mean that no height is there."""
_CELL = np.dtype([("height", "i4"), ("mark", "u1")])


class _Survey(NamedTuple):
    lowest: int
    highest: int
    sea_level: int | None
    no_data: int
    """How many pixels of the area have no height."""


def export_heightmap(
    pixels: Pixels,
    path: Path,
    target_name: str | None,
    layer: str,
    *,
    masks: bool = False,
    may_round: bool = False,
) -> list[Path]:
    extension, notes_path, feed = path.suffix.lower(), path.with_suffix(".json"), pixels.feed
    target = find_target(target_name, extension)
    protect_inputs([notes_path], feed.inputs)
    old_masks = _earlier_masks(notes_path, path)
    protect_inputs(old_masks, feed.inputs)
    target.check_spacing(pixels.lattice.step)
    width, height = size = target.size(*pixels.size)
    # The engine's size is reached with the real terrain to the east and south, not by scaling.
    pixels = pixels.grown(width, height)
    spacing, marks = pixels.lattice.step, Marks() if masks else None

    with replaced_together(path, notes_path) as files, scratch_beside(path) as scratch:
        # These would pass for the new heightmap's, and the new notes may not claim them.
        files.obsolete = old_masks
        canvas = Canvas(scratch, *pixels.size, _CELL)
        lowest, highest, sea_level, no_data = _draw(pixels, canvas, layer, marks)
        scale = target.scale(lowest, highest)
        if scale.step > 1 and not may_round:
            raise LimitError(
                f"The heights run from {lowest:,} to {highest:,}, past the limit of 16 bits. "
                f"Name the file .tif, or add --estimate to round them to {scale.step:g} blocks."
            )
        is_estimate = pixels.is_estimate or scale.step > 1
        order = -1 if target.south_first else 1
        tops = range(0, height, _BAND_ROWS)
        bands = (
            _levels(_band(canvas, top, size)["height"], lowest, scale)[::order]
            for top in feed.track("Writing", tops[::order], len(tops), pixels.area.count)
        )
        with files.open(path) as file:
            if extension == ".png":
                png.write_png(file, width, height, png.GREY_16, bands, is_estimate=is_estimate)
            else:
                file.writelines(band.tobytes() for band in bands)

        mask_paths = {}
        listed = list(marks.masks()) if marks else []
        tracked = feed.track("Masks", listed, len(listed), pixels.area.count)
        for name, greys in tracked if marks else ():
            mask_paths[name] = mask_path = _mask_path(path, name)
            if mask_path.exists() and mask_path not in old_masks:
                raise _taken(f"A mask goes in {mask_path}")
            with files.open(mask_path) as mask:
                rows = (greys[_band(canvas, top, size)["mark"]] for top in tops)
                png.write_png(mask, width, height, png.GREY_8, rows)

        notes = {
            "format": _FORMAT,
            "version": _VERSION,
            "file": path.name,
            "layer": "ground" if pixels.is_estimate else layer,
            "source": "preview" if pixels.is_estimate else "chunks",
            "estimate": is_estimate,
            "size": [width, height],
            "origin": [pixels.lattice.x, pixels.lattice.y],
            "blocks_per_pixel": spacing,
            "row_order": "south-first" if target.south_first else "north-first",
            "scale": scale.step,
            "offset": scale.offset,
            "lowest": lowest,
            "highest": highest,
            "no_data": no_data,
            "water_level": None if sea_level is None else sea_level + 1,
        }
        if target_name:
            notes[target_name] = target.settings(width, height, scale, spacing)
        if target_name == "unreal":
            notes |= {"width": width, "height": height, "bbp": 16}  # which its import reads
        if marks:
            notes["masks"] = {name: each.name for name, each in mask_paths.items()}
        with files.open(notes_path) as notes_file:
            notes_file.write(json.dumps(notes, indent=2).encode() + b"\n")
    if no_data:
        feed.say(
            f"The generator gave no height for {no_data:,} of the pixels. They have the lowest."
        )
    return [path, notes_path, *mask_paths.values()]


def _mask_path(path: Path, name: str) -> Path:
    return path.with_name(f"{path.stem}.{name}.png")


def _earlier_masks(notes_path: Path, path: Path) -> set[Path]:
    """The user did not name these files, so only this heightmap's earlier ones may be replaced."""
    if not notes_path.exists():
        return set()
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        with notes_path.open("rb") as file:
            notes = json.loads(file.read(1 << 16))
        if notes["format"] == _FORMAT and (
            notes["file"] == path.name or not path.with_name(notes["file"]).exists()
        ):
            return {_mask_path(path, name) for name in notes.get("masks", {})}
    raise _taken(f"The heightmap's scale goes in {notes_path}")


def _taken(what: str) -> InputError:
    return InputError(
        f"{what}, which already holds something else. Move that file, or choose another name."
    )


def _draw(pixels: Pixels, canvas: Canvas, layer: str, marks: Marks | None) -> _Survey:
    def cells(terrain: Chunk | Preview) -> NDArray[np.void]:
        heights = terrain.layer(layer) if isinstance(terrain, Chunk) else terrain.ground
        found = np.zeros(heights.shape, _CELL)
        found["height"] = heights + _BIAS
        if marks and isinstance(terrain, Chunk):
            found["mark"] = marks.of(terrain, heights)
        found[~has_height(terrain)] = 0
        return found

    lowest, highest, no_data = _BIAS, -_BIAS, 0
    for patch in pixels.read(cells, cells):
        patch.values[~patch.inside] = 0
        canvas.write(patch.left, patch.top, patch.values)
        stored = patch.values["height"]
        heights = stored[stored != 0] - _BIAS
        lowest, highest = int(heights.min(initial=lowest)), int(heights.max(initial=highest))
        no_data += int(patch.inside.sum()) - len(heights)
    if lowest > highest:
        raise InputError("The generator gave no height anywhere in the area. Choose another.")
    return _Survey(lowest, highest, patch.sea_level, no_data)


def _band(canvas: Canvas, top: int, size: tuple[int, int]) -> NDArray[np.void]:
    """Some rows of the file. Past the edge of the world, its last row and column are repeated."""
    width, height = size
    rows = np.arange(top, min(top + _BAND_ROWS, height)).clip(max=canvas.height - 1)
    stored = canvas.read(0, int(rows[0]), canvas.width, len(rows))[rows - rows[0]]
    band: NDArray[np.void] = stored.take(np.arange(width), axis=1, mode="clip")
    return band


def _levels(stored: NDArray[np.int32], lowest: int, scale: Scale) -> NDArray[np.uint16]:
    heights = np.where(stored == 0, lowest, stored - _BIAS)
    return np.rint((heights - scale.offset) / scale.step).astype("<u2")
