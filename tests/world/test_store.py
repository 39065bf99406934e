import hashlib
import json
import shutil
import sys
from pathlib import Path

import psutil
import pytest

import tgen
from tests.support import run_tgen
from tests.world.rig import GRID, ask, chunk_files, copy_of_grid, place_of, run_with_mounts
from tgen.errors import StoreError
from tgen.store import Identity, Store
from tgen.terrain.areas import Rect

DAMAGE = {
    "empty": lambda data, other: b"",
    "cut short": lambda data, other: data[:-1],
    "one bit": lambda data, other: data[:50] + bytes([data[50] ^ 1]) + data[51:],
    "zeros": lambda data, other: bytes(len(data)),
    "another chunk": lambda data, other: other,
}


def file_of(world, x, y):
    (file,) = Path(world.store.location, world.key()).rglob(f"{x}_{y}.tgc")
    return file


def test_a_stored_chunk_needs_no_worker(service, open_service):
    chunk = service.world().chunk(40, 70)
    again = open_service(store=service.store.location)
    before = psutil.Process().children()
    assert again.world().chunk(40, 70) == chunk
    assert psutil.Process().children() == before


def test_the_layout_is_the_documented_one(service):
    world = service.world(seed=9)
    data = ask(world, 40, 70).result()
    folder = Path(service.store.location, world.key())
    assert (folder / "chunks/1/2/40_70.tgc").read_bytes() == data
    assert json.loads((folder / "world.json").read_text())["seed"] == 9


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_logged_and_made_again(service, damage, caplog):
    world, damaged = service.world(seed=1), service.stats().damaged
    sound, other = ask(world, 1, 1).result(), ask(world, 2, 1).result()
    file = file_of(world, 1, 1)
    file.write_bytes(DAMAGE[damage](sound, other))
    assert world.source(None).read(1, 1) is None
    assert place_of(world.chunk(1, 1)) == (1, 1)
    assert file.read_bytes() == sound
    assert str(file) in caplog.text
    assert service.stats().damaged == damaged + 1


def test_the_key_follows_what_decides_the_content(open_service, tmp_path):
    profile = copy_of_grid(tmp_path / "guest")

    def key(**settings):
        return open_service(profile=profile, **settings).world().key()

    first = key()
    profile.write_text(f"# A comment.\n{profile.read_text()}")
    assert key(engine="unicorn", timeout=3, workers=2) == first == open_service().world().key()
    keys = [first, key(seed=1), open_service().world().key("erode")]
    profile.write_text(profile.read_text().replace('"x", "y"', '"y", "x"'))
    keys.append(key())
    with profile.with_name("grid.dll").open("ab") as binary:
        binary.write(b"\0")
    keys.append(key())
    assert len(set(keys)) == 5


def test_keys_stay_the_same_from_release_to_release():
    expected = hashlib.sha256(b'[1, 1, "abc", 7, null]').hexdigest()[:24]
    assert Identity("any name", "abc", 7).key == expected


def test_a_binary_changed_while_open_is_not_stored_under_the_old_key(open_service, tmp_path, store):
    profile = copy_of_grid(tmp_path / "guest")
    world = open_service(profile=profile).world()
    with profile.with_name("grid.dll").open("ab") as binary:
        binary.write(b"\0")
    with pytest.raises(tgen.InputError, match="changed"):
        world.chunk(0, 0)
    assert not chunk_files(store)


def test_stored_in_lists_a_rectangle(service):
    world = service.world(seed=2)
    places = [(0, 0), (31, 31), (32, 31), (33, 64), (65535, 65535)]
    list(world.chunks(places))
    world.store.write_file(world.key(), "tiles/3/1_1.tgc", b"not a chunk")
    assert sorted(world.source(None).stored_in(0, 0, 65535, 65535)) == places
    assert sorted(world.source(None).stored_in(31, 1, 32, 64)) == [(31, 31), (32, 31)]
    assert not list(service.world(seed=3).source(None).stored_in(0, 0, 65535, 65535))
    assert world.store.usage(world.key()).chunks == 5


def test_a_store_deleted_under_a_service_comes_back(service):
    world = service.world(seed=4)
    world.chunk(0, 0)
    shutil.rmtree(service.store.location)
    assert ask(world, 0, 0).result() == world.source(None).read(0, 0)
    assert world.store.identity(world.key()).seed == 4


def test_opening_writes_nothing(open_service, store):
    service = open_service()
    service.jobs.start()
    assert service.world().source(None).read(0, 0) is None
    assert service.jobs.list() == []
    assert not store.exists()


