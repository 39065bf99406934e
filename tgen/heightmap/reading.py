"""Reading PNG, TIFF, SRTM's .hgt and 16-bit raw files as numbers."""

import json
import logging
import math
import re
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgen.errors import InputError, LimitError, MissingExtraError, TgenError
from tgen.terrain import georeference as tags
from tgen.terrain.georeference import Georeference

Floats = NDArray[np.float32]

MOST_PIXELS, MOST_SIDE = 1 << 28, 65_536

_USUAL_NO_DATA = (-9999, -32767, -32768, -99999)
"""Files hold these without saying so."""
_NOT_A_HEIGHT = 1e9
_LATITUDE_AND_LONGITUDE = (1, 1, 0, 3, 1024, 0, 1, 2, 1025, 0, 1, 2, 2048, 0, 1, 4326)
"""GeoTIFF keys: degrees; each pixel is a point; WGS 84."""
_MOST_ASPECT = 16

# It warns of GDAL's usual marker for floats, which `_tiff` reads by itself.
logging.getLogger("tifffile").addFilter(lambda record: "GDAL_NODATA" not in record.getMessage())


@dataclass(frozen=True)
class Heights:
    values: Floats
    """[y, x], with NaN where the file has no data."""
    step: float = 0
    """From one level to the next, if the file has only 8 bits of them."""
    georeference: Georeference | None = None
    pixel_metres: float | None = None
    """Of real land, whose values are then taken for metres."""
    scale: float | None = None
    sea_level: int | None = None
    """These two are known of a file that tgen wrote."""


def read_heights(path: Path, width: int | None = None) -> Heights:
    """`width` is for a raw file, which does not say."""
    extension = path.suffix.lower()
    if extension not in _READERS:
        raise InputError(
            f"Cannot read {path.name} as a heightmap. Give a file that ends in "
            f"{', '.join(_READERS)}."
        )
    try:
        notes = _notes_beside(path)
        if extension in (".r16", ".raw"):
            heights = _raw(path, width or notes.get("size", [notes.get("width")])[0])
        else:
            heights = _READERS[extension](path)
        if notes.get("format") == "tgen-heightmap" and heights.step != 1:
            heights = _as_exported(heights, notes)
    except (TgenError, MemoryError):
        raise
    except Exception as error:  # The libraries' errors share no narrower base.
        cause = error.strerror if isinstance(error, OSError) and error.strerror else error
        advice = "Check the path" if isinstance(error, FileNotFoundError) else "Save it again"
        raise InputError(
            f"Cannot read {path} as a {extension} file: {str(cause).rstrip('.')}. {advice}."
        ) from None
    if np.isnan(heights.values).all():
        raise InputError(f"Every pixel of {path.name} is marked as no data. Give another file.")
    return heights


def _png(path: Path) -> Heights:
    import png
    from PIL.PngImagePlugin import PngImageFile

    with path.open("rb") as file:
        width, height, rows, info = png.Reader(file=file).read()
        _check_size(path, width, height)
        if info["bitdepth"] == 16 and info["planes"] > 1:  # Pillow would keep 8 bits of these.
            pixels = np.stack([np.asarray(row, np.uint16) for row in rows])
            return _numbers(path, pixels.reshape(height, width, -1))
    with PngImageFile(path) as image:
        is_plain = image.mode in ("L", "LA", "I;16", "RGB", "RGBA")
        pixels = np.asarray(image if is_plain else image.convert("RGBA"))
        return _numbers(path, pixels, image.info.get("transparency") if pixels.ndim == 2 else None)


def _tiff(path: Path) -> Heights:
    import tifffile

    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        _check_size(path, page.imagewidth, page.imagelength)
        if page.samplesperpixel > 4 or page.imagedepth > 1:
            raise InputError(f"{path.name} has many bands. Save the one with the heights alone.")
        try:
            pixels = page.asarray()
        except (ValueError, ImportError, NotImplementedError) as error:
            if "imagecodecs" not in str(error) and not isinstance(error, ImportError):
                raise
            raise MissingExtraError.for_extra("tiff", f"The compression of {path.name}") from None
        if page.axes.startswith("S"):
            pixels = np.moveaxis(pixels, 0, -1)
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
            pixels = (page.colormap.T >> 8).astype(np.uint8)[pixels]
        elif page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and pixels.dtype.kind in "ub":
            pixels = ~pixels
        tag, is_ours = page.tags.valueof, page.software == "tgen"
        no_data = tag(tags.GDAL_NO_DATA)
        heights = _numbers(path, pixels, float(no_data.replace(",", ".")) if no_data else None)
        place, metadata = _georeference(tag), str(tag(tags.GDAL_METADATA, ""))
    packing = dict(re.findall(r'role="(scale|offset)"[^>]*>([^<]+)<', metadata))
    if packing:
        scale, offset = float(packing.get("scale", 1)), float(packing.get("offset", 0))
        heights = Heights(heights.values * scale + offset, heights.step * abs(scale))
    metres = place.pixel_metres if place and place.is_on_earth else None
    own_scale = 1 if is_ours and not metres else None
    return replace(heights, georeference=place, pixel_metres=metres, scale=own_scale)


