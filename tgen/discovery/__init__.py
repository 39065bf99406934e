"""Finding a game's generator, and what it writes, without symbols."""
