"""`.tgc` version 2, after its first ten bytes: any chunk, with a description of what it holds."""

import struct
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from pydantic import ValidationError

from tgen import limits
from tgen.cubeworld.tgc_entities import pack_entities, unpack_entities
from tgen.cubeworld.tgc_records import pack_records, unpack_records
from tgen.errors import LimitError
from tgen.formats.tgc import sections
from tgen.terrain.chunk import Chunk
from tgen.terrain.description import Description, describe
from tgen.terrain.layers import NUMBER_TYPES, Layer
from tgen.terrain.voxel_chunk import VoxelChunk

DESCRIPTION_BYTES = 8 * limits.MIB

# The number of sections, x, y, size, blocks. Each section's stored and unpacked length follow.
HEADER = struct.Struct("<HqqII")
_LENGTHS = struct.Struct("<II")
_ENTITIES, _DESCRIPTION, _RECORDS, _VOXELS, _FIRST_LAYER = range(4, 9)
_JSON_LIMITS = {
    _DESCRIPTION: ("description", DESCRIPTION_BYTES),
    _RECORDS: ("entities", limits.ENTITY_BYTES),
}


def pack(chunk: Chunk) -> list[bytes]:
    parts = [
        *(sections.pack_columns(chunk) if chunk.voxels is None else [b""] * _ENTITIES),
        pack_entities(chunk),
        describe(chunk).model_dump_json().encode(),
        pack_records(chunk),
        b"" if chunk.voxels is None else sections.split_bytes(chunk.voxels),
        *(sections.split_bytes(layer.values) for _, layer in sorted(chunk.layers.items())),
    ]
    blocks = len(chunk.blocks) if chunk.voxels is None else chunk.voxels.size
    return framed(chunk, parts, (chunk.size, blocks), _JSON_LIMITS)


def framed(
    chunk: Chunk,
    parts: Sequence[Any],
    counts: tuple[int, int],
    json_limits: Mapping[int, tuple[str, int]],
) -> list[bytes]:
    """The header, the table of lengths and the compressed sections."""
    for index, (what, limit) in json_limits.items():
        if len(parts[index]) > limit:
            raise LimitError(
                f"Chunk ({chunk.x}, {chunk.y}) needs more than the limit of {limit:,} bytes for "
                f"its {what}. Declare less in the profile's layout."
            )
    frames = sections.compress(chunk, parts)
    lengths = map(_LENGTHS.pack, map(len, frames), map(len, parts))
    return [HEADER.pack(len(parts), chunk.x, chunk.y, *counts), *lengths, *frames]


def unframed(
    data: memoryview,
    count: int,
    claims: tuple[int, int],
    json_limits: Mapping[int, tuple[str, int]],
) -> list[bytes]:
    """The sections, once their sizes and the `claims` of columns a side and blocks are checked."""
    numbers = struct.unpack_from(f"<{2 * count}I", data, HEADER.size)
    lengths, sizes = numbers[::2], numbers[1::2]
    sections.check_claims(sizes, *claims)
    for index, (what, limit) in json_limits.items():
        if sizes[index] > limit:
            raise ValueError(f"it is past the limit of {limit:,} bytes for its {what}")
    return sections.decompress(data[HEADER.size + count * _LENGTHS.size :], lengths, sizes)


def unpack(data: memoryview) -> Chunk:
    count, x, y, size, blocks = HEADER.unpack_from(data)
    if not _FIRST_LAYER <= count <= _FIRST_LAYER + limits.CHUNK_LAYERS:
        raise ValueError(f"it claims {count} sections")
    parts = unframed(data, count, (size, blocks), _JSON_LIMITS)
    sizes = [*map(len, parts)]
    described = _read_description(parts[_DESCRIPTION])
    if [*sizes[:_ENTITIES], *sizes[_VOXELS:]] != _array_sizes(described, size, blocks):
        raise ValueError("its sections differ from its description")
    shared: dict[str, Any] = {
        "x": x,
        "y": y,
        "palette": described.palette,
        "sea_level": described.sea_level,
        "layers": _layers(described, parts[_FIRST_LAYER:], size),
        **unpack_records(parts[_RECORDS], unpack_entities(parts[_ENTITIES])),
    }
    if box := described.voxels:
        ids = sections.join_bytes(parts[_VOXELS], NUMBER_TYPES[box.type])
        return VoxelChunk(**shared, voxels=ids.reshape(-1, size, size), floor=box.floor)
    value_type = NUMBER_TYPES[described.values] if described.values else None
    return Chunk(**shared, **sections.unpack_columns(parts[:_ENTITIES], size, value_type))


def _array_sizes(described: Description, size: int, blocks: int) -> list[int]:
    """The bytes of the four sections of columns, of the voxels and of each layer."""
    layers = [
        NUMBER_TYPES[each.type].itemsize * (size // each.step) ** 2 for each in described.layers
    ]
    if described.voxels:
        return [0, 0, 0, 0, NUMBER_TYPES[described.voxels.type].itemsize * blocks, *layers]
    values = NUMBER_TYPES[described.values].itemsize * size**2 if described.values else 0
    return [4 * size**2, 4 * size**2, 4 * blocks, values, 0, *layers]


def _layers(described: Description, parts: list[bytes], size: int) -> dict[str, Layer]:
    layers = {}
    for each, part in zip(described.layers, parts, strict=True):
        values = sections.join_bytes(part, NUMBER_TYPES[each.type])
        layers[each.name] = each.holding(values.reshape(size // each.step, size // each.step))
    return layers


@lru_cache(maxsize=4)  # the chunks of a world all have the same
def _read_description(text: bytes) -> Description:
    try:
        return Description.model_validate_json(text)
    except ValidationError:
        raise ValueError("its description is not one that tgen writes") from None
