"""A parsed condition: measures of some land, and what is asked of them."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tgen.search.ranges import FAR, OPERATIONS, UNKNOWN, Range

Kind = Literal["min", "max", "mean", "share", "count", "blocks"]

NAMED = " == "
"""In a `Thing`, between a group and the name of some of its entities."""
BLOCKS = "blocks()"
"""No profile can give a layer this name."""


class Column(NamedTuple):
    """A column's number in a layer, or with a category whether it is of that one.

    In the layer `BLOCKS`, it is how many blocks of that name the column has.
    """

    layer: str
    category: str | None = None


@dataclass(frozen=True)
class Measure:
    """One number for a chunk, or for an area."""

    kind: Kind
    subject: "Node | str"
    """What is worked out for each column, or for `count` the name of a thing."""
    in_chunks: bool
    """Whether real chunks know anything of it. Otherwise only the preview does."""
    text: str = field(compare=False)

    @property
    def layers(self) -> set[str]:
        return set() if isinstance(self.subject, str) else layers_of(self.subject)

    def of_chunks(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """[chunk] from the subject's [chunk, column]."""
        result: NDArray[np.float64] = _FOLDS[self.kind].reduce(values, axis=-1, dtype=np.float64)
        return result / values.shape[-1] if self.kind in _AVERAGES else result

    def of_area(self, chunks: Range, total: int) -> Range:
        """From what some of an area's `total` chunks give. The rest may give anything."""
        low, high = chunks.map(_FOLDS[self.kind].reduce)
        if missing := total - len(chunks.low):
            most = {"share": missing, "count": FAR, "blocks": FAR}.get(self.kind)
            rest = UNKNOWN if most is None else Range(0, most)
            low, high = map(_FOLDS[self.kind], (low, high), rest)
        return Range(low / total, high / total) if self.kind in _AVERAGES else Range(low, high)


_FOLDS: dict[Kind, np.ufunc] = {
    "min": np.fmin,
    "max": np.fmax,
    "mean": np.add,
    "share": np.add,
    "count": np.add,
    "blocks": np.add,
}
_AVERAGES = ("mean", "share")


@dataclass(frozen=True)
class Thing:
    """A kind of landmark or entity, at one end of a distance."""

    text: str
    in_chunks: bool

    @property
    def count(self) -> Measure:
        *group, name = self.text.partition(NAMED) if NAMED in self.text else [self.text]
        return Measure("count", self.text, self.in_chunks, f'count({"".join(group)}"{name}")')


@dataclass(frozen=True)
class Columns:
    """Those that pass a test, at one end of a distance."""

    test: "Node"
    in_chunks: bool
    text: str = field(compare=False)


End = Thing | Columns


@dataclass(frozen=True)
class Distance:
    """Over the map, from one block's column to another's. If either end is a thing, `start` is."""

    start: End
    end: End
    text: str = field(compare=False)

    @property
    def things(self) -> list[Thing]:
        return [each for each in dict.fromkeys((self.start, self.end)) if isinstance(each, Thing)]


class Operation(NamedTuple):
    name: str
    operands: tuple["Node", ...]


Figure = Measure | Distance
Node = float | Column | Figure | Operation
Values = dict[Figure, Range]
Point = tuple[int, int]
"""The x and y of a block."""

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}


def evaluate(node: Node, look_up: Callable[[Any], Range]) -> Range:
    """`look_up` gives each `Column` or `Figure`."""
    if isinstance(node, Operation):
        with np.errstate(all="ignore"):
            return OPERATIONS[node.name](*(evaluate(each, look_up) for each in node.operands))
    return Range.exactly(node) if isinstance(node, float) else look_up(node)


def given(node: Node, values: Mapping[Figure, Range]) -> Range:
    """A figure that is left out may be anything."""
    return evaluate(node, lambda figure: values.get(figure, UNKNOWN))


def leaves(node: Node) -> Iterator[Column | Figure]:
    if isinstance(node, Operation):
        for operand in node.operands:
            yield from leaves(operand)
    elif not isinstance(node, float):
        yield node


def layers_of(node: Node) -> set[str]:
    return {each.layer for each in leaves(node) if isinstance(each, Column)}


def distances_of(*nodes: Node) -> list[Distance]:
    found = (each for node in nodes for each in leaves(node) if isinstance(each, Distance))
    return list(dict.fromkeys(found))


def joined(name: str, tests: Sequence[Node]) -> Node:
    """By halves, so that a long list makes no deep tree."""
    half = len(tests) // 2
    if not half:
        return tests[0]
    return Operation(name, (joined(name, tests[:half]), joined(name, tests[half:])))


class Threshold(NamedTuple):
    """A comparison of one figure with a number."""

    figure: Figure
    sign: str
    number: float


def thresholds(test: Node, *, negated: bool = False) -> Iterator[Threshold]:
    """Each with the sign that the whole test wants of it: `not a > 1` gives `a <= 1`."""
    if not isinstance(test, Operation):
        return
    if test.name not in _MIRRORED:
        for operand in test.operands:
            yield from thresholds(operand, negated=negated != (test.name == "not"))
        return
    sign, (left, right) = _NEGATED[test.name] if negated else test.name, test.operands
    for figure, its_sign, other in ((left, sign, right), (right, _MIRRORED[sign], left)):
        if isinstance(figure, Figure) and not any(True for _ in leaves(other)):
            yield Threshold(figure, its_sign, float(given(other, {}).low))


class Order(NamedTuple):
    """What hits are sorted by."""

    score: Node
    descending: bool

    def cost(self, values: Mapping[Figure, Range]) -> Range:
        """The lower, the better."""
        low, high = given(self.score, values)
        return Range(-high, -low) if self.descending else Range(low, high)

    def final_cost(self, values: Mapping[Figure, Range]) -> float:
        """Infinite without a score: a thing is missing, or a sum has a distance out of reach."""
        distances = [values.get(each) for each in distances_of(self.score)]
        is_alone = isinstance(self.score, Distance)
        if any(each is None or (each.low == FAR and not is_alone) for each in distances):
            return math.inf
        return float(self.cost(values).low)


@dataclass(frozen=True)
class Condition:
    test: Node
    order: Order | None = None

    @property
    def figures(self) -> list[Figure]:
        found = (*leaves(self.test), *(leaves(self.order.score) if self.order else ()))
        return list(dict.fromkeys(each for each in found if isinstance(each, Figure)))

    @property
    def measures(self) -> list[Measure]:
        return [each for each in self.figures if isinstance(each, Measure)]

    def may_hold(self, values: Mapping[Figure, Range]) -> Any:
        """A truth, or an array of them."""
        return given(self.test, values).high
