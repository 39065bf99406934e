"""The layers that a heightmap's chunks have beside their blocks."""

ELEVATION = "elevation"
"""The height of the ground with its fraction of a block. It is NaN past the file's edge."""
MASK = "mask"
"""1 where post-processors must leave the land alone."""
