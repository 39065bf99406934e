"""The whole world: the preview under stored chunks, landmarks and home."""

import re

import numpy as np
import pytest

from tests.map.browsing import CENTRE, expect
from tests.server import serve, wait_until

pytestmark = pytest.mark.thorough

X, Y = CENTRE
HOME = "profile=demo&at=32803.5,32803.5"


def share_of_land(pixels):
    _, green, blue = np.moveaxis(pixels, -1, 0)
    return ((green > blue + 15) & (green > 70)).mean()


def test_a_raw_height_does_not_pass_for_a_post_processed_one(server, visit):
    page = visit(server.url, f"{HOME}&zoom=9&seed=12&post=mountains").page
    page.mouse.move(X + 40, Y)
    expect(page.locator("#at-block")).to_have_text(re.compile(r"raw preview: -?\d+$"))
    expect(page.locator("#at-height")).to_have_text("–")


def test_an_empty_store_shows_land_and_landmarks_that_lead_to_their_place(server, visit):
    wait_until(lambda: not server.client.get("/healthz").json()["busy"])  # with earlier tests' work
    generated = server.metric("tgen_chunks_generated_total")
    map = visit(server.url, f"{HOME}&zoom=13&landmarks=village&seed=11")
    page = map.page
    assert share_of_land(map.look()[:, 300:]) > 0.1
    expect(page.locator("#hint")).to_contain_text("the generator's preview")
    assert map.middle("#map .home") == pytest.approx(CENTRE, abs=1)
    page.mouse.move(X + 40, Y)
    expect(page.locator("#at-block")).to_contain_text("preview")
    assert server.metric("tgen_chunks_generated_total") == generated

    titles = page.eval_on_selector_all(".landmark", "all => all.map(icon => icon.title)")
    assert titles and all(title.startswith("village") for title in titles)
    places = [[int(each) for each in re.findall(r"\d+", title)] for title in titles]
    x, y = min(places, key=lambda at: np.hypot(at[0] / 256 - 32808, at[1] / 256 - 32803))
    icon = f'.landmark[title$="{x}, {y}"]'
    # A chunk is 32 pixels, and 256 blocks.
    pixel = (X + (x / 256 - 32803.5) * 32, Y + (y / 256 - 32803.5) * 32)
    assert map.middle(icon) == pytest.approx(pixel, abs=1.5)
    page.route(re.compile("/tiles/16/"), lambda route: None)  # which would be generated
    page.locator(icon).click()
    assert (map.link()["mark"], map.link()["zoom"]) == (f"{x},{y}", "16")
    expect(page.locator("#chunk")).to_be_hidden()


def test_stored_chunks_stand_out_at_every_zoom_down_to_the_whole_world(server, visit):
    server.client.get("/v1/chunks/32803/32803.tgc?profile=demo&seed=12").raise_for_status()
    world = f"{HOME}&seed=12&landmarks=0"
    map = visit(server.url, f"{world}&zoom=14")
    chunk, beside = np.s_[Y - 30 : Y - 14, X - 30 : X + 30], np.s_[Y - 90 : Y - 50, X - 30 : X + 30]
    both = map.look()
    alone = map.follow(f"{world}&zoom=14&preview=0").look()
    assert np.abs(both[chunk] - alone[chunk]).max() <= 2
    assert both[beside].mean() > alone[beside].mean() + 15
    assert both[Y - 33, X - 20 : X + 20].mean() > both[Y - 38, X - 20 : X + 20].mean() + 25
    expect(map.page.locator("#hint")).to_contain_text("Only stored chunks")

    for zoom in (7, 0):
        picture = map.follow(f"{world}&zoom={zoom}").look()
        assert share_of_land(picture[Y - 120 : Y + 120, X - 120 : X + 120]) > 0.1


def test_a_layer_of_the_preview_and_samples_where_there_is_none(server, visit):
    map = visit(server.url, f"{HOME}&layer=water&zoom=17&mark={32803 * 256},{32803 * 256 + 128}")
    page = map.page
    expect(page.locator("#key li")).to_have_text(["none", "sea", "lake", "river"])
    expect(page.locator("#hint")).to_contain_text("Only the preview has the layer water")
    expect(page.locator("#at-layer")).to_have_text(re.compile("none|sea|lake|river"))
    assert not any("show=stored" in url for url in map.requests)

    page.evaluate("location.hash = 'profile=voxels&seed=3&at=0,0&zoom=9'")
    wait_until(lambda: share_of_land(map.look()[Y - 120 : Y + 120, X - 120 : X + 120]) > 0.1)
    expect(page.locator("#hint")).to_contain_text(re.compile("sampl", re.IGNORECASE))
    expect(page.locator("#landmarks")).to_be_hidden()


def test_the_page_says_why_samples_are_missing(tmp_path, hills, visit):
    with serve(tmp_path, "--profile", hills, env={"TGEN_SAMPLE_SECONDS": "0"}) as server:
        page = visit(server.url, "zoom=9").page
        expect(page.locator("#hint")).to_contain_text("the server's time for them is spent")
        page.close()
