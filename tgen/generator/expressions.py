"""The small language of a profile's arguments: parsed into a tree, never given to `eval`."""

import difflib
import math
import operator
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from tgen import limits
from tgen.errors import InputError

Number = int | float

WIDTHS = ("f32", "f64", "i64")
"""These say how a whole argument is passed, so they stand outermost."""
FUNCTIONS = {"alloc": 1, "address": 1, "first_allocation": 0} | dict.fromkeys(WIDTHS, 1)
RESERVED = frozenset({"seed", "x", "y", "u32", *FUNCTIONS})
MAGNITUDE_BITS = 128

# Loosest first, as in Python and C.
_LEVELS = (("<<", ">>"), ("+", "-"), ("*", "//", "%"))
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "<<": operator.lshift,
    ">>": operator.rshift,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "negate": operator.neg,
}
_TOKEN = re.compile(
    r"(?:\d[\d_]*\.?\d*|\.\d+)[eE][-+]\d+|\.?\d[\w.]*|\w+|<<|>>|//|\*\*|\S", re.ASCII
)
_ADVICE = {
    "/": "Use // to divide whole numbers, or multiply by a fraction such as 0.5",
    "&": "Use % to keep low bits",
    "|": "Use + to join bit fields",
}


class ExpressionError(InputError):
    """An expression cannot be parsed, or has no value."""


class Scope(Protocol):
    """What an expression can see."""

    names: dict[str, Number]

    def apply(self, function: str, *operands: int) -> int:
        """The result of `u32`, `alloc`, `address` or `first_allocation`."""


@dataclass(frozen=True)
class Expression:
    """A node of the tree: a "number", a "name", an operator or a function."""

    kind: str
    operands: tuple["Expression", ...] = ()
    number: Number = 0
    name: str = ""
    depth: int = 1

    def __str__(self) -> str:
        """One spelling for each meaning, whatever the spacing and number base."""
        if self.kind in ("number", "name"):
            return self.name or repr(self.number)
        return f"{self.kind}({', '.join(map(str, self.operands))})"

    def evaluate(self, scope: Scope) -> Number:
        if self.kind == "number":
            return self.number
        if self.kind == "name":
            return scope.names[self.name]
        values = [operand.evaluate(scope) for operand in self.operands]
        if self.kind in WIDTHS:
            return values[0]
        if self.kind in _ARITHMETIC:
            return _calculate(self.kind, *values)
        return scope.apply(self.kind, *map(int, values))

    def is_fractional(self, names: Mapping[str, bool]) -> bool:
        """Whether the value is a float, given that of each name. Refuses what cannot run."""
        if self.kind == "number":
            return isinstance(self.number, float)
        if self.kind == "name":
            if self.name not in names:
                raise ExpressionError(
                    f"the name '{self.name}' is unknown here. {suggest(self.name, names)}"
                )
            return names[self.name]
        # A list, so that every operand is checked.
        fractional = any([operand.is_fractional(names) for operand in self.operands])  # noqa: C419
        if fractional and self.kind not in ("+", "-", "*", "//", "%", "negate", "f32", "f64"):
            raise ExpressionError(f"{self.kind} takes whole numbers only.")
        return fractional or self.kind in ("f32", "f64")

    def overflows_32_bits(self) -> bool:
        """Whether a term can never fit in 32 bits, which points to a forgotten `i64()`."""
        if self.kind == "number":
            return not -(1 << 31) <= self.number < 1 << 32
        if self.kind == "<<":
            return self.operands[1].number >= 32
        return self.kind in ("+", "-", "*") and any(o.overflows_32_bits() for o in self.operands)


def parse(source: str | int) -> Expression:
    if isinstance(source, int):
        return Expression("number", number=_bounded(source))
    parser = _Parser(_TOKEN.findall(source)[::-1])
    expression = parser.binary(level=0, nesting=0)
    parser.expect("")
    return expression


def suggest(word: str, choices: Collection[str]) -> str:
    """A sentence that offers the near miss, or else every choice."""
    by_case = {choice.lower(): choice for choice in choices}
    for near in difflib.get_close_matches(word.lower()[:100], by_case, n=1):
        return f"Did you mean '{by_case[near]}'?"
    return f"The choices are: {', '.join(sorted(choices)[:30]) or 'none'}."


