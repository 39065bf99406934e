"""Stand-ins for whole libraries, which a profile asks for under `[shims]`."""
