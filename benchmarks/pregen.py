"""Pre-generation: scaling, a cluster's overhead, memory and the size of a stored chunk.

python -m benchmarks.pregen [scaling] [eroded] [cluster] [coordinator] [worker] [worker-demo]

The last takes minutes, so it runs only when it is named.
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from benchmarks.report import Row, report
from tests.cluster import dask_cluster
from tgen.formats import tgc
from tgen.generator import Profile
from tgen.jobs.runner import Filler
from tgen.terrain.areas import Area, Rect
from tgen.world import Service, Settings

GUESTS = Path(__file__).resolve().parents[1] / "tests" / "guests"
HOME = 32803
MEGABYTE = 1e6

Part = Callable[[Path], Iterator[Row]]


def open_service(store: Path, **settings: object) -> Service:
    return Service(Settings.load(**{"profile": "demo", "store": store, "seed": 26879} | settings))


def strip(row: int, length: int) -> Area:
    return Rect(HOME, HOME + row, HOME + length - 1, HOME + row)


def timed_job(service: Service, area: Area, filler: Filler | None = None) -> float:
    started = time.perf_counter()
    job = service.jobs.run(service.world(), area, filler=filler)
    seconds = time.perf_counter() - started
    if job.generated != area.count:
        raise RuntimeError(f"The job did not generate every chunk: {job}")
    return seconds


def scaling(folder: Path) -> Iterator[Row]:
    """The two take turns, so that a change in the machine's speed meets both."""
    rows, length = 2, 112
    with open_service(folder / "1", workers=1) as one, open_service(folder / "2", workers=2) as two:
        seconds = {one: 0.0, two: 0.0}
        for service in seconds:
            timed_job(service, strip(-1, 4))  # Starts and boots the workers.
        for row in range(rows):
            for service in seconds:
                seconds[service] += timed_job(service, strip(row, length))
        rates = [rows * length / spent for spent in seconds.values()]
        detail = f"{rates[1]:.1f} and {rates[0]:.1f} chunks a second; demo, {one.engine.name}"
    yield Row(
        "Pre-generation, 2 workers against 1", rates[1] / rates[0], at_least=1.8, detail=detail
    )

    files = [file.read_bytes() for file in (folder / "1").rglob("*.tgc")]
    stored = sum(map(len, files))
    chunks = map(tgc.decode, files)
    raw = sum(chunk.bottom.nbytes + chunk.count.nbytes + chunk.blocks.nbytes for chunk in chunks)
    detail = f"{stored / len(files) / 1e3:.0f} and {raw / len(files) / 1e3:,.0f} kB a chunk; demo"
    yield Row("`.tgc` against the raw columns and blocks", stored / raw, at_most=0.2, detail=detail)


def eroded(folder: Path) -> Iterator[Row]:
    """Whole commands, start-up included, taking turns on the same areas."""
    side, rounds = 14, 2
    seconds, parent, total = {1: 0.0, 2: 0.0}, 0.0, 0.0
    for turn, workers in itertools.product(range(rounds), seconds):
        x = HOME + 100 * turn
        command = [sys.executable, "-m", "tgen", "pregen", "--post", "erode", "--device", "cpu"]
        command += ["--rect", f"{x},{HOME},{x + side - 1},{HOME + side - 1}"]
        command += ["--workers", str(workers), "--store", f"{folder}/{workers}"]
        started, spent = time.perf_counter(), dict[int, float]()
        with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as pregen:
            while pregen.poll() is None:
                with suppress(psutil.Error):
                    for process in (pregen, *pregen.children(recursive=True)):
                        spent[process.pid] = sum(process.cpu_times()[:2])
                time.sleep(0.1)
        if pregen.returncode:
            raise RuntimeError(f"{command} failed")
        seconds[workers] += time.perf_counter() - started
        if workers == 2:
            parent, total = parent + spent[pregen.pid], total + sum(spent.values())
    chunks = rounds * side**2
    detail = f"{1000 * parent / chunks:.1f} of {1000 * total / chunks:.0f} ms a chunk; demo"
    measure = "The parent's share of the CPU in an eroded pre-generation"
    yield Row(measure, 100 * parent / total, "%", at_most=15, detail=detail)
    detail = f"{chunks / seconds[2]:.1f} and {chunks / seconds[1]:.1f} chunks a second"
    measure = "Eroded pre-generation, 2 workers against 1"
    yield Row(measure, seconds[1] / seconds[2], at_least=1.7, detail=detail)


