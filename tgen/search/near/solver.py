"""Trying the landmarks or entities of some land for a condition's names, until some meet it.

A distance is known only as a range, which its probe narrows. The cheapest one whose test is still
open is narrowed first, and a choice is dropped as soon as one test must fail. All progress is
plain data, so the work can go on in another worker after any step.
"""

import itertools
import math
import pickle
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tgen import limits
from tgen.search.evaluator import Evaluator
from tgen.search.land import NeedsChunkError
from tgen.search.measures import (
    Columns,
    Distance,
    End,
    Point,
    Thing,
    Values,
    distances_of,
    given,
    thresholds,
)
from tgen.search.near.clauses import Choice, Clause, Group
from tgen.search.near.probe import Probe, pair_of
from tgen.search.near.survey import Method, Survey, TurnOverError
from tgen.search.patches import by_patch
from tgen.search.ranges import FAR, Range
from tgen.terrain.lattice import blocks_of
from tgen.terrain.rings import Bounds, Coordinates

SHOWN_BLOCKS = 2048
"""How far a hit's distance is followed for its figure alone, where that is cheap."""

Chosen = dict[Thing, Point]


@dataclass
class Finding:
    """The distances of a hit, and where their ends are."""

    values: Values = field(default_factory=dict)
    at: dict[str, Point] = field(default_factory=dict)
    beyond: dict[str, float] = field(default_factory=dict)

    def place(self, name: str, point: Point) -> None:
        """The nearest sea to a village may not be the nearest to a tower."""
        keys = (name if n == 1 else f"{name} ({n})" for n in itertools.count(1))
        self.at[next(key for key in keys if self.at.get(key, point) == point)] = point

    def add(self, other: "Finding") -> None:
        self.values |= other.values
        self.beyond |= other.beyond
        for name, point in other.at.items():
            self.place(name, point)


class Turn(NamedTuple):
    """What one task in a worker has come to."""

    is_done: bool
    finding: Finding | None = None
    """Once it is done: None if the condition fails."""
    needs: Coordinates | None = None
    """The post-processed chunk that the next turn must be given."""
    solver: bytes = b""
    """For the next turn. Only a worker opens it."""


def take_turn(
    solver: "Solver | bytes",
    known: Values,
    is_final: bool,
    processed: Mapping[Coordinates, bytes],
    evaluator: Evaluator,
) -> Turn:
    """Unless `is_final`, measures are still to come, and it only asks what may hold."""
    own: Solver = pickle.loads(solver) if isinstance(solver, bytes) else solver
    try:
        turn = Turn(
            True, own.solve(known, is_final, Survey(own.method, own.seed, processed, evaluator))
        )
        if is_final or not turn.finding:
            return turn
    except NeedsChunkError as error:
        turn = Turn(False, needs=error.place)
    except TurnOverError:
        turn = Turn(False)
    return turn._replace(solver=pickle.dumps(own))


class Solver:
    """For one seed or place. Asked again once more is known, it does not retry what has failed."""

    def __init__(
        self, clauses: Sequence[Clause], method: Method, seed: int, chunks: Sequence[Coordinates]
    ) -> None:
        self.method, self.seed = method, seed
        area = _Area(chunks, method.reading.size)
        self._clauses = [
            (clause, [_GroupSolver(group, area) for group in clause.groups]) for clause in clauses
        ]

    def solve(self, known: Values, is_final: bool, survey: Survey) -> Finding | None:
        best, least = None, math.inf
        for clause, groups in self._clauses:
            if not given(clause.outline, known).high:
                continue
            by_cost = sorted(groups, key=lambda group: group.cost(self.method))
            if not all(group.holds(known, survey) for group in by_cost):
                continue
            whole = Finding()
            if not is_final:
                return whole
            for group in groups:
                whole.add(group.best(known, survey))
            costs = [group.least_cost for group in groups if group.is_scored]
            if not costs:
                return whole
            if costs[0] < least or best is None:
                best, least = whole, costs[0]
        return best


