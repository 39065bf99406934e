"""The Find panel."""

import math
import re

import numpy as np
import pytest

from tests.map.browsing import PHONE, expect
from tests.map.worlds import NULL_WRITE, WIDE_SEED, hills_height
from tests.server import wait_until

pytestmark = pytest.mark.thorough

LAPTOP = {"viewport": {"width": 1366, "height": 650}}


def heights(x, y, seed=26879):
    rows, columns = np.mgrid[32 * y : 32 * y + 32, 32 * x : 32 * x + 32]
    return hills_height(columns, rows, seed)


def numbers(text):
    return [int(part) for part in re.findall(r"-?\d+", text)]


def open_find(server, visit, fragment, device=None):
    map = visit(server.url, f"{fragment}&preview=0", device=device)
    if device is PHONE:
        map.page.get_by_label("Show or hide the controls").tap()
    map.unlock(server.token, "Find")
    return map, map.page.get_by_label("Condition"), map.page.get_by_role("button", name="Search")


def test_places_are_listed_in_sight_and_the_list_outlasts_changes(server, visit):
    map, where, search = open_find(server, visit, "zoom=14", LAPTOP)
    page, hits, alert = map.page, map.page.locator("#hits a"), map.page.get_by_role("alert")
    more = page.get_by_role("button", name="Find more")
    expect(where).to_be_focused()
    map.expect_error("status of 422")
    where.fill("max(height) > 1")
    page.get_by_label("Radius").fill("99999")
    search.click()
    expect(alert).to_contain_text("Choose a smaller area")
    expect(page.locator("[aria-invalid]")).to_have_id("radius")

    area = [(x, y) for x in range(97, 104) for y in range(197, 204)]
    least = sorted(heights(*place).max() for place in area)[-25]
    wanted = sorted(f"Chunk {x}, {y}" for x, y in area if heights(x, y).max() >= least)
    page.get_by_label("Radius").fill("3")
    where.fill(text := f"max(height) >= {least}")
    where.press("Enter")
    expect(more).to_be_visible()
    expect(hits.first).to_be_in_viewport(ratio=1)
    expect(page.locator("#results")).to_contain_text(
        f"{text} hills · 26879 · radius 3 round 100, 200"
    )
    left, top, right, bottom = map.box("path.search-area")  # A chunk is 64 pixels.
    assert (right - left, bottom - top) == pytest.approx((7 * 64, 7 * 64), abs=12)

    where.fill("max(hieght) > 1")
    expect(more).to_be_hidden()
    search.click()
    expect(alert).to_contain_text("height")
    expect(where).to_have_attribute("aria-invalid", "true")
    expect(hits).to_have_count(20)
    where.fill(text)
    for seed, is_offered in (("5", False), ("26879", True)):
        page.get_by_label("Seed", exact=True).fill(seed)
        page.keyboard.press("Enter")
        expect(more).to_be_visible(visible=is_offered)
    more.click()
    expect(page.locator("#searched")).to_have_text(f"{len(wanted)} found · 49 of 49 chunks")
    assert sorted(hits.all_inner_texts()) == wanted

    x, y = numbers(hits.last.inner_text())
    address = hits.last.get_attribute("href")
    hits.last.click()
    ring = numbers(map.link()["mark"])
    assert (ring[0] // 32, ring[1] // 32) == (x, y) and hills_height(*ring) == heights(x, y).max()
    assert address.endswith(f"mark={ring[0]},{ring[1]}")
    expect(page.get_by_label("Centre, in chunks")).to_have_value("100, 200")

    page.get_by_role("button", name="Here").click()
    expect(page.get_by_label("Centre, in chunks")).to_have_value(f"{x}, {y}")
    where.fill("max(height) > 9999")
    page.get_by_label("Radius").fill("2000")
    search.click()
    page.get_by_role("button", name="Stop").click()
    expect(more).to_be_visible()
    page.close()
    wait_until(lambda: server.client.get("/healthz").json()["busy"] == 0)


def test_the_best_of_wide_seeds_stay_the_same_after_one_is_opened(server, visit):
    map, where, search = open_find(server, visit, "profile=wide&option.era=new&zoom=9")
    page, hits = map.page, map.page.locator("#hits a")
    seeds = range(WIDE_SEED, WIDE_SEED + 24)
    ranked = sorted(seeds, key=lambda seed: heights(100, 200, seed % 512 + 1000).mean())
    page.get_by_label("Seeds").check()
    page.get_by_label("Radius").fill("0")
    page.get_by_label("First..last").fill(f"{seeds[0]}..{seeds[-1]}")
    page.get_by_text("Build it from menus").click()
    page.get_by_label("What to measure").select_option(label="Average")
    page.get_by_label("Number", exact=True).fill("-99")
    page.get_by_role("button", name="Add").click()
    expect(where).to_have_value("mean(height) > -99")
    page.get_by_label("Order").select_option(label="Lowest mean(height)")
    for _ in range(2):
        with page.expect_request("**/search/seeds") as asked:
            search.click()
        assert asked.value.post_data_json["center"] == [100, 200]
        expect(page.locator("#new-search")).not_to_have_attribute("aria-busy", "true")
        expect(page.locator("#searched")).to_have_text("The best 20 · 24 of 24 seeds")
        expect(hits).to_have_text([f"Seed {seed}" for seed in ranked[:20]])
        hits.first.click()
        expect(page.get_by_label("Seed", exact=True)).to_have_value(str(ranked[0]))
        map.go_to("300, 300")
    expect(page.locator("#results-world")).to_contain_text(
        f"seeds {seeds[0]}..{seeds[-1]} · era=new"
    )
    expect(page.get_by_label("Estimate")).to_be_hidden()

    # The terrain on show is what is measured.
    page.get_by_label("Places").check()
    page.get_by_label("Radius").fill("0")
    page.get_by_label("erode").check()
    search.click()
    query = f"profile=wide&option.era=new&seed={ranked[0]}&post=erode"
    eroded = np.mean(server.client.get(f"/v1/chunks/100/200?{query}").json()["heights"])
    expect(hits).to_have_text(["Chunk 100, 200"])
    shown = float(page.locator("#hits p").inner_text().split("= ")[1])
    assert shown == pytest.approx(eroded, rel=1e-3)
    assert "post=erode" in hits.first.get_attribute("href")


def test_failures_are_listed_and_retried(server, visit):
    map, where, _ = open_find(server, visit, f"at={NULL_WRITE - 0.5},9.5&zoom=8")
    page = map.page
    where.fill("max(height) > -99")
    page.get_by_label("Radius").fill("1")
    for button in ("Search", "Retry"):
        with page.expect_response("**/search/places") as answer:
            page.get_by_role("button", name=button).click()
        expect(page.get_by_role("button", name="Retry")).to_be_visible()
        expect(page.locator("#searched")).to_have_text("6 found · 6 of 9 chunks · 3 failed")
    assert answer.value.request.post_data_json["skip"] < 6
    expect(page.locator("#search-failure")).to_contain_text(f"measured: ({NULL_WRITE}, 9), ")


def test_examples_advice_and_rings_on_a_phone(server, visit):
    map, where, search = open_find(server, visit, "profile=demo&zoom=3", PHONE)
    page, hits = map.page, map.page.locator("#hits a")
    page.route(re.compile("/tiles/16/"), lambda route: None)  # which would be generated
    map.expect_error("status of 422")
    page.get_by_label("Radius").fill("0")
    for typed, advice in (
        ("village", "count(village) > 0"),
        ("biome == desert", "share(biome == desert)"),
        ("share(biome == desert) > 50", "end at 1"),
        ("max(biome) > 1", "means nothing"),
    ):
        where.fill(typed)
        where.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text(advice)

    page.get_by_label("Examples").select_option(label="Coastal village")
    expect(where).to_have_value("distance(village, water == sea) < 150")
    for is_estimate in (True, False):
        page.get_by_label("Estimate").set_checked(is_estimate)
        search.tap()
        label = r" \(estimate\)" * is_estimate
        expect(page.locator("#hits p")).to_have_text(re.compile(rf"sea\) = [\d.]+{label}$"))
    expect(hits).to_be_in_viewport()
    distance = float(page.locator("#hits p").inner_text().split("= ")[-1])
    for link in ("#hits a", "#hits button >> nth=1", "#results-area"):
        _, top, _, bottom = map.box(link)
        assert bottom - top >= 40

    hits.tap()
    tile = server.client.get("/v1/map/landmarks/16/32803/32803?profile=demo").json()
    (village,) = ([each["x"], each["y"]] for each in tile["landmarks"])
    assert numbers(map.link()["mark"]) == village
    page.get_by_label("Show or hide the controls").tap()
    page.get_by_role("button", name="water == sea").tap()
    assert math.dist(numbers(map.link()["mark"]), village) == pytest.approx(distance, abs=0.01)

    examples = page.eval_on_selector_all("#examples option", "all => all.map(each => each.value)")
    assert len(examples) > 8
    for example in examples[1:]:  # With `skip`, each is only read.
        body = {"profile": "demo", "rect": [1, 1, 1, 1], "where": example, "skip": 1}
        assert server.operator.post("/v1/search/places", json=body).status_code == 200, example
