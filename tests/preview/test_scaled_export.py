"""Exports at more than a block a pixel, from chunks and from previews."""

import json
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.map.worlds import hills_height, hills_profile
from tests.preview.profiles import HOME, SEED
from tests.support import run_tgen
from tests.terrain.test_export import read_heights
from tgen import InputError, LimitError
from tgen.export import Feed, export_area
from tgen.generator import Generator, load_profile
from tgen.terrain.areas import Circle, Listed, Rect


def feed_of(generator, made):
    def chunks(places):
        for place in places:
            made.append(place)
            yield generator.chunk(*place)

    profile = generator.profile
    feed = Feed(chunks, profile.chunk_size, profile.bounds)
    if profile.preview is None:
        return feed
    return replace(
        feed,
        previews=lambda lattices: (generator.preview(*each) for each in lattices),
        preview_layers=profile.preview.layers,
    )


@pytest.fixture(scope="module")
def hills(tmp_path_factory):
    path = hills_profile(tmp_path_factory.mktemp("hills"), 10, bounds=[-50, -50, 60_000, 60_000])
    with Generator(load_profile(path), SEED) as generator:
        yield generator


@pytest.fixture(scope="module")
def demo():
    with Generator(load_profile("demo"), SEED) as generator:
        yield generator


def heights_in(path):
    notes = json.loads(path.with_suffix(".json").read_text())
    values = np.fromfile(path, "<u2").reshape(notes["size"][::-1])
    return values * notes["scale"] + notes["offset"], notes


@pytest.mark.parametrize(
    ("area", "scale", "size", "chunks"),
    [
        (Rect(-3, 2, 3, 5), 3, (24, 14), 28),
        (Rect(-3, 2, 3, 5), 25, (3, 2), 6),
        (Rect(0, 0, 59_999, 29_999), 100_000, (6, 3), 18),
    ],
)
def test_without_a_preview_only_chunks_under_a_pixel_are_made(
    hills, tmp_path, area, scale, size, chunks
):
    made = []
    export_area(feed_of(hills, made), area, tmp_path / "a.r16", scale=scale)

    heights, notes = heights_in(tmp_path / "a.r16")
    j, i = np.indices(size[::-1])
    x, y = area.x0 * 10 + i * scale, area.y0 * 10 + j * scale
    assert np.array_equal(heights, hills_height(x, y))
    assert (len(made), notes["source"], notes["blocks_per_pixel"]) == (chunks, "chunks", scale)


def test_a_preview_gives_the_ground_that_exact_chunks_do(demo, tmp_path):
    area, made = Rect(32803, 32803, 32804, 32803), []
    export_area(feed_of(demo, made), area, tmp_path / "a.r16", scale=2, estimate=True)
    assert not made
    export_area(feed_of(demo, made), area, tmp_path / "b.r16", layer="ground", scale=2)

    (previewed, notes), (exact, _) = heights_in(tmp_path / "a.r16"), heights_in(tmp_path / "b.r16")
    assert previewed.shape == (128, 256) and (previewed == exact).mean() > 0.96
    assert (notes["source"], notes["layer"], notes["origin"]) == ("preview", "ground", [HOME, HOME])
    assert notes["estimate"] is True


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.r16"])
def test_a_file_of_numbers_is_true_unless_an_estimate_is_asked_for(demo, tmp_path, name):
    area, path, said = Rect(32803, 32803, 32803, 32803), tmp_path / name, []
    feed, true = replace(feed_of(demo, []), say=said.append), demo.chunk(32803, 32803).height
    for estimate in (False, True):
        export_area(feed, area, path, layer="height", scale=2, estimate=estimate)
        if name == "a.tif":
            heights, is_labelled = tifffile.imread(path), b"ground (estimate)" in path.read_bytes()
        else:
            heights, notes = read_heights(path)
            is_labelled = notes["estimate"]
        assert np.array_equal(heights, true[::2, ::2]) != estimate
        assert is_labelled == bool(said) == estimate


