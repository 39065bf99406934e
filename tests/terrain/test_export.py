"""Pictures and heightmaps of areas, and what every export promises."""

import json
import tracemalloc
from functools import partial

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.terrain.samples import feed_of, from_heights, hill_heights, hills
from tgen import formats
from tgen.errors import InputError, LimitError, OutsideWorldError
from tgen.export import export_area
from tgen.formats.voxels import glb
from tgen.generator.layouts.grid import grid_chunk
from tgen.profile.schema.layout import GridLayout
from tgen.render.picture import shade, top_view
from tgen.terrain.areas import Circle, Listed, Rect

HILLS = feed_of(hills, 16)
AREA = Rect(5, 9, 7, 10)
EVERY_KIND = ["a.glb", "a.vox", "a.qb", "a.png", "a.r16", "a.tif"]


def never(*_):
    pytest.fail("A chunk was generated before the refusal")


def read_heights(path):
    """The heights in a file, north first, by what the JSON beside it says; and that JSON."""
    notes = json.loads(path.with_suffix(".json").read_text())
    if path.suffix == ".png":
        with Image.open(path) as image:
            assert (image.mode, list(image.size)) == ("I;16", notes["size"])
            values = np.asarray(image)
    else:
        values = np.fromfile(path, "<u2").reshape(notes["size"][::-1])
    order = {"north-first": 1, "south-first": -1}[notes["row_order"]]
    return values[::order] * notes["scale"] + notes["offset"], notes


def test_a_picture_has_no_seam_between_chunks_tiles_or_bands(tmp_path):
    export_area(feed_of(hills, 100), Rect(0, 0, 5, 5), tmp_path / "a.png")
    whole = shade(top_view(from_heights(hill_heights(0, 0, 600, 600))))
    assert np.array_equal(Image.open(tmp_path / "a.png"), whole)


def test_a_picture_is_clipped_to_the_world_and_clear_outside_the_area(tmp_path):
    export_area(HILLS, Circle(0, 9, 1), tmp_path / "a.png")
    alpha = np.asarray(Image.open(tmp_path / "a.png"))[..., 3]
    assert np.array_equal(alpha, np.kron([[1, 0], [1, 1], [1, 0]], np.full((16, 16), 255)))


@pytest.mark.parametrize(
    ("name", "target", "size"),
    [
        ("h.png", None, [48, 32]),
        ("h.r16", None, [48, 32]),
        ("h.r16", "unity", [65, 65]),
        ("h.png", "unreal", [64, 64]),
        ("h.r16", "unreal", [64, 64]),
        ("h.r16", "godot", [48, 32]),
    ],
)
def test_a_heightmap_gives_back_the_exact_heights(tmp_path, name, target, size):
    written = export_area(HILLS, AREA, tmp_path / name, layer="height", target=target)
    heights, notes = read_heights(tmp_path / name)
    assert written == [tmp_path / name, tmp_path / "h.json"]
    assert (notes["size"], notes["origin"]) == (size, [80, 144])
    assert np.array_equal(heights, hill_heights(80, 144, *size))
    assert (notes["lowest"], notes["highest"]) == (heights.min(), heights.max())


def test_each_engines_own_arithmetic_gives_the_heights(tmp_path):
    def export(target):
        export_area(HILLS, Rect(0, 0, 1, 1), tmp_path / "h.r16", target=target)
        notes = json.loads((tmp_path / "h.json").read_text())
        values = np.fromfile(tmp_path / "h.r16", "<u2").reshape(notes["size"][::-1])
        return values.astype(float), notes[target]

    values, unity = export("unity")
    heights = values / 65535 * unity["terrain_size"][1] + unity["position_y"]
    assert heights[::-1] == pytest.approx(hill_heights(0, 0, 33, 33))

    values, unreal = export("unreal")
    assert (values - 32768) / 128 * unreal["scale"][2] == pytest.approx(
        100 * hill_heights(0, 0, 64, 64)
    )

    values, godot = export("godot")
    heights = np.interp(values, (0, 65535), godot["r16_range"])
    assert heights == pytest.approx(hill_heights(0, 0, 32, 32))


