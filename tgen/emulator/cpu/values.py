"""The numbers that pass between host and guest."""

import math
import struct
from dataclasses import dataclass
from typing import Literal, get_args

from tgen.errors import InputError

IntegerResult = Literal["void", "ptr", "u32", "i32", "u64", "i64"]
ResultType = Literal[IntegerResult, "f32", "f64"]

CODES = {"u32": "<I", "i32": "<i", "u64": "<Q", "i64": "<q", "f32": "<f", "f64": "<d"}


@dataclass(frozen=True)
class Int64:
    """An argument passed as 64 bits. A plain `int` is as wide as a pointer."""

    value: int


@dataclass(frozen=True)
class Float32:
    """An argument passed as a C float. A plain `float` is passed as a double."""

    value: float


Argument = int | float | Int64 | Float32


def check_choice(what: str, value: str, choices: object) -> None:
    if value not in get_args(choices):
        raise InputError(f"Unknown {what} {value!r}. Use one of: {', '.join(get_args(choices))}.")


def checked_x87_control(word: int) -> int:
    """Engines agree only while every exception is masked. Precision 1 is reserved."""
    if word & ~0x1F7F or word & 0x3F != 0x3F or word >> 8 & 3 == 1:
        raise InputError(
            f"{word:#x} is not an x87 control word that masks every exception. "
            "Use 0x007F, 0x027F or 0x037F for 24, 53 or 64 bits of precision."
        )
    return word | 0x40


def to_single(value: float) -> float:
    """Round as a C float does, overflowing to infinity."""
    try:
        rounded: float = struct.unpack("<f", struct.pack("<f", value))[0]
    except OverflowError:
        return math.copysign(math.inf, value)
    return rounded


def from_extended(data: bytes) -> float:
    """An 80-bit x87 register as a double."""
    mantissa, top = struct.unpack("<QH", data)
    exponent = top & 0x7FFF
    if exponent == 0x7FFF and mantissa & ~(1 << 63):
        return math.nan
    try:
        magnitude = math.ldexp(mantissa, exponent - 16383 - 63)
    except OverflowError:
        magnitude = math.inf
    return -magnitude if top >> 15 else magnitude
