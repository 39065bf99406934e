"""A real Dask cluster and a real S3 server, all on loopback. The benchmarks use it too."""

import json
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.server import wait_until

LOOPBACK = "127.0.0.1"
BUCKET = "terrain"
_KEY, _SECRET = "tests", "not-a-secret"
_SEAWEED_PARTS = ("master", "volume", "filer", "s3")


@contextmanager
def _running(
    command: Sequence[str], log: Path, env: Mapping[str, str] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    with (
        log.open("w") as file,
        subprocess.Popen(command, stdout=file, stderr=file, env=env, cwd=log.parent) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in sockets]


@dataclass
class Cluster:
    address: str
    scheduler: subprocess.Popen[bytes]
    folder: Path

    @contextmanager
    def worker(self, name: str, env: Mapping[str, str]) -> Iterator[subprocess.Popen[bytes]]:
        """One with no nanny, so that it stays dead when killed."""
        log = self.folder / f"{name}.log"
        command = [sys.executable, "-m", "dask", "worker", self.address, "--no-nanny"]
        command += ["--nthreads", "1", "--host", LOOPBACK, "--local-directory", str(self.folder)]
        command += ["--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"]
        with _running(command, log, env) as process:
            wait_until(lambda: "Registered to" in log.read_text(), 120)
            yield process


@contextmanager
def dask_cluster(folder: Path) -> Iterator[Cluster]:
    log, (port,) = folder / "scheduler.log", free_ports(1)
    command = [sys.executable, "-m", "dask", "scheduler", "--host", LOOPBACK, "--port", str(port)]
    command += ["--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"]
    with _running(command, log) as scheduler:
        wait_until(lambda: "Scheduler at" in log.read_text(), 120)
        yield Cluster(f"tcp://{LOOPBACK}:{port}", scheduler, folder)


@contextmanager
def s3_server(weed: str, folder: Path) -> Iterator[dict[str, str]]:
    """Run SeaweedFS with one bucket. Gives the variables that name its endpoint and keys."""
    identity = {"name": _KEY, "credentials": [{"accessKey": _KEY, "secretKey": _SECRET}]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity | {"actions": ["Admin"]}]}))
    names = [f"{part}.port{grpc}" for part in _SEAWEED_PARTS for grpc in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = [weed, "server", f"-ip={LOOPBACK}", f"-ip.bind={LOOPBACK}", "-master.telemetry=false"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    command += ["-dir=.", "-filer", "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"]
    command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    command += ["-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=0"]
    command += ["-master.peers=none"]

    def answers(method: str, part: str, path: str) -> bool:
        url = f"http://{LOOPBACK}:{ports[f'{part}.port']}/{path}"
        try:
            return httpx.request(method, url, trust_env=False).is_success
        except httpx.TransportError:
            return False

    with _running(command, folder / "weed.log"), ExitStack() as litter:
        for part in _SEAWEED_PARTS:
            unix_socket = Path(f"/tmp/seaweedfs-{part}-grpc-{ports[f'{part}.port.grpc']}.sock")
            litter.callback(unix_socket.unlink, missing_ok=True)
        wait_until(lambda: answers("GET", "s3", "healthz"), 120)
        wait_until(lambda: answers("POST", "filer", f"buckets/{BUCKET}/"), 120)
        yield {
            "AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{ports['s3.port']}",
            "AWS_ACCESS_KEY_ID": _KEY,
            "AWS_SECRET_ACCESS_KEY": _SECRET,
            "AWS_REGION": "us-east-1",
        }
