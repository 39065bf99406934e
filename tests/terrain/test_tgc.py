import contextlib
import dataclasses
import itertools
import random
import struct
import time
import tracemalloc
import zlib

import numpy as np
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests.support import DATA
from tests.terrain.samples import furnished, rugged
from tgen import formats
from tgen.cubeworld.entities import Item, Spawn, StaticObject
from tgen.errors import InputError
from tgen.formats import tgc
from tgen.terrain import Chunk

HEADER = struct.Struct("<4sIHHqqIII5I")
int64 = st.integers(-(2**63), 2**63 - 1)
names = st.text(st.characters(exclude_categories=()), max_size=6)


def entities(kind, **fields):
    fields["details"] = st.just({})
    for field in dataclasses.fields(kind):
        fields.setdefault(field.name, st.floats() if field.type is float else int64)
    fields["position"] = st.tuples(int64, int64, int64)
    return st.lists(st.builds(kind, **fields), max_size=2).map(tuple)


@st.composite
def chunks(draw):
    shape = (draw(st.integers(1, 5)),) * 2
    count = draw(arrays(np.int32, shape, elements=st.integers(0, 4)))
    value_types = st.sampled_from(["u1", "i2", "u2", "i4", "f4", "f8"])
    return Chunk(
        x=draw(int64),
        y=draw(int64),
        bottom=draw(arrays(np.int32, shape, elements=st.integers(-(2**20), 2**20))),
        count=count,
        blocks=draw(arrays(np.uint8, (int(count.sum()), 4))),
        values=draw(st.none() | arrays(value_types, shape)),
        static_objects=draw(
            entities(
                StaticObject,
                size=st.tuples(*[st.floats()] * 3),
                closed=st.booleans(),
                type_name=st.none() | names,
            )
        ),
        spawns=draw(entities(Spawn, name=names, type_name=st.none() | names)),
        items=draw(entities(Item, type_name=st.none())),
    )


def sealed(data):
    """With its checksum made right again, so that the damage reaches the decoder."""
    return bytes(data[:4]) + struct.pack("<I", zlib.crc32(data[8:])) + bytes(data[8:])


def take_apart(data):
    fields = HEADER.unpack_from(data)
    ends = np.cumsum([HEADER.size, *fields[9:]])
    frames = [data[start:end] for start, end in itertools.pairwise(ends)]
    return list(fields[:9]), [zstandard.decompress(frame) for frame in frames]


def put_together(fields, sections):
    frames = [zstandard.compress(bytes(section)) for section in sections]
    return sealed(HEADER.pack(*fields, *map(len, frames)) + b"".join(frames))


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(chunks())
def test_any_chunk_comes_back_the_same(chunk):
    data = tgc.encode(chunk)
    assert tgc.check(data) == (chunk.x, chunk.y)
    assert tgc.decode(data) == chunk
    assert tgc.encode(tgc.decode(data)) == data


def test_the_order_of_arrays_in_memory_changes_nothing():
    chunk = furnished()
    names = ("bottom", "count", "blocks", "values")
    turned = {name: np.asfortranarray(getattr(chunk, name)) for name in names}
    for extension in ("tgc", "npz", "json", "png", "glb"):
        expected = formats.encode(chunk, extension)
        assert formats.encode(dataclasses.replace(chunk, **turned), extension) == expected


def test_a_version_1_file_stays_readable():
    assert formats.load(DATA / "chunk-v1.tgc") == furnished()


def test_the_bytes_follow_the_specification():
    fields, (steps, count, blocks, values, things) = take_apart(tgc.encode(furnished()))
    assert (fields[0], *fields[2:8]) == (b"\x89TGC", 1, 5, 65535, -2, 2, 5)

    def numbers(section, code):
        return struct.unpack(f"<4{code}", b"".join(section[i::4] for i in range(4)))

    assert numbers(steps, "i") == (-3, 8, -5, 70000)
    assert numbers(count, "i") == (1, 0, 3, 1)
    assert numbers(values, "f")[0] == 1.5
    assert blocks[:8] == bytes([1, 2, 3, 9, 9, 8, 7, 4])
    assert struct.unpack_from("<3I2q", things) == (1, 1, 1, 3, 550346850304)


def test_every_changed_or_missing_byte_is_noticed():
    data = tgc.encode(furnished())
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1 :]):
            with pytest.raises(tgc.DamagedChunkError):
                tgc.check(damaged)
    with pytest.raises(tgc.DamagedChunkError):
        tgc.decode(data + b"\0")


def test_a_later_version_asks_for_an_upgrade():
    with pytest.raises(tgc.DamagedChunkError, match=r"version 4.*Upgrade"):
        tgc.decode(sealed(b"\x89TGC....\x04\x00"))


@pytest.mark.parametrize(
    ("field", "value"), [(6, 2**32 - 1), (6, 2049), (7, 2**25 + 1), (8, 2**32 - 1)]
)
def test_a_header_past_a_limit_is_refused(field, value):
    fields, sections = take_apart(tgc.encode(furnished()))
    fields[field] = value
    with pytest.raises(tgc.DamagedChunkError, match="limit"):
        tgc.decode(put_together(fields, sections))


def test_a_section_larger_than_announced_is_never_unpacked():
    fields, sections = take_apart(tgc.encode(furnished()))
    sections[2] = bytes(50_000_000)
    bomb = put_together(fields, sections)
    tracemalloc.start()
    try:
        with pytest.raises(tgc.DamagedChunkError, match="size differs"):
            tgc.decode(bomb)
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


def test_fuzzed_files_give_a_usable_chunk_or_our_error():
    chance, deadline = random.Random(1), time.monotonic() + 2
    originals = [tgc.encode(furnished()), tgc.encode(rugged(1, 2))]

    def mutate(data):
        data, at = bytearray(data), chance.randrange(len(data) + 1)
        data[at : at + chance.choice([1, 1, 1, 0, 4])] = chance.choice(
            [b"\xff", b"\0", b"\x80", b"\xff" * 4, b"", chance.randbytes(1)]
        )
        return data

    read = 0
    for turn in range(5000):
        original = chance.choice(originals)
        if turn % 2:
            data = sealed(mutate(original))
        else:
            fields, sections = take_apart(original)
            section = chance.choice([0, 1, 2, 3, 4, 4, 4])
            sections[section] = mutate(sections[section])
            data = put_together([*fields[:8], len(sections[4])], sections)
        with contextlib.suppress(tgc.DamagedChunkError):
            chunk = tgc.decode(data)
            assert chunk.count.sum() == len(chunk.blocks)
            assert formats.encode(chunk, "json")
            read += 1
        if turn > 500 and time.monotonic() > deadline:
            break
    assert 0.05 * turn < read < 0.95 * turn


def test_loading_names_the_file_and_the_remedy(tmp_path):
    (tmp_path / "page.tgc").write_text("<html>Not found</html>")
    with pytest.raises(tgc.DamagedChunkError, match=r"page\.tgc.*fetch it again"):
        formats.load(tmp_path / "page.tgc")
    with pytest.raises(InputError, match=r"only \.tgc"):
        formats.load(tmp_path / "chunk.npz")
