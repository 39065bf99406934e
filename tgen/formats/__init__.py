"""One chunk as a file, in any format."""

import io
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tgen import limits
from tgen.errors import InputError, LimitError
from tgen.files import atomic_write
from tgen.formats import documents, levels, tgc, tiled
from tgen.formats.voxels import glb, qb, vox
from tgen.formats.voxels.extent import Extent
from tgen.formats.voxels.runs import Runs
from tgen.render import picture
from tgen.render.png_files import to_png
from tgen.terrain.chunk import Chunk
from tgen.terrain.layers import HEIGHT_LAYERS, choose_layer
from tgen.terrain.level import Level, not_for_levels

FORMATS = {
    "json": "application/json",
    "npz": "application/octet-stream",
    "png": "image/png",
    "r16": "application/octet-stream",
    "tgc": "application/octet-stream",
    "vox": "application/octet-stream",
    "qb": "application/octet-stream",
    "glb": "model/gltf-binary",
}
"""The media type of each extension that terrain has."""
MEDIA_TYPES = FORMATS | {"tmj": "application/json"}
"""With the one that only a level has."""

_ZERO_HEIGHT = 1 << 15


def encode(chunk: Chunk, extension: str) -> bytes:
    """The chunk in one of FORMATS. The same chunk always gives the same bytes.

    A layer may stand before "png" or "r16": "ground.r16" and "height.png" are 16-bit heights, and
    "biome.png" is a picture of that layer.
    """
    if isinstance(chunk, Level):
        return levels.encode(chunk, extension)
    check_format(extension, is_level=False)
    layer, _, kind = extension.rpartition(".")
    if layer and kind in ("png", "r16"):
        return _encode_layer(chunk, choose_layer(chunk.layers, layer), kind)
    match extension:
        case "json":
            return documents.encode_json(chunk)
        case "npz":
            return documents.encode_npz(chunk)
        case "png":
            return _encode_layer(chunk, "colour", "png")
        case "r16":
            return _encode_layer(chunk, "height", "r16")
        case "tgc":
            return tgc.encode(chunk)
        case "vox" | "qb" | "glb":
            return _encode_model(chunk, extension)
    raise InputError(f"There is no format {extension!r}. Use one of {', '.join(FORMATS)}.")


def check_format(extension: str, *, is_level: bool) -> None:
    """Refuse one of MEDIA_TYPES that only the other kind of world has."""
    if is_level and extension not in levels.LEVEL_FORMATS:
        raise not_for_levels(f".{extension}")
    if not is_level and extension == "tmj":
        raise InputError(f"A .tmj holds a level. For terrain, use one of {', '.join(FORMATS)}.")


def format_of(path: Path | str) -> str:
    """The one of MEDIA_TYPES that a file's name asks for."""
    extension = Path(path).suffix.lower().removeprefix(".")
    if extension not in MEDIA_TYPES:
        known = ", ".join(f".{name}" for name in MEDIA_TYPES)
        raise InputError(f"Cannot tell a format from the name {path}. End it with one of {known}.")
    return extension


def save(chunk: Chunk, path: Path | str) -> None:
    """Write the chunk, whole or not at all, in the format that the extension names.

    A `.tmj` gets the picture of its tile set beside it.
    """
    data = encode(chunk, extension := format_of(path))
    if isinstance(chunk, Level) and extension == "tmj":
        with atomic_write(Path(path).with_name(tiled.tile_set_name(chunk))) as file:
            file.write(tiled.tile_set_png(chunk))
    with atomic_write(Path(path)) as file:
        file.write(data)


def load(path: Path | str) -> Chunk:
    """Read a `.tgc` file, the one format that holds all of a chunk."""
    if Path(path).suffix.lower().removeprefix(".") in MEDIA_TYPES.keys() - {"tgc"}:
        raise InputError(f"Cannot load {path}: only .tgc is read back. Save the chunk as .tgc.")
    if Path(path).stat().st_size > limits.STORED_BYTES:
        raise LimitError(
            f"{path} is past the limit of {limits.STORED_BYTES // limits.MIB} MiB, so it is not "
            "one chunk. Give a .tgc file that tgen wrote."
        )
    try:
        return tgc.decode(Path(path).read_bytes())
    except tgc.DamagedChunkError as error:
        raise tgc.DamagedChunkError(f"{path}: {error}") from error


def with_layer(extension: str, layer: str) -> str:
    """What `encode` takes for this layer. Only pictures and heightmaps show one."""
    return (
        f"{layer}.{extension}" if layer != "colour" and extension in ("png", "r16") else extension
    )


def _encode_layer(chunk: Chunk, layer: str, extension: str) -> bytes:
    if layer in HEIGHT_LAYERS:
        heights = _heightmap(chunk.layer(layer))
        return heights.tobytes() if extension == "r16" else to_png(heights)
    if extension == "r16":
        raise InputError(f"An .r16 holds height or ground. For {layer}, ask for .png or .npz.")
    view = picture.top_view(chunk, None if layer == "colour" else layer)
    return to_png(picture.shade(view)[..., :3])


def _heightmap(heights: NDArray[np.int32]) -> NDArray[np.uint16]:
    """Every chunk has the same scale, so that neighbours fit and no notes are needed."""
    lowest, highest = int(heights.min()), int(heights.max())
    if lowest < -_ZERO_HEIGHT or highest >= _ZERO_HEIGHT:
        raise LimitError(
            f"The chunk's heights run from {lowest:,} to {highest:,}, and the limit for one "
            f"chunk's heightmap is {-_ZERO_HEIGHT:,} to {_ZERO_HEIGHT - 1:,}. "
            "Use tgen export, which scales them, or .npz."
        )
    return (heights + _ZERO_HEIGHT).astype("<u2")


def _encode_model(chunk: Chunk, extension: str) -> bytes:
    file, extent = io.BytesIO(), Extent.of(chunk)
    runs = [Runs.of(chunk, extent.floor)]
    if extension == "vox":
        vox.write(file, io.BytesIO(), extent, runs)
    elif extension == "qb":
        qb.write(file, extent, runs, count=1)
    else:
        glb.write(file, io.BytesIO(), extent, runs)
    return file.getvalue()