class _Area:
    """The things that stand in the measured land, which are read as they are needed."""

    def __init__(self, chunks: Sequence[Coordinates], size: int) -> None:
        self._chunks, self._size = chunks, size
        self._found: dict[tuple[Thing, int], list[Point]] = {}

    @property
    def boxes(self) -> list[Bounds]:
        return [blocks_of((*chunk, *chunk), self._size) for chunk in self._chunks]

    def things(self, name: Thing, survey: Survey) -> Iterator[Point]:
        if name.in_chunks:
            batches = [[chunk] for chunk in self._chunks]
        else:
            batches = list(by_patch(self._chunks).values())
        for number, batch in enumerate(batches):
            if (name, number) not in self._found:
                survey.begin_step()
                self._found[name, number] = self._read(name, batch, survey)
            yield from self._found[name, number]

    def _read(self, name: Thing, batch: list[Coordinates], survey: Survey) -> list[Point]:
        """In the order of their chunks."""
        size, (xs, ys) = self._size, zip(*batch, strict=True)
        points = survey.points(name, blocks_of((min(xs), min(ys), max(xs), max(ys)), size))
        rank = {chunk: n for n, chunk in enumerate(batch)}
        ranked = ((rank.get((x // size, y // size), -1), (x, y)) for x, y in points.tolist())
        return [point for n, point in sorted(ranked) if n >= 0]


class _GroupSolver:
    def __init__(self, group: Group, area: _Area) -> None:
        self._group, self._area = group, area
        self._chosen_names = {choice.name for choice in group.choices}
        self._tests = [(test, distances_of(test)) for test in group.tests]
        self._horizons: dict[Hashable, float] = {}
        for figure, _, number in (each for test in group.tests for each in thresholds(test)):
            self._horizons[figure] = max(number, self._horizons.get(figure, 0))
        self._scored = distances_of(group.order.score) if group.order else []
        self._probes: dict[Hashable, Probe] = {}
        self._passed = [0] * len(group.choices)
        """For each name, how many of its options are done with, under the earlier names' own."""
        self._best: Finding | None = None
        self._is_exhausted = False
        self.is_scored = group.order is not None
        self.least_cost = math.inf

    def cost(self, method: Method) -> float:
        return min(
            method.cost(each.end) * self._horizons.get(each, SHOWN_BLOCKS) ** 2
            for each in self._group.distances
        )

    def holds(self, known: Values, survey: Survey) -> bool:
        """Whether some choice may meet the tests. It stays at that choice."""
        return self._best is not None or next(self._matches({}, known, survey), None) is not None

    def best(self, known: Values, survey: Survey) -> Finding:
        """After `holds`, with every measure known."""
        order = self._group.order
        for chosen in self._matches({}, known, survey) if order or not self._best else ():
            finding = self._describe(chosen, survey)
            if not order:
                self._best = finding
                break
            cost = order.final_cost(known | finding.values)
            if not self._best or cost < self.least_cost:
                self._best, self.least_cost = finding, cost
        assert self._best
        return self._best

    def _matches(
        self, chosen: Chosen, known: Values, survey: Survey, depth: int = 0
    ) -> Iterator[Chosen]:
        """From where it last stopped."""
        choices = self._group.choices
        if self._is_exhausted:
            return
        if depth == len(choices):
            if self._decide(chosen, known, survey):
                yield chosen
        else:
            for number, point in enumerate(self._options(choices[depth], chosen, survey)):
                if number < self._passed[depth]:
                    continue
                if self._open(chosen, known) is None:  # An earlier name has failed meanwhile.
                    break
                more = chosen | ({choices[depth].name: point} if point else {})
                yield from self._matches(more, known, survey, depth + 1)
                self._passed[depth:] = [number + 1] + [0] * (len(choices) - depth - 1)
                if len(choices) == 1:  # An area may have a million entities.
                    self._probes = {
                        k: v for k, v in self._probes.items() if isinstance(k, Distance)
                    }
                survey.begin_step()
        self._is_exhausted = not depth

    def _options(self, choice: Choice, chosen: Chosen, survey: Survey) -> Iterator[Point | None]:
        points: Iterator[Point] = iter(())
        if not choice.near:
            points = self._area.things(choice.name, survey)
        elif start := chosen.get(choice.near):
            probe = self._probe(start, choice.name)
            if choice.within is None:
                while not probe.is_settled:
                    probe.step(survey)
                pairs = [probe.nearest] if probe.nearest else []
            else:
                while probe.searched <= choice.within:
                    probe.step(survey)
                pairs = sorted(p for p in probe.things if math.sqrt(p.squared) <= choice.within)
            points = (pair.end for pair in pairs)
        yield from points
        if choice.is_optional:
            yield None

    def _decide(self, chosen: Chosen, known: Values, survey: Survey) -> bool:
        def effort(entry: tuple[Distance, Probe]) -> float:
            distance, probe = entry
            reach = max(self._horizons.get(distance, 0), probe.searched)
            return survey.method.cost(probe.end) * reach**2

        while open_ones := self._open(chosen, known):
            _, probe = min(open_ones, key=effort)
            probe.step(survey)
        return open_ones is not None

    def _open(self, chosen: Chosen, known: Values) -> list[tuple[Distance, Probe]] | None:
        """The probes that could settle a test. None if one fails, or a better choice is known."""
        found = {each: self._measured(each, chosen) for each in self._group.distances}
        values = known | {
            distance: each.range if isinstance(each, Probe) else Range.exactly(each)
            for distance, each in found.items()
            if each is not None
        }
        order = self._group.order
        if order and self._best and order.cost(values).low >= self.least_cost:
            return None
        probes = {d: p for d, p in found.items() if isinstance(p, Probe) and not p.is_settled}
        wanted: list[Distance] = []
        for test, distances in self._tests:
            surely, perhaps = given(test, values)
            # Land that the area lacks is not far from anything.
            unseen = [d for d in distances if isinstance(p := found[d], Probe) and not p.origin]
            if not perhaps or not all(each in probes for each in unseen):
                return None
            wanted += unseen if surely else [each for each in distances if each in probes]
        if self._best and not wanted:
            scored = ((each, probes[each]) for each in self._scored if each in probes)
            wanted = [d for d, probe in scored if probe.searched <= self._sorted_reach(d, probe)]
        return [(distance, probes[distance]) for distance in wanted]

    def _sorted_reach(self, distance: Distance, probe: Probe) -> float:
        """How far a distance that is sorted by is followed. All that are further tie."""
        if isinstance(probe.end, Thing) and not probe.end.in_chunks:
            return limits.DISTANCE_BLOCKS
        return min(self._horizons.get(distance, 0) + SHOWN_BLOCKS, limits.DISTANCE_BLOCKS)

    def _measured(self, distance: Distance, chosen: Chosen) -> Probe | float | None:
        """None until its names are chosen."""
        if isinstance(distance.start, Columns):
            if distance not in self._probes:
                self._probes[distance] = Probe(distance.start, distance.end, self._area.boxes)
            return self._probes[distance]
        names = [name for name in distance.things if name in self._chosen_names]
        if not all(name in chosen for name in names):
            return None
        if len(names) == 2:
            return math.sqrt(pair_of(*(chosen[name] for name in names)).squared)
        end = distance.end if names[0] == distance.start else distance.start
        # Entities are many and close together, and gain more from sharing whole squares.
        reach = None if names[0].in_chunks else self._horizons.get(distance)
        return self._probe(chosen[names[0]], end, end == names[0], reach)

    def _probe(
        self, start: Point, end: End, to_another: bool = False, reach: float | None = None
    ) -> Probe:
        if (key := (start, end, to_another)) not in self._probes:
            self._probes[key] = Probe(start, end, to_another=to_another, likely_reach=reach)
        return self._probes[key]

    def _describe(self, chosen: Chosen, survey: Survey) -> Finding:
        """Each distance exactly, unless it is further than it is worth following."""
        finding = Finding(at={name.text: point for name, point in chosen.items()})
        for distance in self._group.distances:
            probe = self._measured(distance, chosen)
            if not isinstance(probe, Probe):
                finding.values |= {} if probe is None else {distance: Range.exactly(probe)}
                continue
            is_sparse = isinstance(probe.end, Thing) or survey.method.is_bounded(probe.end)
            is_cheap = is_sparse and not probe.end.in_chunks
            follows_far = is_cheap or distance not in self._horizons
            reach = max(self._horizons.get(distance, 0), SHOWN_BLOCKS * follows_far)
            if is_scored := distance in self._scored:
                reach = self._sorted_reach(distance, probe)
            while not probe.is_settled and (probe.nearest or probe.searched <= reach):
                probe.step(survey)
            if not probe.origin:
                continue
            # One seen by chance past the reach would be sorted before nearer ones that were not.
            nearest = None if is_scored and probe.range.high > reach else probe.nearest
            finding.values[distance] = Range.exactly(probe.range.high if nearest else FAR)
            if isinstance(distance.start, Columns):
                finding.place(distance.start.text, nearest.start if nearest else probe.origin)
            if nearest:
                finding.place(probe.end.text, nearest.end)
            else:
                finding.beyond[distance.text] = reach
        return finding
