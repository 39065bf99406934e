"""Chunks over HTTP at the default settings: against a bare route, and under several loads."""

import itertools
import multiprocessing
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from statistics import fmean, median, quantiles
from urllib.parse import urlsplit

import psutil

from benchmarks.report import Row, report
from tests.api.grid import HILLS
from tests.server import Server, serve, wait_until

PLACES = [(x, y) for x in range(32802, 32806) for y in range(32802, 32806)]
CONNECTIONS = 8
ROUNDS = 5
RATE_SECONDS = 1.5
LATENCY_REQUESTS = 1000
LOAD_SECONDS = 45
PAUSE_SECONDS = 0.002
"""Between the timed requests. A client that never rested would leave the job no core to fill."""


def targets(ending: str) -> list[str]:
    return [f"/v1/chunks/{x}/{y}.{ending}" for x, y in PLACES]


class Connection:
    """The least that speaks HTTP: a library's client would be slower than either server."""

    def __init__(self, port: int, ending: str) -> None:
        self._socket = socket.create_connection(("127.0.0.1", port), timeout=60)
        self._buffer = memoryview(bytearray(16 << 20))
        self._targets = itertools.cycle(targets(ending))

    def ask(self) -> None:
        request = f"GET {next(self._targets)} HTTP/1.1\r\nHost: localhost\r\n"
        self._socket.sendall(f"{request}Accept-Encoding: gzip\r\n\r\n".encode())

    def read(self) -> memoryview:
        filled = self._receive(0)
        while not (end := re.search(rb"\r\n\r\n", self._buffer[:filled])):
            filled = self._receive(filled)
        head = bytes(self._buffer[: end.end()])
        assert head.startswith(b"HTTP/1.1 200 "), head
        total = len(head) + int(re.findall(rb"content-length: (\d+)", head)[0])
        while filled < total:
            filled = self._receive(filled)
        return self._buffer[len(head) : total]

    def close(self) -> None:
        self._socket.close()

    def _receive(self, filled: int) -> int:
        received = self._socket.recv_into(self._buffer[filled:])
        assert received, "the server closed the connection"
        return filled + received


@contextmanager
def connect(port: int, count: int, ending: str = "tgc") -> Iterator[list[Connection]]:
    with ExitStack() as stack:
        connections = [Connection(port, ending) for _ in range(count)]
        for connection in connections:
            stack.callback(connection.close)
        yield connections


def requests_a_second(port: int, ending: str) -> float:
    with connect(port, CONNECTIONS, ending) as connections:
        started, answers = time.perf_counter(), 0
        for connection in connections:
            connection.ask()
        while time.perf_counter() - started < RATE_SECONDS:
            for connection in connections:
                connection.read()
                connection.ask()
            answers += len(connections)
        seconds = time.perf_counter() - started
        for connection in connections:
            connection.read()
    return answers / seconds


def latencies(port: int) -> list[float]:
    times = []
    with connect(port, 1) as (connection,):
        for _ in range(LATENCY_REQUESTS):
            time.sleep(PAUSE_SECONDS)
            started = time.perf_counter()
            connection.ask()
            connection.read()
            times.append(time.perf_counter() - started)
    return times


def run_bare_route(listener: socket.socket, bodies: dict[tuple[int, int], bytes]) -> None:
    """The baseline: bytes from memory, with no middleware, no log and no checks."""
    import uvicorn
    from fastapi import FastAPI, Response

    app = FastAPI()

    @app.get("/v1/chunks/{x}/{y}.tgc")
    @app.get("/v1/chunks/{x}/{y}.png")
    async def chunk(x: int, y: int) -> Response:
        return Response(bodies[x, y], media_type="application/octet-stream")

    # The same HTTP parser as ours, whatever else is installed.
    config = uvicorn.Config(app, http="h11", log_level="warning", access_log=False)
    uvicorn.Server(config).run([listener])


@contextmanager
def bare_server(bodies: list[bytes]) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        process = multiprocessing.get_context("spawn").Process(
            target=run_bare_route, args=(listener, dict(zip(PLACES, bodies, strict=True)))
        )
        process.start()
        try:
            yield listener.getsockname()[1]
        finally:
            process.terminate()
            process.join()


def against_a_bare_route(
    server: Server, port: int, measure: str, ending: str, at_least: int | None = None
) -> Row:
    bodies = [server.client.get(target).raise_for_status().content for target in targets(ending)]
    with bare_server(bodies) as bare_port:
        for each in (bare_port, port):
            with connect(each, 1, ending) as (connection,):
                for body in bodies:
                    connection.ask()
                    assert connection.read() == body
        rates = [
            [requests_a_second(each, ending) for each in (port, bare_port)] for _ in range(ROUNDS)
        ]
    ours, bare = map(median, zip(*rates, strict=True))
    size = fmean(map(len, bodies)) / 1024
    detail = f"{ours:,.0f} and {bare:,.0f} requests a second, {size:.0f} KiB each"
    return Row(measure, 100 * ours / bare, "%", at_least=at_least, detail=detail)


def during_a_job(server: Server, port: int) -> Row:
    def health(name: str) -> int:
        return int(server.client.get("/healthz").json()[name])

    job = server.operator.post("/v1/jobs", json={"center": [30000, 30000], "radius": 1000}).json()
    path = f"/v1/jobs/{job['id']}"
    idle: list[float] = []
    loaded: list[float] = []
    generated = 0.0
    for _ in range(ROUNDS):
        server.operator.post(f"{path}/pause").raise_for_status()
        wait_until(lambda: health("busy") == health("queued") == 0)
        idle += latencies(port)
        server.operator.post(f"{path}/resume").raise_for_status()
        wait_until(lambda: health("busy") == health("workers"))
        generated -= server.metric("tgen_chunks_generated_total")
        loaded += latencies(port)
        generated += server.metric("tgen_chunks_generated_total")
    server.operator.post(f"{path}/cancel").raise_for_status()
    assert generated, "the job made no progress"
    calm, busy = (1000 * quantiles(times, n=100)[98] for times in (idle, loaded))
    return Row(
        "p99 of stored chunks during a job, against idle",
        busy / calm,
        at_most=5,
        detail=f"{busy:.2f} and {calm:.2f} ms; {health('workers')} workers made "
        f"{generated:,.0f} chunks meanwhile",
    )


