"""The attributes that a `Chunk` has for the three groups of entities in a zone."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # They need tgen.terrain, which needs this module.
    from tgen.cubeworld.entities import Item, Spawn, StaticObject, ZoneEntity

FIXED_GROUPS = ("static_objects", "spawns", "items")
MARKER_ORDER = ("spawns", "static_objects", "items")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FixedGroups:
    static_objects: tuple["StaticObject", ...] = ()
    spawns: tuple["Spawn", ...] = ()
    items: tuple["Item", ...] = ()

    @property
    def fixed_groups(self) -> dict[str, tuple["ZoneEntity", ...]]:
        return {name: getattr(self, name) for name in FIXED_GROUPS}