@dataclass
class _Parser:
    tokens: list[str]
    """Those still to read, last first."""

    def peek(self) -> str:
        return self.tokens[-1] if self.tokens else ""

    def take(self) -> str:
        return self.tokens.pop() if self.tokens else ""

    def expect(self, wanted: str) -> None:
        if (token := self.take()) != wanted:
            raise _unexpected(token, repr(wanted) if wanted else "one of + - * // % << >>")

    def binary(self, level: int, nesting: int) -> Expression:
        if level == len(_LEVELS):
            return self.operand(nesting + 1)
        left = self.binary(level + 1, nesting)
        while self.peek() in _LEVELS[level]:
            left = _node(self.take(), left, self.binary(level + 1, nesting))
        return left

    def operand(self, nesting: int) -> Expression:
        _check_depth(nesting)
        token = self.take()
        if token == "-":
            return _node("negate", self.operand(nesting + 1))
        if token == "+":
            return self.operand(nesting + 1)
        if token == "(":
            return self.until(")", nesting)
        if token == "u32":
            self.expect("[")
            return _node(token, self.until("]", nesting))
        if token in FUNCTIONS:
            self.expect("(")
            if FUNCTIONS[token]:
                return _node(token, self.until(")", nesting))
            self.expect(")")
            return _node(token)
        if re.match(r"\.?[0-9]", token):
            return Expression("number", number=_number(token))
        if not (token.isascii() and token.isidentifier()):
            raise _unexpected(token, "a number or a name")
        if self.peek() in ("(", "["):
            advice = suggest(token, ["u32", *FUNCTIONS])
            raise ExpressionError(f"there is no function '{token[:40]}'. {advice}")
        return Expression("name", name=token)

    def until(self, closing: str, nesting: int) -> Expression:
        inner = self.binary(0, nesting)
        self.expect(closing)
        return inner


def _node(kind: str, *operands: Expression) -> Expression:
    for operand in operands:
        if operand.kind in WIDTHS:
            raise ExpressionError(f"{operand.kind}() must enclose the whole argument.")
    if kind in _ARITHMETIC and all(operand.kind == "number" for operand in operands):
        # Worked out now, so that 1 // 0 is refused when the profile is read.
        return Expression("number", number=_calculate(kind, *(o.number for o in operands)))
    depth = 1 + max((operand.depth for operand in operands), default=0)
    _check_depth(depth)
    return Expression(kind, operands, depth=depth)


def _check_depth(depth: int) -> None:
    if depth > limits.EXPRESSION_DEPTH:
        raise ExpressionError(
            f"the expression is more than {limits.EXPRESSION_DEPTH} levels deep. "
            "Save a part of it in a step of its own."
        )


def _number(token: str) -> Number:
    fractional = not token.lower().startswith("0x") and re.search("[.eE]", token)
    try:
        number = float(token) if fractional else int(token, 0)
    except ValueError:
        raise ExpressionError(
            f"'{token[:40]}' is not a number. Write it like 4096, 0x1000 or 0.5."
        ) from None
    if number == math.inf:
        raise ExpressionError(f"{token[:40]} is too large for a double.")
    return _bounded(number)


def _calculate(kind: str, *values: Number) -> Number:
    if kind in ("<<", ">>"):
        if any(isinstance(value, float) for value in values):
            raise ExpressionError(f"{kind} takes whole numbers only.")
        if not 0 <= values[1] <= MAGNITUDE_BITS:
            raise ExpressionError(f"cannot shift by {values[1]}: use 0 to {MAGNITUDE_BITS} bits.")
    if kind in ("//", "%") and values[1] == 0:
        raise ExpressionError("it divides by zero.")
    return _bounded(_ARITHMETIC[kind](*values))


def _bounded(value: Number) -> Number:
    if isinstance(value, int) and value.bit_length() > MAGNITUDE_BITS:
        raise ExpressionError(f"a number grows past {MAGNITUDE_BITS} bits. Reduce it with %.")
    return value


def _unexpected(token: str, wanted: str) -> ExpressionError:
    found = repr(token[:40]) if token else "the end"
    advice = f" {_ADVICE[token]}." if token in _ADVICE else ""
    return ExpressionError(f"expected {wanted}, but found {found}.{advice}")
