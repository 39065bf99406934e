"""What clients without the token can add to the store."""

import json
import os
import shutil
from functools import partial

import pytest

from tests.api.checks import stored_files, wait_for_job
from tests.api.grid import GRID, HILLS, grid_values
from tests.server import serve, wait_until
from tests.support import DATA, run_tgen
from tests.world.rig import fill, occupied
from tgen.emulator.engines.wasm.runtime import compiler
from tgen.errors import StoreError
from tgen.store.objects import Folder
from tgen.store.quota import QUOTA, Quota, QuotaError
from tgen.world import Service, Settings

KIB = 1024


def worlds(server):
    return {json.loads(file.read_text())["seed"] for file in server.folder.rglob("world.json")}


def disk_use(folder):
    """As `du` counts it."""
    sizes = (os.stat(path) for path in folder.rglob("*") if "jobs" not in path.name)
    return sum(max(size.st_size, 512 * getattr(size, "st_blocks", 0)) for size in sizes)


@pytest.mark.thorough
def test_a_walk_through_seeds_is_served_and_stores_a_bounded_number_of_worlds(tmp_path):
    def walk(server, seeds):
        for seed in seeds:
            chunk = server.client.get(f"/v1/chunks/1/2?seed={seed}").json()
            assert chunk["values"] == grid_values(1, 2, seed)

    options = "--profile", GRID, "--workers", 1
    with serve(tmp_path, *options, env={"TGEN_ANONYMOUS_WORLDS": "3"}) as server:
        walk(server, range(1, 7))
        assert worlds(server) == {1, 2, 3}
        assert server.metric("tgen_store_over_quota_total") == 3
        assert server.metric("tgen_store_failed_writes_total") == 0
        assert "TGEN_ANONYMOUS_WORLDS" in server.log
    with serve(tmp_path, *options, env={"TGEN_ANONYMOUS_WORLDS": "3"}) as server:
        walk(server, [7, 26879])
        server.operator.get("/v1/chunks/1/1?seed=8").raise_for_status()
        walk(server, [8])
        assert worlds(server) == {1, 2, 3, 8, 26879}
        assert len(stored_files(server, "1_2")) == 5

        store = "--store", tmp_path / "store"
        assert run_tgen("store", "remove", "--all", "--seed", 2, *store).returncode == 0
        walk(server, [9, 10])
        assert worlds(server) == {1, 3, 8, 9, 26879}


@pytest.mark.thorough
def test_chunks_and_tiles_stay_within_the_quota_and_evict_nothing(tmp_path):
    env, store = {"TGEN_ANONYMOUS_QUOTA": "400KiB", "TGEN_SAMPLE_SECONDS": "0"}, tmp_path / "store"
    with serve(tmp_path, "--profile", HILLS, "--workers", 1, env=env) as server:
        spread = [[4096 * n, 4096 * n] for n in range(6)]
        job = server.operator.post("/v1/jobs", json={"chunks": spread}).json()
        wait_for_job(server, job, "done")
        kept, before = {file: file.read_bytes() for file in stored_files(server)}, disk_use(store)

        for x in range(12):
            server.client.get(f"/v1/chunks/{1000 * x}/7.tgc?seed=1").raise_for_status()
        assert 0 < disk_use(store) - before <= 200 * KIB
        server.client.get("/v1/chunks/5/5.tgc").raise_for_status()
        assert stored_files(server, "5_5")

        far = partial(server.client.get, "/v1/tiles/0/0/0.png?show=stored")
        wait_until(lambda: far().headers["tile-state"] != "building")
        assert list(store.rglob("*.zst"))
        for target in ("/v1/tiles/15/9/9.png", "/v1/map/markers/99/9", "/v1/spawn?seed=3"):
            server.client.get(target).raise_for_status()
        assert disk_use(store) - before <= 400 * KIB

        job = server.operator.post("/v1/jobs", json={"chunks": [[99, 9]]}).json()
        assert wait_for_job(server, job, "done")["generated"] == 1
        assert stored_files(server, "99_9")
    assert kept == {file: file.read_bytes() for file in kept}


def test_a_job_stores_the_chunk_that_an_anonymous_client_asked_for_first(tmp_path):
    with Service(Settings.load(profile=GRID, store=tmp_path / "store", workers=1)) as service:
        world = service.world()

        def anonymously():
            QUOTA.set(Quota(service.store.objects, 0, 0, set))
            return world.source(None).chunk(4, 4)

        with occupied(world, tmp_path):
            asked = service.backend.loop.submit(anonymously)
            wait_until(lambda: service.stats().queued == 1)
            filled = fill(world, 4, 4)
        assert filled.result() and world.source(None).read(4, 4) == asked.result()
        assert (service.stats().generated, service.stats().over_quota) == (1, 1)


def test_the_first_ledger_is_read_and_a_world_deleted_by_hand_gives_its_room_back(tmp_path):
    shutil.copy(DATA / "anonymous-v1.json", tmp_path / "anonymous.json")
    own, other = "0123456789abcdef01234567", "89abcdef0123456789abcdef"
    for key in (own, other):
        (tmp_path / key).mkdir()

    def write(size):
        quota = Quota(Folder(str(tmp_path)), 60_000 + 16 * KIB + 100, 1, lambda: [own])
        quota.write(own, f"{own}/file", bytes(size))

    with pytest.raises(QuotaError, match="60,000 bytes"):
        write(101)
    write(100)
    write(100)  # Writing it again takes no more room.
    (tmp_path / other).rmdir()
    write(20_100)
    with pytest.raises(QuotaError):
        write(20_101)


def test_a_write_that_fails_uses_up_nothing(tmp_path):
    quota = Quota(Folder(str(tmp_path)), 20 * KIB, 1, lambda: ["key"])
    (tmp_path / "key").touch()
    for _ in range(3):
        with pytest.raises(StoreError, match="Cannot write"):
            quota.write("key", "key/file", b"data")
    (tmp_path / "key").unlink()
    quota.write("key", "key/file", b"data")


def test_one_process_keeps_compiled_code_within_its_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(compiler, "cache_folder", lambda: tmp_path / "wasm")
    monkeypatch.setattr("tgen.limits.COMPILED_CODE_BYTES", 4 * 64 * KIB)
    for number in range(20):
        compiler.compiled(f"{tmp_path} {number}", lambda: ("(module)", []), 1)
    assert 1 < len(list((tmp_path / "wasm").iterdir())) <= 5
