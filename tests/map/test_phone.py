"""A narrow touch screen: nothing is covered, cut or pressed by accident."""

import re

import pytest

from tests.map.browsing import PHONE, expect
from tests.map.worlds import hills_height
from tests.server import wait_until

pytestmark = pytest.mark.thorough

SIDEWAYS = PHONE | {"viewport": {"width": 700, "height": 360}}


def cut_or_outside(page):
    return page.eval_on_selector_all(
        "aside, nav, aside input, aside button, aside a, footer dd",
        """all => all.filter(part => {
            const { left, right, bottom } = part.getBoundingClientRect();
            const isCut = part.matches("dd") &&
                (part.scrollWidth > part.clientWidth || bottom > innerHeight);
            return left < 0 || right > innerWidth || isCut;
        }).map(part => part.outerHTML)""",
    )


def test_the_demo_on_a_phone(server, visit):
    map = visit(server.url, device=PHONE)
    page = map.page
    page.get_by_label("Show or hide the controls").tap()
    page.get_by_label("Profile").select_option("demo")
    assert map.settled().link()["at"] == "32803.5,32803.5"
    assert cut_or_outside(page) == []

    page.touchscreen.tap(180, 600)

    expect(page.locator("#sections")).to_be_hidden()
    expect(page.locator("#at-height")).to_have_text(re.compile(r"\d+"))
    map.wait_for_3d()
    assert cut_or_outside(page) == []
    assert map.middle("path.chosen")[1] < map.box("#chunk")[1]


def test_the_tap_on_an_areas_second_corner_presses_nothing(server, visit):
    map = visit(server.url, "seed=90&at=3000,4000&zoom=13&preview=0", device=PHONE)
    page = map.page
    page.get_by_label("Show or hide the controls").tap()
    map.unlock(server.token)
    page.locator("#start").scroll_into_view_if_needed()
    expect(page.locator("#hint")).to_be_visible()
    assert not map.overlap("#hint", "#controls")
    generate = map.middle("#start")
    page.get_by_role("button", name="Draw").tap()

    page.touchscreen.tap(60, 120)
    page.touchscreen.tap(*generate)

    expect(page.locator("#start")).to_have_text(re.compile(r"Generate \d+ chunks"))
    assert map.middle("#start") == pytest.approx(generate, abs=14)
    map.settled().link()
    assert not [job for job in server.operator.get("/v1/jobs").json()["jobs"] if job["seed"] == 90]
    assert not map.overlap("path.draft", "#controls")

    page.wait_for_timeout(400)
    page.locator("#start").tap()
    expect(page.locator("#jobs")).to_contain_text("hills · 90 ·")


@pytest.mark.parametrize("device", [PHONE, SIDEWAYS], ids=["upright", "sideways"])
def test_a_chosen_entity_and_a_long_read_out_are_in_sight(server, visit, device):
    map = visit(server.url, "at=500.5,600.5&chunk=500,600", device=device)
    page = map.page
    page.locator("#entities button").tap()
    wait_until(lambda: map.link().get("mark") == "16024,19220")
    assert not any(map.overlap(".mark", card) for card in ("#chunk", "#controls", "#zoom"))
    assert not map.overlap("#zoom", "#chunk")

    x, y = min(((2_000_000 + i, 2_000_000) for i in range(1024)), key=lambda at: hills_height(*at))
    map.follow(f"at={x / 32},{y / 32}&mark={x},{y}&zoom=17")
    depth = 1 - hills_height(x, y)
    expect(page.locator("#at-block")).to_contain_text(f"under {depth} of water")
    assert cut_or_outside(page) == []
