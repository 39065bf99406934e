import json
import os
import re
import signal
import sys

import psutil
import pytest

from tests.server import wait_until
from tests.support import TGEN, run_tgen
from tests.world.rig import (
    GRID,
    HANG,
    NULL_WRITE,
    all_gone,
    ask,
    chunk_files,
    place_of,
    run_with_mounts,
    started_tgen,
    stored_places,
)
from tgen.formats import tgc
from tgen.terrain.areas import Rect

pytestmark = pytest.mark.thorough


def pregen(store, *arguments):
    return "pregen", "--profile", GRID, "--store", store, "--workers", 1, *arguments


def test_a_list_with_a_failing_chunk(store, tmp_path):
    listed = tmp_path / "chunks.csv"
    listed.write_text(f"X;Y\n1;2\n{NULL_WRITE};5\n1;2\n70000;0\n", encoding="utf-16")
    result = run_tgen(*pregen(store, "--list", listed, "--json"))
    assert result.returncode == 1
    assert json.loads(result.stdout) == {"total": 2, "generated": 1, "skipped": 0, "failed": 1}
    assert f"{NULL_WRITE},5 failed: Null write" in result.stderr
    assert "2/2 chunks (100%)" in result.stderr
    assert "\x1b" not in result.stderr
    assert stored_places(store) == {(1, 2)}


def test_the_same_command_finishes_after_any_interruption(store, open_service):
    command = pregen(store, "--rect", "0,0,39,39", "--json")
    jobs = open_service().jobs
    stops = [(signal.SIGKILL, -9, "queued"), (signal.SIGINT, 130, "paused")]
    for number, status, state in [*stops, (signal.SIGTERM, 143, "paused")]:
        before = len(chunk_files(store))
        with started_tgen(*command) as process:
            wait_until(lambda before=before: len(chunk_files(store)) > before)
            family = psutil.Process(process.pid).children(recursive=True)
            process.send_signal(number)
            assert "Traceback" not in process.communicate()[1]
        assert process.returncode == status
        wait_until(lambda family=family: all_gone(family), seconds=20)
        assert [job.state for job in jobs.list()] == [state]

    chunk_files(store)[0].write_bytes(b"damaged")
    sound = len(chunk_files(store)) - 1
    result = run_tgen(*command)
    expected = {"total": 1600, "generated": 1600 - sound, "skipped": sound, "failed": 0}
    assert (result.returncode, json.loads(result.stdout)) == (0, expected)
    places = {place_of(tgc.decode(file.read_bytes())) for file in chunk_files(store)}
    assert places == {(x, y) for x in range(40) for y in range(40)}
    assert [job.state for job in jobs.list()] == ["done"]


def test_it_follows_a_job_that_a_server_runs_and_then_takes_over(store, open_service):
    server = open_service()
    job = server.jobs.create(server.world(), Rect(HANG, 0, HANG, 0))
    server.jobs.start()
    wait_until(lambda: server.stats().busy)
    with started_tgen(*pregen(store, "--rect", f"{HANG},0,{HANG},0", "--timeout", 0.1)) as process:
        assert f"Another process is running this job ({job.id})" in process.stderr.readline()
        server.close()
        assert process.communicate()[0] == "1 chunk: 0 generated, 0 skipped, 1 failed\n"


def test_a_job_can_be_cancelled_from_another_terminal(store):
    with started_tgen(*pregen(store, "--rect", "0,0,999,999", "--engine", "unicorn")) as process:
        wait_until(lambda: chunk_files(store))
        (job,) = json.loads(run_tgen("jobs", "list", "--store", store, "--json").stdout)["jobs"]
        assert (job["state"], job["total"]) == ("running", 1_000_000)
        assert run_tgen("jobs", "cancel", job["id"], "--store", store).returncode == 0
        assert "cancelled" in process.communicate()[1]
    assert process.returncode == 1


def test_a_dry_run_estimates_and_stores_nothing(store, open_service):
    world = open_service().world()
    sizes = [len(ask(world, x, 9).result()) for x in (9, 10, 500)]
    before = sorted(store.rglob("*"))
    area = ("--center", "9,9", "--radius", 9)
    cost = json.loads(run_tgen(*pregen(store, *area, "--dry-run", "--json")).stdout)
    assert (cost["total"], cost["stored"]) == (361, 2)
    assert cost["bytes"] == pytest.approx(359 * sizes[0], rel=0.2)
    assert cost["seconds"] > 0
    eroded = run_tgen(*pregen(store, *area, "--dry-run", "--post", "erode")).stdout
    assert re.match(r"361 chunks: 0 stored, 361 to generate\nTime: about .*\nDisk: about ", eroded)
    assert sorted(store.rglob("*")) == before


def test_a_terminal_gets_a_bar(store):
    reading, terminal = os.openpty()
    command = pregen(store, "--rect", "0,0,3,3")
    with started_tgen(*command, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(terminal)
        shown = b""
        with open(reading, "rb", buffering=0) as screen:
            while b"16/16 chunks (100%)" not in shown:
                shown += screen.read(4096)
            assert process.wait() == 0
    assert "━" in shown.decode(errors="replace")


@pytest.mark.parametrize(
    ("options", "cause"), [("size=128k", "No space left|disk is full"), ("ro", "Read-only")]
)
def test_a_job_stops_with_the_cause_when_nothing_can_be_kept(store, options, cause):
    store.mkdir()
    mount = f"mount -t tmpfs -o {options} none {store}"
    result = run_with_mounts(mount, *TGEN, *pregen(store, "--rect", "0,0,999,999"))
    assert result.returncode == 1
    assert re.search(f"Error: .*({cause})", result.stderr)
    assert "Traceback" not in result.stderr


FILL_THEN_FREE = f"""
import pathlib, sys, time
from tgen.terrain.areas import Rect
from tgen.world import Service, Settings

def until(state):
    while service.jobs.get(job.id).state != state:
        time.sleep(0.02)
    return service.jobs.get(job.id)

ballast = pathlib.Path(sys.argv[1], "ballast")
ballast.write_bytes(bytes(900_000))
with Service(Settings(profile={str(GRID)!r}, store=sys.argv[1], workers=1)) as service:
    job = service.jobs.create(service.world(), Rect(0, 0, 9, 9))
    service.jobs.start()
    print(until("failed").error)
    ballast.unlink()
    service.jobs.resume(job.id)
    print(until("done").settled, len(list(service.world().source(None).stored_in(0, 0, 9, 9))))
"""


def test_a_servers_job_shows_a_full_disk_and_resumes_once_there_is_room(store):
    store.mkdir()
    mount = f"mount -t tmpfs -o size=1m none {store}"
    result = run_with_mounts(mount, sys.executable, "-c", FILL_THEN_FREE, store)
    assert re.fullmatch(r".*(No space left|disk is full).*\n100 100\n", result.stdout)
