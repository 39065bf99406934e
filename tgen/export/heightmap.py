"""An area's heights or another layer in 16 bits, with a JSON file that says how to read it."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tgen.errors import InputError, LimitError
from tgen.export.feed import Feed, scratch_beside
from tgen.export.masks import SLOPE_RANGE, Materials, greys_of, slope_greys
from tgen.export.raster import Raster, Records, numbers_of
from tgen.export.targets import Scale, Target, find_target
from tgen.files import protect_inputs, replaced_together
from tgen.render.canvas import Canvas
from tgen.render.png_files import write_png
from tgen.terrain.chunk import Chunk
from tgen.terrain.layers import HEIGHT_LAYERS
from tgen.terrain.preview import Preview

_FORMAT, _VERSION = "tgen-heightmap", 1
_BAND_ROWS = 8


class _Survey:
    """Makes the records of a heightmap's pixels, and notes what its scale and masks need."""

    def __init__(self, feed: Feed, layer: str, materials: Materials | None) -> None:
        self._feed, self._layer, self._materials = feed, layer, materials
        self.lowest, self.highest = math.inf, -math.inf
        self.sea_level: int | None = None
        self.no_data = 0
        """How many pixels of the area have no height."""

    def records_of(self, terrain: Chunk | Preview) -> Records:
        masked = self._feed.post_layers if self._materials else {}
        fields = [(name, "u1") for name in ("mark", *masked)]
        records = numbers_of(self._feed, terrain, self._layer, *fields)
        if self._materials and isinstance(terrain, Chunk):
            marks = self._materials.of(terrain, terrain.layer(self._layer))
            records["mark"] = marks * records["known"]
            for name, ends in masked.items():
                records[name] = greys_of(terrain.layer(name), ends)
        self.sea_level = terrain.sea_level
        return records

    def add(self, records: Records) -> None:
        heights = records["value"][records["known"]]
        if len(heights):
            self.lowest = min(self.lowest, heights.min().item())
            self.highest = max(self.highest, heights.max().item())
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
    spacing, ranges = raster.lattice.step, {"slope": SLOPE_RANGE, **feed.post_layers}
    materials, is_height = Materials(ranges) if masks else None, layer in HEIGHT_LAYERS
    survey = _Survey(feed, layer, materials)

    with replaced_together(path, notes_path) as files, scratch_beside(path) as scratch:
        # These would pass for the new heightmap's, and the new notes may not claim them.
        files.obsolete = old_masks
        canvas = raster.draw(scratch, survey.records_of, survey.add)
        lowest, highest, no_data = survey.lowest, survey.highest, survey.no_data
        if lowest > highest:
            raise InputError("The generator gave no height anywhere in the area. Choose another.")
        if is_height:
            scale = target.scale(math.floor(lowest), math.ceil(highest))
        else:  # An engine takes it for a weight, so 0 stays black.
            scale = Target().scale(min(math.floor(lowest), 0), math.ceil(highest))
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
        listed = list(_masks(canvas, size, spacing, lowest, materials, feed)) if materials else []
        tracked = feed.track("Masks", listed, len(listed), raster.area.count)
        for name, band_at in tracked if materials else ():
            mask_paths[name] = mask_path = _mask_path(path, name)
            if mask_path.exists() and mask_path not in old_masks:
                raise _taken(f"A mask goes in {mask_path}")
            with files.open(mask_path) as mask:
                write_png(mask, height, map(band_at, tops))

        notes = {
            "format": _FORMAT,
            "version": _VERSION,
            "file": path.name,
            "layer": "ground" if raster.is_estimate and is_height else layer,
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
        if target_name and is_height:
            notes[target_name] = target.settings(width, height, scale, spacing)
        if target_name == "unreal":
            notes |= {"width": width, "height": height, "bbp": 16}  # which its import reads
        if materials:
            notes["masks"] = {name: each.name for name, each in mask_paths.items()}
            notes["mask_ranges"] = ranges
        with files.open(notes_path) as notes_file:
            notes_file.write(json.dumps(notes, indent=2).encode() + b"\n")
    if no_data:
        feed.say(
            f"The generator gave no height for {no_data:,} of the pixels. They have the lowest."
        )
    return [path, notes_path, *mask_paths.values()]


def _masks(
    canvas: Canvas,
    size: tuple[int, int],
    spacing: int,
    lowest: float,
    materials: Materials,
    feed: Feed,
) -> Iterator[tuple[str, Callable[[int], NDArray[np.uint8]]]]:
    """Each one's name, and what gives a band of it from the band's first row."""

    def shown(field: str, greys: NDArray[np.uint8], top: int) -> NDArray[np.uint8]:
        return greys.take(_band(canvas, top, size)[field])

    def slope(top: int) -> NDArray[np.uint8]:
        records = _band(canvas, top, size, rim=1)
        heights = np.where(records["known"], records["value"], lowest).astype(np.float64)
        # Past the first and the last row, the slope carries on.
        if top == 0:
            heights[0] = 2 * heights[1] - heights[2]
        if top + _BAND_ROWS >= size[1]:
            heights[-1] = 2 * heights[-2] - heights[-3]
        return slope_greys(heights, spacing)

    for name, greys in materials.masks():
        yield name, partial(shown, "mark", greys)
    yield "slope", slope
    for name in feed.post_layers:
        yield name, partial(shown, name, np.arange(256, dtype=np.uint8))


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


def _band(canvas: Canvas, top: int, size: tuple[int, int], rim: int = 0) -> Records:
    """Some rows of the file. Past the edge of the world, its last row and column are repeated."""
    width, height = size
    rows = np.arange(top - rim, min(top + _BAND_ROWS, height) + rim).clip(0, canvas.height - 1)
    stored = canvas.read(0, int(rows[0]), canvas.width, len(rows))[rows - rows[0]]
    band: Records = stored.take(np.arange(width), axis=1, mode="clip")
    return band


def _levels(records: Records, lowest: float, scale: Scale) -> NDArray[np.uint16]:
    heights = np.where(records["known"], records["value"], lowest).astype(np.float64)
    return np.rint((heights - scale.offset) / scale.step).astype("<u2")
