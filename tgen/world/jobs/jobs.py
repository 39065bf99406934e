"""Creating, steering and running jobs. The command line and the server both come here."""

import hashlib
import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tgen.errors import InputError, TgenError
from tgen.terrain.areas import Area
from tgen.world.errors import ClosedError, StoreError
from tgen.world.jobs.job import ACTIVE, UNFINISHED, Job, clip
from tgen.world.jobs.runner import CHECKPOINT_SECONDS, Filler, LocalFiller, Runner
from tgen.world.jobs.table import JobTable
from tgen.world.settings import Settings, data_folder
from tgen.world.store import Store
from tgen.world.world import World

log = logging.getLogger(__name__)

Watcher = Callable[[Job], object]
Worlds = Callable[[str, int], World]
"""Gives the world of a profile's name and a seed, or raises NotFoundError."""
_POLL_SECONDS = 1.0


class Jobs:
    def __init__(self, settings: Settings, store: Store, worlds: Worlds | None = None) -> None:
        self._table = JobTable(_list_path(settings, store))
        self._store = store
        self._worlds = worlds
        self._unsaved: dict[str, Job] = {}
        """Jobs whose end could not be written, as on a full disk."""
        self._wake = threading.Event()
        self._closing = threading.Event()
        self._thread: threading.Thread | None = None

    def create(self, world: World, area: Area, post: str | None = None) -> Job:
        """Queue a job, for a process that has called `start`."""
        job = self._table.add(self._new(world, area, post), area)
        self._wake.set()
        return job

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
        job = self._table.move(job_id, "queued", UNFINISHED, "resume")
        self._wake.set()
        return job

    def cancel(self, job_id: str) -> Job:
        self._save_unsaved()
        return self._table.move(job_id, "cancelled", (*UNFINISHED, "cancelled"), "cancel")

    def run(
        self,
        world: World,
        area: Area,
        post: str | None = None,
        *,
        filler: Filler | None = None,
        watch: Watcher = lambda job: None,
    ) -> Job:
        """Run a job in this thread, or take over an unfinished one for the same chunks.

        It starts from the centre again, so every chunk that it skips was seen sound just now.
        """
        new = self._new(world, area, post)
        # Locked before it is listed, or a server on the same list could take it first.
        lock = self._table.lock(new.id)
        assert lock
        job = self._table.add(new, area, unless_unfinished=True)
        if job is not new:
            self._table.unlock(new.id, lock, for_good=True)
            job = self.resume(job.id).restarted(world, area)
            lock = self._table.lock(job.id, wait=CHECKPOINT_SECONDS)
        if lock is None:
            log.info("Another process is running this job (%s). Following it.", job.id)
        while lock is None:
            lock = self._table.lock(job.id, wait=CHECKPOINT_SECONDS)
            job = self._table.get(job.id)
            watch(job)
        try:
            if job.state in ACTIVE:
                self._work(job, area, filler or LocalFiller(world, post), world, watch)
        finally:
            self._table.unlock(job.id, lock, for_good=job.state not in UNFINISHED)
        return job

    def start(self) -> None:
        """From now on, run queued and interrupted jobs in the background, the oldest first."""
        if self._thread is None and not self._store.is_off:
            self._thread = threading.Thread(target=self._serve, name="tgen-jobs", daemon=True)
            self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._wake.set()
        if self._thread:
            self._thread.join()

    def _new(self, world: World, area: Area, post: str | None) -> Job:
        if self._store.is_off:
            raise InputError("A job fills the store, and the store is off. Give a --store.")
        return Job.covering(world, area, post)

    def _serve(self) -> None:
        last_complaint = ""
        while not self._closing.is_set():
            self._wake.clear()
            try:
                self._save_unsaved()
                if any(self._take_up(job) for job in self._table.active()):
                    continue
            except Exception as error:
                if str(error) != last_complaint:
                    log.error("Jobs are held up. %s", error)
                last_complaint = str(error)
            self._wake.wait(_POLL_SECONDS)

    def _take_up(self, job: Job) -> bool:
        """False if the job is for another process: one that is running it, or has its profile."""
        assert self._worlds, "only a service runs jobs in the background"
        try:
            world = self._worlds(job.profile, job.seed)
            key = world.key(job.post)
        except InputError:
            return False
        if key != job.key and world.profile.source != job.source:
            return False
        lock = self._table.lock(job.id)
        if lock is None:
            return False
        try:
            job = self._table.get(job.id)
            if job.state not in ACTIVE:
                return False
            try:
                area = self._table.area(job.id)
                if key != job.key:
                    log.info("The generator of job %s has changed. It starts again.", job.id)
                    job = job.restarted(world, area)
            except TgenError as error:
                job.state, job.error = "failed", str(error)
                self._table.save(job)
                return True
            log.info("Job %s is running, from %d of %d chunks.", job.id, job.settled, job.total)
            self._work(job, area, LocalFiller(world, job.post), world, lambda job: None)
            log.info("Job %s is %s. %s", job.id, job.state, job.error or "")
            return True
        finally:
            self._table.unlock(job.id, lock, for_good=job.state not in UNFINISHED)

    def _work(self, job: Job, area: Area, filler: Filler, world: World, watch: Watcher) -> None:
        """Run a job whose lock we hold, and leave it in the state that it ended in."""
        wanted = True

        def checkpoint() -> bool:
            nonlocal wanted
            if self._closing.is_set():
                raise ClosedError
            state = self._table.save(job) or self._table.add(job, area).state
            wanted = wanted and state in ACTIVE
            watch(job)
            return wanted

        job.state, job.error = "running", None
        try:
            Runner(job, clip(area, world), filler).run(checkpoint)
            while not wanted and self._table.save(job) in ACTIVE:  # resumed as it wound down
                wanted = True
                Runner(job, clip(area, world), filler).run(checkpoint)
            job.state = "done" if wanted or job.settled >= job.total else "queued"
        except ClosedError:
            job.state = "queued"
        except TgenError as error:
            job.state, job.error = "failed", str(error)
        except Exception as error:
            job.state, job.error = "failed", f"{type(error).__name__}: {error}"
            raise
        except BaseException:
            job.state = "paused"  # Ctrl-C means stop, not that a server should take over.
            raise
        finally:
            try:
                job.state = self._table.save(job) or job.state
            except StoreError:
                self._unsaved[job.id] = job
            watch(job)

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


def _list_path(settings: Settings, store: Store) -> Path:
    """In a folder store, so that all who share the one share the other."""
    if settings.jobs:
        return settings.jobs
    if store.is_remote or store.is_off:
        name = hashlib.sha256(store.location.encode()).hexdigest()[:12]
        return data_folder() / f"jobs-{name}.sqlite"
    return Path(store.location, "jobs.sqlite")
