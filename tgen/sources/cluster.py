"""Running one world's work on a Dask cluster.

Each Dask worker opens a backend of its own. For a job it writes straight to the shared store, so
only coordinates and small answers pass through the scheduler.
"""

import asyncio
import logging
import secrets
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self, TypeVar

from tgen.errors import (
    ClusterError,
    InputError,
    MissingExtraError,
    MixedArithmeticError,
    StoreError,
    TgenError,
)
from tgen.generator import load_profile
from tgen.heightmap import HeightmapProfile
from tgen.neural.catalog import catalog
from tgen.settings import Settings
from tgen.sources.backend import Backend
from tgen.sources.spec import WorldSpec
from tgen.sources.stored import Stored
from tgen.workers.loop import finished, in_thread

try:
    import distributed
except ImportError as error:
    raise MissingExtraError.for_extra("cluster", "--scheduler") from error

log = logging.getLogger(__name__)

T = TypeVar("T")

CONNECT_SECONDS = 15
_TASKS_A_THREAD = 3
_WIND_DOWN_SECONDS = 60
_MACHINE_SETTINGS = {"engine", "game", "device", "models", "nice"}
"""Where a Dask worker has its own TGEN_* variable for one of these, that wins."""


@dataclass(frozen=True)
class _Assignment:
    run: str | None
    """Names the folder of a file that proves a worker's store to be the coordinator's."""
    profile: str
    key: str
    preview: str | None
    post: str | None
    settings: dict[str, Any]


class Cluster:
    """Work that `stores` nothing needs no shared store."""

    def __init__(
        self, address: str, backend: Backend, world: WorldSpec, *, stores: bool = True
    ) -> None:
        if not address.strip():
            raise InputError("--scheduler is empty. Give tcp://HOST:PORT, or leave it out.")
        settings, post = backend.settings, world.post_name
        self._address = address
        self._store = backend.store
        self._waiting = False
        self._unfit: set[str] = set()
        """The Dask workers whose arithmetic is not the world's."""
        sent = settings.model_dump(mode="json", include=_MACHINE_SETTINGS | {"timeout"})
        sent["seed"] = world.seed
        if isinstance(world.profile, HeightmapProfile):
            sent |= world.profile.settings
        else:
            sent["profile"] = [world.profile.source]
        sent["options"] = dict(world.profile.option_values)
        sent["store"] = backend.store.location if stores else "off"
        own_models = catalog(settings.models).items() - catalog([]).items()
        sent["models"] = [f"{name}={file}" for name, file in own_models if name == post]
        run = f"runs/{secrets.token_hex(8)}" if stores else None
        preview = None if stores else world.profile.preview_fingerprint
        self._assignment = _Assignment(run, world.profile.name, world.key, preview, post, sent)
        with self._reaching():
            self._client: Any = distributed.Client(  # type: ignore[no-untyped-call]
                address, timeout=CONNECT_SECONDS, set_as_default=False
            )

    def __enter__(self) -> Self:
        try:
            if self._assignment.run:
                self._store.write_file(self._assignment.run, "shared", b"yes")
        except BaseException:
            self._client.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(StoreError):
            if self._assignment.run:
                self._store.objects.remove(self._assignment.run)
        with suppress(OSError):
            self._client.close(timeout=5)

    async def fill(self, x: int, y: int) -> bool:
        return await self.run(partial(_fill, x, y))

    async def run(self, work: Callable[[Backend, Stored], Awaitable[T]]) -> T:
        """Await `work` on some Dask worker, with its own backend and its source of this world."""
        while True:
            fit = await in_thread(self._fit_workers) if self._unfit else None
            try:
                return await self._run_on(fit, work)
            except MixedArithmeticError as error:
                *_, address = error.__notes__
                is_news = address not in self._unfit
                self._unfit.add(address)
                if not await in_thread(self._fit_workers):
                    raise
                if is_news:
                    log.warning("Going on without the Dask worker %s. %s", address, error)

    def _fit_workers(self) -> list[str]:
        with self._reaching():
            workers = self._client.nthreads(callback_timeout=CONNECT_SECONDS)
        return [address for address in workers if address not in self._unfit]

    async def _run_on(
        self, workers: list[str] | None, work: Callable[[Backend, Stored], Awaitable[T]]
    ) -> T:
        # Should those workers leave, any other may try.
        where = {"workers": workers, "allow_other_workers": True} if workers else {}
        with self._reaching():
            task = self._client.submit(_on_site, self._assignment, work, pure=False, **where)
        ended: Future[None] = Future()
        task.add_done_callback(lambda _: ended.set_result(None))
        waiting = asyncio.wrap_future(ended)
        try:
            await asyncio.wait([waiting])
        except asyncio.CancelledError:
            # Dask cannot say whether it has begun, and it must not land after its job has ended.
            grace = asyncio.wait([waiting], timeout=0 if self._waiting else _WIND_DOWN_SECONDS)
            await finished(asyncio.create_task(grace))
            if not waiting.done():
                raise
        try:
            result: T = await finished(in_thread(task.result))
            return result
        except BaseException as error:
            if task.cancelled():
                raise self._lost(error) from error
            raise

    async def window(self) -> int:
        return await in_thread(self._window)

    def _window(self) -> int:
        """Follows the cluster as workers come and go."""
        with self._reaching():
            if self._client.status != "running":
                raise OSError("the connection was lost")
            threads = sum(self._client.nthreads(callback_timeout=CONNECT_SECONDS).values())
        if not threads and not self._waiting:
            log.warning("The scheduler at %s has no workers. Waiting for one.", self._address)
        self._waiting = not threads
        return _TASKS_A_THREAD * max(1, int(threads))

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Dask has no common root for its errors.
            raise self._lost(error) from error

    def _lost(self, error: BaseException) -> ClusterError:
        cause = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
        return ClusterError(
            f"Cannot reach a Dask scheduler at {self._address}: {cause}. "
            "Check that it is running and that the address reads tcp://HOST:PORT."
        )


