"""Voxels, entities, previews and searches."""

import numpy as np

from benchmarks.scaling.bench import GRID, Bench, Measure, Work
from tgen import World, formats
from tgen.formats import tgc
from tgen.generator import load_profile
from tgen.search.conditions import read_condition
from tgen.search.vocabulary import Vocabulary
from tgen.terrain.areas import Rect
from tgen.terrain.entities import Entity
from tgen.terrain.layers import Layer
from tgen.terrain.palette import Kind, Palette, Role
from tgen.terrain.voxel_chunk import VoxelChunk

HOME = 32803


def voxel_chunk(height: int = 16, layers: int = 0, entities: int = 0) -> VoxelChunk:
    ground = np.random.default_rng(1).integers(1, height, (128, 128))
    return VoxelChunk(
        x=0,
        y=0,
        voxels=(np.arange(height)[:, None, None] < ground).astype("<u2"),
        floor=0,
        palette=Palette((Kind(0, "air", role=Role.AIR),)),
        layers={f"l{n}": Layer(ground.astype("<f4")) for n in range(layers)},
        entities=tuple(
            Entity(group="things", position=(n, n, 0), fields={"n": n}) for n in range(entities)
        ),
    )


def round_trip(chunk: VoxelChunk) -> Work:
    return lambda: tgc.decode(tgc.encode(chunk))


def picture(bench: Bench, height: int) -> Work:
    data = tgc.encode(voxel_chunk(height))
    return lambda: formats.encode(tgc.decode(data), "png")


def demo(bench: Bench) -> World:
    return bench.enter_context(World("demo", store="off", workers=1))


def preview(bench: Bench, rows: int) -> Work:
    world = demo(bench)
    return lambda: world.preview(256 * HOME, 256 * HOME, 64, 500, rows)


def landmarks(bench: Bench, rows: int) -> Work:
    world = demo(bench)
    return lambda: world.landmarks(256 * HOME, 256 * HOME, 256 * 50, 256 * rows)


def condition(bench: Bench, characters: int) -> Work:
    known = Vocabulary.of(load_profile(GRID))
    text = " or ".join(f"max(height+{n:3}) > 1" for n in range(characters // 23))
    return lambda: read_condition(text, known)


def places(bench: Bench, chunks: int) -> Work:
    world, area = demo(bench), Rect(HOME, HOME, HOME + 49, HOME + chunks // 50 - 1)
    return lambda: list(world.find_places(area, "min(ground) > 900", estimate=True))


def seeds(bench: Bench, count: int) -> Work:
    world = bench.world(GRID)
    return lambda: list(world.find_seeds(range(count), Rect(0, 0, 0, 0), "max(height) > 0"))


MEASURES: list[Measure] = [
    ("Encode and decode voxels", 50, "levels", lambda _, n: round_trip(voxel_chunk(n))),
    ("The same with layers", 3, "layers", lambda _, n: round_trip(voxel_chunk(layers=n))),
    ("The same with entities", 5000, "entities", lambda _, n: round_trip(voxel_chunk(entities=n))),
    ("Draw voxels", 50, "levels", picture),
    ("Preview", 100, "rows of 500", preview),
    ("Find landmarks", 50, "rows of 50 chunks", landmarks),
    ("Read a condition", 200, "characters", condition),
    ("Search places", 500, "chunks", places),
    ("Search seeds", 5, "seeds", seeds),
]
