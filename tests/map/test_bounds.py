"""A world whose size is an option."""

import pytest

from tests.layouts.test_computed import SIZED
from tests.layouts.world import FINITE, changed
from tests.map.browsing import expect
from tests.server import serve


@pytest.mark.thorough
def test_the_edge_of_the_map_follows_the_options(tmp_path, visit):
    profile = changed(tmp_path, FINITE, SIZED)
    with serve(tmp_path, "--profile", profile, "--option", "side=2", "--workers", 1) as server:
        map = visit(server.url, "option.side=4&at=3.5,1.5")
        assert map.link()["at"] == "3.5,1.5"
        assert any("/v1/tiles/16/3/1.png" in url for url in map.requests)

        map.page.get_by_role("textbox", name="side").fill("1")
        map.page.keyboard.press("Enter")
        map.page.wait_for_function("() => location.hash.includes('at=0.5,2.5')")
        map.go_to("1 1")
        expect(map.page.get_by_role("alert")).to_contain_text("off the map")
