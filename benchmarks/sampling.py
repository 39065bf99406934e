"""A `sample` step against the same loop compiled into the guest, both round FastNoiseLite."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import get_args

from benchmarks.report import Row, report
from tests.outside import fastnoiselite
from tests.support import GUESTS
from tgen.emulator import EngineName
from tgen.files import bundled
from tgen.generator import Generator, load_profile

SAMPLED = """
[[generate]]
sample = 0x10001050
size = {size}
registers = {{ ecx = "settings", xmm1 = "f32(x * {size} + i)", xmm2 = "f32(y * {size} + j)" }}
returns = "f32"
returns_in = "xmm0"
save = "out"
"""
COMPILED = """
[[generate]]
value = "alloc(4 * {size} * {size})"
save = "out"
[[generate]]
call = "loops.dll!fill"
args = ["out", {size}, "address(0x10001050)", "settings", "x", "y"]
"""
# Only the last number is read, since reading a whole chunk would hide the difference.
REST = """
[layout]
kind = "grid"
at = "out + 4 * ({size} * {size} - 1)"
size = 1
type = "f32"
[[library]]
path = '{guests}/loops/loops.dll'
"""


def compare(folder: Path, engine: EngineName, size: int, octaves: int, target: float | None) -> Row:
    boot = bundled("fastnoiselite", "fastnoiselite.toml").read_text().partition("[[generate]]")[0]
    game = fastnoiselite().parent  # type: ignore[no-untyped-call]
    with ExitStack() as stack:
        generators = []
        for steps in (SAMPLED, COMPILED):
            path = folder / "bench.toml"
            path.write_text(boot + (steps + REST).format(size=size, guests=GUESTS))
            profile = load_profile(path, game).with_options({"octaves": octaves})
            generators.append(stack.enter_context(Generator(profile, 1, engine=engine)))
        assert generators[0].chunk(3, -5) == generators[1].chunk(3, -5)
        best = [float("inf")] * 2
        for x in range(5 if engine == "unicorn" else 40):
            for which, generator in enumerate(generators):
                started = time.perf_counter()
                generator.chunk(x, 7)
                best[which] = min(best[which], time.perf_counter() - started)
    return Row(
        f"{size} × {size} columns of {octaves} octave{'s' * (octaves > 1)}, on {engine}",
        best[0] / best[1],
        at_most=target,
        detail=f"{1000 * best[0]:.2f} ms and {1000 * best[1]:.2f} ms",
    )


def rows(folder: Path) -> Iterator[Row]:
    for engine in get_args(EngineName):
        yield compare(folder, engine, 256, 6, 1.3)
        yield compare(folder, engine, 128, 1, 1.3)
    yield compare(folder, "native", 16, 1, None)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        report("`sample` against a compiled loop", rows(Path(name)))
