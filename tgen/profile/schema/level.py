"""The keys of the `tiles` layout, a flat level. docs/levels.md explains them."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from tgen import limits
from tgen.profile.expressions.tree import suggest
from tgen.profile.schema.fields import Flag, Formula, Int, Table
from tgen.profile.schema.layout import LayoutParts
from tgen.profile.schema.layout_tables import (
    Bits,
    ById,
    Category,
    Keyed,
    LayerTable,
    RecordFormulas,
    Strides,
    by_name,
    check_bits,
    check_ids,
)
from tgen.profile.schema.options import Option
from tgen.terrain.block_colours import colour_by_name
from tgen.terrain.description import IdType, from_hex
from tgen.terrain.level import LEVEL_LAYERS
from tgen.terrain.palette import Kind, Palette, Role

_SOLID_COLOURS = ("#1b1f27", "#4a5160", "#3d3229", "#2b3d33", "#3c2f47")
_OPEN_COLOURS = ("#cfc8b8", "#948c7c", "#b9c7d6", "#d6b98c", "#b5c9a1", "#cdb0c4")
"""Taken in turn by tiles with no colour: dark for walls and light for floors."""

Pair = tuple[Formula, Formula]


class Tile(Category):
    solid: Flag = False


class Pieces(Table):
    """A grid for each entity of a group, with its corner where that entity stands."""

    within: str
    at: Formula
    size: Pair
    strides: Strides = Strides()
    fill: Int = 0


class TileLayout(LayoutParts):
    kind: Literal["tiles"]
    at: Formula | None = None
    sides: Pair = Field(alias="size")
    origin: Pair | None = None
    type: IdType
    strides: Strides = Strides()
    bits: Annotated[dict[str, Bits], by_name()] = Field({})
    value: Formula | None = None
    pieces: Pieces | None = None
    tiles: Annotated[dict[str, Tile], ById] = Field({}, max_length=limits.TABLE_BLOCKS)
    option: str | None = None

    @property
    def size(self) -> int:
        """The most tiles a side, since the true sides come from the guest."""
        return limits.LEVEL_SIDE

    @cached_property
    def palette(self) -> Palette:
        kinds: list[Kind] = []
        uncoloured = {True: 0, False: 0}
        for number, tile in sorted(self.tiles.items(), key=lambda each: int(each[0])):
            colour = tile.colour or (None if tile.solid else colour_by_name(tile.name))
            if not colour:
                usual = _SOLID_COLOURS if tile.solid else _OPEN_COLOURS
                colour = usual[uncoloured[tile.solid] % len(usual)]
                uncoloured[tile.solid] += 1
            role = Role.GROUND if tile.solid else Role.AIR
            kinds.append(Kind(int(number), tile.name, from_hex(colour), role))
        return Palette(tuple(kinds))

    @cached_property
    def cells(self) -> LayerTable:
        """How a tile's id is read, which is as a layer's cell is."""
        keys = ("at", "type", "strides", "bits", "value")
        return LayerTable.model_construct(**{key: getattr(self, key) for key in keys})

    def ids_of(self, names: tuple[str, ...]) -> list[int]:
        return [int(number) for number, tile in self.tiles.items() if tile.name in names]

    def option_among(self, options: Mapping[str, Option]) -> str | None:
        """The one that says which level this is, if there is one."""
        whole = [name for name, each in options.items() if not each.fractional]
        usual = [name for name in ("level", "depth") if name in whole]
        return self.option or next(iter(usual), whole[0] if len(whole) == 1 else None)

    def chunk_expressions(self) -> Keyed:
        yield from (("layout.size", each) for each in self.sides)
        yield from (("layout.origin", each) for each in self.origin or ())
        tables = {"layout": self.cells} if self.at else {}
        tables |= {f"layout.layers.{name}": each for name, each in self.layers.items()}
        for key, table in tables.items():
            yield f"{key}.at", table.at
            yield from table.strides.expressions(f"{key}.strides")
        yield from super().chunk_expressions()

    def record_formulas(self) -> RecordFormulas:
        yield from self.cells.record_formulas("layout")
        if pieces := self.pieces:
            names = self.entities[pieces.within].names_as_parent
            yield "layout.pieces.at", pieces.at, names, False
            yield from (("layout.pieces.size", each, names, False) for each in pieces.size)
            for key, each in pieces.strides.expressions("layout.pieces.strides"):
                yield key, each, names, False
        yield from super().record_formulas()

    @field_validator("sides", "origin", mode="before")
    @classmethod
    def _is_pair(cls, given: object) -> object:
        if not isinstance(given, list | tuple) or len(given) != 2:
            raise ValueError('give two, along x and then y, such as [80, "u32[level + 8]"].')
        return given

    @field_validator("entities", mode="before")
    @classmethod
    def _count_from_the_corner(cls, groups: object) -> object:
        def filled(table: object) -> object:
            is_plain = isinstance(table, dict) and "within" not in table
            return {"coordinates": "chunk"} | table if is_plain else table  # type: ignore[operator]

        return {n: filled(t) for n, t in groups.items()} if isinstance(groups, dict) else groups

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if not (self.at or self.pieces):
            raise ValueError("give at, the address of the tiles, or [layout.pieces].")
        if not self.at and self.strides != Strides():
            raise ValueError("strides go with at. Move them to [layout.pieces].")
        check_bits(self.bits, self.value)
        check_ids("tiles", self.tiles, self.type)
        if self.pieces:
            check_ids("pieces.fill", {str(self.pieces.fill): None}, self.type)
            self.check_parent("pieces", self.pieces.within)
        for name, layer in self.layers.items():
            if name in LEVEL_LAYERS:
                raise ValueError(f"layers: the name '{name}' has a meaning. Choose another.")
            if layer.step != 1:
                raise ValueError(f"layers.{name} has a value for every tile. Remove step.")
        names = {tile.name for tile in self.tiles.values()}
        for group, table in self.entities.items():
            for name in sorted(set(table.tiles) - names):
                raise ValueError(
                    f"entities.{group}.tiles: no tile is '{name[:60]}'. {suggest(name, names)}"
                )
            if "z" in table.fields:
                raise ValueError(f"entities.{group}: a level is flat. Give z another name.")
        return self
