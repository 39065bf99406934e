"""An area as a 16-bit heightmap, with a JSON file beside it that says how to read it."""

import json
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tgen.errors import InputError
from tgen.files import atomic_write
from tgen.terrain.chunk import Chunk
from tgen.terrain.export import png
from tgen.terrain.export.canvas import Canvas
from tgen.terrain.export.feed import scratch_beside
from tgen.terrain.export.masks import Marks
from tgen.terrain.export.pixels import Pixels
from tgen.terrain.export.targets import Scale, find_target

_FORMAT, _VERSION = "tgen-heightmap", 1
_BAND_ROWS = 8
_BIAS = 1 << 30
"""Added to heights on the canvas, so that its zeros mean that no chunk is there."""
_CELL = np.dtype([("height", "i4"), ("mark", "u1")])


def export_heightmap(
    pixels: Pixels, path: Path, target_name: str | None, layer: str, *, masks: bool = False
) -> list[Path]:
    extension, notes_path = path.suffix.lower(), path.with_suffix(".json")
    target = find_target(target_name, extension)
    old_masks = _earlier_masks(notes_path, path)
    width, height = size = target.size(*pixels.size)
    # The engine's size is reached with the real terrain to the east and south, not by scaling.
    pixels = pixels.grown(width, height)
    spacing, marks = pixels.lattice.step, Marks() if masks else None

    with atomic_write(path) as file, scratch_beside(path) as scratch, ExitStack() as files:
        canvas = Canvas(scratch, *pixels.size, _CELL)
        lowest, highest, sea_level = _draw(pixels, canvas, layer, marks)
        scale = target.scale(lowest, highest)
        order = -1 if target.south_first else 1
        tops = range(0, height, _BAND_ROWS)
        bands = (
            _levels(_band(canvas, top, size)["height"], lowest, scale)[::order]
            for top in pixels.feed.track("Writing", tops[::order], len(tops), pixels.area.count)
        )
        if extension == ".png":
            png.write_png(file, width, height, png.GREY_16, bands)
        else:
            file.writelines(band.tobytes() for band in bands)
        # A full disk must show now, before any new file takes the place of an old one.
        file.flush()

        mask_paths = {}
        listed = list(marks.masks()) if marks else []
        tracked = pixels.feed.track("Masks", listed, len(listed), pixels.area.count)
        for name, greys in tracked if marks else ():
            mask_paths[name] = mask_path = _mask_path(path, name)
            if mask_path.exists() and mask_path not in old_masks:
                raise _taken(f"A mask goes in {mask_path}")
            mask = files.enter_context(atomic_write(mask_path))
            rows = (greys[_band(canvas, top, size)["mark"]] for top in tops)
            png.write_png(mask, width, height, png.GREY_8, rows)
            mask.flush()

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
        if target_name == "unreal":
            notes |= {"width": width, "height": height, "bbp": 16}  # which its import reads
        if marks:
            notes["masks"] = {name: each.name for name, each in mask_paths.items()}
        with atomic_write(notes_path) as notes_file:
            notes_file.write(json.dumps(notes, indent=2).encode() + b"\n")
    # These would pass for the new heightmap's, and the notes no longer claim them.
    for stale in old_masks.difference(mask_paths.values()):
        stale.unlink(missing_ok=True)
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


def _draw(
    pixels: Pixels, canvas: Canvas, layer: str, marks: Marks | None
) -> tuple[int, int, int | None]:
    """Put the area on the canvas, and give the lowest height, the highest and sea level."""

    def cells(heights: NDArray[np.int32], chunk: Chunk | None = None) -> NDArray[np.void]:
        found = np.zeros(heights.shape, _CELL)
        found["height"] = heights + _BIAS
        if marks and chunk:
            found["mark"] = marks.of(chunk, heights)
        return found

    lowest, highest = _BIAS, -_BIAS
    for patch in pixels.read(lambda c: cells(c.layer(layer), c), lambda seen: cells(seen.ground)):
        patch.values[~patch.inside] = 0
        canvas.write(patch.left, patch.top, patch.values)
        heights = patch.values["height"][patch.inside] - _BIAS
        lowest, highest = min(lowest, int(heights.min())), max(highest, int(heights.max()))
    return lowest, highest, patch.sea_level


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
