"""The tables within a profile's `[layout]`: strides, palettes, layers and callbacks."""

import math
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from tgen import limits
from tgen.profile.expressions.tree import Expression
from tgen.profile.schema.fields import Flag, Formula, Int, Location, Real, Table, Word
from tgen.terrain.description import NumberType, RoleName, from_hex
from tgen.terrain.layers import is_plain_name
from tgen.terrain.palette import Kind, Palette, Role

NAME_LENGTH = 256
Keyed = Iterator[tuple[str, Expression]]
RecordFormulas = Iterator[tuple[str, Expression, dict[str, bool], bool]]
"""Each with its key, whether each of the record's names is a float, and whether it may be one."""


def _colour(text: str) -> str:
    if not re.fullmatch("#[0-9a-fA-F]{6}", text):
        raise ValueError('give "#" and six hexadecimal digits, such as "#3366cc".')
    return text.lower()


def _by_id(table: object) -> object:
    """Each key in plain decimal, so that its spelling does not change the fingerprint."""
    if not isinstance(table, dict):
        return table
    entries = {}
    for key, entry in table.items():
        if not re.fullmatch(r"-?[0-9]{1,10}|0[xX][0-9a-fA-F]{1,8}", key):
            raise ValueError(f"the key '{key[:60]}' is not an id. Write one like 7 or 0x1F.")
        number = str(int(key, 16 if "x" in key.lower() else 10))
        if number in entries:
            raise ValueError(f"the id {number} is listed twice. Remove one.")
        entries[number] = entry
    return entries


def by_name(*taken: str) -> AfterValidator:
    """In order of name, since the fingerprint ignores the order in the file."""

    def check(table: dict[str, Any]) -> dict[str, Any]:
        for name in table:
            if not is_plain_name(name):
                raise ValueError(
                    f"'{name[:60]}' cannot be a name. Use up to 32 lower-case letters, digits "
                    "and _, starting with a letter."
                )
            if name in taken:
                raise ValueError(f"the name '{name}' already has a meaning. Choose another.")
        return dict(sorted(table.items()))

    return AfterValidator(check)


ById = BeforeValidator(_by_id)
Name = Annotated[str, Field(min_length=1, max_length=NAME_LENGTH)]
Coordinates = Literal["world", "chunk"]


def check_ids(key: str, ids: Mapping[str, object], type_name: str) -> None:
    bits = int(type_name[1:])
    lowest = -(1 << bits - 1) if type_name[0] == "i" else 0
    for number in ids:
        if not lowest <= int(number) < lowest + (1 << bits):
            raise ValueError(
                f"{key} lists {number}, which the type {type_name} cannot hold. "
                "Mend the id or the type."
            )


class Strides(Table):
    """In elements. Those left out are a packed array's, with x fastest and then y."""

    x: Formula | None = None
    y: Formula | None = None

    def expressions(self, key: str) -> Keyed:
        yield from ((f"{key}.{axis}", stride) for axis, stride in self if stride)


class BoxStrides(Strides):
    z: Formula | None = None


Colour = Annotated[str, AfterValidator(_colour)]


class Category(Table):
    name: Name
    colour: Colour | None = None

    def kind(self, number: int) -> Kind:
        return Kind(number, self.name, from_hex(self.colour))


class Look(Table):
    """A block but for its name."""

    colour: Colour | None = None
    role: RoleName = "ground"
    foliage: Flag = False

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if self.foliage and self.role != "plant":
            raise ValueError('only a plant can be foliage. Add role = "plant".')
        return self


class Block(Look, Category):
    def kind(self, number: int) -> Kind:
        role = Role[self.role.upper()]
        return Kind(number, self.name, from_hex(self.colour), role, self.foliage)


def named(name: str, looks: Mapping[str, Look]) -> Block:
    """By the key that is its name, or else by the longest whose wildcards fit it."""
    fitting = (key for key in sorted(looks) if fnmatchcase(name, key))
    look = looks.get(name) or looks.get(max(fitting, key=len, default=""), Look())
    return Block(name=name, **dict(look))


def palette_of(table: Mapping[str, Category]) -> Palette:
    return Palette(tuple(entry.kind(int(number)) for number, entry in table.items()))


Bits = tuple[Annotated[Int, Field(ge=0, lt=512)], Annotated[Int, Field(ge=1, le=32)]]
"""The first, counted from the lowest of a record's first byte, and how many."""


def check_bits(bits: Mapping[str, tuple[int, int]], value: Expression | None) -> None:
    if bool(bits) != bool(value):
        raise ValueError('bits and value go together: bits.kind = [4, 4] and value = "kind".')
    if sum(count for _, count in bits.values()) > 63:
        raise ValueError("bits may name up to 63 bits in all.")


class LayerTable(Table):
    at: Formula
    type: NumberType
    step: Int = Field(1, ge=1, le=limits.CHUNK_SIDE)
    strides: Strides = Strides()
    categories: Annotated[dict[str, Category], ById] = Field({})
    range: tuple[Real, Real] | None = None
    bits: Annotated[dict[str, Bits], by_name()] = Field({})
    value: Formula | None = None

    @property
    def record_bytes(self) -> int:
        return max(first + count + 7 for first, count in self.bits.values()) // 8

    def record_formulas(self, key: str) -> RecordFormulas:
        if self.value:
            yield f"{key}.value", self.value, dict.fromkeys(self.bits, False), self.type[0] == "f"

    @property
    def palette(self) -> Palette | None:
        """None for plain numbers: floats, and whole numbers with a range."""
        return None if self.range or self.type[0] == "f" else palette_of(self.categories)

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if self.categories and (self.range or self.type[0] == "f"):
            raise ValueError("categories need a whole-number type, and no range.")
        if self.range and not 0 < self.range[1] - self.range[0] < math.inf:
            raise ValueError("range is [low, high], with low < high.")
        check_bits(self.bits, self.value)
        check_ids("categories", self.categories, self.type)
        return self


def _as_words(argument: object) -> object:
    """Checked here, since the union's own complaints would come in twos."""
    words = argument if isinstance(argument, list) else [argument]
    if not all(word in ("x", "y", "z", "id", "_") for word in words):
        raise ValueError('give "x", "y", "z", "id" or "_", or for a pointer a list of those.')
    return argument


class Getter(Table):
    args: tuple[Annotated[str | tuple[str, ...], BeforeValidator(_as_words)], ...] = Field(
        max_length=limits.CALL_ARGUMENTS
    )
    convention: Literal["cdecl", "stdcall", "thiscall", "fastcall"] = "cdecl"
    coordinates: Coordinates
    replaces: Location | None = None

    def places(self) -> Iterator[tuple[str, int, int | None]]:
        """Each value's name, its argument's number, and its place behind that, if a pointer."""
        for number, argument in enumerate(self.args):
            words = [(None, argument)] if isinstance(argument, str) else enumerate(argument)
            yield from ((word, number, place) for place, word in words if word != "_")

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        wanted = ["x", "y", "z", "id"] if isinstance(self, Setter) else ["x", "y", "z"]
        if sorted(name for name, _, _ in self.places()) != sorted(wanted):
            raise ValueError(f'args must have each of {", ".join(wanted)} once. Others are "_".')
        return self


class Setter(Getter):
    returns: Word = 0
