"""Reading a condition: the grammar of a profile's expressions, with a search's own words."""

import re
import unicodedata
from typing import cast, get_args

from tgen import limits
from tgen.errors import InputError, LimitError
from tgen.profile.expressions.operators import COMPARISONS, ExpressionError
from tgen.profile.expressions.syntax import PRECEDENCE, Parser
from tgen.profile.expressions.tree import Expression
from tgen.search.measures import Column, Condition, Kind, Measure, Node, Operation, leaves
from tgen.search.vocabulary import Vocabulary, listing, spelled

_EXAMPLE = "max(height) > 60 and share(height < 0) < 0.1"
# What word processors and phones put in the place of what was typed.
_TYPOGRAPHY = str.maketrans(
    {"≥": ">=", "≤": "<=", "≠": "!=", "−": "-", "–": "-", "×": "*", "\ufeff": ""}
    | dict.fromkeys("\u201c\u201d\u201e", '"')
    | dict.fromkeys("\u2018\u2019", "'")
)
_QUOTED = re.compile(r"""("[^"]*"|'[^']*')""")
_SIGNS = {"negate": "-", "invert": "~", "not": "not "}


def read_condition(text: str, vocabulary: Vocabulary) -> Condition:
    if len(text) > limits.CONDITION_CHARACTERS:
        raise LimitError(
            f"The condition has {len(text):,} characters, and the limit is "
            f"{limits.CONDITION_CHARACTERS:,}. Give a shorter one."
        )
    condition = Condition(_Reader(vocabulary).truth(_parse(text)))
    if not condition.measures:
        raise InputError(f"The condition measures nothing. Give one such as {_EXAMPLE}.")
    return condition


def _parse(text: str) -> Expression:
    plain = " ".join(unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY).split())
    parts = _QUOTED.split(plain)
    # People write = for ==.
    parts[::2] = (re.sub(r"(?<![<>=!])=(?![<>=])", "==", part.lower()) for part in parts[::2])
    try:
        return _Parser("".join(parts)).until("", nesting=0)
    except ExpressionError as error:
        raise InputError(
            f"Cannot read the condition: {str(error).rstrip('.')}. Give one such as {_EXAMPLE}, "
            "with and, or and not, and with shares from 0 to 1."
        ) from None


class _Parser(Parser):
    """Any word before a bracket is a "function" node, which `_Reader` gives its meaning."""

    TOO_DEEP = "Use fewer brackets and signs."

    def word(self, token: str, nesting: int) -> Expression:
        # A name such as stone circle needs no quotes.
        while self.peek()[:1].isalnum() and self.peek() not in ("and", "or", "not"):
            token += f"_{self.take()}"
        if self.peek() == "(":
            return self.node("function", *self.arguments(nesting), name=token)
        return Expression("name", name=token)

    def chain(self, comparisons: list[Expression]) -> Expression:
        return self.node("chain", *comparisons)

    def node(self, kind: str, *operands: Expression, name: str = "") -> Expression:
        if kind in ("and", "or") and operands[0].kind == kind:  # a long list is not a deep one
            operands = (*operands[0].operands, operands[1])
        return super().node(kind, *operands, name=name)


