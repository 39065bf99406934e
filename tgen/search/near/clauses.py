"""A condition with distances, as alternatives whose groups of names can each be solved alone.

The first name of a group stands in the area. Any other is the nearest of its kind, unless several
distances share it and it only has to be near: then each one within reach is tried.
"""

import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tgen import limits
from tgen.errors import LimitError
from tgen.search.measures import (
    Condition,
    Distance,
    Node,
    Operation,
    Order,
    Thing,
    Values,
    distances_of,
    given,
    joined,
)
from tgen.search.ranges import FAR, Range

_ALWAYS = Operation("==", (0.0, 0.0))
_TRENDS = {
    **dict.fromkeys(("+", "*"), (1, 1)),
    **dict.fromkeys(("-", "/", ">", ">="), (1, -1)),
    **dict.fromkeys(("<", "<="), (-1, 1)),
    "not": (-1,),
}
"""Which way an operation goes as each operand grows."""


class Choice(NamedTuple):
    """How the one thing that a name stands for is picked."""

    name: Thing
    near: Thing | None = None
    """An earlier choice. Without one, it stands in the area."""
    within: float | None = None
    """Any within so many blocks will do. Otherwise it is the nearest."""
    is_optional: bool = False
    """Only the order has the name, so a hit needs none."""


@dataclass(frozen=True)
class Group:
    """Tests that share names, and must all hold."""

    tests: Sequence[Node]
    choices: Sequence[Choice]
    distances: Sequence[Distance]
    order: Order | None
    """Where its distances decide the score, the best choices are sought and not the first."""


@dataclass(frozen=True)
class Clause:
    """One way for the condition to hold."""

    test: Node
    """What it needs besides the groups."""
    groups: Sequence[Group]

    @property
    def anchors(self) -> list[Thing]:
        """The things that the area must have."""
        choices = (choice for group in self.groups for choice in group.choices)
        return [each.name for each in choices if not (each.near or each.is_optional)]

    @property
    def outline(self) -> Node:
        """All that it needs, so that counts of landmarks can rule land out."""
        present = (Operation(">", (name.count, 0.0)) for name in self.anchors)
        tests = (test for group in self.groups for test in group.tests)
        return joined("and", [self.test, *present, *tests])


def clauses_of(condition: Condition) -> list[Clause]:
    """None, where it has no distance."""
    if not any(isinstance(each, Distance) for each in condition.figures):
        return []
    return [_clause(tests, condition.order) for tests in _alternatives(condition.test)]


def _alternatives(test: Node, *, negated: bool = False) -> list[list[Node]]:
    """Lists of tests. All in one of the lists must hold."""
    assert isinstance(test, Operation)
    if test.name not in ("and", "or", "not") or not distances_of(test):
        return [[Operation("not", (test,)) if negated else test]]
    if test.name == "not":
        return _alternatives(test.operands[0], negated=not negated)
    left, right = (_alternatives(each, negated=negated) for each in test.operands)
    is_either = (test.name == "or") != negated
    found = left + right if is_either else [a + b for a in left for b in right]
    if len(found) > limits.DISTANCE_ALTERNATIVES:
        raise LimitError(
            f"The condition's distances can be met in more than {limits.DISTANCE_ALTERNATIVES} "
            "ways. Join fewer of them with or."
        )
    return found


def _clause(tests: list[Node], order: Order | None) -> Clause:
    score = [order.score] if order and distances_of(order.score) else []
    nodes = [*filter(distances_of, tests), *score]
    groups = []
    for numbers in _connected(nodes):
        own = [nodes[n] for n in numbers]
        is_scored = bool(score) and numbers[-1] == len(nodes) - 1
        own_tests = own[:-1] if is_scored else own
        choices = list(_choices(own_tests, distances_of(*own)))
        groups.append(Group(own_tests, choices, distances_of(*own), order if is_scored else None))
    others = [test for test in tests if not distances_of(test)]
    return Clause(joined("and", others or [_ALWAYS]), groups)


def _connected(nodes: list[Node]) -> list[list[int]]:
    """Their numbers, grouped by the names and distances that they share."""
    groups: list[tuple[set[object], list[int]]] = []
    for number, node in enumerate(nodes):
        keys: set[object] = {key for each in distances_of(node) for key in (each, *each.things)}
        numbers = [number]
        for other in [each for each in groups if each[0] & keys]:
            groups.remove(other)
            keys, numbers = keys | other[0], sorted(numbers + other[1])
        groups.append((keys, numbers))
    return sorted(numbers for _, numbers in groups)


def _choices(tests: list[Node], distances: list[Distance]) -> Iterator[Choice]:
    """A further name in only one distance needs no choice: that distance finds the nearest."""
    uses = Counter(name for each in distances for name in each.things)
    placed: list[Thing] = []
    for wanted, is_optional in ((distances_of(*tests), False), (distances, True)):
        names = [name for each in wanted for name in each.things]
        while left := [name for name in names if name not in placed]:
            links = [
                Choice(name, near, _cap(distance, tests), is_optional)
                for distance in wanted
                for near in distance.things
                for name in distance.things
                if near in placed and name not in placed
            ]
            anchor = Choice(left[0], is_optional=is_optional)
            choice = min(links, key=lambda link: link.within is None, default=anchor)
            placed.append(choice.name)
            if not choice.near or uses[choice.name] > 1:
                yield choice


def _cap(distance: Distance, tests: list[Node]) -> float | None:
    """A length from which it fails the tests, if they only ask that it be small."""
    own = [test for test in tests if distance in distances_of(test)]
    lengths: Values = dict.fromkeys(distances_of(*own), Range(0, FAR))
    if any(_trends(test, distance, lengths) != {-1} for test in own):
        return None

    def fails(length: int) -> bool:
        return not all(given(test, lengths | {distance: Range(length, FAR)}).high for test in own)

    tried = range(limits.DISTANCE_BLOCKS + 2)
    cap = bisect.bisect_left(tried, True, key=fails)
    return cap if cap in tried else None


def _trends(node: Node, distance: Distance, lengths: Values) -> set[int]:
    """1 if a number or a truth may rise as the distance grows, and -1 if it may fall."""
    if not isinstance(node, Operation):
        return {1} if node == distance else set()
    trends = [_trends(each, distance, lengths) for each in node.operands]
    may_flip = node.name in ("*", "/") and any(given(n, lengths).low < 0 for n in node.operands)
    if may_flip or node.name not in _TRENDS:
        return {1, -1} if any(trends) else set()
    signs = zip(_TRENDS[node.name], trends, strict=True)
    return {sign * trend for sign, own in signs for trend in own}