@pytest.mark.parametrize(("chunks", "side"), [(1, 127), (5, 505), (10, 1009), (20, 2017)])
def test_unreal_gets_its_recommended_sizes(tmp_path, chunks, side):
    export_area(feed_of(hills, 100), Rect(0, 0, chunks - 1, 0), tmp_path / "h.r16", target="unreal")
    assert read_heights(tmp_path / "h.r16")[1]["size"] == [side, 127]


def test_the_worlds_last_row_and_column_stand_in_for_the_next_chunk(tmp_path):
    source = feed_of(hills, 16, bounds=(0, 0, 1, 0))
    export_area(source, Rect(0, 0, 9, 9), tmp_path / "h.r16", target="unity")
    expected = np.pad(hill_heights(0, 0, 32, 16), ((0, 17), (0, 1)), mode="edge")
    assert np.array_equal(read_heights(tmp_path / "h.r16")[0], expected)


def test_an_engines_size_is_reached_at_the_last_coordinate_too(tmp_path):
    corner = (2**31 - 1,) * 4
    source = feed_of(lambda x, y, _: from_heights([[7]], x, y), 1, corner)
    export_area(source, Rect(*corner), tmp_path / "h.r16", target="unity")
    assert np.array_equal(read_heights(tmp_path / "h.r16")[0], np.full((33, 33), 7))


def test_gaps_in_a_heightmap_take_its_lowest_height(tmp_path):
    export_area(HILLS, Listed([(0, 0), (1, 1)]), tmp_path / "h.r16")
    heights, notes = read_heights(tmp_path / "h.r16")
    assert (heights[:16, 16:] == notes["lowest"]).all()
    assert np.array_equal(heights[16:, 16:], hill_heights(16, 16, 16, 16))


@pytest.mark.parametrize("target", [None, "unreal"])
@pytest.mark.parametrize(("low", "high"), [(7, 7), (-256, 256), (0, 65535), (-(10**6), 10**6)])
def test_any_range_of_heights_fits_16_bits(tmp_path, low, high, target):
    source = feed_of(lambda x, y, _: from_heights([[low, high]] * 2, x, y), 2, (0, 0, 0, 0))
    export = partial(export_area, source, Rect(0, 0, 0, 0), tmp_path / "h.r16", target=target)
    if is_rounded := high > (32767 if target else low + 65535):
        with pytest.raises(LimitError, match=r"\.tif, or add --estimate"):
            export()
    export(estimate=is_rounded)
    heights, notes = read_heights(tmp_path / "h.r16")
    assert notes["estimate"] == is_rounded
    assert heights[0, :2] == pytest.approx([low, high], abs=notes["scale"] / 2)


@pytest.mark.parametrize("mark", [np.finfo("f4").min, np.finfo("f4").max, -np.inf, np.nan])
def test_a_cell_with_no_data_is_a_gap_and_spoils_no_other(tmp_path, mark):
    layout = GridLayout.model_validate({"kind": "grid", "at": "a", "size": 16, "type": "f32"})
    values, said = np.tile(np.arange(100, 116, dtype="f4"), (16, 1)), []
    expected, values[3, 3] = values.astype(int), mark
    source = feed_of(lambda x, y, _: grid_chunk(layout, values, {}, x, y), 16, say=said.append)
    for name in ("h.r16", "h.tif"):
        export_area(source, Rect(0, 0, 0, 0), tmp_path / name)
    heights, notes = read_heights(tmp_path / "h.r16")
    expected[3, 3] = 100
    assert np.array_equal(heights, expected) and notes["no_data"] == 1 and "1 of" in said[0]
    expected[3, 3] = -(2**31)
    assert np.array_equal(tifffile.imread(tmp_path / "h.tif"), expected)
    values[:] = mark
    with pytest.raises(InputError, match="no height anywhere"):
        export_area(source, Rect(0, 0, 0, 0), tmp_path / "h.r16")


def test_one_chunks_heightmap_refuses_what_16_bits_cannot_hold():
    data = formats.encode(from_heights([[-32768, 0], [1, 32767]]), "r16")
    assert np.frombuffer(data, "<u2").tolist() == [0, 32768, 32769, 65535]
    for height in (-32769, 32768):
        with pytest.raises(LimitError, match="tgen export"):
            formats.encode(from_heights([[height]]), "r16")


