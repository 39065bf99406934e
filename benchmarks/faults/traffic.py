"""A server under load: workers killed, clients that hang up, and a rival for its port."""

import random
import socket
import struct
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

import psutil

from benchmarks.faults.clients import KNOWN_TARGETS, Client
from benchmarks.faults.trial import PATIENCE_SECONDS, Trial
from benchmarks.report import Row
from tests.api.grid import GRID, SLOW
from tests.server import Server, serve, wait_until
from tgen.terrain.areas import Rect

CLIENTS = 64
ANSWERS_BETWEEN_KILLS = (50, 250)
"""Not seconds: on a busy machine, kills by the clock could outrun the workers' start."""


@dataclass(frozen=True)
class Footprint:
    mebibytes: float
    descriptors: int


def killed_workers(trial: Trial) -> Iterator[Row]:
    with serve(trial.folder / "calm", "--profile", GRID, "--profile", "demo") as calm:
        known = {each: calm.client.get(each).raise_for_status().content for each in KNOWN_TARGETS}
    each_half = -(-trial.scaled(10_000) // (2 * CLIENTS))
    area = Rect(61000, 61000, 61031, 61000 + trial.scaled(32))
    footprints, kills = [], []

    with trial.server("--profile", "demo") as server, ThreadPoolExecutor(CLIENTS) as threads:
        job = server.operator.post("/v1/jobs", json=area.to_json())
        for _ in range(2):
            clients = [
                Client(trial, server.url, known, trial.chance.random()) for _ in range(CLIENTS)
            ]
            with _killing_workers(server, clients, random.Random(trial.chance.random())) as victims:
                list(threads.map(Client.make_requests, clients, [each_half] * CLIENTS))
            kills += victims
            ended = trial.finish_job(server, job)
            trial.expect(ended["state"] == "done" and not ended["failed"], ended)
            footprints.append(_footprint_at_rest(server))
    trial.check_store(area)
    trial.done = (
        f"{2 * each_half * CLIENTS:,} requests from {CLIENTS} clients, "
        f"a job of {area.count:,} chunks, {len(kills)} kills"
    )
    yield from _growth("killed-workers", *footprints)


def hang_ups(trial: Trial) -> Iterator[Row]:
    rounds, footprints = trial.scaled(10), []
    with trial.server("--profile", "demo") as server:
        for _ in range(2):
            for _ in range(rounds):
                for connection in [_half_a_request(trial, server) for _ in range(CLIENTS)]:
                    connection.close()
                trial.check_served(server, [(trial.chance.randrange(60000), 1)])
            footprints.append(_footprint_at_rest(server))
        dropped = server.metric("tgen_http_requests_total", status="499")
    trial.expect(dropped, "no work was dropped")
    trial.done = f"{2 * rounds * CLIENTS:,} hang-ups, {dropped:,.0f} while their work waited"
    yield from _growth("hang-ups", *footprints)


def port_in_use(trial: Trial) -> Iterator[Row]:
    with trial.server() as server:
        port = urlsplit(server.url).port
        status, errors = trial.finish(trial.start("serve", "--port", port))
        trial.expect(status == 1 and f"{port}" in errors and "--port" in errors, errors)
        trial.check_served(server, [(1, 1)])
    with trial.server("--port", port) as successor:
        trial.check_served(successor, [(1, 2)])
    trial.done = "a second server is refused; one after the first gets the port at once"
    yield from ()


@contextmanager
def _killing_workers(
    server: Server, clients: list[Client], chance: random.Random
) -> Iterator[list[int]]:
    """Kills the server's own descendants: its workers, and their native helpers."""
    victims: list[int] = []
    enough = threading.Event()

    def kill() -> None:
        due = chance.randint(*ANSWERS_BETWEEN_KILLS)
        while not enough.wait(0.05):
            answers = sum(client.answers for client in clients)
            if answers < due:
                continue
            due = answers + chance.randint(*ANSWERS_BETWEEN_KILLS)
            with suppress(psutil.NoSuchProcess, IndexError):
                victim = chance.choice(psutil.Process(server.process.pid).children(recursive=True))
                victim.kill()
                victims.append(victim.pid)

    killer = threading.Thread(target=kill)
    killer.start()
    try:
        yield victims
    finally:
        enough.set()
        killer.join()


def _half_a_request(trial: Trial, server: Server) -> socket.socket:
    """A connection that will be closed in its head, its body, its wait or its answer."""
    end = " HTTP/1.1\r\nHost: localhost\r\n"
    token = f"Authorization: Bearer {server.token}\r\n"
    x = trial.chance.randrange(60000)
    text = trial.chance.choice(
        (
            "GET /v1/chun",
            f"POST /v1/jobs{end}{token}Content-Length: 9\r\n\r\n{{",
            f"GET /v1/chunks/{SLOW}/{x % 100}{end}\r\n",
            f"GET /v1/chunks/{x}/2.glb{end}\r\n",
            f"GET /v1/chunks/{x}/3?post=erode{end}\r\n",
            f"GET /v1/tiles/15/{x // 2}/4.png{end}\r\n",
            f"GET /v1/chunks/32803/32803.tgc?profile=demo{end}\r\n",
        )
    )
    connection = socket.create_connection(("127.0.0.1", urlsplit(server.url).port or 80))
    if trial.chance.random() < 0.5:  # Ends with a reset, as when a client crashes.
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.sendall(text.encode())
    return connection


def _footprint_at_rest(server: Server) -> Footprint:
    process = psutil.Process(server.process.pid)

    def at_rest() -> bool:
        health = server.client.get("/healthz").json()
        # The listener and our own two clients stay.
        return health["busy"] == health["queued"] == 0 and len(process.net_connections()) <= 3

    wait_until(at_rest, PATIENCE_SECONDS)
    # A killed worker's successor may not have started yet, so each worker's two pipes are left out.
    others = process.num_fds() - len(process.net_connections()) - 2 * len(process.children())
    return Footprint(process.memory_info().rss / 2**20, others)


def _growth(name: str, halfway: Footprint, end: Footprint) -> Iterator[Row]:
    yield Row(
        f"{name}: the server's memory, end against halfway",
        end.mebibytes / halfway.mebibytes,
        at_most=1.1,
        detail=f"{end.mebibytes:.0f} and {halfway.mebibytes:.0f} MiB",
    )
    yield Row(
        f"{name}: descriptors gained since halfway",
        end.descriptors - halfway.descriptors,
        "",
        at_most=0,
        detail=f"{end.descriptors} and {halfway.descriptors}, besides sockets and workers' pipes",
    )
