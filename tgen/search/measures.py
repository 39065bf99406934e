"""A parsed condition: measures of some land, and what is asked of them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tgen.search.ranges import FAR, OPERATIONS, UNKNOWN, Range

Kind = Literal["min", "max", "mean", "share", "count"]


class Column(NamedTuple):
    """A column's number in a layer, or with a category whether it is of that one."""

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
        columns = () if isinstance(self.subject, str) else leaves(self.subject)
        return {each.layer for each in columns if isinstance(each, Column)}

    def of_chunks(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """[chunk] from the subject's [chunk, column]."""
        result: NDArray[np.float64] = _FOLDS[self.kind].reduce(values, axis=-1, dtype=np.float64)
        return result / values.shape[-1] if self.kind in _AVERAGES else result

    def of_area(self, chunks: Range, total: int) -> Range:
        """From what some of an area's `total` chunks give. The rest may give anything."""
        low, high = chunks.map(_FOLDS[self.kind].reduce)
        if missing := total - len(chunks.low):
            rest = {"share": Range(0, missing), "count": Range(0, FAR)}.get(self.kind, UNKNOWN)
            low, high = map(_FOLDS[self.kind], (low, high), rest)
        return Range(low / total, high / total) if self.kind in _AVERAGES else Range(low, high)


_FOLDS: dict[Kind, np.ufunc] = {
    "min": np.fmin,
    "max": np.fmax,
    "mean": np.add,
    "share": np.add,
    "count": np.add,
}
_AVERAGES = ("mean", "share")


class Operation(NamedTuple):
    name: str
    operands: tuple["Node", ...]


Node = float | Column | Measure | Operation
Values = dict[Measure, Range]


def evaluate(node: Node, look_up: Callable[[Any], Range]) -> Range:
    """`look_up` gives each `Column` or `Measure`."""
    if isinstance(node, Operation):
        with np.errstate(all="ignore"):
            return OPERATIONS[node.name](*(evaluate(each, look_up) for each in node.operands))
    return Range.exactly(node) if isinstance(node, float) else look_up(node)


def leaves(node: Node) -> Iterator[Column | Measure]:
    if isinstance(node, Operation):
        for operand in node.operands:
            yield from leaves(operand)
    elif not isinstance(node, float):
        yield node


@dataclass(frozen=True)
class Condition:
    test: Node

    @property
    def measures(self) -> list[Measure]:
        return list(dict.fromkeys(each for each in leaves(self.test) if isinstance(each, Measure)))

    def may_hold(self, values: Mapping[Measure, Range]) -> Any:
        """A truth, or an array of them. A measure that is left out may be anything."""
        return evaluate(self.test, lambda measure: values.get(measure, UNKNOWN)).high
