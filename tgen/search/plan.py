"""Which of a condition's measures come from the preview, and which from real chunks."""

from tgen.generator import Profile
from tgen.search.conditions import read_condition
from tgen.search.measures import Measure
from tgen.search.scout import Sift
from tgen.search.vocabulary import Vocabulary


class Plan:
    """A condition that has been checked against a profile."""

    def __init__(self, profile: Profile, where: str, exact: bool) -> None:
        self.profile, self._known = profile, Vocabulary.of(profile)
        self.condition = read_condition(where, self._known)
        measures = self.condition.measures
        self.taken = [m for m in measures if m.in_chunks or (exact and m.kind != "count")]
        """Those that are taken from every column. The preview settles the rest."""
        self.sifted = [m for m in measures if self._previews(m) and not (exact and m in self.taken)]
        """Those that the preview estimates first."""

    def sift(self, most_samples: int) -> Sift:
        """What estimates them from at most so many samples along a chunk's side."""
        size = self.profile.chunk_size
        samples = max((n for n in range(1, most_samples + 1) if size % n == 0), default=1)
        return Sift(self.sifted, samples, self._known.has_plants)

    def _previews(self, measure: Measure) -> bool:
        if measure.kind == "count":
            return measure.subject in self._known.landmarks
        return self.profile.preview is not None
