"""Mountains: how far it changes hilly land, how well that drains, and what it costs.

`--real N42E001.hgt.zip` adds the figure of a real SRTM tile.
"""

import argparse
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from benchmarks.report import Row, report
from tests.outside import libtcod
from tgen.neural.catalog import ERODE
from tgen.neural.ground import SHORE, read_ground
from tgen.neural.model import Model
from tgen.neural.mountains.drainage import flood
from tgen.neural.mountains.processor import Mountains
from tgen.neural.steps import InProcess
from tgen.neural.tile_grid import TileGrid
from tgen.terrain import Chunk
from tgen.terrain.areas import Rect
from tgen.terrain.rings import Coordinates
from tgen.world import Service, Settings, World

Map = NDArray[Any]

SEEDS = (26886, 26888, 26890)
"""The network never saw these, and nothing was tuned on them."""
ACROSS, SIZE = 4, 256
HILLY_SLOPE = 0.35
SUMMIT_REACH = 48
PREGEN = Rect(32793, 32793, 32812, 32812)
"""Odd corners cut through regions on all four sides, which is the costliest case."""


def hilly_area(world: World) -> list[Coordinates]:
    """Round the first chunk, of some at random, that is dry and has a mean slope of HILLY_SLOPE."""
    random = np.random.default_rng(world.seed)
    while True:
        x, y = (random.integers(100, 16_000, 2) * ACROSS).tolist()
        ground = world.chunk(x + 1, y + 1).ground
        if ground.min() > 0 and np.hypot(*np.gradient(ground)).mean() >= HILLY_SLOPE:
            return [(x + i, y + j) for j in range(ACROSS) for i in range(ACROSS)]


def joined(maps: list[Map]) -> Map:
    return np.block([maps[at : at + ACROSS] for at in range(0, len(maps), ACROSS)])


def grounds(chunks: list[Chunk]) -> Map:
    return joined([chunk.ground for chunk in chunks])


def band_power(change: Map) -> float:
    """The mean square of what lies between wavelengths of 48 and 192 columns."""
    mirrored = np.pad(change, [(0, len(change))] * 2, mode="symmetric")
    frequency = np.hypot(np.fft.fftfreq(len(mirrored))[:, None], np.fft.rfftfreq(len(mirrored)))
    spectrum = np.fft.rfft2(mirrored) * ((frequency >= 1 / 192) & (frequency <= 1 / 48))
    return float((np.fft.irfft2(spectrum) ** 2).mean())


def in_hollows(heights: Map, is_wet: Map, depth: float = 0.5) -> int:
    """Dry columns that water would cover before it ran off to other water, or off the map."""
    maps = heights[None].astype(np.float32)
    return int((flood(maps, is_wet[None], 0 * maps) - maps > depth).sum())


def summits(raw: Map, after: Map) -> tuple[int, int]:
    """The highest column with nothing higher near it, and the highest near it afterwards.

    A high place on the map's rim is only a slope that goes on outside.
    """
    inner = raw[SUMMIT_REACH:-SUMMIT_REACH, SUMMIT_REACH:-SUMMIT_REACH]
    for index in np.argsort(inner, axis=None)[::-1]:
        y, x = divmod(index, len(inner))
        near = np.s_[y : y + 2 * SUMMIT_REACH + 1, x : x + 2 * SUMMIT_REACH + 1]
        if raw[near].max() == inner[y, x]:
            break
    return int(raw[near].max()), int(after[near].max())


