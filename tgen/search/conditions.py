"""Reading a condition: the grammar of a profile's expressions, with a search's own words."""

import re
import unicodedata
from typing import cast, get_args

from tgen import limits
from tgen.errors import InputError, LimitError
from tgen.profile.expressions.operators import COMPARISONS, ExpressionError
from tgen.profile.expressions.syntax import PRECEDENCE, Parser
from tgen.profile.expressions.tree import Expression
from tgen.search.measures import (
    BLOCKS,
    NAMED,
    Column,
    Columns,
    Condition,
    Distance,
    End,
    Kind,
    Measure,
    Node,
    Operation,
    Order,
    Thing,
    joined,
    layers_of,
    thresholds,
)
from tgen.search.vocabulary import BLOCK, Vocabulary, find, listing, plain_name, spelled

_EXAMPLE = "max(height) > 60 and share(height < 0) < 0.1"
# What word processors and phones put in the place of what was typed.
_TYPOGRAPHY = str.maketrans(
    {"≥": ">=", "≤": "<=", "≠": "!=", "−": "-", "–": "-", "×": "*", "\ufeff": ""}
    | dict.fromkeys("\u201c\u201d\u201e", '"')
    | dict.fromkeys("\u2018\u2019", "'")
)
_QUOTED = re.compile(r"""("[^"]*"|'[^']*')""")
_SIGNS = {"negate": "-", "invert": "~", "not": "not "}


def read_condition(text: str, vocabulary: Vocabulary, sort: str | None = None) -> Condition:
    reader = _Reader(vocabulary)
    test = reader.truth(_parse(text))
    if not Condition(test).figures:
        raise InputError(f"The condition measures nothing. Give one such as {_EXAMPLE}.")
    _check_numbers(test)
    return Condition(test, None if sort is None else _read_order(sort, reader))


def _read_order(text: str, reader: "_Reader") -> Order:
    """The best come first: the highest, or of a distance the nearest."""
    *words, last = text.split() or [""]
    descending = {"asc": False, "desc": True}.get(last.lower())
    try:
        score = reader.number(_parse(text if descending is None else " ".join(words)))
        if not Condition(score).figures:
            raise InputError("It measures nothing.")
    except InputError as error:
        raise InputError(
            f"Cannot sort by that. Give a measure, as in max(height) or mean(ground) asc. {error}"
        ) from None
    return Order(score, not isinstance(score, Distance) if descending is None else descending)


def _check_numbers(test: Node) -> None:
    for figure, sign, number in thresholds(test):
        if isinstance(figure, Distance):
            if number > limits.DISTANCE_BLOCKS:
                raise LimitError(
                    f"{figure.text[:80]} is compared with {number:,g}, and a search looks "
                    f"{limits.DISTANCE_BLOCKS:,} blocks far at most. Give a smaller number."
                )
        elif figure.kind == "share" and number > 1:
            meant = f"For {number:g}%, write" if number <= 100 else "For half, write"
            raise InputError(
                f"Shares run from 0 and end at 1. {meant} {figure.text[:80]} {sign} "
                f"{number / 100 if number <= 100 else 0.5:g}."
            )


