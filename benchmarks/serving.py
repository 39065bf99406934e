"""Stored chunks over HTTP: against a bare FastAPI route, and while a job fills every worker."""

import itertools
import multiprocessing
import re
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import fmean, median, quantiles
from urllib.parse import urlsplit

from benchmarks.report import Row, report
from tests.server import Server, serve, wait_until

PLACES = [(x, y) for x in range(32802, 32806) for y in range(32802, 32806)]
TARGETS = [f"/v1/chunks/{x}/{y}.tgc" for x, y in PLACES]
CONNECTIONS = 8
ROUNDS = 5
RATE_SECONDS = 1.5
LATENCY_REQUESTS = 1000
PAUSE_SECONDS = 0.002
"""Between the timed requests. A client that never rested would leave the job no core to fill."""


class Connection:
    """The least that speaks HTTP: a library's client would be slower than either server."""

    def __init__(self, port: int) -> None:
        self._socket = socket.create_connection(("127.0.0.1", port), timeout=60)
        self._buffer = memoryview(bytearray(16 << 20))
        self._targets = itertools.cycle(TARGETS)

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
def connect(port: int, count: int) -> Iterator[list[Connection]]:
    with ExitStack() as stack:
        connections = [Connection(port) for _ in range(count)]
        for connection in connections:
            stack.callback(connection.close)
        yield connections


def requests_a_second(port: int) -> float:
    with connect(port, CONNECTIONS) as connections:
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


def against_a_bare_route(port: int, bodies: list[bytes]) -> Row:
    with bare_server(bodies) as bare_port:
        for each in (bare_port, port):
            with connect(each, 1) as (connection,):
                for body in bodies:
                    connection.ask()
                    assert connection.read() == body
        rates = [(requests_a_second(port), requests_a_second(bare_port)) for _ in range(ROUNDS)]
    ours, bare = map(median, zip(*rates, strict=True))
    return Row(
        "A stored `.tgc` against a bare FastAPI route",
        100 * ours / bare,
        "%",
        at_least=60,
        detail=f"{ours:,.0f} and {bare:,.0f} requests a second, "
        f"{fmean(map(len, bodies)) / 1024:.0f} KiB each",
    )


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
    assert generated, "the job made no progress"
    calm, busy = (1000 * quantiles(times, n=100)[98] for times in (idle, loaded))
    return Row(
        "p99 of stored chunks during a job, against idle",
        busy / calm,
        at_most=3,
        detail=f"{busy:.2f} and {calm:.2f} ms; {health('workers')} workers made "
        f"{generated:,.0f} chunks meanwhile",
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, serve(Path(folder)) as server:
        port = int(urlsplit(server.url).port or 80)
        bodies = [server.client.get(target).raise_for_status().content for target in TARGETS]
        engine = server.client.get("/healthz").json()["engine"]
        rows = [against_a_bare_route(port, bodies), during_a_job(server, port)]
    report(f"Serving the demo on the {engine} engine", rows)


if __name__ == "__main__":
    main()
