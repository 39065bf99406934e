"""Creating, steering and running jobs. The command line and the server both come here."""

import asyncio
import hashlib
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from tgen.errors import ClosedError, InputError, JobStateError, StoreError, TgenError
from tgen.generator import Profile
from tgen.jobs.job import ACTIVE, UNFINISHED, Failure, Job, State, clip
from tgen.jobs.runner import CHECKPOINT_SECONDS, Filler, walk
from tgen.jobs.table import JobTable
from tgen.settings import data_folder
from tgen.sources.backend import Backend, WorldLike
from tgen.sources.stored import Stored
from tgen.store import REGION
from tgen.terrain.areas import Area
from tgen.terrain.rings import Coordinates
from tgen.workers.loop import in_thread

log = logging.getLogger(__name__)

Watcher = Callable[[Job], object]
_POLL_SECONDS = 0.25
_WIND_DOWN_SECONDS = 120


class Jobs:
    """A store's job list, which any number of processes share. Every method blocks.

    A job belongs to one key, and is done only once the store holds that key's chunks.
    """

    def __init__(self, backend: Backend, profiles: Mapping[str, Profile] = {}) -> None:
        self._backend, self._profiles, self._store = backend, profiles, backend.store
        self._table = JobTable(_list_path(backend))
        self._unsaved: dict[str, Job] = {}
        """Jobs whose end could not be written, as on a full disk."""
        self._started = False
        self._warn_once = cache(log.warning)

    def create(self, world: WorldLike, area: Area, post: str | None = None) -> Job:
        """Queue a job, for a process that has called `start`."""
        return self._table.add(self._new(world.source(post), area), area)

    def get(self, job_id: str) -> Job:
        return self._as_it_stands(self._table.get(job_id))

    def list(self) -> list[Job]:
        """The oldest first."""
        return [self._as_it_stands(job) for job in self._table.all()]

    def pause(self, job_id: str) -> Job:
        self._save_unsaved()
        return self._table.move(job_id, "paused", UNFINISHED, "pause")

    def resume(self, job_id: str) -> Job:
        self._save_unsaved()
        return self._table.move(job_id, "queued", UNFINISHED, "resume")

    def cancel(self, job_id: str) -> Job:
        self._save_unsaved()
        return self._table.move(job_id, "cancelled", (*UNFINISHED, "cancelled"), "cancel")

    def retry(self, job_id: str) -> Job:
        """Queue a job again that is done but had failures. It skips the chunks that are stored."""
        self._save_unsaved()
        job = self.get(job_id)
        if job.state != "done" or not job.failed:
            raise JobStateError(
                f"Cannot retry job {job_id}: only a job that is done and had failures can be. "
                "Resume it, or start a new job."
            )
        job.restart()
        job.state = "queued"
        return self._table.add(job, self._table.area(job_id))

    def failures_left(self, job_id: str) -> Sequence[Failure]:
        """Those of a job's listed failures whose chunks nothing has stored since."""
        job, stored = self.get(job_id), set[Coordinates]()
        for x, y in {
            (each.x // REGION * REGION, each.y // REGION * REGION) for each in job.failures
        }:
            stored.update(self._store.chunks_in(job.key, x, y, x + REGION - 1, y + REGION - 1))
        return [each for each in job.failures if (each.x, each.y) not in stored]

    def stop_writing_to(self, key: str) -> Sequence[Job]:
        """Cancel the jobs that fill a world, and wait until their last chunks have landed."""
        writers = [job for job in self.list() if self._writes_to(job, key)]
        cancelled = [self.cancel(job.id) for job in writers if job.state in UNFINISHED]
        for job in writers:  # One that was cancelled a moment ago may be winding down too.
            if (lock := self._table.lock(job.id, wait=_WIND_DOWN_SECONDS)) is None:
                raise StoreError(
                    f"Job {job.id} is cancelled, but its process is still writing. "
                    "Wait for it or end it, then try again."
                )
            self._table.unlock(job.id, lock, for_good=True)
        return cancelled

    def run(
        self,
        world: WorldLike,
        area: Area,
        post: str | None = None,
        *,
        filler: Filler | None = None,
        watch: Watcher = lambda job: None,
    ) -> Job:
        """Run a job now, or take over an unfinished one for the same chunks.

        It starts from the centre again, so every chunk that it skips was seen sound just now.
        `watch` is called twice a second, from any thread, and at the end.
        """
        source = world.source(post)
        new = self._new(source, area)
        # Locked before it is listed, or a server on the same list could take it first.
        lock = self._table.lock(new.id)
        assert lock
        job = self._table.add(new, area, unless_unfinished=True)
        if job is not new:
            self._table.unlock(new.id, lock, for_good=True)
            job = self.resume(job.id)
            job.restart()
            lock = self._table.lock(job.id, wait=CHECKPOINT_SECONDS)
        if lock is None:
            log.info("Another process is running this job (%s). Following it.", job.id)
        while lock is None:
            lock = self._table.lock(job.id, wait=CHECKPOINT_SECONDS)
            job = self._table.get(job.id)
            watch(job)

        async def work() -> None:
            try:
                if job.state in ACTIVE:
                    # Ctrl-C means stop, not that a server should take over.
                    await self._work(job, area, source, filler or source, watch, "paused")
            finally:
                self._table.unlock(job.id, lock, for_good=job.state not in UNFINISHED)

        self._backend.loop.run(work)
        watch(job)
        return job

    def start(self) -> None:
        """From now on, run queued and interrupted jobs in the background, the oldest first."""
        if not (self._started or self._store.is_off):
            self._started = True
            self._backend.loop.submit(self._serve)

    def _new(self, source: Stored, area: Area) -> Job:
        if self._store.is_off:
            raise InputError("A job fills the store, and the store is off. Give a --store.")
        return Job.covering(source.world, area)

    async def _serve(self) -> None:
        while True:
            try:
                await in_thread(self._save_unsaved)
                for job in await in_thread(self._table.active):
                    if source := await self._source_of(job):
                        await self._take_up(job, source)
            except Exception as error:
                self._warn_once(f"Jobs are held up. {error}")
            await asyncio.sleep(_POLL_SECONDS)

    async def _source_of(self, job: Job) -> Stored | None:
        """None if the job is for a process that has another profile, binary or model."""
        with suppress(KeyError, InputError):
            profile = self._profiles[job.profile].with_options(job.options)
            source = self._backend.source(profile, job.seed, job.post)
            if source.world.key == job.key:
                profile = await self._backend.bounded(profile, job.seed)
                return self._backend.source(profile, job.seed, job.post)
            self._warn_once(
                f"Job {job.id} is for another version of {job.profile} or of its model, so this "
                "server leaves it. Run it with that version, or cancel it and start a new one."
            )
        return None

    async def _take_up(self, job: Job, source: Stored) -> None:
        if (lock := await in_thread(self._table.lock, job.id)) is None:
            return
        try:
            job = await in_thread(self._table.get, job.id)
            if job.state not in ACTIVE:
                return
            try:
                area = await in_thread(self._table.area, job.id)
            except TgenError as error:
                job.state, job.error = "failed", str(error)
                await in_thread(self._table.save, job)
                return
            log.info("Job %s is running, from %d of %d chunks.", job.id, job.settled, job.total)
            await self._work(job, area, source, source, lambda job: None, "queued")
            log.info("Job %s is %s. %s", job.id, job.state, job.error or "")
        finally:
            self._table.unlock(job.id, lock, for_good=job.state not in UNFINISHED)

    async def _work(
        self, job: Job, area: Area, source: Stored, filler: Filler, watch: Watcher, stopped: State
    ) -> None:
        """Run a job whose lock we hold, and leave it in the state that it ended in."""
        wanted = True

        def checkpoint() -> bool:
            nonlocal wanted
            state = self._table.save(job) or self._table.add(job, area).state
            wanted = wanted and state in ACTIVE
            watch(job)
            return wanted

        job.state, job.error = "running", None
        post, size = source.world.post, source.world.profile.chunk_size
        try:
            inside, may_walk_again = await in_thread(clip, area, source.world), True
            while job.state == "running":
                places = post.order(inside, size) if post else inside
                await walk(job, places, filler, partial(in_thread, checkpoint))
                if not wanted and job.settled < inside.count:
                    # It may have been resumed as it wound down.
                    wanted = await in_thread(self._table.save, job) in ACTIVE
                    job.state = "running" if wanted else "queued"
                elif await in_thread(self._is_stored, job, inside):
                    job.state = "done"
                elif may_walk_again:
                    log.info("Chunks of job %s have left the store. It starts again.", job.id)
                    job.restart()
                    may_walk_again = False
                else:
                    raise StoreError("Its chunks keep leaving the store. Find what removes them.")
        except ClosedError:
            job.state = "queued"
        except TgenError as error:
            job.state, job.error = "failed", str(error)
        except Exception as error:
            job.state, job.error = "failed", f"{type(error).__name__}: {error}"
            raise
        except asyncio.CancelledError:
            job.state = stopped
            raise
        finally:
            try:  # Not in a thread: the loop may be closing, and must not lose this.
                job.state = self._table.save(job) or job.state
            except StoreError:
                self._unsaved[job.id] = job

    def _is_stored(self, job: Job, area: Area) -> bool:
        return self._store.count(job.key, area) + job.failed >= area.count

    def _writes_to(self, job: Job, key: str) -> bool:
        """A post-processing job also stores the raw world that it is made from."""
        if job.key == key or not job.post:
            return job.key == key
        raw, processed = self._store.identity(key), self._store.identity(job.key)
        if raw is None or raw.post or (raw.seed, raw.options) != (job.seed, job.options):
            return False
        return processed.fingerprint == raw.fingerprint if processed else job.profile == raw.profile

    def _save_unsaved(self) -> None:
        for job in list(self._unsaved.values()):
            self._table.save(job)
            self._unsaved.pop(job.id, None)

    def _as_it_stands(self, job: Job) -> Job:
        if job.id in self._unsaved:
            return self._unsaved[job.id]
        if job.state == "running":
            with suppress(StoreError):
                if lock := self._table.lock(job.id):  # Its runner was killed, or has just ended.
                    job = self._table.get(job.id)
                    job.state = "queued" if job.state == "running" else job.state
                    self._table.unlock(job.id, lock, for_good=job.state not in UNFINISHED)
        return job


def _list_path(backend: Backend) -> Path:
    """In a folder store, so that all who share the one share the other."""
    store = backend.store
    if backend.settings.jobs:
        return backend.settings.jobs
    if store.is_remote or store.is_off:
        name = hashlib.sha256(store.location.encode()).hexdigest()[:12]
        return data_folder() / f"jobs-{name}.sqlite"
    return Path(store.location, "jobs.sqlite")
