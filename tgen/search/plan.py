"""Where each of a condition's measures comes from, and what may rule a candidate out early."""

from functools import cached_property

from tgen.errors import InputError
from tgen.generator import Profile
from tgen.search.conditions import read_condition
from tgen.search.evaluator import Measurer
from tgen.search.measures import Measure
from tgen.search.sampling import PreviewSampler
from tgen.search.vocabulary import Vocabulary


class Plan:
    """A condition that has been checked against a profile."""

    def __init__(self, profile: Profile, where: str, *, exact: bool, estimate: bool) -> None:
        if exact and estimate:
            raise InputError("A search is either exact or an estimate. Ask for one of them.")
        self.profile, self._known = profile, Vocabulary.of(profile)
        self.condition = read_condition(where, self._known)
        self._guesses = estimate and profile.preview is not None
        self._bounds = profile.preview.bounds if profile.preview and not exact else None

        measures = self.condition.measures
        counts = [m for m in measures if m.kind == "count"]
        of_columns = [m for m in measures if m.kind != "count"]
        self.estimated = [m for m in of_columns if self._guesses and not m.in_chunks]
        """Those whose figures come from a few samples."""
        self.taken = [m for m in counts if m.in_chunks]
        """Those that are taken from every column, or from the chunks' entities."""
        self.taken += [m for m in of_columns if m not in self.estimated]
        # Where entities have a landmark's name, they are what is counted, and it proves nothing.
        landmarks = (m for m in counts if m.subject in self._known.landmarks)
        self._counted = [m for m in landmarks if self._guesses or not m.in_chunks]
        self._sampled = [m for m in of_columns if self._guesses or self._is_bounded(m)]

    def sampler(self, most_samples: int) -> PreviewSampler:
        """An estimate takes at most so many samples along a chunk's side."""
        size = self.profile.chunk_size
        if self._bounds and not self._guesses:
            samples, bounds = size // self._bounds.step(size), self._bounds
        else:
            samples = max((n for n in range(1, most_samples + 1) if size % n == 0), default=1)
            bounds = None
        return PreviewSampler(
            self.condition, self._counted, self._sampled, samples, bounds, self._known.has_plants
        )

    @cached_property
    def measurer(self) -> Measurer:
        of_preview = self._known.layers.keys() - self._known.chunk_layers
        stages = [[m for m in self.taken if bool(m.layers & of_preview) == n] for n in (0, 1)]
        trusts_bounds = bool(self._sampled) and not self._guesses
        return Measurer(self.condition, [each for each in stages if each], trusts_bounds)

    def _is_bounded(self, measure: Measure) -> bool:
        if not self._bounds or not self._bounds.spares_work(self.profile.chunk_size):
            return False
        return bool(measure.layers & self._bounds.by_layer.keys())
