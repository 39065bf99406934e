"""The cost of meshing, the size of .glb and .tgc, and the memory of `tgen export`."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import trimesh

from benchmarks.report import Row, report
from tgen import formats
from tgen.export import Feed, export_area
from tgen.formats import tgc
from tgen.generator import Generator, load_profile
from tgen.terrain import Chunk
from tgen.terrain.areas import Listed, Rect
from tgen.terrain.blocks import is_solid, is_water
from tgen.world import World

SEED = 26879
# Sea, shore, desert, plain, forest and mountain around the demo's home.
PLACES = [(32803 + dx, 32803 + dy) for dx in (-2, 0, 2) for dy in (-2, 0, 2)]
COLUMN_BYTES = 32
# 42 chunks, to set against 4 of them. A .vox holds at most 7 × 7 of the demo's.
LARGE = Rect(32800, 32800, 32805, 32806)
EXPORTS = [".glb", ".vox", ".qb", ".png", ".r16", ".tif", ".geojson", ".schem"]
GAMES = ["minecraft", "luanti"]

# The export's own process, without its workers. Linux counts a parent's peak into a child's
# ru_maxrss, but not into VmHWM.
MEASURED_EXPORT = """
import atexit, pathlib, runpy
status = pathlib.Path("/proc/self/status")
atexit.register(lambda: print(status.read_text().split("VmHWM:")[1].split()[0]))
runpy.run_module("tgen", run_name="__main__")
"""


def best_time(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def visible_faces(chunk: Chunk) -> int:
    """Counted in a dense volume, apart from the mesher. The walls and underside are left out."""
    floor = int(chunk.bottom.min()) - 1
    z = np.arange(floor, max(int((chunk.bottom + chunk.count).max()), 1) + 1)
    below, above = z < chunk.bottom[..., None], z >= (chunk.bottom + chunk.count)[..., None]
    kinds = np.where(below, 6, 0).astype(np.uint8)
    kinds[~below & ~above] = chunk.blocks[:, 3]
    matter = 2 * is_solid(kinds).astype(np.int8) + is_water(kinds, z)
    return sum(int(np.count_nonzero(np.diff(matter, axis=axis))) for axis in range(3))


def triangles(chunk: Chunk, folder: Path) -> int:
    formats.save(chunk, folder / "chunk.glb")
    scene = trimesh.load_scene(folder / "chunk.glb", process=False)
    return sum(len(mesh.faces) for mesh in scene.geometry.values())


def chunk_rows(folder: Path) -> list[Row]:
    with Generator(load_profile("demo"), SEED, engine="native") as generator:
        chunks = [generator.chunk(x, y) for x, y in PLACES]
        making = sum(best_time(partial(generator.chunk, x, y)) for x, y in PLACES)
    files = [tgc.encode(chunk) for chunk in chunks]
    meshing = sum(best_time(partial(formats.encode, chunk, "glb")) for chunk in chunks)
    encoding = sum(best_time(partial(tgc.encode, chunk)) for chunk in chunks)
    decoding = sum(best_time(partial(tgc.decode, file)) for file in files)
    merged = [triangles(chunk, folder) for chunk in chunks]
    plain = [2 * visible_faces(chunk) for chunk in chunks]
    raw = [COLUMN_BYTES * chunk.size**2 + chunk.blocks.nbytes for chunk in chunks]
    shares = np.divide(merged, plain)

    def each(seconds: float) -> float:
        return 1000 * seconds / len(PLACES)

    return [
        Row(
            "Making a demo chunk's `.glb` against generating it natively",
            meshing / making,
            at_most=10,
            detail=f"{each(meshing):.0f} ms and {each(making):.0f} ms, over {len(PLACES)} chunks",
        ),
        Row(
            "Its triangles against one quad for each visible face",
            sum(merged) / sum(plain),
            at_most=0.5,
            detail=f"{shares.min():.2f} to {shares.max():.2f} by chunk, {shares[4]:.2f} at home; "
            "the walls and underside count against it",
        ),
        Row(
            "`.tgc` against the raw columns and blocks",
            sum(map(len, files)) / sum(raw),
            at_most=0.2,
            detail=f"{statistics.mean(map(len, files)) / 1000:.0f} kB a chunk",
        ),
        Row("Encoding a `.tgc`", each(encoding), " ms"),
        Row("Decoding a `.tgc`", each(decoding), " ms"),
    ]


def game_rows(folder: Path) -> list[Row]:
    """From chunks in memory to a finished folder, in this one process."""
    with Generator(load_profile("demo"), SEED, engine="native") as generator:
        chunks = {place: generator.chunk(*place) for place in PLACES}
        making = sum(best_time(partial(generator.chunk, x, y)) for x, y in PLACES)
    area = Listed(PLACES)
    feed = Feed(lambda places: (replace(chunks[each]) for each in places), 256, area.bounds)

    def write(game: str) -> None:
        export_area(feed, area, Path(tempfile.mkdtemp(dir=folder)), target=game)

    rows = []
    for game in GAMES:
        writing = best_time(partial(write, game))
        times = (f"{1000 * seconds / len(PLACES):.0f} ms" for seconds in (writing, making))
        measure = f"Writing a demo chunk into a {game.title()} world against generating it natively"
        rows.append(Row(measure, writing / making, at_most=15, detail=" and ".join(times)))
    return rows


def heaviest_corner(store: Path) -> Rect:
    """Four of LARGE's chunks, with its most detailed one: that chunk sets the peak of any area."""
    with World("demo", SEED, store=store) as world:
        heaviest = max(world.chunks(LARGE), key=lambda chunk: len(formats.encode(chunk, "glb")))
    x, y = min(heaviest.x, LARGE.x1 - 1), min(heaviest.y, LARGE.y1 - 1)
    return Rect(x, y, x + 1, y + 1)


def memory_rows(folder: Path) -> list[Row]:
    def peak_mib(area: Rect, kind: str) -> float:
        command = [sys.executable, "-c", MEASURED_EXPORT, "export", "-o", f"{area.count}{kind}"]
        command += ["--for", kind] if kind in GAMES else []
        command += ["--rect", ",".join(map(str, area.bounds)), "--store", "store"]
        command += ["--profile", "demo", "--seed", str(SEED)]
        output = subprocess.check_output(command, cwd=folder, stderr=subprocess.PIPE, text=True)
        return int(output.split()[-1]) / 1024

    corner = heaviest_corner(folder / "store")
    rows = []
    for kind in EXPORTS + GAMES:
        small, large = peak_mib(corner, kind), peak_mib(LARGE, kind)
        measure = f"Peak memory of a `{kind}` export, 42 chunks against 4"
        detail = f"{large:.0f} MiB and {small:.0f} MiB; both hold the most detailed chunk"
        rows.append(Row(measure, large / small, at_most=1.1, detail=detail))
    return rows


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        report("Exports", chunk_rows(folder) + game_rows(folder) + memory_rows(folder))


if __name__ == "__main__":
    main()
