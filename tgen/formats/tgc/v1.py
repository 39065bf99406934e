"""`.tgc` version 1, after its first ten bytes: columns, and the three fixed groups of entities."""

import struct

from tgen.cubeworld.tgc_entities import pack_entities, unpack_entities
from tgen.cubeworld.tgc_records import has_records
from tgen.formats.tgc import sections
from tgen.terrain.chunk import VALUE_TYPES, Chunk

# Type of the values, x, y, size, blocks, bytes of entities, then each section's stored length.
HEADER = struct.Struct("<HqqIII5I")


def holds(chunk: Chunk) -> bool:
    return chunk.is_classic and not has_records(chunk)


def pack(chunk: Chunk) -> list[bytes]:
    entities = pack_entities(chunk)
    frames = sections.compress(chunk, [*sections.pack_columns(chunk), entities])
    value_type = 0 if chunk.values is None else 1 + VALUE_TYPES.index(chunk.values.dtype)
    counts = chunk.size, len(chunk.blocks), len(entities)
    return [HEADER.pack(value_type, chunk.x, chunk.y, *counts, *map(len, frames)), *frames]


def unpack(data: memoryview) -> Chunk:
    value_type, x, y, size, block_count, entity_bytes, *lengths = HEADER.unpack_from(data)
    if value_type > len(VALUE_TYPES):
        raise ValueError(f"its values have the unknown type {value_type}")
    value_dtype = VALUE_TYPES[value_type - 1] if value_type else None
    value_bytes = 0 if value_dtype is None else value_dtype.itemsize * size**2
    sizes = [4 * size**2, 4 * size**2, 4 * block_count, value_bytes, entity_bytes]
    sections.check_claims(sizes, size, block_count)

    *columns, entities = sections.decompress(data[HEADER.size :], lengths, sizes)
    arrays = sections.unpack_columns(columns, size, value_dtype)
    return Chunk(x=x, y=y, **arrays, **unpack_entities(entities))
