"""Run a game's own terrain generator, and get its chunks.

with tgen.World(profile="demo", seed=26879) as world:
    chunk = world.chunk(32803, 32803)
"""

import importlib
from typing import TYPE_CHECKING

from tgen.errors import InputError, LimitError, MissingExtraError, OutsideWorldError, TgenError

if TYPE_CHECKING:
    from tgen.emulator import GuestFault
    from tgen.terrain import Chunk
    from tgen.world import World

__all__ = [
    "Chunk",
    "GuestFault",
    "InputError",
    "LimitError",
    "MissingExtraError",
    "OutsideWorldError",
    "TgenError",
    "World",
]

# Imported on first use: `tgen --help` answers at once, and tgen.neural needs no emulator.
_HOMES = {"Chunk": "tgen.terrain", "GuestFault": "tgen.emulator", "World": "tgen.world"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'tgen' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
