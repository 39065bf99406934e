"""Rivers: whether they arrive and hold, how they branch, and what they cost.

`--real N42E001.hgt.zip` adds a real SRTM tile, as a heightmap and as the measure of real valleys.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from PIL import Image

from benchmarks import river_measures as measures
from benchmarks.mountains import hilly_area, milliseconds_a_chunk
from benchmarks.report import Row, report
from benchmarks.river_measures import Map, Rows
from tests.outside import libtcod
from tgen.heightmap import HeightmapProfile, extent_of
from tgen.neural.catalog import ERODE
from tgen.neural.model import Model
from tgen.neural.rivers.processor import Rivers
from tgen.neural.steps import InProcess
from tgen.neural.synthetic import synthetic_terrain
from tgen.neural.tile_grid import TileGrid
from tgen.terrain.areas import Rect
from tgen.world import Service, Settings, World

SEEDS = (26891, 26893, 26895)
"""Nothing was tuned on these."""
ACROSS = 6
PREGEN = Rect(32793, 32793, 32807, 32807)
"""An odd side cuts through the regions of both post-processors alike."""


def rows_of(world: World, area: Rect, post: str | None) -> Rows:
    x0, y0, x1, y1 = area.bounds
    places = [(x, y) for y in range(y0, y1 + 1) for x in range(x0, x1 + 1)]
    chunks, across = list(world.chunks(places, post=post)), x1 - x0 + 1
    return [chunks[at : at + across] for at in range(0, len(chunks), across)]


def differing(world: World, rows: Rows) -> int:
    """Against regions of 2,048 columns, which lie on other borders."""
    profile, model = world.profile, Model(ERODE)
    size = profile.size if isinstance(profile, HeightmapProfile) else None
    rivers = world.backend.post_processor("rivers").processor(
        model, TileGrid(profile.chunk_size, profile.bounds), size
    )
    assert isinstance(rivers, Rivers)
    whole, count = InProcess(replace(rivers, region=2048), model, world.chunk), 0
    for chunk in (chunk for row in rows for chunk in row):
        other = whole.chunk(chunk.x, chunk.y)
        if other != chunk:
            is_same = (other.bottom == chunk.bottom) & (other.count == chunk.count)
            count += max(int((~is_same).sum()), 1)
    return count


def quality(name: str, areas: list[tuple[World, Rect]]) -> Iterator[Row]:
    totals, streams = np.zeros(4, int), Counter[int]()
    for world, area in areas:
        raw, rows = rows_of(world, area, None), rows_of(world, area, "rivers")
        level, old = measures.levels(rows), measures.levels(raw)
        _, _, right, bottom = extent_of(world.profile)  # A heightmap ends inside its last chunks.
        network = measures.network(*(each[: bottom + 1, : right + 1] for each in (level, old)))
        totals += (*network[:3], measures.leaks(rows, level, old))
        streams += network.streams
    length, reaching, uphill, leaks = totals.tolist()
    measure = f"{name}: river length that reaches a lake, the sea or the edge"
    yield Row(measure, 100 * reaching / length, "%", at_least=99, detail=f"{reaching} of {length}")
    yield Row(f"{name}: river columns whose only way on is uphill", uphill, "", at_most=0)
    yield Row(f"{name}: water blocks with air beside them, falls apart", leaks, "", at_most=0)
    measure = f"{name}: columns that differ, chunk by chunk against a whole area"
    yield Row(measure, differing(world, rows), "", at_most=0)
    ratio, detail = measures.bifurcation_ratio(streams), f"by order: {sorted(streams.items())}"
    bound: dict[str, Any] = {"at_least": 3} if ratio < 4 else {"at_most": 5}
    yield Row(f"{name}: bifurcation ratio, 3 to 5", ratio, "", detail=detail, **bound)


def cost(name: str, area: Rect, **given: Any) -> Row:
    theirs, ours = milliseconds_a_chunk(["mountains", "rivers"], area, seed=SEEDS[0], **given)
    measure = f"{name}: all CPU time a chunk over {area.count} chunks, against `mountains`"
    return Row(measure, ours / theirs, at_most=1.3, detail=f"{ours:.0f} ms and {theirs:.0f} ms")


def spacing(folder: Path, real: Map | None) -> Iterator[Row]:
    """Of the valleys on both sides of a straight roof, 3,072 columns long."""
    y, _ = np.indices((512, 3072))
    Image.fromarray((65535 * (1 - np.abs(y - 256) / 270)).astype("u2")).save(folder / "roof.png")
    measure = "Gaps between valleys, their spread over their mean: "
    with World(heightmap=folder / "roof.png", store=folder / "roof", workers=1) as world:
        for post in ("mountains", "rivers"):
            rows = rows_of(world, Rect(*world.profile.bounds), post)
            heights = np.block([[chunk.layer("elevation") for chunk in row] for row in rows])
            gaps = measures.valley_gaps([*heights[60:200:20], *heights[320:460:20]])
            yield Row(f"{measure}`{post}` on a smooth slope", float(gaps.std()), "")
    if real is not None:
        gaps = measures.valley_gaps([*real[::40], *real.T[::40]])
        yield Row(f"{measure}the real tile", float(gaps.std()), "")


def one_command(folder: Path, side: int) -> tuple[float, float]:
    """The CPU seconds and the most MiB of all its processes together, with two workers."""
    land = Image.fromarray(synthetic_terrain(side // 4, seed=5, slope=1.5))
    heights = np.asarray(land.resize((side, side), Image.Resampling.BICUBIC))
    Image.fromarray(((heights - heights.min()) * 50).astype("u2")).save(folder / "in.png")
    options = "--heightmap in.png --heightmap-scale 0.02 --post rivers --workers 2 -o out.tif"
    environment = os.environ | {"TGEN_STORE": str(folder / "s"), "XDG_CACHE_HOME": str(folder)}
    command = [sys.executable, "-m", "tgen", "export", *options.split()]
    seconds: dict[int, float] = {}
    peak, quiet = 0, subprocess.DEVNULL
    with psutil.Popen(command, cwd=folder, env=environment, stdout=quiet, stderr=quiet) as process:
        while process.poll() is None:
            try:
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
                seconds |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
                process.wait(0.1)
            except psutil.Error:  # It still runs, or one of them has just ended.
                continue
    assert process.returncode == 0
    return sum(seconds.values()), peak / 2**20


def rows(options: argparse.Namespace, folder: Path) -> Iterator[Row]:
    game, names = libtcod().parent, ["demo", "libtcod"]  # type: ignore[no-untyped-call]
    real = None
    if options.only in (None, "land"):
        with Service(
            Settings.load(profile=names, game=game, store=folder / "s", workers=1)
        ) as service:
            for name in names:
                worlds = [service.world(name, seed) for seed in SEEDS]
                corners = [np.subtract(hilly_area(world)[0], 1).tolist() for world in worlds]
                areas = [Rect(x, y, x + ACROSS - 1, y + ACROSS - 1) for x, y in corners]
                yield from quality(name, list(zip(worlds, areas, strict=True)))
        if options.real:
            with World(heightmap=options.real, store=folder / "s", workers=1) as world:
                yield from quality("The real tile", [(world, Rect(*world.profile.bounds))])
                assert isinstance(world.profile, HeightmapProfile)
                real = np.array(world.profile.pixels.open()["value"])
        yield from spacing(folder, real)
    if options.only in (None, "cost"):
        yield from (cost(name, PREGEN, profile=name, game=game) for name in names)
        if options.real:
            yield cost("The real tile", Rect(0, 0, 4, 4), heightmap=options.real)
    if options.only in (None, "size"):
        (small, _), (large, memory) = (one_command(folder, side) for side in (1024, 4096))
        detail = f"{large:.1f} s and {small:.1f} s of CPU time"
        yield Row("A 4,096² heightmap, against 1,024²", large / small, at_most=18, detail=detail)
        yield Row("Its memory, all processes together", memory, " MiB", at_most=1536)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", type=Path, help="an SRTM3 tile, as .hgt.zip")
    parser.add_argument("--only", choices=("land", "cost", "size"))
    with tempfile.TemporaryDirectory() as scratch:
        report("Rivers", rows(parser.parse_args(), Path(scratch)))
    print("\nFor the H100's row, run `python -m tgen.neural.gpu_check` on one.")
