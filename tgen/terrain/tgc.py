"""`.tgc`, the compact lossless form of a chunk. docs/formats.md has the specification."""

import math
import struct
import zlib
from typing import Any

import numpy as np
import zstandard
from numpy.typing import NDArray

from tgen import limits
from tgen.errors import InputError, LimitError
from tgen.terrain.chunk import VALUE_TYPES, Chunk
from tgen.terrain.tgc_entities import pack_entities, unpack_entities

MAGIC = b"\x89TGC"
VERSION = 1

# Magic, the CRC-32 of all that follows it, version. Every later version starts the same way.
_PREFIX = struct.Struct("<4sIH")
_CHECKED_FROM = 8
# Type of the values, x, y, size, blocks, bytes of entities, then each section's stored length.
_HEADER = struct.Struct("<HqqIII5I")
_LEVEL = 1


class DamagedChunkError(InputError):
    """Bytes that should be a `.tgc` file cannot be read as one."""


def encode(chunk: Chunk) -> bytes:
    entities = pack_entities(chunk)
    values = b"" if chunk.values is None else _split_bytes(chunk.values)
    sections: list[Any] = [
        _split_bytes(np.diff(chunk.bottom.ravel(), prepend=np.int32(0))),
        _split_bytes(chunk.count),
        np.ascontiguousarray(chunk.blocks).ravel(),
        values,
        entities,
    ]
    if sum(map(len, sections)) > limits.DECOMPRESSED_BYTES:
        raise LimitError(
            f"Chunk ({chunk.x}, {chunk.y}) holds more than the limit of "
            f"{limits.DECOMPRESSED_BYTES:,} bytes. Check the profile's layout."
        )
    compressor = zstandard.ZstdCompressor(level=_LEVEL)
    frames = [compressor.compress(section) for section in sections]
    value_type = 0 if chunk.values is None else 1 + VALUE_TYPES.index(chunk.values.dtype)
    header = _HEADER.pack(
        value_type,
        chunk.x,
        chunk.y,
        chunk.size,
        len(chunk.blocks),
        len(entities),
        *map(len, frames),
    )
    checked = b"".join([VERSION.to_bytes(2, "little"), header, *frames])
    return MAGIC + zlib.crc32(checked).to_bytes(4, "little") + checked


def check(data: bytes) -> tuple[int, int]:
    """The (x, y) of the chunk in `data`, once its checksum and version hold. Unpacks nothing."""
    if not data.startswith(MAGIC):
        raise _damaged("it does not start as a .tgc file does")
    if len(data) < _PREFIX.size:
        raise _damaged("it is cut short")
    _, checksum, version = _PREFIX.unpack_from(data)
    if zlib.crc32(memoryview(data)[_CHECKED_FROM:]) != checksum:
        raise _damaged("its checksum is wrong, so it was cut short or altered")
    if version != VERSION:
        raise DamagedChunkError(
            f"The chunk is in .tgc version {version}, and this tgen reads version {VERSION}. "
            "Upgrade tgen, or generate the chunk again."
        )
    if len(data) < _PREFIX.size + _HEADER.size:
        raise _damaged("its header is cut short")
    _, x, y, *_ = _HEADER.unpack_from(data, _PREFIX.size)
    return x, y


def measure(data: bytes) -> tuple[int, int]:
    """How many columns and blocks a checked .tgc holds. Unpacks nothing."""
    _, _, _, size, blocks, *_ = _HEADER.unpack_from(data, _PREFIX.size)
    return size * size, blocks


def decode(data: bytes) -> Chunk:
    check(data)
    try:
        return _unpack(data)
    except (ValueError, struct.error, zstandard.ZstdError) as error:
        raise _damaged(str(error).rstrip(".")) from error


def _unpack(data: bytes) -> Chunk:
    value_type, x, y, size, block_count, entity_bytes, *lengths = _HEADER.unpack_from(
        data, _PREFIX.size
    )
    if value_type > len(VALUE_TYPES):
        raise ValueError(f"its values have the unknown type {value_type}")
    value_dtype = VALUE_TYPES[value_type - 1] if value_type else None
    value_bytes = 0 if value_dtype is None else value_dtype.itemsize * size**2
    sizes = [4 * size**2, 4 * size**2, 4 * block_count, value_bytes, entity_bytes]
    if sum(sizes) > limits.DECOMPRESSED_BYTES:
        raise ValueError(f"it would unpack past the limit of {limits.DECOMPRESSED_BYTES:,} bytes")
    if size > limits.CHUNK_SIDE or block_count > limits.CHUNK_BLOCKS:
        raise ValueError(
            f"it is past the limit of {limits.CHUNK_SIDE:,} columns a side "
            f"or {limits.CHUNK_BLOCKS:,} blocks"
        )

    body = memoryview(data)[_PREFIX.size + _HEADER.size :]
    steps, count, blocks, values, entities = _decompress(body, lengths, sizes)
    int32 = np.dtype("<i4")
    static_objects, spawns, items = unpack_entities(entities)
    return Chunk(
        x=x,
        y=y,
        bottom=np.cumsum(_join_bytes(steps, int32), dtype=np.int32).reshape(size, size),
        count=_join_bytes(count, int32),
        blocks=np.frombuffer(blocks, np.uint8).reshape(block_count, 4),
        values=None if value_dtype is None else _join_bytes(values, value_dtype),
        static_objects=static_objects,
        spawns=spawns,
        items=items,
    )


def _decompress(body: memoryview, lengths: list[int], sizes: list[int]) -> list[bytes]:
    if sum(lengths) != len(body):
        raise ValueError("its sections do not add up to its length")
    decompressor = zstandard.ZstdDecompressor()
    sections = []
    for length, size in zip(lengths, sizes, strict=True):
        frame, body = body[:length], body[length:]
        # A frame's own claim decides how much memory is set aside, so it is checked first.
        if zstandard.frame_content_size(frame) != size:
            raise ValueError("a section's size differs from what the header says")
        sections.append(decompressor.decompress(frame))
    return sections


def _split_bytes(numbers: NDArray[Any]) -> bytes:
    """Every number's first byte, then every second byte, and so on: alike bytes pack better."""
    return numbers.ravel().view(np.uint8).reshape(-1, numbers.itemsize).T.tobytes()


def _join_bytes(data: bytes, dtype: np.dtype[Any]) -> NDArray[Any]:
    """The square array that `_split_bytes` took apart."""
    planes = np.frombuffer(data, np.uint8).reshape(dtype.itemsize, -1)
    side = math.isqrt(planes.shape[1])
    return np.stack(list(planes), axis=1).view(dtype).reshape(side, side)


def _damaged(reason: str) -> DamagedChunkError:
    return DamagedChunkError(f"The chunk's data is damaged: {reason}. Generate or fetch it again.")
