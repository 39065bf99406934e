"""An area as a game's blocks, in cubes of 16 that lie on the game's own grid."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tgen.errors import LimitError
from tgen.export.feed import Feed, scratch_beside
from tgen.export.games.blocks import AIR, Chooser, Numbers
from tgen.export.spool import Spool
from tgen.terrain.areas import Area
from tgen.terrain.blocks import spread
from tgen.terrain.lattice import Window, blocks_of, overlap
from tgen.terrain.layers import Layer
from tgen.terrain.rings import Coordinates
from tgen.terrain.spawn_point import SpawnPoint, dry_spot
from tgen.terrain.surface import surface_of

CUBE = 16
TILE = 256
"""Columns a side that are worked on at once, whatever the size of a chunk."""
BIOME_LAYER = "biome"


class Game(NamedTuple):
    name: str
    lowest: int
    highest: int
    """The y of its lowest and its highest block."""
    sea: int
    """The y of its own sea's highest water."""
    reach: int
    """Blocks from its origin to the edge of its world."""


@dataclass(frozen=True)
class GameOptions:
    """What the user may ask of a game's export."""

    tables: Sequence[Mapping[str, str]] = ()
    """The game's block for some of ours, by name or id. The first table that has it decides."""
    shift: int | None = None
    """The game's y for z = 0."""
    clip: bool = False
    origin: Coordinates | None = None
    """The block that becomes the game's 0, 0."""


class Columns(NamedTuple):
    """Maps are [y, x]. As in a `Chunk`, a column stores blocks from `bottom` up to `end`."""

    bottom: NDArray[np.int32]
    end: NDArray[np.int32]
    start: NDArray[np.int64]
    numbers: Numbers
    biomes: Layer | None
    """With a value for each column."""


class GameTile:
    """TILE × TILE columns from block (x, y) on. Those outside the area are air."""

    def __init__(self, x: int, y: int, volume: "Volume") -> None:
        self.x, self.y, self._volume = x, y, volume
        self.inside = np.zeros((TILE, TILE), np.bool_)
        self.bottom, self._end, self._start = np.zeros((3, TILE, TILE), np.int32)
        self.biomes: list[tuple[Window, Layer]] = []
        """The part of the tile that each chunk covers, and its biomes there, if it has any."""
        parts: list[Numbers] = []
        size, taken = volume.chunk_size, 0
        for place in product(_spanned(x, TILE, size), _spanned(y, TILE, size)):
            if place in volume.area:
                columns = volume.columns(place)
                left, top = place[0] * size - x, place[1] * size - y
                here, its = overlap((TILE, TILE), left, top, (size, size))
                self.inside[here] = True
                self.bottom[here], self._end[here] = columns.bottom[its], columns.end[its]
                self._start[here] = columns.start[its] + taken
                if layer := columns.biomes:
                    self.biomes.append((here, replace(layer, values=layer.values[its])))
                parts.append(columns.numbers)
                taken += len(columns.numbers)
        self._numbers = parts[0] if len(parts) == 1 else np.concatenate(parts)
        self.top = int(self._end[self.inside].max())
        """z from which all is air."""
        if volume.sea_level is not None:
            self.top = max(self.top, volume.sea_level + 1)

    def slab(self, z: int) -> Numbers:
        """[y, x, z]: the CUBE levels from this z up."""
        chooser, sea_level = self._volume.chooser, self._volume.sea_level
        levels = np.arange(CUBE, dtype=np.uint8)
        open_air = np.full(CUBE, AIR, np.uint16)
        open_air[: 0 if sea_level is None else max(sea_level + 1 - z, 0)] = chooser.sea
        low, high = (np.clip(each - z, 0, CUBE) for each in (self.bottom, self._end))

        # A column with no stored block here is one of a few kinds, by how much of it is rock.
        kinds = np.where(levels < np.arange(CUBE + 2)[:, None], np.uint16(chooser.rock), open_air)
        kinds[-1] = AIR
        slab: Numbers = kinds.take(np.where(self.inside, low, -1), axis=0)
        stored = np.flatnonzero(high > low)
        low, lengths = low.ravel()[stored], (high - low).ravel()[stored]
        first = (self._start - self.bottom).ravel()[stored] + z + low
        slab.ravel()[spread(stored * CUBE + low, lengths)] = self._numbers[spread(first, lengths)]
        return slab


