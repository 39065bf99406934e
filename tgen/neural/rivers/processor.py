"""The `rivers` post-processor: the steps of `mountains`, and a `Basin` between window and region.

A basin joins the four windows on its corners, and a region the four basins on its own. So regions
lie half a step aside from those of `mountains`, and need only 256 more raw columns on each side.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from tgen import limits
from tgen.neural.arrays import Maps, Work
from tgen.neural.ground import BUILDING, COVER, SHORE, Ground, Ints
from tgen.neural.model import Model
from tgen.neural.mountains import materials, survey, valleys
from tgen.neural.mountains.filters import crop, highest
from tgen.neural.mountains.materials import KEEP, PALE_ROCK, Bytes, Material
from tgen.neural.mountains.processor import (
    COLD_SIDE,
    SPACING,
    Mountains,
    Region,
    Shaping,
    Survey,
    Window,
    rules_of,
)
from tgen.neural.rivers import Climate, basins, channels
from tgen.neural.rivers.basins import DRY
from tgen.neural.rivers.blocks import fell, pour
from tgen.neural.rivers.noise import smooth_noise
from tgen.neural.steps import Need, Parts
from tgen.neural.tile_grid import Patch, TileGrid
from tgen.neural.voxels import reshape
from tgen.terrain.blocks import BlockType
from tgen.terrain.chunk import Chunk
from tgen.terrain.height_blocks import BELT_STARTS, blocks_by_height
from tgen.terrain.lattice import blocks_of

_UNSURE = 64
"""Columns along a basin's edge, where it does not know the way well enough to draw a river."""
_SPURS, _HARDNESS = {7: 14, 13: 36, 25: 30}, {9: 1.0, 15: 0.7}
"""For `smooth_noise`, in cells of 8 columns."""
_WHITE = (240, 243, 248)


