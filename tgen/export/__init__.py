"""Exporting an area to one file, in memory that does not grow with the area."""

from tgen.export.choices import export_area
from tgen.export.feed import Feed

__all__ = ["Feed", "export_area"]
