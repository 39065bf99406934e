"""`.tgc` version 2, damaged beneath its checksum and its compression."""

import json
import struct
import zlib
from contextlib import contextmanager, suppress

import numpy as np
import zstandard

from tests.fuzz.mutation import altered, overwritten
from tests.support import ROOT
from tgen import formats
from tgen.cubeworld.entities import Item, Spawn, StaticObject
from tgen.errors import LimitError
from tgen.formats import tgc
from tgen.terrain.chunk import Chunk

_PREFIX, _HEADER = 10, 26
_JSON = (5, 6)


def _taken_apart(data):
    (count,) = struct.unpack_from("<H", data, _PREFIX)
    at, sections = _PREFIX + _HEADER + 8 * count, []
    for length in struct.unpack_from(f"<{2 * count}I", data, _PREFIX + _HEADER)[::2]:
        sections.append(zstandard.decompress(data[at : at + length]))
        at += length
    return data[_PREFIX : _PREFIX + _HEADER], sections


def _put_together(header, sections):
    frames = [zstandard.compress(each, 1) for each in sections]
    lengths = [struct.pack("<II", len(a), len(b)) for a, b in zip(frames, sections, strict=True)]
    checked = b"".join([b"\2\0", header, *lengths, *frames])
    return tgc.MAGIC + struct.pack("<I", zlib.crc32(checked)) + checked


def _of_columns(voxels):
    """The sample file's chunk in the other form, with Cube World's entities too."""
    shared = ("x", "y", "bottom", "count", "blocks", "palette", "sea_level", "layers", "entities")
    place = {"type": 1, "position": (1, 2, 3)}
    return Chunk(
        **{name: getattr(voxels, name) for name in shared},
        values=voxels.height.astype(np.float32),
        static_objects=(StaticObject(**place, orientation=1, size=(1.0, 1.0, 1.0), closed=True),),
        spawns=(
            Spawn(
                **place,
                hostility=1,
                character_class=1,
                specialisation=1,
                level=1,
                yaw=0.5,
                name="a",
            ),
        ),
        items=(Item(**place, sub_type=1, rarity=1, material=1, level=1, rotation=0.5, scale=1.0),),
    )


@contextmanager
def damaged_files():
    sample = (ROOT / "tests" / "data" / "chunk-v2.tgc").read_bytes()
    files = [_taken_apart(each) for each in (sample, tgc.encode(_of_columns(tgc.decode(sample))))]

    def damaged_file(rng):
        """What is read must also be fit for every use."""
        header, sections = rng.choice(files)
        sections, at = list(sections), rng.choice((*range(len(sections)), *_JSON * 6, None))
        if at is None:
            header = overwritten(rng, header)
        elif at in _JSON and sections[at]:
            sections[at] = json.dumps(altered(rng, json.loads(sections[at]))).encode()
        else:
            sections[at] = overwritten(rng, sections[at])
        chunk = tgc.decode(_put_together(header, sections))
        again = tgc.encode(chunk)
        assert tgc.encode(tgc.decode(again)) == again
        json.loads(formats.encode(chunk, "json"), parse_constant=_not_json)
        with suppress(LimitError):
            formats.encode(
                chunk, rng.choice([*formats.FORMATS, *(f"{n}.png" for n in chunk.layers)])
            )
        return "read"

    yield damaged_file


def _not_json(word):
    raise AssertionError(f"{word} is not JSON")
