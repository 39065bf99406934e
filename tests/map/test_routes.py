import re

import pytest

from tests.map.worlds import HOSTILE, SLOW, pixels_of
from tests.server import wait_until
from tests.support import need_module

httpx = need_module("httpx")


def test_a_near_tile_is_a_png_that_is_confirmed_without_work(server):
    tile = server.client.get("/v1/tiles/16/7/9.png")
    assert tile.headers["content-type"] == "image/png"
    assert pixels_of(tile.content).shape == (256, 256, 4)
    held = {"If-None-Match": tile.headers["etag"]}

    again = server.client.get("/v1/tiles/16/7/9.png", headers=held)

    assert (again.status_code, again.headers["tile-state"]) == (304, "complete")
    for query in ("layer=height", "seed=1", "post=erode"):
        other = server.client.get(f"/v1/tiles/16/7/9.png?{query}", headers=held)
        assert other.status_code == 200 and other.content != tile.content


def test_a_far_tiles_tag_changes_with_the_store(server):
    url = "/v1/tiles/12/50/50.png"
    empty = server.client.get(url)
    held = {"If-None-Match": empty.headers["etag"]}
    assert not pixels_of(empty.content).any()
    assert server.client.get(url, headers=held).status_code == 304

    server.client.get("/v1/chunks/803/807.tgc").raise_for_status()

    wait_until(lambda: server.client.get(url, headers=held).status_code == 200)


def test_hanging_up_drops_a_tiles_work(server):
    def waiting():
        health = server.client.get("/healthz").json()
        return health["busy"] + health["queued"]

    server.client.get("/v1/chunks/0/0.tgc?profile=grid").raise_for_status()
    before = server.metric("tgen_chunks_generated_total")
    # The tile needs 16 chunks. Its first and third keep both workers busy for a while.
    with pytest.raises(httpx.ReadTimeout):
        server.client.get(f"/v1/tiles/15/{SLOW // 2}/1500.png?profile=grid", timeout=0.2)

    wait_until(lambda: waiting() == 0, seconds=240)
    assert server.metric("tgen_chunks_generated_total") - before <= 4


def test_columns_and_markers(server):
    def column(x, y):
        return server.client.get(f"/v1/map/columns/{x}/{y}").json()["column"]

    roof = {"height": 10, "block": "roof", "water_depth": 0, "layers": {}}
    assert column(500 * 32 + 25, 600 * 32 + 3) == roof
    assert column(900_000, 900_000) is None
    assert server.client.get("/v1/map/markers/500/600").json()["markers"] == [
        {"kind": "creature", "name": HOSTILE, "detail": "Wolf, level 7"}
        | {"x": 16024, "y": 19220, "z": 10}
    ]


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/v1/tiles/17/0/0.png", 422),
        ("/v1/tiles/16/0/0.png?layer=heat", 422),
        ("/v1/tiles/16/65536/0.png", 404),
        ("/v1/tiles/0/-1/0.png", 404),
        (f"/v1/tiles/3/{10**30}/0.png", 404),
        ("/v1/tiles/3/0/0.png?post=nothing", 404),
        ("/v1/map/columns/-1/0", 404),
        ("/v1/map/markers/0/65536", 404),
        ("/static/%2e%2e/routes.py", 404),
        ("/static/", 404),
    ],
)
def test_refusals(server, path, status):
    response = server.client.get(path)
    assert response.status_code == status
    assert response.headers["content-type"] == "application/problem+json"


def test_the_sub_path_gains_the_slash_that_relative_urls_need(server):
    response = httpx.get(server.url, follow_redirects=True, trust_env=False)
    assert str(response.url) == server.url + "/"
    assert re.search("<title>.*map", response.text)
