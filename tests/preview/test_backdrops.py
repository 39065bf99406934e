"""Far tiles where nothing is stored: from the preview, or from samples of real chunks."""

import time
from functools import partial

import numpy as np
import pytest

from tests.map.worlds import NULL_WRITE, hills_height, hills_profile, pixels_of, tile_of
from tests.preview.profiles import demo_with
from tests.server import wait_until
from tests.support import GUESTS
from tgen.render.picture import shade, top_view
from tgen.tiles import Tiler, sampler
from tgen.tiles.pictures import TileState
from tgen.tiles.samples import Samples
from tgen.tiles.scheme import Tile
from tgen.tiles.styles import Show
from tgen.world import Service, Settings

ISLAND = "bounds = [32800, 32790, 32810, 32805]\nhome"
everything = partial(tile_of, show=Show.ALL)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backdrops")
    profiles = [
        "demo",
        demo_with(folder, ("home", ISLAND), name="island"),
        demo_with(folder, ('"u32[arrays]"', "0"), name="broken"),
        demo_with(folder, ("[preview]\n", "[preview]\ntile_cells = 32\n"), name="coarse"),
        hills_profile(folder, 16),
        hills_profile(folder, 4, bounds=[-6, -6, 40, 1]),
        GUESTS / "grid" / "grid.toml",
    ]
    with Service(Settings.load(profile=profiles, store=folder / "s", workers=1)) as service:
        yield service


def heights(picture):
    red, green, _, _ = pixels_of(picture.png).astype(int).transpose(2, 0, 1)
    return red * 256 + green - 32768


@pytest.mark.parametrize("z", [0, 7, 14])
def test_an_empty_store_has_land_at_every_zoom_and_stays_empty(service, z):
    world = service.world("demo", seed=3)

    picture = everything(world, z, 32803 >> 16 - z, 32803 >> 16 - z)

    pixels = pixels_of(picture.png)
    assert (pixels[..., 3] == 255).all() and pixels[..., 1].std() > 5
    assert (picture.state, picture.origins) == ("partial", ("preview",))
    assert world.key() not in service.store.world_keys()


def test_preview_tiles_are_cut_from_one_seamless_picture(service):
    world = service.world("demo")
    whole = world.preview(4100 * 2048 + 4 - 32, 4100 * 2048 + 4 - 32, 8, 520, 264)

    tiles = [tile_of(world, 13, x, 4100, show=Show.PREVIEW) for x in (4100, 4101)]

    pixels = np.hstack([pixels_of(tile.png) for tile in tiles])
    assert np.array_equal(pixels, shade(top_view(whole), 8)[4:-4, 4:-4])
    assert tiles[0].state is TileState.COMPLETE


def test_a_profile_may_give_its_tiles_fewer_cells(service):
    world = service.world("coarse")
    cells = world.preview(4100 * 2048 + 32, 4100 * 2048 + 32, 64, 32).ground
    tile = tile_of(world, 13, 4100, 4100, layer="ground", show=Show.PREVIEW, terrarium=True)
    assert np.array_equal(heights(tile), cells.repeat(8, axis=0).repeat(8, axis=1))


def test_stored_chunks_draw_over_the_preview(service):
    world = service.world("demo")
    jungle = world.chunk(32808, 32802)
    numbers = partial(tile_of, world, 14, 8202, 8200, terrarium=True)

    both, preview = (heights(numbers(layer="height", show=s)) for s in (Show.ALL, Show.PREVIEW))
    ground = heights(numbers(layer="ground", show=Show.ALL))

    stored = np.zeros((256, 256), bool)
    stored[128:192, :64] = True
    assert np.array_equal(both[~stored], preview[~stored])
    for tile, columns in ((both, jungle.height), (ground, jungle.ground)):
        means = columns.reshape(64, 4, 64, 4).mean(axis=(1, 3))
        assert np.abs(tile[128:192, :64] - means).max() <= 1  # rounded at each zoom
    assert (both - ground)[stored].mean() > 2 > np.abs(ground - preview)[stored].mean()


@pytest.mark.parametrize("show", [Show.ALL, Show.PREVIEW])
def test_water_can_stand_in_for_its_bed(service, show):
    numbers = partial(tile_of, service.world("demo"), 16, 32803, 32805, layer="ground", show=show)
    bed, surface = (heights(numbers(terrarium=True, water=each)) for each in (False, True))
    assert (bed < 0).mean() > 0.5 and np.array_equal(surface, np.maximum(bed, 1))


def test_a_layer_that_only_the_preview_has_shows_at_every_zoom(service):
    world, generated = service.world("demo"), service.stats().generated

    sea = pixels_of(everything(world, 16, 32803, 32805, layer="water").png)

    assert tuple(sea[128, 128]) == (0x24, 0x50, 0x8C, 255)
    assert service.stats().generated == generated
    assert not pixels_of(tile_of(world, 16, 32803, 32805, layer="water").png).any()