def _georeference(tag: Callable[..., Any]) -> Georeference | None:
    if matrix := tag(tags.TRANSFORMATION):
        a, b, _, c, d, e, _, f = matrix[:8]
    elif (scale := tag(tags.PIXEL_SCALE)) and (tie := tag(tags.TIE_POINT)):
        a, b, d, e = scale[0], 0, 0, -scale[1]
        c, f = tie[3] - a * tie[0], tie[4] - e * tie[1]
    else:
        return None
    keys, numbers = (
        tuple(np.ravel(tag(n, ())).tolist()) for n in (tags.GEO_KEYS, tags.GEO_NUMBERS)
    )
    return Georeference((a, b, c, d, e, f), keys, numbers, tag(tags.GEO_TEXTS, ""))


def _hgt(path: Path) -> Heights:
    side = _hgt_side(path, path.stat().st_size)
    return _srtm(path, path.read_bytes(), side, path.name)


def _zipped_hgt(path: Path) -> Heights:
    with zipfile.ZipFile(path) as archive:
        # A Mac adds a hidden twin of each file.
        tiles = [
            e for e in archive.infolist() if re.search(r"(?i)(^|/)[^./][^/]*\.hgt$", e.filename)
        ]
        if len(tiles) != 1:
            raise InputError(
                f"{path.name} holds {len(tiles)} .hgt files, and needs one. Unpack it, and give "
                "the heightmap itself."
            )
        side = _hgt_side(path, tiles[0].file_size)
        return _srtm(path, archive.read(tiles[0]), side, tiles[0].filename)


