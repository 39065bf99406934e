"""The arithmetic flags, from the operands in `a` and `b` and the result in `r`.

Each flag and each condition is a variable, so that a comparison and its branch become one test.
For other functions, `kind`, `fa` and `fb` keep just enough to work the flags out later.
"""

import functools

from tgen.emulator.engines.wasm.code import Statement, let
from tgen.emulator.engines.wasm.emitter import bit, signed
from tgen.emulator.engines.wasm.state import Flags

Statements = tuple[Statement, ...]

POSITIONS = {"cf": 0, "pf": 2, "af": 4, "zf": 6, "sf": 7, "of": 11}
_HOLDS = {
    "o": "of",
    "b": "cf",
    "e": "zf",
    "be": "be",
    "s": "sf",
    "p": "pf",
    "l": "less",
    "le": "le",
}
_OPPOSITES = {
    "no": "o",
    "ae": "b",
    "ne": "e",
    "a": "be",
    "ns": "s",
    "np": "p",
    "ge": "l",
    "g": "le",
}
CONDITIONS = _HOLDS | {name: f"(eqz {_HOLDS[other]})" for name, other in _OPPOSITES.items()}

_DERIVED = {"be": "(or cf zf)", "less": "(xor sf of)", "le": "(or zf less)"}
_HALF_CARRY = bit("(xor (xor a b) r)", 4)


def packed(*names: str) -> str:
    """These flags, or all, in their places in EFLAGS."""
    parts = (f"(shl {name} {POSITIONS[name]})" for name in names or POSITIONS)
    return functools.reduce("(or {} {})".format, parts)


def _wide(operation: str, sign: str, a: str = "a", b: str = "b") -> str:
    """With the carry in `t`, and room for the one that comes out."""
    both = f"(i64.{operation} (i64.extend_i32_{sign} {a}) (i64.extend_i32_{sign} {b}))"
    return f"(i64.{operation} {both} (i64.extend_i32_u t))"


def _define(values: dict[str, str], when: str = "") -> Statements:
    return tuple(
        let(name, f"(select {value} {name} {when})" if when else value)
        for name, value in values.items()
    )


def _of_result(bits: int, cf: str, of: str, af: str) -> dict[str, str]:
    result = signed("r", bits)
    return {
        "cf": cf,
        "of": of,
        "af": af,
        "zf": "(eqz r)",
        "sf": f"(lt_s {result} 0)",
        "pf": "(eqz (and (popcnt (and r 255)) 1))",
        **_DERIVED,
        "kind": f"{Flags.RESULT}",
        "fa": result,
        "fb": packed("cf", "af", "of"),
    }


@functools.cache
def result(bits: int, cf: str, of: str, af: str = "0", when: str = "") -> Statements:
    """ZF, SF and PF follow from `r`. Nothing changes if `when` is given and is 0."""
    return _define(_of_result(bits, cf, of, af), when)


@functools.cache
def logic(bits: int) -> Statements:
    direct = {"be": "zf", "less": "sf", "le": f"(le_s {signed('r', bits)} 0)", "fb": "0"}
    return _define(_of_result(bits, "0", "0", "0") | direct)


@functools.cache
def addition(bits: int, with_carry: bool = False) -> Statements:
    """The carry that went in is in `t`."""
    carry = f"(wrap_i64 (i64.shr_u {_wide('add', 'u')} {bits}L))" if with_carry else "(lt_u r a)"
    values = _of_result(bits, carry, bit("(and (xor a r) (xor b r))", bits - 1), _HALF_CARRY)
    if bits == 32 and not with_carry:
        values |= {"kind": f"{Flags.ADD}", "fa": "a", "fb": "b"}
    return _define(values)


@functools.cache
def subtraction(bits: int, with_borrow: bool = False, when: str = "") -> Statements:
    """The borrow that went in is in `t`."""
    borrow = f"(i64.lt_s {_wide('sub', 'u')} 0L)" if with_borrow else "(lt_u a b)"
    values = _of_result(bits, borrow, bit("(and (xor a b) (xor a r))", bits - 1), _HALF_CARRY)
    if with_borrow:  # compilers compare 64-bit numbers so
        values["less"] = f"(i64.lt_s {_wide('sub', 's', signed('a', bits), signed('b', bits))} 0L)"
    else:
        both = f"{signed('a', bits)} {signed('b', bits)}"
        values |= {"zf": "(eq a b)", "be": "(le_u a b)"}
        values |= {"less": f"(lt_s {both})", "le": f"(le_s {both})"}
        if bits == 32:
            values |= {"kind": f"{Flags.SUBTRACT}", "fa": "a", "fb": "b"}
    return _define(values, when)


@functools.cache
def only(when: str = "", **values: str) -> Statements:
    """Set some flags, in the order given, and keep the others."""
    explicit = {"kind": f"{Flags.EXPLICIT}", "fa": packed()}
    derived = {name: value for name, value in _DERIVED.items() if name not in values}
    return _define(values | derived | explicit, when)


def cleared_but(**values: str) -> Statements:
    return only(**dict.fromkeys(POSITIONS, "0") | values)


def unpacked(word: str) -> Statements:
    """Every flag's and condition's variable, from a word like EFLAGS."""
    return _define({name: bit(word, place) for name, place in POSITIONS.items()} | _DERIVED)
