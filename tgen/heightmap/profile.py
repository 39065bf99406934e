"""A heightmap as a profile, so that everything which takes a world takes it."""

import hashlib
import logging
import math
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, Self, cast

import numpy as np

from tgen import limits
from tgen.emulator import EngineChoice, EngineName, EngineRequest
from tgen.emulator.images.pe import Image
from tgen.errors import InputError, LimitError
from tgen.heightmap.pixels import Pixels
from tgen.heightmap.reading import Heights, read_heights
from tgen.profile.fingerprint import digest_of
from tgen.profile.hashed_files import HashedFile
from tgen.profile.profile import Profile
from tgen.profile.schema.spec import Spec
from tgen.terrain.georeference import Georeference
from tgen.terrain.heightmap_layers import ELEVATION, MASK
from tgen.terrain.lattice import blocks_of
from tgen.terrain.rings import Bounds

log = logging.getLogger(__name__)

CHUNK_SIZE = 256
SeaLevel = int | Literal["none"]

_RELIEF = 180
"""Blocks from the lowest pixel to the highest: enough for snow, and it fits in Minecraft."""
_MOST_EXAGGERATION = 4
_ROUND_NUMBERS = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8)
_SEA_SHARE = 0.002
"""A file with fewer of its pixels at 0 or below has no sea."""
_ABOVE_BEACHES = 6


class _LargeFile(HashedFile):
    @classmethod
    def of(cls, path: Path) -> Self:
        with path.open("rb") as file:
            return cls(path, hashlib.file_digest(file, "sha256").hexdigest(), "")

    def check(self) -> None:
        if not self.path.is_file() or self.of(self.path) != self:
            raise self.changed()


@dataclass(frozen=True, kw_only=True)
class HeightmapProfile(Profile):
    """Pixel (0, 0) is block (0, 0), and a column's height is its pixel's value × `scale`."""

    pixels: Pixels
    size: tuple[int, int]
    scale: float
    georeference: Georeference | None
    is_real_land: bool

    def engine_for(self, requested: EngineRequest) -> EngineChoice:
        return EngineChoice(cast(EngineName, "none"), "a heightmap runs no code")

    def read_images(self) -> list[Image]:
        raise InputError(f"{self.name} is a heightmap, and has no code to run. Use a profile.")

    @property
    def settings(self) -> dict[str, Any]:
        """Those that load it again."""
        return {
            "heightmap": self.source,
            "heightmap_scale": self.scale,
            "heightmap_width": self.pixels.width,
            "heightmap_mask": self.pixels.mask and str(self.pixels.mask),
            "sea_level": "none" if (sea := self.spec.layout.sea) is None else sea,
        }


def extent_of(profile: Profile) -> Bounds:
    """The world's first and last blocks. A heightmap may end inside a chunk."""
    if isinstance(profile, HeightmapProfile):
        return 0, 0, profile.size[0] - 1, profile.size[1] - 1
    return blocks_of(profile.bounds, profile.chunk_size)


def load_heightmap(
    path: Path,
    scale: float | None = None,
    sea_level: SeaLevel | None = None,
    mask: Path | None = None,
    width: int | None = None,
) -> HeightmapProfile:
    """A scale or a sea level that is left out is chosen to suit the file. Both are logged."""
    try:
        files = tuple(_LargeFile.of(each.absolute()) for each in (path, mask) if each)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
    return _load(files, scale, sea_level, width)


@lru_cache(maxsize=1)  # A command may ask twice.
def _load(
    files: tuple[_LargeFile, ...], scale: float | None, sea: SeaLevel | None, width: int | None
) -> HeightmapProfile:
    path, mask = files[0].path, files[1].path if files[1:] else None
    heights = read_heights(path, width)
    (rows, columns), voids = heights.values.shape, int(np.isnan(heights.values).sum())
    lowest, highest = float(np.nanmin(heights.values)), float(np.nanmax(heights.values))
    scale = float(scale or heights.scale or _choose_scale(heights, highest - lowest))
    if (reach := max(highest, -lowest) * scale) >= limits.BLOCK_Z // 2:
        raise LimitError(
            f"At a scale of {scale:g}, {path.name} reaches {reach:,.0f} blocks, and the limit is "
            f"{limits.BLOCK_Z // 2:,}. Lower --heightmap-scale."
        )
    if sea is None:
        sea = _choose_sea_level(heights, lowest * scale)
    pixels, is_real_land = Pixels.of(heights, path, width, mask), heights.pixel_metres is not None
    ends = math.floor(lowest * scale), math.floor(highest * scale) + 1
    log.info(
        f"{path.name}: {columns:,} × {rows:,} pixels from {lowest:g} to {highest:g}"
        + (f", {voids:,} without data filled in" if voids else "")
        + f". With --heightmap-scale {scale:g} and --sea-level {sea}, the land runs from "
        f"z = {lowest * scale:,.0f} to {highest * scale:,.0f}."
    )
    return HeightmapProfile(
        source=str(path),
        fingerprint=digest_of(["heightmap", pixels.digest, scale, sea, is_real_land]),
        spec=_spec(path, columns, rows, sea, ends, has_mask=mask is not None),
        binary=files[0],
        data=files[1:],
        warnings=(),
        pixels=pixels,
        size=(columns, rows),
        scale=scale,
        georeference=heights.georeference,
        is_real_land=is_real_land,
    )


def _choose_scale(heights: Heights, span: float) -> float:
    """A small map gets less relief, or it would be all cliffs."""
    relief = min(_RELIEF, max(*heights.values.shape, 64) / 4)
    scale = relief / (span or max(abs(float(np.nanmax(heights.values))), relief))
    if heights.pixel_metres:  # Real land is never flattened, and plains stay plains.
        true = 1 / heights.pixel_metres
        scale = max(min(scale, _MOST_EXAGGERATION * true, 1), true)
    power = math.floor(math.log10(scale))
    return min((float(f"{n}e{power}") for n in (*_ROUND_NUMBERS, 10)), key=lambda n: abs(n - scale))


def _choose_sea_level(heights: Heights, lowest: float) -> int:
    if heights.sea_level is not None:
        return heights.sea_level
    has_sea = np.count_nonzero(heights.values <= 0) >= _SEA_SHARE * heights.values.size
    return 0 if has_sea else math.floor(lowest) - _ABOVE_BEACHES


def _spec(
    path: Path, columns: int, rows: int, sea: SeaLevel, ends: tuple[int, int], has_mask: bool
) -> Spec:
    """What the profile of a grid would say of this world. Its addresses are never read."""
    layers = {ELEVATION: {"at": "0", "type": "f32", "range": ends}}
    if has_mask:
        layers[MASK] = {"at": "0", "type": "u8"}
    name = re.sub(r"[^A-Za-z0-9]+", "-", path.name.partition(".")[0]).strip("-")[:64]
    return Spec.model_validate(
        {
            "name": name or "heightmap",
            "description": f"The heightmap {path.name}",
            "binary": {"path": "heightmap"},
            "world": {"bounds": [0, 0, (columns - 1) // CHUNK_SIZE, (rows - 1) // CHUNK_SIZE]},
            "layout": {"kind": "grid", "at": "0", "type": "f32", "size": CHUNK_SIZE}
            | {"sea_level": sea, "layers": layers},
            "preview": {"ground": {"at": "0", "type": "f32"}},
        }
    )
