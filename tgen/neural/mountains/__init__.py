"""The `mountains` post-processor: drainage, the network from coarse to fine, and new paint."""
