"""The token, held against the app's own routes rather than against what OpenAPI shows of them."""

import asyncio
import hmac
import re

import httpx
import pytest
from tgen_api import ServerSettings, create_app
from tgen_api.routes import dumps, jobs

from tests.api.grid import GRID
from tgen.world import Service


@pytest.fixture(scope="module")
def service():
    with Service(ServerSettings.load(profile=GRID)) as opened:
        yield opened


def status(app, method, path, token):
    async def ask():
        transport = httpx.ASGITransport(app)
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            return await client.request(method, path, headers={"Authorization": f"Bearer {token}"})

    return asyncio.run(ask()).status_code


def test_only_a_comparison_in_constant_time_decides(service, monkeypatch):
    compared = []
    monkeypatch.setattr(hmac, "compare_digest", lambda *pair: compared.append(pair) or False)
    app = create_app(service, ServerSettings.load(token="right"))
    for token in ("right", "wrong in length too"):
        assert status(app, "GET", "/v1/jobs", token) == 401
    assert compared == [(b"right", b"right"), (b"wrong in length too", b"right")]


@pytest.mark.parametrize("token", [None, " ", "right"])
def test_no_route_opens_to_a_blank_token_or_to_head(service, token):
    app = create_app(service, ServerSettings.load(token=token))
    for route in (*jobs.router.routes, *dumps.router.routes):
        for method in route.methods | ({"HEAD"} if "GET" in route.methods else set()):
            path = re.sub(r"{\w+}", "1", route.path)
            for given in ("", "None"):
                assert status(app, method, path, given) == 401, (method, path)
