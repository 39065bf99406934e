"""The entities section of a `.tgc` file."""

import io
import struct
from typing import Any

from tgen import limits
from tgen.cubeworld.entities import Item, Spawn, StaticObject
from tgen.terrain.chunk import Chunk

_COUNTS = struct.Struct("<3I")
_STATIC_OBJECT = struct.Struct("<5q3d?")
_SPAWN = struct.Struct("<8qd")
_ITEM = struct.Struct("<8q2d")
_TEXT_LENGTH = struct.Struct("<i")
_NO_TEXT = -1


def pack_entities(chunk: Chunk) -> bytes:
    parts = [_COUNTS.pack(len(chunk.static_objects), len(chunk.spawns), len(chunk.items))]
    for thing in chunk.static_objects:
        details = (thing.orientation, *thing.size, thing.closed)
        parts += _STATIC_OBJECT.pack(thing.type, *thing.position, *details), _text(thing.type_name)
    for spawn in chunk.spawns:
        traits = (spawn.hostility, spawn.character_class, spawn.specialisation, spawn.level)
        parts.append(_SPAWN.pack(spawn.type, *spawn.position, *traits, spawn.yaw))
        parts += _text(spawn.name), _text(spawn.type_name)
    for item in chunk.items:
        traits = (item.sub_type, item.rarity, item.material, item.level)
        parts.append(_ITEM.pack(item.type, *item.position, *traits, item.rotation, item.scale))
    return b"".join(parts)


def unpack_entities(data: bytes) -> dict[str, Any]:
    """As arguments for `Chunk`. Raises ValueError or struct.error on anything amiss."""
    stream = io.BytesIO(data)
    static_objects, spawns, items = _read(stream, _COUNTS)
    if max(static_objects, spawns, items) > limits.CHUNK_ENTITIES:
        raise ValueError(f"it is past the limit of {limits.CHUNK_ENTITIES:,} entities of a kind")
    entities = {
        "static_objects": tuple(_read_static_object(stream) for _ in range(static_objects)),
        "spawns": tuple(_read_spawn(stream) for _ in range(spawns)),
        "items": tuple(_read_item(stream) for _ in range(items)),
    }
    if stream.read(1):
        raise ValueError("bytes follow its last entity")
    return entities


def _read_static_object(stream: io.BytesIO) -> StaticObject:
    kind, x, y, z, orientation, width, depth, height, closed = _read(stream, _STATIC_OBJECT)
    return StaticObject(
        type=kind,
        position=(x, y, z),
        orientation=orientation,
        size=(width, depth, height),
        closed=closed,
        type_name=_read_text(stream),
    )


def _read_spawn(stream: io.BytesIO) -> Spawn:
    kind, x, y, z, hostility, character_class, specialisation, level, yaw = _read(stream, _SPAWN)
    return Spawn(
        type=kind,
        position=(x, y, z),
        hostility=hostility,
        character_class=character_class,
        specialisation=specialisation,
        level=level,
        yaw=yaw,
        name=_read_text(stream) or "",
        type_name=_read_text(stream),
    )


def _read_item(stream: io.BytesIO) -> Item:
    kind, x, y, z, sub_type, rarity, material, level, rotation, scale = _read(stream, _ITEM)
    return Item(
        type=kind,
        position=(x, y, z),
        sub_type=sub_type,
        rarity=rarity,
        material=material,
        level=level,
        rotation=rotation,
        scale=scale,
    )


def _read(stream: io.BytesIO, record: struct.Struct) -> tuple[Any, ...]:
    return record.unpack(stream.read(record.size))


def _text(text: str | None) -> bytes:
    if text is None:
        return _TEXT_LENGTH.pack(_NO_TEXT)
    # A guest's UTF-16 names may hold half of a surrogate pair.
    encoded = text.encode("utf-8", "surrogatepass")
    return _TEXT_LENGTH.pack(len(encoded)) + encoded


def _read_text(stream: io.BytesIO) -> str | None:
    (length,) = _read(stream, _TEXT_LENGTH)
    if length == _NO_TEXT:
        return None
    encoded = stream.read(length)
    if len(encoded) != length:
        raise ValueError("a name runs past the end of its entities")
    return encoded.decode("utf-8", "surrogatepass")
