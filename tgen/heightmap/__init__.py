"""A file of heights in place of a guest. `load_heightmap` gives a profile that stands for it."""

from tgen.heightmap.generator import open_generator
from tgen.heightmap.profile import HeightmapProfile, extent_of, load_heightmap

__all__ = ["HeightmapProfile", "extent_of", "load_heightmap", "open_generator"]
