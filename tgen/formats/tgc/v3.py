"""`.tgc` version 3, after its first ten bytes: a level. Its header is laid out as version 2's."""

from pydantic import ValidationError

from tgen import limits
from tgen.cubeworld.groups import FIXED_GROUPS
from tgen.cubeworld.tgc_records import pack_records, unpack_records
from tgen.formats.tgc import sections, v2
from tgen.terrain.description import LevelDescription
from tgen.terrain.layers import NUMBER_TYPES
from tgen.terrain.level import Level, check_sides

_DESCRIPTION, _RECORDS, _TILES = range(3)
_JSON_LIMITS = {
    _DESCRIPTION: ("description", v2.DESCRIPTION_BYTES),
    _RECORDS: ("entities", limits.ENTITY_BYTES),
}


def pack(level: Level) -> list[bytes]:
    arrays = [level.tiles, *(layer.values for _, layer in sorted(level.layers.items()))]
    parts = [LevelDescription.of(level).model_dump_json().encode(), pack_records(level)]
    parts += map(sections.split_bytes, arrays)
    return v2.framed(level, parts, (level.columns, level.rows), _JSON_LIMITS)


def unpack(data: memoryview) -> Level:
    count, x, y, columns, rows = v2.HEADER.unpack_from(data)
    if not _TILES < count <= _TILES + 1 + limits.CHUNK_LAYERS:
        raise ValueError(f"it claims {count} sections")
    check_sides(columns, rows)
    parts = v2.unframed(data, count, (0, 0), _JSON_LIMITS)
    try:
        described = LevelDescription.model_validate_json(parts[_DESCRIPTION])
    except ValidationError:
        raise ValueError("its description is not one that tgen writes") from None
    types = [NUMBER_TYPES[each] for each in (described.type, *(e.type for e in described.layers))]
    if [*map(len, parts[_TILES:])] != [each.itemsize * columns * rows for each in types]:
        raise ValueError("its sections differ from its description")
    tiles, *layers = (
        sections.join_bytes(part, dtype).reshape(rows, columns)
        for part, dtype in zip(parts[_TILES:], types, strict=True)
    )
    return Level(
        x=x,
        y=y,
        tiles=tiles,
        palette=described.palette,
        origin=described.origin,
        groups=described.groups,
        layers={e.name: e.holding(v) for e, v in zip(described.layers, layers, strict=True)},
        **unpack_records(parts[_RECORDS], dict.fromkeys(FIXED_GROUPS, ())),
    )
