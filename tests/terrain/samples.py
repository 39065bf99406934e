"""Small lopsided terrain, and a slow, plain reading of it to compare the real code with."""

import json
import math
import subprocess
from pathlib import Path

import numpy as np

from tests.support import need_program, unavailable
from tgen.cubeworld.entities import Item, Spawn, StaticObject
from tgen.export import Feed
from tgen.terrain import Chunk, Entity, Kind, Layer, Palette, Role, VoxelChunk

WORLD = (0, 0, 65535, 65535)
ROCK = (125, 122, 118)
WATER = "water"
SIDES = [(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)]
READERS = Path(__file__).parent / "readers"


def from_columns(columns, x=0, y=0, **rest):
    """A chunk from rows of (bottom, [block, ...])."""
    blocks = [block for row in columns for _, stored in row for block in stored]
    return Chunk(
        x=x,
        y=y,
        bottom=np.array([[bottom for bottom, _ in row] for row in columns], np.int32),
        count=np.array([[len(stored) for _, stored in row] for row in columns], np.int32),
        blocks=np.array(blocks, np.uint8).reshape(-1, 4),
        **rest,
    )


def from_heights(heights, x=0, y=0, colour=(90, 160, 70)):
    return Chunk(
        x=x,
        y=y,
        bottom=np.asarray(heights, np.int32) - 1,
        count=np.ones(np.shape(heights), np.int32),
        blocks=np.tile(np.array([*colour, 4], np.uint8), (np.size(heights), 1)),
    )


def rugged(x, y, size=6):
    """A slope out of the sea, with caves, overhangs, ponds, dry air and empty columns."""
    random = np.random.default_rng([x, y])
    kinds = [4, 4, 4, 6, 1, 0x88, 0, 0, 0x40, 0x20, 2, 3]
    colours = [(200, 30, 10), (200, 30, 10), (10, 90, 220), (0, 0, 0)]

    def column(i, j):
        bottom = i - j // 2 + 3 * (x % 3) - y % 2 - 6 + random.integers(3)
        return bottom, [
            (*colours[random.integers(4)], random.choice(kinds)) for _ in range(random.integers(7))
        ]

    return from_columns([[column(i, j) for i in range(size)] for j in range(size)], x, y)


def hill_heights(left, top, width, height):
    y, x = np.mgrid[top : top + height, left : left + width]
    return (x * 3 + y * 7) % 41 + (x * y) % 5 - 9


def hills(x, y, size=16):
    return from_heights(hill_heights(x * size, y * size, size, size), x, y)


def furnished():
    """A chunk with something in every field. tests/data/chunk-v1.tgc holds it."""
    return from_columns(
        [
            [(-3, [(1, 2, 3, 9)]), (5, [])],
            [(0, [(9, 8, 7, 4), (0, 0, 0, 0), (6, 5, 4, 0x88)]), (70000, [(255, 0, 255, 2)])],
        ],
        x=65535,
        y=-2,
        values=np.array([[1.5, np.nan], [-0.0, np.inf]], np.float32),
        static_objects=(
            StaticObject(
                type=3,
                position=(550346850304, 550351470592, -9175040),
                orientation=1,
                size=(1.0, 2.5, math.inf),
                closed=True,
                type_name="Tür",
            ),
        ),
        spawns=(
            Spawn(
                type=2**32 - 1,
                position=(1, 2, 3),
                hostility=4,
                character_class=5,
                specialisation=6,
                level=7,
                yaw=math.nan,
                name="half \ud800 a pair",
            ),
        ),
        items=(
            Item(
                type=8,
                position=(-(2**63), 2**63 - 1, 0),
                sub_type=9,
                rarity=10,
                material=11,
                level=-12,
                rotation=0.25,
                scale=0.125,
            ),
        ),
    )


def feed_of(make, size, bounds=WORLD, **rest):
    return Feed(lambda places: (make(x, y, size) for x, y in places), size, bounds, **rest)


def cells(chunks):
    """{(x, y, z): colour or WATER}, with x and y counted from the chunks' north-west corner."""
    x0, y0 = min(chunk.x for chunk in chunks), min(chunk.y for chunk in chunks)
    floor = min(int(chunk.bottom.min()) for chunk in chunks) - 1
    found = {}
    for chunk in chunks:
        blocks = iter(chunk.blocks.tolist())
        for j, i in np.ndindex(chunk.size, chunk.size):
            bottom, count = int(chunk.bottom[j, i]), int(chunk.count[j, i])
            x, y = (chunk.x - x0) * chunk.size + i, (chunk.y - y0) * chunk.size + j
            for z in range(floor, max(bottom + count, 1)):
                *colour, kind = (
                    (*ROCK, 6) if z < bottom else next(blocks) if z < bottom + count else [0] * 4
                )
                if kind % 32 == 2 or (kind % 32 == 0 and z <= 0 and not kind & 0x40):
                    found[x, y, z] = WATER
                elif kind % 32:
                    found[x, y, z] = tuple(colour)
    return found


def visible_faces(filled):
    """{(cell, side): colour or WATER}."""
    faces = {}
    for (x, y, z), what in filled.items():
        for dx, dy, dz in SIDES:
            beside = filled.get((x + dx, y + dy, z + dz))
            if beside is None or (beside == WATER and what != WATER):
                faces[(x, y, z), (dx, dy, dz)] = what
    return faces


def read_with_node(path, package="vox-reader"):
    node = need_program("node")
    if not (READERS / "node_modules" / package).is_dir():
        unavailable("the readers from npm (run npm ci in tests/terrain/readers)")
    output = subprocess.run([node, READERS / "read.cjs", path], capture_output=True, check=True)
    return json.loads(output.stdout)


def boxed():
    """Voxels with something in every field. tests/data/chunk-v2.tgc holds them."""
    kinds = (
        Kind(0, "air", role=Role.AIR),
        Kind(1, "stone", (119, 119, 119)),
        Kind(9, "water", (51, 102, 204), Role.WATER),
        Kind(300, "leaves", (0, 100, 0), Role.PLANT, foliage=True),
    )
    tree = {"serial": 2**64 - 1, "age": math.nan, "rings": (1, 2.5)}
    return VoxelChunk(
        x=-3,
        y=7,
        voxels=np.array([[[1, 1], [-5, 1]], [[9, 0], [0, 0]], [[0, 300], [0, 0]]], np.int16),
        floor=-1,
        sea_level=0,
        palette=Palette(kinds),
        layers={
            "rain": Layer(np.array([[0, 0.5], [np.nan, 9]], np.float32), range=(0, 9)),
            "biome": Layer(np.array([[4]], np.uint8), Palette((Kind(4, "forêt", (1, 2, 3)),))),
        },
        entities=(Entity(group="trees", position=(-5 << 16, 14 << 16, 0), fields=tree),),
    )
