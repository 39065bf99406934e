"""Finding things in a guest by what they are, so that a profile survives a rebuild."""
