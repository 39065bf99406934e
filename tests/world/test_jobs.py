import random
import shutil
import sqlite3
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

import tgen
from tests.server import wait_until
from tests.support import DATA, run_tgen
from tests.world.rig import (
    FAULTING_SEED,
    NULL_WRITE,
    ask,
    chunk_files,
    copy_of_grid,
    occupied,
    stored_places,
)
from tgen.errors import JobStateError, NotFoundError, StoreError
from tgen.terrain.areas import Circle, Listed, Rect

ENDLESS = Rect(0, 0, 4999, 4999)


def counts(job):
    return job.total, job.generated, job.skipped, job.failed


def change_record(store, job, change):
    with closing(sqlite3.connect(f"{store}/jobs.sqlite")) as db, db:
        db.execute(f"UPDATE jobs SET record = json_set(record, {change}) WHERE id = ?", (job.id,))


def until_state(service, job, state):
    return wait_until(lambda: (now := service.jobs.get(job.id)).state == state and now)


def test_a_job_fills_its_clipped_area_from_the_centre(open_service, store):
    service = open_service()
    world = service.world()
    world.chunk(1, 1)
    job = service.jobs.run(world, Circle(0, 0, 3))
    expected = {(x, y) for x in range(4) for y in range(4) if x * x + y * y <= 9}
    assert (job.state, counts(job)) == ("done", (11, 10, 1, 0))
    assert stored_places(store) == expected
    assert service.jobs.get(job.id) == job


def test_the_nearest_chunks_come_first(service):
    world, order = service.world(seed=1), []

    class Recording:
        window = world.source(None).window

        async def fill(self, x, y):
            order.append((x - 50) ** 2 + (y - 50) ** 2)
            return await world.source(None).fill(x, y)

    service.jobs.run(world, Circle(50, 50, 4), filler=Recording())
    assert len(order) == 49
    assert order == sorted(order)


def test_a_job_of_mountains_finishes_the_central_district_first(service, monkeypatch):
    world, asked = service.world(seed=77), []
    monkeypatch.setattr("tgen.neural.mountains.districts.SIDE", 9 * world.profile.chunk_size)

    class Noting:
        window = world.source(None).window

        async def fill(self, x, y):
            asked.append((x, y))
            return True

    service.jobs.run(world, Circle(50, 50, 8), "mountains", filler=Noting())
    assert sorted(asked[:81]) == sorted(Rect(46, 46, 54, 54))


def test_a_failing_chunk_is_retried_and_reported_while_the_rest_go_on(service):
    faults = service.stats().faults
    job = service.jobs.run(service.world(seed=2), Listed([(NULL_WRITE, 3), (1, 1), (2, 2)]))
    assert (job.state, counts(job)) == ("done", (3, 2, 0, 1))
    assert [(f.x, f.y, f.cause[:10]) for f in job.failures] == [(NULL_WRITE, 3, "Null write")]
    assert service.stats().faults == faults + 2


@pytest.mark.parametrize("post", [None, "erode"])
def test_a_generator_that_cannot_boot_stops_the_job(service, post):
    job = service.jobs.run(service.world(seed=FAULTING_SEED), ENDLESS, post)
    assert (job.state, job.settled) == ("failed", 0)
    assert "does not start. Null write" in job.error


def test_a_job_stores_what_the_post_processor_makes(open_service):
    service = open_service()
    world = service.world()
    assert counts(service.jobs.run(world, Rect(9, 9, 10, 10), "erode")) == (4, 4, 0, 0)
    assert counts(service.jobs.run(world, Rect(9, 9, 10, 11), "erode")) == (6, 2, 4, 0)
    unstored = open_service(store="off").world()
    assert world.source("erode").read(9, 10) == ask(unstored, 9, 10, post="erode").result()


def test_impossible_jobs_are_refused(service, open_service):
    with pytest.raises(tgen.OutsideWorldError):
        service.jobs.create(service.world(), Rect(-9, -9, -1, -1))
    with pytest.raises(tgen.LimitError):
        service.jobs.create(service.world(), Rect(0, 0, 65535, 65535))
    off = open_service(store="off")
    with pytest.raises(tgen.InputError, match="store is off"):
        off.jobs.create(off.world(), Rect(0, 0, 1, 1))
    for unknown in ("123abc", "../x", "\ud800"):
        with pytest.raises(NotFoundError):
            service.jobs.pause(unknown)


def test_pause_resume_and_cancel(open_service, store, tmp_path):
    service = open_service()
    service.jobs.start()
    with occupied(service.world(), tmp_path):
        job = service.jobs.create(service.world(), Rect(0, 0, 4, 4))
        wait_until(lambda: service.stats().queued)
        assert service.jobs.pause(job.id).state == "paused"
        wait_until(lambda: not service.stats().queued)
    assert not chunk_files(store)
    service.jobs.resume(job.id)
    assert counts(until_state(service, job, "done")) == (25, 25, 0, 0)

    endless = service.jobs.create(service.world(), ENDLESS)
    behind = service.jobs.create(service.world(), Rect(9, 9, 9, 9))
    until_state(service, endless, "running")
    assert service.jobs.get(behind.id).state == "queued"
    service.jobs.cancel(endless.id)
    until_state(service, behind, "done")
    assert service.jobs.get(endless.id).generated == len(chunk_files(store)) - 26
    for finished in (job, endless):
        with pytest.raises(JobStateError):
            service.jobs.resume(finished.id)


