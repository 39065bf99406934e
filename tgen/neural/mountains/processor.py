"""The `mountains` post-processor, as steps that neighbouring chunks share.

1. A `Survey` shrinks 256 × 256 columns of raw land to cells of 4 columns.
2. A `Window` joins 16 surveys, and carves the large valleys in their middle.
3. A `Region` of 512 × 512 columns blends the four windows on its corners, and adds fine ridges.
4. `Mountains.apply` moves and repaints one chunk's blocks, as its regions say.

Each step lies on a grid of its own in world columns, whatever the size of a chunk.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgen import limits
from tgen.errors import LimitError
from tgen.neural import trees
from tgen.neural.arrays import Maps
from tgen.neural.ground import Ground, Ints
from tgen.neural.model import Model
from tgen.neural.mountains import LAYERS, materials, ridges, survey, valleys
from tgen.neural.mountains.filters import noise
from tgen.neural.mountains.materials import KEEP, SWATCH_CELL, SWATCH_REACH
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

    read = staticmethod(materials.read_surface)

    def __post_init__(self) -> None:
        x0, y0, x1, y1 = self.chunks.bounds
        across = -(-COLD_SIDE // self.chunks.size)
        needed = min(across, x1 - x0 + 1) * min(across, y1 - y0 + 1)
        if needed > limits.MOUNTAINS_RAW_CHUNKS:
            raise LimitError(
                f"With chunks of {self.chunks.size} columns a side, mountains would need "
                f"{needed:,} raw chunks for the first one, and the limit is "
                f"{limits.MOUNTAINS_RAW_CHUNKS:,}. Give the profile larger chunks, or use erode."
            )

    def needs(self, x: int, y: int) -> Sequence[Need]:
        own = self.chunks.square(x, y)
        return [*self._regions(own), *self.chunks.places(own.grown(trees.REACH + MASK_REACH))]

    def apply(self, chunk: Chunk, parts: Parts, model: Model) -> Chunk:
        place, rules = (chunk.x, chunk.y), _rules(self.chunks, parts)
        own, area, ground = self.chunks.square(*place), rules.area(place), rules.ground_at(place)
        regions = [(region.square, parts[region]) for region in self._regions(own)]

        def over(square: Patch, name: str) -> NDArray[Any]:
            whole = np.empty((square.side, square.side), regions[0][1][name].dtype)
            for core, maps in regions:
                given = core.grown((len(maps[name]) - core.side) // 2)
                whole[given.within(square)] = maps[name][square.within(given)]
            return whole

        change, shifts = over(area, "change").astype(np.int32), np.zeros(0, np.int32)
        if area != own:
            change, shifts = rules.with_trees(place, change, rules.masks(area).least, may_rise=True)
        height, paint = ground.height + change, over(own, "paint")
        is_coloured_by_height = materials.is_coloured_by_height(chunk)
        chunk = reshape(chunk, ground, change, shifts)
        if is_coloured_by_height:
            chunk = materials.recolour(chunk, height, paint, over(own, "harshness"))
        else:
            paint = materials.only_what_differs(paint, parts[place])
            for core, maps in regions:
                mine, cell_of = np.full_like(paint, KEEP), np.zeros(paint.shape, np.int32)
                mine[core.within(own)] = paint[core.within(own)]
                cell_of[core.within(own)] = _swatch_cells(core.side)[own.within(core)]
                chunk = materials.repaint(chunk, height, mine, maps["swatches"], cell_of)

        deposit = over(own, "deposit")
        wear = (deposit - change).clip(0, 255).astype(np.uint8)
        values = {"flow": over(own, "flow"), "wear": wear, "deposit": deposit}
        layers = {name: Layer(values[name], range=ends) for name, ends in LAYERS.items()}
        return replace(chunk, layers={**chunk.layers, **layers})

    def _regions(self, square: Patch) -> list["Region"]:
        return [Region(self, *place) for place in self.chunks.recut(self.region).places(square)]


@dataclass(frozen=True)
class Survey(Step):
    """It has no strength, so all strengths share it."""

    chunks: TileGrid
    x: int
    y: int

    uses_model = False

    def needs(self) -> Sequence[Need]:
        return self.chunks.places(self._square)

    def gather(self, parts: Parts) -> Maps:
        stitch = partial(self.chunks.stitch, self._square)
        step = materials.sample_step(self.chunks.size)
        sampled = self._square.in_cells(step)
        return survey.survey(
            height=stitch(lambda place: parts[place].ground.height),
            floor=stitch(lambda place: parts[place].ground.floor),
            freedom=stitch(lambda place: parts[place].ground.freedom),
            material=stitch(lambda place: parts[place].material),
            top=self.chunks.in_cells(step).stitch(sampled, lambda place: parts[place].top),
            dry_land=parts[self.needs()[0]].ground.dry_land,
        )

    @property
    def _square(self) -> Patch:
        return self.chunks.recut(survey.SIDE).square(self.x, self.y)


@dataclass(frozen=True)
class _Shaping(Step):
    mountains: Mountains
    x: int
    y: int

    @property
    def kind(self) -> object:
        return type(self), self.mountains.strength

    def _surveys(self, square: Patch) -> list[Survey]:
        chunks = self.mountains.chunks
        return [Survey(chunks, *place) for place in chunks.recut(survey.SIDE).places(square)]

    def _surveyed(self, square: Patch, parts: Parts, names: list[str], cell: int) -> Maps:
        grid = self.mountains.chunks.recut(survey.SIDE).in_cells(cell)
        found = {(each.x, each.y): parts[each] for each in self._surveys(square)}

        def stitched(name: str) -> NDArray[Any]:
            return grid.stitch(square.in_cells(cell), lambda place: found[place][name])

        return {name: stitched(name) for name in names}


@dataclass(frozen=True)
class Window(_Shaping):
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
class Region(_Shaping):
    @property
    def square(self) -> Patch:
        return self.mountains.chunks.recut(self.mountains.region).square(self.x, self.y)

    def needs(self) -> Sequence[Need]:
        columns = self.mountains.chunks.places(self.square.grown(ridges.MARGIN))
        return [*self._windows(), *self._surveys(self._sampled), *columns]

    def gather(self, parts: Parts) -> Maps:
        chunks, wide = self.mountains.chunks, self.square.grown(ridges.MARGIN)
        rules = _rules(chunks, parts)
        weight, least, most = rules.masks(self.square.grown(ridges.BOUNDED_MARGIN))
        # A bound, where `erode` has a factor: that would leave a dam across each valley's mouth.
        give = np.where(weight < 1, weight * _SHORE_GIVE, AMPLE_ROOM).astype(np.int32)
        swatches = self._surveyed(self._sampled, parts, ["swatches"], SWATCH_CELL)["swatches"]
        return self._blended(wide.in_cells(survey.CELL), parts) | {
            "height": rules.heights(wide),
            "dry_land": parts[self._surveys(self.square)[0]]["dry_land"],
            "least": np.maximum(least, -give).astype(np.int16),
            "most": np.minimum(most, give).astype(np.int16),
            "swatches": materials.spread(swatches),
        }

    def infer(self, model: Model, batch: Sequence[Maps]) -> list[Maps]:
        work = partial(ridges.ridges, self.mountains.strength, self.square.side // 2)
        done = model.compute(work, batch)
        return [new | {"swatches": old["swatches"]} for old, new in zip(batch, done, strict=True)]

    @property
    def _sampled(self) -> Patch:
        return self.square.grown(SWATCH_CELL * (SWATCH_REACH + 1))

    def _windows(self) -> list[Window]:
        x, y, across = self.square.in_cells(SPACING)
        return [Window(self.mountains, x + i, y + j) for j, i in np.ndindex(across + 1, across + 1)]

    def _blended(self, cells: Patch, parts: Parts) -> Maps:
        windows = self._windows()
        blended = {name: np.zeros((cells.side,) * 2, np.float32) for name in parts[windows[0]]}
        for window in windows:
            given = window.middle(valleys.GIVEN).in_cells(survey.CELL)
            part = cells.within(given)
            for name, values in parts[window].items():
                blended[name][given.within(cells)] += values[part] * _window_weights()[part]
        return blended


def _rules(chunks: TileGrid, parts: Parts) -> Rules:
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
