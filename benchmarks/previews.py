"""The demo's preview: its cost against full chunks, and how well it matches them."""

import itertools
import math
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.report import Row, report
from tgen.export import Feed, export_area
from tgen.terrain import Chunk
from tgen.terrain.areas import Rect
from tgen.terrain.entities import UNITS_PER_BLOCK
from tgen.tiles import Tiler
from tgen.tiles.scheme import CHUNK_ZOOM, NEAR_ZOOM, Tile
from tgen.world import World

SEED, HOME, SIZE = 26879, 32803, 256
OVERVIEW = Rect(32700, 32700, 32899, 32899)
SURVEYED = Rect(32792, 32792, 32811, 32811)
ROUNDS = 5
MORE_VILLAGES = 30


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def speed_rows(folder: Path) -> list[Row]:
    """One worker each. Every measure alternates with full chunks, and the medians are compared."""
    empty, filling = (World("demo", SEED, store=folder / name, workers=1) for name in "ab")
    places = zip(range(32700, 32900, 7), itertools.cycle(range(32700, 32900, 11)))
    fresh = ((x, y + shift) for x, y in list(places) for shift in range(0, 200, 8))

    def chunks(count: int) -> None:
        for place in itertools.islice(fresh, count):
            filling.backend.loop.run(partial(filling.source(None).chunk, *place))

    def overview() -> None:
        feed = Feed(empty.chunks, SIZE, empty.profile.bounds, previews=empty.previews)
        export_area(feed, OVERVIEW, folder / "overview.png", scale=64)

    def tile(z: int) -> None:
        place = HOME >> CHUNK_ZOOM - z
        draw = partial(Tiler(empty.backend).picture, empty.source(None), Tile(z, place, place))
        empty.backend.loop.run(draw, empty.backend.request())

    def against(work: Callable[[], object], count: int, rounds: int) -> tuple[float, float]:
        pairs = [(seconds(work), seconds(partial(chunks, count)) / count) for _ in range(rounds)]
        ours, chunk = map(statistics.median, zip(*pairs, strict=True))
        return ours, chunk

    with empty, filling:
        tile(0)
        chunks(1)
        whole, chunk = against(overview, 30, 3)
        tiles = {z: against(partial(tile, z), 4, ROUNDS) for z in range(NEAR_ZOOM)}
        assert not empty.store.world_keys()
    ratios = {z: ours / each for z, (ours, each) in tiles.items()}
    worst = max(ratios, key=ratios.__getitem__)
    return [
        Row(
            "A picture of 200 × 200 chunks at 64 blocks a pixel",
            whole / chunk,
            " chunks",
            at_most=100,
            detail=f"{whole:.2f} s, and {1000 * chunk:.0f} ms a chunk",
        ),
        Row(
            "A far tile from an empty store, at the slowest zoom",
            ratios[worst],
            " chunks",
            at_most=5,
            detail=f"{1000 * tiles[worst][0]:.0f} ms at zoom {worst}; "
            f"the median zoom takes {statistics.median(ratios.values()):.1f} chunks",
        ),
    ]


def lanterns(chunk: Chunk) -> Iterator[tuple[float, float]]:
    """In blocks. Only a village has them, on the roads just off its square."""
    for each in chunk.static_objects:
        if each.type_name == "Lantern":
            yield each.position[0] / UNITS_PER_BLOCK, each.position[1] / UNITS_PER_BLOCK


def accuracy_rows() -> list[Row]:
    with World("demo", SEED, store="off") as world:
        side, corner = SURVEYED.x1 - SURVEYED.x0 + 1, SURVEYED.x0 * SIZE
        # Odd blocks, which a chunk interpolates and the preview does not.
        preview = world.preview(corner + 31, corner + 31, 64, 4 * side)
        real, lit = np.empty_like(preview.ground), list[tuple[float, float]]()
        for chunk in world.chunks(SURVEYED):
            i, j = 4 * (chunk.x - SURVEYED.x0), 4 * (chunk.y - SURVEYED.y0)
            real[j : j + 4, i : i + 4] = chunk.ground[31::64, 31::64]
            lit += lanterns(chunk)

        around = world.landmarks(corner - SIZE, corner - SIZE, 100 * SIZE, 100 * SIZE)
        villages = [(each.x, each.y) for each in around if each.name == "village"]
        misses = [min(math.dist(lantern, each) for each in villages) for lantern in lit]
        for x, y in villages[-MORE_VILLAGES:]:
            near = lanterns(world.chunk(x // SIZE, y // SIZE))
            misses.append(min((math.dist((x, y), each) for each in near), default=math.inf))
    return [
        Row(
            "Correlation of previewed with real ground heights",
            np.corrcoef(preview.ground.ravel(), real.ravel())[0, 1],
            "",
            at_least=0.98,
            detail=f"{real.size:,} columns of {side**2} chunks; "
            f"{np.abs(preview.ground - real).mean():.2f} blocks apart on average",
        ),
        Row(
            "From a previewed village to a real one's lanterns, at most",
            max(misses),
            " blocks",
            at_most=SIZE,
            detail=f"all {len(lit)} lanterns in those chunks, and {MORE_VILLAGES} more villages",
        ),
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        report("Previews", [*speed_rows(Path(temporary)), *accuracy_rows()])
