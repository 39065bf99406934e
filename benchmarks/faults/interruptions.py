"""Pre-generations that are killed, and files that rot."""

import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.faults.trial import PATIENCE_SECONDS, Trial
from benchmarks.report import Row
from tests.server import wait_until
from tgen.terrain.areas import Rect

DAMAGES: tuple[Callable[[bytes], bytes], ...] = (
    lambda data: b"",
    lambda data: data[: len(data) // 2],
    lambda data: bytes(len(data)),
    lambda data: data[:-1] + bytes([data[-1] ^ 1]),
    lambda data: data[: len(data) // 3].ljust(len(data), b"\xa5"),
)


def killed_pregen(trial: Trial) -> Iterator[Row]:
    """Each kill is followed by the same command. An area that gets finished is checked whole."""
    kills, areas = 0, [Rect(0, 0, 31, 31)]
    while kills < trial.scaled(50):
        before = trial.files().keys()
        process = trial.start_pregen(areas[-1])
        if trial.chance.random() < 0.8:  # The others die as they start.
            wait_until(partial(_has_stored, trial, process, len(before)), PATIENCE_SECONDS)
            time.sleep(trial.chance.uniform(0, 0.1))
        else:
            time.sleep(trial.chance.uniform(0.3, 1.5))
        process.send_signal(
            trial.chance.choice((*[signal.SIGKILL] * 4, signal.SIGINT, signal.SIGTERM))
        )
        status, _ = trial.finish(process)
        trial.check_for_orphans()
        trial.check_store(trial.files().keys() - before)
        for place in before - trial.files().keys():
            trial.found("lost chunk", place)
        kills += status != 0
        if len(trial.files()) == sum(map(len, areas)):
            trial.pregen(areas[-1])
            areas.append(Rect(0, 32 * len(areas), 31, 32 * len(areas) + 31))
        else:
            trial.expect(status != 0, "an unfinished pre-generation reported success")
    trial.pregen(areas[-1])
    trial.check_store(place for area in areas for place in area)
    trial.done = f"{kills} kills (SIGKILL, SIGINT, SIGTERM) over {sum(map(len, areas)):,} chunks"
    yield from ()


def damaged_chunks(trial: Trial) -> Iterator[Row]:
    area = Rect(0, 0, 5, 5)
    trial.pregen(area)

    def damage_all() -> None:
        first, *files = trial.files().values()
        first.write_bytes(files[0].read_bytes())  # Sound, but another chunk's.
        for file in (*files, *trial.store.rglob("world.json")):
            file.write_bytes(trial.chance.choice(DAMAGES)(file.read_bytes()))

    damage_all()
    trial.pregen(area)
    with trial.server() as server:
        damage_all()
        trial.check_served(server, area)
        trial.check_store(area)
        trial.expect(server.log.count("is damaged") == area.count, "not every damage was logged")
    trial.done = f"{area.count} files in {len(DAMAGES) + 1} ways, under a job and under a server"
    yield from ()


def damaged_jobs(trial: Trial) -> Iterator[Row]:
    job_list = trial.store / "jobs.sqlite"
    areas = (Rect(0, y, 7, y) for y in range(100))
    trial.pregen(next(areas))
    sound = job_list.read_bytes()
    for damage in DAMAGES:
        job_list.write_bytes(damage(sound))
        trial.pregen(next(areas))
    job_list.write_bytes(DAMAGES[-1](sound))
    with trial.server() as server:
        for damage in DAMAGES:
            area = next(areas)
            listed = server.operator.get("/v1/jobs")
            trial.expect(listed.is_success, listed.text)
            job = trial.run_job(server, area)
            trial.expect(job.get("state") == "done", job)
            trial.check_store(area)
            job_list.write_bytes(damage(sound))
    trial.done = f"the job list in {len(DAMAGES)} ways, before a command and under a server"
    yield from ()


def _has_stored(trial: Trial, process: subprocess.Popen[str], before: int) -> bool:
    time.sleep(0.05)
    return process.poll() is not None or len(trial.files()) > before
