"""The post-processor of `erode` and of users' models: one inference round each chunk."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tgen.neural import trees
from tgen.neural.arrays import Maps
from tgen.neural.ground import Ground, read_ground, read_heightmap_ground, with_elevation
from tgen.neural.model import Heights, Model, Tiling
from tgen.neural.rules import MASK_REACH, Rules
from tgen.neural.steps import Need, Parts, Step, run_step
from tgen.neural.tile_grid import Patch, TileGrid
from tgen.neural.voxels import reshape
from tgen.terrain.chunk import Chunk
from tgen.terrain.rings import Coordinates


@dataclass(frozen=True)
class Stage:
    chunks: TileGrid
    tiling: Tiling
    infers_apart: bool = False
    """Whether inference is a step of its own, which a device can batch."""
    is_heightmap: bool = False

    @property
    def read(self) -> Callable[[Chunk], Ground]:
        return read_heightmap_ground if self.is_heightmap else read_ground

    def needs(self, x: int, y: int) -> Sequence[Need]:
        return [*self.neighbours(x, y), *[_Tile(self, x, y)] * self.infers_apart]

    def neighbours(self, x: int, y: int) -> list[Coordinates]:
        """The chunks whose ground (x, y) needs, itself among them."""
        own = self.chunks.square(x, y)
        areas = (own, own.grown(trees.REACH))
        squares = [self._core(area).grown(self.tiling.halo) for area in areas]
        squares.append(own.grown(trees.REACH + MASK_REACH))
        return sorted({place for square in squares for place in self.chunks.places(square)})

    def tile(self, x: int, y: int, grounds: Parts) -> Heights:
        """What the model is to see."""
        rules = Rules(self.chunks, grounds.__getitem__)
        square = self._core(rules.area((x, y))).grown(self.tiling.halo)
        return rules.fine_heights(square)

    def apply(self, chunk: Chunk, parts: Parts, model: Model) -> Chunk:
        place, rules = (chunk.x, chunk.y), Rules(self.chunks, parts.__getitem__)
        step, area = _Tile(self, *place), rules.area(place)
        predicted = (parts.get(step) or run_step(step, parts, model))["change"]
        weight, least, most = rules.masks(area)
        wanted = predicted[area.within(self._core(area))] * weight
        if self.is_heightmap:
            fine, wanted = rules.fine_heights(area), wanted.clip(least, most)
            chunk = with_elevation(chunk, fine + wanted)
            wanted += fine - rules.heights(area)
        change = np.clip(np.rint(wanted).astype(np.int32), least, most)
        return reshape(chunk, parts[place], *rules.with_trees(place, change, least))

    def _core(self, area: Patch) -> Patch:
        """The least that the model can give which covers `area`."""
        past_x, past_y = area.x % self.tiling.stride, area.y % self.tiling.stride
        side = self.tiling.core_for(area.side + max(past_x, past_y))
        return Patch(area.x - past_x, area.y - past_y, side)


@dataclass(frozen=True)
class _Tile(Step):
    stage: Stage
    x: int
    y: int

    def needs(self) -> Sequence[Need]:
        return self.stage.neighbours(self.x, self.y)

    def gather(self, parts: Parts) -> Maps:
        return {"heights": self.stage.tile(self.x, self.y, parts)}

    def infer(self, model: Model, batch: Sequence[Maps]) -> list[Maps]:
        changes = model.predict(np.stack([maps["heights"] for maps in batch]))
        return [{"change": change} for change in changes]
