"""Past each main limit, a process with little memory and time refuses clearly."""

import json
import re
import select
import socket
import struct
import subprocess
import sys
import zlib
from contextlib import suppress
from http.client import HTTPResponse

import pytest

from tests import pe_files
from tests.api.checks import begin_request, problem
from tests.server import TOKEN, environment, running
from tests.support import GUESTS, TGEN

GIB = 1 << 30
GRID = GUESTS / "grid" / "grid.toml"


# Every input below would need far more memory or time than this, if it were not refused.
CAP = f"""
import os, resource, sys
resource.setrlimit(resource.RLIMIT_AS, ({3 * GIB // 2},) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
os.execv(sys.argv[1], sys.argv[1:])
"""
# Otherwise libraries set address space aside for every core.
FEW_THREADS = {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2", "TGEN_WORKERS": "1"}


def capped(*command):
    if sys.platform != "linux":
        pytest.skip("only Linux enforces RLIMIT_AS")
    return [sys.executable, "-c", CAP, *map(str, command)]


@pytest.fixture
def refusal(tmp_path, monkeypatch):
    """Run a command under the cap, in the test's folder, and give its complaint."""
    monkeypatch.chdir(tmp_path)

    def run(*command):
        variables = environment(tmp_path) | FEW_THREADS
        result = subprocess.run(capped(*command), capture_output=True, text=True, env=variables)
        assert result.returncode == 1, result.stderr
        assert not re.search("Traceback|bug in tgen|out of memory|allocate memory", result.stderr)
        assert not (tmp_path / "out.png").exists()
        return result.stderr

    return run


def huge_file(path, start=b""):
    with open(path, "wb") as file:
        file.write(start)
        file.truncate(8 * GIB)
    return path


def grid_profile(*changes):
    text = GRID.read_text().replace('"grid.dll"', repr(str(GRID.with_name("grid.dll"))))
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    with open("world.toml", "w") as file:
        file.write(text)
    return "world.toml"


CHUNK = [*TGEN, "chunk", 0, 0, "-o", "out.png"]
ENDLESS_COLUMN = """
[[generate]]
value = "alloc(200)"
save = "zone"
[[generate]]
write = "zone + 168"
value = "alloc(32 << 16)"
[[generate]]
write = "u32[zone + 168] + 28"
value = 0x7FFFFFFF
[layout]
kind = "cubeworld-zone"
at = "zone"
"""
GRID_LAYOUT = '[layout]\nkind = "grid"\nat = "chunk"\nsize = 16\ntype = "i32"'


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("change", "words"),
    [
        (("heap_mib = 4", "heap_mib = 4000"), "memory.heap_mib.*1024"),
        (('["manager"', '["alloc(2000 << 20)"'), "Heap exhausted.*heap_mib"),
        (("size = 16", "size = 60000"), "layout.size.*2048"),
        ((GRID_LAYOUT, ENDLESS_COLUMN), "2,147,483,647 blocks.*33,554,432"),
        (('"x"', f'"{"(" * 400_000}x{")" * 400_000}"'), "more than 64 levels deep"),
        (('"x"', '"1 << (1 << 100)"'), "0 to 128 bits"),
        (
            ("[memory]", "[stubs]\n" + "".join(f"s{n}={{}}\n" for n in range(20_000)) + "[memory]"),
            "stubs.*1024",
        ),
    ],
    ids=["heap", "full heap", "side", "blocks", "depth", "magnitude", "stubs"],
)
def test_a_profile_that_asks_for_too_much(refusal, change, words):
    assert re.search(words, refusal(*CHUNK, "--profile", grid_profile(change)))


def test_a_huge_profile(refusal):
    assert "1,048,576 bytes" in refusal(*CHUNK, "--profile", huge_file("world.toml"))


def test_a_huge_binary(refusal):
    binary = huge_file("huge.dll", b"MZ")
    profile = grid_profile((str(GRID.with_name("grid.dll")), binary))
    assert "256 MiB" in refusal(*CHUNK, "--profile", profile)
    assert "256 MiB" in refusal(*TGEN, "inspect", binary)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: pe_files.library(b"1", image_size=3 * GIB), "limit is 512 MiB"),
        (lambda: pe_files.with_imports(10_000, libraries=10_000), "limit of 16,384 imports"),
    ],
    ids=["image", "imports"],
)
def test_a_small_binary_that_claims_too_much(refusal, tmp_path, make, words):
    (tmp_path / "small.dll").write_bytes(make())
    assert words in refusal(*TGEN, "inspect", "small.dll")


def test_a_huge_model(refusal):
    model = huge_file("huge.onnx")
    assert "512 MiB" in refusal(*CHUNK, "--profile", GRID, "--model", model, "--post", "huge")


LOAD = """
import sys, tgen.errors, tgen.formats
try: tgen.formats.load(sys.argv[1])
except tgen.errors.InputError as error: sys.exit(str(error))
"""


