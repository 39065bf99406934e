"""What all versions of `.tgc` share: compressed sections, and the four that hold columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import zstandard
from numpy.typing import NDArray

from tgen import limits
from tgen.errors import LimitError
from tgen.terrain.chunk import Chunk

_LEVEL = 1
_INT32 = np.dtype("<i4")


def pack_columns(chunk: Chunk) -> list[Any]:
    return [
        split_bytes(np.diff(chunk.bottom.ravel(), prepend=np.int32(0))),
        split_bytes(chunk.count),
        np.ascontiguousarray(chunk.blocks).ravel(),
        b"" if chunk.values is None else split_bytes(chunk.values),
    ]


def unpack_columns(
    sections: Sequence[bytes], size: int, value_type: np.dtype[Any] | None
) -> dict[str, Any]:
    """As arguments for `Chunk`."""
    steps, count, blocks, values = sections
    return {
        "bottom": np.cumsum(join_bytes(steps, _INT32), dtype=np.int32).reshape(size, size),
        "count": join_bytes(count, _INT32).reshape(size, size),
        "blocks": np.frombuffer(blocks, np.uint8).reshape(-1, 4),
        "values": None
        if value_type is None
        else join_bytes(values, value_type).reshape(size, size),
    }


def compress(chunk: Chunk, sections: Sequence[Any]) -> list[bytes]:
    if sum(map(len, sections)) > limits.DECOMPRESSED_BYTES:
        raise LimitError(
            f"Chunk ({chunk.x}, {chunk.y}) holds more than the limit of "
            f"{limits.DECOMPRESSED_BYTES:,} bytes. Check the profile's layout."
        )
    compressor = zstandard.ZstdCompressor(level=_LEVEL)
    return [compressor.compress(section) for section in sections]


def check_claims(sizes: Sequence[int], side: int, blocks: int) -> None:
    if sum(sizes) > limits.DECOMPRESSED_BYTES:
        raise ValueError(f"it would unpack past the limit of {limits.DECOMPRESSED_BYTES:,} bytes")
    if side > limits.CHUNK_SIDE or blocks > limits.CHUNK_BLOCKS:
        raise ValueError(
            f"it is past the limit of {limits.CHUNK_SIDE:,} columns a side "
            f"or {limits.CHUNK_BLOCKS:,} blocks"
        )


def decompress(body: memoryview, lengths: Sequence[int], sizes: Sequence[int]) -> list[bytes]:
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


def split_bytes(numbers: NDArray[Any]) -> bytes:
    """Every number's first byte, then every second byte, and so on: alike bytes pack better."""
    return numbers.ravel().view(np.uint8).reshape(-1, numbers.itemsize).T.tobytes()


def join_bytes(data: bytes, dtype: np.dtype[Any]) -> NDArray[Any]:
    """The numbers that `split_bytes` took apart, in one row."""
    planes = np.frombuffer(data, np.uint8).reshape(dtype.itemsize, -1)
    return np.stack(list(planes), axis=1).view(dtype).ravel()