def _parse(text: str) -> Expression:
    if len(text) > limits.CONDITION_CHARACTERS:
        raise LimitError(
            f"The condition has {len(text):,} characters, and the limit is "
            f"{limits.CONDITION_CHARACTERS:,}. Give a shorter one."
        )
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
        self._distances: dict[frozenset[End], Distance] = {}

    def truth(self, node: Expression) -> Node:
        match node.kind:
            case "and" | "or" | "chain":
                name = "or" if node.kind == "or" else "and"
                return joined(name, [self.truth(each) for each in node.operands])
            case "not":
                return Operation("not", (self.truth(*node.operands),))
            case name if name in COMPARISONS:
                self._check_is_of_an_area(node)
                return self._comparison(name, *node.operands)
            case "name" if self._has_categories(node.name):
                names = listing(self._known.layers[node.name] or ())
                raise InputError(f"Compare {node.name} with a name, by == or !=. It has: {names}.")
            case "name" | "string" if not self._of_columns:
                raise self._no_measure(_word(node) or "", " > 0")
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
                kind = spelled(node.name, (*get_args(Kind), "distance"), "measure")
                if kind == "distance":
                    return self._distance(node)
                return self._measure(cast(Kind, kind), _only_argument(node))
            case "function" if node.name == "blocks":
                return self._blocks(_only_argument(node))
            case "name" if self._of_columns:
                return Column(self._known.layer(node.name))
            case "name":
                raise self._no_measure(node.name)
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

    def _check_is_of_an_area(self, comparison: Expression) -> None:
        left, right = comparison.operands
        if self._of_columns or left.kind != "name" or left.name not in self._known.layers:
            return
        test = _written(comparison)[:80]
        advice = f"Ask how much of the land passes, as in share({test}) > 0.5"
        if self._known.layers[left.name] is None:
            advice += f", or use max({left.name}) {comparison.kind} {_written(right)[:40]}"
        raise InputError(f"{left.name} is no measure: each column has its own. {advice}.")

    def _no_measure(self, typed: str, comparison: str = "") -> InputError:
        known, more = self._known, comparison and " > 0.5"
        if thing := find(typed, known.things):
            meant = f"count({_plain(thing)}){comparison}"
        elif block := find(typed, known.blocks):
            meant = f"blocks({_plain(block)}){comparison}"
        elif test := known.category_test(typed):
            meant = f"share({test}){more}"
        elif categories := known.layers.get(typed):
            meant = f"share({typed} == {_plain(categories[0])}){more}"
        elif typed in known.layers:
            meant = f"max({typed}){comparison}"
        else:
            return InputError(
                f"{typed[:60]} is no measure. Use min(LAYER), max(LAYER), mean(LAYER), "
                f"share(TEST), count(NAME), blocks(NAME) or distance(A, B), as in {_EXAMPLE}."
            )
        return InputError(f"{typed[:60]} is no measure. Did you mean {meant}?")

    def _measure(self, kind: Kind, argument: Expression) -> Measure:
        if kind == "count":
            thing = self._named(argument) or self._thing(_word(argument) or _written(argument))
            return thing.count
        if kind == "blocks":
            column = self._blocks(argument)
            return Measure(kind, column, True, f'blocks("{column.category}")')
        inner = _Reader(self._known, of_columns=True)
        subject = inner.truth(argument) if kind == "share" else inner.number(argument)
        text = f"{kind}({_written(argument)})"
        for layer in sorted(layers_of(subject)) if kind != "share" else ():
            if names := self._known.layers.get(layer):
                raise InputError(
                    f"{text[:60]} means nothing, since {layer} has names and not numbers. "
                    f"Use share({layer} == {_plain(names[0])}). It has: {listing(names)}."
                )
        return Measure(kind, subject, self._is_in_chunks(subject, text), text)

    def _is_in_chunks(self, subject: Node, text: str) -> bool:
        if not (layers := layers_of(subject)):
            raise InputError(f"{text[:60]} names no layer. Name one, such as height.")
        return bool(layers & self._known.chunk_layers)

    def _thing(self, typed: str) -> Thing:
        known, remark = self._known, ""
        if block := find(typed, known.blocks):
            remark = f" For the block, use blocks({_plain(block)}) > 0."
        elif test := known.category_test(typed):
            remark = f" For the land, test {test}."
        elif known.named:
            remark = (
                f" For a name that the game gives, write {known.named[0]} == {_plain(typed[:60])}."
            )
        name = spelled(typed, known.things, "landmark or entity", remark)
        return Thing(name, name in known.entities)

    def _named(self, node: Expression) -> Thing | None:
        """Such as `shops == bookstore`. A name that only the guest knows cannot be checked."""
        group, name = map(_word, node.operands) if node.kind == "==" else (None, None)
        if not (group and name and (group := find(group, self._known.kinds))):
            return None
        if group not in self._known.named:
            name = spelled(name, self._known.kinds[group], f"kind of {group}")
        return Thing(f"{group}{NAMED}{plain_name(name)}", True)

    def _blocks(self, argument: Expression) -> Column:
        typed = _word(argument) or _written(argument)
        return Column(BLOCKS, spelled(typed, self._known.blocks, BLOCK))

    def _distance(self, node: Expression) -> Distance:
        if len(node.operands) != 2:
            raise InputError(
                "distance takes two things between its brackets. Each is a landmark, an entity "
                "or a test of columns, as in distance(ground > 100, water_depth > 0)."
            )
        ends = [self._end(each) for each in node.operands]
        start, end = sorted(ends, key=lambda each: isinstance(each, Columns))
        distance = Distance(start, end, _written(node))
        if isinstance(start, Columns):  # Only the first lies in the area, so their order matters.
            return distance
        return self._distances.setdefault(frozenset(ends), distance)

    def _end(self, node: Expression) -> End:
        word, text = _word(node), _written(node)
        tests_layer = any(_word(each) in self._known.layers for each in node.operands[:1])
        if not tests_layer and (thing := self._named(node)):
            return thing
        if word is not None and (find(word, self._known.things) or word not in self._known.layers):
            return self._thing(word)
        test = _Reader(self._known, of_columns=True).truth(node)
        return Columns(test, self._is_in_chunks(test, text), text)


def _only_argument(call: Expression) -> Expression:
    if len(call.operands) != 1:
        raise InputError(f"{call.name} takes one thing between its brackets.")
    return call.operands[0]


def _plain(name: str) -> str:
    """As a condition may spell it."""
    return name if re.fullmatch(r"[a-z_]\w*( [a-z]\w*)*", name) else f'"{name}"'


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
