"""The `mountains` post-processor: drainage, the network from coarse to fine, and new paint."""

LAYERS = {"flow": (0.0, 255.0), "wear": (0.0, 40.0), "deposit": (0.0, 8.0)}
"""The layers that it adds, of a byte a column, each with the range that its colours span."""