class Volume:
    """Reads the whole area at once, since where it goes depends on all of it."""

    def __init__(
        self, feed: Feed, area: Area, spool: Spool, game: Game, options: GameOptions
    ) -> None:
        self.area, self.chunk_size, self._feed, self._spool = area, feed.chunk_size, feed, spool
        self._game, self._options = game, options
        self.columns = lru_cache(maxsize=2)(self._convert)
        self.dry_spot: SpawnPoint | None = None
        for chunk in feed.read(area):
            level = chunk.height + surface_of(chunk).water_depth
            lowest, highest = int(chunk.bottom.min()), int(level.max()) - 1
            if not spool.places:
                self.chooser = Chooser(game.name.lower(), chunk.palette, *options.tables)
                self.sea_level, self.lowest, self.highest = chunk.sea_level, lowest, highest
                middle = chunk.size // 2
                x, y = (each * chunk.size + middle for each in (chunk.x, chunk.y))
                self._middle = SpawnPoint(x, y, int(level[middle, middle]))
            self.lowest, self.highest = min(self.lowest, lowest), max(self.highest, highest)
            self.dry_spot = self.dry_spot or dry_spot(chunk)
            spool.put(chunk)
        self.highest = max(self.highest, self.lowest)

    @property
    def shifts_that_fit(self) -> range:
        return range(self._game.lowest - self.lowest, self._game.highest - self.highest + 1)

    def shift(self) -> int:
        """The game's y for z = 0. Unless told otherwise, the sea is at the game's own level."""
        game, shift, fitting = self._game, self._options.shift, self.shifts_that_fit
        if shift is None:
            shift = 0 if self.sea_level is None else game.sea - self.sea_level
        if shift in fitting:
            return shift
        low, high = self.lowest + shift, self.highest + shift
        overlaps = low <= game.highest and high >= game.lowest
        if self._options.clip and overlaps:
            return shift
        if fitting:
            remedy = f"Move it with --shift {min(max(shift, fitting[0]), fitting[-1])}"
            remedy += ", or cut off the rest with --clip." if overlaps else "."
        else:
            remedy = "Cut off the rest with --clip, and choose the part with --shift: "
            remedy += f"{fitting.stop - 1} keeps the top, and {fitting.start} the bottom."
        raise LimitError(
            f"The terrain runs from z = {self.lowest:,} to {self.highest:,}, which would be y = "
            f"{low:,} to {high:,}, and the limit in {game.name} is {game.lowest:,} to "
            f"{game.highest:,}. {remedy}"
        )

    def spawn_point(self, shift: int) -> SpawnPoint:
        if self.dry_spot is None:
            self._feed.say("The area has no dry land, so the player starts in its middle.")
        x, y, z = self.dry_spot or self._middle
        feet = min(max(z + shift, self._game.lowest + 1), self._game.highest + 1)  # if clipped
        return SpawnPoint(x, y, feet - shift)

    def tiles(self, origin: Coordinates = (0, 0), stage: str = "Writing") -> Iterator[GameTile]:
        """On a grid that has a corner at `origin`."""
        size, (x0, y0) = self.chunk_size, origin
        places = dict.fromkeys(
            place
            for x, y in self._spool.places
            for place in product(
                _spanned(x * size - x0, size, TILE), _spanned(y * size - y0, size, TILE)
            )
        )
        for x, y in self._feed.track(stage, places, len(places), self.area.count):
            yield GameTile(x0 + x * TILE, y0 + y * TILE, self)

    def _convert(self, place: Coordinates) -> Columns:
        (chunk,) = self._spool.get([place])
        end = chunk.bottom + chunk.count
        if biomes := chunk.layers.get(BIOME_LAYER):
            biomes = replace(biomes, values=biomes.by_column(chunk.size))
        return Columns(chunk.bottom, end, chunk.start, self.chooser.numbers(chunk), biomes)


@contextmanager
def read_volume(
    feed: Feed, area: Area, beside: Path, game: Game, options: GameOptions
) -> Iterator[Volume]:
    with scratch_beside(beside) as scratch:
        yield Volume(feed, area, Spool(scratch), game, options)


def origin_for(game: Game, area: Area, chunk_size: int, given: Coordinates | None) -> Coordinates:
    """Unless it is given, (0, 0), or the area's middle if the area is too far from there."""
    x0, y0, x1, y1 = blocks_of(area.bounds, chunk_size)
    x, y = given or (0, 0)
    farthest = max(x - x0, y - y0, x1 - x, y1 - y)
    if farthest < game.reach:
        return x, y
    if max(x1 - x0, y1 - y0) >= (side := 2 * (game.reach - TILE)):
        raise LimitError(
            f"The area is {x1 - x0 + 1:,} × {y1 - y0 + 1:,} blocks, and the limit in {game.name} "
            f"is {side:,} a side. Export it in parts."
        )
    x, y = (x0 + x1 + 1) // 2 // TILE * TILE, (y0 + y1 + 1) // 2 // TILE * TILE
    if given:
        raise LimitError(
            f"The area reaches {farthest:,} blocks from the origin, and the limit in {game.name} "
            f"is {game.reach - 1:,}. --origin counts blocks, not chunks: use one near {x},{y}."
        )
    return x, y


def cubes_of(slab: Numbers) -> Iterator[tuple[int, int, Numbers | int]]:
    """Each cube's place in its tile, and its blocks [y, z, x], or its one block."""
    across = TILE // CUBE
    rows = slab.reshape(across, CUBE, across, CUBE * CUBE)
    lows, highs = (pick(pick(rows, axis=1), axis=2).tolist() for pick in (np.min, np.max))
    for j, i in product(range(across), repeat=2):
        if lows[j][i] == highs[j][i]:
            yield i, j, lows[j][i]
        else:
            yield i, j, rows[j, :, i].reshape(CUBE, CUBE, CUBE).transpose(0, 2, 1)


def _spanned(start: int, length: int, cell: int) -> range:
    return range(start // cell, (start + length - 1) // cell + 1)
