"""The list of jobs, and a server that goes away. These have a server of their own."""

import re
from urllib.parse import urlsplit

import pytest

from tests.map.browsing import CENTRE, expect
from tests.map.worlds import NULL_WRITE, landmark_chunk, put_in_store
from tests.server import serve, wait_until

pytestmark = pytest.mark.thorough

X, Y = CENTRE


@pytest.fixture(scope="module")
def server(tmp_path_factory, hills):
    with serve(tmp_path_factory.mktemp("jobs"), "--profile", hills, "--workers", 1) as server:
        yield server


def jobs_of(server):
    return server.operator.get("/v1/jobs").json()["jobs"]


def create(server, **body):
    return server.operator.post("/v1/jobs", json=body).raise_for_status().json()["id"]


def is_red(map):
    red, green, _ = map.look()[Y - 12 : Y + 12, X - 12 : X + 12].mean(axis=(0, 1))
    return red > 1.5 * green


def test_a_double_click_makes_one_job_on_a_slow_link_or_a_fast_one(server, visit):
    map = visit(server.url, "seed=1&zoom=5&preview=0")
    page, held = map.page, []
    map.unlock(server.token)
    area, before = page.get_by_label("Area, in chunks"), len(jobs_of(server))
    area.fill("5 5 5 5")
    page.route(
        "**/v1/jobs",
        lambda route: held.append(route) if route.request.method == "POST" else route.fallback(),
    )

    page.locator("#start").dblclick()
    page.locator("#start").click()
    area.press("Enter")

    page.wait_for_timeout(200)
    [route] = held
    route.continue_()
    expect(page.locator("#jobs li").first).to_contain_text("5, 5 to 5, 5")
    page.unroute("**/v1/jobs")

    area.fill("6 6 6 6")
    page.locator("#start").click()
    expect(page.locator("#jobs li").first).to_contain_text("6, 6 to 6, 6")
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    expect(page.get_by_role("alert")).to_be_hidden()
    assert len(jobs_of(server)) == before + 2


def test_failures_look_like_failures_until_their_chunks_are_stored(server, hills, visit):
    map = visit(server.url, "seed=2&zoom=5&preview=0")
    page = map.page
    map.unlock(server.token)
    page.get_by_label("Area, in chunks").fill(f"{NULL_WRITE} 50 {NULL_WRITE} 50")
    page.keyboard.press("Enter")
    row = page.locator("#jobs li", has_text="hills · 2 ·")
    expect(row).to_contain_text(re.compile("ended with failures.*0 of 1 chunk · 1 failed"))
    expect(page.get_by_role("alert")).to_contain_text("1 chunk failed")
    page.get_by_role("alert").click()
    row.get_by_role("button", name="retry").click()
    expect(page.get_by_role("alert")).to_contain_text("1 chunk failed")

    map.expect_error("status of 500")
    map.follow(f"seed=2&zoom=17&at={NULL_WRITE}.5,50.5&chunk={NULL_WRITE},50&entities=1")
    expect(page.get_by_role("button", name="Try again")).to_be_visible()
    assert is_red(map) and "failed" in map.states()

    put_in_store(server.folder, hills, landmark_chunk(NULL_WRITE, 50), seed=2)

    expect(page.locator("#entity-count")).to_have_text("1 entity")
    expect(row).to_contain_text(re.compile("^done.*1 of 1 chunk"))
    expect(page.locator(".legend .creature")).to_have_js_property("parentNode.hidden", False)
    assert not is_red(map)


def test_every_unfinished_job_is_listed_with_its_area_and_its_reason(server, visit):
    create(server, seed=3, chunks=[[NULL_WRITE, 70]])
    for y in range(4):
        create(server, seed=3, chunks=[[9, y]])
    wait_until(lambda: all(job["state"] == "done" for job in jobs_of(server)))
    long = create(server, seed=4, rect=[0, 0, 9999, 9999])
    create(server, seed=5, rect=[700, 800, 701, 803])
    map = visit(server.url, "seed=3&zoom=5&preview=0")
    page, rows = map.page, map.page.locator("#jobs li")
    map.unlock(server.token)

    expect(rows).to_have_text(
        [
            re.compile("^queued.*hills · 5 · 700, 800 to 701, 803It waits for 1 job ahead"),
            re.compile("^running.*hills · 4 · 0, 0 to 9999, 9999"),
            *(re.compile(f"^done.*9, {y} to") for y in (3, 2, 1)),
            re.compile(f"^ended with failures.*hills · 3 · {NULL_WRITE}, 70"),
        ]
    )
    page.get_by_role("button", name="700, 800 to 701, 803").click()
    assert map.link()["seed"] == "5"
    left, top, right, bottom = map.box("path.job")
    assert map.box("#controls")[2] < left < right < 1024 and 0 < top < bottom < 640

    rows.nth(1).get_by_role("button", name="pause").dblclick()
    expect(rows.first).to_contain_text("8 of 8 chunks")
    assert server.operator.get(f"/v1/jobs/{long}").json()["state"] == "paused"


