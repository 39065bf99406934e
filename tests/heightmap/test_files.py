"""Heightmaps as other programs save them. Pillow, PyPNG, tifffile and GDAL write the files."""

import logging
import subprocess
import sys
import zipfile

import numpy as np
import png
import pytest
import tifffile
from PIL import Image

from tests.support import need_module, need_program
from tgen.errors import InputError, LimitError
from tgen.heightmap import load_heightmap, open_generator
from tgen.heightmap.reading import read_heights
from tgen.settings import Settings

Y, X = np.indices((90, 140))
LAND = (9000 + 4000 * np.sin(X / 13) * np.cos(Y / 17) + 30 * X).astype(np.uint16)
GREY = (LAND >> 8).astype(np.uint8)


def first_chunk(path, scale=1, **more):
    profile = load_heightmap(path, scale, **more)
    width, height = profile.size
    chunk = open_generator(profile, 0).chunk(0, 0)
    return chunk.height[:height, :width], chunk.layer("elevation")[:height, :width]


def rgba_16(path):
    rows = np.dstack([LAND, LAND, LAND, np.full_like(LAND, 65535)]).reshape(len(LAND), -1)
    png.from_array(rows.tolist(), "RGBA;16").save(path)


SIXTEEN_BITS = {
    "grey.png": lambda path: Image.fromarray(LAND).save(path),
    "rgba.PNG": rgba_16,
    "plain.tif": lambda path: Image.fromarray(LAND).save(path),
    "mac.tiff": lambda path: tifffile.imwrite(path, LAND, byteorder=">", compression="zlib"),
    "floats.tif": lambda path: tifffile.imwrite(path, LAND.astype("f8"), tile=(32, 32)),
    "planes.tif": lambda path: tifffile.imwrite(
        path, np.stack([LAND] * 3), photometric="rgb", planarconfig="separate"
    ),
    "white.tif": lambda path: tifffile.imwrite(path, ~LAND, photometric="miniswhite"),
    "wide.r16": lambda path: LAND.astype("<u2").tofile(path),
    "mac.raw": lambda path: LAND.astype(">u2").tofile(path),
}


@pytest.mark.parametrize("name", SIXTEEN_BITS)
def test_sixteen_bits_come_through_whole(tmp_path, name):
    SIXTEEN_BITS[name](tmp_path / name)
    height, elevation = first_chunk(tmp_path / name, 1 / 64)
    assert np.array_equal(elevation, LAND / 64)
    assert np.abs(height - LAND / 64).max() <= 0.5


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "P"])
def test_eight_bits_in_any_mode(tmp_path, mode):
    Image.fromarray(GREY).convert(mode).save(tmp_path / "land.png")
    assert np.array_equal(first_chunk(tmp_path / "land.png")[0], GREY)


@pytest.mark.parametrize("is_brushed", [True, False], ids=["on a clear layer", "in every channel"])
def test_heights_in_the_alpha_channel(tmp_path, is_brushed):
    hills = GREY.clip(35) - 35
    colour = np.where(hills, 255, 0).astype(np.uint8) if is_brushed else hills
    Image.fromarray(np.dstack([colour, colour, colour, hills])).save(tmp_path / "land.png")
    assert np.array_equal(first_chunk(tmp_path / "land.png")[0], hills)


@pytest.mark.parametrize("widened", [1, 257])
def test_eight_bit_steps_become_a_slope(tmp_path, widened):
    y, x = np.indices((200, 250))
    slope = 10 + x / 23 + y / 61
    levels = slope.round().astype(np.uint16 if widened > 1 else np.uint8) * widened
    Image.fromarray(levels).save(tmp_path / "plain.png")
    _, elevation = first_chunk(tmp_path / "plain.png", 4 / widened)
    inner = np.s_[30:-30, 30:-30]
    assert np.abs(elevation - 4 * slope)[inner].max() < 0.5  # Terraces would be 2 off.
    assert np.abs(np.diff(elevation))[inner].max() < 0.4  # and have steps of 4


