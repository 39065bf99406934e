"""The order in which `mountains` takes a large area.

An area gives its chunks ring by ring. Past a radius of some 10,000 columns, the shared work of one
ring overflows the caches, and nearly every chunk would repeat all of it.
"""

from collections.abc import Iterator
from contextlib import suppress

from tgen.errors import OutsideWorldError
from tgen.terrain.areas import Area, Listed
from tgen.terrain.rings import Coordinates, outwards

SIDE = 8192
"""Columns along a district. All the shared work of one fits the caches."""


def by_districts(area: Area, chunk_size: int) -> Iterator[Coordinates]:
    """Each chunk once: first the district round the area's centre, then the others outwards."""
    if isinstance(area, Listed):  # Its bounds may hold millions of empty districts.
        yield from area
        return
    across = SIDE // chunk_size
    left, top = (each - across // 2 for each in next(iter(area)))
    x0, y0, x1, y1 = area.bounds
    i0, j0, i1, j1 = (each // across for each in (x0 - left, y0 - top, x1 - left, y1 - top))
    for i, j in outwards((i0, j0, i1, j1), (0, 0)):
        x, y = left + i * across, top + j * across
        with suppress(OutsideWorldError):  # a corner that a circle misses
            yield from area.clipped((x, y, x + across - 1, y + across - 1))