def _hgt_side(path: Path, length: int) -> int:
    side = math.isqrt(length // 2)
    if side < 2 or 2 * side * side != length:
        raise InputError(f"{path.name} is no square of 16-bit heights. Download it again.")
    _check_size(path, side, side)
    return side


def _srtm(path: Path, content: bytes, side: int, name: str) -> Heights:
    """A tile is one degree a side, and is named for its south-west corner."""
    values, degrees = (
        _numbers(path, np.frombuffer(content, ">i2").reshape(side, -1)).values,
        1 / (side - 1),
    )
    place = Georeference((degrees, 0, 0, 0, -degrees, 0), _LATITUDE_AND_LONGITUDE)
    if not (corner := re.search(r"([NS])(\d\d)([EW])(\d\d\d)", name.upper())):
        return Heights(values, pixel_metres=place.pixel_metres)
    south, west = (int(corner[n + 1]) * (1 if corner[n] in "NE" else -1) for n in (1, 3))
    place = replace(place, transform=(degrees, 0, west, 0, -degrees, south + 1))
    return Heights(values, georeference=place, pixel_metres=place.pixel_metres)


def _raw(path: Path, width: int | None = None) -> Heights:
    count, odd = divmod(path.stat().st_size, 2)
    if odd or not count or (width and count % width):
        rows = f"rows of {width:,} " if width else ""
        raise InputError(
            f"The {2 * count + odd:,} bytes of {path.name} are not {rows}16-bit heights. Save it "
            "with 16 bits, and check --heightmap-width."
        )
    _check_size(path, math.isqrt(count), math.isqrt(count))
    numbers = np.fromfile(path, "<u2")
    _check_sixteen_bits(path, numbers)
    # Unity and Photoshop offer either byte order, and land is smooth in only one.
    if 4 * _roughness(numbers.view(">u2"), 1) < _roughness(numbers, 1) and not _step_of(numbers):
        numbers = numbers.view(">u2")
    width = width or _width_of(path, numbers)
    _check_size(path, width, count // width)
    return _numbers(path, numbers.reshape(-1, width))


def _check_sixteen_bits(path: Path, numbers: NDArray[Any]) -> None:
    """Pairs of 8-bit heights are alike, and the two halves of a 32-bit one are not."""
    if len(numbers) < 256:  # too few to tell
        return
    each_byte = numbers.view(np.uint8)
    first, second = each_byte[0::2], each_byte[1::2]
    is_eight = _roughness(each_byte, 1) < 0.75 * min(_roughness(first, 1), _roughness(second, 1))
    if is_eight and (first != second).any():
        bits = 8
    elif _roughness(numbers, 2) < 0.75 * _roughness(numbers, 1):
        bits = 32
    else:
        return
    raise InputError(
        f"{path.name} seems to have {bits} bits a height. Save it with 16, or as a .tif."
    )


def _width_of(path: Path, numbers: NDArray[Any]) -> int:
    """That at which each row clearly goes on from the last, or else a square's."""
    count, side = len(numbers), math.isqrt(len(numbers))
    shorter = [
        n for n in range(max(side // math.isqrt(_MOST_ASPECT), 1), side + 1) if count % n == 0
    ]
    widths = sorted((_roughness(numbers, n), n) for n in {*shorter, *(count // n for n in shorter)})
    is_clear = len(widths) > 1 and widths[0][0] < 0.75 * widths[1][0]
    # At a wrong width, rows differ far more than neighbours in a row do.
    if is_clear and widths[0][0] <= 8 * _roughness(numbers, 1):
        return widths[0][1]
    if side * side != count:
        raise InputError(
            f"{path.name} has {count:,} heights, which is no square, and does not say how many "
            "make a row. Give --heightmap-width."
        )
    return side


def _roughness(numbers: NDArray[Any], apart: int) -> float:
    """The mean difference between numbers that lie so far apart, from a sample."""
    if apart >= len(numbers):
        return math.inf
    at = np.arange(min(len(numbers), 100_000)) * 1_000_003 % (len(numbers) - apart)
    return float(np.abs(numbers[at + apart].astype(np.int32) - numbers[at]).mean())


def _notes_beside(path: Path) -> dict[str, Any]:
    """What tgen, or Unreal, wrote about the file."""
    with suppress(OSError, ValueError, AttributeError, RecursionError):
        with path.with_suffix(".json").open("rb") as file:
            notes: dict[str, Any] = json.loads(file.read(1 << 16))
        if notes.get("file", path.name) == path.name:
            return notes
    return {}


def _as_exported(heights: Heights, notes: dict[str, Any]) -> Heights:
    values = heights.values[:: -1 if notes["row_order"] == "south-first" else 1]
    sea = None if notes["water_level"] is None else int(notes["water_level"]) - 1
    return Heights(values * float(notes["scale"]) + float(notes["offset"]), scale=1, sea_level=sea)


def _numbers(path: Path, pixels: NDArray[Any], no_data: float | None = None) -> Heights:
    """From [y, x] or [y, x, channel]. A clear pixel has no data."""
    is_clear = None
    if pixels.ndim == 3 and pixels.shape[2] in (2, 4) and _is_painted_in_alpha(pixels):
        pixels = pixels[..., -1]
    if pixels.ndim == 3:
        if pixels.shape[2] in (2, 4):
            is_clear = pixels[..., -1] == 0
        if pixels.shape[2] >= 3:
            _check_grey(path, pixels if is_clear is None else pixels * ~is_clear[..., None])
        pixels = pixels[..., 1 if pixels.shape[2] >= 3 else 0]
    with np.errstate(all="ignore"):
        values = pixels.astype(np.float32)
        is_void = ~(np.abs(values) < _NOT_A_HEIGHT)
        for marker in (*_USUAL_NO_DATA, *([] if no_data is None else [no_data])):
            is_void |= values == np.float32(marker)
    values[is_void if is_clear is None else is_void | is_clear] = np.nan
    return Heights(values, _step_of(pixels))


def _is_painted_in_alpha(pixels: NDArray[Any]) -> bool:
    """As a soft brush of one colour leaves a clear layer, or a program that fills all channels."""
    grey, alpha = pixels[..., 0], pixels[..., -1]
    if not ((alpha > 0) & (alpha < alpha.max())).any():
        return False
    return bool(np.ptp(grey[alpha > 0]) == 0 or np.array_equal(grey, alpha))


def _check_grey(path: Path, pixels: NDArray[Any]) -> None:
    """A colour profile may leave a grey's channels a little apart."""
    some = pixels[:: 1 + len(pixels) // 512, :, :3].astype(np.float32)
    if np.ptp(some, axis=2).mean() > 0.02 * np.ptp(some):
        raise InputError(
            f"{path.name} is a colour picture, and a heightmap is grey. Export the heights "
            "themselves, or convert it to greyscale."
        )


def _step_of(pixels: NDArray[Any]) -> int:
    """An editor may have saved 8 bits as 16."""
    if pixels.dtype.kind != "u" or pixels.itemsize > 2:
        return 0
    return next((n for n in (257, 256) if not (pixels % n).any()), 0) if pixels.itemsize == 2 else 1


def _check_size(path: Path, width: int, height: int) -> None:
    if width * height > MOST_PIXELS or max(width, height) > MOST_SIDE:
        raise LimitError(
            f"{path.name} has {width:,} × {height:,} pixels, and the limit is "
            f"{MOST_PIXELS:,} in all, and {MOST_SIDE:,} a side. Cut it up."
        )


_READERS: dict[str, Callable[[Path], Heights]] = {
    ".png": _png,
    ".tif": _tiff,
    ".tiff": _tiff,
    ".hgt": _hgt,
    ".zip": _zipped_hgt,
    ".r16": _raw,
    ".raw": _raw,
}
