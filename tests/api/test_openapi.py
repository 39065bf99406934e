import subprocess
import sys

import pytest

from tests.api.grid import GRID
from tests.server import serve
from tests.support import need_module

CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
    "ignored_auth",
)


def test_every_route_that_is_promised_is_described(server):
    paths = server.client.get("/openapi.json").json()["paths"]
    described = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    assert described >= {
        "GET /healthz",
        "GET /metrics",
        "GET /v1/profiles",
        "GET /v1/chunks/{x}/{y}",
        "GET /v1/chunks/{x}/{y}.{format}",
        "GET /v1/tiles/{z}/{x}/{y}.png",
        "GET /v1/jobs",
        "POST /v1/jobs",
        "GET /v1/jobs/{id}",
        "POST /v1/jobs/{id}/pause",
        "POST /v1/jobs/{id}/resume",
        "POST /v1/jobs/{id}/cancel",
        "GET /v1/debug/dumps",
        "POST /v1/debug/dumps",
        "GET /v1/debug/dumps/{id}",
        "DELETE /v1/debug/dumps/{id}",
        "GET /v1/debug/dumps/{id}/heap",
        "GET /v1/debug/dumps/{id}/memory",
        "GET /v1/debug/dumps/{id}/disassembly",
    }


def test_the_demos_entities_are_as_the_schema_says(server):
    validator = need_module("jsonschema_rs")
    components = server.client.get("/openapi.json").json()["components"]
    chunk = server.client.get("/v1/chunks/32803/32803?profile=demo").json()
    assert chunk["entities"]["spawns"]
    assert set(chunk) <= set(components["schemas"]["ChunkDocument"]["properties"])
    validator.validate(
        {"$ref": "#/components/schemas/ChunkDocument", "components": components}, chunk
    )


@pytest.mark.thorough
def test_schemathesis_finds_no_server_error_and_no_undocumented_answer(tmp_path):
    need_module("schemathesis")
    # A world that ends before the chunks that fault on purpose, and that ignores the seed.
    # It is a strip, or each place that is asked of `rivers` would take 16,384 of its tiny chunks.
    profile = GRID.read_text().replace('"grid.dll"', repr(GRID.with_name("grid.dll").as_posix()))
    profile = profile.replace('["seed"]', "[1]") + "\n[world]\nbounds = [0, 32800, 40000, 32815]\n"
    (tmp_path / "sound.toml").write_text(profile)
    brief = {"TGEN_SAMPLE_SECONDS": "1"}
    with serve(tmp_path, "--profile", tmp_path / "sound.toml", "--workers", 1, env=brief) as server:
        command = [
            *(sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"),
            *("--header", f"Authorization: Bearer {server.token}", "--checks", ",".join(CHECKS)),
            *("--phases", "examples,coverage,fuzzing", "--max-examples", "10", "--seed", "1"),
            *("--suppress-health-check", "all", "--request-timeout", "120", "--no-color"),
        ]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout + run.stderr
        assert server.metric("tgen_http_requests_total") > 300
    assert "Traceback" not in server.log
