"""From the text of an expression to its tree."""

import math
import re
from dataclasses import dataclass

from tgen import limits
from tgen.profile.expressions.operators import (
    CASTS,
    COMPARISONS,
    OPERATORS,
    ExpressionError,
    Number,
    bounded,
    calculate,
)
from tgen.profile.expressions.tree import READS, TAKE_ARGUMENTS, WIDTHS, Expression, suggest

# The fewest and the most operands.
_FUNCTIONS = dict.fromkeys((*WIDTHS, *CASTS, "abs", "floor", "text", "wide_text"), (1, 1))
_FUNCTIONS |= {"alloc": (1, 1), "address": (1, 1), "first_allocation": (0, 0)}
_FUNCTIONS |= {"min": (2, 2), "max": (2, 2)}
_FUNCTIONS |= {"call": (1, 1 + limits.CALL_ARGUMENTS), "struct": (1, limits.STRUCT_FIELDS)}
_READ_KINDS = {name: kind for kind, name in READS.items()}

# Loosest first, as in Python.
_LEVELS = (("or",), ("and",), ("not",), (*COMPARISONS,), ("|",), ("^",), ("&",), ("<<", ">>"))
_TIGHTNESS = {
    token: level
    for level, tokens in enumerate((*_LEVELS, ("+", "-"), ("*", "/", "//", "%")))
    for token in tokens
}
_NOT = _TIGHTNESS.pop("not")
_TOKEN = re.compile(
    r"""(?:\d[\d_]*\.?\d*|\.\d+)[eE][-+]\d+|\.?\d[\w.]*|\w+|"[^"]*"|'[^']*'"""
    r"|<<|>>|//|\*\*|&&|\|\||[<>=!]=|\S",
    re.ASCII,
)
_ADVICE = {
    "&&": "Write and",
    "||": "Write or",
    "!": "Write not",
    "=": "Compare with ==",
    "?": "Write a if condition else b",
    '"': "Close the quotes",
    "'": "Close the quotes",
}
_INSTEAD_OF = {
    "u32": "An argument is 32 bits already; elsewhere, write & 0xFFFFFFFF.",
    "u64": "i64(...) passes the same 64 bits.",
    "float": "Write f32(...).",
    "double": "Write f64(...).",
}


def parse(source: str | int) -> Expression:
    if isinstance(source, int):
        return Expression("number", number=bounded(source))
    parser = _Parser(_TOKEN.findall(source)[::-1])
    expression = parser.choice(nesting=0)
    parser.expect("")
    if expression.kind == "string":
        raise _stray_string()
    return expression


@dataclass
class _Parser:
    tokens: list[str]
    """Those still to read, last first."""

    def peek(self, ahead: int = 1) -> str:
        return self.tokens[-ahead] if len(self.tokens) >= ahead else ""

    def take(self) -> str:
        return self.tokens.pop() if self.tokens else ""

    def expect(self, wanted: str) -> None:
        if (token := self.take()) != wanted:
            raise _unexpected(token, repr(wanted) if wanted else "an operator")

    def choice(self, nesting: int) -> Expression:
        value = self.binary(0, nesting)
        if self.peek() != "if":
            return value
        self.take()
        condition = self.binary(0, nesting)
        self.expect("else")
        return _node("if", condition, value, self.choice(nesting + 1))

    def binary(self, loosest: int, nesting: int) -> Expression:
        _check_depth(nesting)
        # `not - 1` is a sum, since a profile may have saved a value under that name.
        if loosest <= _NOT and self.peek() == "not" and re.match(r"[\w(~.]", self.peek(2)):
            left = _node(self.take(), self.binary(_NOT, nesting + 1))
        else:
            left = self.operand(nesting + 1)
        while (level := _TIGHTNESS.get(self.peek(), -1)) >= loosest:
            left = _node(token := self.take(), left, self.binary(level + 1, nesting))
            if token in COMPARISONS and self.peek() in COMPARISONS:
                raise ExpressionError("comparisons do not chain. Join two of them with and.")
        return left

    def operand(self, nesting: int) -> Expression:
        _check_depth(nesting)
        token = self.take()
        if token in ("-", "~"):
            return _node("negate" if token == "-" else "invert", self.operand(nesting + 1))
        if token == "+":
            return self.operand(nesting + 1)
        if token == "(":
            return self.until(")", nesting)
        if token in _INSTEAD_OF and self.peek() == "(":
            raise ExpressionError(f"there is no function '{token}'. {_INSTEAD_OF[token]}")
        if token == "u32" or (token in _READ_KINDS and self.peek() == "["):
            self.expect("[")
            return _node(_READ_KINDS[token], self.until("]", nesting))
        if token in _FUNCTIONS and self.peek() == "(":
            return self.function(token, nesting)
        if re.match(r"\.?[0-9]", token):
            return Expression("number", number=_number(token))
        if token[1:] and token[0] in "\"'":
            return Expression("string", string=token[1:-1])
        if not (token.isascii() and token.isidentifier()):
            raise _unexpected(token, "a number or a name")
        if self.peek() in ("(", "["):
            raise _unknown(token[:40], self.peek())
        return Expression("name", name=token)

    def function(self, name: str, nesting: int) -> Expression:
        self.expect("(")
        operands = []
        while self.peek() != ")":
            operands.append(self.choice(nesting))
            if self.peek() != ",":
                break
            self.take()
        self.expect(")")
        fewest, most = _FUNCTIONS[name]
        if not fewest <= len(operands) <= most:
            wanted = f"{fewest} to {most:,}" if fewest < most else most
            raise ExpressionError(f"{name}() has {len(operands):,} values, and takes {wanted}.")
        return _node(name, *operands)

    def until(self, closing: str, nesting: int) -> Expression:
        inner = self.choice(nesting)
        self.expect(closing)
        return inner


def _node(kind: str, *operands: Expression) -> Expression:
    is_text = kind in ("text", "wide_text")
    for place, operand in enumerate(operands):
        is_location = place == 0 and kind in ("call", "address")
        if operand.kind in WIDTHS and (is_location or kind not in TAKE_ARGUMENTS):
            raise ExpressionError(
                f"{operand.kind}() must enclose the whole argument, as in {operand.kind}(x * 64)."
            )
        if operand.kind == "string" and not (is_text or is_location):
            raise _stray_string()
        if is_text and operand.kind != "string":
            raise ExpressionError(f"{kind}() takes a text in quotes, as in {kind}('plains').")
    is_constant = all(operand.kind == "number" for operand in operands)
    # Worked out now, so that 1 // 0 is refused when the profile is read. A cast is also a width.
    if is_constant and kind in OPERATORS and kind not in CASTS:
        return Expression("number", number=calculate(kind, *(o.number for o in operands)))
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
    return bounded(number)


def _unknown(name: str, bracket: str) -> ExpressionError:
    if bracket == "[":
        return ExpressionError(f"there is no type '{name}'. {suggest(name, _READ_KINDS)}")
    return ExpressionError(
        f"there is no function '{name}'. {suggest(name, _FUNCTIONS)} "
        f"For one of the guest's, write call('{name}', ...)."
    )


def _stray_string() -> ExpressionError:
    return ExpressionError("a text in quotes is no number. For its address, write text('...').")


def _unexpected(token: str, wanted: str) -> ExpressionError:
    found = repr(token[:40]) if token else "the end"
    advice = f" {_ADVICE[token]}." if token in _ADVICE else ""
    return ExpressionError(f"expected {wanted}, but found {found}.{advice}")
