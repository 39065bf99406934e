"""One chunk as a file, in any format."""

from collections.abc import Callable
from pathlib import Path

from tgen.errors import InputError
from tgen.files import atomic_write
from tgen.terrain import documents, picture, tgc
from tgen.terrain.chunk import Chunk

FORMATS = {
    "json": "application/json",
    "npz": "application/octet-stream",
    "png": "image/png",
    "tgc": "application/octet-stream",
    "vox": "application/octet-stream",
    "qb": "application/octet-stream",
    "glb": "model/gltf-binary",
}
"""The media type of each extension."""

_ENCODERS: dict[str, Callable[[Chunk], bytes]] = {
    "json": documents.encode_json,
    "npz": documents.encode_npz,
    "png": lambda chunk: picture.to_png(picture.shade(picture.top_view(chunk))[..., :3]),
    "tgc": tgc.encode,
}


def encode(chunk: Chunk, extension: str) -> bytes:
    """The chunk in one of FORMATS. The same chunk always gives the same bytes."""
    if extension not in FORMATS:
        raise InputError(f"There is no format {extension!r}. Use one of {', '.join(FORMATS)}.")
    return _ENCODERS[extension](chunk)


def format_of(path: Path | str) -> str:
    """The one of FORMATS that a file's name asks for."""
    extension = Path(path).suffix.lower().removeprefix(".")
    if extension not in FORMATS:
        known = ", ".join(f".{name}" for name in FORMATS)
        raise InputError(f"Cannot tell a format from the name {path}. End it with one of {known}.")
    return extension


def save(chunk: Chunk, path: Path | str) -> None:
    """Write the chunk, whole or not at all, in the format that the extension names."""
    data = encode(chunk, format_of(path))
    with atomic_write(Path(path)) as file:
        file.write(data)


def load(path: Path | str) -> Chunk:
    """Read a `.tgc` file, the one format that holds all of a chunk."""
    if Path(path).suffix.lower().removeprefix(".") in FORMATS.keys() - {"tgc"}:
        raise InputError(f"Cannot load {path}: only .tgc is read back. Save the chunk as .tgc.")
    try:
        return tgc.decode(Path(path).read_bytes())
    except tgc.DamagedChunkError as error:
        raise tgc.DamagedChunkError(f"{path}: {error}") from error