def beside_a_busy_program(folder: Path) -> Row:
    """The server, its worker and the other program share one core."""
    core, seconds = psutil.Process().cpu_affinity()[-1:], {False: list[float](), True: []}
    with serve(folder, "--workers", 1, "--store", "off") as server:
        server.client.get(targets("tgc")[0]).raise_for_status()
        parent = psutil.Process(server.process.pid)
        for process in (parent, *parent.children(recursive=True)):
            for thread in process.threads():
                psutil.Process(thread.id).cpu_affinity(core)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as popen:
            try:
                (hog := psutil.Process(popen.pid)).cpu_affinity(core)
                for is_busy in (False, True) * ROUNDS:
                    hog.resume() if is_busy else hog.suspend()
                    for target in targets("tgc"):
                        answer = server.client.get(target).raise_for_status()
                        seconds[is_busy].append(answer.elapsed.total_seconds())
            finally:
                popen.kill()
    idle, busy = (1000 * fmean(times) for times in seconds.values())
    measure = "A cold chunk beside one busy program on its core, against idle"
    return Row(measure, busy / idle, at_most=4, detail=f"{busy:.0f} and {idle:.0f} ms")


def small_chunks(folder: Path) -> Path:
    """Hills in chunks of 32 columns, of which one chunk of `mountains` needs thousands."""
    text = HILLS.read_text().replace("256", "32")
    text = text.replace('"grid.dll"', repr(HILLS.with_name("grid.dll").as_posix()))
    (folder / "hills.toml").write_text(text)
    return folder / "hills.toml"


@contextmanager
def load_on(server: Server, connections: int, target: str, places: Iterator[int]) -> Iterator[None]:
    """Each connection asks for `target` at one new place after another, and then hangs up."""
    stop, port = threading.Event(), urlsplit(server.url).port

    def keep_asking() -> None:
        while not stop.is_set():
            with socket.create_connection(("127.0.0.1", port), timeout=0.1) as connection:
                request = f"GET {target.format(next(places))} HTTP/1.1\r\nHost: localhost\r\n\r\n"
                connection.sendall(request.encode())
                answer = b""
                while not answer and not stop.is_set():
                    with suppress(TimeoutError):
                        answer = connection.recv(12)
                assert answer in (b"", b"HTTP/1.1 200"), answer

    with ThreadPoolExecutor(connections) as threads:
        askers = [threads.submit(keep_asking) for _ in range(connections)]
        try:
            yield
        finally:
            stop.set()
        for asker in askers:
            asker.result()
    wait_until(lambda: server.client.get("/healthz").json()["busy"] == 0)


def under_other_requests(folder: Path) -> list[Row]:
    """Timed all through the load, whose raw chunks come first and whose long steps come last."""
    loads = {
        "six connections on `mountains` tiles": (6, "/v1/tiles/16/{}/32803.png?post=mountains"),
        "one `mountains` chunk of 32 columns": (
            1,
            "/v1/chunks/{}/900.tgc?profile=hills&post=mountains",
        ),
    }
    fresh, far_apart, rows = itertools.count(), itertools.count(10_000, 500), []
    with serve(folder, "--profile", "demo", "--profile", small_chunks(folder)) as server:

        def cold_chunks(seconds: float) -> list[float]:
            times, end = [], time.monotonic() + seconds
            while time.monotonic() < end:
                time.sleep(0.2)
                y, x = divmod(next(fresh), 32)
                answer = server.client.get(f"/v1/chunks/{32790 + x}/{32790 + y}.tgc")
                times.append(answer.raise_for_status().elapsed.total_seconds())
            return times

        for name, (connections, target) in loads.items():
            with load_on(server, connections, target, far_apart):
                cold_chunks(5)  # Starts and boots the workers.
            idle, loaded = list[float](), list[float]()
            for _ in range(2):
                idle += cold_chunks(3)
                with load_on(server, connections, target, far_apart):
                    loaded += cold_chunks(LOAD_SECONDS)
            calm, busy = 1000 * fmean(idle), 1000 * fmean(loaded)
            detail = (
                f"means of {busy:.0f} and {calm:.0f} ms; "
                f"the slowest of {len(loaded)} took {1000 * max(loaded):.0f} ms"
            )
            measure = f"A cold chunk beside {name}, against idle"
            rows.append(Row(measure, busy / calm, at_most=5, detail=detail))
    return rows


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        with serve(Path(folder)) as server:
            port = int(urlsplit(server.url).port or 80)
            engine = server.client.get("/healthz").json()["engine"]
            bare = partial(against_a_bare_route, server, port)
            rows = [
                bare("A stored `.tgc` against a bare FastAPI route", "tgc", 60),
                bare("A cached `.png` against it", "png", 60),
                bare("The same `.png` through FastAPI's routing", "png?_=routed", 60),
                during_a_job(server, port),
            ]
        rows.append(beside_a_busy_program(Path(folder)))
        rows += under_other_requests(Path(folder))
    report(f"Serving the demo on the {engine} engine", rows)


if __name__ == "__main__":
    main()
