import itertools
import random
import subprocess
import sys

import numpy as np
import pytest

import tgen
from tests.world.rig import (
    FAULTING_SEED,
    GRID,
    HANG,
    NULL_WRITE,
    ask,
    chunk_files,
    copy_of_grid,
    place_of,
)
from tgen.emulator import FaultKind
from tgen.errors import ClosedError, NotFoundError
from tgen.formats import tgc
from tgen.generator import Generator, load_profile


def test_chunks_are_the_same_in_any_order_on_any_worker(engine):
    places = [(x, y) for x in (0, 7, 65535) for y in (0, 300, 65535)]
    expected = {}
    for place in places:
        with Generator(load_profile(GRID), 5, engine="unicorn") as first_use:
            expected[place] = first_use.chunk(*place)
    asked = random.Random(1).choices(places, k=60)
    with tgen.World(GRID, 5, engine=engine, store="off", workers=2) as world:
        assert list(world.chunks(asked)) == [expected[place] for place in asked]


def test_chunks_looks_only_a_little_ahead(service):
    taken = itertools.count()
    endless = ((next(taken), 1) for _ in itertools.repeat(None))
    first = list(itertools.islice(service.world(seed=1).chunks(endless), 5))
    assert [place_of(chunk) for chunk in first] == [(x, 1) for x in range(5)]
    assert next(taken) < 16


@pytest.mark.parametrize("bad", [-1, 65536, 2**31, 2**32, 1.5, "3", None])
def test_bad_coordinates_are_refused(service, bad):
    world = service.world()
    for place in ((bad, 0), (0, bad)):
        with pytest.raises(tgen.InputError):
            world.chunk(*place)


def test_numpy_coordinates_work(service):
    assert place_of(service.world().chunk(np.int64(3), np.uint16(4))) == (3, 4)


def test_a_signed_seed_is_its_unsigned_twin(service):
    assert service.world(seed=-1).key() == service.world(seed=2**32 - 1).key()
    assert service.world(seed=0).seed == 0


def test_a_fault_fails_one_request_and_costs_no_worker(service):
    world, before = service.world(), service.stats()
    with pytest.raises(tgen.GuestFault) as caught:
        world.chunk(NULL_WRITE, 0)
    assert caught.value.kind is FaultKind.NULL_WRITE
    assert f"chunk ({NULL_WRITE}, 0)" in caught.value.report
    assert place_of(world.chunk(9, 9)) == (9, 9)
    assert service.stats().faults == before.faults + 1
    assert service.stats().replaced == before.replaced


def test_a_fault_at_boot_fails_only_that_seed(service):
    with pytest.raises(tgen.GuestFault) as caught:
        service.world(seed=FAULTING_SEED).chunk(0, 0)
    assert "boot" in caught.value.report
    assert place_of(service.world().chunk(8, 8)) == (8, 8)


def test_the_workers_own_time_limit_gives_the_report(open_service):
    service = open_service(timeout=1)
    with pytest.raises(tgen.GuestFault) as caught:
        service.world().chunk(HANG, 0)
    assert caught.value.kind is FaultKind.TIMEOUT
    assert "eip=" in caught.value.report
    assert place_of(service.world().chunk(1, 2)) == (1, 2)
    assert (service.stats().timeouts, service.stats().replaced) == (1, 0)


def test_a_service_takes_names_and_never_paths(service):
    with pytest.raises(NotFoundError, match="grid"):
        service.world(str(GRID))
    with pytest.raises(NotFoundError, match="erode"):
        service.world().chunk(0, 0, post="model.onnx")


def test_two_profiles_cannot_share_a_name(open_service, tmp_path):
    twin = copy_of_grid(tmp_path)
    twin.write_text(twin.read_text().replace("size = 16", "size = 8"))
    with pytest.raises(tgen.InputError, match="both called 'grid'"):
        open_service(profile=[GRID, twin])


def test_the_engine_is_logged_once_and_a_profile_may_pin_it(open_service, tmp_path, caplog):
    pinned = copy_of_grid(tmp_path)
    pinned.write_text(f'engine = "unicorn"\n{pinned.read_text()}')
    service = open_service(profile=pinned)
    with caplog.at_level("INFO", "tgen"):
        assert [service.world(seed=seed).engine for seed in (1, 2)] == ["unicorn"] * 2
    assert caplog.messages == ["Engine: unicorn (the profile pins it)"]


def test_relative_paths_outlast_a_change_of_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    copy_of_grid(tmp_path / "guest")
    with tgen.World("guest/grid.toml", store="kept") as world:
        monkeypatch.chdir(tmp_path / "guest")
        assert place_of(world.chunk(1, 2)) == (1, 2)
    assert len(chunk_files(tmp_path / "kept")) == 1


def test_closing_fails_what_is_unfinished(open_service):
    service = open_service()
    futures = [ask(service.world(), HANG, y) for y in range(3)]
    service.close()
    assert all(isinstance(future.exception(timeout=0), ClosedError) for future in futures)
    with pytest.raises(ClosedError):
        service.world().chunk(1, 1)


@pytest.mark.parametrize("how", ["script", "stdin"])
def test_a_plain_script_needs_no_main_guard(how, tmp_path, store):
    script = tmp_path / "terrain.py"
    # It never closes its world either, and still exits.
    script.write_text(
        "import tgen\n"
        "print('start')\n"
        f"world = tgen.World({str(GRID)!r}, store={str(store)!r})\n"
        "print(world.chunk(3, 4).y)\n"
    )
    command = [sys.executable, script if how == "script" else "-"]
    result = subprocess.run(
        command, input=script.read_text(), capture_output=True, text=True, cwd=tmp_path
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, "start\n4\n", "")
    assert place_of(tgc.decode(chunk_files(store)[0].read_bytes())) == (3, 4)
