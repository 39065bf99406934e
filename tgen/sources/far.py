"""The coarse stages of a post-processor, for land that is too far off to make chunks of.

They start from the preview where there is one, and otherwise from raw chunks that are not stored.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tgen.heightmap import HeightmapProfile
from tgen.neural.steps import Step
from tgen.neural.tile_grid import Patch
from tgen.sources.generated import Generated
from tgen.sources.previewed import Previewed
from tgen.sources.processed import SECONDS, Processed, Run, pack
from tgen.terrain.lattice import Lattice, blocks_of
from tgen.terrain.preview import Preview


@dataclass(frozen=True)
class FarRun(Run):
    guest: Generated

    @classmethod
    async def of(cls, source: Processed, guest: Generated) -> Self:
        return cls(**vars(await source.run()), guest=guest)

    @property
    def from_preview(self) -> bool:
        """A heightmap's chunks cost little more, and have its fractions and its mask."""
        profile = self.guest.world.profile
        return profile.preview is not None and not isinstance(profile, HeightmapProfile)

    async def shape(self, square: Step) -> NDArray[np.void]:
        parts = await self._parts(square.needs())
        maps = await self.source.workers.run(partial(square.gather, parts), SECONDS)
        return np.asarray(maps["shape"])

    @property
    def _name(self) -> Hashable:
        """What is made here must never go into a chunk."""
        return "far", Previewed(self.guest).key

    async def _raw(self, x: int, y: int) -> bytes:
        return await self.guest.chunk(x, y)

    async def _do(self, step: Step) -> bytes:
        from tgen.neural.mountains.processor import Survey
        from tgen.neural.mountains.survey import CELL

        if not (isinstance(step, Survey) and self.from_preview):
            return await super()._do(step)
        profile, (x, y, side) = self.guest.world.profile, step.square
        world = blocks_of(profile.bounds, profile.chunk_size)
        cells = Lattice(x + CELL // 2, y + CELL // 2, CELL, side // CELL, side // CELL).within(
            world
        )
        # A sliver of the world may lie between the middles of two cells.
        cells = cells or Lattice(max(x, world[0]), max(y, world[1]), CELL, 1, 1)
        preview = await Previewed(self.guest).preview(cells)
        return await self.source.workers.run(partial(_survey, preview, step.square), SECONDS)


def _survey(preview: Preview, square: Patch) -> bytes:
    from tgen.neural.far import survey_of

    return pack(survey_of(preview, square))
