"""One visit to a map in a real browser."""

import re
from urllib.parse import parse_qsl, urlsplit

import numpy as np
from tgen_api.map.libraries import library

from tests.map.worlds import pixels_of
from tests.support import need_module, unavailable

DESKTOP = {"viewport": {"width": 1024, "height": 674}}
"""The map is 1024 × 640, above a bar of 34 pixels."""
CENTRE = (512, 320)
PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}


def need_libraries():
    if not all(library(name).is_bundled for name in ("leaflet", "three", "zstddec")):
        unavailable("the map's libraries (with npm on the PATH, run: python api/hatch_build.py)")


def expect(subject):
    return need_module("playwright.sync_api").expect(subject)


class Visit:
    def __init__(self, window, url, *, cdn=None, settle=True):
        self.url, self.settle = url + "/", settle
        self.problems, self.expected, self.requests = [], [], []
        self.page = page = window.new_page()
        page.set_default_timeout(60_000)
        page.on("console", lambda line: line.type == "error" and self.problems.append(line.text))
        page.on("pageerror", lambda error: self.problems.append(error.stack))
        page.on("request", lambda request: self.requests.append(request.url))
        # Nothing may leave this machine, whatever the page asks for. This turns the cache off too.
        page.route(re.compile(r"^(?!http://127\.0\.0\.1:)"), cdn or (lambda route: route.abort()))
        self.allowed = (self.url, "https://cdn.jsdelivr.net/npm/") if cdn else (self.url,)
        self.allowed += ("blob:http://127.0.0.1:", "data:application/wasm")

    def open(self, fragment):
        self.page.goto(f"{self.url}#{fragment}")
        return self.settled() if self.settle else self

    def settled(self):
        """Wait until every tile in sight has been drawn."""
        self.page.wait_for_timeout(50)
        self.page.wait_for_selector('#map[aria-busy="false"]:not(:has(.leaflet-zoom-anim))')
        return self

    def expect_error(self, text):
        """Chromium itself logs each request that fails."""
        self.expected.append(text)

    def unexpected(self):
        errors = [line for line in self.problems if not any(text in line for text in self.expected)]
        return errors + [url for url in self.requests if not url.startswith(self.allowed)]

    def link(self):
        """The fields of the URL, once it has caught up."""
        self.page.wait_for_timeout(250)
        return dict(parse_qsl(urlsplit(self.page.evaluate("location.href")).fragment))

    def look(self, selector="#map"):
        return pixels_of(self.page.locator(selector).screenshot())[..., :3].astype(int)

    def follow(self, fragment):
        """Another link, in the page that is open."""
        script = "to => new Promise(go => { onhashchange = () => go(); location.hash = to })"
        self.page.evaluate(script, fragment)
        return self.settled()

    def go_to(self, place, unit="chunk"):
        self.page.get_by_label("Unit of the coordinates").select_option(unit)
        self.page.get_by_label("Go to", exact=True).fill(place)
        self.page.keyboard.press("Enter")

    def unlock(self, token, section="Pre-generate"):
        self.page.get_by_text(section, exact=True).click()
        self.page.get_by_label("Token").fill(token)
        self.page.get_by_role("button", name="Unlock").click()

    def states(self):
        """Those of the tiles of real chunks."""
        script = "all => all.map(tile => tile.dataset.state)"
        return set(self.page.eval_on_selector_all(".terrain", script))

    def box(self, selector):
        """left, top, right, bottom."""
        x, y, width, height = self.page.locator(selector).bounding_box().values()
        return x, y, x + width, y + height

    def middle(self, selector):
        left, top, right, bottom = self.box(selector)
        return (left + right) / 2, (top + bottom) / 2

    def overlap(self, one, other):
        a, b = self.box(one), self.box(other)
        return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]

    def wait_for_3d(self):
        self.page.wait_for_selector("#viewer canvas")
        self.page.wait_for_selector("#viewer-note", state="hidden")


def where(pixels, channel):
    """The mean (x, y) of the pixels that are purely red (0) or blue (2)."""
    others = np.delete(pixels, channel, axis=2).max(axis=2)
    rows, columns = np.nonzero((pixels[..., channel] > 150) & (others < 60))
    assert len(rows) > 20
    return columns.mean(), rows.mean()
