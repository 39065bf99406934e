import dataclasses
import itertools
import json
import math
import random
import struct

import numpy as np
import pytest
import zstandard

from tests.support import DATA
from tests.terrain.samples import boxed, furnished
from tests.terrain.test_tgc import sealed
from tgen import formats
from tgen.formats import tgc
from tgen.terrain import Entity, Layer

HEADER = struct.Struct("<4sIHHqqII")


def take_apart(data):
    fields = HEADER.unpack_from(data)
    numbers = struct.unpack_from(f"<{2 * fields[3]}I", data, 36)
    ends = np.cumsum([36 + 8 * fields[3], *numbers[::2]])
    sections = [zstandard.decompress(data[start:end]) for start, end in itertools.pairwise(ends)]
    assert tuple(map(len, sections)) == numbers[1::2] and ends[-1] == len(data)
    return fields, sections


def put_together(fields, sections):
    frames = [zstandard.compress(bytes(section)) for section in sections]
    lengths = [struct.pack("<II", len(a), len(b)) for a, b in zip(frames, sections, strict=True)]
    return sealed(b"".join([HEADER.pack(*fields), *lengths, *frames]))


def test_a_version_2_file_stays_readable():
    assert formats.load(DATA / "chunk-v2.tgc") == boxed()


def test_what_version_1_holds_is_written_as_it_always_was():
    assert tgc.encode(furnished()) == (DATA / "chunk-v1.tgc").read_bytes()


@pytest.mark.parametrize(
    "change",
    [
        {"sea_level": None},
        {"sea_level": -7},
        {"layers": {"rain": Layer(np.array([[np.nan]], "f8"))}},
        {"entities": (Entity(group="a", position=(-(2**62), 0, 1), fields={"b": math.inf}),)},
        {"items": (dataclasses.replace(furnished().items[0], type_name="Lamp"),)},
        {"spawns": (dataclasses.replace(furnished().spawns[0], details={"a": ({"b": 2**63},)}),)},
    ],
)
def test_anything_more_is_version_2_and_comes_back_the_same(change):
    chunk = dataclasses.replace(furnished(), **change)
    data = tgc.encode(chunk)
    assert data[8:10] == b"\2\0" and tgc.check(data) == (65535, -2)
    assert tgc.decode(data) == chunk != furnished()


def test_the_bytes_follow_the_specification():
    fields, sections = take_apart(tgc.encode(boxed()))
    assert fields[2:] == (2, 10, -3, 7, 2, 12)
    assert sections[:5] == [b"", b"", b"", b"", bytes(12)]
    description, records = map(json.loads, sections[5:7])
    assert (description["sea_level"], description["voxels"]) == (0, {"type": "i16", "floor": -1})
    leaves = {"id": 300, "name": "leaves", "colour": "#006400", "role": "plant", "foliage": True}
    assert description["blocks"][-1] == leaves
    assert [(each["name"], each["step"]) for each in description["layers"]] == [
        ("biome", 2),
        ("rain", 1),
    ]
    tagged = {"serial": {"$int": str(2**64 - 1)}, "age": {"$float": "NaN"}, "rings": [1, 2.5]}
    assert records["entities"] == [["trees", [-327680, 917504, 0], tagged]]
    assert sections[7] == bytes(
        [1, 1, 251, 1, 9, 0, 0, 0, 0, 44, 0, 0, 0, 0, 255, *[0] * 6, 1, 0, 0]
    )
    assert sections[8] == b"\4"


def test_damage_behind_a_right_checksum_gives_an_error_or_a_chunk_that_works():
    dice, (fields, sections) = random.Random(2), take_apart(tgc.encode(boxed()))
    outcomes = []
    for _ in range(400):
        parts = list(sections)
        index = dice.choice([4, 5, 5, 5, 6, 6, 7, 8])
        at = dice.randrange(len(parts[index]))
        new = dice.choice([b"", b"0", b"9", b"-", b"[", b'"', b"null", b"99999999999"])
        parts[index] = parts[index][:at] + new + parts[index][at + 1 :]
        try:
            chunk = tgc.decode(put_together(fields, parts))
        except tgc.DamagedChunkError:
            outcomes.append("refused")
        else:
            assert json.loads(formats.encode(chunk, "json"))["size"] == chunk.size
            assert tgc.decode(tgc.encode(chunk)) == chunk
            outcomes.append("read")
    assert tgc.decode(put_together(fields, sections)) == boxed()
    assert min(outcomes.count("read"), outcomes.count("refused")) >= 40


@pytest.mark.parametrize(("field", "value"), [(3, 7), (3, 41), (6, 0), (6, 2049), (7, 13), (7, 0)])
def test_a_header_that_lies_is_refused(field, value):
    fields, sections = take_apart(tgc.encode(boxed()))
    with pytest.raises(tgc.DamagedChunkError):
        tgc.decode(put_together([*fields[:field], value, *fields[field + 1 :]], sections))
