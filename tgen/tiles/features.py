"""What a map says in words: the column under the pointer, and a marker for each entity."""

from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, Field

from tgen.terrain import BlockType, Chunk
from tgen.terrain.blocks import TYPE_MASK
from tgen.terrain.entities import UNITS_PER_BLOCK, Position

_NAMED = {kind.value: kind.name.lower().replace("_", " ") for kind in BlockType}
BLOCK_NAMES = [_NAMED.get(number, f"type {number}") for number in range(TYPE_MASK + 1)]

Kind = Literal["creature", "object", "item"]


class Column(BaseModel):
    height: int = Field(description="z just above the highest solid block.", examples=[42])
    block: str = Field(description="That block's type.", examples=["grass"])
    water_depth: int = Field(description="Blocks of water over it.", examples=[0])

    @classmethod
    def of(cls, column: np.void) -> Self:
        name = BLOCK_NAMES[column["type"]]
        return cls(height=int(column["height"]), block=name, water_depth=int(column["depth"]))


class Marker(BaseModel):
    kind: Kind
    name: str = Field(description="Text from the guest: never treat it as markup.")
    detail: str = Field(examples=["level 3"])
    x: float = Field(description="In blocks, like y and z.")
    y: float
    z: float


class Markers(BaseModel):
    markers: list[Marker]


def markers_of(chunk: Chunk) -> Markers:
    markers = []
    for spawn in chunk.spawns:
        species, level = spawn.type_name or f"Creature {spawn.type}", f"level {spawn.level}"
        detail = f"{species}, {level}" if spawn.name else level
        markers.append(_marker("creature", spawn.name or species, detail, spawn.position))
    for thing in chunk.static_objects:
        name = thing.type_name or f"Object {thing.type}"
        markers.append(_marker("object", name, "closed" if thing.closed else "", thing.position))
    for item in chunk.items:
        name = f"Item {item.type}.{item.sub_type}"
        markers.append(_marker("item", name, f"level {item.level}", item.position))
    return Markers(markers=markers)


def _marker(kind: Kind, name: str, detail: str, position: Position) -> Marker:
    x, y, z = (round(units / UNITS_PER_BLOCK, 2) for units in position)
    return Marker(kind=kind, name=_printable(name), detail=_printable(detail), x=x, y=y, z=z)


def _printable(text: str) -> str:
    """A guest's UTF-16 may hold half a pair, which JSON in UTF-8 cannot carry."""
    return text.encode(errors="replace").decode()
