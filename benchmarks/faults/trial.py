"""One scenario's surroundings, and the faults that it finds."""

import ctypes
import random
import subprocess
import sys
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import httpx
import psutil

from benchmarks.report import Row
from tests.api.grid import GRID, grid_values
from tests.server import Server, environment, serve, wait_until
from tgen.errors import TgenError
from tgen.formats import tgc
from tgen.terrain.areas import Rect
from tgen.terrain.rings import Coordinates

Fault = Literal["wrong chunk", "lost chunk", "hang", "orphan", "bad answer"]

PATIENCE_SECONDS = 120
_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """A process whose parent dies becomes our child, so that none can be left behind unseen."""
    if ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise OSError("cannot adopt orphaned processes here")


@dataclass
class Trial:
    folder: Path
    scale: float
    chance: random.Random
    faults: list[Fault] = field(default_factory=list)
    done: str = "stopped early"
    """What the scenario did, for the report."""

    @property
    def store(self) -> Path:
        return self.folder / "store"

    def scaled(self, full_size: int) -> int:
        return max(1, round(full_size * self.scale))

    def run(self, name: str, scenario: Callable[["Trial"], Iterator[Row]]) -> list[Row]:
        rows: list[Row] = []
        try:
            rows.extend(scenario(self))
        except (TimeoutError, subprocess.TimeoutExpired, httpx.TimeoutException):
            self.found("hang", traceback.format_exc())
        except Exception:
            self.found("bad answer", traceback.format_exc())
        self.check_for_orphans()
        kinds = "".join(f"; {kind}: {count}" for kind, count in Counter(self.faults).items())
        return [Row(f"{name}: faults", len(self.faults), "", None, 0, self.done + kinds), *rows]

    def found(self, fault: Fault, detail: object) -> None:
        self.faults.append(fault)
        if len(self.faults) <= 20:
            print(f"  {fault}: {detail}", file=sys.stderr)

    def expect(self, holds: object, otherwise: object) -> None:
        if not holds:
            self.found("bad answer", otherwise)

    @contextmanager
    def server(self, *arguments: object) -> Iterator[Server]:
        """A server of the grid guest, which must stop cleanly and log no traceback."""
        with serve(self.folder, "--profile", GRID, "--workers", 2, *arguments) as server:
            yield server
        self.expect(server.process.returncode == 0, f"exit status {server.process.returncode}")
        self.expect("Traceback" not in server.log, server.log.partition("Traceback")[2][:3000])

    def start(self, *arguments: object) -> subprocess.Popen[str]:
        command = [sys.executable, "-m", "tgen", *map(str, arguments), "--profile", str(GRID)]
        pipe, env = subprocess.PIPE, environment(self.folder)
        return subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, env=env)

    def start_pregen(self, area: Rect) -> subprocess.Popen[str]:
        return self.start("pregen", "--rect", ",".join(map(str, area.bounds)), "--workers", 2)

    def finish(self, process: subprocess.Popen[str]) -> tuple[int, str]:
        """A command's exit status and standard error."""
        _, errors = process.communicate(timeout=PATIENCE_SECONDS)
        self.expect("Traceback" not in errors and "bug in tgen" not in errors, errors)
        return process.returncode, errors

    def pregen(self, area: Rect) -> None:
        """Run a pre-generation that has no excuse to fail."""
        status, errors = self.finish(self.start_pregen(area))
        self.expect(status == 0, errors)
        self.check_store(area)

    def files(self) -> dict[Coordinates, Path]:
        found = {}
        for path in self.store.rglob("*.tgc"):
            x, y = path.stem.split("_")
            found[int(x), int(y)] = path
        return found

    def check_chunk(self, data: bytes, place: Coordinates, seed: int = 26879) -> None:
        with suppress(TgenError):
            values = tgc.decode(data).values
            if values is not None and values.tolist() == grid_values(*place, seed):
                return
        self.found("wrong chunk", f"{place}, seed {seed}")

    def check_store(self, places: Iterable[Coordinates]) -> None:
        files = self.files()
        for place in places:
            if place in files:
                self.check_chunk(files[place].read_bytes(), place)
            else:
                self.found("lost chunk", place)

    def check_served(self, server: Server, places: Iterable[Coordinates]) -> None:
        for x, y in places:
            response = server.client.get(f"/v1/chunks/{x}/{y}.tgc")
            if response.is_success:
                self.check_chunk(response.content, (x, y))
            else:
                self.found("bad answer", response.text)

    def run_job(self, server: Server, area: Rect) -> dict[str, object]:
        """The job as it ended, or the problem document that refused it."""
        return self.finish_job(server, server.operator.post("/v1/jobs", json=area.to_json()))

    def finish_job(self, server: Server, response: httpx.Response) -> dict[str, object]:
        def ended() -> dict[str, object]:
            job = server.operator.get(f"/v1/jobs/{response.json()['id']}").json()
            return {} if job.get("state") in ("queued", "running") else dict(job)

        return wait_until(ended, PATIENCE_SECONDS) if response.is_success else response.json()

    def check_for_orphans(self, seconds: float = 5) -> None:
        """Call it only when none of our commands is running."""
        _, alive = psutil.wait_procs(psutil.Process().children(recursive=True), seconds)
        for process in alive:
            with suppress(psutil.NoSuchProcess):
                self.found("orphan", process.cmdline())
                process.kill()
        psutil.wait_procs(alive, timeout=5)
