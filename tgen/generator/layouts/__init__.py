"""How a finished chunk lies in guest memory. `schema` has the keys, and `reader` follows them."""
