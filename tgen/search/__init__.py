"""Finding seeds and places that meet a condition. Start reading at `search.py`."""

from tgen.search.outcomes import Hit, Miss
from tgen.search.results import Search

__all__ = ["Hit", "Miss", "Search"]
