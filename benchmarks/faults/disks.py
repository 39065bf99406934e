"""A store on a real file system that fills up, or turns read-only."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.faults.trial import Trial
from benchmarks.report import Row
from tgen.terrain.areas import Rect

_UNSHARE = ["unshare", "--map-root-user", "--mount"]
_INSIDE = "FAULTS_HAS_OWN_MOUNTS"


def enter_own_mounts() -> str | None:
    """Start this script again where its mounts are private and need no root, or say why not."""
    if _INSIDE in os.environ:
        return None
    if not shutil.which("unshare"):
        return "unshare is not installed"
    probe = subprocess.run([*_UNSHARE, "true"], capture_output=True, text=True)
    if probe.returncode == 0:
        os.environ[_INSIDE] = "1"
        os.execvp("unshare", [*_UNSHARE, sys.executable, *sys.orig_argv[1:]])
    return probe.stderr.strip() or "unshare failed"


def full_disk(trial: Trial) -> Iterator[Row]:
    area = Rect(0, 0, 19, 19)
    with _small_disk(trial, "512k"):
        _suffer(trial, area, "space", mend="size=64m")
    trial.done = "a 512 KiB tmpfs fills during a job; then it grows"
    yield from ()


def read_only_store(trial: Trial) -> Iterator[Row]:
    with _small_disk(trial, "64m"):
        trial.pregen(Rect(0, 0, 3, 3))
        _remount(trial, "ro")
        _suffer(trial, Rect(0, 0, 7, 7), "read-?only", mend="rw")
    trial.done = "a tmpfs mounted read-only; then writable again"
    yield from ()


def _suffer(trial: Trial, area: Rect, cause: str, *, mend: str) -> None:
    """Jobs must stop with the cause, and the server go on. Once mended, all must work again."""
    status, errors = trial.finish(trial.start_pregen(area))
    trial.expect(status == 1 and re.search(cause, errors.lower()), errors)
    kept = list(trial.files())
    trial.check_store(kept)
    with trial.server() as server:
        trial.check_served(server, [*kept[:20], *Rect(100, 100, 104, 104)])
        tile = server.client.get("/v1/tiles/10/0/0.png")
        trial.expect(tile.is_success, tile.content[:300])
        job = trial.run_job(server, Rect(200, 200, 219, 219))
        trial.expect(re.search(cause, str(job.get("error") or job.get("detail")).lower()), job)
        trial.check_store(kept)

        _remount(trial, mend)
        job = trial.run_job(server, Rect(300, 300, 303, 303))
        trial.expect(job.get("state") == "done", job)
        trial.check_store(Rect(300, 300, 303, 303))
    trial.pregen(area)


@contextmanager
def _small_disk(trial: Trial, size: str) -> Iterator[None]:
    trial.store.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", trial.store], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", trial.store], check=True)


def _remount(trial: Trial, option: str) -> None:
    subprocess.run(["mount", "-o", f"remount,{option}", trial.store], check=True)
