"""What all of a service's sources run on: one loop, one store and the workers."""

import logging
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from operator import attrgetter
from pathlib import Path
from typing import Protocol
from weakref import WeakSet

from cachetools import LRUCache

from tgen.emulator import EngineChoice
from tgen.errors import NotFoundError
from tgen.generator import Profile
from tgen.neural.catalog import ERODE_1, ModelFile, catalog, read_model_file
from tgen.neural.post import PostProcessor
from tgen.settings import Settings
from tgen.sources.encoder import Encoder
from tgen.sources.generated import Generated
from tgen.sources.processed import Models, Processed
from tgen.sources.spec import WorldSpec
from tgen.sources.stored import SharedStore, Stored
from tgen.store import Store
from tgen.terrain.rings import Bounds
from tgen.workers.loop import Loop
from tgen.workers.pool import Pool
from tgen.workers.urgency import Urgency, WaitingRoom

log = logging.getLogger(__name__)

_POST_BATCH = 16
_BOUNDS_KEPT = 4096


@dataclass(frozen=True)
class Stats:
    workers: int
    busy: int
    queued: int
    replaced: int = 0
    generated: int = 0
    faults: int = 0
    timeouts: int = 0
    damaged: int = 0
    failed_writes: int = 0
    boots: int = 0
    over_quota: int = 0


class Backend:
    """Starts nothing until it is used. After a fork, the child's copy starts afresh."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = Store(settings.store)
        self.on_generated: list[Callable[[float], None]] = []
        """Each is called with the seconds that a chunk took."""
        self._engines: dict[tuple[str | None, int], EngineChoice] = {}
        self._read_models: dict[Path, ModelFile] = {}
        self._bounds = LRUCache[str, Bounds](_BOUNDS_KEPT)
        self._equip()
        _open.add(self)

    def source(self, profile: Profile, seed: int, post: str | None = None) -> Stored:
        """A world's chunks, raw or post-processed."""
        if post is not None:
            profile.need_terrain("post-processing")
        seed, window = profile.normalize_seed(seed), 4 * self.workers.size
        raw = Stored(self.guest(profile, seed), self._shared, window)
        if post is None:
            return raw
        world = WorldSpec(profile, seed, self.post_processor(post))
        processed = Processed(world, raw, self.workers, self._models)
        return Stored(processed, self._shared, window + _POST_BATCH)

    def guest(self, profile: Profile, seed: int) -> Generated:
        """A world's raw chunks straight from the workers, with nothing stored."""
        world = WorldSpec(profile, profile.normalize_seed(seed))
        engine, timeout = lambda: self.engine(profile).name, self.timeout(profile)
        return Generated(world, self.workers, engine, timeout, self.on_generated)

    async def bounded(self, profile: Profile, seed: int) -> Profile:
        """The profile with that seed's bounds, whichever it had. A worker may have to boot."""
        if not profile.spec.bounds_need_boot:
            return profile
        guest = self.guest(profile, seed)
        if (bounds := self._bounds.get(guest.world.key)) is None:
            bounds = self._bounds[guest.world.key] = await guest.run(attrgetter("profile.bounds"))
        return profile.with_bounds(bounds)

    def with_bounds(self, profile: Profile, seed: int) -> Profile:
        """`bounded`, for a thread that may block."""
        if not profile.spec.bounds_need_boot:
            return profile
        return self.loop.run(partial(self.bounded, profile, seed), self.request())

    def request(self) -> Urgency:
        """For work that someone is waiting for. It is refused when too many are."""
        return Urgency(is_request=True, room=self.waiting_room)

    def timeout(self, profile: Profile) -> float:
        return self.settings.timeout or profile.timeout

    def engine(self, profile: Profile) -> EngineChoice:
        """Chosen, and logged, the first time that it is needed."""
        if (key := (profile.engine, profile.bits)) not in self._engines:
            choice = self._engines[key] = profile.engine_for(self.settings.engine)
            log.info("Engine: %s (%s)", choice.name, choice.reason)
        return self._engines[key]

    @cached_property
    def model_files(self) -> dict[str, Path]:
        return catalog(self.settings.models)

    def post_processor(self, asked: str) -> PostProcessor:
        """By its name, which a colon and a strength may follow."""
        name, has_strength, strength = asked.partition(":")
        if name not in self.model_files:
            names = ", ".join(self.model_files)
            raise NotFoundError(f"No post-processor is called {name!r}. Choose from: {names}.")
        if (path := self.model_files[name]) not in self._read_models:
            self._read_models.setdefault(path, ModelFile(path, read_model_file(path)))
        return PostProcessor.of(name, self._read_models[path], strength if has_strength else None)

    def check_models(self) -> None:
        """A bad model, or a GPU that is not there, should fail now and not at some request."""
        if self.settings.models or self.settings.device == "cuda":
            for name, file in self.model_files.items():
                if file != ERODE_1:  # Few will ever ask for it.
                    self._models.load(self.post_processor(name).file)

    def stats(self) -> Stats:
        pool = self.workers
        return Stats(pool.size, pool.busy, pool.queued, **pool.counts, **self._shared.counts)

    def close(self) -> None:
        """Stop at once. Whatever is unfinished fails with ClosedError."""
        _open.discard(self)
        self.loop.close()

    def _equip(self) -> None:
        """Everything that belongs to one process."""
        given = self.settings
        self.workers = Pool(given.workers, given.nice, generators=given.booted_seeds)
        self.encoder = Encoder(given.workers, given.nice, given.encode_memory)
        self.loop = Loop(self.workers.close, self.encoder.pool.close)
        self.waiting_room = WaitingRoom(given.queue)
        self._shared, self._models = SharedStore(self.store), Models(given.device)


class WorldLike(Protocol):
    """A `World`, as the packages below `tgen.world` see it."""

    backend: Backend
    source: Callable[[str | None], Stored]


_open = WeakSet[Backend]()
_parents: list[object] = []
"""What a fork inherited is never finalized: it shares descriptors with the parent's."""


def _start_afresh() -> None:
    for backend in _open:
        _parents.append(dict(vars(backend)))
        backend._equip()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_start_afresh)
