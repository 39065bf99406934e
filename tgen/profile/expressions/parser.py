"""A profile's expressions: their functions, and their reads of guest memory."""

import re

from tgen import limits
from tgen.emulator.finding.finder import compile_pattern
from tgen.profile.expressions.operators import (
    CASTS,
    OPERATORS,
    ExpressionError,
    bounded,
    calculate,
)
from tgen.profile.expressions.syntax import Parser, unexpected
from tgen.profile.expressions.tree import (
    FINDERS,
    READS,
    TAKE_ARGUMENTS,
    WIDTHS,
    Expression,
    suggest,
)

# The fewest and the most operands.
_FUNCTIONS = dict.fromkeys((*WIDTHS, *CASTS, "abs", "floor", "text", "wide_text"), (1, 1))
_FUNCTIONS |= {"alloc": (1, 1), "address": (1, 1), "first_allocation": (0, 0)}
_FUNCTIONS |= {"min": (2, 2), "max": (2, 2)}
_FUNCTIONS |= {"call": (1, 1 + limits.CALL_ARGUMENTS), "struct": (1, limits.STRUCT_FIELDS)}
_FUNCTIONS |= dict.fromkeys(FINDERS, (1, 1)) | {"vtable": (1, 2)}
_READ_KINDS = {name: kind for kind, name in READS.items()}

_INSTEAD_OF = {
    "u32": "i32(...) has the same 32 bits; elsewhere, write & 0xFFFFFFFF.",
    "u64": "i64(...) passes the same 64 bits.",
    "float": "Write f32(...).",
    "double": "Write f64(...).",
}


def parse(source: str | int) -> Expression:
    if isinstance(source, int):
        return Expression("number", number=bounded(source))
    expression = _Parser(source).until("", nesting=0)
    if expression.kind == "string":
        raise _stray_string()
    return expression


class _Parser(Parser):
    TOO_DEEP = "Save a part of it in a step of its own."

    def at_not(self) -> bool:
        # `not - 1` is a sum, since a profile may have saved a value under that name.
        return self.peek() == "not" and bool(re.match(r"[\w(~.]", self.peek(2)))

    def chain(self, comparisons: list[Expression]) -> Expression:
        raise ExpressionError("comparisons do not chain. Join two of them with and.")

    def word(self, token: str, nesting: int) -> Expression:
        if not token.isascii():
            raise unexpected(token, "a number or a name")
        if token in _INSTEAD_OF and self.peek() == "(":
            raise ExpressionError(f"there is no function '{token}'. {_INSTEAD_OF[token]}")
        if token == "u32" or (token in _READ_KINDS and self.peek() == "["):
            self.expect("[")
            return self.node(_READ_KINDS[token], self.until("]", nesting))
        if token in _FUNCTIONS and self.peek() == "(":
            operands, (fewest, most) = self.arguments(nesting), _FUNCTIONS[token]
            if not fewest <= len(operands) <= most:
                wanted = f"{fewest} to {most:,}" if fewest < most else most
                raise ExpressionError(
                    f"{token}() has {len(operands):,} values, and takes {wanted}."
                )
            return self.node(token, *operands)
        if self.peek() in ("(", "["):
            raise _unknown(token[:40], self.peek())
        return Expression("name", name=token)

    def node(self, kind: str, *operands: Expression, name: str = "") -> Expression:
        _check_operands(kind, operands)
        is_constant = all(operand.kind == "number" for operand in operands)
        # Worked out now, so that 1 // 0 is refused as the profile is read. A cast is also a width.
        if is_constant and kind in OPERATORS and kind not in CASTS:
            return Expression("number", number=calculate(kind, *(o.number for o in operands)))
        return super().node(kind, *operands, name=name)


def _check_operands(kind: str, operands: tuple[Expression, ...]) -> None:
    for place, operand in enumerate(operands):
        is_text = place == 0 and kind in ("text", "wide_text", *FINDERS)
        is_location = place == 0 and kind in ("call", "address")
        if operand.kind in WIDTHS and (is_location or kind not in TAKE_ARGUMENTS):
            raise ExpressionError(
                f"{operand.kind}() must enclose the whole argument, as in {operand.kind}(x * 64)."
            )
        if operand.kind == "string" and not (is_text or is_location):
            raise _stray_string()
        if is_text and operand.kind != "string":
            raise ExpressionError(f"{kind}() takes a text in quotes, as in {kind}('plains').")
        if is_text and kind == "pattern":
            compile_pattern(operand.string)


def _unknown(name: str, bracket: str) -> ExpressionError:
    if bracket == "[":
        return ExpressionError(f"there is no type '{name}'. {suggest(name, _READ_KINDS)}")
    return ExpressionError(
        f"there is no function '{name}'. {suggest(name, _FUNCTIONS)} "
        f"For one of the guest's, write call('{name}', ...)."
    )


def _stray_string() -> ExpressionError:
    return ExpressionError("a text in quotes is no number. For its address, write text('...').")