def test_a_tgc_that_is_huge_or_would_become_so(refusal, tmp_path):
    checked = struct.pack("<HHqqIII5I", 1, 0, 0, 0, 256, 2**32 - 1, 0, *[0] * 5)
    (tmp_path / "small.tgc").write_bytes(
        b"\x89TGC" + struct.pack("<I", zlib.crc32(checked)) + checked
    )
    assert "limit of 268,435,456 bytes" in refusal(sys.executable, "-c", LOAD, "small.tgc")
    assert "limit of 260 MiB" in refusal(sys.executable, "-c", LOAD, huge_file("huge.tgc"))


WORLD = ["--rect", "0,0,65535,65535"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["pregen", *WORLD], "a job may have 100,000,000"),
        (["pregen", "--list", "huge.csv"], "limit of 128 MiB"),
        (["export", *WORLD, "-o", "out.png"], "limit is 65,536"),
    ],
    ids=["job", "list", "export"],
)
def test_an_area_that_is_too_large(refusal, arguments, words):
    huge_file("huge.csv", b"1,2\n" * 10)
    assert words in refusal(*TGEN, *arguments, "--profile", GRID)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("capped")
    settings = {"TGEN_TOKEN": TOKEN, "TGEN_BOOTED_SEEDS": "2", "TGEN_DUMP_QUOTA": "3MiB"}
    command = capped(*TGEN, "serve", "--port", 0, "--profile", GRID)
    with running(command, folder, environment(folder) | FEW_THREADS | settings) as started:
        yield started
        assert started.client.get("/v1/chunks/1/1").status_code == 200
        assert started.metric("tgen_workers_replaced_total") == 0
    assert "Traceback" not in started.log


def flood(connection, piece):
    """Send without end until the server answers, and give the answer's start."""
    with connection, suppress(ConnectionError):
        for _ in range(2 * GIB // len(piece)):
            if select.select([connection], [], [], 0)[0]:
                break
            connection.sendall(piece)
        return connection.recv(12)
    return b""


def test_an_endless_body(server):
    headers = f"Authorization: Bearer {TOKEN}\r\nTransfer-Encoding: chunked\r\n"
    connection = begin_request(server, "/v1/jobs", "POST", headers)
    assert flood(connection, b"10000\r\n" + b" " * 0x10000 + b"\r\n") == b"HTTP/1.1 413"


def test_a_request_that_is_not_http_is_refused_like_any_other(server):
    address = "127.0.0.1", server.client.base_url.port
    with socket.create_connection(address, timeout=60) as connection:
        connection.sendall(b"GET /a b c\r\n\r\n")
        answer = HTTPResponse(connection)
        answer.begin()
        assert (answer.status, answer.headers["Content-Type"]) == (400, "application/problem+json")
        assert "65,536 bytes" in json.load(answer)["detail"]


def test_an_endless_header(server):
    connection = socket.create_connection(("127.0.0.1", server.client.base_url.port), timeout=60)
    connection.sendall(b"GET / HTTP/1.1\r\nLong: ")
    # The server closes with bytes unread, so a reset may overtake its answer.
    assert flood(connection, b"a" * 4096) in (b"HTTP/1.1 400", b"")
    assert server.client.get("/healthz").is_success and "MemoryError" not in server.log


def test_a_full_body_of_mistakes_gets_a_short_answer(server):
    response = server.operator.post("/v1/jobs", json={f"{n:x}": 0 for n in range(350_000)})
    assert len(problem(response, 422)["detail"]) < 2000


def test_a_job_for_the_whole_world(server):
    body = {"center": [32768, 32768], "radius": 1 << 20, "shape": "circle"}
    assert "100,000,000" in problem(server.operator.post("/v1/jobs", json=body), 422)["detail"]


def test_more_seeds_than_the_cap_could_keep_booted(server):
    for seed in range(10):
        assert server.client.get("/v1/chunks/0/0", params={"seed": seed}).status_code == 200


def test_dumps_and_their_ranges(server):
    def dump():
        return server.operator.post("/v1/debug/dumps", json={"x": 0, "y": 0})

    address = dump().headers["location"]
    for query, words in [
        (f"memory?address=0&size={4 * GIB - 1}", "16,777,216"),
        (f"disassembly?count={10**12}", "10,000"),
    ]:
        assert words in problem(server.operator.get(f"{address}/{query}"), 422)["detail"]
    refused = next(answer for answer in (dump() for _ in range(40)) if answer.is_error)
    assert "TGEN_DUMP_QUOTA" in problem(refused, 507)["detail"]
    assert sum(file.stat().st_size for file in (server.folder / "dumps").rglob("*")) <= 3 << 20


def test_a_huge_file_in_the_store_is_made_again(server):
    sound = server.client.get("/v1/chunks/77/78.tgc").content
    (file,) = (server.folder / "store").rglob("77_78.tgc")
    huge_file(file, sound)
    assert server.client.get("/v1/chunks/77/78.tgc").content == sound
