"""Choosing a game's block for each of ours: by a given table, by name, or by role and colour."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgen.errors import InputError
from tgen.formats.game_blocks import is_a_block_of, spelt_in_full
from tgen.terrain.blocks import DRY_AIR, ROCK_COLOUR, TYPE_MASK, BlockType, spread
from tgen.terrain.chunk import Chunk
from tgen.terrain.palette import Kind, Palette, Role

Numbers = NDArray[np.uint16]

AIR = 0
"""The number of the game's air."""
_FILL = Kind(-(1 << 32), "rock", ROCK_COLOUR)
_SEA = Kind(-(1 << 32) - 1, "water", (38, 118, 184), Role.WATER)
_EYE = np.array([3, 4, 2])
"""How much a difference in red, green and blue counts."""


@cache
def game_data(game: str) -> dict[str, Any]:
    """That game's file beside this one."""
    return tomllib.loads(files(__package__).joinpath(f"{game}.toml").read_text("utf-8"))


class Catalogue:
    """The blocks that tgen knows in one game."""

    def __init__(self, game: str) -> None:
        data = game_data(game)
        self.states = {state.partition("[")[0]: state for state in data["colours"]}
        self.colours = {
            name: tuple(bytes.fromhex(data["colours"][state][1:]))
            for name, state in self.states.items()
        }
        self._roles: dict[str, list[str]] = data["roles"]
        self._names = {_plain(name.rpartition(":")[2]): [name] for name in self.states}
        self._names |= data["names"]

    def candidates(self, kind: Kind) -> Sequence[str]:
        """A name counts only if it agrees with the role: a plant called "water" is solid."""
        usual = self._roles["foliage" if kind.foliage else kind.role.name.lower()]
        name, liquids = _plain(kind.name.rpartition(":")[2]), self._roles["water"]
        for key in (name, *reversed(name.split())):
            named = self._names.get(key, ())
            if kind.role == Role.WATER or kind.foliage:
                fitting = [each for each in named if each in usual]
            else:
                fitting = [each for each in named if each not in liquids]
            if fitting:
                return fitting
        return usual


class Chooser:
    """Numbers the game's blocks as they are first needed. `tables` are by our names or ids."""

    def __init__(self, game: str, palette: Palette, *tables: Mapping[str, str]) -> None:
        self._game, self._catalogue, self._palette = game, Catalogue(game), palette
        self._tables = [{_plain(key): block for key, block in each.items()} for each in tables]
        self._check_tables()
        self.blocks = [spelt_in_full(game, "air")]
        """By number."""
        self.rock = self._one(_FILL)
        self.sea = self._one(palette.first(Role.WATER) or _SEA)

    def number(self, block: str) -> int:
        block = self._catalogue.states.get(block.removeprefix("minecraft:"), block)
        block = spelt_in_full(self._game, block)
        if block not in self.blocks:
            self.blocks.append(block)
        return self.blocks.index(block)

    def numbers(self, chunk: Chunk) -> Numbers:
        """[n]: one for each of the chunk's stored blocks."""
        is_box = chunk.voxels is not None
        keys = chunk.ids if is_box else chunk.words
        # Neighbours are mostly alike, so only the start of each run is sorted.
        starts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]][: len(keys)])
        distinct, places = np.unique(keys[starts], return_inverse=True)
        if is_box:
            ids, colours = distinct, chunk.palette.coloured.colours(distinct)
        else:
            parts = distinct.view(np.uint8).reshape(-1, 4)
            ids, colours = parts[:, 3] & TYPE_MASK, parts[:, :3]
        chosen = np.zeros(len(ids), np.uint16)
        for each in np.unique(ids).tolist():
            chosen[ids == each] = self._nearest(self._palette[each], colours[ids == each])
        numbers = chosen[places].repeat(np.diff(starts, append=len(keys)))
        if not is_box and chunk.sea_level is not None:
            depths = np.clip(chunk.sea_level + 1 - chunk.bottom, 0, chunk.count)
            sunk = spread(chunk.start.ravel(), depths.ravel())
            is_wet = chunk.blocks[sunk, 3] & (TYPE_MASK | DRY_AIR) == BlockType.AIR
            numbers[sunk[is_wet]] = self.sea
        return numbers

    def _one(self, kind: Kind) -> int:
        return int(self._nearest(kind, np.array([kind.colour or _SEA.colour]))[0])

    def _nearest(self, kind: Kind, colours: NDArray[np.integer]) -> Numbers:
        keys = str(kind.id), _plain(kind.name)
        given = next((table[key] for table in self._tables for key in keys if key in table), None)
        if not given and kind.role != Role.AIR and is_a_block_of(self._game, kind.name):
            given = kind.name
        if given or kind.role == Role.AIR:
            return np.full(len(colours), self.number(given) if given else AIR, np.uint16)
        names = self._catalogue.candidates(kind)
        if kind.role == Role.WATER and kind.colour is None:
            names = names[:1]  # its colour means nothing
        theirs = np.array([self._catalogue.colours[name] for name in names], np.int32)
        nearest = ((colours[:, None] - theirs) ** 2 @ _EYE).argmin(axis=1)
        used, places = np.unique(nearest, return_inverse=True)
        return np.array([self.number(names[each]) for each in used], np.uint16)[places]

    def _check_tables(self) -> None:
        known = dict.fromkeys(_plain(kind.name) for kind in (*self._palette.kinds, _FILL, _SEA))
        for key in chain(*self._tables):
            if key not in known and not re.fullmatch("(type )?(0|-?[1-9][0-9]*)", key):
                raise InputError(
                    f"export.{self._game} has the key '{key[:60]}', and the world has no such "
                    f"block. Use an id, or one of {', '.join([*known][:40])}."
                )


def _plain(name: str) -> str:
    return " ".join(name.lower().replace("_", " ").split())
