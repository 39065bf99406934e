"""The keys of `[layout.entities]`: where records lie, and what their fields are."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tgen import limits
from tgen.profile.expressions.tree import Expression
from tgen.profile.schema.fields import Flag, Formula, Int, Table
from tgen.profile.schema.layout_tables import ById, Keyed, Name, RecordFormulas, by_name, check_ids
from tgen.terrain.description import NumberType
from tgen.terrain.layers import NUMBER_TYPES

FIELD_FORMATS = {name: dtype.str for name, dtype in NUMBER_TYPES.items()}
FIELD_FORMATS |= {"i64": "<i8", "u64": "<u8", "bool": "|u1", "text": "|u1", "bytes": "|u1"}

RECORD, PARENT = "record", "parent"
"""What expressions call the address of a record, and that of the record which it is within."""
TILE_NAME = "tile_name"

Offset = Annotated[Int, Field(ge=0, lt=limits.RECORD_BYTES)]
Length = Annotated[Int, Field(ge=1, le=limits.RECORD_BYTES)]


class RecordField(Table):
    at: Offset | None = None
    value: Formula | None = None
    type: Literal[NumberType, "i64", "u64", "bool", "text", "bytes"]
    length: Length | None = None
    names: Annotated[dict[str, Name], ById] = Field({})
    pointer: Flag = False

    def end(self, word: int) -> int:
        """Within a record whose pointers have `word` bytes."""
        size = int(FIELD_FORMATS[self.type][2:]) * (self.length or 1)
        return 0 if self.at is None else self.at + (word if self.pointer else size)

    @property
    def is_one_number(self) -> bool:
        return self.length is None and self.type != "bool"

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if (self.at is None) == (self.value is None):
            raise ValueError("give at, its offset in the record, or value, an expression.")
        if self.type in ("text", "bytes") and not self.length:
            raise ValueError(f"{self.type} needs a length, in bytes.")
        if self.pointer and self.type != "text":
            raise ValueError('pointer goes with type = "text".')
        if self.value and self.length and self.type != "text":
            raise ValueError("value gives one number, or the address of a text. Remove length.")
        if self.names:
            if not self.is_one_number or self.type[0] == "f":
                raise ValueError("names go with one whole number.")
            check_ids("names", self.names, self.type)
        return self


class EntityTable(Table):
    at: Formula | None = None
    count: Formula | None = None
    vector: Formula | None = None
    first: Formula | None = Field(None, alias="list")
    next: Offset | None = None
    end: Formula | None = None
    tiles: tuple[Name, ...] = ()
    within: str | None = None
    where: Formula | None = None
    size: Length | None = None
    pointers: Flag = False
    coordinates: Literal["world", "chunk", "parent"]
    units: Int = Field(1, ge=1, le=1 << 32)
    clip: Flag | None = None
    optional: Flag = False
    position: tuple[Formula, Formula] | None = None
    fields: Annotated[dict[str, RecordField], by_name("position")] = Field(
        {}, max_length=limits.RECORD_FIELDS
    )

    @property
    def stored(self) -> dict[str, RecordField]:
        """The fields that lie in the record."""
        return {name: each for name, each in self.fields.items() if each.at is not None}

    @property
    def numbers(self) -> dict[str, bool]:
        """The stored fields that expressions may use, with whether each is a float."""
        return {name: f.type[0] == "f" for name, f in self.stored.items() if f.is_one_number}

    @property
    def names_as_parent(self) -> dict[str, bool]:
        return {PARENT: False} | {f"{PARENT}_{n}": each for n, each in self.numbers.items()}

    def expressions(self, key: str) -> Keyed:
        """Those that find the records, unless they need a parent."""
        yield from () if self.within else self._sources(key)

    def record_formulas(self, key: str, parent: "EntityTable | None" = None) -> RecordFormulas:
        above = parent.names_as_parent if parent else {}
        if parent:
            yield from ((name, each, above, False) for name, each in self._sources(key))
        own = {"x": False, "y": False} if self.tiles else {RECORD: False}
        names = above | own | self.numbers
        yield from ((f"{key}.position", each, names, True) for each in self.position or ())
        if self.where:
            yield f"{key}.where", self.where, names, True
        for name, field in self.fields.items():
            if field.value:
                yield f"{key}.fields.{name}.value", field.value, names, field.type[0] == "f"

    def _sources(self, key: str) -> Keyed:
        keys = ("at", "count", "vector", "list", "end")
        given: tuple[Expression | None, ...]
        given = self.at, self.count, self.vector, self.first, self.end
        yield from ((f"{key}.{n}", each) for n, each in zip(keys, given, strict=True) if each)

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        sources = (self.at, self.vector, self.first, self.tiles)
        if sum(map(bool, sources)) != 1 or bool(self.at) != bool(self.count):
            raise ValueError(
                "give at and count for an array, or vector for a std::vector, or list and next "
                "for a linked list, or in a level tiles."
            )
        if bool(self.first) != (self.next is not None):
            raise ValueError("list goes with next, the offset of each record's pointer onwards.")
        if self.end and not self.first:
            raise ValueError("end goes with list. Remove it.")
        if self.pointers and not (self.at or self.vector):
            raise ValueError("pointers goes with an array or a vector. Remove it.")
        if not (self.size or self.first or self.tiles):
            raise ValueError("size is missing. Give the bytes in a record.")
        if self.coordinates == "parent" and not self.within:
            raise ValueError('coordinates = "parent" goes with within, which names that group.')
        if self.within and PARENT in self.fields:
            raise ValueError("with within, each entity gets a field parent. Rename yours.")
        return self

    @model_validator(mode="after")
    def _is_placed(self) -> Self:
        axes = {"x", "y"} & self.fields.keys()
        if self.tiles:
            unused = self.model_fields_set & {"within", "size", "units", "position"}
            if unused or axes or self.stored or self.coordinates != "chunk":
                raise ValueError(
                    "an entity of tiles stands on its tile and has no record. Keep only where, "
                    "and fields with a value, which may use x and y."
                )
            if {"tile", TILE_NAME} & self.fields.keys():
                raise ValueError("with tiles, each entity gets a field tile_name. Rename yours.")
        elif self.position and axes:
            raise ValueError("give position, or fields x and y, but not both.")
        elif not self.position and len(axes) < 2:
            raise ValueError("fields needs an x and a y, which place each entity.")
        return self

    @model_validator(mode="after")
    def _fields_fit(self) -> Self:
        for name, field in self.fields.items():
            # A wider pointer is checked once the guest's width is known.
            if self.size and field.end(4) > self.size:
                raise ValueError(
                    f"fields.{name} ends at byte {field.end(4):,}, past the record's size of "
                    f"{self.size:,}. Mend one of them."
                )
            if name in ("x", "y", "z") and not field.is_one_number:
                raise ValueError(f"fields.{name} must be one number.")
            if field.names and f"{name}_name" in self.fields:
                raise ValueError(f"the names of fields.{name} become {name}_name. Rename one.")
        return self