def test_the_preview_ends_with_the_world(service):
    world = service.world("island")
    expected = np.zeros((256, 256), bool)
    expected[88:152, 128:172] = True
    assert np.array_equal(pixels_of(everything(world, 10, 512, 512).png)[..., 3] > 0, expected)
    # Far out, the whole of it lies within one pixel.
    assert np.argwhere(pixels_of(everything(world, 0, 0, 0).png)[..., 3]).tolist() == [[128, 128]]


def test_a_failed_preview_is_red_under_the_chunks_and_is_left_alone(service):
    world, tiler = service.world("broken"), Tiler(service.backend, build_seconds=600)
    world.chunk(32803, 32803)

    picture = everything(world, 14, 8200, 8200, tiler)
    faults = service.stats().faults

    red, green, _, _ = pixels_of(picture.png).astype(int).transpose(2, 0, 1)
    assert (picture.state, picture.origins) == ("failed", ("chunks",))
    assert (red > 2 * green)[:192].all() and (red > 2 * green)[192:, 192:].mean() < 0.1
    assert everything(world, 14, 8200, 8200, tiler, layer="biome").state == "failed"
    assert service.stats().faults == faults


def test_without_a_preview_a_nearer_tile_is_all_its_chunks(service):
    world = service.world("hills-16")

    picture = tile_of(world, 14, 30, 50, layer="ground", show=Show.PREVIEW, terrarium=True)

    j, i = np.indices((256, 256)) // 4
    assert np.array_equal(heights(picture), hills_height(30 * 64 + i, 50 * 64 + j))
    assert (picture.state, picture.origins) == ("complete", ("samples",))
    assert world.key() not in service.store.world_keys()


def test_a_farther_tile_comes_from_coarse_to_fine(service):
    world, hasty = service.world("hills-16", seed=1), Tiler(service.backend, build_seconds=0.02)
    j, i = 2 * np.indices((256, 256))
    real, errors = hills_height(3 * 512 + i, 5 * 512 + j, seed=1), []

    def is_finished():
        picture = everything(world, 11, 3, 5, hasty, layer="ground", terrarium=True)
        if picture.origins:
            errors.append(np.abs(heights(picture) - real).mean())
        return picture.state is not TileState.BUILDING

    wait_until(is_finished)

    assert len(errors) > 1 and errors[0] > errors[-1]
    assert errors[-1] < real.std() / 4


def test_any_first_few_samples_are_spread_over_the_tile():
    order = np.array(Samples(Tile(8, 0, 0), 16, (0, 0, 999, 999)).waiting)
    for parts in (2, 4, 8, 16):
        assert len(np.unique(order[: parts**2] // (256 // parts), axis=0)) == parts**2


def test_samples_end_with_the_world(service):
    picture = everything(service.world("hills-4"), 10, 0, -1)
    expected = np.zeros((256, 256), bool)
    expected[232:, :164] = True
    assert np.array_equal(pixels_of(picture.png)[..., 3] > 0, expected)


def test_failed_samples_spare_the_others_and_a_failed_boot_is_red(service):
    world, tiler = service.world("hills-16"), Tiler(service.backend, build_seconds=600)
    picture = tile_of(world, 14, NULL_WRITE // 4, 0, tiler, show=Show.PREVIEW)
    assert (picture.state, picture.origins) == ("partial", ("samples",))
    assert everything(service.world("grid", seed=666), 14, 0, 0).state is TileState.FAILED


@pytest.mark.parametrize(("seconds", "origins"), [(0, ()), (1e-3, ("samples",))])
def test_the_budget_stops_sampling_for_every_world(service, monkeypatch, seconds, origins):
    settings = service.settings.model_copy(update={"sample_seconds": seconds})
    monkeypatch.setattr(service.backend, "settings", settings)
    tiler = Tiler(service.backend, build_seconds=600)

    first = everything(service.world("hills-16", seed=50), 5, 1, 1, tiler)
    boots = service.stats().boots
    second = everything(service.world("hills-16", seed=51), 5, 1, 1, tiler)

    assert (first.state, first.origins) == ("partial", origins)
    assert (second.state, second.origins, service.stats().boots) == ("partial", (), boots)


def test_sampling_takes_one_chunk_at_a_time_and_stops_when_nobody_asks(service, monkeypatch):
    monkeypatch.setattr(sampler, "WANTED_SECONDS", 0.2)
    world, hasty = service.world("hills-16", seed=60), Tiler(service.backend, build_seconds=0)
    tiles = [partial(tile_of, world, 5, x, 0, hasty, show=Show.PREVIEW) for x in range(20)]
    for tile in tiles:
        tile()
        assert service.stats().queued <= 1

    wait_until(lambda: not (service.stats().busy or time.sleep(0.05) or service.stats().busy))

    assert tiles[-1]().state is TileState.BUILDING
