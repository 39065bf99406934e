import gc
import os
import sys
import time
from concurrent.futures import wait

import psutil
import pytest

import tgen
from tests.server import wait_until
from tests.world import rig
from tests.world.rig import GRID, HANG, SLOW, all_gone, ask, fill, occupied, place_of, started
from tgen.emulator import FaultKind
from tgen.errors import BusyError, WorkerError
from tgen.formats import tgc


def worker_of(world):
    return psutil.Process(world.run(rig.process_id).result())


def finishing_order(futures):
    order = []
    for name, future in futures.items():
        future.add_done_callback(lambda _, name=name: order.append(name))
    return order


def test_requests_for_one_chunk_share_one_generation(open_service, tmp_path):
    service = open_service(store="off")
    with occupied(service.world(), tmp_path):
        futures = [ask(service.world(), 5, 6) for _ in range(50)]
    assert {place_of(tgc.decode(future.result())) for future in futures} == {(5, 6)}
    assert service.stats().generated == 1


def test_requests_go_ahead_of_batch_work_and_take_it_with_them(open_service, tmp_path):
    # Slow chunks and no disk, since the threads that store chunks may finish in any order.
    service = open_service(store="off")
    world = service.world(seed=1)
    world.chunk(0, 1)
    with occupied(world, tmp_path):
        futures = {n: ask(world, SLOW, 40 + n, batch=True) for n in range(4)}
        futures["request"] = ask(world, SLOW, 49)
        wait_until(lambda: service.stats().queued == 5)
        ask(world, SLOW, 42)
        order = finishing_order(futures)
        time.sleep(0.2)  # Joining shows nowhere.
    wait_until(lambda: len(order) == 5)
    assert order == ["request", 2, 0, 1, 3]


def test_batch_work_gets_its_share_under_steady_requests(open_service, tmp_path):
    service = open_service()
    world = service.world()
    world.chunk(0, 1)
    with occupied(world, tmp_path):
        futures = {("batch", x): fill(world, x, 2) for x in range(10)}
        futures |= {("request", x): ask(world, x, 0) for x in range(60)}
        order = finishing_order(futures)
        wait_until(lambda: service.stats().queued == 70)
    wait_until(lambda: len(order) == 70)
    assert [kind for kind, _ in order[:44]].count("batch") == 5


def test_the_queue_is_bounded_for_requests_alone(service, tmp_path):
    world = service.world(seed=2)
    world.chunk(0, 1)
    with occupied(world, tmp_path):
        futures = [ask(world, x, 0, batch=True) for x in range(10, 20)]
        futures += [ask(world, x, 0) for x in range(4)]
        futures.append(ask(world, 3, 0))
        wait_until(lambda: service.stats().queued == 14)
        for x in (4, 10):
            with pytest.raises(BusyError):
                ask(world, x, 0).result()
        assert futures.pop(10).cancel()
        wait_until(lambda: service.stats().queued == 13)
        futures.append(ask(world, 4, 0))
    assert all(future.result() for future in futures)


def test_cancelling_drops_only_work_that_nobody_else_wants(service, tmp_path):
    world = service.world(seed=3)
    with occupied(world, tmp_path):
        alone, leaver, stayer = ask(world, 1, 0), ask(world, 2, 0), ask(world, 2, 0)
        assert alone.cancel() and leaver.cancel() and leaver.cancel()
        wait_until(lambda: service.stats().queued == 1)
    assert not wait([alone, leaver, stayer], timeout=60).not_done
    assert world.source(None).read(2, 0) == stayer.result()
    assert world.source(None).read(1, 0) is None


def test_a_worker_keeps_the_seeds_it_used_last(service):
    for y, seed in enumerate((11, 12, 11, 13)):
        service.world(seed=seed).chunk(0, y)
    booted = service.world().run(rig.booted_generators).result()
    assert booted == [service.world(seed=seed).key() for seed in (11, 13)]


