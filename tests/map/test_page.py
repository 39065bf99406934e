"""The page, in headless Chromium, against a real server under a sub-path."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from tests.map.browsing import CENTRE, expect, where
from tests.map.worlds import HOSTILE, NULL_WRITE, hills_height
from tests.server import wait_until
from tgen.formats import FORMATS

pytestmark = pytest.mark.thorough

AT_LANDMARK = "at=500.5,600.5&zoom=16"
X, Y = CENTRE


def test_it_opens_at_home_and_reads_what_is_under_the_pointer(server, visit):
    map = visit(server.url)
    assert map.link() == {"profile": "hills", "seed": "26879", "at": "100.5,200.5", "zoom": "16"}

    # A block is 8 pixels, and the centre is the corner of block (3216, 6416).
    map.page.mouse.move(X + 8 * 20 + 4, Y - 8 * 5 + 4)

    expect(map.page.locator("#at-position")).to_have_text("3236, 6411")
    expect(map.page.locator("#at-chunk")).to_have_text("101, 200")
    expect(map.page.locator("#at-height")).to_have_text(str(hills_height(3236, 6411)))


def test_the_map_and_the_3d_view_face_the_same_way(server, visit):
    map = visit(server.url, AT_LANDMARK)
    chunk = map.look()[Y - 128 : Y + 128, X - 128 : X + 128]
    assert where(chunk, 0) == pytest.approx((26 * 8, 6 * 8), abs=1)
    assert where(chunk, 2) == pytest.approx((6 * 8, 26 * 8), abs=1)
    map.page.mouse.move(X + 80, Y - 80)
    expect(map.page.locator("#at-block")).to_have_text("roof")

    map.page.mouse.click(X, Y)
    map.wait_for_3d()

    model = map.look("#viewer")
    (red_x, red_y), (blue_x, blue_y) = where(model, 0), where(model, 2)
    assert red_x > blue_x + 50 and red_y < blue_y - 30


def test_a_chunk_lists_its_entities_and_downloads(server, visit):
    page = visit(server.url, f"{AT_LANDMARK}&chunk=500,600").page
    expect(page.locator("#entity-count")).to_have_text("1 entity")

    descriptions = page.locator("#downloads a span").all_inner_texts()
    assert len(descriptions) == len(FORMATS) and all(descriptions)

    with page.expect_download() as download:
        page.get_by_label("Download .json").click()

    chunk = json.loads(Path(download.value.path()).read_bytes())
    assert (chunk["x"], chunk["y"], chunk["heights"][0][0]) == (500, 600, 10)


def test_text_from_a_guest_or_a_profile_is_only_text(server, visit):
    page = visit(server.url, f"{AT_LANDMARK}&entities=1").page
    page.wait_for_selector(".leaflet-overlay-pane canvas")
    page.mouse.move(X + 8 * 8, Y + 4 * 8, steps=9)
    expect(page.locator("#at-position")).to_have_text("16024, 19220")
    wait_until(lambda: page.mouse.move(X + 65, Y + 33) or page.locator(".leaflet-tooltip").count())
    expect(page.locator(".leaflet-tooltip")).to_have_text(f"{HOSTILE} · Wolf, level 7")
    page.mouse.click(X, Y)

    expect(page.locator("#entities")).to_contain_text(HOSTILE)
    expect(page.locator("#description")).to_have_text(HOSTILE)
    assert page.locator("b, img[src=x]").count() == 0


def test_the_url_holds_the_whole_view(server, visit):
    first = visit(server.url)
    page = first.page
    page.get_by_label("Seed", exact=True).fill("-5")
    page.get_by_label("Go to", exact=True).fill("(3300; 6500)")
    page.get_by_label("Unit of the coordinates").select_option("block")
    page.get_by_role("button", name="Go", exact=True).click()
    page.get_by_label("Height").check()
    page.get_by_label("Chunk grid").check()
    page.get_by_label("Zoom in").click()
    expect(page).to_have_url(re.compile("zoom=17"))
    link = first.settled().link()
    assert [float(part) * 32 for part in link["at"].split(",")] == pytest.approx(
        [3300.5, 6500.5], abs=0.1
    )
    assert (link["seed"], link["layer"], link["grid"]) == ("4294967291", "height", "1")
    seen = first.look()

    second = visit(server.url, page.url.partition("#")[2])

    assert second.link() == link
    assert np.abs(second.look() - seen)[:, 320:940].mean() < 1


def test_a_link_is_followed_even_if_the_old_view_is_saved_just_then(server, visit):
    page = visit(server.url, "zoom=17").page
    page.evaluate("location.hash = 'zoom=17&seed=8'; history.replaceState(null, '', '#zoom=17')")
    expect(page.get_by_label("Seed", exact=True)).to_have_value("8")


def test_raw_and_eroded_meet_at_the_divider(server, visit):
    map = visit(server.url, "zoom=17")
    raw = map.look()
    map.page.get_by_label("erode", exact=True).check()
    eroded = map.settled().look()
    expect(map.page.locator("#post-description")).to_contain_text("Gullies")
    map.page.get_by_label("Compare with raw").check()

    both = map.settled().look()

    left, right = np.s_[:300, 330 : X - 10], np.s_[:300, X + 10 :]
    assert (raw[left] != eroded[left]).any() and (raw[right] != eroded[right]).any()
    assert np.array_equal(both[left], raw[left]) and np.array_equal(both[right], eroded[right])


def test_zooming_out_with_no_preview_generates_nothing(server, visit):
    map = visit(server.url, "seed=31")
    map.page.evaluate("location.hash = 'seed=31&preview=0&zoom=14'")
    generated = server.metric("tgen_chunks_generated_total")
    assert generated > 0

    for zoom in (12, 8, 0):
        map.page.evaluate(f"location.hash = 'seed=31&preview=0&zoom={zoom}'")
        wait_until(lambda z=zoom: map.settled() and any(f"/tiles/{z}/" in u for u in map.requests))

    assert server.metric("tgen_chunks_generated_total") == generated
    expect(map.page.locator("#hint")).to_contain_text("Only stored chunks")


def test_pending_tiles_show_and_are_dropped_when_scrolled_away(server, visit):
    map = visit(server.url)
    page, held, dropped = map.page, [], []
    page.route(re.compile("/tiles/16/70[0-9][0-9]/"), lambda route: held.append(route.request.url))
    page.on("requestfailed", lambda request: dropped.append(request.url))
    page.evaluate("location.hash = 'at=7050.5,200.5'")
    wait_until(lambda: page.wait_for_timeout(20) or len(held) == 4)
    assert "/16/7050/200.png" in held[0]
    red, _, blue = map.look()[Y - 50 : Y + 50, X - 50 : X + 50].mean(axis=(0, 1))
    assert map.states() == {"pending"} and blue > red + 20

    page.get_by_label("Go to the world's start").click()

    wait_until(lambda: page.wait_for_timeout(20) or sorted(dropped) == sorted(held))
    assert map.settled().states() == {"complete"}


def test_a_failed_chunk_is_red_and_tells_why(server, visit):
    map = visit(server.url, f"at={NULL_WRITE}.5,9.5&zoom=18")
    red, green, _ = map.look()[Y - 50 : Y + 50, X - 50 : X + 50].mean(axis=(0, 1))
    assert red > 2 * green

    map.expect_error("status of 500")
    map.page.mouse.click(X, Y)

    cause = server.client.get(f"/v1/chunks/{NULL_WRITE}/9").json()["detail"]
    expect(map.page.locator("#viewer-note")).to_have_text(cause)


def test_a_busy_server_is_asked_again(server, visit):
    map = visit(server.url)
    map.expect_error("status of 503")
    busy = {"status": 503, "headers": {"Retry-After": "1"}, "json": {"detail": "Busy."}}
    map.page.route(re.compile("/tiles/"), lambda route: route.fulfill(**busy), times=3)

    map.page.get_by_label("Height").check()

    assert map.settled().states() == {"complete"}
    assert len(map.problems) == 3


def test_a_drawn_area_is_generated_and_fills_in(server, visit):
    # A chunk is 64 pixels here.
    map = visit(server.url, "at=3000,4000&zoom=14&preview=0")
    page = map.page
    empty = map.look()[Y + 40 : Y + 60, X + 40 : X + 60]
    map.expect_error("status of 401")
    map.unlock("wrong")
    expect(page.get_by_role("alert")).to_contain_text("token is wrong")
    page.get_by_label("Token").fill(server.token)
    page.keyboard.press("Enter")

    page.get_by_role("button", name="Draw").click()
    page.mouse.move(X + 100, Y + 100)
    page.mouse.down()
    page.mouse.move(X - 100, Y - 30, steps=3)
    page.mouse.up()
    expect(page.get_by_label("Area, in chunks")).to_have_value("2998, 3999, 3001, 4001")
    page.get_by_role("button", name="Generate 12 chunks").click()

    expect(page.locator("#jobs")).to_contain_text("12 of 12 chunks")
    wait_until(lambda: (map.look()[Y + 40 : Y + 60, X + 40 : X + 60] != empty).mean() > 0.9)
    expect(page.locator("#chunk")).to_be_hidden()
    assert not any(server.token in url for url in [*map.requests, page.url])


def test_a_job_is_paused_resumed_and_cancelled(server, visit):
    map = visit(server.url, "seed=77&zoom=3&preview=0")
    page = map.page
    map.unlock(server.token)
    page.get_by_label("Area, in chunks").fill("0 0 9999 9999")
    page.keyboard.press("Enter")

    for action, state in [("pause", "paused"), ("resume", "running"), ("cancel", "cancelled")]:
        row = page.locator("#jobs li", has_text="hills · 77 ·")
        row.get_by_role("button", name=action).click()
        expect(row).to_contain_text(state)

    [job] = [job for job in server.operator.get("/v1/jobs").json()["jobs"] if job["seed"] == 77]
    assert (job["state"], job["bounds"]) == ("cancelled", [0, 0, 9999, 9999])


def test_it_works_by_keyboard(server, visit):
    map = visit(server.url)
    page, press = map.page, map.page.keyboard.press
    press("Tab")
    expect(page.locator("#crosshair")).to_be_visible()
    press("Shift+ArrowRight")
    expect(page.locator("#at-chunk")).to_have_text("101, 200")
    press("Equal")
    expect(page).to_have_url(re.compile("zoom=17"))

    press("Enter")
    expect(page.locator("#chunk-title")).to_have_text("Chunk 101, 200")
    map.wait_for_3d()
    for _ in range(3):
        press("Tab")
    expect(page.locator("#viewer canvas")).to_be_focused()
    before = map.look("#viewer")
    press("ArrowLeft")
    wait_until(lambda: (map.look("#viewer") != before).mean() > 0.1)
    press("Escape")
    expect(page.locator("#map")).to_be_focused()

    map.unlock(server.token)
    expect(page.get_by_role("button", name="Draw")).to_be_focused()
    press("Enter")
    press("Enter")
    press("Shift+ArrowDown")
    expect(page).to_have_url(re.compile(r"at=[\d.]+,200\.9"))
    press("Shift+ArrowDown")
    expect(page.locator("#at-chunk")).to_have_text("101, 201")
    press("Enter")
    expect(page.get_by_role("button", name="Generate 2 chunks")).to_be_focused()


def test_it_works_at_the_root_too(server, visit):
    root = re.match(r"http://[^/]+", server.url)[0]
    assert visit(root).states() == {"complete"}
