"""A sub-path behind a real nginx, and pages of other sites."""

import re
import subprocess

import httpx
import pytest

from tests.api.checks import free_port, problem
from tests.api.grid import GRID, NULL_WRITE, grid_values
from tests.server import serve, wait_until
from tests.support import need_program

SITE = "https://site.test"
NGINX = """
daemon off; master_process off; pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen 127.0.0.1:{port};
        location /terrain/ {{ proxy_pass {upstream}; proxy_set_header Host $http_host; }}
    }}
}}
"""


@pytest.fixture(scope="module")
def behind(tmp_path_factory):
    options = ("--profile", GRID, "--workers", 1, "--root-path", "terrain/", "--cors-origins", SITE)
    options += ("--allowed-hosts", "maps.test")
    with serve(tmp_path_factory.mktemp("behind"), *options) as server:
        yield server


@pytest.fixture(scope="module", params=["/", ""], ids=["prefix removed", "prefix kept"])
def proxy(request, behind, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("nginx"), free_port()
    upstream = behind.url.removesuffix("/terrain") + request.param
    (folder / "nginx.conf").write_text(NGINX.format(port=port, upstream=upstream))
    command = [need_program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    options = {"headers": behind.operator.headers, "timeout": 120, "trust_env": False}
    with (
        subprocess.Popen(command) as nginx,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", **options) as client,
    ):
        try:
            wait_until((folder / "nginx.pid").exists)
            yield client
        finally:
            nginx.terminate()


def test_chunks_come_through(proxy):
    assert proxy.get("/terrain/v1/chunks/8/9").json()["values"] == grid_values(8, 9)


def test_the_proxys_public_name_is_taken_and_no_other(proxy):
    tiles = proxy.get("/terrain/v1/tiles.json", headers={"Host": "maps.test"}).json()["tiles"]
    assert tiles[0].startswith("http://maps.test/terrain/")
    problem(proxy.get("/terrain/v1/tiles.json", headers={"Host": "other.test"}), 421)


def test_the_docs_find_their_schema_and_it_names_the_sub_path(proxy):
    (address,) = re.findall(r'url: "([^"]+)"', proxy.get("/terrain/docs").text)
    assert proxy.get(address).json()["servers"] == [{"url": "/terrain"}]


def test_the_map_finds_its_files(proxy):
    page = proxy.get("/terrain/")
    addresses = re.findall(r'(?:href|src)="([^":#]*static/[^"]+)"', page.text)
    assert addresses
    assert {proxy.get(page.url.join(address)).status_code for address in addresses} == {200}


def test_a_new_jobs_location_and_a_redirect_stay_under_the_sub_path(proxy):
    created = proxy.post("/terrain/v1/jobs", json={"chunks": [[1, 1]]})
    assert proxy.get(created.headers["location"]).json()["id"] == created.json()["id"]
    assert proxy.get("/terrain/v1/profiles/", follow_redirects=True).json()["profiles"]


def test_the_token_is_needed_under_the_sub_path_too(proxy):
    problem(proxy.get("/terrain/v1/jobs", headers={"Authorization": "Bearer wrong"}), 401)


@pytest.mark.parametrize("target", ["/v1/chunks/1/1", "/v1/jobs", f"/v1/chunks/{NULL_WRITE}/1"])
def test_a_listed_site_may_read_answers_and_errors(behind, target):
    headers = behind.client.get(target, headers={"Origin": SITE}).headers
    assert headers["access-control-allow-origin"] == SITE
    assert "Retry-After" in headers["access-control-expose-headers"]


def test_a_shared_cache_keeps_the_sites_answers_apart(behind):
    for origin in ({}, {"Origin": SITE}, {"Origin": "https://other.test"}):
        assert "Origin" in behind.client.get("/v1/chunks/1/1.png", headers=origin).headers["vary"]


@pytest.mark.parametrize(("origin", "allowed"), [(SITE, SITE), ("https://other.test", None)])
def test_a_preflight_needs_no_token_and_passes_for_listed_sites_alone(behind, origin, allowed):
    asking = {
        "Origin": origin,
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization, content-type",
    }
    response = behind.client.options("/v1/jobs", headers=asking)
    assert response.headers.get("access-control-allow-origin") == allowed
    assert response.is_success is (allowed is not None)