@pytest.mark.parametrize("numbers", [GREY, GREY * np.uint16(257), GREY * np.uint16(256), 0 * LAND])
def test_a_raw_file_of_few_levels_is_not_taken_for_one_of_eight_bits(tmp_path, numbers):
    numbers.astype("<u2").tofile(tmp_path / "few.r16")
    assert np.array_equal(read_heights(tmp_path / "few.r16", 140).values, numbers)


def test_a_raw_file_of_a_square_count_need_not_be_square(tmp_path):
    LAND[:35].tofile(tmp_path / "strip.r16")
    assert load_heightmap(tmp_path / "strip.r16").size == (140, 35)


def test_a_raw_file_whose_width_does_not_show_asks_for_it(tmp_path):
    noise = np.random.default_rng(1).integers(0, 65536, (30, 50), np.uint16)
    noise.tofile(tmp_path / "noise.r16")
    with pytest.raises(InputError, match="Give --heightmap-width"):
        load_heightmap(tmp_path / "noise.r16")
    assert np.array_equal(first_chunk(tmp_path / "noise.r16", width=50)[0], noise)


@pytest.mark.parametrize("void", [np.nan, -np.finfo("f4").max, -9999, 12345])
def test_voids_are_filled_from_the_slope_round_them(tmp_path, void):
    slope = (100 + X / 2 + Y / 4).astype(np.float32)
    holed = slope.copy()
    holed[30:51, 40:73] = holed[3, 3] = void
    tifffile.imwrite(tmp_path / "holed.tif", holed, extratags=[(42113, "s", 0, "12345", True)])
    _, elevation = first_chunk(tmp_path / "holed.tif")
    assert np.abs(elevation - slope).max() < 1  # A level patch would be 10 off.
    assert np.array_equal(elevation[holed == slope], slope[holed == slope])


def test_gdals_usual_marker_for_floats_brings_no_warning(tmp_path, caplog):
    marker = [(42113, "s", 0, "-3.4028234663852886e+38", True)]
    tifffile.imwrite(tmp_path / "land.tif", LAND.astype("f4"), extratags=marker)
    read_heights(tmp_path / "land.tif")
    assert not caplog.text


def test_a_zipped_srtm_tile_gets_a_scale_a_sea_and_a_place(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("tgen"), "propagate", True)
    metres = (np.indices((1201, 1201))[1] - 20).clip(0).astype(">i2")
    metres[100:110, 100:110] = -32768
    with zipfile.ZipFile(tmp_path / "tile.zip", "w") as archive:
        archive.writestr("S34W071.hgt", metres.tobytes())
        archive.writestr("__MACOSX/._S34W071.hgt", b"x")
    with caplog.at_level("INFO", "tgen"):
        profile = load_heightmap(tmp_path / "tile.zip")
    assert "100 without data" in caplog.text
    assert "--heightmap-scale 0.04 and --sea-level 0" in caplog.text
    assert profile.georeference.transform == (1 / 1200, 0, -71, 0, -1 / 1200, -33)
    is_dry = open_generator(profile, 0).chunk(0, 0).height > 0
    assert np.array_equal(is_dry, metres[:256, :256] != 0)


def test_land_far_above_zero_gets_no_sea_and_is_not_all_snow(tmp_path):
    Image.fromarray(LAND + 40_000).save(tmp_path / "high.png")
    chunk = open_generator(load_heightmap(tmp_path / "high.png"), 0).chunk(0, 0)
    assert 0 < chunk.height.min() - chunk.sea_level < 10
    assert 20 < np.ptp(chunk.height) < 60


