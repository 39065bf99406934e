"""Dumps, against the real Luanti server and at 4 GiB.

python -m benchmarks.dumps [chunk] [workers] [preview] [large]

`large` needs 9 GiB of disk for a minute.
"""

import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil

from benchmarks.report import Row, report
from tests.dumped.profiles import write_profile
from tests.dumped.programs import WITHOUT_AVX, Program, gcore
from tests.games.luanti import box, captured, run_server
from tests.support import run_tgen
from tgen.generator import Generator, Profile, load_profile
from tgen.limits import MIB
from tgen.terrain.areas import Rect
from tgen.world import Service, Settings

SEED, ROUNDS = 26879, 3
PLACES = [(3 * n, -7 * n) for n in range(6)]
_PROFILED = re.compile(r": Mapgen::makeChunk[^\n]*? (\d+)x +([\d.]+)")


def _game(folder: Path) -> Path:
    """The user's own dumps, if TGEN_GAME names them."""
    return Path(os.environ.get("TGEN_GAME") or captured(folder))


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _make_chunk_seconds(boxes: list[tuple[int, ...]], count: int, **settings: object) -> float:
    """By the game's own profiler, which leaves out its loading, saving and Lua."""
    with tempfile.TemporaryDirectory() as name:
        log = run_server(
            Path(name), SEED, "v7", boxes, wait=1.5, profiler_print_interval=1, **settings
        )
    found = [(int(calls), float(mean)) for calls, mean in _PROFILED.findall(log)]
    if sum(calls for calls, _ in found) != count:
        raise RuntimeError(f"The game's profiler did not count {count} mapchunks: {found}")
    return sum(calls * mean for calls, mean in found) / 1000


def chunk(folder: Path) -> Iterator[Row]:
    with Generator(load_profile("luanti", _game(folder)), SEED, engine="native") as generator:
        counts = [len(np.asarray(generator.chunk(*each).voxels)) // 80 for each in PLACES]
        boxes = [box(*at, -1, count - 2) for at, count in zip(PLACES, counts, strict=True)]
        rounds = [
            (
                _seconds(lambda: [generator.chunk(*each) for each in PLACES]),
                _make_chunk_seconds(boxes, sum(counts)),
                _make_chunk_seconds(boxes, sum(counts), mg_flags="nolight"),
            )
            for _ in range(ROUNDS)
        ]
    ours, lit, unlit = (min(each) / len(PLACES) for each in zip(*rounds, strict=True))
    measure = "A whole Luanti chunk against the game's makeChunk for its mapchunks"
    yield Row(measure, ours / lit, at_most=1.15, detail=f"{ours:.3f} s against {lit:.3f}")
    yield Row("The same with the game's light off, as in tgen", ours / unlit, detail=f"{unlit:.3f}")


def workers(folder: Path) -> Iterator[Row]:
    settings = Settings.load(
        profile="luanti", game=_game(folder), store=folder / "store", seed=SEED, workers=2
    )
    ours, theirs = [], []
    with Service(settings) as service:
        service.jobs.run(service.world(), Rect(-20, 0, -17, 0))  # starts and boots the workers
        for x in range(0, 10 * ROUNDS, 10):
            started = time.perf_counter()
            service.jobs.run(service.world(), Rect(x, 0, x + 3, 3))
            ours.append(time.perf_counter() - started)
            area = [(*box(x, 3, -1, 3)[:3], *box(x + 3, 0, -1, 3)[3:])]
            with tempfile.TemporaryDirectory() as name:
                log = run_server(Path(name), SEED, "v7", area, num_emerge_threads=2)
            theirs.append(float(re.findall(r"seconds ([\d.]+)", log)[0]))
    rates = [16 * ROUNDS / sum(each) for each in (ours, theirs)]
    yield Row(
        "Chunks a second on 2 workers, stored, against the server's 2 threads with no database",
        rates[0] / rates[1],
        at_least=1,
        detail=f"{rates[0]:.2f} against {rates[1]:.2f}",
    )


def preview(folder: Path) -> Iterator[Row]:
    profile = load_profile("luanti", _game(folder))
    assert profile.preview
    side = profile.preview.tile_cells
    with Generator(profile, SEED) as generator:
        rounds = [
            (
                _seconds(lambda: generator.preview(0, 0, 64, side)),
                _seconds(lambda: generator.chunk(0, 0)),
            )
            for _ in range(ROUNDS)
        ]
    tile, whole = map(min, zip(*rounds, strict=True))
    detail = f"{tile / side**2 * 1e6:.0f} µs a column"
    yield Row(
        "The preview of a far Luanti tile, in chunks' time", tile / whole, at_most=5, detail=detail
    )
    yield _further_seed("Luanti", profile)


def _further_seed(name: str, profile: Profile) -> Row:
    def held() -> int:
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        return sum(each.memory_full_info().pss for each in family)

    with ExitStack() as stack:
        sizes = []
        for seed in range(4):
            stack.enter_context(Generator(profile, seed)).chunk(1, 1)
            sizes.append(held())
    added = (sizes[-1] - sizes[0]) / 3 / MIB
    return Row(f"Memory for a further seed, after a chunk: {name}", added, " MiB", at_most=100)


def large(folder: Path) -> Iterator[Row]:
    program, files = Program("linux64", folder), []
    for size in (16, 4096):
        (own := folder / str(size)).mkdir()
        with program.running(environment=WITHOUT_AVX | {"BALLAST_MIB": str(size)}) as game:
            gcore(game.pid, own / "game.core")
        files.append(write_profile(own, "game.core"))
        with (own / "game.core").open("rb") as core:
            os.fsync(core.fileno())  # so that gcore's writing is not timed
    command = "chunk", 1, 1, "--profile", files[1], "-o"
    for name, state in (("first", "a new core"), ("again", "an unpacked core")):
        started, before = time.perf_counter(), os.times()
        if (done := run_tgen(*command, folder / f"{name}.npz")).returncode:
            raise RuntimeError(done.stderr)
        seconds, busy = time.perf_counter() - started, sum(os.times()[2:4]) - sum(before[2:4])
        detail = f"{busy:.1f} s of CPU"
        yield Row(f"`tgen chunk` on {state} of 4 GiB", seconds, " s", at_most=10, detail=detail)

    profiles = [load_profile(each) for each in files]
    with Generator(profiles[0], 1) as small, Generator(profiles[1], 1) as big:
        rounds = [
            (_seconds(lambda: small.chunk(1, 1)), _seconds(lambda: big.chunk(1, 1)))
            for _ in range(200)
        ]
    times = [statistics.median(each) * 1000 for each in zip(*rounds, strict=True)]
    yield Row(
        "A tiny chunk with its restore, from 4 GiB against 16 MiB",
        times[1] / times[0],
        at_most=1.2,
        detail=f"{times[1]:.2f} ms against {times[0]:.2f}",
    )
    yield _further_seed("4 GiB", profiles[1])


def main(names: list[str]) -> Iterator[Row]:
    parts = {each.__name__: each for each in (chunk, workers, preview, large)}
    with tempfile.TemporaryDirectory() as name:
        os.environ["TGEN_UNPACKED"] = os.path.join(name, "unpacked")
        os.environ["TGEN_STORE"] = os.path.join(name, "store")
        for part in names or parts:
            yield from parts[part](Path(name))


if __name__ == "__main__":
    report("Dumps", main(sys.argv[1:]))
