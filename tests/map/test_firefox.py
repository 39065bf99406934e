"""The main path in Firefox. Playwright cannot drive Debian's, so Mozilla's Marionette does."""

import shutil
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.map.browsing import where
from tests.map.worlds import pixels_of
from tests.server import wait_until
from tests.support import need_module, unavailable

pytestmark = pytest.mark.thorough

NO_WEBGL = "The 3D view needs WebGL 2, which this browser does not offer."
# With no names resolved, nothing leaves this machine.
PREFERENCES = {"network.dns.disabled": True, "ui.prefersReducedMotion": 1}


@pytest.fixture
def firefox(tmp_path):
    marionette = need_module("marionette_driver.marionette")
    program = shutil.which("firefox-esr") or shutil.which("firefox") or unavailable("Firefox")
    driver = marionette.Marionette(
        bin=program,
        port=0,
        headless=True,
        prefs=PREFERENCES,
        workspace=str(tmp_path),
        gecko_log=str(tmp_path / "gecko.log"),
    )
    driver.start_session()
    driver.set_window_rect(width=1200, height=800)
    yield driver
    driver.quit(in_app=False)
    driver.cleanup()


def test_the_main_path(server, firefox):
    def find(selector):
        return wait_until(lambda: firefox.find_elements("css selector", selector))[0]

    def wait_for_text(selector, text):
        wait_until(lambda: text in find(selector).text)

    def link():
        return dict(parse_qsl(urlsplit(firefox.get_url()).fragment))

    def mouse_at(x, y):
        mouse = firefox.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        return mouse.pointer_move(x, y, origin=find("#map"))

    enter = need_module("marionette_driver.keys").Keys.ENTER
    firefox.navigate(f"{server.url}/")
    find('#map[aria-busy="false"]')
    find("#place").send_keys("500, 600" + enter)
    wait_for_text("#at-block", "rock")
    find('#map[aria-busy="false"] .terrain[data-state="complete"]')
    picture = pixels_of(firefox.screenshot(format="binary", full=False))[..., :3].astype(int)
    (red_x, red_y), (blue_x, blue_y) = where(picture, 0), where(picture, 2)
    assert (red_x - blue_x, red_y - blue_y) == pytest.approx((160, -160), abs=2)

    mouse_at(80, -80).click().perform()
    wait_for_text("#at-block", "roof")
    wait_for_text("#entity-count", "1 entity")
    # With no screen, Firefox may have no WebGL.
    find("#chunk:not([data-state=loading])")
    assert find("#viewer-note").text in ("", NO_WEBGL)
    firefox.go_back()
    wait_until(lambda: not find("#chunk").is_displayed())

    find("#comparing").click()
    width = find("#map").rect["width"]
    mouse_at(0, 40).pointer_down().pointer_move(200, 0, origin="pointer").pointer_up().perform()
    divider = float(wait_until(lambda: link().get("divider")))
    assert divider == pytest.approx(50 + 100 * 200 / width, abs=0.5)
    find("#comparing").click()

    find("#pregen summary").click()
    find("#token").send_keys(server.token + enter)
    wait_until(lambda: find("#area").is_displayed())
    find("#area").send_keys("510 610 511 610" + enter)
    wait_for_text("#jobs", "2 of 2 chunks")
    assert not find("#notice").is_displayed()