class _Reader:
    """Outside a measure's brackets only measures have a value, and inside them only layers."""

    def __init__(self, vocabulary: Vocabulary, *, of_columns: bool = False) -> None:
        self._known, self._of_columns = vocabulary, of_columns

    def truth(self, node: Expression) -> Node:
        match node.kind:
            case "and" | "or" | "chain":
                name = "or" if node.kind == "or" else "and"
                return _joined(name, [self.truth(each) for each in node.operands])
            case "not":
                return Operation("not", (self.truth(*node.operands),))
            case name if name in COMPARISONS:
                return self._comparison(name, *node.operands)
            case "name" if self._has_categories(node.name):
                names = listing(self._known.layers[node.name] or ())
                raise InputError(f"Compare {node.name} with a name, by == or !=. It has: {names}.")
        self.number(node)
        shown = _written(node)[:60]
        raise InputError(f"{shown} is a number. Compare it with one, as in {shown} > 0.")

    def number(self, node: Expression) -> Node:
        match node.kind:
            case "number" if abs(node.number) < 1e30:
                return float(node.number)
            case "negate":
                return Operation("-", (0.0, self.number(*node.operands)))
            case "+" | "-" | "*" | "/":
                return Operation(node.kind, tuple(map(self.number, node.operands)))
            case "function" if not self._of_columns:
                kind = cast(Kind, spelled(node.name, get_args(Kind), "measure"))
                if len(node.operands) != 1:
                    raise InputError(f"{kind} takes one thing between its brackets.")
                return self._measure(kind, *node.operands)
            case "name" if self._of_columns:
                return Column(self._known.layer(node.name))
            case "name":
                raise InputError(
                    f"{node.name[:60]} is no measure. Use min(LAYER), max(LAYER), mean(LAYER), "
                    f'share(LAYER < NUMBER) or count("NAME"), as in {_EXAMPLE}.'
                )
        wanted = "a layer" if self._of_columns else "a measure"
        raise InputError(f"Cannot use {_written(node)[:60]} there. Give a number or {wanted}.")

    def _comparison(self, name: str, left: Expression, right: Expression) -> Node:
        for layer, word in ((left, _word(right)), (right, _word(left))):
            if layer.kind == "name" and self._has_categories(layer.name) and word is not None:
                if name not in ("==", "!="):
                    raise InputError(f"Compare {layer.name} with a name by == or !=.")
                column = Column(layer.name, self._known.category(layer.name, word))
                return Operation(name, (column, 1.0))
        return Operation(name, (self.number(left), self.number(right)))

    def _has_categories(self, layer: str) -> bool:
        return self._of_columns and self._known.layers.get(layer) is not None

    def _measure(self, kind: Kind, argument: Expression) -> Measure:
        if kind == "count":
            typed = _word(argument) or _written(argument)
            thing = spelled(typed, self._known.things, "landmark or entity")
            return Measure(kind, thing, thing in self._known.entities, f'count("{thing}")')
        inner = _Reader(self._known, of_columns=True)
        subject = inner.truth(argument) if kind == "share" else inner.number(argument)
        layers = {leaf.layer for leaf in leaves(subject) if isinstance(leaf, Column)}
        text = f"{kind}({_written(argument)})"
        if not layers:
            raise InputError(f"{text[:60]} names no layer. Name one, such as height.")
        return Measure(kind, subject, bool(layers & self._known.chunk_layers), text)


def _joined(name: str, tests: list[Node]) -> Node:
    """By halves, so that a long list makes no deep tree."""
    half = len(tests) // 2
    if not half:
        return tests[0]
    return Operation(name, (_joined(name, tests[:half]), _joined(name, tests[half:])))


def _word(node: Expression) -> str | None:
    """Quotes are optional, since Windows' shells take them away."""
    return {"string": node.string, "name": node.name}.get(node.kind)


def _written(node: Expression, loosest: int = 0) -> str:
    """With even spacing, and in brackets if it binds more loosely than its place allows."""
    kind, operands = node.kind, node.operands
    if kind in ("number", "name", "string"):
        return f'"{node.string}"' if kind == "string" else str(node)
    level = PRECEDENCE.get("<" if kind == "chain" else kind, len(PRECEDENCE))
    if kind in ("function", "if"):
        text = f"{node.name or kind}({', '.join(map(_written, operands))})"
    elif kind in _SIGNS:
        text = _SIGNS[kind] + _written(operands[0], level)
    elif kind == "chain":
        links = (f" {each.kind} {_written(each.operands[1], level + 1)}" for each in operands[1:])
        text = _written(operands[0]) + "".join(links)
    else:
        others = (_written(each, level + 1) for each in operands[1:])
        text = f" {kind} ".join([_written(operands[0], level), *others])
    return f"({text})" if level < loosest else text
