"""The 32-bit Windows calling conventions: where arguments and results go."""

import math
import numbers
import operator
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from tgen.errors import InputError

Convention = Literal["cdecl", "stdcall", "thiscall", "fastcall"]
IntegerResult = Literal["void", "u32", "i32", "u64", "i64"]
ResultType = Literal[IntegerResult, "f32", "f64"]

CODES = {"u32": "<I", "i32": "<i", "u64": "<Q", "i64": "<q", "f32": "<f", "f64": "<d"}
GENERAL_REGISTERS = ("eax", "ecx", "edx", "ebx", "ebp", "esi", "edi")
XMM_REGISTERS = tuple(f"xmm{number}" for number in range(8))
_REGISTERS = {"cdecl": 0, "stdcall": 0, "thiscall": 1, "fastcall": 2}


@dataclass(frozen=True)
class Int64:
    """An argument passed as 64 bits. A plain `int` is passed as 32."""

    value: int


@dataclass(frozen=True)
class Float32:
    """An argument passed as a C float. A plain `float` is passed as a double."""

    value: float


Argument = int | float | Int64 | Float32


class Frame(NamedTuple):
    """A call's arguments, in their places."""

    registers: Mapping[str, int]
    stack: bytes
    popped: int | None
    """How many bytes of `stack` the callee removes; None where any number will do."""
    xmm: Mapping[int, bytes]
    """The low bytes of XMM registers, by number."""


def check_choice(what: str, value: str, choices: object) -> None:
    if value not in get_args(choices):
        raise InputError(f"Unknown {what} {value!r}. Use one of: {', '.join(get_args(choices))}.")


def check_callable(address: int) -> None:
    if not isinstance(address, numbers.Integral) or not 0 <= address < 1 << 32:
        raise InputError(
            f"Cannot call {address!r}: it is not a 32-bit address. "
            "Get one from module.export(name) or module.address(n)."
        )


def check_register(name: str) -> None:
    if name not in (*GENERAL_REGISTERS, *XMM_REGISTERS):
        raise InputError(
            f"{str(name)[:40]!r} is no register that a call can use. "
            f"Give one of {', '.join(GENERAL_REGISTERS)}, or xmm0 to xmm7."
        )


def check_argument_register(
    name: str, convention: Convention, words: int, *, is_wide: bool
) -> None:
    """`words` counts the call's other arguments that are 32-bit integers."""
    check_register(name)
    if name in ("ecx", "edx")[: min(words, _REGISTERS[convention])]:
        raise InputError(f"{convention} already passes an argument in {name}. Give it only once.")
    if is_wide and name in GENERAL_REGISTERS:
        raise InputError(f"{name} holds 32 bits. Give each half a register of its own.")


def check_result_register(name: str, returns: str) -> None:
    check_register(name)
    if returns == "void" or (returns.endswith("64") and name in GENERAL_REGISTERS):
        raise InputError(f"{name} cannot hold a result of type {returns}. Mend one of the two.")


def checked_x87_control(word: int) -> int:
    """Engines agree only while every exception is masked. Precision 1 is reserved."""
    if word & ~0x1F7F or word & 0x3F != 0x3F or word >> 8 & 3 == 1:
        raise InputError(
            f"{word:#x} is not an x87 control word that masks every exception. "
            "Use 0x007F, 0x027F or 0x037F for 24, 53 or 64 bits of precision."
        )
    return word | 0x40


def in_registers(convention: Convention, are_words: Sequence[bool]) -> list[int]:
    """Which arguments travel in ECX and then EDX: the first that are 32-bit integers."""
    return [index for index, is_word in enumerate(are_words) if is_word][: _REGISTERS[convention]]


def pack(argument: Argument) -> bytes:
    match argument:
        case Int64(value):
            return _pack_integer(value, 64)
        case Float32(value):
            return struct.pack("<f", to_single(value))
        case float():
            return struct.pack("<d", argument)
    return _pack_integer(argument, 32)


def _pack_integer(value: int, bits: int) -> bytes:
    try:
        value = operator.index(value)
    except TypeError:
        raise InputError(
            f"Cannot pass a {type(value).__name__} to the guest. Pass an int, a float, Int64 or "
            "Float32; for text or data, write it to memory from alloc() and pass the address."
        ) from None
    if not -(1 << bits - 1) <= value < 1 << bits:
        remedy = " Pass it as a 64-bit integer." if bits == 32 else ""
        raise InputError(f"The argument {value} does not fit in {bits} bits.{remedy}")
    return (value % (1 << bits)).to_bytes(bits // 8, "little")


def build_frame(
    convention: Convention,
    this: int | None,
    arguments: Sequence[Argument],
    named: Mapping[str, Argument] | None = None,
) -> Frame:
    """`named` has the arguments that go in a register of the caller's choice."""
    check_choice("calling convention", convention, Convention)
    if (convention == "thiscall") != (this is not None):
        raise InputError("A thiscall needs `this`, and no other convention takes it.")
    values = [*arguments] if this is None else [this, *arguments]
    packed = [pack(value) for value in values]
    are_words = [not isinstance(value, Int64 | Float32 | float) for value in values]
    chosen = in_registers(convention, are_words)
    filled = {name: packed[index] for name, index in zip(("ecx", "edx"), chosen, strict=False)}
    for name, value in (named or {}).items():
        filled[name] = pack(value)
        check_argument_register(name, convention, sum(are_words), is_wide=len(filled[name]) == 8)
    xmm = {n: filled.pop(name) for n, name in enumerate(XMM_REGISTERS) if name in filled}
    general = {name: int.from_bytes(data, "little") for name, data in filled.items()}
    stack = b"".join(data for index, data in enumerate(packed) if index not in chosen)
    return Frame(general, stack, 0 if convention == "cdecl" else len(stack), xmm)


def integer_result(kind: str, eax: int, edx: int) -> int:
    if kind == "void":
        return 0
    result: int = struct.unpack_from(CODES[kind], struct.pack("<II", eax, edx))[0]
    return result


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
