"""The kinds of value that a profile's keys hold, for every part of its schema."""

import re
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    Strict,
    model_validator,
)

from tgen.profile.expressions.parser import parse
from tgen.profile.expressions.tree import WIDTHS, Expression, suggest

# In TOML, a key added at the end of a file joins the last table.
_TOP_LEVEL = ("engine", "timeout", "boot_timeout", "extends", "threads")
_MOVE_UP = "Move it to the top of the file, before any [header]."


def _typed_expression(value: object) -> Expression:
    if isinstance(value, float):
        raise ValueError(f'say how wide the number is: "f32({value})" or "f64({value})".')
    if isinstance(value, bool) or not isinstance(value, int | str):
        raise ValueError('give an integer, or an expression in quotes such as "x + 1".')
    return parse(value)


def to_formula(value: object) -> Expression:
    expression = _typed_expression(repr(value) if isinstance(value, float) else value)
    if expression.kind in WIDTHS:
        raise ValueError(
            f"{expression.kind}() belongs only in arguments and in what a step writes."
        )
    return expression


def to_location(value: object) -> int | str:
    if isinstance(value, str) and re.fullmatch(r"0[xX][0-9a-fA-F]{1,16}", value):
        return int(value, 16)
    if isinstance(value, str) and value:
        return value
    if isinstance(value, int) and not isinstance(value, bool) and 0 <= value < 1 << 64:
        return value
    raise ValueError("give an address such as 0x401000, or an export's name in quotes.")


def _path(text: str) -> str:
    if re.search(r"[\x00-\x1f]", text):
        raise ValueError(
            "a backslash in double quotes became a control character. "
            "Use forward slashes, or 'single quotes'."
        )
    return text.replace("\\", "/")


FilePath = Annotated[str, Field(min_length=1), AfterValidator(_path)]
Int = Annotated[int, Strict()]
Flag = Annotated[bool, Strict()]
Real = Annotated[float, Strict(), Field(allow_inf_nan=False)]
Word = Annotated[Int, Field(ge=-(1 << 31), lt=1 << 32)]
Coordinate = Annotated[Int, Field(ge=-(1 << 31), lt=1 << 31)]
Formula = Annotated[Expression, PlainValidator(to_formula), PlainSerializer(str)]
Argument = Annotated[Expression, PlainValidator(_typed_expression), PlainSerializer(str)]
Location = Annotated[int | str, PlainValidator(to_location)]


def _hex(digits: int) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(f"[0-9a-fA-F]{{{digits}}}", text.strip()):
            raise ValueError(f"give {digits} hexadecimal digits.")
        return text.strip().lower()

    return AfterValidator(check)


Sha256 = Annotated[str, _hex(64)]
Md5 = Annotated[str, _hex(32)]


class Table(BaseModel):
    """A TOML table that refuses unknown keys, and offers the near miss."""

    model_config = ConfigDict(frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        first = table[0] if isinstance(table, list) and table else table
        if known and isinstance(first, str | int | float):
            raise ValueError(f"give one table, such as {{ {known[0]} = ... }}.")
        for key in table if isinstance(table, dict) else ():
            if key not in known:
                advice = _MOVE_UP if key in _TOP_LEVEL else cls._advice(key, known)
                raise ValueError(f"the key '{key[:60]}' is unknown here. {advice}")
        return table

    @classmethod
    def _advice(cls, key: str, known: list[str]) -> str:
        return suggest(key, known)
