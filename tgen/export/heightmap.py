"""An area as a 16-bit heightmap, with a JSON file beside it that says how to read it."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tgen.errors import InputError, LimitError
from tgen.export.feed import scratch_beside
from tgen.export.masks import Materials
from tgen.export.raster import Raster, Records, numbers_of
from tgen.export.targets import Scale, find_target
from tgen.files import protect_inputs, replaced_together
from tgen.render.canvas import Canvas
from tgen.render.png_files import write_png
from tgen.terrain.chunk import Chunk
from tgen.terrain.preview import Preview

_FORMAT, _VERSION = "tgen-heightmap", 1
_BAND_ROWS = 8


class _Survey:
    """Makes the records of a heightmap's pixels, and notes what its scale and masks need."""

    def __init__(self, layer: str, materials: Materials | None) -> None:
        self._layer, self._materials = layer, materials
        self.lowest, self.highest = 2**31 - 1, -(2**31)
        self.sea_level: int | None = None
        self.no_data = 0
        """How many pixels of the area have no height."""

    def records_of(self, terrain: Chunk | Preview) -> Records:
        records = numbers_of(terrain, self._layer, ("mark", "u1"))
        if self._materials and isinstance(terrain, Chunk):
            marks = self._materials.of(terrain, terrain.layer(self._layer))
            records["mark"] = marks * records["known"]
        self.sea_level = terrain.sea_level
        return records

    def add(self, records: Records) -> None:
        heights = records["value"][records["known"]]
        self.lowest = int(heights.min(initial=self.lowest))
        self.highest = int(heights.max(initial=self.highest))
        self.no_data += records.size - len(heights)


def export_heightmap(
    raster: Raster,
    path: Path,
    target_name: str | None,
    layer: str,
    *,
    masks: bool = False,
    may_round: bool = False,
) -> list[Path]:
    extension, notes_path, feed = path.suffix.lower(), path.with_suffix(".json"), raster.feed
    target = find_target(target_name, extension)
    protect_inputs([notes_path], feed.inputs)
    old_masks = _earlier_masks(notes_path, path)
    protect_inputs(old_masks, feed.inputs)
    target.check_spacing(raster.lattice.step)
    width, height = size = target.size(*raster.size)
    # The engine's size is reached with the real terrain to the east and south, not by scaling.
    raster = raster.grown(width, height)
    spacing, materials = raster.lattice.step, Materials() if masks else None
    survey = _Survey(layer, materials)

    with replaced_together(path, notes_path) as files, scratch_beside(path) as scratch:
        # These would pass for the new heightmap's, and the new notes may not claim them.
        files.obsolete = old_masks
        canvas = raster.draw(scratch, survey.records_of, survey.add)
        lowest, highest, no_data = survey.lowest, survey.highest, survey.no_data
        if lowest > highest:
            raise InputError("The generator gave no height anywhere in the area. Choose another.")
        scale = target.scale(lowest, highest)
        if scale.step > 1 and not may_round:
            raise LimitError(
                f"The heights run from {lowest:,} to {highest:,}, past the limit of 16 bits. "
                f"Name the file .tif, or add --estimate to round them to {scale.step:g} blocks."
            )
        is_estimate = raster.is_estimate or scale.step > 1
        order = -1 if target.south_first else 1
        tops = range(0, height, _BAND_ROWS)
        bands = (
            _levels(_band(canvas, top, size), lowest, scale)[::order]
            for top in raster.writing(tops[::order])
        )
        with files.open(path) as file:
            if extension == ".png":
                write_png(file, height, bands, is_estimate=is_estimate)
            else:
                file.writelines(band.tobytes() for band in bands)

        mask_paths = {}
        listed = list(materials.masks()) if materials else []
        tracked = feed.track("Masks", listed, len(listed), raster.area.count)
        for name, greys in tracked if materials else ():
            mask_paths[name] = mask_path = _mask_path(path, name)
            if mask_path.exists() and mask_path not in old_masks:
                raise _taken(f"A mask goes in {mask_path}")
            with files.open(mask_path) as mask:
                rows = (greys[_band(canvas, top, size)["mark"]] for top in tops)
                write_png(mask, height, rows)

        notes = {
            "format": _FORMAT,
            "version": _VERSION,
            "file": path.name,
            "layer": "ground" if raster.is_estimate else layer,
            "source": "preview" if raster.is_estimate else "chunks",
            "estimate": is_estimate,
            "size": [width, height],
            "origin": [raster.lattice.x, raster.lattice.y],
            "blocks_per_pixel": spacing,
            "row_order": "south-first" if target.south_first else "north-first",
            "scale": scale.step,
            "offset": scale.offset,
            "lowest": lowest,
            "highest": highest,
            "no_data": no_data,
            "water_level": None if survey.sea_level is None else survey.sea_level + 1,
        }
        if target_name:
            notes[target_name] = target.settings(width, height, scale, spacing)
        if target_name == "unreal":
            notes |= {"width": width, "height": height, "bbp": 16}  # which its import reads
        if materials:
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


def _band(canvas: Canvas, top: int, size: tuple[int, int]) -> Records:
    """Some rows of the file. Past the edge of the world, its last row and column are repeated."""
    width, height = size
    rows = np.arange(top, min(top + _BAND_ROWS, height)).clip(max=canvas.height - 1)
    stored = canvas.read(0, int(rows[0]), canvas.width, len(rows))[rows - rows[0]]
    band: Records = stored.take(np.arange(width), axis=1, mode="clip")
    return band


def _levels(records: Records, lowest: int, scale: Scale) -> NDArray[np.uint16]:
    heights = np.where(records["known"], records["value"], lowest)
    return np.rint((heights - scale.offset) / scale.step).astype("<u2")
