"""The arithmetic of a profile's expressions: Python's, within a limit."""

import math
import operator
import struct
from collections.abc import Callable
from functools import partial
from typing import Any

from tgen.errors import InputError

Number = int | float

MAGNITUDE_BITS = 128

TYPES = {"u8": "<B", "i8": "<b", "u16": "<H", "i16": "<h", "u32": "<I", "i32": "<i"}
TYPES |= {"u64": "<Q", "i64": "<q", "f32": "<f", "f64": "<d"}
"""The codes that `struct` has for them."""
CASTS = ("u8", "i8", "u16", "i16", "i32")


class ExpressionError(InputError):
    """An expression cannot be parsed, or has no value."""


def wrap(type_name: str, value: Any) -> Any:
    """Keep the bits that an integer type holds, as a C cast does."""
    bits = 8 * struct.calcsize(TYPES[type_name])
    lowest = -(1 << bits - 1) if type_name[0] == "i" else 0
    return (value - lowest & (1 << bits) - 1) + lowest


COMPARISONS: dict[str, Callable[..., Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
OF_WHOLE_NUMBERS: dict[str, Callable[..., Any]] = {
    "|": operator.or_,
    "^": operator.xor,
    "&": operator.and_,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "invert": operator.invert,
    **{name: partial(wrap, name) for name in CASTS},
}
OF_ANY_NUMBERS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "negate": operator.neg,
    "abs": abs,
}
OPERATORS: dict[str, Callable[..., Any]] = COMPARISONS | OF_WHOLE_NUMBERS | OF_ANY_NUMBERS
OPERATORS |= {"not": operator.not_, "floor": math.floor, "min": min, "max": max}


def calculate(kind: str, *values: Number) -> Number:
    if kind in OF_WHOLE_NUMBERS and any(isinstance(value, float) for value in values):
        raise ExpressionError(f"{kind} takes whole numbers only.")
    if kind in ("<<", ">>") and not 0 <= values[1] <= MAGNITUDE_BITS:
        raise ExpressionError(f"cannot shift by {values[1]}: use 0 to {MAGNITUDE_BITS} bits.")
    if kind in ("/", "//", "%") and values[1] == 0:
        raise ExpressionError("it divides by zero.")
    if kind == "floor" and not math.isfinite(values[0]):
        raise ExpressionError(f"{values[0]} has no floor.")
    result = OPERATORS[kind](*values)
    return bounded(int(result) if isinstance(result, bool) else result)


def bounded(value: Number) -> Number:
    if isinstance(value, int) and value.bit_length() > MAGNITUDE_BITS:
        raise ExpressionError(f"a number grows past {MAGNITUDE_BITS} bits. Reduce it with %.")
    return value
