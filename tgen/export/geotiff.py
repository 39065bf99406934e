"""An area as a GeoTIFF, in the coordinates of `LOCAL_CRS`."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO
from xml.sax.saxutils import escape

import numpy as np
from numpy.typing import NDArray

from tgen.export import raster
from tgen.export.canvas import Canvas
from tgen.export.feed import scratch_beside
from tgen.export.pixels import Pixels, has_height
from tgen.files import atomic_write
from tgen.terrain.chunk import Chunk
from tgen.terrain.layers import HEIGHT_LAYERS
from tgen.terrain.palette import Kind
from tgen.terrain.preview import Preview

LOCAL_CRS = 'LOCAL_CS["tgen",UNIT["metre",1],AXIS["Easting",EAST],AXIS["Northing",NORTH]]'
"""A flat plane on which a block is a metre. Easting is x, and northing is -y."""

_TILE = 256
_NO_NUMBER = np.int32(np.iinfo(np.int32).min)
_SMALL_TIFF_BYTES = 1 << 31
_PIXEL_SCALE, _TIE_POINT, _GEO_KEYS, _GEO_TEXTS = 33550, 33922, 34735, 34737
_GDAL_METADATA, _GDAL_NO_DATA = 42112, 42113
# The header, then: a model of our own; pixels are areas; the name; the unit is the metre.
_KEYS = (1, 1, 0, 4, 1024, 0, 1, 32767, 1025, 0, 1, 1, 1026, _GEO_TEXTS, 5, 0, 3076, 0, 1, 9001)

Tag = tuple[int, str, int, Any, bool]
TileAt = Callable[[int, int], NDArray[Any]]


def export_geotiff(pixels: Pixels, path: Path, layer: str) -> None:
    import tifffile

    x, y, step, width, height = pixels.lattice
    tags: list[Tag] = [
        (_PIXEL_SCALE, "d", 3, (step, step, 0), True),
        (_TIE_POINT, "d", 6, (0, 0, 0, x, -y, 0), True),
        (_GEO_KEYS, "H", len(_KEYS), _KEYS, True),
        (_GEO_TEXTS, "s", 0, "tgen|", True),
    ]
    with atomic_write(path) as file, scratch_beside(path) as scratch:
        tile_at: TileAt
        if layer == "colour":
            canvas = raster.draw(pixels, scratch)
            tile_at = partial(raster.shaded, canvas, step, width=_TILE, height=_TILE)
        else:
            tile_at = _draw_numbers(pixels, scratch, layer, tags)
        sample = tile_at(0, 0)

        def tiles() -> Iterator[NDArray[Any]]:
            tops = range(0, height, _TILE)
            for top in pixels.feed.track("Writing", tops, len(tops), pixels.area.count):
                yield from (tile_at(left, top) for left in range(0, width, _TILE))

        tifffile.imwrite(
            file,
            remaining := tiles(),
            shape=(height, width, *sample.shape[2:]),
            dtype=sample.dtype,
            photometric="rgb" if layer == "colour" else "minisblack",
            tile=(_TILE, _TILE),
            compression="zlib",
            maxworkers=1,
            bigtiff=width * height * sample[0, 0].nbytes > _SMALL_TIFF_BYTES,
            extratags=tags,
            metadata=None,
            description="Estimate" if pixels.is_estimate else None,
            software="tgen",
        )
        next(remaining, None)  # so that the progress is seen to end


def _draw_numbers(pixels: Pixels, scratch: BinaryIO, name: str, tags: list[Tag]) -> TileAt:
    """Adds the tags that say what the numbers mean."""
    kinds: list[Kind] = []

    def values_of(terrain: Chunk | Preview) -> NDArray[Any]:
        if name in HEIGHT_LAYERS:
            heights = terrain.layer(name) if isinstance(terrain, Chunk) else terrain.ground
            return np.where(has_height(terrain), heights, _NO_NUMBER)
        if categories := terrain.layers[name].categories:
            kinds[:] = categories.kinds
        return terrain.layer(name) if isinstance(terrain, Chunk) else terrain.layers[name].values

    patches = pixels.read(values_of, values_of)
    first = next(patches)
    own = first.values.dtype
    dtype = own if own.kind == "f" else np.dtype(np.float64 if own == np.uint32 else np.int32)
    nothing = np.array(np.nan if dtype.kind == "f" else _NO_NUMBER, dtype)
    # The canvas starts as zeros, so it holds how each number's bits differ from no data's.
    bits = np.dtype(f"u{dtype.itemsize}")
    canvas = Canvas(scratch, *pixels.size, bits)
    for patch in chain([first], patches):
        differences = patch.values.astype(dtype).view(bits) ^ nothing.view(bits)
        canvas.write(patch.left, patch.top, differences * patch.inside)

    label = name
    if pixels.is_estimate:
        label = f"{'ground' if name in HEIGHT_LAYERS else name} (estimate)"
    items = [f'<Item name="DESCRIPTION" sample="0" role="description">{label}</Item>']
    # GDAL unescapes a value twice.
    items += [f'<Item name="CATEGORY_{k.id}">{escape(escape(k.name))}</Item>' for k in kinds]
    text = f"<GDALMetadata>{''.join(items)}</GDALMetadata>".encode(errors="replace")
    tags += (_GDAL_METADATA, "s", 0, text, True), (_GDAL_NO_DATA, "s", 0, str(nothing), True)
    return lambda left, top: (canvas.read(left, top, _TILE, _TILE) ^ nothing.view(bits)).view(dtype)
