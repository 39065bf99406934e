"""`mountains` and `rivers` from afar: their coarse stages alone, for some pixels of a tile."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tgen import limits
from tgen.neural.arrays import Maps
from tgen.neural.mountains import materials
from tgen.neural.mountains.filters import around, highest, pad, ramp, steepness
from tgen.neural.mountains.paint import harshness_of
from tgen.neural.mountains.processor import SPACING, Mountains, Shaping
from tgen.neural.mountains.survey import CELL, SIDE
from tgen.neural.rivers.basins import DRY, SOURCE
from tgen.neural.rivers.processor import Basin, Rivers, joined_basins
from tgen.neural.rules import AMPLE_ROOM
from tgen.neural.steps import Need, Parts
from tgen.neural.tile_grid import Patch
from tgen.terrain.height_blocks import blocks_by_height
from tgen.terrain.preview import Preview

SHAPE = np.dtype([("change", "<i2"), ("water", "<i4"), ("harshness", "i1"), ("is_hilly", "?")])
"""What the coarse stages do to a column. `water` is the level of a new river or lake, or DRY."""
RIM = 160
"""Columns round its square for which a `FarSquare` can answer."""


@dataclass(frozen=True)
class FarSquare(Shaping):
    """The square between four windows. It gives "shape", at the columns `xs` of the rows `ys`."""

    xs: tuple[int, ...]
    ys: tuple[int, ...]
    step: int
    """About how far apart those are."""

    def needs(self) -> Sequence[Need]:
        wide = self._wide
        return [*self._basins, *self.mountains.windows(wide), *self._surveys(wide)]

    def gather(self, parts: Parts) -> Maps:
        wide = self._wide
        cells = self._blended(wide, parts, ["change", "flow", "hilly"])
        heights = self._surveyed(wide, parts, ["height"], CELL)["height"] + cells["change"]
        ys, xs = (
            (np.array(at) + 0.5 - start) / CELL
            for at, start in ((self.ys, wide.y), (self.xs, wide.x))
        )
        nearest = np.ix_(ys.astype(int), xs.astype(int))
        shape = np.zeros((len(ys), len(xs)), SHAPE)
        shape["change"] = _between(_between(cells["change"], ys).T, xs).T.round()
        shape["water"] = self._water(parts)[nearest] if self._basins else DRY
        # The fine ridges will be steeper than their cells.
        harshness = harshness_of(1.3 * steepness(pad(heights, 1), CELL), cells["flow"])
        shape["harshness"] = (harshness * ramp(cells["hilly"], 0.5, 1))[nearest]
        shape["is_hilly"] = cells["hilly"][nearest] > 0.5
        return {"shape": shape}

    def _water(self, parts: Parts) -> NDArray[np.int32]:
        """From further off, only larger rivers show, but they stay a pixel wide."""
        (basin,), cells = self._basins, max(self.step // CELL, 1)
        water = joined_basins(self._wide, [(basin, parts[basin])])
        is_river = water["flow"] * basin.mountains.climate.water >= SOURCE * cells**2
        rivers = around(highest, np.where(is_river, water["level"], DRY), cells // 2)
        return np.asarray(np.where(water["lake"] > DRY, water["lake"], rivers))

    @property
    def _wide(self) -> Patch:
        return Patch(self.x * SPACING, self.y * SPACING, SPACING).grown(RIM + CELL)

    @property
    def _basins(self) -> list[Basin]:
        if not isinstance(rivers := self.mountains, Rivers):
            return []
        return [Basin(rivers, *(at * SPACING // rivers.basin_side for at in (self.x, self.y)))]


def _between(rows: NDArray[np.floating], at: NDArray[np.float64]) -> NDArray[np.float64]:
    before, share = np.divmod(at - 0.5, 1)
    before, share = before.astype(int), share[:, None]
    return np.asarray(rows[before] * (1 - share) + rows[before + 1] * share)


def survey_of(preview: Preview, square: Patch) -> Maps:
    """From a preview of its cells, or of those that lie in the world. It knows of no caves."""
    (x, y, _, columns, rows), side = preview.lattice, SIDE // CELL
    left, top = (x - square.x) // CELL, (y - square.y) // CELL
    rim = (top, side - top - rows), (left, side - left - columns)
    ground, depth, red, green, blue = (
        np.pad(each, rim, mode="edge")
        for each in (preview.ground, preview.water_depth, *preview.colours.transpose(2, 0, 1))
    )
    dry_land = -limits.BLOCK_Z if preview.sea_level is None else preview.sea_level + 1
    is_wet, height = depth > 0, np.maximum(ground + depth, dry_land).astype(np.float32)
    is_sand = (red > 190) & (red > green) & (green > blue + 25.0) & ~is_wet
    nothing = np.zeros(height.shape, np.uint8)
    return {
        "height": height,
        "peak": height + 1,
        "dry_land": np.full((1, 1), dry_land, np.float32),
        "room": np.where(is_wet & (height > dry_land), nothing, AMPLE_ROOM),
        "is_wet": is_wet,
        "is_open": ~is_wet,
        "sand": is_sand * np.uint8(CELL**2),
        "mild": nothing + CELL**2,
        "bare": nothing,
        "snowy": nothing,
        "deepest": np.full_like(height, -limits.BLOCK_Z),
        "shore": np.where(is_wet, height, dry_land),
        "is_built": nothing > 0,
    }


def reshaped(
    view: NDArray[np.void], shape: NDArray[np.void], mountains: Mountains, sea_level: int | None
) -> NDArray[np.void]:
    """A view of the raw land, with the shape's heights and water, and colours to suit them."""
    new, is_land = view.copy(), view["known"] & (view["depth"] == 0)
    height = view["height"] + shape["change"]
    if sea_level is not None:
        height = np.maximum(height, sea_level + 1)
    # Means of samples are a little off the colour of their mean height.
    off = np.abs(view["colour"] - blocks_by_height(view["height"], sea_level)[..., :3].astype(int))
    if is_land.any() and off[is_land].mean() < 2:
        seeming = mountains.as_high_as(height, sea_level)
        paint = np.where(shape["is_hilly"], materials.Material.SOIL, materials.KEEP)
        blocks = materials.blocks_for(
            seeming, paint.astype(np.uint8), shape["harshness"], sea_level
        )
        new["colour"][is_land] = blocks[is_land, :3]
    is_wet = is_land & (shape["water"] > DRY)
    depth = np.where(is_wet, np.maximum(shape["water"] - height, 1), 0)
    new["height"][is_land] = np.where(is_wet, shape["water"] - depth, height)[is_land]
    new["depth"][is_land] = depth[is_land]
    return new
