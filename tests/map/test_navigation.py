"""Moving about: links, Back, the wheel, the divider and the read-out."""

import re

import pytest

from tests.map.browsing import CENTRE, expect
from tests.map.worlds import hills_height
from tests.server import wait_until

pytestmark = pytest.mark.thorough

X, Y = CENTRE


def centre(map):
    return [float(part) for part in map.link()["at"].split(",")]


def at_zoom(map, zoom):
    expect(map.page).to_have_url(re.compile(rf"zoom={zoom}(&|$)"))


def test_back_and_forward_retrace_each_step(server, visit):
    map = visit(server.url, "zoom=18")
    page, links = map.page, [map.link()]

    def pan_twice():
        for _ in range(2):
            page.mouse.move(X, Y)
            page.mouse.down()
            page.mouse.move(X + 40, Y)
            page.wait_for_timeout(200)
            page.mouse.up()
            map.link()

    for step in (
        lambda: map.go_to("101, 200"),
        pan_twice,
        lambda: page.get_by_label("Seed", exact=True).fill("7") or page.keyboard.press("Enter"),
        lambda: page.mouse.click(X, Y),
    ):
        step()
        links.append(map.link())
    assert all(links.count(link) == 1 for link in links)

    for link in reversed(links[:-1]):
        page.go_back()
        assert map.link() == link
        expect(page.get_by_label("Seed", exact=True)).to_have_value(link["seed"])
        expect(page.locator("#chunk")).to_be_hidden()
    page.go_forward()
    assert map.link() == links[1]


def test_a_link_that_is_wrong_says_how(server, visit):
    map = visit(server.url, "at=abc&zoom=18")
    home = [100.5, 200.5]
    expect(map.page.get_by_role("alert")).to_contain_text("“at=abc” is not two numbers")
    for link, words, place in [
        ("at=3216,2000016", "read as blocks", [100.5156, 62500.5156]),
        ("at=-70,9", "off the map, where x runs from 0 to 65001", home),
        ("chunk=65002,1", "“chunk=65002,1” is off the map", home),
        ("profile=nowhere", "“profile=nowhere” is not on this map, which has hills, demo", home),
        ("seed=4294967296", "A seed is a whole number", home),
        ("layer=heat", "“layer=heat” is not on this map", home),
        ("post=melt", "post-processors are erode", home),
        ("post=mountains:9", "strength is a number from 0.1 to 2", home),
        ("sede=5", "“sede=5” is not a field", home),
        ("zoom=99", "“zoom=99” is not 0 to 17", home),
    ]:
        map.follow(link if "zoom" in link else f"{link}&zoom=17")
        expect(map.page.get_by_role("alert")).to_contain_text(words)
        assert centre(map) == place


def test_zooming_out_and_back_comes_to_the_same_place(server, visit):
    map = visit(server.url, "at=30000.37,20000.61&zoom=14&preview=0")
    page = map.page
    page.mouse.move(X, Y)
    page.mouse.down()
    page.mouse.move(X + 333, Y + 177)
    page.wait_for_timeout(200)
    page.mouse.up()
    start = centre(map)

    def wheel(sign):
        page.mouse.wheel(0, sign * 100)

    def button(sign):
        page.get_by_label("Zoom out" if sign > 0 else "Zoom in").click()

    for turn, farthest in ((wheel, 1), (button, 10)):
        for zoom in [*range(13, farthest - 1, -1), *range(farthest + 1, 15)]:
            turn(1 if zoom < int(map.link()["zoom"]) else -1)
            at_zoom(map, zoom)
        assert centre(map) == pytest.approx(start, abs=0.001)


def test_panning_past_the_edge_says_so_and_keeps_the_world_in_sight(server, visit):
    map = visit(server.url, "at=0.5,200.5&zoom=17")
    page = map.page
    for _ in range(2):
        page.mouse.move(320, Y)
        page.mouse.down()
        page.mouse.move(900, Y)
        page.wait_for_timeout(200)
        page.mouse.up()
        expect(page.locator("#hint")).to_contain_text("beyond the edge of the map")
        assert -1 < centre(map)[0] <= 0
    page.get_by_label("Go to the world's start").click()
    expect(page.locator("#hint")).to_be_hidden()


