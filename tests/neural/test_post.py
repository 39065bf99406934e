"""Post-processing as users reach it: real guests, workers, stores, commands and a server."""

import json
import shutil
import time
from concurrent.futures import wait

import numpy as np
import pytest

from tests.layouts import world as voxels
from tests.neural import models, scenes
from tests.server import serve, wait_until
from tests.support import DATA, GUESTS, run_tgen
from tests.world.rig import ask
from tgen import World, formats
from tgen.emulator import GuestFault
from tgen.errors import ClosedError, InputError, NotFoundError
from tgen.formats import tgc
from tgen.neural.catalog import ERODE
from tgen.neural.errors import ModelError
from tgen.neural.model import Model
from tgen.neural.mountains.processor import Mountains
from tgen.neural.steps import InProcess
from tgen.neural.tile_grid import TileGrid
from tgen.world import Service, Settings

GRID, HILLS = GUESTS / "grid" / "grid.toml", GUESTS / "grid" / "hills.toml"
NULL_WRITE, SLOW = 65001, 65004


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("post")
    # Sound on the probe, which is land; NaN under the sea.
    nodes = [models.node("Add", "h lift", "over"), models.node("Sqrt", "over", "change")]
    given = {
        "unusual": models.unusual(folder / "unusual.onnx"),
        "root": models.write(folder / "root.onnx", nodes, {"lift": 0.0}),
    }
    settings = Settings.load(
        profile=[GRID, HILLS, "demo"], store=folder / "store", workers=1, queue=4, models=given
    )
    with Service(settings) as service:
        yield service


def square(x, y, radius=1):
    span = range(-radius, radius + 1)
    return [(x + i, y + j) for j in span for i in span]


def heights(chunks, across):
    maps = [chunk.height for chunk in chunks]
    return np.block([maps[row : row + across] for row in range(0, len(maps), across)])


def far_from_the_sea(ground):
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(ground, 14, mode="edge"), 29, axis=0)
    return np.lib.stride_tricks.sliding_window_view(windows.min(axis=2), 29, axis=1).min(axis=2) > 0


def test_chunks_equal_one_inference_over_the_whole_area(service):
    world, model = service.world("hills", seed=1), Model(ERODE)
    eroded = heights(world.chunks(square(50, 50), post="erode"), 3)
    raw = heights(world.chunks(square(50, 50, 2)), 5)
    spare = 256 - model.halo
    change = model.predict(raw[None, spare:-spare, spare:-spare].astype(np.float32))[0]
    inland, before = (a[256:-256, 256:-256] for a in (far_from_the_sea(raw), raw))
    assert inland.mean() > 0.4 and change.std() > 0.5
    assert np.array_equal(eroded[inland], np.maximum(before + np.rint(change), 1)[inland])


def test_a_store_from_when_erode_was_the_first_model_still_opens(tmp_path):
    store = shutil.copytree(DATA / "store-v1", tmp_path / "store")
    (chunk,) = store.rglob("*.tgc")
    listed = json.loads(run_tgen("store", "list", "--store", store, "--json").stdout)
    assert [world["post"] for world in listed["worlds"]] == ["erode-1"]
    with World(GRID, store=store, workers=1) as world:
        assert world.source("erode-1").read(50, 50) == chunk.read_bytes()
        assert world.source("erode").read(50, 50) is None
    with World(GRID, store="off", workers=1) as world:
        made, kept = world.chunk(50, 50, post="erode-1"), tgc.decode(chunk.read_bytes())
        # Another kind of CPU may round a column the other way.
        assert (made.height != kept.height).sum() <= 1 < (kept.height != kept.values).sum()


def test_neighbours_are_generated_once_and_stored_raw(service):
    world = service.world("grid", seed=2)
    before = service.stats().generated
    eroded = list(world.chunks(square(50, 50), post="erode"))
    # 16 columns a chunk, and 36 of reach: three raw rings around the nine.
    assert service.stats().generated - before == 9 * 9 + len(eroded)
    stored = tgc.decode(world.source(None).read(50, 50))
    assert np.array_equal(stored.height, stored.values)
    assert tgc.decode(world.source("erode").read(50, 50)) == eroded[4] != stored
    assert np.array_equal(eroded[4].values, stored.values)


def test_order_and_store_change_nothing(service):
    together = list(service.world("grid", seed=3).chunks(square(50, 50), post="erode"))
    with World(GRID, 3, store="off", workers=1) as world:
        alone = [world.chunk(*place, post="erode") for place in reversed(square(50, 50))]
    assert alone[::-1] == together


@pytest.mark.parametrize("corner", [(0, 0), (65535, 0), (65535, 65535)])
def test_the_worlds_corners(service, corner):
    world = service.world("grid", seed=4)
    chunk = world.chunk(*corner, post="erode")
    assert (chunk.x, chunk.y) == corner
    assert not np.array_equal(chunk.height, world.chunk(*corner).height)


