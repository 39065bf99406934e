"""What a chunk's numbers mean, as JSON: in `.tgc`, `.json` and `.npz` files, and over HTTP."""

from functools import cached_property, lru_cache
from typing import Any, Literal, Self

from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from tgen.terrain.chunk import Chunk
from tgen.terrain.layers import Layer, type_name
from tgen.terrain.level import Level
from tgen.terrain.palette import Colour, Kind, Palette, Role
from tgen.terrain.voxel_chunk import VoxelChunk

IdType = Literal["u8", "i8", "u16", "i16", "u32", "i32"]
NumberType = Literal["u8", "i8", "u16", "i16", "u32", "i32", "f32", "f64"]
RoleName = Literal["air", "water", "ground", "plant", "building"]

_HEX_COLOUR = "^#[0-9a-f]{6}$"


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Category(_Frozen):
    id: int = Field(ge=-(1 << 31), lt=1 << 32)
    name: str
    colour: str | None = Field(pattern=_HEX_COLOUR, description="Null where none is fixed.")


class Block(Category):
    role: RoleName
    foliage: bool = Field(description="Of a plant: it hangs from a trunk.")


class Tile(Category):
    solid: bool


class LayerDescription(_Frozen):
    name: str
    type: NumberType
    step: int = Field(ge=1, description="Columns along the side of one cell.")
    categories: tuple[Category, ...] | None = Field(description="Null for plain numbers.")
    range: tuple[float, float] = Field(description="The numbers at the ends of the colour ramp.")

    @classmethod
    def of(cls, name: str, layer: Layer, size: int) -> Self:
        return cls(
            name=name,
            type=type_name(layer.values.dtype),
            step=size // len(layer.values),
            categories=None if layer.categories is None else describe_categories(layer.categories),
            range=layer.range,
        )

    @cached_property
    def palette(self) -> Palette | None:
        if self.categories is None:
            return None
        return Palette(tuple(Kind(e.id, e.name, from_hex(e.colour)) for e in self.categories))

    def holding(self, values: NDArray[Any]) -> Layer:
        return Layer(values, self.palette, self.range)


class Box(_Frozen):
    type: IdType
    floor: int = Field(description="z of the lowest voxels.")


class Description(_Frozen):
    sea_level: int | None
    blocks: tuple[Block, ...]
    layers: tuple[LayerDescription, ...]
    values: NumberType | None
    voxels: Box | None

    @cached_property
    def palette(self) -> Palette:
        return Palette(
            tuple(
                Kind(
                    each.id,
                    each.name,
                    from_hex(each.colour),
                    Role[each.role.upper()],
                    each.foliage,
                )
                for each in self.blocks
            )
        )


class LevelDescription(_Frozen):
    type: IdType
    origin: tuple[int, int]
    tiles: tuple[Tile, ...]
    layers: tuple[LayerDescription, ...]
    groups: tuple[str, ...]

    @classmethod
    def of(cls, level: Level) -> Self:
        layers = sorted(level.layers.items())
        return cls(
            type=type_name(level.tiles.dtype),
            origin=level.origin,
            tiles=describe_tiles(level.palette),
            layers=tuple(LayerDescription.of(name, layer, level.rows) for name, layer in layers),
            groups=level.groups,
        )

    @property
    def palette(self) -> Palette:
        return Palette(
            tuple(
                Kind(e.id, e.name, from_hex(e.colour), Role.GROUND if e.solid else Role.AIR)
                for e in self.tiles
            )
        )


def describe_tiles(palette: Palette) -> tuple[Tile, ...]:
    return tuple(
        Tile(id=kind.id, name=kind.name, colour=to_hex(kind.colour), solid=kind.role != Role.AIR)
        for kind in palette.kinds
    )


def describe(chunk: Chunk) -> Description:
    layers = sorted(chunk.layers.items())
    box = None
    if isinstance(chunk, VoxelChunk):
        box = Box(type=type_name(chunk.voxels.dtype), floor=chunk.floor)
    return Description(
        sea_level=chunk.sea_level,
        blocks=describe_blocks(chunk.palette),
        layers=tuple(LayerDescription.of(name, layer, chunk.size) for name, layer in layers),
        values=None if chunk.values is None else type_name(chunk.values.dtype),
        voxels=box,
    )


@lru_cache(maxsize=8)
def describe_blocks(palette: Palette) -> tuple[Block, ...]:
    return tuple(
        Block(
            id=kind.id,
            name=kind.name,
            role=kind.role.name.lower(),
            colour=to_hex(kind.colour),
            foliage=kind.foliage,
        )
        for kind in palette.kinds
    )


@lru_cache(maxsize=64)
def describe_categories(palette: Palette) -> tuple[Category, ...]:
    return tuple(
        Category(id=kind.id, name=kind.name, colour=to_hex(kind.colour)) for kind in palette.kinds
    )


def to_hex(colour: Colour | None) -> str | None:
    return None if colour is None else f"#{bytes(colour).hex()}"


def from_hex(text: str | None) -> Colour | None:
    if text is None:
        return None
    red, green, blue = bytes.fromhex(text[1:])
    return red, green, blue
