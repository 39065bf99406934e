"""The open chunk's downloads and read-out, and what fits in a small window."""

import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.map.browsing import expect
from tests.map.worlds import WIDE_SEED, hills_height

pytestmark = pytest.mark.thorough


def download(page, extension):
    with page.expect_download() as started:
        page.get_by_label(f"Download .{extension}").click(delay=50)
    return started.value.suggested_filename, Path(started.value.path()).read_bytes()


def test_the_ground_layer_reaches_the_read_out_and_the_downloads(server, visit):
    x, y = 8398188, 8397624  # a tree
    place = f"at={x / 256},{y / 256}&mark={x},{y}&chunk={x // 256},{y // 256}"
    window = {"viewport": {"width": 1280, "height": 800}}
    map = visit(server.url, f"profile=demo&zoom=20&{place}", device=window)
    page = map.page
    expect(page.locator("#at-height")).to_have_text("78")
    page.get_by_label("Ground", exact=True).check()
    expect(page.locator("#at-height")).to_have_text("55")

    name, r16 = download(page, "r16")
    grounds = np.frombuffer(r16, "<u2").reshape(256, 256)
    assert name.endswith("_ground.r16") and grounds[y % 256, x % 256] == 32768 + 55
    assert np.array_equal(Image.open(io.BytesIO(download(page, "png")[1])), grounds)
    page.get_by_label("biome").check()  # which only the preview has
    expect(page.get_by_label("Download .png")).to_contain_text("Shaded picture")

    for size, rows in (((1280, 800), 6), ((1366, 650), 3)):
        page.set_viewport_size({"width": size[0], "height": size[1]})
        expect(page.locator("#downloads a").last).to_be_in_viewport(ratio=1)
        expect(page.locator("#entities li").nth(rows - 1)).to_be_in_viewport(ratio=1)
        expect(page.locator("#zoom")).to_be_in_viewport(ratio=1)
        assert not map.overlap("#zoom", "#chunk")


def test_fields_and_downloads_beside_an_open_chunk(server, visit):
    map = visit(server.url, "profile=wide&zoom=9&preview=0&chunk=100,200")
    page, seed = map.page, map.page.get_by_label("Seed", exact=True)
    shift, era = page.get_by_label("Blocks to the west"), page.get_by_label("era").first
    seed.fill(str(WIDE_SEED))
    name, r16 = download(page, "r16")
    assert str(WIDE_SEED) in name
    assert np.frombuffer(r16, "<u2")[0] == 32768 + hills_height(3200, 6400, WIDE_SEED % 512)

    shift.fill("500")
    era.select_option("opensimplex2_smooth")
    expect(shift).to_have_attribute("aria-invalid", "true")
    assert {"option.era": "opensimplex2_smooth", "option.shift": "0"}.items() <= map.link().items()
    shift.press("Escape")
    expect(shift).to_have_value("0")
    expect(page.locator("#chunk")).to_be_visible()

    cut = "part => part.scrollWidth > part.clientWidth || part.scrollHeight > part.clientHeight + 2"
    assert not page.locator("#summary").evaluate(cut)
    left, _, right, _ = map.box("#options select")
    natural = "menu => (menu.style.width = 'max-content', menu.offsetWidth)"
    assert right - left >= era.evaluate(natural) - 1 > 130

    map.expect_error("status of 500")
    page.route("**/*.vox?*", lambda route: route.fulfill(status=500, json={"detail": "No room."}))
    page.get_by_label("Download .vox").click()
    expect(page.get_by_role("alert")).to_contain_text(".vox was not downloaded. No room.")