def test_a_restarted_server_goes_on_where_it_stopped(open_service, store, monkeypatch):
    monkeypatch.setattr("tgen.jobs.runner.CHECKPOINT_SECONDS", 0.01)
    first = open_service()
    job = first.jobs.create(first.world(), Rect(0, 0, 19, 9))
    first.on_generated.append(lambda _: time.sleep(0.05))
    first.jobs.start()
    wait_until(lambda: first.jobs.get(job.id).generated)
    first.close()

    second = open_service()
    assert 0 < second.jobs.get(job.id).generated < 200
    second.jobs.start()
    job = until_state(second, job, "done")
    assert len(stored_places(store)) == job.generated + job.skipped == 200
    assert (
        job.skipped <= second.world().source(None).in_flight
    )  # only what was in flight at the stop


def test_a_jobs_watcher_may_ask_for_chunks(service):
    world, seen = service.world(seed=77), []

    def watch(job):
        seen.append((job.state, ask(world, 900, len(seen)).result(timeout=60)))

    service.jobs.run(world, Rect(0, 0, 1, 0), watch=watch)
    assert (seen[0][0], seen[-1][0]) == ("running", "done")


def test_servers_on_one_list_run_each_job_once(open_service):
    servers = [open_service(), open_service()]
    jobs = [servers[0].jobs.create(servers[0].world(), Rect(0, y, 9, y)) for y in range(8)]
    for server in servers:
        server.jobs.start()
    assert [counts(until_state(servers[1], job, "done")) for job in jobs] == [(10, 10, 0, 0)] * 8
    assert sum(server.stats().generated for server in servers) == 80


def test_a_server_leaves_jobs_of_other_keys_and_says_so(open_service, tmp_path, store, caplog):
    profile = copy_of_grid(tmp_path / "guest")
    server = open_service(profile=profile)
    profile.write_text(profile.read_text().replace('"x", "y"', '"y", "x"'))
    edited = open_service(profile=profile)
    killed = edited.jobs.create(edited.world(), Rect(0, 0, 4, 4))
    own = server.jobs.create(server.world(), Rect(9, 9, 9, 9))
    server.jobs.start()
    until_state(server, own, "done")
    assert server.jobs.get(killed.id) == killed
    assert caplog.text.count(f"Job {killed.id} is for another version") == 1

    rerun = edited.jobs.run(edited.world(), Rect(0, 0, 4, 4))
    assert (rerun.id, rerun.state, counts(rerun)) == (killed.id, "done", (25, 25, 0, 0))
    assert len(chunk_files(store / edited.world().key())) == 25


def test_a_job_is_not_done_while_chunks_that_it_counted_are_gone(open_service, store):
    service, area = open_service(), Rect(0, 0, 4, 4)
    job = service.jobs.create(service.world(), area)
    change_record(store, job, "'$.generated', 20")
    service.jobs.start()
    assert until_state(service, job, "done").settled == 25
    assert stored_places(store) == set(area)


def test_a_job_whose_chunks_keep_vanishing_fails(open_service, store):
    service = open_service()
    source = service.world().source(None)

    class Forgetful:
        async def fill(self, x, y):
            return True

        window = source.window

    job = service.jobs.run(service.world(), Rect(0, 0, 1, 1), filler=Forgetful())
    assert (job.state, "keep leaving the store" in job.error) == ("failed", True)


@pytest.mark.parametrize(
    "damage",
    [
        "record = json_set(record, '$.total', -1)",
        "record = json_remove(record, '$.key')",
        "record = '[1]'",
        "record = NULL",
        "record = CAST(x'ff00fe' AS TEXT)",
        "state = 'resting'",
        "id = '../x'",
    ],
)
@pytest.mark.thorough
def test_one_invalid_record_costs_no_other_job(open_service, store, damage):
    service = open_service()
    first, bad, last = (service.jobs.create(service.world(), Rect(x, 0, x, 0)) for x in range(3))
    with closing(sqlite3.connect(store / "jobs.sqlite")) as db, db:
        db.execute(f"UPDATE jobs SET {damage} WHERE id = ?", (bad.id,))
    before = (store / "jobs.sqlite").read_bytes()
    listed = run_tgen("jobs", "list", "--store", store)
    assert first.id in listed.stdout and last.id in listed.stdout
    assert "is damaged, so it is left out" in listed.stderr
    assert (store / "jobs.sqlite").read_bytes() == before
    service.jobs.start()
    until_state(service, last, "done")


