"""What a search says of a seed or a place."""

from dataclasses import dataclass, field
from typing import NamedTuple

from tgen.emulator import FaultKind, GuestFault


@dataclass(frozen=True)
class Hit:
    """A seed, or a chunk of one seed's world, that meets the condition."""

    seed: int
    x: int | None
    y: int | None
    """None in a search for seeds."""
    measures: dict[str, float | None]
    """By their text in the condition. None for one that is no finite number. Of
    distances joined by `or`, only those that made it a hit."""
    confirmed: bool
    """Whether all of them are true figures, so that it surely meets the condition."""
    estimated: tuple[str, ...] = ()
    """The text of each that is an estimate. Only a search with `estimate` has any."""
    at: dict[str, tuple[int, int]] = field(default_factory=dict)
    """The block where each thing is: by a landmark's or entity's name, or by the text of a
    distance's test of columns or of a measure. The chief one comes first."""
    beyond: dict[str, float] = field(default_factory=dict)
    """For each distance that is None because nothing is near: how far the search looked."""
    score: float | None = None
    """What a sorted search goes by."""


@dataclass(frozen=True)
class Miss:
    """A seed or a chunk that could not be judged, because the guest failed on it."""

    seed: int
    x: int | None
    y: int | None
    fault: GuestFault


class Step(NamedTuple):
    """A search's progress, with what it found at the last seed or place, if anything."""

    reached: int
    """How many seeds or places have been tried now."""
    outcome: Hit | Miss | None = None


def miss_of(seed: int, x: int | None, y: int | None, fault: GuestFault) -> Miss | None:
    """Among seeds, one that has no such world is simply no hit."""
    is_absent = x is None and fault.kind == FaultKind.NO_SUCH_WORLD
    return None if is_absent else Miss(seed, x, y, fault)
