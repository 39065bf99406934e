"""What the page makes of a profile's blocks, layers, options and 64-bit seed."""

import re
from urllib.parse import urlencode

import pytest

from tests.map.browsing import CENTRE, expect
from tests.map.worlds import WIDE_SEED, hills_height, voxels_ground
from tests.server import wait_until

X, Y = CENTRE


@pytest.mark.thorough
def test_a_wide_seed_and_options_reach_the_guest_exactly(server, visit):
    place = "at=100.5,200.5&mark=3216,6416&zoom=17"
    map = visit(server.url, f"profile=wide&seed={WIDE_SEED + 2**64}&option.era=NEW&{place}")
    page, height = map.page, map.page.locator("#at-height")
    expect(page.get_by_label("Seed", exact=True)).to_have_value(str(WIDE_SEED))
    expect(height).to_have_text(str(hills_height(3216, 6416, WIDE_SEED % 512 + 1000)))

    page.get_by_label("Blocks to the west").fill("40")
    page.keyboard.press("Enter")
    page.get_by_label("era").first.select_option("old")

    expect(height).to_have_text(str(hills_height(3216, 6416, WIDE_SEED % 512 + 40)))
    chosen = {"seed": str(WIDE_SEED), "option.shift": "40", "option.era": "old"}
    assert chosen.items() <= map.link().items()
    assert all(f"seed={WIDE_SEED}&" in url for url in map.requests if "/v1/tiles/" in url)


@pytest.mark.thorough
def test_jobs_keep_a_wide_world_and_wrong_values_are_explained(server, visit):
    link = f"profile=wide&seed={WIDE_SEED}&option.shift=7&option.era=x&zoom=9&preview=0"
    map = visit(server.url, link)
    page, notice = map.page, map.page.get_by_role("alert")
    expect(notice).to_contain_text("The option era is one of old, new")
    map.unlock(server.token)
    page.get_by_label("Area, in chunks").fill("1 1 1 1")
    page.keyboard.press("Enter")
    expect(page.locator("#jobs")).to_contain_text(f"wide · {WIDE_SEED} · era=old · shift=7")

    for label, text, words in [
        ("Blocks to the west", "1.5", "a whole number from 0 to 99"),
        ("Seed", str(2**64), f"from {-(2**63)} to {2**64 - 1}"),
    ]:
        page.get_by_role("textbox", name=label).fill(text)
        page.keyboard.press("Enter")
        expect(notice).to_contain_text(words)
        expect(page.get_by_role("textbox", name=label)).to_have_attribute("aria-invalid", "true")

    page.get_by_label("Profile").select_option("hills")
    expect(notice).to_contain_text("too wide for hills, so it is 26879")
    page.get_by_role("button", name="1, 1 to 1, 1").click()
    assert (map.link()["seed"], map.link()["option.shift"]) == (str(WIDE_SEED), "7")


@pytest.mark.thorough
def test_the_legend_and_the_layers_are_the_profiles(server, visit):
    places = [(x, y) for x in range(-64, 0, 4) for y in range(-64, 0, 4)]
    x, y = max(places, key=lambda place: voxels_ground(*place))
    assert voxels_ground(x, y) >= 36  # the hills, which the profile leaves unnamed
    map = visit(server.url, f"profile=voxels&at={x / 32},{y / 32}&mark={x},{y}&entities=1")
    page = map.page
    expect(page.locator("#at-block")).to_have_text("grass")
    expect(page.locator("#at-layer")).to_have_text("type 3")
    page.get_by_text("Legend and keys").click()
    expect(page.locator("#blocks")).to_have_text(
        re.compile("Ground.*bedrockWaterwaterlavaPlantswoodleavesBuildingsplanks")
    )
    expect(page.locator("#sea-level")).to_contain_text("no sea level")
    expect(page.locator("#entity-kinds li:visible")).to_have_text(["trees"])

    page.get_by_label("biome").check()
    expect(page.locator("#key li")).to_have_text(["sea", "shore", "meadow"])
    expect(page.locator("#key i").first).to_have_css("background-color", "rgb(32, 80, 160)")
    page.get_by_label("relief").check()
    expect(page.locator("#key")).to_have_text(re.compile(r"^0.*3\.5$"))
    assert float(page.locator("#at-layer").filter(has_text=".").inner_text()) == pytest.approx(
        voxels_ground(x, y) / 16, abs=0.001
    )
    assert map.settled().states() == {"complete"}

    page.get_by_label("Profile").select_option("hills")
    expect(page.get_by_label("Colour")).to_be_checked()
    expect(page.locator("#sea-level")).to_contain_text("z = 0")


@pytest.mark.thorough
def test_the_strength_slider_and_the_layers_of_mountains(server, visit):
    # Far out at first, so that only the last strength is made.
    x, y = 32804 * 256 + 128, 32802 * 256 + 128
    map = visit(server.url, "profile=demo&at=32804.5,32802.5&zoom=3&preview=0&post=mountains:0.50")
    page, slider = map.page, map.page.get_by_label("Strength")
    expect(page.get_by_label("mountains")).to_be_checked()
    expect(slider).to_have_value("0.5")

    left, top, right, bottom = map.box("#strength")
    page.mouse.move(left + 30, (top + bottom) / 2)
    page.mouse.down()
    page.mouse.move(right + 5, (top + bottom) / 2, steps=4)
    expect(page.locator("#strength-value")).to_have_text("2")
    assert map.link()["post"] == "mountains:0.5"
    page.mouse.up()
    assert map.settled().link()["post"] == "mountains:2"

    page.get_by_label("wear").check()
    link = urlencode(map.link() | {"zoom": 19, "mark": f"{x},{y}"})
    page.evaluate("link => location.hash = link", link)
    chunk = server.client.get("/v1/chunks/32804/32802?profile=demo&post=mountains:2").json()
    expect(page.locator("#at-layer")).to_have_text(str(chunk["layers"]["wear"][128][128]))
    expect(page.locator("#key")).to_have_text(re.compile("^0.*40Blocks worn away"))
    page.get_by_label("Compare with raw").check()
    assert map.settled().states() == {"complete"}

    page.get_by_label("raw", exact=True).check()
    expect(page.get_by_label("Colour")).to_be_checked()
    expect(slider).to_be_hidden()
    page.get_by_label("mountains").check()
    expect(slider).to_have_value("2")
    page.get_by_label("flow").check()
    expect(page.locator("#key")).to_contain_text("columns that drain")


@pytest.mark.thorough
def test_the_far_land_is_asked_for_with_the_post_processor_and_its_controls(server, visit):
    map = visit(server.url, "profile=grid&zoom=14&post=rivers:0.5,water=2", settle=False)
    wanted = urlencode({"post": "rivers:0.5,water=2"})
    wait_until(
        lambda: map.link() and any("show=preview" in u and wanted in u for u in map.requests)
    )
