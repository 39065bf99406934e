import dataclasses

import pytest

from tests.api.checks import problem, stored_files, wait_for_job
from tests.api.grid import GRID, NULL_WRITE, SLOW, grid_values
from tests.server import serve, wait_until
from tgen import World
from tgen.formats import tgc


def create(server, **body):
    response = server.operator.post("/v1/jobs", json=body)
    assert response.status_code == 201, response.text
    assert response.headers["location"] == f"/v1/jobs/{response.json()['id']}"
    return response.json()


def counts(job):
    return job["total"], job["generated"], job["skipped"], job["failed"]


@pytest.mark.parametrize(
    ("area", "total"),
    [
        ({"rect": [1000, 1000, 1002, 1001]}, 6),
        ({"center": [1100, 1100], "radius": 1}, 9),
        ({"center": [1200, 1200], "radius": 2, "shape": "circle"}, 13),
        ({"chunks": [[1300, 1], [1301, 7], [1300, 1]]}, 2),
        ({"rect": [-5, 1400, 1, 1400]}, 2),
        ({"center": [1500, 1500], "radius": 0, "post": "erode"}, 1),
    ],
)
def test_a_job_makes_its_area_once(server, area, total):
    first = wait_for_job(server, create(server, **area), "done", "failed")
    assert (first["state"], counts(first)) == ("done", (total, total, 0, 0))
    second = wait_for_job(server, create(server, **area), "done", "failed")
    assert counts(second) == (total, 0, total, 0)
    assert second in server.operator.get("/v1/jobs").json()["jobs"]


def test_a_jobs_chunks_are_then_served_from_the_store(server):
    job = wait_for_job(server, create(server, chunks=[[1600, 2]], profile="grid", seed=-3), "done")
    assert (job["profile"], job["seed"], job["bounds"]) == ("grid", 2**32 - 3, [1600, 2, 1600, 2])
    generated = server.metric("tgen_chunks_generated_total")
    assert server.client.get("/v1/chunks/1600/2?seed=-3").json()["values"] == grid_values(
        1600, 2, -3
    )
    assert server.metric("tgen_chunks_generated_total") == generated


def test_a_failing_chunk_is_reported_while_the_rest_go_on(server):
    job = create(server, rect=[NULL_WRITE - 2, 9, NULL_WRITE, 9])
    job = wait_for_job(server, job, "done", "failed")
    assert counts(job) == (3, 2, 0, 1)
    (failure,) = job["failures"]
    assert (failure["x"], failure["y"]) == (NULL_WRITE, 9)
    assert "null" in failure["cause"].lower()


def test_a_job_is_paused_resumed_and_cancelled(server):
    job = create(server, center=[20000, 20000], radius=1000)
    path = f"/v1/jobs/{job['id']}"

    def generated():
        return server.operator.get(path).json()["generated"]

    wait_until(generated)
    assert server.operator.post(f"{path}/pause").json()["state"] == "paused"
    # Jobs run one at a time, so the paused one has let go once a later one is done.
    wait_for_job(server, create(server, chunks=[[1700, 1]]), "done")
    at_pause = generated()
    assert server.operator.post(f"{path}/resume").json()["state"] in ("queued", "running")
    wait_until(lambda: generated() > at_pause)
    assert server.operator.post(f"{path}/cancel").json()["state"] == "cancelled"
    assert "cancelled" in problem(server.operator.post(f"{path}/pause"), 409)["detail"]
    wait_for_job(server, create(server, chunks=[[1701, 1]]), "done")


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ({}, 422, "exactly one area"),
        ({"rect": [1, 1, 2, 2], "chunks": [[1, 1]]}, 422, "exactly one area"),
        ({"center": [1, 1]}, 422, "radius"),
        ({"rect": [1, 1, 2, 2], "radius": 1}, 422, "exactly one area"),
        ({"rect": [2, 2, 1, 1]}, 422, "lower corner"),
        ({"rect": [1, 1, 2, True]}, 422, "rect.3"),
        ({"rect": [1, 1, 2, 2], "sead": 1}, 422, "sead"),
        ({"rect": [0, 0, 65535, 65535]}, 422, "100,000,000"),
        ({"chunks": [[2**70, 1]]}, 404, "outside"),
        ({"rect": [65536, 0, 65537, 0]}, 404, "65535"),
        ({"rect": [1, 1, 2, 2], "profile": str(GRID)}, 404, "grid, hills"),
        ({"rect": [1, 1, 2, 2], "post": "model.onnx"}, 404, "erode"),
    ],
)
def test_a_bad_job_is_refused_and_not_kept(server, body, status, words):
    before = len(server.operator.get("/v1/jobs").json()["jobs"])
    assert words in problem(server.operator.post("/v1/jobs", json=body), status)["detail"]
    assert len(server.operator.get("/v1/jobs").json()["jobs"]) == before


@pytest.mark.parametrize("action", ["pause", "resume", "cancel"])
def test_an_unknown_job_is_not_found(server, action):
    problem(server.operator.get("/v1/jobs/nope"), 404)
    problem(server.operator.post(f"/v1/jobs/nope/{action}"), 404)


@pytest.mark.thorough
def test_after_a_kill_the_next_server_finishes_the_job_and_leaves_a_paused_one(tmp_path):
    options = ("--profile", GRID, "--workers", 1, "--engine", "unicorn")
    places = [[SLOW, y] for y in range(1, 9)]
    with serve(tmp_path, *options) as first:
        paused = create(first, center=[500, 500], radius=400)
        first.operator.post(f"/v1/jobs/{paused['id']}/pause")
        job = create(first, chunks=places)
        wait_until(lambda: stored_files(first, f"{SLOW}_*"))
        first.process.kill()
        first.process.wait()
        assert len(stored_files(first, f"{SLOW}_*")) < len(places)

    with serve(tmp_path, *options) as second:
        job = wait_for_job(second, job, "done", "failed")
        assert job["generated"] + job["skipped"] == len(places)
        assert second.operator.get(f"/v1/jobs/{paused['id']}").json()["state"] == "paused"
    for x, y in places:
        (file,) = stored_files(second, f"{x}_{y}")
        assert tgc.decode(file.read_bytes()).values.tolist() == grid_values(x, y)


def test_failures_leave_once_stored_and_a_retry_counts_them_again(server):
    places = [[NULL_WRITE, 3100], [NULL_WRITE, 3200], [7, 3100]]
    job = wait_for_job(server, create(server, chunks=places), "done")
    url = f"/v1/jobs/{job['id']}"

    def left():
        return sorted(
            each["y"] for each in server.operator.get(f"{url}/failures").json()["failures"]
        )

    def store(y):
        with World(GRID, store=server.folder / "store") as world:
            chunk = tgc.decode(server.client.get("/v1/chunks/7/3100.tgc").content)
            moved = dataclasses.replace(chunk, x=NULL_WRITE, y=y)
            world.store.write_chunk(
                world.source(None).world.identity, NULL_WRITE, y, tgc.encode(moved)
            )

    assert left() == [3100, 3200]
    store(3200)
    assert left() == [3100]
    store(3100)

    assert server.operator.post(f"{url}/retry").json()["state"] == "queued"

    assert counts(wait_for_job(server, job, "done")) == (3, 0, 3, 0)
    assert server.operator.post(f"{url}/retry").status_code == 409
