import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.api.checks import problem
from tests.api.grid import GRID, NULL_WRITE, grid_values
from tests.support import need_module
from tgen import limits

DUMPS = "/v1/debug/dumps"
GRID_BYTES = 16 * 16 * 4


def create(server, **body):
    response = server.operator.post(DUMPS, json=body)
    assert response.status_code == 201, response.text
    assert response.headers["location"] == f"{DUMPS}/{response.json()['id']}"
    return response.json()


def memory(server, dump, address, size):
    params = {"address": address, "size": size}
    return server.operator.get(f"{DUMPS}/{dump['id']}/memory", params=params)


def as_grid(data):
    return np.frombuffer(data, "<i4").reshape(16, 16).tolist()


@pytest.fixture(scope="module")
def dump(server):
    return create(server, x=31, y=47, seed=99, raw_heap=True)


def test_a_dump_taken_while_other_requests_run_holds_its_own_chunk(server):
    dumped, started = threading.Event(), threading.Barrier(5)

    def keep_asking(y):
        started.wait()
        x = 0
        while not dumped.is_set():
            x += 1
            assert server.client.get(f"/v1/chunks/{x}/{y}").json()["values"] == grid_values(x, y)
        return x

    with ThreadPoolExecutor(4) as clients:
        others = clients.map(keep_asking, range(3000, 3004))
        started.wait()
        try:
            dumps = [create(server, x=x, y=5) for x in (11, 12, 13)]
        finally:
            dumped.set()
        assert sum(others) > 0
    for dump in dumps:
        data = memory(server, dump, dump["chunk_address"], GRID_BYTES).content
        assert as_grid(data) == grid_values(dump["x"], 5)


def test_the_download_is_a_minidump_with_the_chunk_and_the_manager(server, dump):
    response = server.operator.get(f"{DUMPS}/{dump['id']}")
    assert response.headers["cache-control"] == "no-store"
    minidump = need_module("minidump.minidumpfile").MinidumpFile.parse_bytes(response.content)
    reader = minidump.get_reader()
    assert as_grid(reader.read(dump["chunk_address"], GRID_BYTES)) == grid_values(31, 47, 99)
    assert reader.read(dump["manager_address"], 4) == (99).to_bytes(4, "little")


def test_the_raw_heap_starts_at_the_address_that_the_dump_reports(server, dump):
    heap = server.operator.get(f"{DUMPS}/{dump['id']}/heap").content
    offset = dump["chunk_address"] - dump["heap_address"]
    assert as_grid(heap[offset : offset + GRID_BYTES]) == grid_values(31, 47, 99)


def test_an_address_may_be_hexadecimal(server, dump):
    assert memory(server, dump, hex(dump["manager_address"]), "0x4").content == b"c\0\0\0"


@pytest.mark.parametrize(
    ("address", "size"),
    [(0, 4), (-1, 4), (2**32, 4), ("0xzz", 4), (None, -1), (None, limits.MEMORY_RANGE_BYTES + 1)],
)
def test_a_range_that_the_dump_cannot_give_is_refused(server, dump, address, size):
    address = dump["heap_address"] if address is None else address
    problem(memory(server, dump, address, size), 422)


def test_after_a_fault_the_disassembly_starts_at_the_faulting_write(server):
    dump = create(server, x=NULL_WRITE, y=0)
    assert "null" in dump["fault"].lower()
    listing = server.operator.get(f"{DUMPS}/{dump['id']}/disassembly?count=3").json()
    first, second, _ = listing["instructions"]
    assert first["text"].startswith("mov dword ptr [")
    code = memory(server, dump, first["address"], second["address"] - first["address"]).content
    assert code.hex() == first["code"]


def test_a_dump_is_listed_until_it_is_deleted_with_its_files(server):
    files = set((server.folder / "dumps").rglob("*"))
    dump = create(server, x=1, y=1)
    assert dump in server.operator.get(DUMPS).json()["dumps"]
    assert "raw" in server.operator.get(f"{DUMPS}/{dump['id']}/heap").json()["detail"]

    assert server.operator.delete(f"{DUMPS}/{dump['id']}").status_code == 204
    assert dump not in server.operator.get(DUMPS).json()["dumps"]
    assert not any(dump["id"] in str(file) for file in files | set(server.folder.rglob("*")))
    problem(server.operator.get(f"{DUMPS}/{dump['id']}"), 404)


@pytest.mark.parametrize("name", ["beside", "..%2Fbeside", "..%5Cbeside", "%2E%2E", "%00"])
def test_an_id_cannot_name_a_file(server, name):
    bait = [server.folder / f"beside.{extension}" for extension in ("dmp", "json")]
    for file in bait:
        file.write_text("{}")
    problem(server.operator.get(f"{DUMPS}/{name}"), 404)
    problem(server.operator.delete(f"{DUMPS}/{name}"), 404)
    assert all(file.exists() for file in bait)


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"x": -1, "y": 0}, 404),
        ({"x": 0, "y": 2**31}, 404),
        ({"x": 0, "y": 0, "profile": str(GRID)}, 404),
        ({"x": 0, "y": 0, "path": "mine.dmp"}, 422),
        ({"x": 0}, 422),
    ],
)
def test_a_bad_request_makes_no_dump(server, body, status):
    before = server.operator.get(DUMPS).json()
    problem(server.operator.post(DUMPS, json=body), status)
    assert server.operator.get(DUMPS).json() == before