@pytest.mark.thorough
@pytest.mark.parametrize("post", [None, "erode"])
def test_a_world_removed_during_a_job_stays_removed(open_service, store, post):
    service = open_service()
    job = service.jobs.create(service.world(), ENDLESS, post)
    service.jobs.start()
    wait_until(lambda: service.jobs.get(job.id).generated)
    removed = run_tgen("store", "remove", "--store", store, service.world().key())
    assert f"Cancelled job {job.id}" in removed.stdout
    wait_until(lambda: service.stats().busy == service.stats().queued == 0)
    assert not (store / service.world().key()).exists()


def test_a_version_1_list_is_read_and_taken_up(open_service, store):
    store.mkdir()
    shutil.copy(DATA / "jobs-v1.sqlite", store / "jobs.sqlite")
    service = open_service(profile="demo", engine="auto")
    done, paused = service.jobs.list()
    assert (done.state, done.seed, counts(done)) == ("done", 7, (3, 1, 1, 1))
    assert (done.failures[0].x, done.failures[0].cause) == (5, "Null write")
    assert (paused.state, paused.profile, paused.pending) == ("paused", "demo", [(10, 20)])
    # The sample is older than the released demo.
    change_record(store, paused, f"'$.key', '{service.world(seed=paused.seed).key()}'")
    service.jobs.start()
    service.jobs.resume(paused.id)
    until_state(service, paused, "done")
    assert stored_places(store) == {(10, 20)}


def test_a_newer_list_is_left_alone(open_service, store):
    store.mkdir()
    with closing(sqlite3.connect(store / "jobs.sqlite")) as db:
        db.execute("PRAGMA user_version = 2")
    before = (store / "jobs.sqlite").read_bytes()
    with pytest.raises(StoreError, match="Upgrade tgen"):
        open_service().jobs.list()
    assert (store / "jobs.sqlite").read_bytes() == before


def test_a_damaged_list_is_set_aside(open_service, store, caplog):
    store.mkdir()
    (store / "jobs.sqlite").write_text("not a database")
    service = open_service()
    job = service.jobs.create(service.world(), Rect(0, 0, 1, 1))
    assert service.jobs.list() == [job]
    (aside,) = store.glob("jobs.sqlite.damaged-*")
    assert aside.read_text() == "not a database"
    assert str(aside) in caplog.text


def test_any_damage_leaves_a_usable_list(open_service, store):
    store.mkdir()
    service, sound, dice = open_service(), (DATA / "jobs-v1.sqlite").read_bytes(), random.Random(0)
    in_use = [at for at, byte in enumerate(sound) if byte and not 60 <= at < 64]  # not the version
    for _ in range(80):
        data = bytearray(sound[: dice.choice([len(sound)] * 4 + [dice.randrange(len(sound))])])
        for at in dice.sample(in_use, 3):
            data[at : at + 1] = dice.randbytes(1)
        (store / "jobs.sqlite").write_bytes(data)
        service.jobs.list()
        job = service.jobs.create(service.world(), Rect(0, 0, 1, 1))
        assert service.jobs.pause(job.id).state == "paused"


def test_a_damaged_column_does_not_turn_a_jobs_id_into_a_number(open_service, store, monkeypatch):
    store.mkdir()
    sound = (DATA / "jobs-v1.sqlite").read_bytes()
    (store / "jobs.sqlite").write_bytes(sound.replace(b"jobs (id TEXT", b"jobs (id TAXT"))
    monkeypatch.setattr(
        "tgen.jobs.job.secrets", SimpleNamespace(token_hex=lambda _: "6389197e7048")
    )
    service = open_service()
    service.jobs.create(service.world(), Rect(0, 0, 1, 1))
    assert service.jobs.pause("6389197e7048").state == "paused"


@pytest.mark.parametrize("nonsense", ["'$.total', 99", "'$.seed', 1e12", "'$.id', 'abc'"])
def test_a_record_that_is_damaged_but_readable_holds_up_no_other_job(open_service, store, nonsense):
    service = open_service()
    first, second = (service.jobs.create(service.world(), Rect(x, 0, x, 0)) for x in (1, 2))
    change_record(store, first, nonsense)
    service.jobs.start()
    until_state(service, second, "done")


def test_a_running_job_outlives_its_list(open_service, store, tmp_path):
    service = open_service()
    service.jobs.start()
    with occupied(service.world(), tmp_path):
        job = service.jobs.create(service.world(), Rect(0, 0, 2, 2))
        wait_until(lambda: service.stats().queued)
        (store / "jobs.sqlite").write_bytes(b"\xff" * 4096)
        wait_until(service.jobs.list)
    assert counts(until_state(service, job, "done")) == (9, 9, 0, 0)


@pytest.mark.thorough
def test_a_job_that_is_resumed_while_it_winds_down_goes_on(open_service):
    service = open_service()
    actions = [service.jobs.resume, service.jobs.pause]

    def meddle(job):
        if actions:
            actions.pop()(job.id)

    job = service.jobs.run(service.world(), Rect(0, 0, 39, 39), watch=meddle)
    assert (job.state, job.generated, actions) == ("done", 1600, [])
