from functools import partial

import numpy as np
import pytest

from tests.map.worlds import NULL_WRITE, hills_height, hills_profile, pixels_of, tile_of
from tests.neural import models
from tests.server import wait_until
from tgen import World
from tgen.errors import OutsideWorldError
from tgen.render.picture import shade, top_view
from tgen.terrain.areas import Rect
from tgen.tiles import Tiler
from tgen.tiles.pictures import TileState
from tgen.world import Service, Settings

SIZES = (1, 3, 16, 64, 100, 256, 300)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiles")
    profiles = [hills_profile(folder, size) for size in SIZES]
    profiles.append(hills_profile(folder, 8, name="island", bounds=[-6, -6, 1, 1]))
    # The queue is shorter than any near tile's needs.
    settings = Settings.load(profile=profiles, store=folder / "store", workers=1, queue=4)
    with Service(settings) as service:
        yield service


@pytest.fixture
def world(service, request):
    """Small chunks, in a world of this test's own."""
    return service.world("hills-64", seed=1000 + request.node.location[1])


def store(world, *rect):
    assert len(list(world.chunks(Rect(*rect)))) == len(Rect(*rect))


def chunks_shown(picture, span):
    """[y, x]: which of a tile's chunks are drawn."""
    opaque = pixels_of(picture.png)[..., 3] == 255
    return opaque.reshape(span, 256 // span, span, -1).all(axis=(1, 3))


def kept_files(world):
    return sorted(name for name, _ in world.store.objects.walk(world.key()) if "/tiles" in name)


@pytest.mark.parametrize("size", SIZES)
def test_a_chunks_tile_is_cut_from_one_seamless_picture(service, size):
    world, reach = service.world(f"hills-{size}"), 4 if size < 4 else 1
    steps = range(-reach, reach + 1)
    whole = np.block([[top_view(world.chunk(40 + i, 70 + j)) for i in steps] for j in steps])
    expected = shade(whole)[reach * size : -reach * size, reach * size : -reach * size]

    picture = tile_of(world, 16, 40, 70)

    pixels = pixels_of(picture.png)
    factor = len(pixels) // size
    assert len(pixels) == factor * size >= 256
    assert np.array_equal(pixels[::factor, ::factor], expected)
    assert picture.state is TileState.COMPLETE


@pytest.mark.parametrize("z", [15, 14])
def test_farther_tiles_are_cut_from_one_seamless_picture(service, z):
    # These chunks are so small that both zooms show every block.
    world, span = service.world("hills-16"), 2 ** (16 - z)
    steps = range(-1, span + 1)
    whole = np.block([[top_view(world.chunk(400 + i, 800 + j)) for i in steps] for j in steps])

    pixels = pixels_of(tile_of(world, z, 400 // span, 800 // span).png)

    factor = 256 // (16 * span)
    assert np.array_equal(pixels[::factor, ::factor], shade(whole)[16:-16, 16:-16])


@pytest.mark.parametrize("size", SIZES)
def test_every_zoom_shows_any_chunk_size(service, size):
    world, tiler = service.world(f"hills-{size}"), Tiler(service.backend, build_seconds=600)
    world.chunk(40, 70)
    for z in (14, 9, 0):
        shift = 16 - z
        pixels = pixels_of(tile_of(world, z, 40 >> shift, 70 >> shift, tiler).png)
        column, row = (place % 2**shift * 256 >> shift for place in (40, 70))
        assert pixels.shape == (256, 256, 4)
        assert pixels[row, column, 3] == 255


def test_shrinking_keeps_the_look_of_the_land(service):
    world = service.world("hills-256")
    near = [[pixels_of(tile_of(world, 16, x, y).png) for x in (40, 41)] for y in (70, 71)]
    near = np.vstack([np.hstack(row) for row in near])

    far = pixels_of(tile_of(world, 15, 20, 35).png)

    def patches(pixels):
        return pixels.reshape(16, len(pixels) // 16, 16, -1, 4).mean(axis=(1, 3))

    assert np.abs(patches(far) - patches(near)).mean() < 4
    assert np.abs(patches(far.transpose(1, 0, 2)) - patches(near)).mean() > 10


def test_the_height_layer_is_blue_below_the_sea_and_not_above_it(service):
    y, x = np.mgrid[70 * 256 : 71 * 256, 39 * 256 : 40 * 256]
    heights = hills_height(x, y)

    pixels = pixels_of(tile_of(service.world("hills-256"), 16, 39, 70, layer="height").png)

    blue = pixels[..., 2] > pixels[..., 1]
    assert (heights < -2).any() and blue[heights < -2].all()
    assert (heights > 10).any() and not blue[heights > 10].any()


def test_a_far_tile_generates_nothing_and_shows_what_is_stored(service, world):
    store(world, 17, 10, 19, 11)
    generated = service.stats().generated

    picture = tile_of(world, 13, 2, 1)

    expected = np.zeros((8, 8), bool)
    expected[2:4, 1:4] = True
    assert np.array_equal(chunks_shown(picture, 8), expected)
    assert picture.state is TileState.PARTIAL
    assert service.stats().generated == generated


def test_a_far_tile_follows_the_store(service, world):
    tiler = Tiler(service.backend, build_seconds=600)
    assert not chunks_shown(tile_of(world, 13, 2, 1, tiler), 8).any()
    for count, x in enumerate((16, 17, 23), start=1):
        world.chunk(x, 9)
        wait_until(lambda n=count: chunks_shown(tile_of(world, 13, 2, 1, tiler), 8).sum() == n)

    updated = tile_of(world, 13, 2, 1, tiler)
    world.store.objects.remove(f"{world.key()}/tiles-4")
    assert tile_of(world, 13, 2, 1) == updated


def test_far_tiles_are_kept_in_the_store(world, monkeypatch):
    store(world, 16, 8, 20, 9)
    first = tile_of(world, 12, 1, 0)
    assert len(kept_files(world)) == 4

    monkeypatch.setattr(
        world.store, "read_chunk", lambda *_, **__: pytest.fail("a chunk was read again")
    )
    assert tile_of(world, 12, 1, 0) == first


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: data[:-1] + b"?", bytes.upper]
)
def test_a_damaged_far_tile_is_drawn_again(world, damage):
    store(world, 16, 8, 17, 9)
    first = tile_of(world, 13, 2, 1)
    objects = world.store.objects
    for name in kept_files(world):
        objects.write(name, damage(objects.read(name)))

    assert tile_of(world, 13, 2, 1) == first


def test_a_damaged_chunk_is_drawn_once_it_has_been_made_again(world):
    tiler = Tiler(world.backend, build_seconds=600)
    store(world, 16, 8, 17, 8)
    [name] = [name for name, _ in world.store.objects.walk(world.key()) if "17_8" in name]
    world.store.objects.write(name, b"damaged")
    assert chunks_shown(tile_of(world, 13, 2, 1, tiler), 8).sum() == 1

    world.chunk(17, 8)

    assert chunks_shown(tile_of(world, 13, 2, 1, tiler), 8).sum() == 2


def test_a_store_that_takes_no_tiles_still_gets_its_map(world):
    store(world, 16, 8, 17, 8)
    world.store.write_file(world.key(), "tiles-4", b"a file where the folder belongs")

    assert chunks_shown(tile_of(world, 13, 2, 1), 8).sum() == 2


def test_a_long_build_is_given_out_in_steps(world):
    store(world, 16, 8, 21, 9)
    hasty = Tiler(world.backend, build_seconds=0)

    pictures = [tile_of(world, 13, 2, 1, hasty) for _ in range(3)]

    assert [chunks_shown(picture, 8).sum() for picture in pictures] == [4, 8, 12]
    assert [picture.state for picture in pictures] == ["building", "building", "partial"]


def test_a_world_with_edges_and_negative_chunks(service):
    world = service.world("island")
    assert tile_of(world, 16, -6, 1).state is TileState.COMPLETE
    store(world, -6, -6, 1, 1)

    corner = tile_of(world, 13, -1, 0)

    expected = np.zeros((8, 8), bool)
    expected[:2, 2:] = True
    assert np.array_equal(chunks_shown(corner, 8), expected)
    assert corner.state is TileState.COMPLETE
    with pytest.raises(OutsideWorldError, match=r"\(-6, -6\) to \(1, 1\)"):
        tile_of(world, 13, 1, 0)


def test_a_failed_chunk_is_red_and_spares_its_neighbours(service, world):
    tiler = Tiler(service.backend)
    picture = tile_of(world, 15, NULL_WRITE // 2, 5, tiler)
    faults = service.stats().faults

    red, green, _, alpha = pixels_of(picture.png).astype(int).transpose(2, 0, 1)
    assert picture.state is TileState.FAILED
    assert (red > 2 * green)[:, 128:].all() and not (red > 2 * green)[:, :128].any()
    assert (alpha == 255).all()
    assert tile_of(world, 16, NULL_WRITE - 1, 10, tiler).state is TileState.PARTIAL
    assert service.stats().faults == faults


def test_a_chunk_that_its_model_fails_on_is_red_too(tmp_path):
    # The square root of a height is NaN under the sea.
    root = models.write(tmp_path / "root.onnx", [models.node("Sqrt", "h", "change")])
    with World(hills_profile(tmp_path, 64), 0, store="off", workers=1, models={"root": root}) as w:
        assert hills_height(0, 0, seed=0) < 0
        assert tile_of(w, 16, 0, 0, post="root").state is TileState.FAILED


def test_a_column_is_read_only_where_its_chunk_is_stored(service):
    world, tiler = service.world("hills-100"), Tiler(service.backend)
    read = partial(tiler.column, world.source(None), 90_007, 1_242)
    assert world.backend.loop.run(read) is None

    world.chunk(900, 12)

    assert world.backend.loop.run(read).height == hills_height(90_007, 1_242)
