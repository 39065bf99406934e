"""The demo's chunks from its source compiled for this machine: no emulator, and not our reader."""

import io
import json
import subprocess

import numpy as np

from tests.support import ROOT, need_program
from tgen.cubeworld.entities import Item, Spawn, StaticObject
from tgen.terrain.chunk import Chunk

SOURCE = ROOT / "binaries" / "demo"
ENTITIES = {"static_objects": StaticObject, "spawns": Spawn, "items": Item}
SIDE = 256


def build_oracle(program, *flags):
    sources = [path for path in SOURCE.glob("*.cpp") if path.name != "startup.cpp"]
    main = ROOT / "tests" / "demo" / "oracle.cpp"
    command = [need_program("g++"), "-std=c++20", "-O1", *flags, f"-I{SOURCE}", "-o", program]
    subprocess.run([*command, main, *sources], check=True)
    return program


def oracle_chunks(program, seed, places):
    """One process makes them all, in order, with nothing restored in between."""
    command = [program, str(seed), *(str(number) for place in places for number in place)]
    output = io.BytesIO(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return [_read_chunk(output, x, y) for x, y in places]


def _read_chunk(output, x, y):
    entities = dict.fromkeys(ENTITIES, ())
    for kind, fields in filter(None, json.loads(output.readline())):
        values = {key: tuple(v) if isinstance(v, list) else v for key, v in fields.items()}
        entities[kind] += (ENTITIES[kind](**values),)
    bottom, count = np.frombuffer(output.read(8 * SIDE**2), np.int32).reshape(2, SIDE, SIDE)
    blocks = np.frombuffer(output.read(4 * int(count.sum())), np.uint8).reshape(-1, 4)
    return Chunk(x=x, y=y, bottom=bottom, count=count, blocks=blocks, **entities)
