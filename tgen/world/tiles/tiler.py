"""Tiles on request. Results are futures, and cancelling one drops the work that it waits for."""

import os
from concurrent.futures import Future, ThreadPoolExecutor

from tgen.errors import OutsideWorldError
from tgen.limits import MIB
from tgen.terrain.picture import MARGIN
from tgen.world.tiles.drawing import Layer, Picture, TileState, draw
from tgen.world.tiles.features import Column
from tgen.world.tiles.memory import Memory
from tgen.world.tiles.near import NearTile
from tgen.world.tiles.overviews import OverviewBuilder, stamp_of
from tgen.world.tiles.scheme import NEAR_ZOOM, Tile
from tgen.world.tiles.source import Source
from tgen.world.tiles.views import Mosaic
from tgen.world.world import World

MEMORY_BYTES = 128 * MIB
BUILD_SECONDS = 0.7
"""How long a far tile is worked on before what there is of it is given out."""


class Tiler:
    """Draws for any number of worlds, in its own threads and within one budget of memory."""

    def __init__(self, build_seconds: float = BUILD_SECONDS) -> None:
        self._build_seconds = build_seconds
        self._memory = Memory(MEMORY_BYTES)
        self._threads = ThreadPoolExecutor(min(4, 1 + (os.cpu_count() or 1)), "tgen-tiles")

    def request(
        self, world: World, tile: Tile, *, post: str | None = None, layer: Layer = Layer.COLOUR
    ) -> Future[Picture]:
        if not tile.chunks_within(world.profile.bounds):
            x0, y0, x1, y1 = world.profile.bounds
            raise OutsideWorldError(
                f"That tile lies outside the world, whose chunks run from ({x0}, {y0}) to "
                f"({x1}, {y1}). A tile of zoom {tile.z} is {tile.span} chunks a side."
            )
        source = Source(world, post, self._memory)
        if tile.z < NEAR_ZOOM:
            return self._threads.submit(self._far, source, tile, layer)
        return NearTile(source, tile, layer, self._threads).result

    def column(self, world: World, x: int, y: int, *, post: str | None = None) -> Column | None:
        """The top of the column at block (x, y), if its chunk is at hand. Never generates."""
        size = world.profile.chunk_size
        world.profile.check(x // size, y // size)
        view = Source(world, post, self._memory).view((x // size, y // size), size)
        return None if view is None else Column.of(view[y % size, x % size])

    def _far(self, source: Source, tile: Tile, layer: Layer) -> Picture:
        mosaic = Mosaic(tile.x, tile.y, 1, tile.side(source.chunk_size), MARGIN)
        around = [Tile(tile.z, x, y) for x, y in mosaic.places()]
        stored = {each: source.stored_in(each) for each in around}
        stamps = [stamp_of(places) for places in stored.values()]
        name = (source.key, "picture", tile, layer, *stamps)
        picture: Picture | None = self._memory.get(name)
        if picture is not None:
            return picture

        builder, drawn = OverviewBuilder(source, self._build_seconds), []
        for each, places in stored.items():
            if len(places) and len(stored[tile]):
                overview = builder.build(each, places)
                mosaic.paste((each.x, each.y), overview.view)
                drawn.append(overview.stamp == stamp_of(places))

        bounds = source.world.profile.bounds
        full = all(len(places) == each.chunks_within(bounds) for each, places in stored.items())
        state = TileState.COMPLETE if full and all(drawn) else TileState.PARTIAL
        png = draw(mosaic.view, tile, source.chunk_size, layer)
        picture = Picture(png, TileState.BUILDING if builder.cut_short else state)
        if all(drawn):
            self._memory.put(name, picture, len(png))
        return picture
