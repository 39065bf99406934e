import json
import re

import pytest

from tests.api.checks import begin_request, problem
from tgen import limits

JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def operations(server):
    """Each job and debug route as (method, a path that matches it, its OpenAPI entry)."""
    found = [
        (method.upper(), re.sub(r"{\w+}", "1", path), entry)
        for path, methods in server.client.get("/openapi.json").json()["paths"].items()
        for method, entry in methods.items()
        if path.startswith(("/v1/jobs", "/v1/debug"))
    ]
    assert len(found) >= 13
    return found


@pytest.mark.parametrize(
    "header",
    [None, "Bearer", "Bearer wrong", "Bearer {}x", "Bearer {:.5}", "Basic {}", "{}", "Bearer é"],
)
def test_every_job_and_debug_route_refuses_a_missing_or_wrong_token(server, operations, header):
    headers = {"Authorization": header.format(server.token).encode()} if header else {}
    for method, path, _ in operations:
        response = server.client.request(method, path, headers=headers)
        assert "TGEN_TOKEN" in problem(response, 401)["detail"]
        assert response.headers["www-authenticate"] == "Bearer"


def test_openapi_marks_those_routes(operations):
    assert all(entry["security"] and "401" in entry["responses"] for _, _, entry in operations)


def test_the_scheme_may_come_in_any_letter_case(server):
    response = server.client.get("/v1/jobs", headers={"Authorization": f"bearer {server.token}"})
    assert response.status_code == 200


def test_the_token_is_checked_before_the_body_is_read(server):
    problem(server.client.post("/v1/jobs", content="{not json", headers=JSON), 401)
    with begin_request(server, "/v1/jobs", "POST", "Content-Length: 999999999\r\n") as connection:
        assert connection.recv(4096).startswith(b"HTTP/1.1 401 ")


def test_the_token_stays_out_of_the_log_and_counts_only_in_the_header(server):
    server.operator.get("/v1/jobs")
    problem(server.client.get("/v1/jobs", params={"token": server.token}), 401)
    server.client.get(f"/v1/jobs/{server.token}")
    server.client.get("/v1/chunks/1/1", params={"profile": server.token})
    server.client.get("/healthz")
    assert "/v1/jobs/[token]" in server.log
    assert "operator" not in server.log


def test_a_body_that_announces_too_much_is_refused_unread(server):
    headers = f"Authorization: Bearer {server.token}\r\nContent-Length: {10**12}\r\n"
    with begin_request(server, "/v1/jobs", "POST", headers) as connection:
        assert connection.recv(4096).startswith(b"HTTP/1.1 413 ")


@pytest.mark.parametrize(("excess", "status"), [(0, 201), (1, 413)])
def test_a_body_of_unknown_length_is_counted_as_it_comes(server, excess, status):
    body = json.dumps({"chunks": [[1, 1]]}).ljust(limits.REQUEST_BODY_BYTES + excess).encode()
    response = server.operator.post("/v1/jobs", content=iter([body]), headers=JSON)
    assert response.status_code == status
    assert excess == 0 or "4 MiB" in problem(response, 413)["detail"]


@pytest.mark.parametrize(
    ("body", "headers", "status", "words"),
    [
        (b"{not json", JSON, 422, "not JSON"),
        (b"", JSON, 422, "body"),
        (b"[]", JSON, 422, "body"),
        (b"[" * 100_000, JSON, 400, "body"),
        (b"\xff\xfe\xff", JSON, 400, "body"),
        (rb'{"rect": [1, 1, 1, 1], "\ud800": 1}', JSON, 422, ""),
        (b'{"rect": [1, 1, 1, 1]}', {"Content-Type": "text/plain"}, 422, "application/json"),
    ],
    ids=["broken", "empty", "list", "deep", "not text", "half a character", "wrong type"],
)
def test_a_body_that_cannot_be_read_is_a_problem(server, body, headers, status, words):
    response = server.operator.post("/v1/jobs", content=body, headers=headers)
    assert words in problem(response, status)["detail"]
