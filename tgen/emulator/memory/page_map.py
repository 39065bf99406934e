"""Which addresses of a process are free, reserved or committed.

This is bookkeeping alone. It knows no system, pointer width, page size or engine, and its callers
round addresses. A map never changes, so a snapshot keeps one as it is.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

_START, _END = attrgetter("start"), attrgetter("end")


class Span(NamedTuple):
    """Neighbouring pages of one allocation that are in the same state."""

    start: int
    end: int
    base: int
    """Where the allocation began when it was reserved."""
    first_protection: int
    """What it was reserved with."""
    protection: int | None = None
    """In the system's own numbers. None for pages that are reserved and not committed."""


@dataclass(frozen=True)
class PageMap:
    spans: tuple[Span, ...] = ()
    """In address order. Whatever lies between them is free."""

    def at(self, address: int) -> Span | None:
        return next(iter(self._touching(address, address + 1)), None)

    def within(self, start: int, end: int) -> list[Span]:
        """The spans, cut to this range."""
        touching = self._touching(start, end)
        return [s._replace(start=max(s.start, start), end=min(s.end, end)) for s in touching]

    def committed(self, start: int, end: int) -> list[Span]:
        return [span for span in self.within(start, end) if span.protection is not None]

    def free(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        return gaps(((span.start, span.end) for span in self._touching(start, end)), start, end)

    def allocation(self, address: int) -> tuple[int, int] | None:
        """The start and end of the allocation that holds this address."""
        if not (span := self.at(address)):
            return None
        first = last = bisect_right(self.spans, address, key=_END)
        while first and self.spans[first - 1].base == span.base:
            first -= 1
        while last + 1 < len(self.spans) and self.spans[last + 1].base == span.base:
            last += 1
        return self.spans[first].start, self.spans[last].end

    def reserve(self, start: int, end: int, protection: int) -> "PageMap":
        """A new allocation, in place of whatever was there."""
        return self._with(start, end, [Span(start, end, start, protection)])

    def commit(self, start: int, end: int, protection: int | None) -> "PageMap":
        """Also changes the protection of committed pages. Free ones stay free."""
        spans = [span._replace(protection=protection) for span in self.within(start, end)]
        return self._with(start, end, spans)

    def decommit(self, start: int, end: int) -> "PageMap":
        return self.commit(start, end, None)

    def release(self, start: int, end: int) -> "PageMap":
        return self._with(start, end, [])

    def _indexes(self, start: int, end: int) -> tuple[int, int]:
        return bisect_right(self.spans, start, key=_END), bisect_left(self.spans, end, key=_START)

    def _touching(self, start: int, end: int) -> tuple[Span, ...]:
        return self.spans[slice(*self._indexes(start, end))] if start < end else ()

    def _with(self, start: int, end: int, spans: list[Span]) -> "PageMap":
        if start >= end:
            return self
        first, last = self._indexes(start - 1, end + 1)  # with the neighbours, which may join
        near = self.spans[first:last]
        below = [span._replace(end=min(span.end, start)) for span in near if span.start < start]
        above = [span._replace(start=max(span.start, end)) for span in near if span.end > end]
        joined: list[Span] = []
        for span in (*below, *spans, *above):
            if joined and joined[-1].end == span.start and joined[-1][2:] == span[2:]:
                joined[-1] = joined[-1]._replace(end=span.end)
            else:
                joined.append(span)
        return PageMap((*self.spans[:first], *joined, *self.spans[last:]))


def gaps(taken: Iterable[tuple[int, int]], start: int, end: int) -> Iterator[tuple[int, int]]:
    """The parts of a range that none of the sorted ranges in `taken` covers."""
    for low, high in taken:
        if start < min(low, end):
            yield start, min(low, end)
        start = max(start, high)
    if start < end:
        yield start, end
