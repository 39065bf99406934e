"""From text to a tree. Profiles and search conditions share this grammar, which is Python's.

Each language is a subclass of `Parser`, which says what its words mean.
"""

import math
import re
from abc import ABC, abstractmethod

from tgen import limits
from tgen.profile.expressions.operators import COMPARISONS, ExpressionError, Number, bounded
from tgen.profile.expressions.tree import Expression

# Loosest first.
_LEVELS = (("or",), ("and",), ("not",), (*COMPARISONS,), ("|",), ("^",), ("&",), ("<<", ">>"))
PRECEDENCE = {
    token: level
    for level, tokens in enumerate((*_LEVELS, ("+", "-"), ("*", "/", "//", "%")))
    for token in tokens
}
_TOKEN = re.compile(
    r"""(?a:(?:\d[\d_]*\.?\d*|\.\d+)[eE][-+]\d+|\.?\d[\w.]*)|\w+|"[^"]*"|'[^']*'"""
    r"|<<|>>|//|\*\*|&&|\|\||[<>=!]=|(?a:\S)"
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


class Parser(ABC):
    TOO_DEEP: str
    """The remedy for an expression that is nested too deeply."""

    def __init__(self, text: str) -> None:
        self._tokens = _TOKEN.findall(text)[::-1]

    @abstractmethod
    def word(self, token: str, nesting: int) -> Expression:
        """The operand that begins with this word: a name, or a function with its brackets."""

    @abstractmethod
    def chain(self, comparisons: list[Expression]) -> Expression:
        """The meaning of `a < b < c`, given `a < b` and `b < c`."""

    def node(self, kind: str, *operands: Expression, name: str = "") -> Expression:
        depth = 1 + max((operand.depth for operand in operands), default=0)
        self._check_depth(depth)
        return Expression(kind, operands, name=name, depth=depth)

    def at_not(self) -> bool:
        return self.peek() == "not"

    def peek(self, ahead: int = 1) -> str:
        return self._tokens[-ahead] if len(self._tokens) >= ahead else ""

    def take(self) -> str:
        return self._tokens.pop() if self._tokens else ""

    def expect(self, wanted: str) -> None:
        if (token := self.take()) != wanted:
            raise unexpected(token, repr(wanted) if wanted else "an operator")

    def until(self, closing: str, nesting: int) -> Expression:
        """An expression and the bracket after it, or with "" the end of the text."""
        inner = self._choice(nesting)
        self.expect(closing)
        return inner

    def arguments(self, nesting: int) -> list[Expression]:
        self.expect("(")
        operands = []
        while self.peek() != ")":
            operands.append(self._choice(nesting))
            if self.peek() != ",":
                break
            self.take()
        self.expect(")")
        return operands

    def _choice(self, nesting: int) -> Expression:
        value = self._binary(0, nesting)
        if self.peek() != "if":
            return value
        self.take()
        condition = self._binary(0, nesting)
        self.expect("else")
        return self.node("if", condition, value, self._choice(nesting + 1))

    def _binary(self, loosest: int, nesting: int) -> Expression:
        self._check_depth(nesting)
        if loosest <= PRECEDENCE["not"] and self.at_not():
            left = self.node(self.take(), self._binary(PRECEDENCE["not"], nesting + 1))
        else:
            left = self._operand(nesting + 1)
        while self.peek() != "not" and (level := PRECEDENCE.get(self.peek(), -1)) >= loosest:
            links: list[Expression] = []
            while not links or (level == PRECEDENCE["<"] and self.peek() in COMPARISONS):
                token, right = self.take(), self._binary(level + 1, nesting)
                links.append(self.node(token, left, right))
                left = right
            left = self.chain(links) if links[1:] else links[0]
        return left

    def _operand(self, nesting: int) -> Expression:
        self._check_depth(nesting)
        token = self.take()
        if token in ("-", "~"):
            return self.node("negate" if token == "-" else "invert", self._operand(nesting + 1))
        if token == "+":
            return self._operand(nesting + 1)
        if token == "(":
            return self.until(")", nesting)
        if re.match(r"\.?[0-9]", token):
            return Expression("number", number=_number(token))
        if token[1:] and token[0] in "\"'":
            return Expression("string", string=token[1:-1])
        if not token.isidentifier():
            raise unexpected(token, "a number or a name")
        return self.word(token, nesting)

    def _check_depth(self, depth: int) -> None:
        if depth > limits.EXPRESSION_DEPTH:
            raise ExpressionError(
                f"the expression is more than {limits.EXPRESSION_DEPTH} levels deep. "
                f"{self.TOO_DEEP}"
            )


def unexpected(token: str, wanted: str) -> ExpressionError:
    found = repr(token[:40]) if token else "the end"
    advice = f" {_ADVICE[token]}." if token in _ADVICE else ""
    return ExpressionError(f"expected {wanted}, but found {found}.{advice}")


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
