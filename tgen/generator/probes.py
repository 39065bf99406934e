"""A few chunks that stand for a world, when two dumps are compared."""

import hashlib
from collections.abc import Callable

from tgen.profile.profile import Profile
from tgen.terrain.chunk import Chunk

_OFFSETS = ((0, 0), (1, 0), (-3, 5), (41, -17), (-150, -220))


def probed_places(profile: Profile) -> list[tuple[int, int]]:
    """Near the world's home and far from it."""
    (x0, y0, x1, y1), (x, y) = profile.bounds, profile.home
    columns, rows = x1 - x0 + 1, y1 - y0 + 1
    return sorted({(x0 + (x + i - x0) % columns, y0 + (y + j - y0) % rows) for i, j in _OFFSETS})


def probe(profile: Profile, make: Callable[[int, int], Chunk]) -> str:
    """A digest of the chunks at those places."""
    digest = hashlib.sha256()
    for place in probed_places(profile):
        chunk = make(*place)
        layers = (each.values for each in chunk.layers.values())
        for array in (*chunk.arrays, *layers):
            digest.update(b"" if array is None else array.tobytes())
        digest.update(
            repr([(e.group, e.position, dict(e.fields)) for e in chunk.entities]).encode()
        )
    return digest.hexdigest()
