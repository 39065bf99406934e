"""The `mountains` post-processor, as steps that neighbouring chunks share.

1. A `Survey` shrinks 256 × 256 columns of raw land to cells of 4 columns.
2. A `Window` joins 16 surveys, and carves the large valleys in their middle.
3. A `Region` of 512 × 512 columns blends the four windows on its corners, and adds fine ridges.
4. `Mountains.apply` moves and repaints one chunk's blocks, as its regions say.

Each step lies on a grid of its own in world columns, whatever the size of a chunk.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from tgen import limits
from tgen.errors import LimitError
from tgen.neural import trees
from tgen.neural.arrays import Maps, Work
from tgen.neural.ground import Ground, Ints, with_elevation
from tgen.neural.model import Model
from tgen.neural.mountains import LAYERS, materials, ridges, survey, valleys
from tgen.neural.mountains.filters import noise
from tgen.neural.mountains.materials import KEEP, SWATCH_CELL, SWATCH_REACH, Bytes, Surface
from tgen.neural.rules import AMPLE_ROOM, MASK_REACH, Rules
from tgen.neural.steps import Need, Parts, Step
from tgen.neural.tile_grid import Patch, TileGrid
from tgen.neural.voxels import reshape
from tgen.terrain.chunk import Chunk
from tgen.terrain.layers import Layer
from tgen.terrain.rings import Coordinates

SPACING = 512
"""Columns from one window to the next."""
COLD_SIDE = SPACING + valleys.SEEN
"""Columns along the raw land that one region is made from."""
_SHORE_GIVE = 16.5
"""Blocks that the ground may move where the fade from water or a building ends."""


@dataclass(frozen=True)
class Mountains:
    chunks: TileGrid
    strength: float
    region: int = SPACING
    """Columns along a region. Any multiple of SPACING gives the same chunks."""
    is_heightmap: bool = False

    name: ClassVar[str] = "mountains"
    cold_side: ClassVar[int] = COLD_SIDE
    most_raw_chunks: ClassVar[int] = limits.MOUNTAINS_RAW_CHUNKS

    @property
    def read(self) -> Callable[[Chunk], Surface]:
        return materials.read_heightmap_surface if self.is_heightmap else materials.read_surface

    def __post_init__(self) -> None:
        x0, y0, x1, y1 = self.chunks.bounds
        across = -(-self.cold_side // self.chunks.size)
        needed = min(across, x1 - x0 + 1) * min(across, y1 - y0 + 1)
        if needed > self.most_raw_chunks:
            raise LimitError(
                f"With chunks of {self.chunks.size} columns a side, {self.name} would need "
                f"{needed:,} raw chunks for the first one, and the limit is "
                f"{self.most_raw_chunks:,}. Give the profile larger chunks, or use erode."
            )

    def needs(self, x: int, y: int) -> Sequence[Need]:
        own = self.chunks.square(x, y)
        return [*self.regions(own), *self.chunks.places(own.grown(trees.REACH + MASK_REACH))]

    def apply(self, chunk: Chunk, parts: Parts, model: Model) -> Chunk:
        place, rules = (chunk.x, chunk.y), rules_of(self.chunks, parts)
        own, area, ground = self.chunks.square(*place), rules.area(place), rules.ground_at(place)
        results = self.results(own, parts)
        change, shifts = results.over(area, "change").astype(np.int32), np.zeros(0, np.int32)
        if area != own:
            change, shifts = rules.with_trees(place, change, rules.masks(area).least, may_rise=True)
        height, paint = ground.height + change, results.over(own, "paint")
        is_coloured_by_height = materials.is_coloured_by_height(chunk)
        chunk = reshape(chunk, ground, change, shifts)
        if is_coloured_by_height:
            chunk = materials.recolour(chunk, height, paint, results.over(own, "harshness"))
        else:
            chunk = results.repaint(chunk, height, materials.only_what_differs(paint, parts[place]))
        return results.with_layers(chunk, change)

    def as_high_as(self, height: Ints, sea_level: int | None) -> Ints:
        """In a world that is coloured by height: the heights whose colours these take."""
        return height

    def results(self, own: Patch, parts: Parts) -> "Results":
        return Results(own, [(region.square, parts[region]) for region in self.regions(own)])

    def regions(self, square: Patch) -> Sequence["Region"]:
        return [Region(self, *place) for place in self.chunks.recut(self.region).places(square)]

    def windows(self, square: Patch) -> list["Window"]:
        """Those with results in `square`, row by row, but for any that sees none of the world."""
        reach = valleys.GIVEN // 2
        xs, ys = (
            range((start - reach) // SPACING + 1, (start + square.side + reach - 1) // SPACING + 1)
            for start in square[:2]
        )
        windows = (self.window(x, y) for y in ys for x in xs)
        return [window for window in windows if window.needs()]

    def window(self, x: int, y: int) -> "Window":
        return Window(self, x, y)

    def survey(self, x: int, y: int) -> "Survey":
        return Survey(self.chunks, x, y)


@dataclass(frozen=True)
class Results:
    """What the regions under one chunk gave, each with its square."""

    own: Patch
    regions: Sequence[tuple[Patch, Maps]]

    def over(self, square: Patch, name: str) -> NDArray[Any]:
        whole = np.empty((square.side, square.side), self.regions[0][1][name].dtype)
        for core, maps in self.regions:
            given = core.grown((len(maps[name]) - core.side) // 2)
            whole[given.within(square)] = maps[name][square.within(given)]
        return whole

    def repaint(self, chunk: Chunk, height: Ints, paint: Bytes, snow: int = 0) -> Chunk:
        """`snow` is the swatch for where the raw land nearby has none."""
        own = self.own
        for core, maps in self.regions:
            mine, cell_of = np.full_like(paint, KEEP), np.zeros(paint.shape, np.int32)
            mine[core.within(own)] = paint[core.within(own)]
            cell_of[core.within(own)] = _swatch_cells(core.side)[own.within(core)]
            swatches = maps["swatches"].copy()
            swatches[materials.Material.SNOW][swatches[materials.Material.SNOW] == 0] = snow
            chunk = materials.repaint(chunk, height, mine, swatches, cell_of)
        return chunk

    def with_layers(self, chunk: Chunk, change: Ints) -> Chunk:
        if "fine" in self.regions[0][1]:
            chunk = with_elevation(chunk, self.over(self.own, "fine"))
        deposit = self.over(self.own, "deposit")
        wear = (deposit - change).clip(0, 255).astype(np.uint8)
        values = {"flow": self.over(self.own, "flow"), "wear": wear, "deposit": deposit}
        layers = {name: Layer(values[name], range=ends) for name, ends in LAYERS.items()}
        return replace(chunk, layers={**chunk.layers, **layers})


@dataclass(frozen=True)
class Survey(Step):
    """It has no strength, so all strengths share it."""

    chunks: TileGrid
    x: int
    y: int

    uses_model = False

    def needs(self) -> Sequence[Need]:
        return self.chunks.places(self.square)

    def gather(self, parts: Parts) -> Maps:
        stitch = partial(self.chunks.stitch, self.square)
        step = materials.sample_step(self.chunks.size)
        sampled, rules = self.square.in_cells(step), rules_of(self.chunks, parts)
        first = parts[self.needs()[0]].ground
        return survey.survey(
            height=(rules.heights if first.fraction is None else rules.fine_heights)(self.square),
            floor=stitch(lambda place: parts[place].ground.floor),
            freedom=stitch(lambda place: parts[place].ground.freedom),
            material=stitch(lambda place: parts[place].material),
            top=self.chunks.in_cells(step).stitch(sampled, lambda place: parts[place].top),
            dry_land=first.dry_land,
        )

    @property
    def square(self) -> Patch:
        return self.chunks.recut(survey.SIDE).square(self.x, self.y)


@dataclass(frozen=True)
class Shaping(Step):
    """A step that works on surveys, or on the windows made from them."""

    mountains: Mountains
    x: int
    y: int

    @property
    def kind(self) -> object:
        return type(self), self.mountains.strength

    def _surveys(self, square: Patch) -> list[Survey]:
        places = self.mountains.chunks.recut(survey.SIDE).places(square)
        return [self.mountains.survey(*place) for place in places]

    def _surveyed(self, square: Patch, parts: Parts, names: list[str], cell: int) -> Maps:
        grid = self.mountains.chunks.recut(survey.SIDE).in_cells(cell)
        found = {(each.x, each.y): parts[each] for each in self._surveys(square)}

        def stitched(name: str) -> NDArray[Any]:
            return grid.stitch(square.in_cells(cell), lambda place: found[place][name])

        return {name: stitched(name) for name in names}

    def _blended(self, square: Patch, parts: Parts, names: Sequence[str] = ()) -> Maps:
        """The windows' results in cells of 4: those that are named, or all."""
        windows, cells = self.mountains.windows(square), square.in_cells(survey.CELL)
        names = names or parts[windows[0]]
        blended = {name: np.zeros((cells.side,) * 2, np.float32) for name in names}
        for window in windows:
            given = window.middle(valleys.GIVEN).in_cells(survey.CELL)
            part = cells.within(given)
            for name, total in blended.items():
                total[given.within(cells)] += parts[window][name][part] * _window_weights()[part]
        return blended


