"""How each built-in profile's game is started. A profile itself never names a command."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from tgen.capture.games import luanti, nethack, openttd


class Game(NamedTuple):
    command: Callable[[Path, int, Mapping[str, object]], list[str]]
    """Given an empty folder, the seed and the options. The game must stay on loopback."""
    facts: Callable[[Path], dict[str, Any]] = lambda _: {}
    """What the game has left in that folder for the dump's record."""
    matters: Callable[[str], bool] = lambda _: True
    """Whether a file that the game read, by its path, is part of the world's key."""


GAMES: dict[str, Game] = {
    "luanti": Game(luanti.command, matters=luanti.matters),
    "nethack": Game(nethack.command, matters=nethack.matters),
    "openttd": Game(openttd.command),
}