def test_a_job_is_counted_within_the_world_and_is_seen_to_start_and_to_end(server, visit):
    blocker, old = (
        create(server, seed=6, rect=[0, 0, 9999, 9999]),
        create(server, seed=7, chunks=[[1, 1]]),
    )
    server.operator.post(f"/v1/jobs/{old}/pause").raise_for_status()
    server.operator.post(f"/v1/jobs/{blocker}/cancel").raise_for_status()
    for y in range(3):
        create(server, seed=7, chunks=[[8, y]])
    wait_until(lambda: not any(job["state"] in ("queued", "running") for job in jobs_of(server)))
    map = visit(server.url, "seed=8&zoom=5&preview=0")
    page, held = map.page, []
    map.unlock(server.token)
    row = page.locator("#jobs li", has_text="hills · 7 · 1, 1 to")
    row.get_by_role("button", name="resume").click()
    expect(row).to_contain_text(re.compile("^done"))

    page.evaluate("document.getElementById('sections').scrollTop = 0")
    page.get_by_label("Area, in chunks").fill("-2,-2,1,1")
    expect(page.locator("#start")).to_have_text("Generate 4 chunks")
    page.keyboard.press("Enter")
    expect(page.locator("#jobs li").first).to_contain_text("4 of 4 chunks")
    expect(page.locator("#jobs li .state").first).to_be_in_viewport(ratio=1)

    page.clock.install()
    page.route(
        "**/v1/jobs",
        lambda route: held.append(route) if route.request.method == "POST" else route.fallback(),
    )
    page.get_by_label("Area, in chunks").fill("3 3 3 3")
    page.keyboard.press("Enter")
    page.clock.fast_forward(4000)
    expect(page.locator("#hint")).to_contain_text("has not answered yet")
    page.clock.fast_forward(30_000)
    expect(page.get_by_role("alert")).to_contain_text("no answer in 30 seconds")
    expect(page.locator("#new-job")).not_to_have_attribute("aria-busy", "true")


def test_everything_recovers_when_the_server_is_back(tmp_path, hills, visit):
    put_in_store(tmp_path, hills, landmark_chunk())
    arguments = ["--profile", hills, "--workers", 1]
    with serve(tmp_path, *arguments) as server:
        map = visit(server.url, "entities=1&zoom=17")
        map.unlock(server.token)
        expect(map.page.locator("#new-job")).to_be_visible()
    page, messages = map.page, map.page.locator("#messages p:visible")
    map.expect_error("net::ERR_")
    map.expect_error("status of 401")

    page.evaluate("location.hash = 'entities=1&zoom=17&at=500.5,600.5&chunk=500,600'")
    page.mouse.move(X, Y)
    expect(page.locator("#viewer-note")).to_have_text("Waiting for the server…")
    expect(messages).to_have_text([re.compile("The server does not answer")])

    port = urlsplit(server.url).port
    with serve(
        tmp_path, *arguments, "--port", port, env={"TGEN_TOKEN": "another-token-altogether"}
    ):
        expect(messages).to_have_text([re.compile("has a new token")])
        map.wait_for_3d()
        assert map.settled().states() == {"complete"}
        expect(page.locator("#at-height")).to_have_text("10")
        expect(page.locator(".legend .creature")).to_have_js_property("parentNode.hidden", False)
        page.get_by_label("Token").fill("another-token-altogether")
        page.keyboard.press("Enter")
        expect(page.locator("#new-job")).to_be_visible()
        expect(messages).to_have_count(0, timeout=5000)  # well before it would go by itself
        page.close()
