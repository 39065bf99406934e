"""`.tgc`, the compact lossless form of a chunk. docs/formats.md has the specification.

Clients decode these files themselves, so a chunk is written in the oldest version that holds it.
"""

import struct
import zlib

import zstandard

from tgen.errors import InputError
from tgen.formats.tgc import v1, v2, v3
from tgen.terrain.chunk import Chunk
from tgen.terrain.level import Level

MAGIC = b"\x89TGC"
VERSION = 3
"""The newest that can be read."""

# Magic, the CRC-32 of all that follows it, version. Every later version starts the same way.
_PREFIX = struct.Struct("<4sIH")
_CHECKED_FROM = 8
# Each goes on with a number of its own, x, y, and columns a side and blocks, or a level's sides.
_POSITION_AND_SIZE = struct.Struct("<2xqqII")


class DamagedChunkError(InputError):
    """Bytes that should be a `.tgc` file cannot be read as one."""


def encode(chunk: Chunk) -> bytes:
    if isinstance(chunk, Level):
        version, parts = 3, v3.pack(chunk)
    else:
        version, parts = (1, v1.pack(chunk)) if v1.holds(chunk) else (2, v2.pack(chunk))
    checked = b"".join([version.to_bytes(2, "little"), *parts])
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
    if not 1 <= version <= VERSION:
        raise DamagedChunkError(
            f"The chunk is in .tgc version {version}, and this tgen reads versions 1 to {VERSION}. "
            "Upgrade tgen, or generate the chunk again."
        )
    if len(data) < _PREFIX.size + v1.HEADER.size:  # the later ones are longer
        raise _damaged("its header is cut short")
    x, y, _, _ = _POSITION_AND_SIZE.unpack_from(data, _PREFIX.size)
    return x, y


def measure(data: bytes) -> tuple[int, int]:
    """How many columns and blocks a checked .tgc holds. A voxel or a tile is a block."""
    _, _, size, blocks = _POSITION_AND_SIZE.unpack_from(data, _PREFIX.size)
    return (0, size * blocks) if _PREFIX.unpack_from(data)[2] == 3 else (size * size, blocks)


def decode(data: bytes) -> Chunk:
    check(data)
    _, _, version = _PREFIX.unpack_from(data)
    unpack = (v1.unpack, v2.unpack, v3.unpack)[version - 1]
    try:
        return unpack(memoryview(data)[_PREFIX.size :])
    except (ValueError, struct.error, zstandard.ZstdError) as error:
        raise _damaged(str(error).rstrip(".")) from error


def _damaged(reason: str) -> DamagedChunkError:
    return DamagedChunkError(f"The chunk's data is damaged: {reason}. Generate or fetch it again.")
