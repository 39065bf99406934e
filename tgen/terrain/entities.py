"""What stands on the terrain. Positions are world (x, y, z), in 1/65536 of a block."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

UNITS_PER_BLOCK = 65536


class _WithUnit:
    """Tells OpenAPI the unit. The GPU check uses chunks without pydantic, so this is no `Field`."""

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> Any:
        return handler(schema) | {"description": "World x, y and z, in 1/65536 of a block."}


Position = Annotated[tuple[int, int, int], _WithUnit()]
Fields = Mapping[str, Any]
"""Numbers, truth values, texts and None, and tuples and mappings of those."""

FIXED_GROUPS = ("static_objects", "spawns", "items")
"""The groups that have a class, and an attribute of `Chunk`, to themselves."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Entity:
    """A record whose fields the profile declares. `group` names the array that it came from."""

    group: str
    position: Position
    fields: Fields = field(default_factory=dict, hash=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class StaticObject:
    """A door, a chest, a piece of furniture."""

    type: int
    position: Position
    orientation: int
    size: tuple[float, float, float]
    closed: bool
    type_name: str | None = None
    details: Fields = field(default_factory=dict, hash=False)
    """The rest of its record, where the profile asks for that."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Spawn:
    """A creature. `name` is its own, where it has one; `type_name` is its kind's."""

    type: int
    position: Position
    hostility: int
    character_class: int
    specialisation: int
    level: int
    yaw: float
    name: str = ""
    type_name: str | None = None
    details: Fields = field(default_factory=dict, hash=False)
    """The rest of its record, where the profile asks for that."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Item:
    """Something lying on the ground."""

    type: int
    position: Position
    sub_type: int
    rarity: int
    material: int
    level: int
    rotation: float
    scale: float
    type_name: str | None = None
    details: Fields = field(default_factory=dict, hash=False)
    """The rest of its record, where the profile asks for that."""
