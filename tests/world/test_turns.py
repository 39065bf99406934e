"""Requests share the workers, however much each needs."""

import asyncio
from functools import partial

import pytest

from tests.server import wait_until
from tests.world import rig
from tests.world.rig import ask, fill, occupied
from tgen.workers.loop import all_of
from tgen.workers.single_flight import SingleFlight
from tgen.world import Service, Settings


class Log:
    """Requests for tasks that only say their names, on the one worker of a service."""

    def __init__(self, service):
        self.service, self.order, self._shared = service, [], SingleFlight()

    def request(self, *names):
        backend = self.service.backend

        async def run(name):
            self.order.append(await backend.workers.run(partial(str, name), 60))
            return name

        def work():
            return all_of(self._shared.get(name, partial(run, name)) for name in names)

        future = backend.loop.submit(work, backend.request())
        self.settle()
        return future

    def settle(self):
        async def spin():
            for _ in range(20):
                await asyncio.sleep(0)

        self.service.backend.loop.run(spin)

    def until(self, count):
        wait_until(lambda: len(self.order) == count)
        return " ".join(self.order)


@pytest.fixture(scope="module")
def alone():
    with Service(Settings.load(profile=rig.GRID, store="off", workers=1)) as service:
        yield service


@pytest.fixture
def log(alone):
    return Log(alone)


def test_requests_take_turns_and_a_new_one_waits_for_no_round(log, tmp_path):
    with occupied(log.service.world(), tmp_path):
        log.request("a1", "a2", "a3", "a4")
        log.request("b1", "b2")
        log.request("c1")
    assert log.until(7) == "a1 b1 c1 a2 b2 a3 a4"


def test_a_request_takes_what_it_shares_out_of_a_long_queue(log, tmp_path):
    with occupied(log.service.world(), tmp_path):
        log.request("a1", "a2", "a3", "a4")
        log.request("a4")
    assert log.until(4) == "a1 a4 a2 a3"


def test_a_stream_of_new_requests_does_not_starve_a_large_one(log, tmp_path):
    with occupied(log.service.world(), tmp_path):
        log.request("a1", "a2", "a3")
        for number in range(7):
            log.request(str(number))
    assert log.until(10) == "a1 0 1 2 a2 3 4 5 a3 6"


def test_a_request_that_hangs_up_takes_its_turns_with_it(log, tmp_path):
    with occupied(log.service.world(), tmp_path):
        log.request("a1", "a2", "a3")
        assert log.request("a3", "b1").cancel()
        log.settle()
    assert log.until(3) == "a1 a2 a3"


def test_a_new_request_does_not_wait_for_a_long_step_and_other_work_does(open_service, tmp_path):
    service, release = open_service(), tmp_path / "release"
    backend, world = service.backend, service.world()
    step = partial(
        backend.workers.run, partial(rig.wait_for_file, None, 0, release), 240, is_long=True
    )
    steps = [backend.loop.submit(step, backend.request()) for _ in range(2)]
    wait_until(release.with_suffix(".begun").exists)
    batch = fill(world, 1, 1)

    assert ask(world, 2, 2).result(30)

    wait_until(lambda: (service.stats().busy, service.stats().queued) == (1, 2), 10)
    release.touch()
    assert batch.result() and [each.result() for each in steps] == [None, None]
