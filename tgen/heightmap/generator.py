"""A heightmap's chunks and previews."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from tgen.generator import Generator, Profile
from tgen.generator.preview import cell_pieces
from tgen.heightmap.pixels import Records
from tgen.heightmap.profile import CHUNK_SIZE, HeightmapProfile
from tgen.heightmap.reading import Floats
from tgen.terrain.chunk import Chunk
from tgen.terrain.height_blocks import blocks_by_height
from tgen.terrain.heightmap_layers import ELEVATION, MASK
from tgen.terrain.lattice import Lattice
from tgen.terrain.layers import Layer
from tgen.terrain.preview import Landmark, Preview


def open_generator(profile: Profile, seed: int, **options: Any) -> Generator:
    """A booted guest, or what stands in for one. The options are `Generator`'s."""
    if isinstance(profile, HeightmapProfile):
        return cast(Generator, HeightmapGenerator(profile, seed))
    return Generator(profile, seed, **options)


class HeightmapGenerator:
    """What workers ask of a `Generator`. Past the file's edge, its last row and column repeat."""

    def __init__(self, profile: HeightmapProfile, seed: int) -> None:
        self.profile, self.seed = profile, seed
        self._pixels, self._sea = profile.pixels.open(), profile.spec.layout.sea

    def chunk(self, x: int, y: int) -> Chunk:
        self.profile.check(x, y)
        lattice = Lattice(x * CHUNK_SIZE, y * CHUNK_SIZE, 1, CHUNK_SIZE, CHUNK_SIZE)
        pixels, (columns, rows) = self._at(lattice), self.profile.size
        values = pixels["value"].copy()
        elevation, height = self._heights(values)
        for each in (values, elevation):
            each[rows - lattice.y :] = each[:, columns - lattice.x :] = np.nan
        declared = self.profile.spec.layout.layers
        layers = {ELEVATION: Layer(elevation, range=declared[ELEVATION].range or Layer.range)}
        if MASK in declared:
            layers[MASK] = Layer(pixels["mask"].copy())
        return Chunk(
            x=x,
            y=y,
            bottom=height - 1,
            count=np.ones_like(height),
            blocks=blocks_by_height(height, self._sea).reshape(-1, 4),
            values=values,
            layers=layers,
            sea_level=self._sea,
        )

    def preview(self, x: int, y: int, step: int, columns: int, rows: int | None = None) -> Preview:
        lattice = Lattice(x, y, step, columns, columns if rows is None else rows)
        cell_pieces(self.profile, lattice)  # refuses what lies outside the world
        _, ground = self._heights(self._at(lattice)["value"])
        level = ground if self._sea is None else np.maximum(ground, self._sea + 1)
        return Preview(
            lattice=lattice,
            ground=ground,
            water_depth=level - ground,
            colours=blocks_by_height(ground, self._sea)[..., :3].copy(),
            sea_level=self._sea,
        )

    def landmarks(self, x: int, y: int, columns: int, rows: int) -> tuple[Landmark, ...]:
        return ()

    def reseed(self, seed: int) -> None:
        self.seed = seed

    def close(self) -> None:
        pass

    def _may_depend_on_cpu(self) -> bool:
        return False

    def _at(self, lattice: Lattice) -> Records:
        (x, y, step, columns, rows), (width, height) = lattice, self.profile.size
        ys = (y + step * np.arange(rows)).clip(max=height - 1)
        xs = (x + step * np.arange(columns)).clip(max=width - 1)
        pixels: Records = np.asarray(self._pixels)[np.ix_(ys, xs)]
        return pixels

    def _heights(self, values: Floats) -> tuple[Floats, NDArray[np.int32]]:
        """With their fractions, and in whole blocks."""
        elevation = (values.astype(np.float64) * self.profile.scale).astype(np.float32)
        height = np.rint(elevation).astype(np.int32)
        if self.profile.is_real_land and self._sea is not None:
            # A block may stand for tens of metres, and rounding would drown the lowlands.
            np.maximum(height, self._sea + 1, out=height, where=elevation > self._sea)
        return elevation, height
