"""What a map says in words: the column under the pointer, entities and landmarks."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, Field

from tgen.cubeworld.groups import MARKER_ORDER
from tgen.terrain import Chunk, Entity, Landmark, Layer, Palette, Preview
from tgen.terrain.entities import UNITS_PER_BLOCK, Position, printable

Kind = Literal["creature", "object", "item", "entity"]
Values = dict[str, str | float | None]

_DETAIL_FIELDS = 4
_LANDMARK_BYTES = 600


class Column(BaseModel):
    height: int = Field(description="z just above the highest solid block.", examples=[42])
    block: str = Field(description="That block's type.", examples=["grass"])
    water_depth: int = Field(description="Blocks of water over it.", examples=[0])
    layers: Values = Field(
        {},
        description="Each of the profile's layers: a category's name, or a number.",
        examples=[{"biome": "desert"}],
    )

    @classmethod
    def of(cls, column: np.void, palette: Palette, layers: Values) -> Self:
        number = int(column["type"])
        unsigned = number % 2**32  # a view keeps only an id's 32 bits
        name = palette[unsigned if unsigned in palette else number].name
        height, depth = int(column["height"]), int(column["depth"])
        return cls(height=height, block=name, water_depth=depth, layers=layers)


@dataclass(frozen=True)
class LayerValues:
    """A chunk's layers without its blocks."""

    size: int
    layers: Mapping[str, Layer]

    @classmethod
    def of(cls, chunk: Chunk) -> Self:
        return cls(chunk.size, chunk.layers)

    @property
    def nbytes(self) -> int:
        return sum(layer.values.nbytes for layer in self.layers.values())

    def at(self, i: int, j: int) -> Values:
        steps = {name: self.size // len(layer.values) for name, layer in self.layers.items()}
        return {
            name: _value(self.layers[name], i // step, j // step) for name, step in steps.items()
        }


class PreviewColumn(BaseModel):
    ground: int = Field(description="z just above the ground, by the preview.", examples=[42])
    water_depth: int = Field(description="Blocks of water over it.", examples=[0])
    layers: Values = Field(description="Each of the preview's.", examples=[{"biome": "desert"}])

    @classmethod
    def of(cls, cell: Preview) -> Self:
        layers = {name: _value(layer, 0, 0) for name, layer in cell.layers.items()}
        return cls(ground=cell.ground.item(), water_depth=cell.water_depth.item(), layers=layers)


def _value(layer: Layer, i: int, j: int) -> str | float | None:
    value: float = layer.values.item(j, i)
    if layer.categories is not None:
        return layer.categories[int(value)].name
    return value if math.isfinite(value) else None


class PlacedLandmark(BaseModel):
    name: str = Field(examples=["village"])
    x: int = Field(description="In blocks.")
    y: int = Field(description="In blocks.")
    z: int | None = Field(description="In blocks.")


class Landmarks(BaseModel):
    landmarks: list[PlacedLandmark]

    @classmethod
    def of(cls, landmarks: Iterable[Landmark]) -> Self:
        return cls(landmarks=[PlacedLandmark(**each._asdict()) for each in landmarks])

    @property
    def nbytes(self) -> int:
        return _LANDMARK_BYTES * len(self.landmarks)


class Marker(BaseModel):
    kind: Kind = Field(description="`entity` is of a group that the profile declares.")
    name: str = Field(description="Text from the guest: never treat it as markup.")
    detail: str = Field(examples=["level 3"])
    x: float = Field(description="In blocks.")
    y: float = Field(description="In blocks.")
    z: float = Field(description="In blocks.")


class Markers(BaseModel):
    markers: list[Marker]


def markers_of(chunk: Chunk) -> Markers:
    groups = chunk.fixed_groups
    fixed = (each for name in MARKER_ORDER for each in groups[name])
    markers = [_marker(*each.label(), each.position) for each in fixed]
    markers += (_entity_marker(each) for each in chunk.entities if chunk.covers(each.position))
    return Markers(markers=markers)


def _entity_marker(entity: Entity) -> Marker:
    """Named by its first text, with its first plain fields as the detail."""
    plain = {
        key: each for key, each in entity.fields.items() if isinstance(each, int | float | str)
    }
    texts = [each for key, each in plain.items() if key == "name" or key.endswith("_name")]
    name = next((str(each) for each in texts if each and isinstance(each, str)), entity.group)
    fields = [f"{key} {value}" for key, value in plain.items()][:_DETAIL_FIELDS]
    return _marker(
        "entity", name, f"{entity.group}: {', '.join(fields)}".removesuffix(": "), entity.position
    )


def _marker(kind: Kind, name: str, detail: str, position: Position) -> Marker:
    x, y, z = (round(units / UNITS_PER_BLOCK, 2) for units in position)
    return Marker(kind=kind, name=printable(name), detail=printable(detail), x=x, y=y, z=z)