@dataclass
class _Site:
    """A Dask worker's backend for one world. It outlives the job, so generators stay booted."""

    backend: Backend
    source: Stored
    users: int = 0
    proven_runs: set[str] = field(default_factory=set)


_sites: dict[str, _Site] = {}
_sites_lock = threading.Lock()


def _fill(x: int, y: int, _: Backend, source: Stored) -> Awaitable[bool]:
    return source.fill(x, y)


def _on_site(assignment: _Assignment, work: Callable[[Backend, Stored], Awaitable[T]]) -> T:
    """A Dask task."""
    with _sites_lock:
        site = _site_for(assignment)
        site.users += 1
    try:
        return site.backend.loop.run(partial(work, site.backend, site.source))
    except MixedArithmeticError as error:
        error.add_note(distributed.get_worker().address)
        raise
    finally:
        with _sites_lock:
            site.users -= 1


def _site_for(assignment: _Assignment) -> _Site:
    worker = distributed.get_worker()
    name = repr((worker.address, assignment.key, assignment.preview, assignment.settings))
    try:
        if name not in _sites:
            # One other stays open, so that two jobs can share the cluster.
            for idle in [other for other, site in _sites.items() if not site.users][:-1]:
                _sites.pop(idle).backend.close()
            _sites[name] = _open_site(assignment, worker.state.nthreads)
        site = _sites[name]
        if assignment.run and assignment.run not in site.proven_runs:
            if site.backend.store.read_file(assignment.run, "shared") is None:
                raise ClusterError(
                    f"It sees another store at {site.backend.store.location}. "
                    "Use an s3:// store, or a folder that every machine shares."
                )
            site.proven_runs.add(assignment.run)
    except (TgenError, OSError) as error:
        raise ClusterError(f"The Dask worker {worker.address} cannot help. {error}") from error
    return site


def _open_site(assignment: _Assignment, workers: int) -> _Site:
    own = Settings.load()
    given = assignment.settings | own.model_dump(include=_MACHINE_SETTINGS, exclude_unset=True)
    # A worker may keep the profile at another path.
    for path in own.profile if "profile" in own.model_fields_set and "profile" in given else ():
        if load_profile(path, game=given["game"]).name == assignment.profile:
            given["profile"] = [path]
    settings = Settings.load(**given, workers=workers)
    backend, (profile,) = Backend(settings), settings.load_profiles()
    backend.check_models()
    seed = settings.seed_for(profile)
    source = backend.source(backend.with_bounds(profile, seed), seed, assignment.post)
    if (key := source.world.key) != assignment.key:
        raise ClusterError(
            f"Its binary, data, profile, model or tgen differs: the world's hash is {key} there "
            f"and {assignment.key} here. Give every machine the same files and the same tgen."
        )
    if assignment.preview not in (None, profile.preview_fingerprint):
        raise ClusterError("Its profile has another preview. Give every machine the same files.")
    return _Site(backend, source)
