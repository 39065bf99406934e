"""Tiles on request: the chunks in them, over a preview of the rest."""

from collections.abc import Hashable
from functools import partial
from typing import Any

from tgen.errors import NotFoundError, OutsideWorldError
from tgen.limits import MIB
from tgen.render.picture import INNER, MARGIN
from tgen.render.views import blank, over
from tgen.sources.backend import Backend
from tgen.sources.spec import WorldSpec
from tgen.sources.stored import Stored
from tgen.terrain.lattice import Lattice
from tgen.terrain.rings import CoordinateArray
from tgen.tiles.backdrops import Backdrop, Backdrops, backdrop_of
from tgen.tiles.coarse import coarse
from tgen.tiles.features import Column, Landmarks, PreviewColumn
from tgen.tiles.pictures import Origin, Picture, TileState, draw, view_layer
from tgen.tiles.previews import landmark_zoom
from tgen.tiles.scenes import Listing, Scene, near_scene
from tgen.tiles.scheme import NEAR_ZOOM, Tile
from tgen.tiles.styles import Show, Style
from tgen.tiles.terrarium import terrarium
from tgen.tiles.viewer import FAILURE_SECONDS, Viewer
from tgen.workers.loop import in_thread
from tgen.workers.single_flight import SingleFlight

MEMORY_BYTES = 128 * MIB
BUILD_SECONDS = 0.7
"""How long a far tile is worked on before what there is of it is given out."""
_LISTING_LIFE = 20
"""A listing of the store is cached this many times as long as it took to make."""
_DRAWING_BYTES = 200
"""Memory for each column of a tile that is being drawn."""
_NO_BACKDROP = Backdrop(TileState.COMPLETE)
_STATES = (TileState.BUILDING, TileState.FAILED, TileState.PARTIAL, TileState.COMPLETE)
"""A tile has the first of these that its chunks or its backdrop have."""


