"""A real `tgen serve` process on a free loopback port. The benchmarks use it too."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import httpx
from prometheus_client.parser import text_string_to_metric_families

T = TypeVar("T")

TOKEN = "the-operator's-token"


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    folder: Path
    url: str
    """With no slash at the end."""
    token: str
    client: httpx.Client
    operator: httpx.Client
    """A client that sends the token."""

    @property
    def log(self) -> str:
        return (self.folder / "server.log").read_text()

    def metric(self, name: str, **labels: str) -> float:
        """The sum of a metric's samples that have these labels."""
        families = text_string_to_metric_families(self.client.get("/metrics").text)
        return sum(
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )


def wait_until(condition: Callable[[], T], seconds: float = 60) -> T:
    """Poll until `condition` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still false after {seconds} s")
        time.sleep(0.02)
    return result


def environment(folder: Path) -> dict[str, str]:
    """Variables that keep a command's store, jobs and dumps inside `folder`."""
    return os.environ | {
        "TGEN_STORE": str(folder / "store"),
        "TGEN_DUMPS": str(folder / "dumps"),
        "XDG_DATA_HOME": str(folder / "data"),
    }


@contextmanager
def serve(folder: Path, *arguments: object, env: Mapping[str, str] = {}) -> Iterator[Server]:
    """Serve from `folder`, which holds the store, the dumps and the log, and may be used again."""
    port = () if "--port" in arguments else ("--port", "0")
    command = [sys.executable, "-m", "tgen", "serve", *port, *map(str, arguments)]
    with running(command, folder, {**environment(folder), "TGEN_TOKEN": TOKEN, **env}) as server:
        yield server


@contextmanager
def running(command: Sequence[str], folder: Path, env: Mapping[str, str]) -> Iterator[Server]:
    folder.mkdir(parents=True, exist_ok=True)
    greeting, log = folder / "server.out", folder / "server.log"
    with greeting.open("w") as stdout, log.open("w") as stderr:
        process = subprocess.Popen(command, stdout=stdout, stderr=stderr, env=env)
    try:
        wait_until(lambda: greeting.read_text().endswith("\n") or process.poll() is not None, 240)
        assert process.poll() is None, log.read_text()
        url = re.findall(r"http://\S+", greeting.read_text())[0].rstrip("/")
        token = env.get("TGEN_TOKEN") or greeting.read_text().split()[-1]
        headers = {"Authorization": f"Bearer {token}"}
        with (
            httpx.Client(base_url=url, timeout=120, trust_env=False) as client,
            httpx.Client(base_url=url, timeout=120, trust_env=False, headers=headers) as operator,
        ):
            yield Server(process, folder, url, token, client, operator)
    finally:
        process.terminate()
        try:
            process.wait(30)
        finally:
            process.kill()
