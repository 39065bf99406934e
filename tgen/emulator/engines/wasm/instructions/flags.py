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
CONDITIONS = _HOLDS | {name: f"(i32.eqz {_HOLDS[other]})" for name, other in _OPPOSITES.items()}

_DERIVED = {"be": "(i32.or cf zf)", "less": "(i32.xor sf of)", "le": "(i32.or zf less)"}
_HALF_CARRY = bit("(xor (xor a b) r)", 4)


def packed(*names: str) -> str:
    """These flags, or all, in their places in EFLAGS."""
    parts = (f"(i32.shl {name} {POSITIONS[name]}I)" for name in names or POSITIONS)
    return functools.reduce("(i32.or {} {})".format, parts)


def _define(values: dict[str, str], bits: int = 32, when: str = "") -> Statements:
    return tuple(
        let(name, f"(select {value} {name} {when})" if when else value, bits == 64)
        for name, value in values.items()
    )


def _kept(kind: Flags, bits: int, a: str, b: str) -> dict[str, str]:
    return {"kind": f"{kind + Flags.WIDE * (bits == 64)}I", "fa": f"(to_i64 {a})", "fb": b}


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
        **_kept(Flags.RESULT, bits, result, f"(i64.extend_i32_u {packed('cf', 'af', 'of')})"),
    }


@functools.cache
def result(bits: int, cf: str, of: str, af: str = "0I", when: str = "") -> Statements:
    """ZF, SF and PF follow from `r`. Nothing changes if `when` is given and is 0."""
    return _define(_of_result(bits, cf, of, af), bits, when)


@functools.cache
def logic(bits: int) -> Statements:
    direct = {"be": "zf", "less": "sf", "le": f"(le_s {signed('r', bits)} 0)", "fb": "0L"}
    return _define(_of_result(bits, "0I", "0I", "0I") | direct, bits)


def _below(sign: str, operands: str, with_carry: bool) -> str:
    strictly = f"(lt_{sign} {operands})"
    return f"(select (le_{sign} {operands}) {strictly} carry)" if with_carry else strictly


@functools.cache
def addition(bits: int, with_carry: bool = False) -> Statements:
    """The carry that went in is in `carry`."""
    overflow = bit("(and (xor a r) (xor b r))", bits - 1)
    values = _of_result(bits, _below("u", "r a", with_carry), overflow, _HALF_CARRY)
    if bits >= 32 and not with_carry:
        values |= _kept(Flags.ADD, bits, "a", "(to_i64 b)")
    return _define(values, bits)


@functools.cache
def subtraction(bits: int, with_borrow: bool = False, when: str = "") -> Statements:
    """The borrow that went in is in `carry`."""
    overflow = bit("(and (xor a b) (xor a r))", bits - 1)
    values = _of_result(bits, _below("u", "a b", with_borrow), overflow, _HALF_CARRY)
    both = f"{signed('a', bits)} {signed('b', bits)}"
    values["less"] = _below("s", both, with_borrow)
    if with_borrow and bits == 32:  # compilers compare 64-bit numbers so, and this has no choice
        difference = "(i64.sub (i64.extend_i32_s a) (i64.extend_i32_s b))"
        values["less"] = f"(i64.lt_s {difference} (i64.extend_i32_u carry))"
    if not with_borrow:
        values |= {"zf": "(eq a b)", "be": "(le_u a b)", "le": f"(le_s {both})"}
        if bits >= 32:
            values |= _kept(Flags.SUBTRACT, bits, "a", "(to_i64 b)")
    return _define(values, bits, when)


@functools.cache
def only(when: str = "", bits: int = 32, /, **values: str) -> Statements:
    """Set some flags, in the order given, and keep the others."""
    explicit = {"kind": f"{Flags.EXPLICIT}I", "fa": f"(i64.extend_i32_u {packed()})"}
    derived = {name: value for name, value in _DERIVED.items() if name not in values}
    return _define(values | derived | explicit, bits, when)


def cleared_but(bits: int = 32, /, **values: str) -> Statements:
    return only("", bits, **dict.fromkeys(POSITIONS, "0I") | values)


def unpacked(word: str) -> Statements:
    """Every flag's and condition's variable, from a word like EFLAGS."""
    return _define({name: bit(word, place) for name, place in POSITIONS.items()} | _DERIVED)
