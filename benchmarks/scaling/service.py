"""Binaries, chunks, profiles, jobs, exports and dumps."""

import dataclasses
import itertools
import json
import math
from collections.abc import Callable

import numpy as np

from benchmarks.scaling.bench import GRID, Bench, Measure, Work, run_profile
from tests import pe_files
from tests.dumps import make_dump
from tgen import formats
from tgen.cubeworld.zone import read_zone
from tgen.dumps import Dumps
from tgen.emulator import Machine, choose_engine
from tgen.export import Feed, export_area
from tgen.formats import tgc
from tgen.formats.chunk_list import read_chunk_list
from tgen.generator import Generator, load_profile
from tgen.limits import KIB, MIB
from tgen.terrain.areas import Listed, Rect
from tgen.terrain.chunk import Chunk
from tgen.world import Service, Settings

EXPORTS = ("png", "r16", "glb", "vox", "qb", "tif", "schem")


def loading(make: Callable[[int], bytes]) -> Callable[[Bench, int], Work]:
    def prepare(bench: Bench, size: int) -> Work:
        data = make(size)

        def load() -> None:
            with Machine() as machine:
                machine.load(data, base=0x3800_0000)
                machine.restore(machine.snapshot())

        return load

    return prepare


def many_sections(count: int) -> bytes:
    sections = [(pe_files.START + n * MIB, MIB) for n in range(count)]
    return pe_files.library(b"\1" * 64 * KIB, image_size=(count + 1) * MIB, sections=sections)


def large_image(mib: int) -> bytes:
    sections = [(pe_files.START, mib * MIB)]
    return pe_files.library(b"\1", image_size=(mib + 1) * MIB, sections=sections)


def heap(bench: Bench, mib: int) -> Work:
    def fill_and_restore() -> None:
        with Machine(heap_size=(mib + 1) * MIB) as machine:
            machine.write(machine.alloc(mib * MIB), b"\1" * (mib * MIB))
            machine.restore(machine.snapshot(), engine=choose_engine("auto").name)

    return fill_and_restore


def zone_in_memory(bench: Bench, depth: int) -> Callable[[], Chunk]:
    """Columns of `depth` blocks in strata, their arrays scattered over the heap."""
    machine = bench.enter_context(Machine())
    blocks = np.zeros((65_536, depth, 4), np.uint8)
    blocks[:, :, 0], blocks[:, :, 3] = np.arange(depth) // 2, 6
    blocks[:, :, 1] = np.random.default_rng(1).integers(0, 4, (65_536, 1))
    zone, table, data = map(machine.alloc, (200, 32 * 65_536, blocks.nbytes))
    columns = np.zeros((65_536, 8), "<u4")
    columns[:, 4] = np.arange(65_536) % 256 // 8
    columns[:, 6] = data + 4 * depth * np.random.default_rng(2).permutation(65_536)
    columns[:, 7] = depth
    machine.write(data, blocks.tobytes())
    machine.write(table, columns.tobytes())
    machine.write_u32(zone + 168, table)
    return lambda: read_zone(machine, {}, {}, zone, 0, 0)


def encoding(extension: str) -> Callable[[Bench, int], Work]:
    def prepare(bench: Bench, depth: int) -> Work:
        chunk = zone_in_memory(bench, depth)()
        # A copy, since a chunk keeps the heights that it has worked out.
        return lambda: formats.encode(dataclasses.replace(chunk), extension)

    return prepare


def decompression(bench: Bench, mib: int) -> Work:
    data = tgc.encode(zone_in_memory(bench, 4 * mib)())
    return lambda: tgc.decode(data)


def expressions(bench: Bench, depth: int) -> Work:
    step = f'[[generate]]\nvalue = "{"(x + " * depth}1{")" * depth}"\nsave = "sum"\n'
    path = bench.profile(extra=step * 100)
    return lambda: run_profile(path)


def steps(bench: Bench, count: int) -> Work:
    path = bench.profile(
        extra="".join(f'[[boot]]\nvalue = "seed + {n}"\nsave = "v{n}"\n' for n in range(count))
    )
    return lambda: run_profile(path)


def stubs(bench: Bench, count: int) -> Work:
    named = "".join(f"s{n} = {{}}\n" for n in range(count))
    path = bench.profile(extra=f"[stubs]\n{named}[replace]\n" + named.replace("{}", '"hills"'))
    return lambda: run_profile(path)