def test_a_heightmap_replaces_only_its_own_notes(tmp_path):
    for _ in range(2):
        export_area(HILLS, AREA, tmp_path / "h.r16")
    (tmp_path / "mine.json").write_text('{"precious": true}')
    for name in ("mine", "h"):
        with pytest.raises(InputError, match=f"{name}.json, which already holds"):
            export_area(feed_of(never, 16), AREA, tmp_path / f"{name}.png", layer="height")


@pytest.mark.parametrize(
    ("name", "area", "options", "error", "words"),
    [
        ("a.vox", Rect(0, 0, 7, 0), {}, LimitError, "2000 a side, or 7"),
        ("a.r16", Rect(0, 0, 16, 0), {"target": "unity"}, LimitError, "4097"),
        ("a.r16", Rect(0, 0, 0, 31), {"target": "unreal"}, LimitError, "8129"),
        ("a.r16", Rect(0, 0, 64, 0), {"target": "godot"}, LimitError, "16384"),
        ("a.r16", AREA, {"target": "godot", "scale": 101}, LimitError, "spacing.* is 100"),
        ("a.png", Listed([(0, 0), (300, 0)]), {}, LimitError, "65,536 a side"),
        ("a.qb", Rect(0, 0, 256, 255), {}, LimitError, "65,536"),
        ("a.glb", Rect(-9, -9, -1, 5), {}, OutsideWorldError, "outside the world"),
        ("a.obj", AREA, {}, InputError, r"\.vox, \.qb, \.glb"),
        ("a.glb", AREA, {"layer": "height"}, InputError, r"\.png or \.r16"),
        ("a.r16", AREA, {"layer": "colour"}, InputError, "--layer height"),
        ("a.png", AREA, {"target": "godot"}, InputError, r"\.r16"),
        ("a.png", AREA, {"solid": True}, InputError, "--solid"),
        ("absent/a.glb", AREA, {}, InputError, r"a\.glb: there is no folder"),
        ("absent/a.r16", AREA, {}, InputError, r"a\.r16: there is no folder"),
    ],
)
def test_what_cannot_work_is_refused_before_any_chunk(tmp_path, name, area, options, error, words):
    with pytest.raises(error, match=words):
        export_area(feed_of(never, 256), area, tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_a_glb_that_cannot_fit_is_refused_after_a_few_samples(tmp_path):
    made = []

    def make(x, y, size):
        made.append((x, y))
        return hills(x, y, size)

    with pytest.raises(LimitError, match=r"about .* GiB.*limit is 4 GiB"):
        export_area(feed_of(make, 64), Rect(0, 0, 199, 199), tmp_path / "a.glb")
    assert len(made) == 16


def test_a_glb_that_turns_out_too_long_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(glb, "MAX_BYTES", 100_000)
    with pytest.raises(LimitError):
        export_area(HILLS, AREA, tmp_path / "a.glb")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", EVERY_KIND)
def test_an_interrupted_export_leaves_the_old_file(tmp_path, name):
    def interrupt(stage, done, total):
        if stage == "Writing" and done:
            raise KeyboardInterrupt

    (tmp_path / name).write_text("old")
    with pytest.raises(KeyboardInterrupt):
        export_area(feed_of(hills, 16, progress=interrupt), AREA, tmp_path / name)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "old"}


@pytest.mark.parametrize("name", EVERY_KIND)
def test_each_chunk_is_made_once_and_each_stage_is_seen_to_end(tmp_path, name):
    made, stages = [], {}

    def make(x, y, size):
        made.append((x, y))
        return hills(x, y, size)

    source = feed_of(make, 16, progress=lambda stage, *counts: stages.update({stage: counts}))
    export_area(source, AREA, tmp_path / name)
    assert sorted(made) == [(x, y) for x in (5, 6, 7) for y in (9, 10)]
    assert stages == {"Reading": (6, 6), "Writing": (6, 6)}


@pytest.mark.thorough
@pytest.mark.parametrize("name", EVERY_KIND)
def test_memory_stays_flat_at_ten_times_the_area(tmp_path, name):
    def peak(area):
        tracemalloc.start()
        try:
            export_area(feed_of(hills, 64), area, tmp_path / name)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    # A GeoTIFF's writer holds two tiles at a time, so the small area must have two.
    rows = 5 if name == "a.tif" else 2
    assert peak(Rect(0, 0, 1, 10 * rows - 1)) < 1.25 * peak(Rect(0, 0, 1, rows - 1))
