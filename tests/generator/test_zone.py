"""The zone reader, on memory laid out from the offsets in docs/cube-world-notes.md."""

import struct

import numpy as np
import pytest

from tgen import formats, limits
from tgen.cubeworld.zone import read_zone
from tgen.emulator import BadAddressError, GuestFault, Machine
from tgen.emulator.gather import gather
from tgen.emulator.shim_sets.msvc_strings import read_name_map
from tgen.formats import tgc

HEAP_SIZE = 8 * limits.MIB
COLUMNS, BLOCKS = 0x1000, 0x30_0000
"""Offsets in the one block that fills the heap. The zone is at its start."""
START, SIZE = 0x2000_0008, HEAP_SIZE - 8


@pytest.fixture(scope="module")
def booted():
    """A machine whose heap holds noise, under a sound zone with three blocks a column."""
    with Machine(heap_size=HEAP_SIZE) as machine:
        heap = machine.alloc(SIZE)
        assert heap == START
        machine.write(heap, np.random.default_rng(1).bytes(SIZE))
        machine.write(machine.stack.start, b"on the stack")
        columns = np.zeros((65536, 8), "<u4")
        columns[:, 6], columns[:, 7] = heap + BLOCKS + 16 * np.arange(65536), 3
        machine.write(heap, struct.pack("<168xI28x", heap + COLUMNS))
        machine.write(heap + COLUMNS, columns.tobytes())
        yield machine, machine.snapshot()


@pytest.fixture
def machine(booted, engine):
    machine, snapshot = booted
    machine.restore(snapshot, engine=engine)
    return machine


def read(machine):
    return read_zone(machine, {}, {}, START, 1, 2)


@pytest.mark.parametrize("alignment", [1, 4])
@pytest.mark.parametrize("arrays", [1, 7, 3000])
def test_gathering_equals_reading_one_by_one(machine, alignment, arrays):
    random = np.random.default_rng(arrays)
    counts = random.integers(0, 30, arrays)
    addresses = START + random.integers(0, SIZE - 120, arrays)
    addresses -= addresses % alignment
    # The heap's last word, other regions with holes between them, and a wild but empty array.
    others = [(machine.heap.end - 4, 1), (0, 0), *((r.start + 8, 3) for r in machine.regions)]
    addresses, counts = np.r_[np.c_[addresses, counts], others].T
    expected = b"".join(machine.read(a, 4 * n) for a, n in zip(addresses, counts, strict=True))
    assert gather(machine, addresses, counts).tobytes() == expected


def test_a_zone_takes_a_handful_of_reads(machine, monkeypatch):
    expected = machine.read_array(START + BLOCKS, 16 * 65536).reshape(-1, 4, 4)[:, :3]
    reads, read_array = [], machine.read_array
    monkeypatch.setattr(machine, "read_array", lambda *a: reads.append(a) or read_array(*a))
    assert read(machine).blocks.tobytes() == expected.tobytes()
    assert len(reads) < 10


@pytest.mark.parametrize(
    ("offset", "words", "cause"),
    [
        (168, [0], "no memory at 0x0"),
        (168, [0xFFFF_FFF0], "no memory"),
        (COLUMNS + 24, [0], "no memory at 0x0"),
        (COLUMNS + 24, [0xFFFF_FFFC], "no memory"),
        (COLUMNS + 24, [0x2000_0000 + HEAP_SIZE - 8], "no memory"),
        (COLUMNS + 28, [-1], "claims -1 blocks"),
        (COLUMNS + 28, [2**31 - 1], "the limit is"),
        (COLUMNS + 16, [2**31 - 1], "reaches past z"),
        (COLUMNS + 16, [-(2**31)], "reaches past z"),
        (12, [392, 0], "static objects run from"),
        (12, [0, 391], "static objects run from"),
        (12, [0, 392], "no memory at 0x0"),
        (24, [0x2000_0000, 0x3000_0000], "spawns run from"),
        (24, [START, START + 4], "no memory at 0x0"),
        (48, [0, 328 * (limits.CHUNK_ENTITIES + 1)], "items run from"),
    ],
)
def test_no_pointer_or_count_is_trusted(machine, offset, words, cause):
    machine.write(START + offset, (np.array(words) % 2**32).astype("<u4").tobytes())
    with pytest.raises((GuestFault, BadAddressError), match=cause):
        read(machine)


@pytest.mark.filterwarnings("error")
def test_arbitrary_memory_gives_a_usable_chunk_or_a_refusal(booted):
    machine, snapshot = booted
    heap, random, outcomes = START, np.random.default_rng(2), set()
    for _ in range(60):
        machine.restore(snapshot)
        # Entities made of noise, then a few wild words anywhere that the reader looks.
        spawns = heap + random.integers(0, SIZE - 4336, 4)
        machine.write(heap + 256, spawns.astype("<u4").tobytes())
        noise = heap + BLOCKS + int(random.integers(1 << 20))
        for offset, begin, size in ((12, noise, 392), (24, heap + 256, 4), (48, noise, 328)):
            machine.write(heap + offset, struct.pack("<II", begin, begin + 4 * size))
        for _ in range(random.integers(4)):
            field = COLUMNS + 32 * random.integers(65536) + random.choice([16, 24, 28])
            offset = random.choice([4 * random.integers(68), field])
            word = random.integers(random.choice([100, 1 << 24, 1 << 31]))
            machine.write_u32(heap + offset, word + random.choice([0, heap]))
        try:
            chunk = read(machine)
        except (GuestFault, BadAddressError):
            outcomes.add("refused")
            continue
        if "read" not in outcomes:
            assert formats.encode(chunk, "json")
        assert tgc.decode(tgc.encode(chunk)) == chunk
        outcomes.add("read")
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize(
    ("size", "left_is_itself", "length", "cause"),
    [(2**31, False, 0, "entries"), (5, True, 0, "not a tree"), (1, False, 2**30, "characters")],
)
def test_a_map_of_names_is_not_trusted(machine, size, left_is_itself, length, cause):
    at = START
    head, node = at + 16, at + 64
    machine.write(at, struct.pack("<II8xIII2B", head, size, node, node, node, 1, 1))
    left = node if left_is_itself else head
    machine.write(node, struct.pack("<III4xI16xII", left, head, head, 9, length, 2**31))
    with pytest.raises(GuestFault, match=cause):
        read_name_map(machine, at)