def body(bench: Bench, kib: int) -> Work:
    operator = bench.server().operator
    text = json.dumps({"chunks": [[10_000 + n % 999, 10_000 + n // 999] for n in range(64 * kib)]})
    headers = {"Content-Type": "application/json"}

    def post_and_cancel() -> None:
        made = operator.post("/v1/jobs", content=text, headers=headers).raise_for_status()
        operator.post(f"{made.headers['location']}/cancel").raise_for_status()

    return post_and_cancel


def chunk_list(bench: Bench, lines: int) -> Work:
    path = bench.folder / "list.csv"
    path.write_text("x,y\n" + "".join(f"{n * 7919 % 60_000},{n // 50}\n" for n in range(lines)))
    return lambda: list(read_chunk_list(path))


def job(bench: Bench, chunks: int) -> Work:
    settings = Settings.load(profile=GRID, store=bench.folder, workers=1)
    service, seeds = bench.enter_context(Service(settings)), itertools.count()
    area = Rect(0, 0, 19, chunks // 20 - 1)
    return lambda: service.jobs.run(service.world(seed=next(seeds)), area)


def walk(bench: Bench, chunks: int) -> Work:
    side = math.isqrt(chunks)
    return lambda: sum(1 for _ in Rect(1, 1, side, side))


def export(name: str) -> Callable[[Bench, int], Work]:
    def prepare(bench: Bench, chunks: int) -> Work:
        generator = bench.enter_context(Generator(load_profile(GRID.with_name("hills.toml")), 1))
        area = Listed((n % 7, n // 7) for n in range(chunks))  # a .vox is at most 7 a side
        made = {place: generator.chunk(*place) for place in area}
        source = Feed(
            lambda places: (dataclasses.replace(made[place]) for place in places), 256, area.bounds
        )
        return lambda: export_area(source, area, bench.folder / name)

    return prepare


def booted_seeds(bench: Bench, count: int) -> Work:
    settings = Settings.load(profile=GRID, store="off", workers=1, booted_seeds=count)
    service, seeds = bench.enter_context(Service(settings)), itertools.count(1000)

    def boot_and_use() -> None:
        worlds = [service.world(seed=next(seeds)) for _ in range(count)]
        for x, world in itertools.product(range(3), worlds):
            world.chunk(x, 0)

    return boot_and_use


def dump(bench: Bench, mib: int) -> Work:
    world, dumps = bench.world(bench.filled_heap(mib)), Dumps(bench.folder, 1 << 30)
    return lambda: dumps.delete(make_dump(dumps, world, 0, 0).id)


def memory_range(bench: Bench, kib: int) -> Work:
    dumps = Dumps(bench.folder, 1 << 30)
    made = make_dump(dumps, bench.world(bench.filled_heap(16)), 0, 0)
    return lambda: dumps.read_memory(made.id, made.heap_address, kib * KIB)


def dumps_kept(bench: Bench, count: int) -> Work:
    world, dumps = bench.world(GRID), Dumps(bench.folder, 1 << 30)
    for _ in range(count):
        make_dump(dumps, world, 0, 0)

    def add_and_list() -> None:
        make_dump(dumps, world, 0, 0)
        dumps.delete(dumps.list()[0].id)

    return add_and_list


MEASURES: list[Measure] = [
    ("Load a binary", 10, "MiB", loading(lambda mib: pe_files.library(b"\1" * (mib * MIB)))),
    ("Load an image, mostly zeros", 40, "MiB", loading(large_image)),
    ("Load sections", 9, "sections", loading(many_sections)),
    ("Load imports", 1500, "imports", loading(pe_files.with_imports)),
    ("Load exports", 6000, "exports", loading(pe_files.with_exports)),
    ("Load relocations", 200_000, "relocations", loading(pe_files.with_relocations)),
    ("Fill, snapshot and restore a heap", 50, "MiB", heap),
    ("Read a zone", 16, "blocks a column", zone_in_memory),
    *(
        (f"Encode a .{extension}", 16, "blocks a column", encoding(extension))
        for extension in formats.FORMATS
    ),
    ("Decode a .tgc", 4, "MiB unpacked", decompression),
    ("Run 100 expressions", 6, "levels", expressions),
    ("Run a profile's steps", 500, "steps", steps),
    ("Run a profile's stubs", 100, "stubs", stubs),
    ("Post a job's body", 400, "KiB", body),
    ("Read a chunk list", 10_000, "lines", chunk_list),
    ("Run a job", 200, "chunks", job),
    ("Walk a job's area", 250_000, "chunks", walk),
    *((f"Export a .{kind}", 4, "chunks", export(f"area.{kind}")) for kind in EXPORTS),
    ("Boot and use seeds", 4, "seeds", booted_seeds),
    ("Dump a heap", 8, "MiB", dump),
    ("Read a memory range", 1600, "KiB", memory_range),
    ("Add to a folder of dumps and list it", 10, "dumps", dumps_kept),
]