@pytest.mark.parametrize("scale", [67, 300])
def test_a_layer_of_the_preview_keeps_its_lakes_at_any_scale(demo, tmp_path, scale):
    area, lake = Rect(32803, 32799, 32804, 32800), 2
    export_area(feed_of(demo, []), area, tmp_path / "a.tif", layer="water", scale=scale)
    columns = demo.preview(32803 * 256, 32799 * 256, 1, 512).layers["water"].values
    assert np.array_equal(tifffile.imread(tmp_path / "a.tif"), columns[::scale, ::scale])
    assert scale > 67 or (columns[::scale, ::scale] == lake).any()


def test_a_scaled_picture_says_that_it_is_an_estimate(demo, tmp_path):
    for exact in (False, True):
        export_area(feed_of(demo, []), Rect(9, 9, 9, 9), tmp_path / "a.png", scale=64, exact=exact)
        assert Image.open(tmp_path / "a.png").text == ({} if exact else {"Description": "Estimate"})


def test_a_post_processed_world_takes_nothing_false_from_the_raw_preview(demo, tmp_path):
    made, area = [], Rect(32803, 32803, 32803, 32803)
    feed = replace(feed_of(demo, made), is_raw=False, landmarks=demo.landmarks)
    export_area(feed, area, tmp_path / "a.png", scale=64, estimate=True)
    assert made == list(area)
    with pytest.raises(InputError, match="Leave out --post"):
        export_area(feed, area, tmp_path / "a.tif", layer="biome")
    export_area(feed, area, tmp_path / "a.geojson", layer="landmarks")
    (village,) = json.loads((tmp_path / "a.geojson").read_text())["features"]
    assert (village["properties"]["name"], village["properties"]["z"]) == ("village", None)


def test_a_circle_stays_a_circle_and_a_layer_has_its_colours(demo, tmp_path):
    area = Circle(32803, 32803, 20)
    export_area(feed_of(demo, []), area, tmp_path / "a.png", layer="water", scale=128)

    pixels = np.asarray(Image.open(tmp_path / "a.png"))
    j, i = np.indices((82, 82)) // 2 - 20
    assert np.array_equal(pixels[..., 3] == 255, i**2 + j**2 <= 400)
    assert tuple(pixels[44, 41, :3]) == pytest.approx((0x24, 0x50, 0x8C), abs=3)  # open sea


def test_an_engine_is_told_the_real_size(demo, tmp_path):
    area = Rect(32803, 32803, 32810, 32806)
    export_area(
        feed_of(demo, []), area, tmp_path / "a.r16", target="unity", scale=64, estimate=True
    )

    heights, notes = heights_in(tmp_path / "a.r16")
    assert notes["unity"]["terrain_size"][::2] == [2048, 2048]
    assert heights[0, -1] == demo.preview(HOME + 2048, HOME + 2048, 1, 1).ground.item()


@pytest.mark.parametrize(
    ("area", "name", "options", "error", "words"),
    [
        (Rect(0, 0, 1, 1), "a.glb", {"scale": 2}, InputError, "Leave out --scale"),
        (Rect(0, 0, 65535, 0), "a.png", {"scale": 255}, LimitError, "Raise --scale"),
        (Rect(0, 0, 999, 999), "a.png", {"scale": 512, "exact": True}, LimitError, "250,000"),
        (Rect(0, 0, 1, 1), "a.png", {"estimate": True, "exact": True}, InputError, "either"),
        (Rect(0, 0, 1, 1), "a.glb", {"estimate": True}, InputError, "no use for --estimate"),
        (Rect(0, 0, 999, 999), "a.tif", {"scale": 512}, LimitError, "--estimate needs none"),
        (Listed([(1, 0), (0, 1)]), "a.r16", {"scale": 999}, InputError, "Lower --scale"),
        (Listed([(1, 0), (0, 1)]), "a.png", {"scale": 999, "exact": True}, InputError, "Lower"),
    ],
)
def test_refusals_leave_no_file(demo, tmp_path, area, name, options, error, words):
    with pytest.raises(error, match=words):
        export_area(feed_of(demo, []), area, tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.thorough
def test_the_command_exports_the_whole_world_and_stores_nothing(tmp_path):
    arguments = "export --rect 0,0,65535,65535 --scale 262144 -o a.png --workers 1 --store store"
    result = run_tgen(*arguments.split(), cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert Image.open(tmp_path / "a.png").size == (64, 64)
    assert not list(tmp_path.rglob("*.tgc"))
