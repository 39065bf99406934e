"""Collecting the columns that a tile shows, before it is drawn.

A near tile generates the chunks that it lacks. A far tile covers too many for that, so it shows
those that are stored, from their overviews.
"""

from dataclasses import dataclass, field
from typing import Self

from tgen.errors import BusyError, ClosedError, TgenError
from tgen.render.canvas import Mosaic
from tgen.render.picture import MARGIN
from tgen.render.views import View
from tgen.terrain.areas import Rect
from tgen.terrain.rings import CoordinateArray, Coordinates
from tgen.tiles.overviews import OverviewBuilder, stamp_of
from tgen.tiles.pictures import TileState
from tgen.tiles.scheme import Tile
from tgen.tiles.viewer import Viewer
from tgen.workers.loop import all_of, in_thread


@dataclass(frozen=True)
class Scene:
    """The columns of one tile, and how complete they are."""

    view: View
    """MARGIN columns larger each way than the tile, for shading."""
    state: TileState
    is_current: bool = True
    """Whether it has every chunk that the store lists."""
    failed: list[Coordinates] = field(default_factory=list)


async def near_scene(viewer: Viewer, tile: Tile, *, with_ring: bool) -> Scene:
    """`with_ring` also generates the chunks around the tile, which shading needs."""
    side = tile.side(viewer.chunk_size) // tile.span
    mosaic, failed = Mosaic(*tile.bounds[:2], tile.span, side, MARGIN), list[Coordinates]()

    async def paste(place: Coordinates) -> None:
        try:
            if (view := await viewer.view(place, side, generate=True)) is not None:
                mosaic.paste(place, view)
        except (BusyError, ClosedError):
            raise
        except TgenError:
            failed.append(place)

    bounds = Rect(*viewer.source.world.profile.bounds)
    places = (place for place in mosaic.places() if with_ring or mosaic.is_inner(place))
    await all_of(paste(place) for place in places if place in bounds)
    own = list(filter(mosaic.is_inner, failed))
    state = TileState.FAILED if own else TileState.PARTIAL if failed else TileState.COMPLETE
    return Scene(mosaic.view, state, failed=own)


@dataclass(frozen=True)
class Listing:
    """The stored chunks of a far tile and of those around it."""

    viewer: Viewer
    tile: Tile
    stored: dict[Tile, CoordinateArray]
    stamps: dict[Tile, int]

    @classmethod
    async def of(cls, viewer: Viewer, tile: Tile) -> Self:
        around = [Tile(tile.z, x, y) for x, y in _mosaic(viewer, tile).places()]
        stored = {each: await viewer.stored_in(each) for each in around}
        stamps = await in_thread(lambda: {each: stamp_of(stored[each]) for each in around})
        return cls(viewer, tile, stored, stamps)

    @property
    def is_full(self) -> bool:
        bounds = self.viewer.source.world.profile.bounds
        return all(
            len(places) == tile.chunks_within(bounds) for tile, places in self.stored.items()
        )

    async def scene(self, seconds: float) -> Scene:
        """Brings the overviews up to date for about `seconds`, and gives what there is."""
        mosaic, builder = _mosaic(self.viewer, self.tile), OverviewBuilder(self.viewer, seconds)
        is_current, is_cut_short = True, False
        for each, places in self.stored.items():
            if len(places) and len(self.stored[self.tile]):
                overview = await builder.build(each, places)
                mosaic.paste((each.x, each.y), overview.view)
                is_current &= overview.stamp == self.stamps[each]
                is_cut_short |= overview.is_cut_short
        state = TileState.COMPLETE if self.is_full and is_current else TileState.PARTIAL
        return Scene(mosaic.view, TileState.BUILDING if is_cut_short else state, is_current)


def _mosaic(viewer: Viewer, tile: Tile) -> Mosaic:
    return Mosaic(tile.x, tile.y, 1, tile.side(viewer.chunk_size), MARGIN)
