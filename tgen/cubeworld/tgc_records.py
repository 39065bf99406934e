"""The records section of a `.tgc` file: as JSON, all of the entities that version 1 lacks."""

import json
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import StrictInt, StrictStr, TypeAdapter, ValidationError

from tgen.cubeworld.groups import FIXED_GROUPS
from tgen.terrain.chunk import Chunk
from tgen.terrain.entities import Entity, Position

_EXACT_IN_JSON = 1 << 53
_POSITION: TypeAdapter[Position] = TypeAdapter(tuple[StrictInt, StrictInt, StrictInt])
_NAME: TypeAdapter[str] = TypeAdapter(StrictStr)


def has_records(chunk: Chunk) -> bool:
    fixed: tuple[Any, ...] = (*chunk.static_objects, *chunk.spawns, *chunk.items)
    named = any(item.type_name is not None for item in chunk.items)
    return bool(chunk.entities) or named or any(each.details for each in fixed)


def pack_records(chunk: Chunk) -> bytes:
    document = {
        "details": {name: [each.details for each in getattr(chunk, name)] for name in FIXED_GROUPS},
        "item_names": [item.type_name for item in chunk.items],
        "entities": [[each.group, each.position, each.fields] for each in chunk.entities],
    }
    return json.dumps(_exact(document), separators=(",", ":")).encode()


def unpack_records(data: bytes, fixed: Mapping[str, tuple[Any, ...]]) -> dict[str, Any]:
    """All the entities, as arguments for `Chunk`. Raises ValueError on anything amiss."""
    try:
        document = _restored(json.loads(data))
        groups: dict[str, Any] = {
            name: tuple(
                replace(each, details={**details})
                for each, details in zip(fixed[name], document["details"][name], strict=True)
            )
            for name in FIXED_GROUPS
        }
        groups["items"] = tuple(
            replace(item, type_name=None if name is None else str(name))
            for item, name in zip(groups["items"], document["item_names"], strict=True)
        )
        groups["entities"] = tuple(
            Entity(
                group=_NAME.validate_python(group),
                position=_POSITION.validate_python(position),
                fields={**fields},
            )
            for group, position, fields in document["entities"]
        )
    except (LookupError, TypeError, OverflowError, RecursionError, ValidationError):
        raise ValueError("its records are not ones that tgen writes") from None
    return groups


def _exact(value: Any) -> Any:
    """The numbers that JSON lacks, or that JavaScript would round, become tagged texts."""
    if isinstance(value, int):
        return value if abs(value) < _EXACT_IN_JSON else {"$int": str(value)}
    if isinstance(value, float):
        return value if math.isfinite(value) else {"$float": json.dumps(value)}
    if isinstance(value, tuple | list):
        return [_exact(each) for each in value]
    if isinstance(value, Mapping):
        return {name: _exact(each) for name, each in value.items()}
    return value


def _restored(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_restored, value))
    if not isinstance(value, dict):
        return value
    if "$int" in value:
        return int(value["$int"])
    if "$float" in value:
        return float(value["$float"])
    return {name: _restored(each) for name, each in value.items()}
