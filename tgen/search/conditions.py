"""Reading a condition. Python's parser finds its tree, and nothing of it is ever executed."""

import ast
import re
import unicodedata
import warnings
from itertools import pairwise
from typing import cast, get_args

from tgen import limits
from tgen.errors import InputError, LimitError
from tgen.search.measures import Column, Condition, Kind, Measure, Node, Operation, leaves
from tgen.search.vocabulary import Vocabulary, listing, spelled

_EXAMPLE = "max(height) > 60 and share(height < 0) < 0.1"
_ARITHMETIC: dict[type, str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_COMPARISONS: dict[type, str] = {
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
# What word processors and phones put in the place of what was typed.
_TYPOGRAPHY = str.maketrans(
    {"≥": ">=", "≤": "<=", "≠": "!=", "−": "-", "–": "-", "×": "*", "\ufeff": ""}
    | dict.fromkeys("\u201c\u201d\u201e", '"')
    | dict.fromkeys("\u2018\u2019", "'")
)
_QUOTED = re.compile(r"""("[^"]*"|'[^']*')""")
_NO_KEYWORD = r"(?!(?:and|or|not|in|is)\b)"
_SPACE_IN_A_NAME = re.compile(rf"\b({_NO_KEYWORD}[a-z]\w*) (?={_NO_KEYWORD}[a-z])")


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


def _parse(text: str) -> ast.expr:
    parts = _QUOTED.split(
        " ".join(unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY).split())
    )
    parts[::2] = map(_as_python, parts[::2])
    try:
        if any("#" in part for part in parts[::2]):
            raise SyntaxError("it has a #")
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse("".join(parts), mode="eval").body
    except (SyntaxError, ValueError, MemoryError, RecursionError) as error:
        cause = getattr(error, "msg", "it is not plain text").partition(". ")[0].rstrip(".")
        raise InputError(
            f"Cannot read the condition: {cause}. Give one such as {_EXAMPLE}, "
            "with and, or and not, and with shares from 0 to 1."
        ) from None
    level: list[ast.AST] = [tree]
    for _ in range(limits.EXPRESSION_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise LimitError(
            f"The condition is nested over {limits.EXPRESSION_DEPTH} deep. Give a plainer one."
        )
    return tree


def _as_python(unquoted: str) -> str:
    """People write = for ==, and a name such as stone circle without its quotes."""
    return _SPACE_IN_A_NAME.sub(r"\1_", re.sub(r"(?<![<>=!])=(?![<>=])", "==", unquoted.lower()))


class _Reader:
    """Outside a measure's brackets only measures have a value, and inside them only layers."""

    def __init__(self, vocabulary: Vocabulary, *, of_columns: bool = False) -> None:
        self._known, self._of_columns = vocabulary, of_columns

    def truth(self, node: ast.expr) -> Node:
        match node:
            case ast.BoolOp(operator, operands):
                name = "and" if isinstance(operator, ast.And) else "or"
                return _joined(name, [self.truth(each) for each in operands])
            case ast.UnaryOp(ast.Not(), operand):
                return Operation("not", (self.truth(operand),))
            case ast.Compare(first, operators, others):
                sides = pairwise([first, *others])
                tests = [self._comparison(o, *s) for o, s in zip(operators, sides, strict=True)]
                return _joined("and", tests)
            case ast.Name(layer) if self._has_categories(layer):
                names = listing(self._known.layers[layer] or ())
                raise InputError(f"Compare {layer} with a name, by == or !=. It has: {names}.")
        self.number(node)
        shown = _shown(node)
        raise InputError(f"{shown} is a number. Compare it with one, as in {shown} > 0.")

    def number(self, node: ast.expr) -> Node:
        match node:
            case ast.Constant(int() | float() as value) if abs(value) < 1e30:
                return float(value)
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                name = "-" if isinstance(sign, ast.USub) else "+"
                return Operation(name, (0.0, self.number(operand)))
            case ast.BinOp(left, operator, right) if type(operator) in _ARITHMETIC:
                operands = self.number(left), self.number(right)
                return Operation(_ARITHMETIC[type(operator)], operands)
            case ast.Call(ast.Name(name), arguments, []) if not self._of_columns:
                kind = cast(Kind, spelled(name, get_args(Kind), "measure"))
                if len(arguments) != 1:
                    raise InputError(f"{kind} takes one thing between its brackets.")
                return self._measure(kind, arguments[0])
            case ast.Name(name) if self._of_columns:
                return Column(self._known.layer(name))
            case ast.Name(name):
                raise InputError(
                    f"{name[:60]} is no measure. Use min(LAYER), max(LAYER), mean(LAYER), "
                    f'share(LAYER < NUMBER) or count("NAME"), as in {_EXAMPLE}.'
                )
        wanted = "a layer" if self._of_columns else "a measure"
        raise InputError(f"Cannot use {_shown(node)} there. Give a number or {wanted}.")

    def _comparison(self, operator: ast.cmpop, left: ast.expr, right: ast.expr) -> Node:
        if (name := _COMPARISONS.get(type(operator))) is None:
            raise InputError(f"Compare with one of {' '.join(_COMPARISONS.values())}.")
        for layer, word in ((left, _word(right)), (right, _word(left))):
            if isinstance(layer, ast.Name) and self._has_categories(layer.id) and word is not None:
                if name not in ("==", "!="):
                    raise InputError(f"Compare {layer.id} with a name by == or !=.")
                column = Column(layer.id, self._known.category(layer.id, word))
                return Operation(name, (column, 1.0))
        return Operation(name, (self.number(left), self.number(right)))

    def _has_categories(self, layer: str) -> bool:
        return self._of_columns and self._known.layers.get(layer) is not None

    def _measure(self, kind: Kind, argument: ast.expr) -> Measure:
        if kind == "count":
            typed = _word(argument) or ast.unparse(argument)
            thing = spelled(typed, self._known.things, "landmark or entity")
            return Measure(kind, thing, thing in self._known.entities, f'count("{thing}")')
        inner = _Reader(self._known, of_columns=True)
        subject = inner.truth(argument) if kind == "share" else inner.number(argument)
        layers = {leaf.layer for leaf in leaves(subject) if isinstance(leaf, Column)}
        text = f"{kind}({ast.unparse(argument)})".replace("'", '"')
        if not layers:
            raise InputError(f"{text[:60]} names no layer. Name one, such as height.")
        return Measure(kind, subject, bool(layers & self._known.chunk_layers), text)


def _joined(name: str, tests: list[Node]) -> Node:
    """By halves, so that a long list makes no deep tree."""
    half = len(tests) // 2
    if not half:
        return tests[0]
    return Operation(name, (_joined(name, tests[:half]), _joined(name, tests[half:])))


def _word(node: ast.expr) -> str | None:
    """Quotes are optional, since Windows' shells take them away."""
    match node:
        case ast.Constant(str(word)) | ast.Name(word):
            return word
    return None


def _shown(node: ast.expr) -> str:
    return ast.unparse(node)[:60]
