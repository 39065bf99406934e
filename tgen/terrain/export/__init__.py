"""Exporting an area to one file, in memory that does not grow with the area."""

from tgen.terrain.export.choices import export_area
from tgen.terrain.export.feed import Feed

__all__ = ["Feed", "export_area"]