def cluster(folder: Path) -> Iterator[Row]:
    from tgen.sources.cluster import Cluster

    rows, length = 2, 24
    with ExitStack() as stack:
        local, remote = (
            stack.enter_context(open_service(folder / name, workers=2, engine="unicorn"))
            for name in ("local", "shared")
        )
        dask = stack.enter_context(dask_cluster(folder))
        for name in ("first", "second"):
            stack.enter_context(dask.worker(name, os.environ))
        filler = Cluster(dask.address, remote.backend, remote.world().source(None).world)
        stack.enter_context(filler)
        timed_job(local, strip(-1, 4))
        timed_job(remote, strip(-1, 4), filler)
        pool = on_dask = 0.0
        for row in range(rows):
            pool += timed_job(local, strip(row, length))
            on_dask += timed_job(remote, strip(row, length), filler)
    detail = f"{on_dask:.1f} and {pool:.1f} s for {rows * length} chunks; demo, Unicorn"
    measure = "Time on Dask with 2 workers against the local pool"
    yield Row(measure, on_dask / pool, at_most=1.15, detail=detail)


def coordinator(folder: Path) -> Iterator[Row]:
    def peak(rows: int) -> int:
        command = [sys.executable, "-m", "tgen", "pregen", "--rect", f"0,0,99,{rows - 1}"]
        command += ["--profile", f"{GUESTS}/grid/grid.toml", "--store", f"{folder}/{rows}"]
        most = 0
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as pregen:
            while pregen.poll() is None:
                with suppress(psutil.Error):
                    most = max(most, psutil.Process(pregen.pid).memory_info().rss)
                time.sleep(0.02)
        if pregen.returncode:
            raise RuntimeError(f"{command} failed")
        return most

    small, large = peak(10), peak(100)
    detail = f"{large / MEGABYTE:.1f} MB for 10,000 grid chunks, {small / MEGABYTE:.1f} for 1,000"
    measure = "The coordinator's memory at ten times the area"
    yield Row(measure, large / small, at_most=1.1, detail=detail)


def resident_bytes(profile: Profile, seed: int) -> int:
    """Runs in the worker, and counts the native engine's helper too."""
    worker = psutil.Process()
    return sum(process.memory_info().rss for process in [worker, *worker.children()])


def worker(folder: Path, profile: str = f"{GUESTS}/grid/hills.toml") -> Iterator[Row]:
    from benchmarks.pregen import resident_bytes  # A worker cannot import __main__.

    sizes = []
    with open_service(folder, profile=profile, workers=1) as service:
        for area in (strip(0, 200), Rect(HOME, HOME + 1, HOME + 199, HOME + 9)):
            timed_job(service, area)
            sizes.append(service.world().run(resident_bytes).result())
        guest = f"{service.world().profile.name}, {service.engine.name}"
    detail = f"{sizes[1] / MEGABYTE:.1f} and {sizes[0] / MEGABYTE:.1f} MB; {guest}"
    measure = "A worker's memory after 2,000 chunks against 200"
    yield Row(measure, sizes[1] / sizes[0], at_most=1.05, detail=detail)


def measured(names: list[str]) -> Iterator[Row]:
    parts: dict[str, Part] = {
        part.__name__: part for part in (scaling, eroded, cluster, coordinator, worker)
    }
    names = names or list(parts)
    parts["worker-demo"] = lambda folder: worker(folder, "demo")
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            yield from parts[name](Path(folder))


if __name__ == "__main__":
    report("Pre-generation", measured(sys.argv[1:]))