def test_folder_names_need_no_escaping(tmp_path):
    folder = tmp_path / "my störe #1 100%"
    for location in (str(folder), folder.as_uri()):
        Store(location).write_file("key", "name", location.encode())
        assert (folder / "key/name").read_text() == location


SERVE_ANYWAY = f"""
import logging, sys, tgen
logging.basicConfig()
with tgen.World({str(GRID)!r}, 5, store=sys.argv[1], workers=1) as world:
    print(sum(chunk.x for chunk in world.chunks((x, 0) for x in range(40))))
"""


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("options", "cause"), [("size=32k", "No space left"), ("ro", "Read-only file system")]
)
def test_chunks_are_still_served_when_none_can_be_kept(store, options, cause):
    store.mkdir()
    mount = f"mount -t tmpfs -o {options} none {store}"
    result = run_with_mounts(mount, sys.executable, "-c", SERVE_ANYWAY, store)
    assert result.stdout == f"{sum(range(40))}\n"
    assert result.stderr.count(cause) == 1


@pytest.mark.parametrize(
    ("location", "words"),
    [("ftp://host/x", "Give a folder"), ("s3://", "names no bucket"), ("s3://b/x", "needs keys")],
)
def test_a_bad_location_is_refused_at_once(location, words, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID", raising=False)
    with pytest.raises((tgen.InputError, StoreError), match=words):
        Store(location)


@pytest.mark.thorough
def test_commands_show_and_remove_worlds(open_service, store):
    service = open_service()
    kept, by_key, by_seed = (service.world(seed=seed) for seed in (1, 2, 0))
    for world in (kept, by_key, by_seed):
        list(world.chunks([(0, 0), (100, 0)]))
    (store / "notes").mkdir()
    for world in (kept, by_key):
        service.jobs.create(world, Rect(0, 0, 9, 9))

    listed = json.loads(run_tgen("store", "list", "--store", store, "--json").stdout)["worlds"]
    files = [file for file in (store / kept.key()).rglob("*") if file.is_file()]
    size = sum(file.stat().st_size for file in files)
    names = {"key": kept.key(), "profile": "grid", "seed": 1, "post": None}
    assert len(listed) == 3
    assert names | {"chunks": 2, "bytes": size} in listed

    remove = ("store", "remove", "--store", store)
    assert "Say which world" in run_tgen(*remove).stderr
    assert "No worlds" in run_tgen(*remove, "notes").stderr
    assert "2 chunks" in run_tgen(*remove, by_key.key()[:8]).stdout
    assert "2 chunks" in run_tgen(*remove, "--profile", GRID, "--seed", 0).stdout
    assert {path.stem for path in store.iterdir()} - {"jobs", "jobs.sqlite"} == {
        kept.key(),
        "notes",
    }
    assert [job.state for job in service.jobs.list()] == ["queued", "cancelled"]


@pytest.mark.thorough
def test_many_worlds_are_removed_at_once(open_service, store):
    service = open_service(profile=[GRID, GRID.with_name("hills.toml")])
    worlds = [service.world("grid", seed) for seed in (-1, 2, 3)] + [service.world("hills", 2)]
    for world in worlds:
        world.chunk(0, 0)
    remove = ("store", "remove", "--store", store, "--profile", "grid")
    assert "nothing was removed" in run_tgen(*remove, "--except-seed", 9).stderr
    assert run_tgen(*remove, "--all", "--dry-run").stdout.count("Would remove") == 3
    assert run_tgen(*remove, "--except-seed", -1).stdout.count("Removed") == 2
    assert service.store.world_keys() == sorted([worlds[0].key(), worlds[3].key()])


@pytest.mark.thorough
def test_a_post_processors_worlds_are_removed_at_every_strength(open_service, store):
    world = open_service(profile=[GRID]).world()
    world.chunk(0, 0)
    for post in ("erode", "mountains", "mountains:0.5", "mountains:2"):
        world.store.write_chunk(
            world.source(post).world.identity, 0, 0, world.source(None).read(0, 0)
        )
    remove = ("store", "remove", "--store", store, "--all", "--post")
    assert "--post is empty" in run_tgen(*remove, "").stderr
    assert run_tgen(*remove, "mountains:2").stdout.count("Removed") == 1
    assert run_tgen(*remove, "mountains").stdout.count("Removed") == 2
    assert world.store.world_keys() == sorted([world.key(), world.key("erode")])
