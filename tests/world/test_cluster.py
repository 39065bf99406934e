import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from obstore.store import S3Store

from tests.cluster import BUCKET, LOOPBACK, dask_cluster, free_ports, s3_server
from tests.server import wait_until
from tests.support import need_module, need_program
from tests.world.rig import (
    GRID,
    NULL_WRITE,
    all_gone,
    ask,
    chunk_files,
    copy_of_grid,
    run_forking_script,
    started_tgen,
)
from tgen.errors import ClusterError, StoreError
from tgen.formats import tgc
from tgen.neural.catalog import ERODE
from tgen.store import Identity, Store
from tgen.terrain.areas import Rect

pytestmark = pytest.mark.thorough


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with s3_server(need_program("weed"), tmp_path_factory.mktemp("s3")) as variables:
        yield variables


@pytest.fixture
def bucket(s3, monkeypatch):
    """A client of the test's own, with the variables set for tgen's."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in s3.items():
        monkeypatch.setenv(name, value)
    return S3Store(
        BUCKET,
        endpoint=s3["AWS_ENDPOINT_URL"],
        access_key_id=s3["AWS_ACCESS_KEY_ID"],
        secret_access_key=s3["AWS_SECRET_ACCESS_KEY"],
        client_options={"allow_http": True},
    )


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    need_module("distributed")
    with dask_cluster(tmp_path_factory.mktemp("dask")) as cluster:
        yield cluster


def names_in(bucket, prefix):
    return [entry["path"] for entry in bucket.list(prefix).collect()]


def run_on(cluster, service, area, post=None):
    from tgen.sources.cluster import Cluster

    with Cluster(cluster.address, service.backend, service.world().source(post).world) as filler:
        return service.jobs.run(service.world(), area, post, filler=filler)


# SeaweedFS holds back writes in its first 15 seconds, so it starts now and warms up meanwhile.
@pytest.mark.usefixtures("s3")
def test_workers_prove_their_files_and_their_store(cluster, open_service, tmp_path, store):
    theirs = copy_of_grid(tmp_path / "theirs")
    binary = theirs.with_name("grid.dll")
    service = open_service()
    with cluster.worker("other", os.environ | {"TGEN_PROFILE": str(theirs)}):
        sound = binary.read_bytes()
        binary.write_bytes(sound + b"\0")
        job = run_on(cluster, service, Rect(0, 0, 9, 9))
        assert job.state == "failed"
        assert "differs" in job.error
        assert not chunk_files(store)

        binary.write_bytes(sound)
        job = run_on(cluster, service, Rect(NULL_WRITE - 1, 0, NULL_WRITE, 0))
        assert (job.state, job.generated, job.failures[0].cause[:10]) == ("done", 1, "Null write")

        assert run_on(cluster, service, Rect(5, 5, 5, 6), "erode").generated == 2
        here = open_service(store="off").world().chunk(5, 6, post="erode")
        assert tgc.decode(service.world().source("erode").read(5, 6)) == here

        own = open_service(models={"erode-1": ERODE})
        assert run_on(cluster, own, Rect(6, 6, 6, 6), "erode-1").generated == 1

        # One path that leads each process to a folder of its own, as on two machines.
        apart = open_service(store=f"/proc/self/cwd/{tmp_path.name}")
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(tmp_path)
            assert "sees another store" in run_on(cluster, apart, Rect(0, 0, 1, 1)).error


def test_a_bucket_works_as_a_folder_does(bucket, open_service, monkeypatch):
    service = open_service(store=f"s3://{BUCKET}/plain/")
    world = service.world()
    sound = ask(world, 40, 70).result()
    name = f"plain/{world.key()}/chunks/1/2/40_70.tgc"
    assert bucket.get(name).bytes() == sound == world.source(None).read(40, 70)
    bucket.put(name, sound[:-1])
    assert ask(world, 40, 70).result() == bucket.get(name).bytes() == sound
    assert service.stats().damaged == 1
    monkeypatch.setattr("tgen.store.bucket.STORED_BYTES", len(sound) - 1)
    assert world.source(None).read(40, 70) is None
    assert list(world.source(None).stored_in(0, 0, 65535, 65535)) == [(40, 70)]
    assert world.store.world_keys() == [world.key()]
    assert world.store.usage(world.key()).chunks == 1
    world.store.remove(world.key())
    assert names_in(bucket, "plain") == []


@pytest.mark.parametrize(
    ("name", "cause"),
    [("AWS_SECRET_ACCESS_KEY", "SignatureDoesNotMatch"), ("AWS_ENDPOINT_URL", "refused")],
)
def test_a_bucket_that_refuses_stops_jobs_but_not_requests(
    bucket, open_service, monkeypatch, name, cause
):
    monkeypatch.setenv(name, f"http://{LOOPBACK}:{free_ports(1)[0]}")
    service = open_service(store=f"s3://{BUCKET}/refused")
    assert ask(service.world(), 1, 2).result()
    with pytest.raises(StoreError, match=cause):
        service.store.world_keys()
    assert service.jobs.run(service.world(), Rect(0, 0, 9, 9)).state == "failed"


def test_a_bucket_works_on_both_sides_of_a_fork(bucket):
    run_forking_script(f"s3://{BUCKET}/forked")
    assert sum(name.endswith("/53_50.tgc") for name in names_in(bucket, "forked")) == 2


def test_a_bucket_is_listed_past_its_first_page(bucket, open_service, monkeypatch):
    monkeypatch.setattr("tgen.store.bucket._PAGE", 3)
    service = open_service(store=f"s3://{BUCKET}/paged")
    assert service.jobs.run(service.world(), Rect(0, 0, 3, 1)).state == "done"
    assert sorted(service.world().source(None).stored_in(0, 0, 9, 9)) == sorted(Rect(0, 0, 3, 1))
    service.store.remove(service.world().key())
    assert names_in(bucket, "paged") == []


def test_a_folder_marker_goes_with_its_world(bucket, s3, open_service):
    world = open_service(store=f"s3://{BUCKET}/marked").world()
    ask(world, 1, 2).result()
    S3Store(
        BUCKET,
        endpoint=f"{s3['AWS_ENDPOINT_URL']}/{BUCKET}/marked/{world.key()}/chunks/1025",
        virtual_hosted_style_request=True,
        client_options={"allow_http": True},
    ).put("", b"")
    assert f"marked/{world.key()}/chunks/1025" in names_in(bucket, "marked")
    world.store.remove(world.key())
    assert names_in(bucket, "marked") == []


def test_a_search_on_a_cluster_finds_the_same_and_needs_no_store(cluster, open_service):
    world = open_service(store="off").world()
    seeds, area, local = range(1, 20), Rect(0, 0, 0, 0), open_service()
    means = {seed: local.world(seed=seed).chunk(0, 0).height.mean() for seed in seeds}
    middle = sorted(means.values())[9]
    with cluster.worker("scout", os.environ):
        hits = world.find_seeds(seeds, area, f"mean(height) > {middle}", scheduler=cluster.address)
        found = [hit.seed for hit in hits]
        how = {"where": "distance(height < 9, height > 55) < 20", "post": "erode"}
        near = list(world.find_places(Rect(5, 5, 5, 5), **how, scheduler=cluster.address))
    assert near == list(local.world().find_places(Rect(5, 5, 5, 5), **how)) != []
    assert world.backend.stats().boots == 0
    assert found == [seed for seed in seeds if means[seed] > middle] != []


def test_a_cluster_that_loses_a_worker_stores_the_same_bytes(cluster, bucket, open_service, store):
    command = ["pregen", "--profile", GRID, "--rect", "0,0,15,15", "--json"]
    command += ["--store", f"s3://{BUCKET}/run", "--scheduler", cluster.address]
    with (
        cluster.worker("doomed", os.environ) as doomed,
        cluster.worker("survivor", os.environ) as survivor,
        started_tgen(*command) as pregen,
    ):
        workers = [psutil.Process(worker.pid) for worker in (doomed, survivor)]
        wait_until(lambda: all(worker.children() for worker in workers), 120)
        wait_until(lambda: len(names_in(bucket, "run")) > 10, 120)
        guests = [worker.children() for worker in workers]
        orphans = workers[0].children(recursive=True)
        doomed.kill()
        assert len(names_in(bucket, "run")) < 256
        counts = json.loads(pregen.communicate()[0])
        assert workers[1].children() == guests[1], "the booted generator was not kept"
    assert pregen.returncode == 0
    assert counts["generated"] + counts["skipped"] == counts["total"] == 256
    assert orphans and all_gone(orphans)

    local = open_service()
    local.jobs.run(local.world(), Rect(0, 0, 15, 15))
    files = [*chunk_files(store), *store.glob("*/world.json")]
    expected = {f"run/{file.relative_to(store)}": file.read_bytes() for file in files}
    assert {name: bucket.get(name).bytes() for name in names_in(bucket, "run")} == expected


def test_a_lost_scheduler_stops_the_job(cluster, store):
    command = ("pregen", "--profile", GRID, "--store", store, "--rect", "0,0,9,9")
    with started_tgen(*command, "--scheduler", cluster.address) as pregen:
        assert any("has no workers" in line for line in pregen.stderr)
        cluster.scheduler.kill()
        complaint = pregen.stderr.read()
        assert pregen.wait() == 1
    assert f"Error: Cannot reach a Dask scheduler at {cluster.address}" in complaint
    assert "Traceback" not in complaint


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:{port}", "nonsense://x", "127.0.0.1:x"])
def test_a_wrong_address_is_explained(address, service, monkeypatch):
    need_module("distributed")
    from tgen.sources.cluster import Cluster

    monkeypatch.setattr("tgen.sources.cluster.CONNECT_SECONDS", 0.2)
    address = address.format(port=free_ports(1)[0])
    with pytest.raises(ClusterError, match="tcp://HOST:PORT"):
        Cluster(address, service.backend, service.world().source(None).world)


def test_a_missing_extra_names_its_install_command():
    script = "import sys, tgen.cli; sys.modules['distributed'] = None; tgen.cli.main()"
    command = [sys.executable, "-c", script, "pregen", "--rect", "0,0,0,0", "--scheduler", "x"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert 'pip install ".[cluster]"' in result.stderr


def test_one_of_many_creates_a_file_in_a_bucket(bucket):
    world, store = Identity("grid", "print", 1), Store(f"s3://{BUCKET}/once")
    with ThreadPoolExecutor(8) as threads:
        won = list(threads.map(lambda n: store.create_file(world, "one", b"%d" % n), range(8)))
    assert sum(won) == 1
    assert store.read_file(world.key, "one") == b"%d" % won.index(True)
