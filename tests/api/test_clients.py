"""What the writer of a client needs: a spawn point, and an OpenAPI file to generate code from."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.api.checks import problem
from tests.support import need_module, need_program
from tgen import World

PLACES = {"x", "y", "z", "position", "bounds", "center", "rect", "home", "chunks", "radius"}
CLIENT = """
import { ChunksApi, Configuration } from "./generated";

const api = new ChunksApi(new Configuration({ basePath: "URL" }));
async function main() {
  const { chunk } = await api.getSpawnPoint({ profile: "hills" });
  const place = { x: chunk[0], y: chunk[1], profile: "hills" };
  const model: Blob = await api.getChunkFile({ ...place, format: "glb" });
  const heights: number[][] = (await api.getChunk(place)).heights;
  const bytes = Array.from(new Uint8Array(await model.arrayBuffer()));
  console.log(JSON.stringify({ chunk, heights, bytes }));
}
main();
"""


@pytest.fixture(scope="module")
def document(server):
    return server.client.get("/openapi.json").json()


def test_every_answer_that_is_not_text_has_a_binary_schema(document):
    contents = [
        (name, content["schema"])
        for operations in document["paths"].values()
        for operation in operations.values()
        for answer in operation["responses"].values()
        for name, content in answer.get("content", {}).items()
    ]
    binary = {"application/octet-stream", "image/png", "model/gltf-binary"}
    assert binary <= dict(contents).keys()
    assert all(schema["format"] == "binary" for name, schema in contents if name in binary)


def test_a_generated_client_cannot_round_a_seed(document):
    parameters = document["paths"]["/v1/spawn"]["get"]["parameters"]
    (schema,) = [json.dumps(each["schema"]) for each in parameters if each["name"] == "seed"]
    assert '"string"' in schema and '"integer"' not in schema


def test_every_position_states_its_unit(document):
    described = [
        (f"{title}.{name}", field)
        for title, schema in document["components"]["schemas"].items()
        for name, field in schema.get("properties", {}).items()
        if name in PLACES and title != "TileJson"
    ] + [
        (f"{path} {parameter['name']}", parameter)
        for path, operations in document["paths"].items()
        for operation in operations.values()
        for parameter in operation.get("parameters", [])
        if parameter["name"] in ("x", "y")
    ]
    units = ("block", "chunk", "tile")
    silent = [
        name
        for name, field in described
        if not any(unit in field.get("description", "").lower() for unit in units)
    ]
    assert len(described) > 30 and silent == []


def test_the_spawn_point_is_dry_even_where_home_is_under_water(server):
    def chunk(x, y):
        return server.client.get(f"/v1/chunks/{x}/{y}?profile=demo&seed=2").json()

    assert min(map(min, chunk(32803, 32803)["surface"]["water_depth"])) > 0

    spawn = server.client.get("/v1/spawn?profile=demo&seed=2").json()

    found = chunk(*spawn["chunk"])
    (x, i), (y, j) = (divmod(spawn[axis], found["size"]) for axis in "xy")
    assert [x, y] == spawn["chunk"]
    assert (found["heights"][j][i], found["surface"]["water_depth"][j][i]) == (spawn["z"], 0)
    problem(server.client.get("/v1/spawn?profile=nowhere"), 404)


def test_a_spawn_point_post_processes_only_the_chunk_that_it_lies_in(server):
    world = "profile=demo&seed=2&post=erode"

    spawn = server.client.get(f"/v1/spawn?{world}").json()

    found = server.client.get("/v1/chunks/{}/{}?{}".format(*spawn["chunk"], world)).json()
    assert found["heights"][spawn["y"] % 256][spawn["x"] % 256] == spawn["z"]
    with World("demo", 2, store="off") as same:
        assert len(list((server.folder / "store" / same.key("erode")).rglob("*.tgc"))) == 1


@pytest.mark.thorough
def test_a_generated_typescript_client_fetches_a_model(server, tmp_path):
    need_module("openapi_generator_cli")

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    (tmp_path / "openapi.json").write_bytes(server.client.get("/openapi.json").content)
    generate = ["generate", "-g", "typescript-fetch", "-i", "openapi.json", "-o", "generated"]
    run(str(Path(sys.executable).with_name("openapi-generator-cli")), *generate)
    run(need_program("npm"), "install", "--prefix", ".", "--silent", "typescript@5.9.3")
    (tmp_path / "main.ts").write_text(CLIENT.replace("URL", server.url))
    options = ["--strict", "--target", "es2022", "--module", "commonjs"]
    run(need_program("node"), "node_modules/typescript/bin/tsc", *options, "main.ts")

    got = json.loads(run("node", "main.js"))

    url = "/v1/chunks/{}/{}".format(*got["chunk"])
    assert bytes(got["bytes"]) == server.client.get(f"{url}.glb?profile=hills").content
    assert got["heights"] == server.client.get(f"{url}?profile=hills").json()["heights"]
