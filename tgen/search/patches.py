"""Squares of chunks that are previewed at once."""

from collections import defaultdict
from collections.abc import Iterable

from tgen.terrain.rings import Coordinates

PATCH = 16
"""Chunks along a side."""


def by_patch(places: Iterable[Coordinates]) -> dict[Coordinates, list[Coordinates]]:
    patches = defaultdict(list)
    for x, y in places:
        patches[x // PATCH, y // PATCH].append((x, y))
    return patches
