"""World: the chunks of one profile and one seed. Its methods block."""

import os
import pickle
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from typing import Any, Self, TypeVar

from tgen.emulator import EngineName
from tgen.formats import tgc
from tgen.generator import Profile
from tgen.search import Search
from tgen.settings import Settings
from tgen.sources.backend import Backend
from tgen.sources.previewed import Previewed
from tgen.sources.stored import Stored
from tgen.terrain import Chunk, Landmark, Preview
from tgen.terrain.areas import Area
from tgen.terrain.lattice import Lattice
from tgen.workers.loop import Work, result_of
from tgen.workers.urgency import Urgency

T = TypeVar("T")
PathLike = str | os.PathLike[str]

_RUN_GRACE_SECONDS = 60.0


class World:
    """The chunks of one profile and one seed. Safe to share between threads, and across a fork.

        with World(profile="demo", seed=26879) as world:
            chunk = world.chunk(32803, 32803)

    An argument that is left out comes from its TGEN_* variable, or else from its default.
    """

    def __init__(
        self,
        profile: PathLike | None = None,
        seed: int | None = None,
        *,
        heightmap: PathLike | None = None,
        heightmap_scale: float | None = None,
        sea_level: int | str | None = None,
        heightmap_mask: PathLike | None = None,
        heightmap_width: int | None = None,
        options: Mapping[str, object] | None = None,
        engine: str | None = None,
        store: PathLike | None = None,
        workers: int | None = None,
        timeout: float | None = None,
        game: PathLike | None = None,
        device: str | None = None,
        models: Mapping[str, PathLike] | None = None,
    ) -> None:
        settings = Settings.load(
            profile=None if profile is None else [profile],
            heightmap=heightmap,
            heightmap_scale=heightmap_scale,
            sea_level=sea_level,
            heightmap_mask=heightmap_mask,
            heightmap_width=heightmap_width,
            seed=seed,
            options=options,
            engine=engine,
            store=store,
            workers=workers,
            timeout=timeout,
            game=game,
            device=device,
            models=models,
        )
        only_first = settings.model_copy(update={"profile": settings.profile[:1]})
        (loaded,) = only_first.load_profiles()
        backend = Backend(settings)
        try:
            backend.check_models()
            self._attach(backend, loaded, settings.seed_for(loaded))
        except BaseException:
            backend.close()
            raise
        self._owns_backend = True
        # In a thread, because the collector may run inside the lock that closing takes.
        closer = threading.Thread(target=self.backend.close, daemon=True)
        weakref.finalize(self, closer.start).atexit = False

    @classmethod
    def _on(cls, backend: Backend, profile: Profile, seed: int) -> Self:
        """One of a service's worlds. The service closes the backend."""
        world = cls.__new__(cls)
        world._attach(backend, profile, seed)
        world._owns_backend = False
        return world

    def _attach(self, backend: Backend, profile: Profile, seed: int) -> None:
        self.backend = backend
        self.seed = seed = profile.normalize_seed(seed)
        self.profile = profile = backend.with_bounds(profile, seed)
        self.store = backend.store
        self.timeout = backend.timeout(profile)
        self.source: Callable[[str | None], Stored] = partial(backend.source, profile, seed)
        """Gives the source of the raw world, or of a post-processor's."""

    def chunk(self, x: int, y: int, *, post: str | None = None) -> Chunk:
        """The chunk at (x, y), from the store or made now."""
        source, place = self.source(post), self._place(x, y)
        make = partial(self.backend.loop.run, partial(source.chunk, *place), self.backend.request())
        return tgc.decode(source.read(*place) or make())

    def chunks(
        self, coordinates: Iterable[tuple[int, int]], *, post: str | None = None
    ) -> Iterator[Chunk]:
        """The chunks in the order given. Every worker is kept busy, a few chunks ahead."""
        source = self.source(post)
        works = (partial(source.chunk, *self._place(x, y)) for x, y in coordinates)
        with closing(self._in_order(works, source.in_flight)) as results:
            yield from map(tgc.decode, results)

    def preview(
        self,
        x: int,
        y: int,
        step: int,
        columns: int,
        rows: int | None = None,
        *,
        landmarks: bool = False,
    ) -> Preview:
        """The raw land at every `step` blocks from block (x, y) on, from the profile's preview.

        `rows` defaults to `columns`. It uses every worker, and stores nothing.
        """
        lattice = Lattice(x, y, step, columns, columns if rows is None else rows)
        work = partial(self._previewed.preview, lattice, landmarks=landmarks)
        return self.backend.loop.run(work, self.backend.request())

    def previews(
        self, lattices: Iterable[tuple[int, int, int, int, int] | Lattice]
    ) -> Iterator[Preview]:
        """A preview for each (x, y, step, columns, rows), in the order given and a few ahead."""
        works = (partial(self._previewed.preview, Lattice(*each)) for each in lattices)
        return self._in_order(works, self.source(None).in_flight)

    def landmarks(self, x: int, y: int, columns: int, rows: int) -> tuple[Landmark, ...]:
        """Those in `columns` × `rows` blocks from block (x, y) on, by y and then x."""
        work = partial(self._previewed.landmarks, Lattice(x, y, 1, columns, rows))
        return self.backend.loop.run(work, self.backend.request())

    def find_places(
        self,
        area: Area,
        where: str,
        *,
        post: str | None = None,
        sort: str | None = None,
        exact: bool = False,
        estimate: bool = False,
        limit: int | None = None,
        skip: int = 0,
        scheduler: str | None = None,
    ) -> Search:
        """The chunks of `area` that meet the condition `where`, nearest its centre first."""
        return Search(
            self,
            area,
            where,
            None,
            post=post,
            sort=sort,
            exact=exact,
            estimate=estimate,
            limit=limit,
            skip=skip,
            scheduler=scheduler,
        )

    def find_seeds(
        self,
        seeds: range,
        area: Area,
        where: str,
        *,
        post: str | None = None,
        sort: str | None = None,
        exact: bool = False,
        estimate: bool = False,
        limit: int | None = None,
        skip: int = 0,
        scheduler: str | None = None,
    ) -> Search:
        """Those of `seeds`, in order, in whose world the whole of `area` meets the condition."""
        return Search(
            self,
            area,
            where,
            seeds,
            post=post,
            sort=sort,
            exact=exact,
            estimate=estimate,
            limit=limit,
            skip=skip,
            scheduler=scheduler,
        )

    def run(
        self, function: Callable[..., T], *arguments: Any, timeout: float | None = None
    ) -> Future[T]:
        """Call a module's `function(profile, seed, *arguments)` in a worker, under the clock."""
        boot_seconds = max(self.profile.boot_timeout, self.timeout)
        seconds = timeout or boot_seconds + self.timeout + _RUN_GRACE_SECONDS

        async def run() -> T:
            call = pickle.dumps(partial(function, self.profile, self.seed, *arguments))
            path = [os.path.abspath(entry) for entry in sys.path]
            result: T = await self.backend.workers.run(partial(_call_users, call, path), seconds)
            return result

        future = self.backend.loop.submit(run, Urgency(is_request=True), for_user=True)
        # A world that nothing refers to ends its workers, so its futures refer to it.
        future.add_done_callback(lambda _: self)
        return future

    @property
    def options(self) -> Mapping[str, int | float | str]:
        """The value of each of the profile's options, defaults included."""
        return self.profile.option_values

    @property
    def engine(self) -> EngineName:
        return self.backend.engine(self.profile).name

    def key(self, post: str | None = None) -> str:
        """Names this world in the store. It changes whenever any chunk could."""
        return self.source(post).world.key

    def close(self) -> None:
        """End the workers."""
        if self._owns_backend:
            self.backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<World {self.profile.name}, seed {self.seed}>"

    @property
    def _previewed(self) -> Previewed:
        return Previewed(self.backend.guest(self.profile, self.seed))

    def _in_order(self, works: Iterable[Work[T]], window: int) -> Generator[T, None, None]:
        ahead = deque[Future[T]]()
        try:
            for work in works:
                ahead.append(self.backend.loop.submit(work))
                if len(ahead) > window:
                    yield result_of(ahead.popleft())
            while ahead:
                yield result_of(ahead.popleft())
        finally:
            for future in ahead:
                future.cancel()

    def _place(self, x: int, y: int) -> tuple[int, int]:
        self.profile.check(x, y)
        return int(x), int(y)


def _call_users(call: bytes, path: list[str]) -> Any:
    """A user's module may lie in the current folder, which a worker otherwise leaves alone."""
    sys.path += [entry for entry in path if entry not in sys.path]
    return pickle.loads(call)()
