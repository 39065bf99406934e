"""Getting chunks made: one pool, one store and one queue, for any number of worlds."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tgen.emulator import EngineChoice, EngineName, FaultKind, GuestFault, choose_engine
from tgen.world.errors import ClosedError
from tgen.world.making import Outcome, Recipe, find, find_or_generate, keep
from tgen.world.pool import Pool, Priority, Task
from tgen.world.settings import Settings
from tgen.world.sharing import Claim, SharedWork, Work
from tgen.world.store import Identity, Store

if TYPE_CHECKING:
    from tgen.world.post import PostProcessors

log = logging.getLogger(__name__)

GRACE_SECONDS = 10.0
"""What the parent's clock adds to the guest's limit, for the report, encoding and storing."""
_WARNING_INTERVAL = 60.0


@dataclass(frozen=True)
class Stats:
    workers: int
    busy: int
    queued: int
    replaced: int
    generated: int = 0
    faults: int = 0
    timeouts: int = 0
    damaged: int = 0
    failed_writes: int = 0


class Producer:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = Store(settings.store)
        self.pool = Pool(settings.workers, settings.nice)
        self.on_generated: list[Callable[[float], None]] = []
        """Each is called with the seconds that a chunk took."""
        self._shared = SharedWork(settings.queue)
        self._store_threads = ThreadPoolExecutor(4, "tgen-store")
        self._lock = threading.Lock()
        self._engines: dict[str | None, EngineChoice] = {}
        self._counts = Counter[str]()
        self._next_warning = 0.0
        self._posts: PostProcessors | None = None
        # A bad model, or a GPU that is not there, should fail now and not at some request.
        if settings.models or settings.device == "cuda":
            self.posts.load_at_start()

    @property
    def posts(self) -> "PostProcessors":
        with self._lock:
            if self._posts is None:
                from tgen.world.post import PostProcessors

                given = self.settings
                self._posts = PostProcessors(given.models, given.device, workers=given.workers)
            return self._posts

    def engine(self, pinned: EngineName | None) -> EngineChoice:
        """Chosen, and logged, the first time that it is needed. A profile's pin replaces "auto"."""
        if self.settings.engine != "auto":
            pinned = None
        with self._lock:
            if pinned not in self._engines:
                choice = self._engines[pinned] = choose_engine(pinned or self.settings.engine)
                reason = "the profile pins it" if pinned else choice.reason
                log.info("Engine: %s (%s)", choice.name, reason)
            return self._engines[pinned]

    def order(
        self,
        recipe: Recipe,
        world: Identity,
        place: tuple[int, int],
        priority: Priority,
        pick: Callable[[Outcome], Any] = Outcome.chunk_bytes,
        *,
        counted: bool = False,
    ) -> Claim:
        """A future of `pick(outcome)` for a chunk of `world`, raw or post-processed."""

        def start(work: Work) -> Future[Outcome]:
            if world.post is None:
                made = self._generate(work, recipe, place)
            else:
                made = self._post_process(work, recipe, world, place)
            made.add_done_callback(lambda done: self._record(world, done))
            return made

        return self._shared.claim((world.key, place), start, pick, priority, counted=counted)

    def stats(self) -> Stats:
        pool = self.pool
        with self._lock:
            counts = dict(self._counts)
        return Stats(pool.size, pool.busy, pool.queued, pool.replaced, **counts)

    def close(self) -> None:
        self._shared.close()
        self.pool.close()
        if self._posts:
            self._posts.close()
        self._store_threads.shutdown(wait=False, cancel_futures=True)

    def _generate(self, work: Work, recipe: Recipe, place: tuple[int, int]) -> Future[Outcome]:
        task = Task(
            find_or_generate,
            (recipe, *place),
            seconds=recipe.timeout + GRACE_SECONDS + self.store.objects.patience,
            boots=recipe.generator_name,
            boot_seconds=recipe.boot_seconds,
        )
        made = self.pool.submit(task, work.priority)
        work.on_promotion.append(lambda: self.pool.promote(made))
        return made

    def _post_process(
        self, work: Work, recipe: Recipe, world: Identity, place: tuple[int, int]
    ) -> Future[Outcome]:
        made: Future[Outcome] = Future()

        boot_errors: list[Outcome] = []

        def neighbour_bytes(neighbour: Outcome) -> bytes:
            if neighbour.boot_error:
                boot_errors.append(neighbour)
            return neighbour.chunk_bytes()

        def raw(x: int, y: int) -> Future[bytes]:
            claim = self.order(recipe, recipe.identity, (x, y), work.priority, neighbour_bytes)
            work.on_promotion.append(claim.work.promote)
            return claim

        def begin() -> None:
            outcome = find(self.store, world, *place)
            if outcome.data:
                made.set_result(outcome)
                return
            assert world.post is not None
            processed = self.posts.submit(
                world.post, recipe.profile, *place, raw, world=recipe.identity.key
            )
            made.add_done_callback(lambda _: processed.cancel())
            processed.add_done_callback(lambda _: self._step(made, end, outcome, processed))

        def end(outcome: Outcome, processed: Future[bytes]) -> None:
            if boot_errors:
                made.set_result(boot_errors[0])
                return
            outcome.data = processed.result()
            keep(self.store, world, *place, outcome)
            made.set_result(outcome)

        self._step(made, begin)
        return made

    def _step(self, made: Future[Outcome], function: Callable[..., None], *arguments: Any) -> None:
        """Run a step towards `made` in a thread that may wait for the store."""

        def guarded() -> None:
            try:
                if not made.done():
                    function(*arguments)
            except Exception as error:
                with suppress(InvalidStateError):
                    made.set_exception(error)

        try:
            self._store_threads.submit(guarded)
        except RuntimeError:
            with suppress(InvalidStateError):
                made.set_exception(ClosedError())

    def _record(self, world: Identity, made: Future[Outcome]) -> None:
        if made.cancelled():
            return
        outcome = Outcome() if made.exception() else made.result()
        # A post-processed chunk only repeats the fault of a raw one.
        error = None if world.post else made.exception() or outcome.boot_error
        timed_out = isinstance(error, GuestFault) and error.kind is FaultKind.TIMEOUT
        with self._lock:
            self._counts.update(
                generated=outcome.generated,
                faults=isinstance(error, GuestFault) and not timed_out,
                timeouts=timed_out,
                damaged=outcome.damage is not None,
                failed_writes=outcome.store_error is not None,
            )
        if outcome.damage:
            log.warning("%s It was made again.", outcome.damage)
        if outcome.store_error and time.monotonic() >= self._next_warning:
            self._next_warning = time.monotonic() + _WARNING_INTERVAL
            log.warning("Chunks are not being kept. %s", outcome.store_error)
        if outcome.seconds:
            for observe in self.on_generated:
                observe(outcome.seconds)
