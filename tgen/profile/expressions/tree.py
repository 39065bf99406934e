"""An expression as a tree, and its value in a profile. `syntax.py` builds it; no `eval`."""

import difflib
import struct
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, cast

from tgen.emulator.cpu.conventions import Abi, Kind
from tgen.emulator.cpu.values import Argument, Float32, Int64
from tgen.profile.expressions.operators import CASTS, COMPARISONS, OPERATORS, TYPES, calculate
from tgen.profile.expressions.operators import ExpressionError as ExpressionError
from tgen.profile.expressions.operators import Number as Number

WIDTHS = ("f32", "f64", "i64")
"""These say how a whole argument is passed, so they stand outermost."""
RESERVED = frozenset({"seed", "x", "y", "u32", "alloc", "address", "first_allocation", *WIDTHS})
"""Other functions are told by their bracket, so a profile may also use their names for values."""
READS = {"u32" if name == "u32" else f"read_{name}": name for name in TYPES}
"""The type that each kind of node reads from memory."""
READS["read_ptr"] = "ptr"
FINDERS = ("vtable", "instance", "pattern", "user_of")
TAKE_ARGUMENTS = ("call", "struct")

_KEEP_FRACTIONS = ("+", "-", "*", "//", "%", "negate", "abs", "min", "max")


class Scope(Protocol):
    """What an expression can see."""

    names: dict[str, Number]

    @property
    def abi(self) -> Abi: ...

    def apply(self, function: str, *operands: Any) -> Number:
        """The result of a read, or of a function that needs the guest."""


@dataclass(frozen=True)
class Expression:
    """A node of the tree: a "number", a "name", a "string", an operator or a function."""

    kind: str
    operands: tuple["Expression", ...] = ()
    number: Number = 0
    name: str = ""
    depth: int = 1
    string: str = ""

    def __str__(self) -> str:
        """One spelling for each meaning, whatever the spacing and number base."""
        if self.kind == "string":
            return repr(self.string)
        if self.kind in ("number", "name"):
            return self.name or repr(self.number)
        return f"{self.kind}({', '.join(map(str, self.operands))})"

    def walk(self) -> Iterator["Expression"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(node.name for node in self.walk() if node.name)

    @property
    def location(self) -> int | str | None:
        """The place in a binary that a constant means where a function or an address is due."""
        if self.kind == "number":
            return int(self.number)
        return self.string if self.kind == "string" else None

    def evaluate(self, scope: Scope) -> Number:
        kind, operands = self.kind, self.operands
        match kind:
            case "number":
                return self.number
            case "name":
                return scope.names[self.name]
            case "and":
                return int(all(operand.evaluate(scope) for operand in operands))
            case "or":
                return int(any(operand.evaluate(scope) for operand in operands))
            case "if":
                return operands[1 if operands[0].evaluate(scope) else 2].evaluate(scope)
            case "text" | "wide_text":
                encoding = "utf-8" if kind == "text" else scope.abi.wide_text
                return scope.apply("store", f"{operands[0].string}\0".encode(encoding))
            case "struct":
                fields = [each.packed(scope) for each in operands]
                return scope.apply("store", _record(fields, scope.abi.alignment))
            case "vtable" | "instance" | "pattern" | "user_of":
                slot = (int(each.evaluate(scope)) for each in operands[1:])
                return scope.apply(kind, operands[0].string, *slot)
            case "address" if operands[0].kind == "string":
                return scope.apply(kind, operands[0].string)
            case "call":
                arguments = (each.argument(scope) for each in operands[1:])
                return scope.apply(kind, operands[0].function(scope), *arguments)
        values = [operand.evaluate(scope) for operand in operands]
        if kind in WIDTHS:
            return values[0]
        if kind in OPERATORS:
            return calculate(kind, *values)
        return scope.apply(kind, *map(int, values))

    def word(self, scope: Scope) -> int:
        """As many of its bits as a pointer has."""
        return scope.abi.architecture.wrap(int(self.evaluate(scope)))

    def function(self, scope: Scope) -> int:
        """The address to call: a constant is a location, and anything else a pointer."""
        if self.location is None:
            return self.word(scope)
        return int(scope.apply("address", self.location))

    @property
    def passed_as(self) -> Kind:
        return cast(Kind, self.kind if self.kind in WIDTHS else "word")

    def argument(self, scope: Scope) -> Argument:
        match self.kind:
            case "f32":
                return Float32(float(self.evaluate(scope)))
            case "f64":
                return float(self.evaluate(scope))
            case "i64":
                return Int64(int(self.evaluate(scope)) % (1 << 64))
        return self.word(scope)

    def packed(self, scope: Scope) -> bytes:
        """As it lies in memory, where a cast makes it narrower than an argument."""
        if self.kind in CASTS:
            return struct.pack(TYPES[self.kind], self.evaluate(scope))
        return scope.abi.pack(self.argument(scope))

    def is_fractional(self, names: Mapping[str, bool], bits: int = 32) -> bool:
        """Whether the value is a float, given that of each name. Refuses what cannot run."""
        if self.kind == "number":
            return isinstance(self.number, float)
        if self.kind == "name":
            if self.name not in names:
                raise ExpressionError(
                    f"the name '{self.name}' is unknown here. {suggest(self.name, names)}"
                )
            return names[self.name]
        if self.kind in TAKE_ARGUMENTS:
            for operand in self.operands:
                operand.check_argument(names, bits)
            return False
        floats = [operand.is_fractional(names, bits) for operand in self.operands]
        if self.kind in _KEEP_FRACTIONS:
            return any(floats)
        if self.kind == "if":
            return any(floats[1:])
        if self.kind in ("/", "f32", "f64"):
            return True
        if any(floats) and self.kind not in (*COMPARISONS, "and", "or", "not", "floor"):
            what = f"{READS[self.kind]}[]" if self.kind in READS else self.kind
            raise ExpressionError(f"{what} takes whole numbers only.")
        return READS.get(self.kind) in ("f32", "f64")

    def check_argument(self, names: Mapping[str, bool], bits: int = 32) -> None:
        """Refuse what would lose its meaning in a word, unless it says how wide it is."""
        fractional = self.is_fractional(names, bits)
        if self.kind in WIDTHS:
            return
        if fractional:
            raise ExpressionError(
                "this is not a whole number. Pass a float as f32(...) or f64(...), "
                "or round down with // or floor(...)."
            )
        if bits == 32 and self._overflows_32_bits():
            raise ExpressionError("this does not fit in 32 bits. Pass a wider number as i64(...).")

    def _overflows_32_bits(self) -> bool:
        """Whether a term can never fit in 32 bits, which points to a forgotten `i64()`."""
        if self.kind == "number":
            return not -(1 << 31) <= self.number < 1 << 32
        if self.kind == "<<":
            return self.operands[1].number >= 32
        return self.kind in ("+", "-", "*", "|") and any(
            operand._overflows_32_bits() for operand in self.operands
        )


def suggest(word: str, choices: Collection[str]) -> str:
    """A sentence that offers the near miss, or else every choice."""
    by_case = {choice.lower(): choice for choice in choices}
    for near in difflib.get_close_matches(word.lower()[:100], by_case, n=1):
        return f"Did you mean '{by_case[near]}'?"
    return f"The choices are: {', '.join(sorted(choices)[:30]) or 'none'}."


def _record(fields: list[bytes], most: int) -> bytes:
    """As compilers lay out a struct: each field at a multiple of its own size, up to `most`."""
    record = b""
    for field in fields:
        record += bytes(-len(record) % min(len(field), most)) + field
    return record + bytes(-len(record) % min(max(map(len, fields)), most))
