"""Tiles on request: near ones generate their chunks, and far ones show what is stored."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from tgen.errors import BusyError, ClosedError, OutsideWorldError, TgenError
from tgen.limits import MIB
from tgen.sources.backend import Backend
from tgen.sources.stored import Stored
from tgen.terrain.areas import Coordinates, Rect
from tgen.terrain.layers import choose_layer
from tgen.terrain.picture import MARGIN
from tgen.tiles.features import Column
from tgen.tiles.overviews import OverviewBuilder, stamp_of
from tgen.tiles.pictures import Layer, Picture, TileState, draw, view_layer
from tgen.tiles.scheme import NEAR_ZOOM, Tile
from tgen.tiles.viewer import Places, Viewer
from tgen.tiles.views import Mosaic
from tgen.workers.loop import all_of, in_thread
from tgen.workers.once import Once

MEMORY_BYTES = 128 * MIB
BUILD_SECONDS = 0.7
"""How long a far tile is worked on before what there is of it is given out."""
FAILURE_SECONDS = 300.0
"""How long a failed chunk is left alone. Nine tiles need it, and each try may take its time-out."""
_LISTING_LIFE = 20
"""A listing is believed this many times as long as it took, which bounds its share of the time."""
_DRAWING_BYTES = 200
"""Memory for each column of a tile that is being drawn."""


class Tiler:
    """Draws for any number of worlds, on the backend's loop and within one budget of memory."""

    def __init__(self, backend: Backend, build_seconds: float = BUILD_SECONDS) -> None:
        self._backend, self._build_seconds = backend, build_seconds
        self._in_progress = Once[Any]()
        self._memory = Once[Any](MEMORY_BYTES * 3 // 4, lambda value: value.nbytes)
        self._listings = Once[Places](
            MEMORY_BYTES // 4, lambda places: places.nbytes, values=lambda s: _LISTING_LIFE * s
        )
        self._attempts = Once[bytes](MIB, values=lambda _: 0, failures=lambda _: FAILURE_SECONDS)

    async def picture(self, source: Stored, tile: Tile, layer: str = Layer.COLOUR) -> Picture:
        check_tile(source, tile)
        layer = choose_layer(source.world.profile.spec.layout.layers, layer)
        make = self._far if tile.z < NEAR_ZOOM else self._near
        viewer = self._viewer(source, view_layer(layer))
        name = (viewer.key, tile, layer)
        picture: Picture = await self._in_progress.get(name, partial(make, viewer, tile, layer))
        return picture

    async def column(self, source: Stored, x: int, y: int) -> Column | None:
        """The top of the column at block (x, y), if its chunk is at hand. Never generates."""
        size = source.world.profile.chunk_size
        source.world.profile.check(x // size, y // size)
        layout, viewer = source.world.profile.spec.layout, self._viewer(source)
        if (view := await viewer.view((x // size, y // size), size)) is None:
            return None
        layers = await viewer.layers((x // size, y // size)) if layout.layers else None
        values = layers.at(x % size, y % size) if layers else {}
        return Column.of(view[y % size, x % size], layout.palette, values)

    def _viewer(self, source: Stored, layer: str | None = None) -> Viewer:
        shared = self._memory, self._in_progress, self._listings, self._attempts
        return Viewer(source, self._backend.encoder, *shared, layer)

    async def _near(self, viewer: Viewer, tile: Tile, layer: str) -> Picture:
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
        await all_of(paste(place) for place in mosaic.places() if place in bounds)
        own = list(filter(mosaic.is_inner, failed))
        state = TileState.FAILED if own else TileState.PARTIAL if failed else TileState.COMPLETE
        return Picture(await _draw(viewer, mosaic, tile, layer, own), state)

    async def _far(self, viewer: Viewer, tile: Tile, layer: str) -> Picture:
        mosaic = Mosaic(tile.x, tile.y, 1, tile.side(viewer.chunk_size), MARGIN)
        around = [Tile(tile.z, x, y) for x, y in mosaic.places()]
        stored = {each: await viewer.stored_in(each) for each in around}
        stamps = await in_thread(lambda: {each: stamp_of(stored[each]) for each in around})
        name = (viewer.key, "picture", tile, layer, *stamps.values())
        picture: Picture | None = self._memory.peek(name)
        if picture is not None:
            return picture

        builder, is_drawn, is_cut_short = OverviewBuilder(viewer, self._build_seconds), True, False
        for each, places in stored.items():
            if len(places) and len(stored[tile]):
                overview = await builder.build(each, places)
                mosaic.paste((each.x, each.y), overview.view)
                is_drawn &= overview.stamp == stamps[each]
                is_cut_short |= overview.is_cut_short

        bounds = viewer.source.world.profile.bounds
        full = all(len(places) == each.chunks_within(bounds) for each, places in stored.items())
        state = TileState.COMPLETE if full and is_drawn else TileState.PARTIAL
        png = await _draw(viewer, mosaic, tile, layer)
        picture = Picture(png, TileState.BUILDING if is_cut_short else state)
        if is_drawn:
            self._memory.put(name, picture)
        return picture


def check_tile(source: Stored, tile: Tile) -> None:
    x0, y0, x1, y1 = bounds = source.world.profile.bounds
    if not tile.chunks_within(bounds):
        raise OutsideWorldError(
            f"That tile lies outside the world, whose chunks run from ({x0}, {y0}) to "
            f"({x1}, {y1}). A tile of zoom {tile.z} is {tile.span} chunks a side."
        )


async def _draw(
    viewer: Viewer, mosaic: Mosaic, tile: Tile, layer: str, failed: Sequence[Coordinates] = ()
) -> bytes:
    sea_level = viewer.source.world.profile.spec.layout.sea
    drawing = partial(draw, mosaic.view, tile, viewer.chunk_size, layer, sea_level, failed)
    return await viewer.encoder.run(drawing, _DRAWING_BYTES * mosaic.view.size)
