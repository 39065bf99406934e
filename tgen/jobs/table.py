"""The job list on disk: one SQLite file that any number of processes share."""

import hashlib
import json
import logging
import sqlite3
import time
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from tgen.errors import JobStateError, NotFoundError, StoreError
from tgen.files import patiently
from tgen.jobs.job import ACTIVE, UNFINISHED, Job, State
from tgen.terrain.areas import Area, area_from_json

log = logging.getLogger(__name__)

_warn_once = cache(log.warning)

T = TypeVar("T")

VERSION = 1
FINISHED_JOBS_KEPT = 1000

# The state has a column of its own because anyone may change it; only a job's runner writes its
# record. An area can be long, so it stays out of the row that is rewritten twice a second.
_TABLES = (
    "CREATE TABLE jobs (id TEXT PRIMARY KEY, state TEXT, purpose TEXT, record TEXT)",
    "CREATE TABLE areas (id TEXT PRIMARY KEY, area TEXT)",
)
_SCHEMA = (*_TABLES, f"PRAGMA user_version = {VERSION}")

# These say nothing against the file's content.
_SURROUNDINGS = ("BUSY", "CANTOPEN", "FULL", "IOERR", "LOCKED", "PERM", "READONLY", "TOOBIG")


class JobTable:
    def __init__(self, path: Path) -> None:
        self.path = path

    def add(self, job: Job, area: Area, *, unless_unfinished: bool = False) -> Job:
        """Give `job`, or if asked an unfinished one for the same world and area."""
        text = json.dumps(area.to_json(), separators=(",", ":"))
        purpose = hashlib.sha256(f"{job.key} {text}".encode()).hexdigest()

        def add(db: sqlite3.Connection) -> Job:
            _check_soundness(db)
            if unless_unfinished:
                for twin in _select(db, "purpose = ?", purpose):
                    if twin.state in UNFINISHED:
                        return twin
            row = (job.id, job.state, purpose, _record(job))
            db.execute("INSERT OR REPLACE INTO jobs VALUES (?, ?, ?, ?)", row)
            db.execute("INSERT OR REPLACE INTO areas VALUES (?, ?)", (job.id, text))
            old = """SELECT id FROM jobs WHERE state IN ('done', 'cancelled')
                     ORDER BY rowid DESC LIMIT -1 OFFSET ?"""
            for table in ("areas", "jobs"):
                db.execute(f"DELETE FROM {table} WHERE id IN ({old})", (FINISHED_JOBS_KEPT,))
            return job

        return self._transact(add, write=True)

    def all(self) -> list[Job]:
        """The oldest first."""
        return self._find("1")

    def active(self) -> list[Job]:
        return self._find("state IN (?, ?)", *ACTIVE)

    def get(self, job_id: str) -> Job:
        found = self._find("id = ?", job_id) if job_id.isascii() else []
        if not found:
            raise NotFoundError(f"There is no job {job_id!r}. List the jobs to see their ids.")
        return found[0]

    def area(self, job_id: str) -> Area:
        query = "SELECT area FROM areas WHERE id = ?"
        row = self._transact(lambda db: db.execute(query, (job_id,)).fetchone())
        try:
            return area_from_json(json.loads(row[0]))
        except (ValueError, TypeError):
            raise StoreError(f"The area of job {job_id} is damaged. Start a new job.") from None

    def move(self, job_id: str, state: State, allowed: Collection[State], verb: str) -> Job:
        """Change a job's state, if its present one is `allowed`."""
        self.get(job_id)
        marks = ", ".join("?" * len(allowed))
        query = f"UPDATE jobs SET state = ? WHERE id = ? AND state IN ({marks})"
        moved = self._transact(
            lambda db: db.execute(query, (state, job_id, *allowed)).rowcount, write=True
        )
        job = self.get(job_id)
        if not moved:
            raise JobStateError(f"Cannot {verb} job {job_id}: it is {job.state}. Start a new job.")
        return job

    def save(self, job: Job) -> State | None:
        """Write the record, and the state unless someone has paused or cancelled the job.

        Gives the state that it now has, or None if it is no longer in the list.
        """

        def save(db: sqlite3.Connection) -> State | None:
            db.execute(
                "UPDATE jobs SET record = ?,"
                " state = CASE WHEN state IN (?, ?) THEN ? ELSE state END WHERE id = ?",
                (_record(job), *ACTIVE, job.state, job.id),
            )
            return next((saved.state for saved in _select(db, "id = ?", job.id)), None)

        return self._transact(save, write=True)

    def lock(self, job_id: str, wait: float = 0.0) -> FileLock | None:
        """The right to run a job, or None if another has it. The system frees it on any death."""
        lock = FileLock(self._lock_path(job_id), thread_local=False)
        try:
            self._lock_path(job_id).parent.mkdir(parents=True, exist_ok=True)
            lock.acquire(timeout=wait)
        except Timeout:
            return None
        except OSError as error:
            raise self._unusable(error.strerror or error) from error
        return lock

    def unlock(self, job_id: str, lock: FileLock, *, for_good: bool) -> None:
        lock.release()
        if for_good:
            with suppress(OSError):
                self._lock_path(job_id).unlink()

    def _lock_path(self, job_id: str) -> Path:
        return self.path.with_name(f"{self.path.name}.locks") / job_id

    def _find(self, condition: str, *values: object) -> list[Job]:
        if not self.path.exists():
            return []
        return self._transact(lambda db: _select(db, condition, *values))

    def _transact(self, action: Callable[[sqlite3.Connection], T], *, write: bool = False) -> T:
        try:
            try:
                return self._attempt(action, write)
            except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
                name = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_")
                if name.startswith(_SURROUNDINGS):
                    raise
                self._set_aside(error)
                return self._attempt(action, write)
        except (sqlite3.Error, OSError) as error:
            raise self._unusable(getattr(error, "strerror", None) or error) from error

    def _attempt(self, action: Callable[[sqlite3.Connection], T], write: bool) -> T:
        # A connection for each transaction suits every thread, and follows a replaced file.
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path, timeout=30, isolation_level=None)) as db:
            db.execute("BEGIN IMMEDIATE" if write or not _version(db) else "BEGIN")
            db.text_factory = lambda text: text.decode(errors="replace")
            version = _version(db)
            if version > VERSION:
                raise StoreError(
                    f"The job list {self.path} has version {version}, and this tgen knows "
                    f"{VERSION}. Upgrade tgen, or name another file with TGEN_JOBS."
                )
            for statement in () if version else _SCHEMA:
                db.execute(statement)
            result = action(db)
            db.execute("COMMIT")
            return result

    def _set_aside(self, error: Exception) -> None:
        aside = self.path.with_name(f"{self.path.name}.damaged-{time.time_ns()}")
        with suppress(FileNotFoundError):
            patiently(lambda: self.path.rename(aside))
        log.warning(
            "The job list is damaged (%s). It is now %s, and a new one begins. "
            "No chunk is lost: start unfinished jobs again, and they skip what is stored.",
            error,
            aside,
        )

    def _unusable(self, cause: object) -> StoreError:
        return StoreError(
            f"Cannot use the job list {self.path}: {cause}. Check the free space and write "
            "access there, or give another --store, or another file in TGEN_JOBS."
        )


def _version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _check_soundness(db: sqlite3.Connection) -> None:
    """A damaged index or column takes a new row without complaint, and then cannot find it."""
    if (verdict := db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        raise sqlite3.DatabaseError(" ".join(verdict.split()))
    if not {sql for (sql,) in db.execute("SELECT sql FROM sqlite_master")} >= {*_TABLES}:
        raise sqlite3.DatabaseError("its columns have changed")


def _record(job: Job) -> str:
    return job.model_dump_json(exclude={"state"})


def _select(db: sqlite3.Connection, condition: str, *values: Any) -> list[Job]:
    rows = db.execute(
        f"SELECT id, state, record FROM jobs WHERE {condition} ORDER BY rowid", values
    )
    jobs = []
    for name, state, record in rows:
        try:
            jobs.append(Job(**json.loads(record) | {"id": name, "state": state}))
        except (ValueError, TypeError):
            _warn_once(f"The record of job {name!a} is damaged, so it is left out. Start it again.")
            continue
        if state != "failed":
            jobs[-1].error = None  # It has been resumed since.
    return jobs
