import tracemalloc
from concurrent.futures import wait
from functools import partial

import psutil
import pytest

from tests.api.checks import begin_request, problem, wait_for_health
from tests.api.grid import GRID, HANG
from tests.map.worlds import hills_profile
from tests.server import serve, wait_until
from tests.world import rig
from tests.world.rig import ask
from tgen import formats
from tgen.errors import LimitError
from tgen.formats import tgc
from tgen.limits import MIB
from tgen.sources.encoder import Encoder
from tgen.world import Service, Settings

pytestmark = pytest.mark.thorough


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("heavy")
    profiles = ["demo", hills_profile(folder, 256)]
    with Service(Settings.load(profile=profiles, store=folder, encode_memory=100 * MIB)) as service:
        yield service


def test_work_waits_for_memory_and_small_work_goes_past_it(service, tmp_path):
    def hold(name, mib):
        task = partial(rig.wait_for_file, None, None, tmp_path / name)
        return service.backend.loop.submit(partial(service.backend.encoder.run, task, mib * MIB))

    first, second, small = hold("first", 60), hold("second", 60), hold("small", 30)
    (tmp_path / "small").touch()
    small.result()
    wait_until((tmp_path / "first.begun").exists)
    assert not (tmp_path / "second.begun").exists()
    for name in ("first", "second"):
        (tmp_path / name).touch()
    assert not wait([first, second], timeout=60).not_done


@pytest.mark.parametrize("form", ["json", "png", "vox", "glb"])
@pytest.mark.parametrize("profile", ["demo", "hills-256"])
def test_the_estimate_covers_what_encoding_takes(service, profile, form):
    data = ask(service.world(profile), 32803, 32803).result()
    tracemalloc.start()
    formats.encode(tgc.decode(data), form)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    with pytest.raises(LimitError):
        service.backend.loop.run(partial(Encoder(1, 0, peak).file, "name", data, form, False))


def test_identical_requests_encode_once(service):
    backend, data = service.backend, ask(service.world(), 32803, 32803).result()
    encode = partial(backend.encoder.file, "tag", data, "glb", False)
    bodies = [future.result() for future in [backend.loop.submit(encode) for _ in range(4)]]
    assert all(body is bodies[0] for body in bodies)


def test_a_file_past_the_budget_is_refused_and_a_304_needs_no_encoding(tmp_path):
    options, target = ("--profile", hills_profile(tmp_path, 256)), "/v1/chunks/5/5.glb"
    with serve(tmp_path, *options) as server:
        etag = server.client.get(target).headers["etag"]
    with serve(tmp_path, *options, env={"TGEN_ENCODE_MEMORY": "2MiB"}) as server:
        assert "TGEN_ENCODE_MEMORY" in problem(server.client.get(target), 422)["detail"]
        assert server.client.get(target, headers={"If-None-Match": etag}).status_code == 304
        assert not psutil.Process(server.process.pid).children()


def test_a_stuck_guest_holds_up_no_stored_chunks_file_or_tile(tmp_path):
    with serve(tmp_path, "--profile", GRID, "--workers", 1) as server:
        server.client.get("/v1/chunks/1/1.tgc")
        with begin_request(server, f"/v1/chunks/{HANG}/0"):
            wait_for_health(server, busy=1)
            for target in ("/v1/chunks/1/1.glb", "/v1/tiles/13/0/0.png", "/v1/map/columns/17/17"):
                assert server.client.get(target).status_code == 200
            assert server.client.get("/healthz").json()["busy"] == 1


@pytest.mark.parametrize(
    "target",
    ["tiles/16/65536/0.png", "tiles/15/-1/0.png", "tiles/3/99/0.png", "chunks/65536/0.glb"],
)
def test_a_star_outside_the_world_is_not_found(server, target):
    problem(server.client.get(f"/v1/{target}", headers={"If-None-Match": "*"}), 404)
