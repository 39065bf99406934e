"""The map page on a level."""

import numpy as np
import pytest

from tests.levels.castle import WELL, floor_of
from tests.map.browsing import PHONE, expect

pytestmark = pytest.mark.thorough


def check_fit(map, seed, number):
    """Gives the pixels along a tile's side."""
    rows, columns = floor_of(seed, number).tiles.shape
    expect(map.page.locator("#level-facts")).to_have_text(f"{columns} × {rows} tiles")
    left, top, right, bottom = map.settled().box(".level-picture")
    assert (right - left) / (bottom - top) == pytest.approx(columns / rows, rel=0.03)
    assert 15 < map.box("#map")[2] - right < 35
    assert left > 15
    assert not map.overlap(".level-picture", "#controls")
    return (right - left) / columns


def test_a_level_fits_the_window_and_its_exits_are_followed(server, visit):
    map = visit(server.url, "profile=castle&seed=7")
    page, wanted = map.page, floor_of(7, 2)
    side, (left, top, _, _) = check_fit(map, 7, 2), map.box(".level-picture")
    y, x = np.argwhere(wanted.tiles == WELL)[0].tolist()
    page.mouse.move(left + (x + 0.5) * side, top + (y + 0.5) * side)
    expect(page.locator("#readout")).to_have_text(f"Position{x}, {y}Tilewell")
    place = np.add(wanted.entities["stairs"][0]["position"], 0.5) * side + (left, top)
    assert map.middle('[aria-label="Follow to 3"]') == pytest.approx(place, abs=2)
    for words in ("Terrain", "Height", "Pre-generate", "3D", "Chunk", ".glb", "Preview"):
        assert words not in page.locator("body").text_content()

    page.get_by_label("Follow to 3").click()
    check_fit(map, 7, 3)
    page.get_by_label("Next level").click()
    check_fit(map, 7, 4)
    assert "<b>shrine</b>" in page.locator(".pin span").all_text_contents()
    expect(page.get_by_label("Next level")).to_be_disabled()
    expect(page.locator("button.pin")).to_have_count(1)  # there is no fifth floor
    page.go_back()
    check_fit(map, 7, 3)
    assert map.link() == {"profile": "castle", "seed": "7", "option.number": "3"}

    page.get_by_text("Download", exact=True).click()
    names = []
    for label in ("Download .tmj", "Its tile set"):
        with page.expect_download() as download:
            page.get_by_label(label).click()
        names.append(download.value)
    assert names[1].suggested_filename in names[0].path().read_text()

    map.unlock(server.token, "Find seeds")
    page.get_by_label("Condition").fill("count(things) >= 6")
    page.get_by_label("First..last").fill("1..60")
    page.keyboard.press("Enter")
    seed = next(n for n in range(1, 61) if len(floor_of(n, 3).entities["things"]) >= 6)
    page.get_by_label(f"Open seed {seed}", exact=True).click()
    check_fit(map, seed, 3)


def test_a_phone_goes_from_terrain_to_a_level_and_back(server, visit):
    map = visit(server.url, "profile=hills&zoom=3&preview=0", PHONE)
    map.page.get_by_label("Show or hide the controls").tap()
    map.page.get_by_label("Profile").select_option("castle")
    check_fit(map, 26879, 2)
    map.page.go_back()
    expect(map.page.locator("#summary")).to_contain_text("hills")
