"""Nothing in a request is ignored."""

import re

import pytest

from tests.api.checks import problem, wait_for_job
from tests.api.grid import grid_values
from tgen.formats import tgc

PAGES = ["/", "/3d", "/docs", "/openapi.json", "/static/page.css"]


@pytest.fixture(scope="module")
def operations(server):
    """Each as (method, a path that matches it, the names in its query)."""
    described = [
        (
            method,
            re.sub(r"{\w+}", "1", path.replace("{format}", "tgc")),
            [each["name"] for each in entry.get("parameters", []) if each["in"] == "query"],
        )
        for path, methods in server.client.get("/openapi.json").json()["paths"].items()
        for method, entry in methods.items()
    ]
    assert len(described) > 30
    return described + [("get", page, []) for page in PAGES]


def test_every_route_refuses_an_unknown_parameter(server, operations):
    for method, path, _ in operations:
        response = server.operator.request(method, f"{path}?pots=mountains")
        assert "'pots'" in problem(response, 422)["detail"], path


def test_every_route_refuses_each_of_its_parameters_twice(server, operations):
    for method, path, names in operations:
        for name in names:
            response = server.operator.request(method, f"{path}?{name}=1&{name}=2")
            assert f"'{name}' is given twice" in problem(response, 422)["detail"], path


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("/v1/chunks/1/1.png?pots=erode", "Did you mean 'post'?"),
        ("/v1/chunks/1/1.png?Seed=1", "Did you mean 'seed'?"),
        ("/v1/chunks/1/1.tgc?option.a=1&option.a=2", "twice"),
        ("/v1/chunks/1/1.tgc?seed=1&%73eed=2", "twice"),
        ("/v1/chunks/1/1.tgc?erode", "'erode'"),
        ("/v1/chunks/1/1.glb?layer=ground", "Only .png and .r16"),
        ("/v1/chunks/1/1?layer=ground", "'layer'"),
        ("/healthz?option.a=1", "'option.a'"),
    ],
)
def test_a_refusal_names_the_cause(server, target, words):
    assert words in problem(server.client.get(target), 422)["detail"]


@pytest.mark.parametrize("path", [*PAGES, "/v1/chunks/1/1.tgc", "/v1/tiles/16/1/1.png"])
def test_the_cache_buster_changes_nothing(server, path):
    busted = server.client.get(f"{path}?_=1700000000").raise_for_status()
    assert busted.content == server.client.get(path).content


@pytest.mark.parametrize(
    ("text", "seed"),
    [("0x68ff", 26879), ("0X68FF", 26879), ("-0x1", -1), ("+7", 7), ("007", 7), (" 1_000", 1000)],
)
def test_a_seed_is_read_as_on_the_command_line(server, text, seed):
    answer = server.client.get("/v1/chunks/3/4.tgc", params={"seed": text}).raise_for_status()
    assert tgc.decode(answer.content).values.tolist() == grid_values(3, 4, seed)
    job = server.operator.post("/v1/jobs", json={"seed": text, "chunks": [[3, 4]]}).json()
    assert wait_for_job(server, job, "done")["seed"] == seed % 2**32


def test_a_key_that_a_body_repeats_is_refused(server):
    body = '{"chunks": [[1, 1]], "post": "mountains", "post": "erode"}'
    headers = {"Content-Type": "application/json"}
    response = server.operator.post("/v1/jobs", content=body, headers=headers)
    assert "'post' is given twice" in problem(response, 422)["detail"]
