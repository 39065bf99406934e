"""What stands on the terrain. Positions are world (x, y, z), in 1/65536 of a block."""

from dataclasses import dataclass

UNITS_PER_BLOCK = 65536

Position = tuple[int, int, int]


@dataclass(frozen=True, slots=True, kw_only=True)
class StaticObject:
    """A door, a chest, a piece of furniture."""

    type: int
    position: Position
    orientation: int
    size: tuple[float, float, float]
    closed: bool
    type_name: str | None = None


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
