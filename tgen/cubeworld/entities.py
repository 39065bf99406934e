"""The entities of a zone. `details` has the rest of each one's record, if the profile asks."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

from tgen.terrain.entities import Fields, Position

Label = tuple[Literal["creature", "object", "item"], str, str]
"""For the map: its kind, its name, and a detail."""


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

    def label(self) -> Label:
        name = self.type_name or f"Object {self.type}"
        return "object", name, "closed" if self.closed else ""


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

    def label(self) -> Label:
        species, level = self.type_name or f"Creature {self.type}", f"level {self.level}"
        return "creature", self.name or species, f"{species}, {level}" if self.name else level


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

    def label(self) -> Label:
        return "item", self.type_name or f"Item {self.type}.{self.sub_type}", f"level {self.level}"


ZoneEntity = StaticObject | Spawn | Item


def document_of(entity: ZoneEntity) -> dict[str, Any]:
    """Its fields, for JSON. Those that only full records have are left out where they are empty."""
    values = {each.name: getattr(entity, each.name) for each in fields(entity)}
    if isinstance(entity, Item) and entity.type_name is None:
        del values["type_name"]
    if not entity.details:
        del values["details"]
    return values