@pytest.mark.parametrize(
    "processor", ["erode", pytest.param("mountains", marks=pytest.mark.thorough)]
)
def test_the_demo_stays_sound(service, processor):
    world, places = (
        service.world("demo"),
        [(32802, 32802), (32803, 32802), (32802, 32803), (32803, 32803)],
    )
    raw, done = (
        dict(zip(places, world.chunks(places, post=post), strict=True))
        for post in (None, processor)
    )
    lowest = min(chunk.bottom.min() for chunk in (*raw.values(), *done.values()))
    depth = (
        max((chunk.bottom + chunk.count).max() for chunk in (*raw.values(), *done.values()))
        - lowest
    )
    before, after = (scenes.to_scene(chunks, depth, lowest) for chunks in (raw, done))

    assert (scenes.ground_height(after) < scenes.ground_height(before) - 1).mean() > 0.2
    for fixed in (scenes.WATER, scenes.ROOF):
        assert np.array_equal(after == fixed, before == fixed)
    houses = (before == scenes.ROOF).any(axis=2)
    assert houses.any() and np.array_equal(after[houses], before[houses])
    (caves, sky), (old_caves, old_sky) = scenes.caves_and_sky(after), scenes.caves_and_sky(before)
    assert caves.any() and np.array_equal(caves, old_caves)
    assert not (scenes.faces_between(caves, sky) & ~scenes.faces_between(caves, old_sky)).any()
    assert (after == scenes.LEAVES).sum() == (before == scenes.LEAVES).sum()
    # Near the rim, a crown's trunk may be outside the scene.
    loose, old_loose = (scenes.floating(s)[16:-16, 16:-16].sum() for s in (after, before))
    assert loose <= old_loose


def test_an_operators_model(service):
    world = service.world("hills", seed=1)
    raw = heights(world.chunks(square(50, 50)), 3)
    expected = raw[256:512, 256:512] + models.unusual_in_numpy(raw[255:513, 255:513])
    chunk = world.chunk(50, 50, post="unusual")
    inland = far_from_the_sea(raw)[256:512, 256:512] & (expected > 1)
    assert inland.any() and np.abs(chunk.height - expected)[inland].max() < 0.501
    assert len({world.key(post) for post in (None, "erode", "unusual")}) == 3


def test_a_nan_fails_its_chunk_and_nothing_is_stored(service):
    world = service.world("hills", seed=1)
    place = next(p for p in square(50, 50) if world.chunk(*p).height.min() < 0)
    with pytest.raises(ModelError, match=r"root\.onnx gave NaN"):
        world.chunk(*place, post="root")
    assert world.source("root").read(*place) is None


def test_a_neighbours_fault_fails_that_chunk_alone(service):
    world = service.world("hills", seed=5)
    with pytest.raises(GuestFault):
        world.chunk(NULL_WRITE - 1, 7, post="erode")
    assert world.chunk(NULL_WRITE - 2, 7, post="erode").x == NULL_WRITE - 2


def test_an_unknown_name_lists_the_known(service):
    with pytest.raises(NotFoundError, match="erode, unusual, root"):
        service.world().chunk(1, 1, post="erosion")


def test_cancelling_drops_the_neighbours_and_closing_fails_the_rest(tmp_path):
    with Service(Settings.load(profile=GRID, store="off", workers=1)) as service:
        world = service.world()
        ask(world, SLOW, 60_000)
        future = ask(world, 50, 50, post="erode")
        wait_until(lambda: service.stats().queued >= 4)
        assert future.cancel()
        wait_until(lambda: service.stats().queued <= 1)
        future = ask(world, 50, 50, post="erode")
    assert wait([future], timeout=30).done
    assert isinstance(future.exception(), ClosedError)


def test_a_model_replaced_under_a_service_changes_nothing(tmp_path, service):
    mine = shutil.copy(ERODE, tmp_path / "mine.onnx")
    with World(GRID, 7, store="off", workers=1, models={"mine": mine}) as world:
        models.unusual(mine)
        made = world.chunk(50, 50, post="mine")
    assert made == service.world("grid", seed=7).chunk(50, 50, post="erode")


@pytest.mark.thorough
def test_a_device_in_the_parent_gets_tiles_in_batches(service, monkeypatch):
    batches = []

    class Batching(Model):
        batch = 4

        def predict(self, tiles):
            batches.append(len(tiles))
            time.sleep(0.5 if len(batches) == 1 else 0)  # The others gather meanwhile.
            return super().predict(tiles)

    expected = list(service.world("grid", seed=8).chunks(square(50, 50), post="erode"))
    monkeypatch.setattr("tgen.neural.devices.load_model", lambda path, *_: Batching(path))
    with World(GRID, 8, store="off", workers=1) as world:
        assert list(world.chunks(square(50, 50), post="erode")) == expected
    assert (sum(batches), max(batches)) == (9, 4)


def test_a_wrong_model_is_refused_at_the_start(tmp_path):
    with pytest.raises(ModelError, match="halo"):
        World(GRID, models={"soft": models.blur(tmp_path / "soft.onnx")})


