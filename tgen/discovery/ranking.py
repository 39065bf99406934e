"""Ranking functions by how likely they are to make terrain or levels.

Each function has evidence of two kinds: words, and a use of randomness. Both flow up the call
graph, shared among the callers. A generator collects both, and little other code.
"""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tgen.discovery import randomness
from tgen.discovery.program import Program
from tgen.discovery.words import terms_in

Scores = NDArray[np.float64]

_DEPTH, _DECAY = 5, 0.7
_NOISE_WEIGHT = 3.0
_FEW_CALLEES = 12
_MOST_TEXTS_SHOWN = 3


@dataclass(frozen=True)
class Candidate:
    function: int
    score: float
    reasons: list[str]


class Ranking:
    """`symbols` lets exported names count as texts."""

    def __init__(self, program: Program, *, symbols: bool = True) -> None:
        self._program, self._starts = program, program.starts.tolist()
        self._symbols = program.module.names if symbols else {}
        self._sources = randomness.sources(program)
        index = {function: number for number, function in enumerate(self._starts)}
        edges = [(index[f], index[g]) for f in self._starts for g in program.callees[f]]
        self._callers, self._callees = np.array(edges, int).reshape(-1, 2).T
        # Whoever lists many functions registers them, and does not run them.
        self._strengths = np.array(
            [
                1 if g in program.called[f] else 1 / len(program.pointed_to[f]) ** 0.5
                for f in self._starts
                for g in program.callees[f]
            ]
        )

    def best(self, count: int) -> list[Candidate]:
        order = np.argsort(-self.scores, kind="stable")[:count].tolist()
        chosen = ((self._starts[each], float(self.scores[each])) for each in order)
        return [Candidate(at, score, self.reasons(at)) for at, score in chosen if score > 0]

    @cached_property
    def scores(self) -> Scores:
        spans, starts = self._program.spans, self._starts
        own_words = np.array([self._words(each) for each in starts])
        own_random = np.array([self._randomness(each) for each in starts])
        size = np.array([sum(map(len, spans[each])) for each in starts], float)
        words = self._from_callees(own_words) + self._from_callers(own_words)
        random = self._from_callees(own_random, sharing=0.5)
        evidence = ((words + 0.5) * (random + 0.1)) ** 0.75
        scores: Scores = evidence / (self._from_callees(size) + 2000) ** 0.4
        return np.where(words + random > 0, 100 * scores, 0)

    def _from_callees(self, own: Scores, sharing: float = 1) -> Scores:
        callers = np.bincount(self._callees, minlength=len(own))[self._callees]
        shares = _DECAY * self._strengths / callers**sharing
        total = passed = own
        for _ in range(_DEPTH):
            passed = _sums(self._callers, shares * passed[self._callees], len(own))
            total = total + passed
        return total

    def _from_callers(self, own: Scores) -> Scores:
        """A binding or a command has the name, and the work is done by what it alone calls."""
        fans = np.bincount(self._callers, minlength=len(own))[self._callers]
        callers = np.bincount(self._callees, minlength=len(own))[self._callees]
        shares = _DECAY * (fans <= _FEW_CALLEES) / callers
        return _sums(self._callees, shares * own[self._callers], len(own))

    def _names(self, function: int) -> list[str]:
        """What it is called. A method that classes share says little of any of them."""
        classes = sorted({name for name, _ in self._program.methods.get(function, ())})
        symbol = [self._symbols[function]] if function in self._symbols else []
        return [
            *symbol,
            *sorted(self._program.labels.get(function, ())),
            *classes * (len(classes) == 1),
        ]

    @cached_property
    def _users(self) -> Counter[str]:
        """How many functions' texts have each term."""
        texts = self._program.texts
        return Counter(term for f in self._starts for term in _terms(texts[f]))

    def _words(self, function: int) -> float:
        texts = self._program.texts[function]
        weight = sum(w / self._users[term] ** 0.25 for term, w in _terms(texts).items())
        share = sum(1 for text in texts if terms_in(text)) / (len(texts) or 1)
        return float(weight * math.sqrt(share) + sum(_terms(self._names(function)).values()) / 2)

    def _drawn_from(self, function: int) -> set[randomness.Source]:
        used = (function, *self._program.callees[function])
        return {self._sources[each] for each in used if each in self._sources}

    def _randomness(self, function: int) -> float:
        kinds = {each.is_noise for each in self._drawn_from(function)}
        return (False in kinds) + _NOISE_WEIGHT * (True in kinds)

    def reasons(self, function: int) -> list[str]:
        program = self._program
        reasons = [f"is named {name!r}" for name in self._names(function) if terms_in(name)]
        reasons += _quoted("has the text", program.texts[function])
        reasons += [f"uses {each.name}" for each in sorted(self._drawn_from(function))]
        below, level = set[int](), {function}
        for _ in range(3):
            level = {g for f in level for g in program.callees[f] if len(program.callers[g]) <= 8}
            below |= level - {function}
        if users := sum(1 for each in below if self._drawn_from(each)):
            reasons.append(f"reaches noise or random numbers in {users} of the functions below it")
        for how, near in (("reaches", below), ("is called near", program.callers[function])):
            texts = (
                text for each in sorted(near) for text in (*program.texts[each], *self._names(each))
            )
            reasons += _quoted(f"{how} the text", [*texts])[: 1 + (len(reasons) < 3)]
        return reasons or ["is far above noise, random numbers or such texts in the call graph"]


def _sums(groups: NDArray[np.int64], values: Scores, count: int) -> Scores:
    return np.bincount(groups, values, count).astype(float)


def _terms(texts: list[str]) -> dict[str, float]:
    return {term: weight for text in texts for term, weight in terms_in(text).items()}


def _quoted(start: str, texts: list[str]) -> list[str]:
    best = sorted(dict.fromkeys(filter(terms_in, texts)), key=lambda t: -max(terms_in(t).values()))
    return [f"{start} {text[:60]!r}" for text in best[:_MOST_TEXTS_SHOWN]]
