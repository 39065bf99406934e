"""An area as a GeoTIFF: in the coordinates of `LOCAL_CRS`, or of the heightmap it came from."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO
from xml.sax.saxutils import escape

import numpy as np
from numpy.typing import NDArray

from tgen.export.feed import scratch_beside
from tgen.export.picture import shaded_windows
from tgen.export.raster import Raster, Records, numbers_of
from tgen.files import atomic_write
from tgen.terrain import georeference as codes
from tgen.terrain.chunk import Chunk
from tgen.terrain.georeference import Georeference
from tgen.terrain.heightmap_layers import ELEVATION
from tgen.terrain.layers import HEIGHT_LAYERS
from tgen.terrain.palette import Kind
from tgen.terrain.preview import Preview

LOCAL_CRS = 'LOCAL_CS["tgen",UNIT["metre",1],AXIS["Easting",EAST],AXIS["Northing",NORTH]]'
"""A flat plane on which a block is a metre. Easting is x, and northing is -y."""

_TILE = 256
_NO_NUMBER = np.int32(np.iinfo(np.int32).min)
_SMALL_TIFF_BYTES = 1 << 31
# The header, then: a model of our own; pixels are areas; the name; the unit is the metre.
_KEYS = (1, 1, 0, 4, 1024, 0, 1, 32767, 1025, 0, 1, 1, 1026, 34737, 5, 0, 3076, 0, 1, 9001)
_LOCAL = Georeference((1, 0, 0, 0, -1, 0), _KEYS, texts="tgen|")

Tag = tuple[int, str, int, Any, bool]


def export_geotiff(raster: Raster, path: Path, layer: str) -> None:
    import tifffile

    x, y, step, width, height = raster.lattice
    imported = raster.feed.heightmap
    tags = _tags_of(((imported and imported.georeference) or _LOCAL).of_part(x, y, step))
    with atomic_write(path) as file, scratch_beside(path) as scratch:
        is_colour = layer == "colour"
        window = (
            shaded_windows(raster, scratch) if is_colour else _numbers(raster, scratch, layer, tags)
        )
        sample = window(0, 0, 1, 1)
        tiles = (
            window(left, top, _TILE, _TILE)
            for top in raster.writing(range(0, height, _TILE))
            for left in range(0, width, _TILE)
        )
        tifffile.imwrite(
            file,
            tiles,
            shape=(height, width, *sample.shape[2:]),
            dtype=sample.dtype,
            photometric="rgb" if is_colour else "minisblack",
            tile=(_TILE, _TILE),
            compression="zlib",
            maxworkers=1,
            bigtiff=width * height * sample.nbytes > _SMALL_TIFF_BYTES,
            extratags=tags,
            metadata=None,
            description="Estimate" if raster.is_estimate else None,
            software="tgen",
        )
        next(tiles, None)  # so that the progress is seen to end


def _tags_of(place: Georeference) -> list[Tag]:
    a, b, c, d, e, f = place.transform
    numbers: dict[int, tuple[float, ...]] = {codes.GEO_NUMBERS: place.numbers}
    if b or d or a < 0 or e > 0:
        numbers[codes.TRANSFORMATION] = (a, b, 0, c, d, e, 0, f, 0, 0, 0, 0, 0, 0, 0, 1)
    else:
        numbers |= {codes.PIXEL_SCALE: (a, -e, 0), codes.TIE_POINT: (0, 0, 0, c, f, 0)}
    tags: list[Tag] = [(code, "d", len(each), each, True) for code, each in numbers.items()]
    tags.append((codes.GEO_KEYS, "H", len(place.keys), place.keys, True))
    tags.append((codes.GEO_TEXTS, "s", 0, place.texts.encode(), True))
    return [tag for tag in tags if tag[3]]


def _numbers(
    raster: Raster, scratch: BinaryIO, name: str, tags: list[Tag]
) -> Callable[[int, int, int, int], NDArray[Any]]:
    """As `shaded_windows`, for a layer's numbers. Adds the tags that say what they mean."""
    kinds: list[Kind] = []

    def records_of(terrain: Chunk | Preview) -> Records:
        if name not in HEIGHT_LAYERS and (categories := terrain.layers[name].categories):
            kinds[:] = categories.kinds
        return numbers_of(raster.feed, terrain, name)

    canvas = raster.draw(scratch, records_of)
    own = canvas.dtype["value"]
    dtype = own if own.kind == "f" else np.dtype(np.float64 if own == np.uint32 else np.int32)
    imported, unit = raster.feed.heightmap, 1.0
    place = imported and imported.georeference
    if imported and place and place.is_on_earth and name in (*HEIGHT_LAYERS, ELEVATION):
        dtype, unit = np.dtype(np.float32), imported.scale
        raster.feed.say("The heights are in the heightmap's own units, and not in blocks.")
    nothing = np.array(np.nan if dtype.kind == "f" else _NO_NUMBER, dtype)

    def window(left: int, top: int, width: int, height: int) -> NDArray[Any]:
        records = canvas.read(left, top, width, height)
        values = records["value"] if unit == 1 else records["value"] / np.float64(unit)
        return np.where(records["known"], values, nothing).astype(dtype, copy=False)

    label = name
    if raster.is_estimate:
        label = f"{'ground' if name in HEIGHT_LAYERS else name} (estimate)"
    items = [f'<Item name="DESCRIPTION" sample="0" role="description">{label}</Item>']
    # GDAL unescapes a value twice.
    items += [f'<Item name="CATEGORY_{k.id}">{escape(escape(k.name))}</Item>' for k in kinds]
    text = f"<GDALMetadata>{''.join(items)}</GDALMetadata>".encode(errors="replace")
    tags += [(codes.GDAL_METADATA, "s", 0, text, True)]
    tags += [(codes.GDAL_NO_DATA, "s", 0, str(nothing), True)]
    return window
