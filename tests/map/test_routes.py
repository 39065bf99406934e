import math
import re

import numpy as np
import pytest

from tests.map.worlds import HOSTILE, SLOW, hills_height, pixels_of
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
    url = "/v1/tiles/12/50/50.png?show=stored"
    empty = server.client.get(url)
    held = {"If-None-Match": empty.headers["etag"]}
    assert not pixels_of(empty.content).any()
    assert server.client.get(url, headers=held).status_code == 304

    server.client.get("/v1/chunks/803/807.tgc").raise_for_status()

    wait_until(lambda: server.client.get(url, headers=held).status_code == 200)


def test_a_tile_says_what_it_is_made_of(server):
    url = "/v1/tiles/12/2050/2050.png?profile=demo&seed=5"

    def sources(query=""):
        return server.client.get(url + query).headers["tile-source"]

    assert (sources(), sources("&show=stored")) == ("preview", "none")
    server.client.get("/v1/chunks/32803/32803.tgc?profile=demo&seed=5").raise_for_status()

    wait_until(lambda: sources() == "chunks, preview")
    assert (sources("&show=stored"), sources("&show=preview")) == ("chunks", "preview")
    wait_until(
        lambda: server.client.get("/v1/tiles/14/9/9.png").headers["tile-source"] == "samples"
    )


def test_a_preview_tile_is_confirmed_without_work(server):
    url = "/v1/tiles/16/7/9.png?profile=demo&show=preview"
    held = {"If-None-Match": server.client.get(url).headers["etag"]}

    again = server.client.get(url, headers=held)

    assert (again.status_code, again.headers["tile-source"]) == (304, "preview")
    for other in (f"{url}&layer=biome", f"{url}&seed=1", url.replace("tiles", "terrain")):
        assert server.client.get(other, headers=held).status_code == 200


def test_landmarks_and_the_preview_under_the_pointer(server):
    def get(path):
        return server.client.get(f"/v1/map/{path}").raise_for_status().json()

    legend = get("preview?profile=demo")
    assert (legend["kind"], legend["landmark_zoom"]) == ("preview", 10)
    assert [layer["name"] for layer in legend["layers"]] == ["biome", "inland", "water"]
    [village] = get("landmarks/16/32803/32803?profile=demo")["landmarks"]
    far = get("landmarks/10/512/512?profile=demo")["landmarks"]
    assert village["name"] == "village" and village in far
    assert {each["name"] for each in far} == set(legend["landmarks"])

    sea = get(f"columns/{32803 * 256 + 128}/{32805 * 256 + 128}?profile=demo&preview=true")
    assert sea["preview"]["layers"] == {"biome": "seabed", "water": "sea", "inland": 0}
    assert sea["preview"]["ground"] + sea["preview"]["water_depth"] == 1
    assert get("preview")["kind"] == "samples" and get("landmarks/3/0/0") == {"landmarks": []}


def test_a_client_finds_homes_heights_by_the_tilejson_alone(server):
    described = server.client.get("/v1/terrain.json?seed=7").json()
    longitude, latitude, _ = described["center"]
    z = 15
    # The usual formula for a web map's tiles.
    x = (longitude + 180) / 360 * 2**z
    y = (1 - math.asinh(math.tan(math.radians(latitude))) / math.pi) / 2 * 2**z
    [url] = described["tiles"]

    tile = server.client.get(url.format(z=z, x=int(x), y=int(y)))

    red, green, blue, alpha = pixels_of(tile.content).astype(int).transpose(2, 0, 1)
    j, i = np.indices((256, 256)) // 4
    assert np.array_equal(
        red * 256 + green + blue / 256 - 32768, hills_height(3200 + i, 6400 + j, seed=7)
    )
    assert (alpha == 255).all()
    assert (described["encoding"], described["tileSize"]) == ("terrarium", 256)
    assert (described["minzoom"], described["maxzoom"]) == (1, 13)
    west, south, east, north = described["bounds"]
    assert west < longitude < east and south < latitude < north
    assert [32 * (2 * int(each)) + described["origin"][0] for each in (x, y)] == [3200, 6400]


def test_the_colour_tilejson_leads_to_the_maps_own_tiles(server):
    described = server.client.get("/v1/tiles.json?profile=demo&layer=biome").json()
    tile = server.client.get(described["tiles"][0].format(z=0, x=0, y=0))
    assert tile.content == server.client.get("/v1/tiles/0/0/0.png?profile=demo&layer=biome").content
    assert described["minzoom"] == 0 and "encoding" not in described


@pytest.mark.thorough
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
        ("/v1/tiles/3/0/0.png?show=some", 422),
        ("/v1/tiles/3/0/0.png?layer=biome", 422),
        ("/v1/tiles.json?layer=heat", 422),
        ("/v1/terrain/3/0/0.png?layer=colour", 422),
        ("/v1/terrain/0/0/0.png?centred=true", 404),
        ("/v1/map/landmarks/9/0/0?profile=demo", 404),
        ("/v1/map/landmarks/12/-1/0?profile=demo", 404),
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
