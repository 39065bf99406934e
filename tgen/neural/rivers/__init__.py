"""The `rivers` post-processor: `mountains`, with water."""

from typing import NamedTuple


class Climate(NamedTuple):
    water: float = 1
    """Times the usual rain."""
    snow: int | None = None
    """z of the snow line. None learns it from the raw land."""
