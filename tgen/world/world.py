"""World: the chunks of one profile and one seed."""

import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from functools import cached_property
from typing import Any, Self, TypeVar

from tgen.emulator import EngineName
from tgen.generator import Profile, load_profile, normalize_seed
from tgen.terrain import Chunk, tgc
from tgen.world.errors import NotFoundError
from tgen.world.making import Outcome, Recipe, find
from tgen.world.pool import Priority, Task
from tgen.world.producer import Producer
from tgen.world.settings import Settings
from tgen.world.store import Identity

T = TypeVar("T")
PathLike = str | os.PathLike[str]

_RUN_GRACE_SECONDS = 60.0
_POST_BATCH = 16


class World:
    """The chunks of one profile and one seed. Safe to share between threads.

        with World(profile="demo", seed=26879) as world:
            chunk = world.chunk(32803, 32803)

    An argument that is left out comes from its TGEN_* variable, or else from its default.
    """

    def __init__(
        self,
        profile: PathLike | None = None,
        seed: int | None = None,
        *,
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
            seed=seed,
            engine=engine,
            store=store,
            workers=workers,
            timeout=timeout,
            game=game,
            device=device,
            models=models,
        )
        loaded = load_profile(settings.profile[0], game=settings.game)
        self._attach(Producer(settings), loaded, settings.seed)
        self._owns_producer = True
        # In a thread, because the collector may run inside one of the locks that closing takes.
        closer = threading.Thread(target=self._producer.close, daemon=True)
        weakref.finalize(self, closer.start).atexit = False

    @classmethod
    def _sharing(cls, producer: Producer, profile: Profile, seed: int) -> Self:
        """One of a service's worlds. The service closes the producer."""
        world = cls.__new__(cls)
        world._attach(producer, profile, normalize_seed(seed))
        world._owns_producer = False
        return world

    def _attach(self, producer: Producer, profile: Profile, seed: int) -> None:
        self._producer = producer
        self.profile = profile
        self.seed = seed
        self.store = producer.store
        self.timeout = producer.settings.timeout or profile.timeout
        self._raw = Identity(profile.name, profile.fingerprint, seed)

    def chunk(self, x: int, y: int, *, post: str | None = None) -> Chunk:
        """The chunk at (x, y), from the store or made now."""
        future = self._fetch(x, y, post, Priority.REQUEST)
        try:
            return tgc.decode(future.result())
        finally:
            future.cancel()

    def chunks(
        self, coordinates: Iterable[tuple[int, int]], *, post: str | None = None
    ) -> Iterator[Chunk]:
        """The chunks in the order given. Every worker is kept busy, a few chunks ahead."""
        ahead: deque[Future[bytes]] = deque()
        try:
            for x, y in coordinates:
                ahead.append(self._fetch(x, y, post, Priority.BATCH))
                if len(ahead) > self.window(post):
                    yield tgc.decode(ahead.popleft().result())
            while ahead:
                yield tgc.decode(ahead.popleft().result())
        finally:
            for future in ahead:
                future.cancel()

    def stored(self, x: int, y: int, *, post: str | None = None) -> bytes | None:
        """The chunk as .tgc, if the store has a sound copy. Never generates."""
        return find(self.store, self.identity(post), *self._place(x, y)).data or None

    def stored_in(
        self, x0: int, y0: int, x1: int, y1: int, post: str | None = None
    ) -> Iterator[tuple[int, int]]:
        """The chunks that the store has in a rectangle, corners included."""
        return self.store.chunks_in(self.key(post), x0, y0, x1, y1)

    def request(
        self, x: int, y: int, *, post: str | None = None, priority: Priority = Priority.REQUEST
    ) -> Future[bytes]:
        """The chunk as .tgc, without waiting. Raises BusyError when the queue is full."""
        place, counted = self._place(x, y), priority is Priority.REQUEST
        world = self.identity(post)
        return self._held(
            self._producer.order(self._recipe, world, place, priority, counted=counted)
        )

    def fill(self, x: int, y: int, *, post: str | None = None) -> Future[bool]:
        """Get the chunk into the store, as batch work. The result says whether it was missing.

        Unlike a request, it fails with StoreError if the chunk cannot be kept, and with
        BootError if no chunk could be made.
        """
        place, world = self._place(x, y), self.identity(post)
        filled = self._producer.order(self._recipe, world, place, Priority.BATCH, Outcome.filled)
        return self._held(filled)

    def run(
        self, function: Callable[..., T], *arguments: Any, timeout: float | None = None
    ) -> Future[T]:
        """Call a module's `function(profile, seed, *arguments)` in a worker, under the clock."""
        seconds = timeout or self._recipe.boot_seconds + self.timeout + _RUN_GRACE_SECONDS
        task = Task(function, (self.profile, self.seed, *arguments), seconds)
        return self._held(self._producer.pool.submit(task, Priority.REQUEST))

    def window(self, post: str | None = None) -> int:
        """How many chunks batch work should have in flight for no worker to wait."""
        return 4 * self._producer.pool.size + (_POST_BATCH if post else 0)

    @property
    def engine(self) -> EngineName:
        return self._producer.engine(self.profile.engine).name

    def key(self, post: str | None = None) -> str:
        """Names this world in the store. It changes whenever any chunk could."""
        return self.identity(post).key

    def identity(self, post: str | None = None) -> Identity:
        if post is None:
            return self._raw
        posts = self._producer.posts
        if post not in posts.names:
            raise NotFoundError(
                f"No post-processor is called {post!r}. Choose from: {', '.join(posts.names)}."
            )
        profile = self.profile
        return Identity(profile.name, profile.fingerprint, self.seed, post, posts.fingerprint(post))

    def close(self) -> None:
        """End the workers."""
        if self._owns_producer:
            self._producer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<World {self.profile.name}, seed {self.seed}>"

    @cached_property
    def _recipe(self) -> Recipe:
        kept = self._producer.settings.booted_seeds
        return Recipe(self.profile, self._raw, self.engine, self.timeout, self.store.location, kept)

    def _held(self, future: Future[T]) -> Future[T]:
        """A world that nothing refers to ends its workers, so its futures refer to it."""
        future.add_done_callback(lambda _: self)
        return future

    def _place(self, x: int, y: int) -> tuple[int, int]:
        self.profile.check(x, y)
        return int(x), int(y)

    def _fetch(self, x: int, y: int, post: str | None, priority: Priority) -> Future[bytes]:
        """A request that starts no worker if the chunk is stored."""
        data = self.stored(x, y, post=post)
        if data is None:
            return self.request(x, y, post=post, priority=priority)
        found: Future[bytes] = Future()
        found.set_result(data)
        return found