def test_the_read_out_follows_the_map_under_a_still_pointer(server, visit):
    map = visit(server.url)
    page, position = map.page, map.page.locator("#at-position")

    map.go_to("3300, 6500", "block")
    expect(position).to_have_text("3300, 6500")
    expect(page.locator("#at-height")).to_have_text(str(hills_height(3300, 6500)))
    assert map.middle(".mark") == pytest.approx(CENTRE, abs=1)

    # A block is 8 pixels.
    page.mouse.move(X + 160, Y)
    expect(position).to_have_text("3320, 6500")
    map.go_to("3400, 6400", "block")
    expect(position).to_have_text("3420, 6400")
    expect(page.locator("#at-height")).to_have_text(str(hills_height(3420, 6400)))
    page.get_by_label("Zoom in").press("Enter")
    expect(position).to_have_text("3410, 6400")
    page.get_by_label("Seed", exact=True).fill("5")
    page.keyboard.press("Enter")
    expect(page.locator("#at-height")).to_have_text(str(hills_height(3410, 6400, seed=5)))


def test_a_wrong_field_is_marked_until_it_is_mended(server, visit):
    map = visit(server.url, "zoom=17")
    page, seed = map.page, map.page.get_by_label("Seed", exact=True)
    place = page.get_by_label("Go to", exact=True)
    seed.fill("4294967296")
    place.fill("101, 200")
    page.get_by_role("button", name="Go", exact=True).click()

    assert (map.link()["seed"], centre(map)[0]) == ("26879", pytest.approx(101.5, abs=0.1))
    expect(seed).to_have_attribute("aria-invalid", "true")
    expect(page.get_by_role("alert")).to_contain_text("A seed is a whole number")
    seed.press("Escape")
    expect(seed).to_have_value("26879")
    expect(page.locator("[aria-invalid]")).to_have_count(0)

    for text, words in [("12", "two numbers"), ("70000, 3", "x runs from 0 to 65001")]:
        map.go_to(text)
        expect(page.get_by_role("alert")).to_contain_text(words)
        expect(place).to_have_attribute("aria-invalid", "true")
    map.unlock(server.token)
    area = page.get_by_label("Area, in chunks")
    area.fill("70000 1 70001 2")
    area.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("That area is off the map")
    expect(area).to_have_attribute("aria-invalid", "true")


def test_the_divider_is_kept_and_a_click_opens_its_own_side(server, visit):
    map = visit(server.url, "zoom=17&post=erode&compare=1")
    page = map.page

    def drag_divider_to(x):
        page.mouse.move(map.middle(".seam")[0], map.middle("#divider")[1])
        page.mouse.down()
        page.mouse.move(x, Y, steps=2)
        page.mouse.up()

    page.mouse.move(map.middle(".seam")[0] + 4, 60)  # far from the handle
    page.mouse.down()
    page.mouse.move(644, 60, steps=2)
    page.mouse.up()
    assert map.middle(".seam")[0] == pytest.approx(640, abs=1)
    drag_divider_to(20)
    assert map.middle(".seam")[0] > map.box("#controls")[2] + 18
    drag_divider_to(768)
    assert map.link()["divider"] == "75"
    page.reload()
    assert map.settled().middle(".seam")[0] == pytest.approx(768, abs=1)

    page.mouse.click(400, 100)
    expect(page.locator("#chunk-title")).to_have_text("Chunk 100, 200 · raw")
    wait_until(lambda: map.middle(".seam")[0] < map.box("#chunk")[0] - 18)
    map.wait_for_3d()
    addresses = page.eval_on_selector_all(
        "#downloads a", "all => all.map(a => a.href + a.download)"
    )
    assert addresses and not any("erode" in each for each in addresses)
    assert ["erode" in url for url in map.requests if ".tgc" in url] == [False]
    assert map.link()["side"] == "raw"

    page.keyboard.press("Escape")
    wait_until(lambda: map.middle(".seam")[0] == pytest.approx(768, abs=1))
    page.mouse.click(800, 100)
    expect(page.locator("#chunk-title")).to_have_text("Chunk 101, 200 · erode")
