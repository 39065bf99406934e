import socket
import sys
import time
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import pytest

from tests.api.checks import begin_request, wait_for_health
from tests.api.grid import GRID, HANG
from tests.map.worlds import hills_profile
from tests.server import TOKEN, environment, running, serve, wait_until
from tests.support import TGEN

pytestmark = pytest.mark.thorough


def connect(server):
    address = urlsplit(server.url)
    return socket.create_connection((address.hostname, address.port), timeout=60)


def read_to_the_end(connection):
    received = bytearray()
    with suppress(ConnectionResetError):
        while part := connection.recv(1 << 20):
            received += part
    return received


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    folder = tmp_path_factory.mktemp("impatient")
    profiles = ["--profile", GRID, "--profile", hills_profile(folder, 512)]
    with serve(folder, *profiles, "--timeout", 3, env={"TGEN_CLIENT_TIMEOUT": "1"}) as server:
        yield server
    assert "Traceback" not in server.log


@pytest.mark.skipif(sys.platform == "win32", reason="needs ulimit")
def test_more_idle_connections_than_descriptors_stop_nobody(tmp_path):
    command = ["sh", "-c", 'ulimit -n 256; exec "$@"', "sh", *TGEN, "serve", "--port", "0"]
    command += ["--profile", str(GRID), "--workers", "1"]
    with running(command, tmp_path, environment(tmp_path)) as server, ExitStack() as idle:
        for _ in range(300):
            idle.enter_context(connect(server))
        assert server.client.get("/v1/chunks/1/2.png").status_code == 200
    assert server.log.count("connections are open") == 1
    assert "Traceback" not in server.log and "Cannot accept" not in server.log


def test_at_the_cap_those_who_wait_for_us_keep_their_place(tmp_path):
    options = ("--profile", GRID, "--workers", 1)
    with serve(tmp_path, *options, env={"TGEN_CONNECTIONS": "8"}) as server, ExitStack() as held:
        for y in range(7):
            held.enter_context(begin_request(server, f"/v1/chunks/{HANG}/{y}"))
        wait_for_health(server, busy=1, queued=6)
        held.enter_context(begin_request(server, f"/v1/chunks/{HANG}/7"))

        def is_refused():
            with connect(server) as late, suppress(TimeoutError):
                late.settimeout(0.5)
                return late.recv(99).startswith(b"HTTP/1.1 503 ")

        time.sleep(1)  # Until its request has been read, the eighth would count as silent.
        assert wait_until(is_refused)


@pytest.mark.parametrize(
    "sent",
    [
        "",
        "GET /healthz HTTP/1.1\r\nHost: local",
        f"POST /v1/jobs HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
        "Content-Length: 99\r\n\r\n{",
    ],
    ids=["nothing", "half a head", "half a body"],
)
def test_a_client_that_falls_silent_is_closed(impatient, sent):
    with connect(impatient) as connection:
        connection.sendall(sent.encode())
        assert read_to_the_end(connection) == b""


def test_a_head_that_trickles_is_closed(impatient):
    with connect(impatient) as connection, pytest.raises(ConnectionError):
        connection.sendall(b"GET /")
        for _ in range(600):
            connection.sendall(b"a")
            time.sleep(0.1)


def test_a_client_that_stops_reading_is_closed(impatient):
    target = "/v1/chunks/5/5.glb?profile=hills-512"
    whole = len(impatient.client.get(target).content)
    before = impatient.metric("tgen_http_requests_total", route="/v1/chunks/{x}/{y}.{format}")
    with begin_request(impatient, target) as connection:
        wait_until(
            lambda: (
                impatient.metric("tgen_http_requests_total", route="/v1/chunks/{x}/{y}.{format}")
                > before
            )
        )
        assert 0 < len(read_to_the_end(connection)) < whole


def test_a_client_that_waits_for_a_slow_guest_is_not_closed(impatient):
    assert impatient.client.get(f"/v1/chunks/{HANG}/0").status_code == 504