def test_workers_start_on_demand_and_keep_to_their_seeds(open_service, tmp_path):
    service = open_service(workers=4)
    before = set(psutil.Process().children())

    def workers():
        return set(psutil.Process().children()) - before

    assert not workers()
    for x in range(5):
        service.world(seed=1).chunk(x, 0)
    assert len(workers()) == 1
    with occupied(service.world(), tmp_path):
        service.world(seed=2).chunk(0, 0)
    for x in range(4):
        service.world(seed=2 - x % 2).chunk(x, 1)
    with occupied(service.world(), tmp_path):
        second = service.world().run(rig.booted_generators).result()
    first = service.world().run(rig.booted_generators).result()
    assert (first, second) == ([service.world(seed=1).key()], [service.world(seed=2).key()])
    service.close()
    assert not workers()


def test_the_work_of_a_killed_worker_is_done_again(service):
    world, replaced = service.world(seed=4), service.stats().replaced
    worker = worker_of(world)
    worker.suspend()
    future = ask(world, 7, 7)
    wait_until(lambda: service.stats().busy)
    worker.kill()
    assert place_of(tgc.decode(future.result())) == (7, 7)
    assert service.stats().replaced == replaced + 1


def test_the_work_of_a_killed_native_helper_is_done_again(open_service, native):
    world = open_service(engine=native).world()
    world.chunk(0, 0)
    (helper,) = worker_of(world).children()
    helper.suspend()
    future = ask(world, 7, 7)
    assert not wait([future], timeout=0.2).done
    helper.kill()
    assert place_of(tgc.decode(future.result())) == (7, 7)


def test_the_parents_clock_replaces_a_worker_that_hangs(service):
    world = service.world(seed=5)
    worker = worker_of(world)
    worker.suspend()
    with pytest.raises(tgen.GuestFault) as caught:
        world.run(rig.process_id, timeout=0.2).result()
    assert caught.value.kind is FaultKind.TIMEOUT
    assert not worker.is_running()
    assert place_of(world.chunk(1, 1)) == (1, 1)


def test_a_task_that_kills_every_worker_fails_alone(service, monkeypatch):
    monkeypatch.setattr("tgen.workers.pool.ATTEMPTS", 2)
    with pytest.raises(WorkerError, match="exited with status 7"):
        service.world().run(rig.die).result()
    assert place_of(service.world().chunk(2, 2)) == (2, 2)


def test_prints_and_bugs_in_a_worker_do_no_harm(service):
    with pytest.raises(WorkerError, match="ZeroDivisionError"):
        service.world().run(rig.divide_by_zero).result()
    assert service.world().run(rig.chatter).result() == "answer"


def test_workers_run_at_the_priority_asked_for(open_service):
    assert open_service(nice=1).world().run(rig.niceness).result() == min(os.nice(0) + 1, 19)


def test_a_forgotten_world_ends_its_workers(store):
    future = tgen.World(GRID, store=store).run(rig.process_id)
    worker = psutil.Process(future.result())
    del future
    gc.collect()
    wait_until(lambda: not worker.is_running())


@pytest.mark.thorough
@pytest.mark.parametrize("system", ["linux", "other"])
def test_busy_workers_die_with_a_killed_parent(system):
    script = f"""
import time, tgen
from tests.world import rig
world = tgen.World({str(GRID)!r}, store="off", workers=1)
if {system == "other"}:
    world.run(rig.forget_parent_death_signal).result()
world.chunk(0, 0)
rig.ask(world, {HANG}, 0)
time.sleep(0.2)
print("busy", flush=True)
time.sleep(300)
"""
    with started(sys.executable, "-c", script, cwd=rig.GUESTS.parents[1]) as parent:
        assert parent.stdout.readline() == "busy\n"
        family = psutil.Process(parent.pid).children(recursive=True)
        assert family
        parent.kill()
        wait_until(lambda: all_gone(family), seconds=20)
