"""The JavaScript module that the server serves, against Python's reading of the same bytes."""

import base64
import json
import math
import re
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest

from tests.levels.castle import floor_of
from tests.map.browsing import need_libraries
from tests.support import DATA, ROOT, need_program
from tests.terrain.samples import ROCK, rugged
from tgen.formats import documents, tgc
from tgen.terrain.blocks import is_water
from tgen.terrain.palette import Role

READER = Path(__file__).with_name("read_chunks.mjs")
IN_NODE = """
import { readFileSync } from "node:fs";
const [module, reader, cases] = process.argv.slice(1);
const [{ decode }, { readAll }] = [await import(module), await import(reader)];
for (const [path, levels, stride] of JSON.parse(cases)) {
  try {
    console.log(readAll(decode, readFileSync(path), levels, stride));
  } catch (error) {
    console.log(JSON.stringify(error.message));
  }
}
"""
IN_A_PAGE = """async ([bytes, levels, stride]) => {
  const [{ decode }, { readAll }] = [await import("./v1/tgc.js"), await import("./reader.js")];
  return readAll(decode, Uint8Array.fromBase64(bytes).buffer, levels, stride);
}"""


@pytest.fixture(scope="module")
def cases(server):
    """The bytes of each chunk, the levels to read, and how far apart the columns are."""

    def served(path):
        return server.client.get(f"/v1/chunks/{path}").raise_for_status().content

    found = [
        ((DATA / "chunk-v1.tgc").read_bytes(), (-6, 8), 1),
        ((DATA / "chunk-v2.tgc").read_bytes(), (-4, 5), 1),
        (tgc.encode(rugged(3, 2)), (-12, 16), 1),
        (served("32803/32803.tgc?profile=demo"), (-20, 90), 23),
        (served("-2/3.tgc?profile=voxels"), (-2, 66), 3),
        (served("3/3.tgc?profile=grid"), (0, 2), 1),
    ]
    assert [data[8] for data, *_ in found] == [1, 2, 1, 1, 2, 1]
    return found


def plain(number):
    return number if math.isfinite(number) else None


def column_of(chunk, i, j, levels):
    sea, blocks = chunk.sea_level, []
    for z in range(*levels):
        level = z - int(chunk.bottom[j, i])
        n = chunk.start[j, i] + level
        if level < 0:
            blocks.append(["rock", "ground", *ROCK])
        elif level >= chunk.count[j, i]:
            blocks.append("water" if sea is not None and z <= sea else "air")
        elif is_water(chunk.blocks[n : n + 1, 3], np.array([z]), chunk.type_palette, sea)[0]:
            blocks.append("water")
        else:
            kind, colour = chunk.palette[int(chunk.ids[n])], chunk.blocks[n, :3].tolist()
            role = kind.role.name.lower()
            blocks.append(role if kind.role == Role.AIR else [kind.name, role, *colour])
    layers = [
        plain(value) if layer.categories is None else layer.categories[value].name
        for name, layer in sorted(chunk.layers.items())
        for value in [chunk.layer(name).item(j, i)]
    ]
    value = None if chunk.values is None else plain(chunk.values.item(j, i))
    return {"height": int(chunk.height[j, i]), "blocks": blocks, "layers": layers, "value": value}


def check(read, data, levels, stride):
    chunk = tgc.decode(data)
    steps = range(0, chunk.size, stride)
    assert read["columns"] == [column_of(chunk, i, j, levels) for j in steps for i in steps]

    groups = json.loads(documents.encode_json(chunk))["entities"]
    expected = [(group, fields) for group in groups for fields in groups[group]]
    for entity, (group, fields) in zip(read["entities"], expected, strict=True):
        position = [units / 65536 for units in fields.pop("position")]
        assert (entity["group"], entity["position"]) == (group, position)
        for name, value in fields.items():
            if isinstance(value, int) and abs(value) >= 2**53:
                assert entity["fields"][name] == str(value)
            elif value != "half ? a pair":  # which each side mends in its own way
                assert entity["fields"][name] == value


def save_module(server, folder):
    need_libraries()
    module = folder / "tgc.mjs"
    module.write_bytes(server.client.get("/v1/tgc.js").content)
    return module


def run_in_node(server, folder, cases):
    module = save_module(server, folder)
    listed = []
    for index, (data, *rest) in enumerate(cases):
        (folder / f"{index}.tgc").write_bytes(data)
        listed.append([str(folder / f"{index}.tgc"), *rest])
    command = [need_program("node"), "--input-type=module", "-e", IN_NODE]
    command += [module.as_uri(), READER.as_uri(), json.dumps(listed)]
    lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    return list(map(json.loads, lines))


def test_node_reads_what_python_does(server, cases, tmp_path):
    for read, case in zip(run_in_node(server, tmp_path, cases), cases, strict=True):
        check(read, *case)


def test_the_manuals_example_runs(server, tmp_path):
    example, *_ = re.findall(
        "```js\n(.*?)```", (ROOT / "docs" / "clients.md").read_text("utf-8"), re.S
    )
    save_module(server, tmp_path)
    (tmp_path / "main.mjs").write_text(example.replace("http://127.0.0.1:8000", server.url))
    command = [need_program("node"), tmp_path / "main.mjs"]
    assert subprocess.run(command, capture_output=True, check=True).stdout == b"ground air\n"


def test_node_reads_a_level(server, tmp_path):
    save_module(server, tmp_path)
    script = """
    import { readFileSync } from "node:fs";
    import { decode } from "./tgc.mjs";
    const level = decode(readFileSync(process.argv[1]));
    const { width, tiles, origin, entities } = level;
    console.log(JSON.stringify([width, [...tiles], origin, entities, level.tileAt(0, 0)]));
    """
    command = [need_program("node"), "--input-type=module", "-e", script, DATA / "chunk-v3.tgc"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    (width, tiles, origin, entities, corner), wanted = json.loads(said), floor_of(7, 2)
    assert (np.reshape(tiles, (-1, width)).tolist(), origin) == (
        wanted.tiles.tolist(),
        wanted.origin,
    )
    things = [
        {"position": e["position"], **e["fields"]} for e in entities if e["group"] == "things"
    ]
    assert (things, corner["name"], corner["solid"]) == (wanted.entities["things"], "rock", True)


def test_other_bytes_are_refused_in_words(server, tmp_path):
    good = (DATA / "chunk-v1.tgc").read_bytes()
    rest = b"\x04\x00" + good[10:]
    newer = good[:4] + zlib.crc32(rest).to_bytes(4, "little") + rest
    files = [b"", b'{"detail": "Not Found"}', good[:-1], newer]

    errors = run_in_node(server, tmp_path, [(data, (0, 1), 1) for data in files])

    words = ["not a .tgc", "not a .tgc", "cut short", "version 4"]
    assert all(word in error for word, error in zip(words, errors, strict=True)), errors


@pytest.mark.thorough
def test_chromium_reads_what_python_does(server, cases, visit):
    page = visit(server.url, "zoom=3&preview=0").page
    page.route(
        "**/reader.js", lambda route: route.fulfill(path=READER, content_type="text/javascript")
    )
    for data, *rest in cases:
        read = page.evaluate(IN_A_PAGE, [base64.b64encode(data).decode(), *rest])
        check(json.loads(read), data, *rest)
