"""The page /3d in a real browser, on a profile with no preview, far from the middle row."""

import math
import socket

import numpy as np
import pytest

from tests.map.browsing import expect, where
from tests.map.worlds import LANDMARK, hills_height, hills_profile, landmark_chunk, put_in_store
from tests.server import serve, wait_until

pytestmark = pytest.mark.thorough

WIDTH, HEIGHT = 640, 400
SKY = (0xB4, 0xD2, 0xEE)
X, Y = (32 * each + 16 for each in LANDMARK)


def pose(page):
    return [float(part) for part in page.evaluate("location.hash")[1:].split(",")]


def test_a_flight_over_the_land_down_to_it_and_through_an_outage(tmp_path, visit):
    x, y = LANDMARK
    profile = hills_profile(tmp_path, 32, bounds=[x - 4, y - 16, x + 3, y + 3], home=[x, y])
    put_in_store(tmp_path, profile, landmark_chunk())
    with socket.create_server(("127.0.0.1", 0)) as free:
        serving = tmp_path, "--profile", profile, "--workers", 1, "--port", free.getsockname()[1]

    with serve(*serving) as server:
        view = visit(
            server.url, "zoom=3&preview=0", {"viewport": {"width": WIDTH, "height": HEIGHT}}
        )
        page = view.page
        page.goto(view.url + page.locator("#in-3d").get_attribute("href"))

        def settle():
            wait_until(lambda: page.evaluate("window.land?.pieces.length && !land.pending"), 200)

        settle()
        expect(page.locator("#position")).to_contain_text(f"z 120 · chunk {x}, {y} · facing N")
        expect(page.locator("#help")).to_contain_text("W A S D")
        wait_until(lambda: pose(page) == [X, Y, 120, 0, -25])
        # Beyond the radius there are only samples, and they have come.
        far = [(X + i, Y - 420 + j) for i in range(-96, 96, 16) for j in range(-64, 64, 16)]
        tops = np.array(page.evaluate("far => far.map(at => land.topAt(...at))", far))
        true = np.maximum(hills_height(*np.transpose(far)), 1)
        assert np.ptp(true) > 20 and abs(tops - true).max() <= 4
        assert page.evaluate("at => land.blockAt(...at, 0)", far[0]) is None

        # From 60 blocks up, a roof 10 blocks east and north lies where unstretched heights put it.
        page.evaluate(f"location.hash = '{X},{Y},70,0,-90'")
        page.get_by_text("Help").click()
        offset = 10 / 60 / math.tan(math.radians(30)) * HEIGHT / 2
        expect(page.locator("#position")).to_contain_text("z 70")
        settle()
        picture = view.look("#view")
        assert where(picture, 0) == pytest.approx((WIDTH / 2 + offset, HEIGHT / 2 - offset), abs=2)
        assert not (abs(picture - SKY).max(axis=2) < 3).any()

        page.keyboard.down("q")
        expect(page.locator("#position")).to_contain_text("z 10 ")
        page.keyboard.up("q")
        page.mouse.move(600, 150)
        page.mouse.down()
        page.mouse.move(0, 150)
        page.mouse.up()
        wait_until(lambda: pose(page)[3] == 90)
        assert pose(page)[:2] == [X, Y] and 10 < pose(page)[2] < 11

    view.expect_error("ERR_")
    page.evaluate(f"location.hash = '{X},{Y - 400},150,90,0'")
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    assert page.evaluate("land.pieces.length") > 9

    with serve(*serving, "--seed", 1):
        expect(page.get_by_role("alert")).to_be_hidden()
        wait_until(lambda: page.evaluate(f"land.blockAt({X}, {Y - 400}, 0)"))
        assert page.evaluate(f"land.topAt({X}, {Y - 400})") == max(hills_height(X, Y - 400), 1)
        page.keyboard.down("w")
        wait_until(lambda: pose(page)[0] > X + 20)
        page.keyboard.up("w")
        assert pose(page)[1:3] == [Y - 400, 150]

        page.get_by_role("link", name="Map").click()
        link = view.settled().link()
        assert link["seed"] == "26879"
        assert float(link["at"].split(",")[1]) == pytest.approx((Y - 400) / 32, abs=0.01)
        page.goto("about:blank")
