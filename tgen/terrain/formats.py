"""The manual's name for `tgen.formats`: `from tgen.terrain import formats`."""

from tgen.formats import encode, load, save

__all__ = ["encode", "load", "save"]
