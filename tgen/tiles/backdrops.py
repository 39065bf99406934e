"""What a tile shows where no chunk is stored: the preview, or else samples of real chunks."""

import logging
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from tgen.errors import BusyError, ClosedError, TgenError
from tgen.generator import Generator
from tgen.limits import MIB
from tgen.render.views import View, view_of
from tgen.sources.backend import Backend
from tgen.sources.far import FarRun
from tgen.sources.previewed import Previewed
from tgen.sources.processed import Processed
from tgen.sources.spec import WorldSpec
from tgen.terrain.layers import BUILT_IN_LAYERS
from tgen.terrain.rings import Coordinates
from tgen.tiles.pictures import Origin, TileState
from tgen.tiles.previews import TilePreview
from tgen.tiles.sampler import Sampler
from tgen.tiles.samples import Samples
from tgen.tiles.scheme import NEAR_ZOOM, Tile
from tgen.tiles.viewer import FAILURE_SECONDS, Viewer
from tgen.workers.loop import all_of
from tgen.workers.single_flight import SingleFlight

if TYPE_CHECKING:  # It loads ONNX Runtime, which a raw world never needs.
    from tgen.tiles.far_land import FarLand

log = logging.getLogger(__name__)

PREVIEW_BYTES = 32 * MIB
SAMPLE_BYTES = 64 * MIB
FAR_BYTES = 48 * MIB


@dataclass(frozen=True)
class Backdrop:
    state: TileState
    origin: Origin | None = None
    stamp: Hashable = None
    """Changes with its view."""
    view: Callable[[], View] | None = None
    """Blocks. None where there is nothing to show."""


def backdrop_of(world: WorldSpec, layer: str | None) -> Origin | None:
    """What can stand in for the chunks in a view of this layer."""
    profile, is_built_in = world.profile, layer is None or layer in BUILT_IN_LAYERS
    if profile.preview and (is_built_in or layer in profile.preview.layers):
        return Origin.PREVIEW
    return Origin.SAMPLES if is_built_in or layer in profile.spec.layout.layers else None


class Backdrops:
    """Both kinds are taken of the raw world, and shared. A post-processor then reshapes them."""

    def __init__(self, backend: Backend, seconds: float) -> None:
        self._backend, self._seconds = backend, seconds
        self._previews = SingleFlight[TilePreview](
            PREVIEW_BYTES, lambda each: each.nbytes, failures=lambda _: FAILURE_SECONDS
        )
        self._samples = SingleFlight[Samples](SAMPLE_BYTES, lambda each: each.nbytes)
        self._far: SingleFlight[FarLand] = SingleFlight(
            FAR_BYTES, lambda each: each.nbytes, failures=lambda _: FAILURE_SECONDS
        )
        settings = backend.settings
        self._sampler = Sampler(max(settings.workers // 2, 1), settings.sample_seconds)

    async def under(self, viewer: Viewer, tile: Tile) -> Backdrop:
        backdrop, post = await self._raw(viewer, tile), viewer.source.world.post
        if post is None or post.strength is None or backdrop.state is TileState.BUILDING:
            return backdrop
        return await self._reshaped(viewer, tile, backdrop)

    async def _reshaped(self, viewer: Viewer, tile: Tile, backdrop: Backdrop) -> Backdrop:
        from tgen.tiles.far_land import FarLand

        source, raw = viewer.source.inner, backdrop.view
        if raw is None or not isinstance(source, Processed):
            return backdrop
        guest = self._backend.guest(source.world.profile, source.world.seed)

        async def begin() -> FarLand:
            land = FarLand(await FarRun.of(source, guest), tile)

            async def take(place: Coordinates) -> None:
                land.add(place, await land.look(place, land.side))

            while land.is_quick and land.waiting:  # A few at a time, so that others get a turn.
                turn = range(min(len(land.waiting), self._backend.settings.workers))
                await all_of(take(land.waiting.popleft()) for _ in turn)
            return land

        try:
            land = await self._far.get((viewer.key, Previewed(guest).key, tile), begin)
        except (BusyError, ClosedError):
            raise
        except TgenError as error:
            log.warning("The far land of tile %d/%d/%d failed: %s", *tile, error)
            return Backdrop(TileState.FAILED)
        state = backdrop.state
        if await self._sampler.refine(land, land.look, self._seconds):
            state = TileState.BUILDING
        elif land.seen < land.total:
            state = TileState.PARTIAL
        if not land.seen:
            return replace(backdrop, state=state)
        return Backdrop(
            state,
            backdrop.origin,
            (backdrop.stamp, land.seen),
            lambda: land.over(raw(), viewer.layer),
        )

    async def _raw(self, viewer: Viewer, tile: Tile) -> Backdrop:
        origin = backdrop_of(viewer.source.world, viewer.layer)
        if origin is Origin.PREVIEW:
            return await self._previewed(viewer, tile)
        if origin is Origin.SAMPLES and tile.z < NEAR_ZOOM:
            return await self._sampled(viewer, tile)
        return Backdrop(TileState.COMPLETE)

    def previewed(self, world: WorldSpec) -> Previewed:
        return Previewed(self._backend.guest(world.profile, world.seed))

    async def _previewed(self, viewer: Viewer, tile: Tile) -> Backdrop:
        source = self.previewed(viewer.source.world)

        async def take() -> TilePreview:
            try:
                return await TilePreview.of(source, tile)
            except TgenError as error:
                log.warning("The preview of tile %d/%d/%d failed: %s", *tile, error)
                raise

        try:
            preview = await self._previews.get((source.key, tile), take)
        except (BusyError, ClosedError):
            raise
        except TgenError:
            return Backdrop(TileState.FAILED)
        view = partial(preview.view, viewer.layer)
        return Backdrop(TileState.COMPLETE, Origin.PREVIEW, source.key, view)

    async def _sampled(self, viewer: Viewer, tile: Tile) -> Backdrop:
        profile, seed = viewer.source.world.profile, viewer.source.world.seed
        raw = replace(viewer, source=self._backend.source(profile, seed))
        name = (raw.key, raw.layer, tile)
        if (samples := self._samples.peek(name)) is None:
            self._samples.put(name, samples := Samples(tile, profile.chunk_size, profile.bounds))

        async def look(place: Coordinates, side: int) -> View:
            if (stored := await raw.view(place, side)) is not None:
                return stored
            guest = self._backend.guest(profile, seed)
            return await guest.run(partial(_sample, place, side, raw.layer))

        if await self._sampler.refine(samples, look, self._seconds):
            state = TileState.BUILDING
        elif samples.failed and not samples.seen:
            state = TileState.FAILED
        else:
            state = TileState.COMPLETE if samples.seen == samples.total else TileState.PARTIAL
        if not samples.seen:
            return Backdrop(state)
        view = partial(samples.view, profile.spec.layout.sea)
        return Backdrop(state, Origin.SAMPLES, samples.seen, view)


def _sample(place: Coordinates, side: int, layer: str | None, generator: Generator) -> View:
    return view_of(generator.chunk(*place), side, layer)