@pytest.mark.thorough
def test_commands_and_server_agree_with_python(service, tmp_path):
    expected = service.world("grid", seed=6).chunk(50, 50, post="erode")
    options = ("--profile", GRID, "--seed", 6, "--workers", 1, "--post", "erode")
    options += ("--store", tmp_path / "commands")
    done = run_tgen("pregen", "--rect", "50,50,51,51", "--json", *options)
    assert json.loads(done.stdout) == {"total": 4, "generated": 4, "skipped": 0, "failed": 0}
    assert run_tgen("chunk", 50, 50, "-o", tmp_path / "c.tgc", *options).returncode == 0
    assert formats.load(tmp_path / "c.tgc") == expected
    with serve(tmp_path, "--profile", GRID, "--workers", 1) as server:
        reply = server.client.get("/v1/chunks/50/50.tgc?seed=6&post=erode")
    assert tgc.decode(reply.content) == expected


def test_mountains_shares_its_work_and_ignores_order(service):
    world, places = service.world("hills", seed=9), [(50, 50), (51, 51), (52, 51)]
    before = service.stats().generated
    first = world.chunk(50, 50, post="mountains")
    assert service.stats().generated - before == 6 * 6 + 1
    made = list(world.chunks(places, post="mountains"))
    assert service.stats().generated - before == 8 * 6 + 3
    assert made[0] == first and (first.height != world.chunk(50, 50).height).mean() > 0.2
    alone = InProcess(Mountains(TileGrid(256, world.profile.bounds), 1), Model(ERODE), world.chunk)
    assert [alone.chunk(*place) for place in places[::-1]] == made[::-1]


def test_a_strength_is_one_world_however_it_is_typed(service):
    world = service.world("hills")
    for name, spellings in {
        "mountains": ["mountains:1", "mountains:1.00", "mountains:01."],
        "mountains:0.5": ["mountains:.5", "mountains:0.500", "mountains: 0.5", "mountains:+0.5"],
        "mountains:2": ["mountains:2.0"],
    }.items():
        assert {world.source(post).world.identity for post in spellings} == {
            world.source(name).world.identity
        }
        assert world.source(spellings[0]).world.identity.post == name
    posts = (None, "erode", "mountains", "mountains:0.5", "mountains:0.51", "mountains:0.1")
    assert len({world.key(post) for post in posts}) == len(posts)


@pytest.mark.parametrize("text", ["", ".", "0", "2.01", "-1", "0.505", "0,5", "nan", "1e0", "1:1"])
def test_a_bad_strength_is_told_the_bounds(service, text):
    with pytest.raises(InputError, match=r"from 0\.1 to 2 .* mountains:0\.5"):
        service.world().chunk(1, 1, post=f"mountains:{text}")


def test_only_mountains_has_a_strength(service, tmp_path):
    with pytest.raises(InputError, match="erode has no strength"):
        service.world().key("erode:0.5")
    mine = shutil.copy(ERODE, tmp_path / "mine.onnx")
    with World(GRID, store="off", models={"mountains": mine}) as world:
        assert world.key("mountains") == world.key("erode")


def test_a_profile_with_no_room_for_the_layers_of_mountains_is_refused_at_once(tmp_path):
    more = "".join(f'[layout.layers.n{n}]\nat = "heights"\ntype = "f32"\n' for n in range(28))
    before = "[layout.layers.relief]"
    profile = voxels.changed(tmp_path, voxels.VOXELS, (before, more + before))
    with Service(Settings.load(profile=profile, store="off")) as service:
        with pytest.raises(InputError, match=r"33 layers, and the limit is 32\. Take 1 out"):
            service.world().chunk(2, 2, post="mountains")
        assert service.stats().generated == 0


@pytest.mark.thorough
def test_mountains_from_commands_and_the_server(service, tmp_path):
    expected = service.world("hills", seed=9).chunk(50, 50, post="mountains:0.5")
    options = ("--profile", HILLS, "--seed", 9, "--workers", 1, "--store", service.settings.store)
    area = ("--rect", "50,50,50,50", "--post", "mountains:.50", "--layer", "flow")
    done = run_tgen("export", *area, "-o", tmp_path / "flow.png", *options)
    assert done.returncode == 0, done.stderr
    with serve(tmp_path, *options) as server:
        get = server.client.get
        described = {post["name"]: post for post in get("/v1/profiles").json()["post_processors"]}
        picture = get("/v1/chunks/50/50.png?post=mountains:0.5&layer=wear")
        refused = get("/v1/chunks/50/50.tgc?post=mountains:3")
        assert tgc.decode(get("/v1/chunks/50/50.tgc?post=mountains:0.5").content) == expected
    assert (picture.status_code, refused.status_code) == (200, 422)
    assert described["erode"]["strength"] is None and described["erode"]["layers"] == []
    assert described["mountains"]["strength"] == {"min": 0.1, "max": 2, "default": 1, "step": 0.05}
    assert {layer["name"]: tuple(layer["range"]) for layer in described["mountains"]["layers"]} == {
        name: layer.range for name, layer in expected.layers.items()
    }
