"""Exporting an area to one file, in memory that does not grow with the area."""

from tgen.terrain.export.choices import export_area
from tgen.terrain.export.source import Source

__all__ = ["Source", "export_area"]
