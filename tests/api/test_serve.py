"""The server as a process: starting, running short of room, and stopping."""

import shutil
import signal
import socket
import sys
from contextlib import ExitStack

import psutil
import pytest

from tests.api.checks import begin_request, problem, stored_files, wait_for_health
from tests.api.grid import GRID, HANG, SLOW, grid_values
from tests.server import serve, wait_until
from tests.support import run_tgen
from tests.world.rig import all_gone

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


@pytest.fixture(scope="module")
def cramped(tmp_path_factory):
    """No token given, a short time limit, no room for dumps, and a store that takes nothing."""
    folder = tmp_path_factory.mktemp("cramped")
    (folder / "store").write_text("a file where the folder should be")
    env = {"TGEN_TOKEN": "", "TGEN_DUMP_QUOTA": "1", "TGEN_ACCESS_LOG": "off", "TGEN_MAX_AGE": "5"}
    with serve(folder, "--profile", GRID, "--timeout", 1, "--workers", 1, env=env) as server:
        yield server


def test_without_a_token_one_is_made_and_printed_but_not_logged(cramped):
    assert len(cramped.token) >= 32
    assert cramped.operator.get("/v1/debug/dumps").status_code == 200
    problem(cramped.client.get("/v1/debug/dumps", headers={"Authorization": "Bearer"}), 401)
    assert cramped.token not in cramped.log


def test_it_listens_on_loopback_alone(cramped):
    sockets = psutil.Process(cramped.process.pid).net_connections()
    assert [one.laddr.ip for one in sockets if one.status == "LISTEN"] == ["127.0.0.1"]


def test_a_time_out_fails_its_own_request_alone(cramped):
    assert problem(cramped.client.get(f"/v1/chunks/{HANG}/0"), 504)["fault"] == "time-out"
    assert cramped.client.get("/v1/chunks/3/4").json()["values"] == grid_values(3, 4)


def test_chunks_are_served_though_the_store_cannot_keep_them(cramped):
    response = cramped.client.get("/v1/chunks/5/6")
    assert response.json()["values"] == grid_values(5, 6)
    assert response.headers["cache-control"] == "public, max-age=5"
    assert cramped.metric("tgen_store_failed_writes_total") >= 1
    assert "Cannot write to the store" in cramped.log
    assert "/v1/chunks" not in cramped.log


def test_a_job_that_cannot_be_kept_is_refused_with_the_cause(cramped):
    response = cramped.operator.post("/v1/jobs", json={"rect": [0, 0, 1, 1]})
    assert str(cramped.folder / "store") in problem(response, 503)["detail"]


def test_a_dump_past_the_quota_is_refused(cramped):
    response = cramped.operator.post("/v1/debug/dumps", json={"x": 1, "y": 1})
    assert "quota" in problem(response, 507)["detail"].lower()


@pytest.mark.thorough
def test_a_binary_that_changes_under_the_server_is_not_the_clients_fault(tmp_path):
    for name in ("grid.toml", "grid.dll"):
        shutil.copy(GRID.with_name(name), tmp_path)
    with serve(tmp_path, "--profile", tmp_path / "grid.toml") as server:
        assert server.client.get("/healthz").status_code == 200
        with (tmp_path / "grid.dll").open("ab") as binary:
            binary.write(b"more")
        assert "have changed" in problem(server.client.get("/healthz"), 503)["detail"]
        assert "grid." not in problem(server.client.get("/v1/chunks/1/1"), 500)["detail"]
        assert "grid.dll" in problem(server.operator.get("/v1/chunks/1/1"), 500)["detail"]
        assert "grid.dll" in server.log
        shutil.copy(GRID.with_name("grid.dll"), tmp_path)
        assert server.client.get("/healthz").status_code == 200


def test_a_servers_workers_keep_its_priority(cramped):
    cramped.client.get("/v1/chunks/7/7.png")
    server = psutil.Process(cramped.process.pid)
    assert {worker.nice() for worker in server.children()} == {server.nice()}


@pytest.mark.thorough
def test_a_port_in_use_is_named_with_the_remedy():
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        result = run_tgen("serve", "--port", port)
    assert (result.returncode, result.stdout) == (1, "")
    assert f"Port {port}" in result.stderr
    assert "--port" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.thorough
def test_a_bad_profile_stops_the_server_before_it_announces_itself():
    result = run_tgen("serve", "--port", 0, "--profile", "demo", "--profile", "missing.toml")
    assert (result.returncode, result.stdout) == (1, "")
    assert "missing.toml" in result.stderr
    assert "Traceback" not in result.stderr


@posix_only
@pytest.mark.thorough
def test_a_full_server_refuses_more_drops_what_nobody_wants_and_still_stops(tmp_path):
    options = ("--profile", GRID, "--workers", 1, "--timeout", 600)
    with serve(tmp_path, *options, env={"TGEN_QUEUE": "3"}) as server, ExitStack() as open_sockets:

        def ask(x):
            return open_sockets.enter_context(begin_request(server, f"/v1/chunks/{x}/1"))

        stored = server.client.get("/v1/chunks/1/1.tgc").content
        stuck = ask(HANG)
        wait_for_health(server, busy=1, queued=0)
        alone, shared, _ = ask(2), ask(3), ask(3)
        wait_for_health(server, queued=2)

        refused = server.client.get("/v1/chunks/4/1")
        problem(refused, 503)
        assert int(refused.headers["retry-after"]) > 0
        assert server.client.get("/v1/chunks/1/1.tgc").content == stored

        alone.close()
        shared.close()
        wait_until(lambda: server.metric("tgen_http_requests_total", status="499") == 2)
        assert server.client.get("/healthz").json()["queued"] == 1

        children = psutil.Process(server.process.pid).children(recursive=True)
        server.process.terminate()
        assert stuck.recv(4096).startswith(b"HTTP/1.1 503 ")
        assert server.process.wait(30) == 0
    wait_until(lambda: all_gone(children))
    assert "Traceback" not in server.log


@posix_only
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.thorough
def test_a_signal_lets_a_request_in_progress_finish(tmp_path, number):
    with serve(tmp_path, "--profile", GRID, "--workers", 1, "--engine", "unicorn") as server:
        server.client.get("/v1/chunks/1/1")
        with begin_request(server, f"/v1/chunks/{SLOW}/15.tgc") as connection:
            wait_until(
                lambda: (
                    server.client.get("/healthz").json()["busy"]
                    or stored_files(server, f"{SLOW}_15")
                )
            )
            server.process.send_signal(number)
            assert connection.recv(4096).startswith(b"HTTP/1.1 200 ")
        assert server.process.wait(30) == 0
    assert server.log.endswith("Stopped.\n")
