"""What a generator's numbers stand for: the kinds of its blocks, or the categories of a layer."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgen.errors import InputError
from tgen.terrain.block_colours import colour_by_name

Colour = tuple[int, int, int]

_TABLE_IDS = 1 << 16
"""Ids below this are looked up directly, and any others by a search."""


class Role(IntEnum):
    """What a block is to pictures, exports and erosion. The last three are solid."""

    AIR = 0
    WATER = 1
    GROUND = 2
    PLANT = 3
    BUILDING = 4


@dataclass(frozen=True, slots=True)
class Kind:
    """One entry of a palette."""

    id: int
    name: str
    colour: Colour | None = None
    """None where each block has its own, or none was chosen."""
    role: Role = Role.GROUND
    foliage: bool = False
    """Of a plant: it hangs from a trunk, and holds nothing up."""


@dataclass(frozen=True)
class Palette:
    """Kinds, in order of id. An id that is not listed is ground, in a colour of its own."""

    kinds: tuple[Kind, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "kinds", tuple(sorted(self.kinds, key=lambda kind: kind.id)))
        if len(self._by_id) != len(self.kinds):
            raise InputError("A palette must list each id once")

    def __getitem__(self, number: int) -> Kind:
        return self._by_id.get(number) or Kind(number, f"type {number}")

    def __contains__(self, number: int) -> bool:
        return number in self._by_id

    def first(self, role: Role) -> Kind | None:
        return next((kind for kind in self.kinds if kind.role == role), None)

    def roles(self, ids: NDArray[Any]) -> NDArray[np.uint8]:
        """Each id's `Role`."""
        roles: NDArray[np.uint8] = self._roles.take(self._places(ids))
        return roles

    def colours(self, ids: NDArray[Any]) -> NDArray[np.uint8]:
        """[..., 3]: each id's R, G and B."""
        chosen = self._colours.take(self._places(ids))
        own = chosen == 0
        if own.any():
            chosen[own] = _own_colours(ids[own])
        return chosen.view(np.uint8).reshape(*ids.shape, 4)[..., :3]

    def with_colours(self, ids: list[int]) -> "Palette":
        """Just these kinds, listed or not, each with the colour that it is drawn in."""
        colours = self.colours(np.array(ids, np.int64)).tolist()
        pairs = zip(ids, colours, strict=True)
        return Palette(tuple(replace(self[each], colour=(r, g, b)) for each, (r, g, b) in pairs))

    @cached_property
    def coloured(self) -> "Palette":
        """As voxels are drawn: a kind with no colour has that of its name, if there is one.

        Chunks store the palette as it was given, so that their bytes do not depend on this.
        """
        return Palette(tuple(map(_with_colour, self.kinds)))

    def _places(self, ids: NDArray[Any]) -> NDArray[Any]:
        """Where each id stands in `kinds`, or one past the end."""
        if ids.size and ids.min() >= 0 and ids.max() < _TABLE_IDS:
            places: NDArray[Any] = self._place_table.take(ids)
            return places
        return self._search(ids)

    def _search(self, ids: NDArray[Any]) -> NDArray[Any]:
        listed = np.array([*self._by_id, np.iinfo(np.int64).max])
        places = np.searchsorted(listed, ids)
        return np.where(listed[places] == ids, places, len(self.kinds))

    @cached_property
    def _by_id(self) -> dict[int, Kind]:
        return {kind.id: kind for kind in self.kinds}

    @cached_property
    def _place_table(self) -> NDArray[Any]:
        return self._search(np.arange(_TABLE_IDS)).astype(np.min_scalar_type(len(self.kinds)))

    @cached_property
    def _roles(self) -> NDArray[np.uint8]:
        return np.array([*(kind.role for kind in self.kinds), Role.GROUND], np.uint8)

    @cached_property
    def _colours(self) -> NDArray[np.uint32]:
        """As the bytes R, G, B, 1; or 0 for none."""
        rows = [(*kind.colour, 1) if kind.colour else (0, 0, 0, 0) for kind in self.kinds]
        return np.array([*rows, (0, 0, 0, 0)], np.uint8).view(np.uint32).ravel()

    def __reduce__(self) -> tuple[type["Palette"], tuple[tuple[Kind, ...]]]:
        return Palette, (self.kinds,)  # without the tables


def _with_colour(kind: Kind) -> Kind:
    if kind.colour or kind.role == Role.AIR or not (named := colour_by_name(kind.name)):
        return kind
    red, green, blue = bytes.fromhex(named[1:])
    return replace(kind, colour=(red, green, blue))


def _own_colours(ids: NDArray[Any]) -> NDArray[np.uint32]:
    """Middle tones from a hash. docs/formats.md states it, so that clients can draw the same."""
    mixed = (ids.astype(np.uint32) + np.uint32(1)) * np.uint32(0x9E3779B1)
    colours: NDArray[np.uint32] = (mixed >> 8 & np.uint32(0x7F7F7F)) + np.uint32(0x505050)
    return colours