@pytest.mark.thorough
def test_lzw_is_read_with_the_extra_and_names_it_without(tmp_path):
    need_module("imagecodecs")
    need_program("gdal_translate")
    tifffile.imwrite(tmp_path / "plain.tif", LAND.astype("f4"))
    options = ["-q", "-co", "COMPRESS=LZW", "-co", "PREDICTOR=3", "plain.tif", "lzw.tif"]
    subprocess.run(["gdal_translate", *options], cwd=tmp_path, check=True)
    assert np.array_equal(first_chunk(tmp_path / "lzw.tif")[0], LAND)
    program = "import sys; sys.modules['imagecodecs'] = None; from tgen.cli import main; main()"
    command = [sys.executable, "-c", program, "export", "--heightmap", "lzw.tif", "-o", "x.png"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "needs the 'tiff' extra" in done.stderr


def huge_png(path):
    with path.open("wb") as file:
        png.Writer(70_000, 1, greyscale=True).write(file, [bytes(70_000)])


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("map.png", Image.fromarray(np.dstack([GREY, ~GREY, GREY])).save, "colour picture"),
        ("cut.png", lambda path: path.write_bytes(b"\x89PNG\r\n\x1a\n123"), "Save it again"),
        ("text.tif", lambda path: path.write_text("heights"), "Save it again"),
        ("short.hgt", lambda path: path.write_bytes(bytes(1000)), "no square"),
        ("odd.r16", lambda path: path.write_bytes(bytes(33)), "16-bit"),
        ("bytes.raw", GREY.tofile, "8 bits a height"),
        ("floats.raw", (LAND / 65535).astype("f4").tofile, "32 bits a height"),
        ("empty.zip", lambda path: zipfile.ZipFile(path, "w").close(), "holds 0 .hgt"),
        ("void.tif", lambda path: tifffile.imwrite(path, LAND * np.nan), "no data"),
        ("land.exr", lambda path: path.write_text("x"), "ends in .png"),
        ("absent.png", lambda path: None, "No such file|cannot find"),
        ("huge.png", huge_png, "the limit is"),
    ],
)
def test_a_bad_file_is_named_with_its_remedy(tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises(InputError, match=message) as caught:
        load_heightmap(tmp_path / name)
    assert name in str(caught.value)


def test_the_key_follows_the_numbers_and_every_choice(tmp_path):
    for name in ("grey.png", "plain.tif"):
        SIXTEEN_BITS[name](tmp_path / name)
    Image.fromarray(X > 70).save(tmp_path / "mask.png")
    path = tmp_path / "grey.png"
    usual = load_heightmap(path).fingerprint
    assert load_heightmap(tmp_path / "plain.tif").fingerprint == usual
    choices = [{"scale": 0.5}, {"sea_level": "none"}, {"mask": tmp_path / "mask.png"}]
    others = {load_heightmap(path, **each).fingerprint for each in choices}
    Image.fromarray(LAND[::-1]).save(path)
    assert len({usual, *others, load_heightmap(path).fingerprint}) == 5


def test_a_worker_does_without_the_cache_but_not_with_another_file(tmp_path):
    Image.fromarray(LAND + 1).save(path := tmp_path / "land.png")
    profile = load_heightmap(path, 1)
    profile.pixels.cache.unlink()
    assert np.array_equal(open_generator(profile, 0).chunk(0, 0).height[:90, :140], LAND + 1)
    Image.fromarray(LAND).save(path)
    with pytest.raises(InputError, match="changed after"):
        open_generator(profile, 0)


def test_settings_that_cannot_go_together(tmp_path, monkeypatch):
    Image.fromarray(LAND).save(path := tmp_path / "land.png")
    with pytest.raises(InputError, match="in place of --profile"):
        Settings.load(profile="demo", heightmap=path)
    with pytest.raises(InputError, match="--sea-level goes with --heightmap"):
        Settings.load(sea_level=3).load_profiles()
    with pytest.raises(LimitError, match="Lower --heightmap-scale"):
        Settings.load(heightmap=path, heightmap_scale=1000).load_profiles()
    monkeypatch.setenv("TGEN_HEIGHTMAP", str(path))
    assert Settings.load().load_profiles()[0].name == "land"
    assert Settings.load(profile="demo").load_profiles()[0].name == "demo"
