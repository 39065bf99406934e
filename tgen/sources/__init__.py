"""A source gives one world's chunks, and sources wrap each other. `Backend.source` joins them."""
