"""How a level's entities are shown, in its picture, in Tiled and on the map page.

A few names of fields have a meaning: `name` labels an entity, `to` makes it an exit, and `width`
and `height` (or `w` and `h`) make it an area.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from tgen import limits
from tgen.terrain.entities import Entity, Fields, printable
from tgen.terrain.level import Level, place_of

EXIT = "to"
_EXIT_COLOUR = "#4ade80"
_COLOURS = ("#fbbf24", "#38bdf8", "#f87171", "#c084fc", "#fb923c", "#f472b6", "#5eead4", "#d9f99d")
_LABEL_LENGTH = 40


@dataclass(frozen=True)
class Marker:
    entity: Entity
    place: tuple[float, float]
    """In tiles. An area's north-west corner."""
    extent: tuple[float, float] | None
    """An area's width and height."""
    label: str
    """Empty for an area with no name, such as a plain room."""
    colour: str

    @property
    def is_exit(self) -> bool:
        return EXIT in self.entity.fields

    @property
    def anchor(self) -> tuple[float, float]:
        """An area's corner; the middle of the tile for a whole position; or else the position."""
        x, y = self.place
        is_tile = not self.extent and x % 1 == y % 1 == 0
        return (x + 0.5, y + 0.5) if is_tile else (x, y)

    @property
    def rank(self) -> int:
        """The lowest is drawn on top."""
        return 2 if self.extent else int(not self.is_exit)


def markers_of(level: Level) -> list[Marker]:
    """Exits first and then the smaller groups, which is who gets a label where room is short."""
    exits = {each.group for each in level.entities if EXIT in each.fields}
    colours = {name: _COLOURS[n % len(_COLOURS)] for n, name in enumerate(level.groups)}
    colours |= dict.fromkeys(exits, _EXIT_COLOUR)
    sizes = Counter(each.group for each in level.entities)
    return [
        Marker(each, place_of(each), _extent(each.fields), _label(each), colours[each.group])
        for each in sorted(level.entities, key=lambda e: (e.group not in exits, sizes[e.group]))
    ]


def _extent(fields: Fields) -> tuple[float, float] | None:
    for keys in (("width", "height"), ("w", "h")):
        width, height = (fields.get(each, 0) for each in keys)
        if _is_length(width) and _is_length(height):
            return width, height
    return None


def _is_length(value: Any) -> bool:
    return type(value) in (int, float) and 0 < value <= limits.LEVEL_SIDE


def _label(entity: Entity) -> str:
    fields = entity.fields
    texts = {key: each for key, each in sorted(fields.items()) if key.endswith("_name") and each}
    goal = [str(texts.pop(key)) for key in [*texts] if key.startswith("to_") and key != "to_name"]
    goal.append(str(texts.pop("to_name", fields.get(EXIT))))
    name = next((each for each in (fields.get("name"), *texts.values()) if type(each) is str), "")
    if EXIT in fields:
        name = " ".join([name, "to", *goal])
    elif not name and not _extent(fields):
        name = entity.group
    return " ".join(printable(name).split())[:_LABEL_LENGTH]