class Tiler:
    """Draws for any number of worlds, on the backend's loop and within one budget of memory."""

    def __init__(self, backend: Backend, build_seconds: float = BUILD_SECONDS) -> None:
        self._backend, self._build_seconds = backend, build_seconds
        self._in_progress = SingleFlight[Any]()
        self._memory = SingleFlight[Any](MEMORY_BYTES * 3 // 4, lambda value: value.nbytes)
        self._listings = SingleFlight[CoordinateArray](
            MEMORY_BYTES // 4, lambda places: places.nbytes, values=lambda s: _LISTING_LIFE * s
        )
        self._attempts = SingleFlight[bytes](
            MIB, values=lambda _: 0, failures=lambda _: FAILURE_SECONDS
        )
        self._backdrops = Backdrops(backend, build_seconds)

    async def picture(self, source: Stored, tile: Tile, style: Style | None = None) -> Picture:
        check_tile(source, tile)
        world, style = source.world, (style or Style()).for_world(source.world)
        viewer = self._viewer(source, view_layer(style.layer))
        make = self._near if tile.z >= NEAR_ZOOM and style.shows_chunks(world) else self._layered
        name = (world.key, world.profile.preview_fingerprint, tile, style)
        picture: Picture = await self._in_progress.get(name, partial(make, viewer, tile, style))
        return picture

    async def column(self, source: Stored, x: int, y: int) -> Column | None:
        """The top of the column at block (x, y), if its chunk is at hand. Never generates."""
        size = source.world.profile.chunk_size
        source.world.profile.check(x // size, y // size)
        layout, viewer = source.world.profile.spec.layout, self._viewer(source)
        if (view := await viewer.view((x // size, y // size), size)) is None:
            return None
        layers = await viewer.layers((x // size, y // size)) if source.world.layers else None
        values = layers.at(x % size, y % size) if layers else {}
        return Column.of(view[y % size, x % size], layout.palette, values)

    async def ground(self, source: Stored, x: int, y: int) -> int | None:
        """The same for the z just above the ground, without plants and buildings."""
        size = source.world.profile.chunk_size
        view = await self._viewer(source, "ground").view((x // size, y // size), size)
        return None if view is None else int(view["height"][y % size, x % size])

    async def preview_column(self, source: Stored, x: int, y: int) -> PreviewColumn:
        previewed, cell = self._backdrops.previewed(source.world), Lattice(x, y, 1, 1, 1)
        take = partial(previewed.preview, cell)
        return PreviewColumn.of(await self._memory.get((previewed.key, cell), take))

    async def landmarks(self, source: Stored, tile: Tile) -> Landmarks:
        check_tile(source, tile)
        profile, previewed = source.world.profile, self._backdrops.previewed(source.world)
        if (farthest := landmark_zoom(profile)) is None:
            return Landmarks(landmarks=[])
        if tile.z < farthest:
            raise NotFoundError(
                f"A tile of zoom {tile.z} is too large to search for landmarks. "
                f"Use zoom {farthest} or nearer."
            )
        side = tile.span * profile.chunk_size
        blocks = Lattice(tile.x * side, tile.y * side, 1, side, side)

        async def find() -> Landmarks:
            return Landmarks.of(await previewed.landmarks(blocks))

        landmarks: Landmarks = await self._memory.get((previewed.key, "landmarks", tile), find)
        return landmarks

    def _viewer(self, source: Stored, layer: str | None = None) -> Viewer:
        shared = self._memory, self._in_progress, self._listings, self._attempts
        return Viewer(source, self._backend.encoder, *shared, layer)

    async def _near(self, viewer: Viewer, tile: Tile, style: Style) -> Picture:
        scene = await near_scene(viewer, tile, with_ring=style.is_shaded)
        return await _paint(viewer, tile, style, scene, _NO_BACKDROP)

    async def _layered(self, viewer: Viewer, tile: Tile, style: Style) -> Picture:
        has_chunks = style.shows_chunks(viewer.source.world)
        listing = await Listing.of(viewer, tile) if has_chunks else None
        backdrop = _NO_BACKDROP
        if style.show is not Show.STORED and not (listing and listing.is_full):
            backdrop = await self._backdrops.under(viewer, tile)

        stamps = listing.stamps.values() if listing else ()
        name = (viewer.key, "picture", tile, style, backdrop.state, backdrop.stamp, *stamps)
        picture: Picture | None = self._memory.peek(name)
        if picture is not None:
            return picture
        if listing:
            scene = await listing.scene(self._build_seconds)
        else:
            scene = Scene(blank(tile.side(viewer.chunk_size) + 2 * MARGIN), TileState.COMPLETE)
        picture = await _paint(viewer, tile, style, scene, backdrop)
        if scene.is_current and backdrop.state is not TileState.BUILDING:
            self._memory.put(name, picture)
        return picture


def check_tile(source: Stored, tile: Tile) -> None:
    x0, y0, x1, y1 = bounds = source.world.profile.bounds
    if not tile.chunks_within(bounds):
        raise OutsideWorldError(
            f"That tile lies outside the world, whose chunks run from ({x0}, {y0}) to "
            f"({x1}, {y1}). A tile of zoom {tile.z} is {tile.span} chunks a side."
        )


def sole_origin(world: WorldSpec, tile: Tile, style: Style) -> tuple[Origin, Hashable] | None:
    """What a tile is made from, and a key for its content. None if the store bears on it."""
    if style.shows_chunks(world):
        return (Origin.CHUNKS, world.key) if tile.z >= NEAR_ZOOM else None
    if style.show is not Show.STORED and backdrop_of(world, style.layer) is Origin.PREVIEW:
        return Origin.PREVIEW, (world.key, world.profile.preview_fingerprint)
    return None


async def _paint(
    viewer: Viewer, tile: Tile, style: Style, scene: Scene, backdrop: Backdrop
) -> Picture:
    view = scene.view
    has_chunks = view["known"][INNER]
    origins = [Origin.CHUNKS] if has_chunks.any() else []
    if backdrop.origin and (behind := backdrop.view):
        view = await in_thread(lambda: over(scene.view, behind()))
        origins += [backdrop.origin] if (view["known"][INNER] > has_chunks).any() else []

    sea_level = viewer.source.world.profile.spec.layout.sea
    if style.cells:
        paint = partial(coarse, view, tile, style.cells)
    elif style.terrarium:
        paint = partial(terrarium, view, sea_level, style.water)
    else:
        gaps_failed = backdrop.state is TileState.FAILED
        arguments = viewer.chunk_size, style.layer, sea_level, scene.failed
        paint = partial(draw, view, tile, *arguments, gaps_failed=gaps_failed)
    png = await viewer.encoder.run(paint, _DRAWING_BYTES * view.size)
    state = next(each for each in _STATES if each in (scene.state, backdrop.state))
    return Picture(png, state, tuple(origins))