def quality(service: Service, name: str) -> Iterator[Row]:
    powers, hollows, peaks, dry, differing = np.zeros(2), np.zeros(3), [], 0, 0
    for seed in SEEDS:
        world = service.world(name, seed)
        places = hilly_area(world)
        chunks = [list(world.chunks(places, post=post)) for post in (None, "erode", "mountains")]
        raw, eroded, shaped = map(grounds, chunks)
        is_wet = joined([read_ground(chunk).freedom == SHORE for chunk in chunks[0]])
        powers += band_power(eroded - raw), band_power(shaped - raw)
        hollows += [in_hollows(heights, is_wet) for heights in (raw, eroded, shaped)]
        dry += int((~is_wet).sum())
        peaks.append(summits(raw, shaped))
        at_once = Mountains(TileGrid(SIZE, world.profile.bounds), 1, region=ACROSS * SIZE)
        whole = InProcess(at_once, Model(ERODE), world.chunk)
        differing += int((grounds([whole.chunk(*place) for place in places]) != shaped).sum())

    theirs, ours = np.sqrt(powers / len(SEEDS))
    measure = f"{name}: RMS change at wavelengths of 48 to 192 columns, against `erode`"
    yield Row(measure, ours / theirs, at_least=2, detail=f"{ours:.2f} and {theirs:.2f} blocks")
    detail = "raw {:.1%}, `erode` {:.1%}, `mountains` {:.2%}".format(*hollows / dry)
    measure = f"{name}: dry land in closed hollows, against raw"
    yield Row(measure, hollows[2] / hollows[0], at_most=0.5, detail=detail)
    detail = "the worst of " + ", ".join(f"{before} to {after}" for before, after in peaks)
    kept = min(100 * after / before for before, after in peaks)
    yield Row(f"{name}: the highest summit", kept, "%", at_least=95, detail=detail)
    measure = f"{name}: heights that differ, chunk by chunk against a whole area"
    yield Row(measure, differing, "", at_most=0, detail="each area as one region")


def cpu_seconds() -> float:
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def milliseconds_a_chunk(posts: list[str], area: Rect, **given: Any) -> list[float]:
    """Of all CPU time in a job. In turns, and the best of each, since a host's speed wanders."""
    seconds: dict[str, list[float]] = {post: [] for post in posts}
    for post in posts * 2:
        with (
            tempfile.TemporaryDirectory() as store,
            Service(Settings.load(**given, store=store, workers=1)) as service,
        ):
            world = service.world()
            world.chunk(0, 0, post="erode")  # Starts the worker, the generator and the model.
            started = cpu_seconds()
            assert service.jobs.run(world, area, post).generated == area.count
            seconds[post].append(cpu_seconds() - started)
    return [1000 * min(each) / area.count for each in seconds.values()]


def pregeneration(name: str, game: Path) -> Row:
    posts = ["erode", "mountains"]
    theirs, ours = milliseconds_a_chunk(posts, PREGEN, profile=name, game=game, seed=SEEDS[0])
    measure = f"{name}: all CPU time a chunk in a 20 × 20 pre-generation, against `erode`"
    return Row(measure, ours / theirs, at_most=2, detail=f"{ours:.0f} ms and {theirs:.0f} ms")


def real_tile(path: Path) -> Map:
    """In blocks of 90 m, as its columns are that far apart. Voids take their neighbours' mean."""
    with zipfile.ZipFile(path) as archive:
        metres = np.frombuffer(archive.read(archive.namelist()[0]), ">i2").reshape(1201, 1201)
    heights = np.where(metres == -32768, np.nan, metres / 90)
    while (void := np.isnan(heights)).any():
        around = np.stack([np.roll(heights, by, axis) for by in (-1, 1) for axis in (0, 1)])
        with np.errstate(invalid="ignore"):
            heights[void] = (np.nansum(around, axis=0) / np.isfinite(around).sum(axis=0))[void]
    return heights


def rows(options: argparse.Namespace) -> Iterator[Row]:
    game, names = libtcod().parent, options.profile or ["demo", "libtcod"]  # type: ignore[no-untyped-call]
    if options.only != "cost":
        with (
            tempfile.TemporaryDirectory() as store,
            Service(Settings.load(profile=names, game=game, store=store, workers=1)) as service,
        ):
            for name in names:
                yield from quality(service, name)
    if options.real:
        real = real_tile(options.real)
        share = 100 * in_hollows(real, real <= 0) / (real > 0).sum()
        yield Row("The real tile: dry land in closed hollows", share, "%", detail="90 m a block")
    if options.only != "land":
        yield from (pregeneration(name, game) for name in names)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", type=Path, help="an SRTM3 tile, as .hgt.zip")
    parser.add_argument("--profile", action="append", choices=("demo", "libtcod"))
    parser.add_argument("--only", choices=("land", "cost"))
    report("Mountains", rows(parser.parse_args()))
    print("\nFor the H100's row, run `python -m tgen.neural.gpu_check` on one.")
