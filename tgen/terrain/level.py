"""A level: a flat map of tiles, which is the one chunk of its world."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from tgen import limits
from tgen.errors import InputError, LimitError
from tgen.terrain.entities import UNITS_PER_BLOCK, Entity, Position
from tgen.terrain.layers import BUILT_IN_LAYERS, is_plain_name
from tgen.terrain.palette import Palette, Role
from tgen.terrain.voxel_chunk import ID_TYPES, WithoutGivenColumns

TILES, TILE_SET = "tiles", "tileset"
LEVEL_LAYERS = (*BUILT_IN_LAYERS, TILES, TILE_SET, "tile", "solid")
"""Names that a level's own layers cannot have."""


def not_for_levels(what: str) -> InputError:
    return InputError(
        f"A level is one flat map of tiles, so it has no {what}. "
        "Ask for chunk (0, 0) as .json, .npz, .png, .tmj or .tgc."
    )


def check_sides(columns: int, rows: int) -> None:
    if min(columns, rows) < 1:
        raise InputError(f"The size is {columns:,} × {rows:,} tiles. Each side must be 1 or more.")
    if max(columns, rows) > limits.LEVEL_SIDE or columns * rows > limits.LEVEL_TILES:
        raise LimitError(
            f"The size is {columns:,} × {rows:,} tiles, and the limit is {limits.LEVEL_SIDE:,} a "
            f"side and {limits.LEVEL_TILES:,} in all."
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Level(WithoutGivenColumns):
    """`rows` × `columns` tiles, with (0, 0) in the north-west. Each layer has the same shape.

    A tile is one block to an entity's position. A level has no columns of blocks, so asking for
    them or for heights is an `InputError`.
    """

    tiles: NDArray[Any]
    """[y, x]: the guest's ids."""
    palette: Palette = field(default_factory=Palette)
    """A solid tile has the role of ground, and any other that of air."""
    origin: tuple[int, int] = (0, 0)
    """The game's own coordinates of tile (0, 0)."""
    groups: tuple[str, ...] = ()
    """Of entities: all that the profile declares, the empty ones too."""
    x: int = 0
    y: int = 0
    sea_level: None = field(default=None, init=False)

    @property
    def columns(self) -> int:
        return int(self.tiles.shape[1])

    @property
    def rows(self) -> int:
        return int(self.tiles.shape[0])

    @cached_property
    def solid(self) -> NDArray[np.bool_]:
        """[y, x]. A tile whose id the profile does not list is solid."""
        solid: NDArray[np.bool_] = self.palette.roles(self.tiles) != np.uint8(Role.AIR)
        return solid

    @cached_property
    def palette_in_use(self) -> Palette:
        """A kind with a colour for each id that occurs."""
        ids = np.unique(self.tiles)
        if len(ids) > limits.NAMED_BLOCKS:
            raise LimitError(
                f"The level has {len(ids):,} kinds of tile, and the limit is "
                f"{limits.NAMED_BLOCKS:,}. Pick out each tile's kind with the layout's bits."
            )
        return self.palette.with_colours(ids.tolist())

    def layer(self, name: str) -> NDArray[Any]:
        """[y, x]: "tiles", or one of `layers`."""
        if name == TILES:
            return self.tiles
        if name not in self.layers:
            known = ", ".join([TILES, *sorted(self.layers)])
            raise InputError(f"The level has no layer {name[:60]!r}. Use one of {known}.")
        return self.layers[name].values

    def covers(self, position: Position) -> bool:
        x, y = (each // UNITS_PER_BLOCK for each in position[:2])
        return 0 <= x < self.columns and 0 <= y < self.rows

    @property
    def arrays(self) -> tuple[NDArray[Any] | None, ...]:
        return (self.tiles,)

    @property
    def size(self) -> int:
        """The longer side."""
        return max(self.columns, self.rows)

    def _no_columns(self) -> NoReturn:
        raise not_for_levels("heights or blocks")

    bottom = count = blocks = property(_no_columns)

    def __repr__(self) -> str:
        return f"<Level, {self.columns}×{self.rows}, {len(self.entities)} entities>"

    def _check_arrays(self) -> None:
        if self.tiles.ndim != 2 or self.tiles.dtype not in ID_TYPES:
            raise InputError("A level's tiles must be rows of whole numbers of 8, 16 or 32 bits")
        if (self.x, self.y) != (0, 0) or any(self.fixed_groups.values()):
            raise InputError("A level is chunk (0, 0), and has only the entities that are declared")

    def _check_limits(self) -> None:
        check_sides(self.columns, self.rows)
        most = max(Counter(each.group for each in self.entities).values(), default=0)
        for amount, limit, what in (
            (most, limits.CHUNK_ENTITIES, "entities of one kind"),
            (len(self.layers), limits.CHUNK_LAYERS, "layers"),
            (len(self.groups), limits.ENTITY_GROUPS, "groups of entities"),
        ):
            if amount > limit:
                raise LimitError(f"The level has {amount:,} {what}, and the limit is {limit:,}")

    def _check_names(self) -> None:
        for name, layer in self.layers.items():
            if not is_plain_name(name) or name in LEVEL_LAYERS:
                raise InputError(f"A level's layer cannot be called {name[:60]!r}")
            if layer.values.shape != self.tiles.shape:
                raise InputError(f"The layer {name} must have the shape of the level's tiles")
        for name in {*self.groups, *(each.group for each in self.entities)}:
            if not is_plain_name(name) or name not in self.groups:
                raise InputError(f"{name[:60]!r} must be a plain name among the level's groups")

    def _content(self) -> tuple[object, ...]:
        return *super()._content(), self.origin, self.groups


def place_of(entity: Entity) -> tuple[float, float]:
    """In tiles, and whole where the guest's numbers are."""
    x, y = (
        each / UNITS_PER_BLOCK if each % UNITS_PER_BLOCK else each // UNITS_PER_BLOCK
        for each in entity.position[:2]
    )
    return x, y
