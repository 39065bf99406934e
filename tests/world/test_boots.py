import pytest

import tgen
from tests.api.checks import problem
from tests.server import serve, wait_until
from tests.world import rig
from tests.world.rig import FAULTING_SEED, HANG, ask, copy_of_grid, occupied, place_of


@pytest.fixture
def hanging(tmp_path):
    """A profile whose boot never ends for the seed HANG."""
    profile = copy_of_grid(tmp_path / "guest")
    hang = '[[boot]]\ncall = "grid"\nargs = ["manager", "seed", 0]'
    profile.write_text(f"timeout = 1\nboot_timeout = 2\n{profile.read_text()}\n{hang}")
    return profile


@pytest.mark.thorough
def test_a_boot_that_hangs_is_tried_once_and_says_boot(hanging, tmp_path):
    with serve(tmp_path, "--profile", hanging, "--workers", 2, "--seed", HANG) as server:
        assert server.client.get("/v1/tiles/15/5/5.png").headers["tile-state"] == "failed"
        assert "boot" in problem(server.client.get("/v1/chunks/1/1"), 504)["detail"]
        assert server.metric("tgen_guest_boots_total") == 1
        assert server.metric("tgen_guest_timeouts_total") == 1


def test_a_boot_that_hangs_holds_one_worker_alone(open_service, hanging):
    service = open_service(profile=hanging, workers=2, timeout=600)
    doomed = [ask(service.world(seed=HANG), x, 0) for x in range(16)]
    wait_until(lambda: service.stats().boots)
    assert service.world(seed=1).chunk(3, 4).y == 4
    assert not any(future.done() for future in doomed)


def test_a_failed_boot_evicts_nothing_and_is_tried_again_later(open_service, monkeypatch):
    monkeypatch.setattr("tgen.workers.pool.FAILED_BOOT_SECONDS", 0)
    service = open_service(booted_seeds=1)
    service.world(seed=1).chunk(0, 0)

    def fails_after_another_boot():
        with pytest.raises(tgen.GuestFault):
            service.world(seed=FAULTING_SEED).chunk(0, 0)
        return service.stats().boots == 3

    wait_until(fails_after_another_boot)
    assert service.world().run(rig.booted_generators).result() == [service.world(seed=1).key()]


@pytest.mark.parametrize(("kept", "most_boots"), [(None, 6), (4, 22)])
def test_six_seeds_that_take_turns(open_service, kept, most_boots):
    service = open_service(booted_seeds=kept)
    for x in range(5):
        for seed in range(6):
            assert place_of(service.world(seed=seed).chunk(x, seed)) == (x, seed)
    assert 6 <= service.stats().boots <= most_boots


def test_queued_chunks_are_grouped_by_seed_when_not_all_fit(open_service, tmp_path):
    service = open_service(booted_seeds=2)
    with occupied(service.world(), tmp_path):
        futures = [ask(service.world(seed=seed), x, 0) for x in range(5) for seed in range(6)]
    assert all(future.result() for future in futures)
    assert service.stats().boots == 6
