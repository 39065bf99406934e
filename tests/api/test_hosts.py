"""Only the Host header names other hosts here. Every request goes to our own server."""

import asyncio
import socket

import httpx
import pytest
from tgen_api import ServerSettings, create_app

from tests.api.checks import problem
from tests.api.grid import GRID
from tgen.world import Service


@pytest.mark.parametrize("target", ["/", "/v1/chunks/1/1.tgc", "/v1/chunks/1/1", "/metrics", "/no"])
@pytest.mark.parametrize(
    "host",
    ["evil.example", "localhost.evil.example:80", "127.0.0.1.evil.example", "[", "192.0.2.1"],
)
def test_another_name_is_refused_and_told_the_setting(server, target, host):
    detail = problem(server.operator.get(target, headers={"Host": host}), 421)["detail"]
    assert "TGEN_ALLOWED_HOSTS" in detail


@pytest.mark.parametrize(
    "host", ["localhost", "LOCALHOST.:1234", "map.localhost", "127.0.0.1:9", "[::1]:8000"]
)
def test_a_loopback_name_is_taken_with_any_port(server, host):
    assert server.client.get("/healthz", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize(
    ("settings", "taken", "refused"),
    [
        ({"host": "0.0.0.0"}, ["192.0.2.1:8000", "localhost", socket.gethostname()], ["a.test"]),
        ({"host": "::"}, ["[2001:db8::1]"], ["a.test"]),
        ({"allowed_hosts": "a.test,*.b.test"}, ["A.test:443", "c.b.test"], ["aa.test", "b.test"]),
        ({"allowed_hosts": "*"}, ["a.test"], []),
    ],
)
def test_the_settings_decide_the_names(settings, taken, refused):
    async def status(host):
        transport = httpx.ASGITransport(app)  # No socket is opened.
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            return (await client.get("/metrics", headers={"Host": host})).status_code

    given = ServerSettings.load(profile=GRID, store="off", **settings)
    with Service(given) as service:
        app = create_app(service, given)
        statuses = [asyncio.run(status(host)) for host in taken + refused]
    assert statuses == [200] * len(taken) + [421] * len(refused)
