"""Resizing, overlaying and packing views: square arrays of `picture.COLUMN`."""

from functools import partial

import numpy as np
import zstandard
from numpy.typing import NDArray
from PIL import Image

from tgen.render.picture import COLUMN, top_view
from tgen.terrain import Chunk
from tgen.terrain.surface import surface_of

View = NDArray[np.void]


def opaque(records: NDArray[np.void]) -> NDArray[np.void]:
    """NumPy copies records field by field, but opaque bytes in one go, many times faster."""
    return records.view(f"V{records.itemsize}")


def blank(side: int) -> View:
    return np.zeros((side, side), COLUMN)


def view_of(chunk: Chunk, side: int, layer: str | None = None) -> View:
    view = top_view(chunk, layer)
    if layer == "ground":
        depth = surface_of(chunk).water_depth
        view["depth"] = np.where(depth > 0, chunk.height + depth - chunk.ground, 0)
    return shrink(view, side)


def pick(view: View, rows: NDArray[np.int64], columns: NDArray[np.int64]) -> View:
    """A new view of those rows and columns."""
    return opaque(view).take(rows, axis=0).take(columns, axis=1).view(COLUMN)


def over(front: View, back: View) -> View:
    """`front` where it is known, and else `back`."""
    return np.where(front["known"], opaque(front), opaque(back)).view(COLUMN)


def resize(
    plane: NDArray[np.generic], side: int, method: Image.Resampling = Image.Resampling.BILINEAR
) -> NDArray[np.float32]:
    return np.asarray(Image.fromarray(plane.astype(np.float32)).resize((side, side), method))


def shrink(view: View, side: int) -> View:
    """The mean of the known columns under each new one, so a lone chunk shows at any zoom."""
    if len(view) == side:
        return view
    method = Image.Resampling.BILINEAR if len(view) % side else Image.Resampling.BOX
    resized = partial(resize, side=side, method=method)
    # Unknown columns are all zeros, so they add nothing to a sum.
    known = resized(view["known"])
    weight = np.where(known > 0, known, np.float32(1))
    small = blank(side)
    small["known"] = known > 0
    for field in ("height", "depth"):
        small[field] = np.rint(resized(view[field]) / weight)
    for channel in range(3):
        small["colour"][..., channel] = np.rint(resized(view["colour"][..., channel]) / weight)
    if view["water"].any():
        wet = np.maximum(resized(view["water"].max(axis=-1) > 0), np.float32(1e-9))
        for channel in range(3):
            small["water"][..., channel] = np.rint(resized(view["water"][..., channel]) / wet)
    return small


def pack(view: View, header: bytes = b"") -> bytes:
    # Like bytes side by side compress far better than records do.
    planes = view.view(np.uint8).reshape(-1, COLUMN.itemsize).T
    return zstandard.ZstdCompressor(1, write_checksum=True).compress(header + planes.tobytes())


def unpack(data: bytes, side: int, header_size: int = 0) -> tuple[View, bytes]:
    """The view and the header that were packed. Raises ValueError for anything else."""
    size = header_size + side * side * COLUMN.itemsize
    try:
        if zstandard.frame_content_size(data) != size:
            raise ValueError("not a packed view of this size")
        plain = zstandard.decompress(data)
    except zstandard.ZstdError as error:
        raise ValueError(str(error)) from error
    planes = np.frombuffer(plain, np.uint8, offset=header_size).reshape(COLUMN.itemsize, -1)
    return planes.T.copy().view(COLUMN).reshape(side, side), plain[:header_size]
