"""The cost of reading a chunk of voxels, and of cutting a chunk from a finite world."""

import itertools
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.report import Row, report
from tgen.emulator import EngineName
from tgen.generator import Generator, load_profile

GUEST = Path(__file__).resolve().parent.parent / "tests" / "guests" / "voxels" / "voxels.dll"
SIDE, HEIGHT = 256, 128
STRIDES = (SIDE * HEIGHT, HEIGHT, 1)

PROFILE = """
name = "bench"
binary.path = '{guest}'
memory.heap_mib = 512
world.bounds = [0, 0, {last}, {last}]
[[boot]]
value = "alloc({size})"
save = "a"
[[{section}]]
call = "{call}"
args = {args}
[layout]
{layout}
"""


def booted(folder: Path, engine: EngineName, **parts: object) -> Generator:
    (folder / "bench.toml").write_text(PROFILE.format(guest=GUEST, **parts))
    return Generator(load_profile(folder / "bench.toml"), 0, engine=engine)


def best_time(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, number=1, repeat=30))


def voxel_row(folder: Path, engine: EngineName) -> Row:
    layout = f'kind = "voxels"\nat = "a"\nsize = {SIDE}\nheight = {HEIGHT}\ntype = "u16"\n'
    layout += 'blocks.0 = { name = "air", role = "air" }\n'
    layout += "strides = {{ x = {}, y = {}, z = {} }}".format(*STRIDES)
    step = {"section": "generate", "call": "fill", "args": ["a", 2, 0, 0, SIDE, HEIGHT, *STRIDES]}
    size = 2 * SIDE * SIDE * HEIGHT
    with booted(folder, engine, last=0, size=size, layout=layout, **step) as generator:
        voxels = np.ascontiguousarray(generator.chunk(0, 0).voxels)
        reading = best_time(lambda: generator._layout.read(0, 0, generator._snapshot))
    copying = best_time(voxels.copy)
    return Row(
        f"Reading {SIDE} × {SIDE} × {HEIGHT} voxels against copying their bytes, on {engine}",
        reading / copying,
        at_most=10,
        detail=f"{1000 * reading:.1f} ms and {1000 * copying:.1f} ms, for 16 MiB",
    )


def cutting_time(folder: Path, side: int) -> float:
    layout = f'kind = "grid"\nat = "a + 4 * {SIDE} * ({side} * y + x)"\nsize = {SIDE}\n'
    layout += f'type = "f32"\nstrides = {{ y = {side} }}'
    parts = {"last": side // SIDE - 1, "size": 4 * side * side, "args": ["a", 0, 0, *[side] * 2]}
    with booted(
        folder, "native", section="boot", call="heights", layout=layout, **parts
    ) as generator:
        places = itertools.cycle(np.ndindex(2, 2))
        return best_time(lambda: generator.chunk(*next(places)))


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = [voxel_row(folder, "unicorn"), voxel_row(folder, "native")]
        # In turns, and the best of each, since a shared host's speed wanders.
        rounds = [(cutting_time(folder, 512), cutting_time(folder, 4096)) for _ in range(5)]
    small, large = map(min, zip(*rounds, strict=True))
    measure = "Cutting a chunk from a finite world 4,096 a side, against one of 512"
    detail = f"{1000 * large:.2f} ms and {1000 * small:.2f} ms; 64 times the area"
    report("Layouts", [*rows, Row(measure, large / small, at_most=1.25, detail=detail)])


if __name__ == "__main__":
    main()
