"""The grid guest as the HTTP tests and the fault script see it."""

from pathlib import Path

_FOLDER = Path(__file__).resolve().parent.parent / "guests" / "grid"
GRID = _FOLDER / "grid.toml"
HILLS = _FOLDER / "hills.toml"

NULL_WRITE, HANG, ABORT, SLOW, BAD_POINTER = range(65001, 65006)
"""The x of the chunks that misbehave."""
FAULTING_SEED = 666


def grid_values(x: int, y: int, seed: int = 26879) -> list[list[int]]:
    """What grid.c computes for its first chunk after `start`, worked out without any guest."""
    state, values = seed % 2**32, []
    for i in range(16 * 16):
        state = (state * 214013 + 2531011) % 2**32
        values.append((state >> 16) % 8 + (x * 7 + y * 13 + i) % 61)
    values[:4] = x % 256, x // 256, y % 256, y // 256
    return [values[row : row + 16] for row in range(0, 256, 16)]
