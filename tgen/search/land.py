"""What a search reads at one chunk's place: its columns, its blocks and its entities."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tgen.emulator import GuestFault
from tgen.formats import tgc
from tgen.generator import Generator
from tgen.generator.verify.preview_bounds import check_heights
from tgen.search.measures import BLOCKS, NAMED, Column, Measure, Node, Point, evaluate
from tgen.search.ranges import Range
from tgen.search.vocabulary import BLOCK, TILE, plain_name
from tgen.terrain import Chunk
from tgen.terrain.blocks import is_water, spread
from tgen.terrain.entities import UNITS_PER_BLOCK, Entity, Position
from tgen.terrain.layers import Layer
from tgen.terrain.level import Level
from tgen.terrain.palette import Role
from tgen.terrain.preview import Preview
from tgen.terrain.rings import Coordinates
from tgen.terrain.surface import surface_of
from tgen.terrain.voxel_chunk import VoxelChunk

_NOWHERE = (np.nan, np.nan)


class Reading(NamedTuple):
    """How one search reads all its land."""

    size: int
    chunk_layers: frozenset[str]
    """The others are the preview's."""
    checks_bounds: bool
    """Whether the search relies on the profile's bounds, so that each chunk must keep them."""
    post: str | None
    """The post-processor's fingerprint."""


class Land:
    """The chunk and the preview are each made only if something needs it.

    `processed` is the chunk as .tgc, in a post-processed world.
    """

    def __init__(
        self,
        generator: Callable[[], Generator],
        place: Coordinates,
        reading: Reading,
        processed: bytes | None,
    ) -> None:
        self._generator, self._place, self._reading = generator, place, reading
        self._corner = place[0] * reading.size, place[1] * reading.size
        self._processed = processed
        self._columns: dict[Column, Range] = {}

    def measure(self, measure: Measure) -> float:
        if isinstance(measure.subject, str):
            return len(_positions(self._chunk, measure.subject))
        return float(measure.of_chunks(self.values(measure.subject).ravel()))

    def values(self, node: Node) -> NDArray[Any]:
        """[y, x]."""
        values: NDArray[Any] = evaluate(node, self._column).low
        return values

    def things(self, name: str) -> list[Point]:
        """The blocks at which such entities stand."""
        inside = filter(self._chunk.covers, _positions(self._chunk, name))
        return [(x // UNITS_PER_BLOCK, y // UNITS_PER_BLOCK) for x, y, _ in inside]

    def locate(self, measure: Measure) -> tuple[float, float]:
        """The block that best shows what was measured, or NaNs."""
        if isinstance(measure.subject, str):
            return next(iter(self.things(measure.subject)), _NOWHERE)
        values = self.values(measure.subject)
        best = (np.fmin if measure.kind == "min" else np.fmax).reduce(values, axis=None)
        rows, columns = np.nonzero(values == best)
        if not len(rows) or (measure.kind in ("share", "blocks") and not best):
            return _NOWHERE
        middle = np.argmin((rows - rows.mean()) ** 2 + (columns - columns.mean()) ** 2)
        return self._corner[0] + int(columns[middle]), self._corner[1] + int(rows[middle])

    def _column(self, column: Column) -> Range:
        if column not in self._columns:
            if column.layer == BLOCKS:
                values = _blocks_by_column(self._chunk, str(column.category))
            else:
                values = read_column(self._layer(column.layer), column)
            self._columns[column] = Range.exactly(values)
        return self._columns[column]

    def _layer(self, name: str) -> Layer:
        if name not in self._reading.chunk_layers:
            return self._preview.layers[name]
        if name in self._chunk.layers:
            return Layer(self._chunk.layer(name), self._chunk.layers[name].categories)
        if isinstance(level := self._chunk, Level):
            is_tile = name == TILE
            return Layer(level.tiles, level.palette) if is_tile else Layer(level.solid.view("u1"))
        if name == "water_depth":
            return Layer(surface_of(self._chunk).water_depth)
        if name == BLOCK:
            return Layer(surface_of(self._chunk).ids, self._chunk.palette)
        return Layer(self._chunk.layer(name))

    @cached_property
    def _chunk(self) -> Chunk:
        if self._reading.post:
            if self._processed is None:
                raise NeedsChunkError(self._place)
            return tgc.decode(self._processed)
        chunk = self._generator().chunk(*self._place)
        if self._reading.checks_bounds:
            with suppress(GuestFault):  # A preview that fails has ruled nothing out.
                check_heights(self._generator(), chunk)
        return chunk

    @cached_property
    def _preview(self) -> Preview:
        return self._generator().preview(*self._corner, 1, self._reading.size)


class NeedsChunkError(Exception):
    """One worker cannot post-process a chunk, so it asks the loop for it."""

    def __init__(self, place: Coordinates) -> None:
        self.place = place


def read_column(layer: Layer, column: Column) -> NDArray[Any]:
    if column.category is None:
        return layer.values
    kinds = layer.categories.kinds if layer.categories else ()
    return _is_among(layer.values, [kind.id for kind in kinds if kind.name == column.category])


def _is_among(values: NDArray[Any], ids: list[int]) -> NDArray[np.bool_]:
    found: NDArray[np.bool_] = values == ids[0] if len(ids) == 1 else np.isin(values, ids)
    return found


def _positions(chunk: Chunk, thing: str) -> list[Position]:
    if thing in chunk.fixed_groups:
        return [each.position for each in chunk.fixed_groups[thing]]
    group, _, text = thing.partition(NAMED)
    return [
        entity.position
        for entity in chunk.entities
        if thing == entity.group
        or (group == entity.group and text in _names_of(entity))
        or any(key.endswith("_name") and name == thing for key, name in entity.fields.items())
        if chunk.covers(entity.position)  # A chunk may list those of its whole region.
    ]


def _names_of(entity: Entity) -> list[str]:
    """The guest's own, and those that the profile gives to its numbers."""
    texts = (each for key, each in entity.fields.items() if key == "name" or key.endswith("_name"))
    return [plain_name(each) for each in texts if isinstance(each, str)]


def _blocks_by_column(chunk: Chunk, name: str) -> NDArray[np.int64]:
    """[y, x]. The sea counts as the palette's first water, though no chunk stores it."""
    ids = [kind.id for kind in chunk.palette.kinds if kind.name == name]
    if isinstance(chunk, Level):
        return _is_among(chunk.tiles, ids).astype(np.int64)
    water = chunk.palette.first(Role.WATER)
    sea = chunk.sea_level if water and water.name == name else None
    if isinstance(chunk, VoxelChunk):
        counts = _is_among(chunk.voxels, ids).sum(axis=0)
    else:
        chosen = _is_among(chunk.ids, ids)
        if sea is not None:
            z = spread(chunk.bottom.ravel(), chunk.count.ravel())
            is_air = chunk.roles == np.uint8(Role.AIR)
            chosen |= is_air & is_water(chunk.blocks[:, 3], z, chunk.palette, sea)
        before = np.concatenate(([0], np.cumsum(chosen)))
        counts = before[chunk.start + chunk.count] - before[chunk.start]
    if sea is not None:
        counts += np.maximum(sea + 1 - chunk.bottom - chunk.count, 0)
    return np.asarray(counts, np.int64)
