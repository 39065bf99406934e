"""The Chunk value."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgen import limits
from tgen.cubeworld.groups import FixedGroups
from tgen.cubeworld.walls import without_walls
from tgen.errors import InputError, LimitError
from tgen.terrain.blocks import CLASSIC, SEA_LEVEL, TYPE_MASK, BlockType, is_solid, roles_of
from tgen.terrain.entities import UNITS_PER_BLOCK, Entity, Position
from tgen.terrain.layers import BUILT_IN_LAYERS, HEIGHT_LAYERS, Layer, find_layer, is_plain_name
from tgen.terrain.palette import Palette, Role

# A .tgc file names a type by its place here, so new ones go at the end.
VALUE_TYPES = tuple(np.dtype(name) for name in ("u1", "<i2", "<u2", "<i4", "<f4", "<f8"))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Chunk(FixedGroups):
    """A square of `size` × `size` columns of blocks. z is up, and arrays are indexed [y, x].

    Column [j, i] stands at world block (x * size + i, y * size + j). Below a column's stored
    blocks is solid rock; above them is air, or water where z <= `sea_level`.
    """

    x: int
    y: int
    bottom: NDArray[np.int32]
    """[y, x]: z of each column's first stored block."""
    count: NDArray[np.int32]
    """[y, x]: how many blocks each column stores."""
    blocks: NDArray[np.uint8]
    """[n, 4]: R, G, B, type and flags; column after column, x fastest, bottom up."""
    values: NDArray[Any] | None = None
    """[y, x]: a grid layout's own numbers, bit for bit."""
    entities: tuple[Entity, ...] = ()
    """Those of the groups that the profile declares."""
    layers: Mapping[str, Layer] = field(default_factory=dict)
    palette: Palette = CLASSIC
    """The name and role of each of `ids`."""
    sea_level: int | None = SEA_LEVEL
    """z of the sea's highest water, or None in a world with no sea."""
    voxels: NDArray[Any] | None = field(default=None, init=False)
    """[z, y, x]: a voxel layout's own ids, bit for bit. See `VoxelChunk`."""

    def __post_init__(self) -> None:
        self._check_arrays()
        self._check_limits()
        self._check_names()

    @property
    def size(self) -> int:
        return len(self.bottom)

    @cached_property
    def start(self) -> NDArray[np.int64]:
        """[y, x]: the index in `blocks` of each column's first block."""
        return np.cumsum(self.count, dtype=np.int64).reshape(self.count.shape) - self.count

    @cached_property
    def height(self) -> NDArray[np.int32]:
        """[y, x]: z just above the highest solid block."""
        return self.height_of(is_solid(self.blocks[:, 3], self.palette))

    @cached_property
    def ground(self) -> NDArray[np.int32]:
        """[y, x]: z just above the highest block of ground, so without plants and buildings."""
        roles = self.roles
        ground = self.height_of(roles == np.uint8(Role.GROUND))
        if not (built := roles == np.uint8(Role.BUILDING)).any():
            return ground
        is_rock = self.ids.take(self.start + (ground - self.bottom - 1)) == BlockType.ROCK
        roofed = self.height_of(built) > ground
        is_floored = roles.take(self.start + (ground - self.bottom), mode="clip") == Role.PLANT
        return without_walls(ground, roofed, is_rock & (ground > self.bottom), is_floored)

    def layer(self, name: str) -> NDArray[Any]:
        """[y, x]: each column's number in "height", "ground" or one of `layers`."""
        if name in HEIGHT_LAYERS:
            return self.height if name == "height" else self.ground
        return find_layer(self.layers, name).by_column(self.size)

    @cached_property
    def ids(self) -> NDArray[Any]:
        """[n]: each stored block's id in the palette."""
        return self.blocks[:, 3] & np.uint8(TYPE_MASK)

    @property
    def words(self) -> NDArray[np.uint32]:
        """[n]: each of `blocks` as one number, with R in its lowest byte."""
        return np.ascontiguousarray(self.blocks).view("<u4").ravel()

    @property
    def roles(self) -> NDArray[np.uint8]:
        """[n]: each stored block's `Role`. Air that the sea floods still counts as air here."""
        return roles_of(self.blocks[:, 3], self.type_palette)

    @property
    def type_palette(self) -> Palette:
        """The palette of the types in `blocks`."""
        return self.palette

    @property
    def arrays(self) -> tuple[NDArray[Any] | None, ...]:
        """All of its terrain, to compare or to hash."""
        return self.bottom, self.count, self.blocks, self.values

    @property
    def is_classic(self) -> bool:
        """Whether it is plain columns with the default palette and sea, and has no layers."""
        usual = self.palette == CLASSIC and self.sea_level == SEA_LEVEL
        return usual and self.voxels is None and not self.layers

    def height_of(self, chosen: NDArray[np.bool_]) -> NDArray[np.int32]:
        """[y, x]: z just above each column's highest block in `chosen` [n], else its bottom."""
        end = self.start + self.count
        # Most columns end in a chosen block, so only the others are searched.
        others = ~np.concatenate(([True], chosen))[end]
        run_ends = np.concatenate(([0], np.flatnonzero(chosen[:-1] > chosen[1:]) + 1))
        end[others] = run_ends[np.searchsorted(run_ends, end[others], side="right") - 1]
        height: NDArray[np.int32] = (self.bottom + np.maximum(end - self.start, 0)).astype("i4")
        return height

    def covers(self, position: Position) -> bool:
        """Whether an entity's position lies over or under one of the columns."""
        side = self.size * UNITS_PER_BLOCK
        return (position[0] // side, position[1] // side) == (self.x, self.y)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Chunk) and self._content() == other._content()

    def __repr__(self) -> str:
        blocks, _ = self._extent()
        return f"<Chunk ({self.x}, {self.y}), {self.size}×{self.size}, {blocks} blocks>"

    def _check_arrays(self) -> None:
        square = (self.size, self.size)
        if not self.size or any(
            array.shape != square or array.dtype != np.int32 for array in (self.bottom, self.count)
        ):
            raise InputError("A chunk's bottom and count must be square int32 arrays of one size")
        if self.blocks.dtype != np.uint8 or self.blocks.shape[1:] != (4,):
            raise InputError("A chunk's blocks must be a uint8 array of shape [n, 4]")
        if self.count.min() < 0 or self.count.sum(dtype=np.int64) != len(self.blocks):
            raise InputError("A chunk's counts must be 0 or more, and add up to its blocks")
        if self.values is not None and (
            self.values.shape != square or self.values.dtype not in VALUE_TYPES
        ):
            names = ", ".join(dtype.name for dtype in VALUE_TYPES)
            raise InputError(f"A chunk's values must have its shape, and be one of {names}")

    def _check_limits(self) -> None:
        groups = Counter(entity.group for entity in self.entities)
        entities = max(*map(len, self.fixed_groups.values()), *groups.values())
        blocks, reach = self._extent()
        for amount, limit, what in (
            (self.size, limits.CHUNK_SIDE, "columns a side"),
            (blocks, limits.CHUNK_BLOCKS, "blocks"),
            (entities, limits.CHUNK_ENTITIES, "entities of one kind"),
            (reach, limits.BLOCK_Z, "blocks between z = 0 and a column's bottom"),
            (abs(self.sea_level or 0), limits.BLOCK_Z, "blocks between z = 0 and its sea"),
            (len(self.layers), limits.CHUNK_LAYERS, "layers"),
            (len(groups), limits.ENTITY_GROUPS, "groups of entities"),
        ):
            if amount > limit:
                raise LimitError(
                    f"Chunk ({self.x}, {self.y}) has {amount:,} {what}, and the limit is {limit:,}"
                )

    def _check_names(self) -> None:
        for name, layer in self.layers.items():
            if not is_plain_name(name) or name in BUILT_IN_LAYERS:
                raise InputError(f"A chunk's layer cannot be called {name[:60]!r}")
            rows, columns = layer.values.shape
            if rows != columns or self.size % rows:
                raise InputError(f"The layer {name} must be a square that divides the chunk's size")
        for name in {entity.group for entity in self.entities}:
            if not is_plain_name(name) or name in self.fixed_groups:
                raise InputError(f"A chunk's group of entities cannot be called {name[:60]!r}")

    def _extent(self) -> tuple[int, int]:
        """How many blocks it holds, and how far from z = 0 its columns stand."""
        return len(self.blocks), max(-int(self.bottom.min()), int(self.bottom.max()))

    def _terrain(self) -> tuple[NDArray[Any] | None, ...]:
        return self.arrays

    def _content(self) -> tuple[object, ...]:
        # Bytes and text rather than numbers, so that a NaN equals itself.
        layers = sorted(self.layers.items())
        arrays = (*self._terrain(), *(layer.values for _, layer in layers))
        return (
            (self.x, self.y, self.sea_level, self.palette),
            [None if a is None else (a.dtype, a.shape, a.tobytes()) for a in arrays],
            [(name, layer.categories, layer.range) for name, layer in layers],
            repr((self.fixed_groups, self.entities)),
        )