@dataclass(frozen=True)
class Window(Shaping):
    """Centred on the column (x, y) × SPACING."""

    def needs(self) -> Sequence[Need]:
        return self._surveys(self.middle(valleys.SEEN))

    def gather(self, parts: Parts) -> Maps:
        first, square = parts[self.needs()[0]], self.middle(valleys.SEEN)
        names = [name for name in first if name not in ("dry_land", "swatches")]
        return self._surveyed(square, parts, names, survey.CELL) | {"dry_land": first["dry_land"]}

    def infer(self, model: Model, batch: Sequence[Maps]) -> list[Maps]:
        return model.compute(partial(valleys.valleys, self.mountains.strength), batch)

    def middle(self, side: int) -> Patch:
        return Patch(self.x * SPACING - side // 2, self.y * SPACING - side // 2, side)


@dataclass(frozen=True)
class Region(Shaping):
    more: ClassVar[int] = 0
    """Columns on each side that it needs beyond the margins of `ridges`."""

    @property
    def square(self) -> Patch:
        return self.mountains.chunks.recut(self.mountains.region).square(self.x, self.y)

    def needs(self) -> Sequence[Need]:
        windows, columns = (
            self.mountains.windows(self.wide),
            self.mountains.chunks.places(self.wide),
        )
        return [*windows, *self._surveys(self._sampled), *columns]

    def gather(self, parts: Parts) -> Maps:
        wide, rules = self.wide, rules_of(self.mountains.chunks, parts)
        weight, least, most = rules.masks(self.square.grown(ridges.BOUNDED_MARGIN + self.more))
        # A bound, where `erode` has a factor: that would leave a dam across each valley's mouth.
        give = np.where(weight < 1, weight * _SHORE_GIVE, AMPLE_ROOM).astype(np.int32)
        swatches = self._surveyed(self._sampled, parts, ["swatches"], SWATCH_CELL)["swatches"]
        fine = {"fine": rules.fine_heights(wide)} if self.mountains.is_heightmap else {}
        return self._blended(wide, parts) | {
            **fine,
            "height": rules.heights(wide),
            "dry_land": parts[self._surveys(self.square)[0]]["dry_land"],
            "least": np.maximum(least, -give).astype(np.int16),
            "most": np.minimum(most, give).astype(np.int16),
            "swatches": materials.spread(swatches),
        }

    def infer(self, model: Model, batch: Sequence[Maps]) -> list[Maps]:
        done = model.compute(self.work, batch)
        return [new | {"swatches": old["swatches"]} for old, new in zip(batch, done, strict=True)]

    @property
    def _sampled(self) -> Patch:
        return self.square.grown(SWATCH_CELL * (SWATCH_REACH + 1))

    @property
    def work(self) -> Work:
        return partial(ridges.ridges, self.mountains.strength, self.square.side // 2)

    @property
    def wide(self) -> Patch:
        return self.square.grown(ridges.MARGIN + self.more)


def rules_of(chunks: TileGrid, parts: Parts) -> Rules:
    def ground_at(place: Coordinates) -> Ground:
        ground: Ground = parts[place].ground
        return ground

    return Rules(chunks, ground_at)


@cache
def _window_weights() -> NDArray[np.float32]:
    """1 in a window's middle, and less where it overlaps another, so that all add up to 1."""
    side, overlap = valleys.GIVEN // survey.CELL, (valleys.GIVEN - SPACING) // survey.CELL
    rising = ((np.arange(side, dtype=np.float32) + 0.5) / overlap).clip(0, 1)
    both = np.minimum(rising, rising[::-1])
    return np.outer(both, both)


@cache
def _swatch_cells(side: int) -> Ints:
    """[y, x]: the cell of a region's swatches that each column takes. Their borders are ragged."""
    y, x = np.indices((side, side))
    stray = noise(x, 1, side // 2, reach=3).clip(-0.9, 0.9)
    row, column = (
        (at / SWATCH_CELL + 1 + by).astype(np.int32) for at, by in ((y, stray), (x, stray.T))
    )
    cells: Ints = row * (side // SWATCH_CELL + 2) + column
    return cells