@dataclass(frozen=True)
class Rivers(Mountains):
    climate: Climate = field(default_factory=Climate)
    size: tuple[int, int] | None = None
    """A heightmap's. Its rivers leave it there, though its last chunks go on."""

    name: ClassVar[str] = "rivers"
    cold_side: ClassVar[int] = COLD_SIDE + SPACING
    most_raw_chunks: ClassVar[int] = 2 * limits.MOUNTAINS_RAW_CHUNKS

    def apply(self, chunk: Chunk, parts: Parts, model: Model) -> Chunk:
        place, rules = (chunk.x, chunk.y), rules_of(self.chunks, parts)
        own, area, old = self.chunks.square(*place), rules.area(place), parts[place]
        results, ground = self.results(own, parts), old.ground
        change, shifts = results.over(area, "change").astype(np.int32), np.zeros(0, np.int32)
        depth, paint = results.over(own, "water"), results.over(own, "paint")
        snow = materials.from_palette(chunk, Material.SNOW, _WHITE)
        is_coloured_by_height = materials.is_coloured_by_height(chunk)
        if area != own:
            is_barren = holds_water = results.over(area, "is_wet_or_bank")
            if snow:
                was = self.chunks.stitch(area, lambda each: parts[each].material)
                is_snow = results.over(area, "paint") == Material.SNOW
                is_barren = is_barren | (is_snow & (was != Material.SNOW))
            least = np.where(holds_water, change, rules.masks(area).least)
            change, shifts, felled = rules.with_felling(place, change, least, is_barren)
            stems, level = ground.stems, np.where(depth > 0, ground.height + change + depth, DRY)
            felled |= stems.low + shifts <= level[stems.y, stems.x]  # low boughs
            (chunk, ground), shifts = fell(chunk, ground, felled), shifts[~felled]

        height, chunk = ground.height + change, reshape(chunk, ground, change, shifts)
        if is_coloured_by_height:
            chunk = self._recoloured(chunk, height, paint, results.over(own, "harshness"), depth)
        else:
            # Rock may lie bare for a reason that the slope does not tell, as at a cave's mouth.
            paint[(paint == Material.SOIL) & (old.material == Material.ROCK)] = KEEP
            paint = materials.only_what_differs(paint, old._replace(ground=ground))
            chunk = results.repaint(chunk, height, paint, snow)
        return results.with_layers(pour(chunk, height, depth), change)

    def _recoloured(
        self, chunk: Chunk, height: Ints, paint: Bytes, harshness: NDArray[Any], depth: NDArray[Any]
    ) -> Chunk:
        chunk = materials.recolour(
            chunk, self.as_high_as(height, chunk.sea_level), paint, harshness
        )
        sand = blocks_by_height(np.full((1, 1), 1, np.int32), sea=0)[0, 0]
        chunk.blocks[depth.ravel() > 0] = sand
        return chunk

    def as_high_as(self, height: Ints, sea_level: int | None) -> Ints:
        """Stretched, so that the belt of snow starts at its line."""
        if self.climate.snow is None:
            return height
        grass, snow = (BELT_STARTS[k] + (sea_level or 0) for k in (BlockType.GRASS, BlockType.SNOW))
        stretched = (
            (height - grass) * (snow - PALE_ROCK - grass) // max(self.climate.snow - grass, 1)
        )
        return np.where(height > grass, grass + stretched, height)

    def regions(self, square: Patch) -> Sequence[Region]:
        x, y, side = square
        xs, ys = (
            range((at + self.shift) // self.region, (at + side - 1 + self.shift) // self.region + 1)
            for at in (x, y)
        )
        return [RiverRegion(self, i, j) for j in ys for i in xs]

    def basins(self, square: Patch) -> list["Basin"]:
        """Those that see some of `square`, and whose own part lies in the world."""
        places = self.chunks.recut(self.basin_side).places(square.grown(self.basin_rim))
        return [Basin(self, *place) for place in places]

    def window(self, x: int, y: int) -> Window:
        return RiverWindow(self, x, y)

    def survey(self, x: int, y: int) -> Survey:
        return RiverSurvey(self.chunks, x, y)

    def is_outside(self, square: Patch) -> NDArray[np.bool_]:
        """[y, x]: the cells that lie past the world's edge."""
        x0, y0, x1, y1 = blocks_of(self.chunks.bounds, self.chunks.size)
        x1, y1 = (self.size[0] - 1, self.size[1] - 1) if self.size else (x1, y1)
        x, y = (start + np.arange(0, square.side, survey.CELL) for start in square[:2])
        return ((y + survey.CELL <= y0) | (y > y1))[:, None] | (x + survey.CELL <= x0) | (x > x1)

    # A heightmap's raw land costs little, so its basins see further, and hold larger lakes.

    @property
    def basin_side(self) -> int:
        return 2 * SPACING if self.is_heightmap else SPACING

    @property
    def basin_rim(self) -> int:
        return 320 if self.is_heightmap else 192

    @property
    def shift(self) -> int:
        return 0 if self.is_heightmap else SPACING // 2


@dataclass(frozen=True)
class RiverSurvey(Survey):
    def gather(self, parts: Parts) -> Maps:
        columns = _limits(self.chunks, self.square, parts)
        cells = {name: survey.in_cells(each, np.maximum) for name, each in columns.items()}
        cells |= {name: cells[name].astype(np.float32) for name in ("deepest", "shore")}
        return super().gather(parts) | cells


@dataclass(frozen=True)
class RiverWindow(Window):
    def gather(self, parts: Parts) -> Maps:
        cells = self.middle(valleys.SEEN).in_cells(2 * survey.CELL)
        spurs, hardness = smooth_noise(cells, _SPURS), smooth_noise(cells, _HARDNESS)
        return super().gather(parts) | {"spurs": spurs, "hardness": hardness}


@dataclass(frozen=True)
class Basin(Shaping):
    mountains: Rivers

    @property
    def kind(self) -> object:
        return type(self), self.mountains.climate.water

    @property
    def own(self) -> Patch:
        return self.mountains.chunks.recut(self.mountains.basin_side).square(self.x, self.y)

    @property
    def seen(self) -> Patch:
        return self.own.grown(self.mountains.basin_rim)

    def needs(self) -> Sequence[Need]:
        return [*self.mountains.windows(self.seen), *self._surveys(self.seen)]

    def gather(self, parts: Parts) -> Maps:
        names = ["height", "sand", "is_wet", "is_built", "deepest", "shore"]
        return {
            **self._surveyed(self.seen, parts, names, survey.CELL),
            **self._blended(self.seen, parts, ["change", "hilly", "flow"]),
            "is_outside": self.mountains.is_outside(self.seen),
            "sway": smooth_noise(self.seen.in_cells(survey.CELL), {3: 0.12, 7: 0.25, 17: 0.25}),
        }

    def infer(self, model: Model, batch: Sequence[Maps]) -> list[Maps]:
        return model.compute(partial(basins.basins, self.mountains.climate.water), batch)


def joined_basins(square: Patch, given: Sequence[tuple[Basin, Maps]]) -> Maps:
    """In cells. Each takes the highest levels, and the way of the basin that knows most of it."""
    cells = square.in_cells(survey.CELL)
    level, lake = np.full((2, cells.side, cells.side), DRY, np.int32)
    flow, weight = np.zeros((2, cells.side, cells.side), np.float32)
    way = np.zeros(level.shape, np.uint8)
    for basin, maps in given:
        seen = basin.seen.in_cells(survey.CELL)
        here, there = seen.within(cells), cells.within(seen)
        np.maximum(level[here], maps["level"][there], out=level[here])
        np.maximum(lake[here], maps["lake"][there], out=lake[here])
        inward = (np.minimum(*[np.arange(seen.side)[::by] for by in (1, -1)]) + 0.5) * survey.CELL
        trust = ((inward - _UNSURE) / (basin.mountains.basin_rim - _UNSURE)).clip(0, 1)
        trust = np.outer(trust[there[0]], trust[there[1]]).astype(np.float32)
        np.maximum(flow[here], maps["flow"][there] * trust, out=flow[here])
        is_better = (maps["way"][there] > 0) & (trust > weight[here])
        np.copyto(way[here], maps["way"][there], where=is_better)
        np.copyto(weight[here], trust, where=is_better)
    return {"level": level, "lake": lake, "way": way, "flow": flow}


@dataclass(frozen=True)
class RiverRegion(Region):
    mountains: Rivers

    more: ClassVar[int] = channels.MORE

    @property
    def kind(self) -> object:
        return type(self), self.mountains.strength, self.mountains.climate, self.mountains.shift

    @property
    def square(self) -> Patch:
        side, shift = self.mountains.region, self.mountains.shift
        return Patch(self.x * side - shift, self.y * side - shift, side)

    def needs(self) -> Sequence[Need]:
        return [*self._basins, *super().needs()]

    def gather(self, parts: Parts) -> Maps:
        near = self.square.grown(channels.LIMITS_MARGIN)
        limits = _limits(self.mountains.chunks, near.grown(3), parts)
        water = joined_basins(self.wide, [(basin, parts[basin]) for basin in self._basins])
        is_sink = self._surveyed(self.wide, parts, ["is_wet"], survey.CELL)["is_wet"]
        reaches = {"deepest": 2, "shore": 1, "is_built": 3, "is_wet": 0}
        return {
            **super().gather(parts),
            **water,
            "is_sink": is_sink | self.mountains.is_outside(self.wide),
            **{name: crop(highest(limits[name], by), near.side) for name, by in reaches.items()},
        }

    @property
    def work(self) -> Work:
        rivers, (corner, _, side) = self.mountains, self.square
        centre = (corner + side // 2) % SPACING
        return partial(channels.channels, rivers.strength, rivers.climate, centre)

    @property
    def _basins(self) -> list[Basin]:
        # Further out only their rivers count, and those stop short of their edges by as much.
        return self.mountains.basins(self.wide.grown(-_UNSURE))


def _limits(chunks: TileGrid, square: Patch, parts: Parts) -> Maps:
    """For each column: how deep a bed may lie, the level of water that is there, and what it is."""

    def stitched(pick: Callable[[Ground], NDArray[Any]]) -> NDArray[Any]:
        return chunks.stitch(square, lambda place: pick(parts[place].ground))

    def deepest(ground: Ground) -> Ints:
        heights = np.full_like(ground.height, ground.deepest)
        heights.ravel()[ground.cave_columns] = ground.cave_tops + COVER
        return heights

    def freedom_of(ground: Ground) -> Bytes:
        freedom = ground.freedom.copy()
        freedom.ravel()[ground.dry_pits] = BUILDING  # No river may end in one.
        return freedom

    freedom, dry_land = stitched(freedom_of), parts[chunks.places(square)[0]].ground.dry_land
    return {
        "deepest": stitched(deepest),
        "shore": np.where(freedom == SHORE, stitched(lambda g: g.floor), np.int32(dry_land)),
        "is_wet": freedom == SHORE,
        "is_built": freedom == BUILDING,
    }
