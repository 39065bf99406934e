"""Where each of a condition's measures comes from, and what may rule a candidate out early."""

import math
from functools import cached_property

from tgen.errors import InputError
from tgen.profile.schema.preview import PreviewBounds
from tgen.search.conditions import read_condition
from tgen.search.evaluator import Measurer
from tgen.search.land import Reading
from tgen.search.measures import (
    Column,
    Condition,
    Distance,
    Figure,
    Measure,
    distances_of,
    joined,
    thresholds,
)
from tgen.search.near.clauses import clauses_of
from tgen.search.near.survey import Method
from tgen.search.outcomes import Hit
from tgen.search.sampling import CANOPY, TALLEST_TREE, PreviewSampler
from tgen.search.vocabulary import BLOCK, Vocabulary
from tgen.sources.spec import WorldSpec

_LIKELY_BOUNDS = PreviewBounds(
    within=4, ground=(-CANOPY, CANOPY), height=(-CANOPY, CANOPY + TALLEST_TREE)
)


class Plan:
    """A condition that has been checked against a profile and a post-processor."""

    def __init__(
        self, world: WorldSpec, where: str, sort: str | None, *, exact: bool, estimate: bool
    ) -> None:
        if exact and estimate:
            raise InputError("A search is either exact or an estimate. Ask for one of them.")
        if estimate and world.post:
            raise InputError(
                f"An estimate comes from the preview, which knows nothing of {world.post_name}. "
                "Search raw terrain, or ask for no estimate."
            )
        self.profile, self.post = profile, post = world.profile, world.post
        self._known = Vocabulary.of(profile, post)
        self.condition = read_condition(where, self._known, sort)
        self.clauses = clauses_of(self.condition)
        self._guesses = estimate and profile.preview is not None
        self._bounds = profile.preview.bounds if profile.preview and not (exact or post) else None

        measures = self.condition.measures
        counts = [m for m in measures if m.kind == "count"]
        of_columns = [m for m in measures if m.kind != "count"]
        self._guessed = [m for m in of_columns if self._guesses and not m.in_chunks]
        self.taken = [m for m in counts if m.in_chunks]
        """Those that are taken from every column, or from the chunks' entities."""
        self.taken += [m for m in of_columns if m not in self._guessed]
        # Where entities have a landmark's name, they are what is counted, and it proves nothing.
        landmarks = (m for m in counts if m.subject in self._known.landmarks)
        self._counted = [m for m in landmarks if self._guesses or not m.in_chunks]
        sampled = (m for m in of_columns if m.kind != "blocks")
        self._sampled = [m for m in sampled if self._guesses or self._is_bounded(m)]

    def sampler(self, most_samples: int, *, of_seeds: bool = False) -> PreviewSampler:
        """An estimate takes at most so many samples along a chunk's side."""
        size, condition, counted = self.profile.chunk_size, self.condition, self._counted
        if self._bounds and not self._guesses:
            samples, bounds = size // self._bounds.step(size), self._bounds
        else:
            samples = max((n for n in range(1, most_samples + 1) if size % n == 0), default=1)
            bounds = None
        # A seed's distances begin with its landmarks anyway, and a second task would boot it twice.
        if self.clauses and (counted or self._sampled or not of_seeds):
            condition = Condition(joined("or", [each.outline for each in self.clauses]))
            anchors = (name for each in self.clauses for name in each.anchors)
            counted = list(dict.fromkeys(counted + [a.count for a in anchors if not a.in_chunks]))
        return PreviewSampler(
            condition, counted, self._sampled, samples, bounds, self._known.has_plants
        )

    @cached_property
    def measurer(self) -> Measurer:
        of_preview = self._known.layers.keys() - self._known.chunk_layers
        stages = [[m for m in self.taken if bool(m.layers & of_preview) == n] for n in (0, 1)]
        reading = self._reading(trusts_bounds=bool(self._sampled))
        return Measurer(self.condition, [*filter(None, stages)], frozenset(self.located), reading)

    @cached_property
    def method(self) -> Method:
        """For distances."""
        ends = list(dict.fromkeys(end for d in self._distances for end in (d.start, d.end)))
        bounds = _LIKELY_BOUNDS if self._guesses else self._bounds
        if bounds and not bounds.spares_work(self.profile.chunk_size):
            bounds = None
        layers = self.profile.preview.layers if self.profile.preview else {}
        near = {
            Column(name, category): ranges
            for name, layer in layers.items()
            for category, ranges in layer.near.items()
            if bounds and not self._guesses and name not in self._known.chunk_layers
        }
        return Method(self._reading(trusts_bounds=bool(bounds)), bounds, near, self._guesses, ends)

    @cached_property
    def estimated(self) -> list[Figure]:
        """Those whose figures come from a few samples, or may have passed over nearer land."""
        method = self.method
        rough = {end for end in method.ends if method.step(end) > 1 or method.is_bounded(end)}
        distances = (d for d in self._distances if self._guesses and rough & {d.start, d.end})
        return [*self._guessed, *distances]

    @cached_property
    def located(self) -> list[Measure]:
        """Those that ask for something to be there, with things before land."""
        order = self.condition.order
        signs = [(figure, sign) for figure, sign, _ in thresholds(self.condition.test)]
        if order and isinstance(order.score, Measure):
            signs.append((order.score, ">" if order.descending else "<"))
        wanted = (
            figure
            for figure, sign in signs
            if isinstance(figure, Measure) and figure.kind != "mean"
            if sign[0] != (">" if figure.kind == "min" else "<")
        )
        return sorted(dict.fromkeys(wanted), key=lambda measure: measure.kind != "count")

    @property
    def hint(self) -> str | None:
        if not any(BLOCK in measure.layers for measure in self.condition.measures):
            return None
        return f"{BLOCK} is only the top of each column. blocks(NAME) counts at any depth."

    def cost(self, hit: Hit) -> float:
        """A sorted search's hits go from the lowest up."""
        order = self.condition.order
        assert order
        if hit.score is None:
            is_far = isinstance(order.score, Distance) and order.score.text in hit.beyond
            return -math.inf if is_far and order.descending else math.inf
        return -hit.score if order.descending else hit.score

    @property
    def _distances(self) -> list[Distance]:
        return distances_of(*self.condition.figures)

    def _reading(self, *, trusts_bounds: bool) -> Reading:
        post = self.post.fingerprint if self.post else None
        checks_bounds = trusts_bounds and not self._guesses
        return Reading(self.profile.chunk_size, self._known.chunk_layers, checks_bounds, post)

    def _is_bounded(self, measure: Measure) -> bool:
        if not self._bounds or not self._bounds.spares_work(self.profile.chunk_size):
            return False
        return bool(measure.layers & self._bounds.by_layer.keys())
