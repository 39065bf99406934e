"""Networks, training, inference, and applying a height change to chunks."""
