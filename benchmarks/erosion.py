"""Erosion: how well the bundled model follows the simulator, and what it costs."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from benchmarks.report import Row, report
from tests.outside import libtcod
from tgen.neural import gpu_check
from tgen.neural.catalog import ERODE
from tgen.neural.ground import Ground, read_ground
from tgen.neural.model import Heights, Model
from tgen.neural.stage import Stage
from tgen.neural.steps import Need
from tgen.neural.tile_grid import TileGrid
from tgen.neural.torch_model import FLOAT_TOLERANCE, HALF_TOLERANCE, TorchModel
from tgen.neural.training.dataset import MAP, Batch
from tgen.neural.training.evaluate import LinearBaseline, Score, predict_maps
from tgen.neural.training.simulator import HALO, simulate
from tgen.terrain import Chunk
from tgen.terrain.rings import Coordinates
from tgen.world import Service, Settings, World
from tgen.world.samples import sample_areas, sample_maps

SIZE = 256
TEST_MAPS, BASELINE_MAPS = 16, 8
HOME = (32803, 32803)
"""In the demo: sea, a village, woods, caves and a mountain."""
JUNGLE = (31218, 5392)
"""The costliest kind of chunk to apply a change to."""
AREA = [(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1)]


def surroundings(world: World, x: int, y: int) -> list[Chunk]:
    """The 3×3 area around (x, y), and the ring around that."""
    return list(world.chunks((x + i, y + j) for j in range(-2, 3) for i in range(-2, 3)))


def quickest(*works: Callable[[], object], rounds: int = 7) -> list[float]:
    """Each one's least CPU time. They take turns, so that a noisy moment hits them alike."""
    times = np.empty((rounds, len(works)))
    for turn, index in np.ndindex(times.shape):
        start = time.thread_time()
        works[index]()
        times[turn, index] = time.thread_time() - start
    return list(times.min(axis=0))


def simulated(service: Service, profile: str, count: int, for_testing: bool) -> Batch:
    heights = np.stack(list(sample_maps(service, profile, count, MAP, for_testing)))
    return heights, np.stack([simulate(ground)[HALO:-HALO, HALO:-HALO] for ground in heights])


def accuracy(model: Model, name: str, training: Batch, test: Batch) -> Iterator[Row]:
    heights, target = test
    score = Score.of(predict_maps(model, heights), target)
    linear = Score.of(LinearBaseline({name: training}).predict_maps(heights), target)
    for what, ours, theirs, least in (
        ("the height change", score.r2, linear.r2, 0.97),
        ("its fine detail", score.detail_r2, linear.detail_r2, 0.85),
    ):
        detail = f"{len(heights)} unseen maps; linear baseline, fitted to {name}: {theirs:.2f}"
        yield Row(f"{name}: R² of {what}", ours, "", at_least=least, detail=detail)


def around(heights: Heights, halo: int, x: int, y: int, side: int = SIZE) -> Heights:
    """The tile of the chunk that is (x, y) from the middle of some surroundings."""
    top, left = (y + 2) * SIZE, (x + 2) * SIZE
    return heights[top - halo : top + side + halo, left - halo : left + side + halo]


def seams(model: Model, name: str, heights: Heights) -> Row:
    whole = np.rint(model.predict(around(heights, model.halo, *AREA[0], 3 * SIZE)[None])[0])
    tiles = np.stack([around(heights, model.halo, *place) for place in AREA])
    parts = list(model.predict(tiles))
    differing = int((np.rint(np.block([parts[:3], parts[3:6], parts[6:]])) != whole).sum())
    measure = f"{name}: heights that differ, chunk by chunk against a whole 3×3"
    return Row(measure, differing, "", at_most=0)


def against_simulator(model: Model, heights: Heights) -> Row:
    tile, wider = (around(heights, halo, *AREA[4]) for halo in (model.halo, HALO))
    ours, theirs = quickest(partial(model.predict, tile[None]), partial(simulate, wider), rounds=25)
    detail = f"{ours * 1000:.1f} ms against {theirs * 1000:.1f} ms a chunk, each with its halo"
    return Row(
        "Inference against the simulator, one thread", theirs / ours, at_least=3, detail=detail
    )


def stage_seconds(model: Model, world: World, places: list[Coordinates]) -> list[list[float]]:
    """For each chunk, the whole stage and inference alone.

    In an area, each chunk's ground is read once and serves its eight neighbours too.
    """
    stage = Stage(TileGrid(SIZE, world.profile.bounds), model.tiling)
    needed = sorted({near for place in places for near in stage.neighbours(*place)})
    chunks = dict(zip(needed, world.chunks(needed), strict=True))
    grounds: dict[Need, Ground] = {place: read_ground(chunk) for place, chunk in chunks.items()}

    def everything(place: Coordinates) -> None:
        chunk = replace(chunks[place])  # a copy has forgotten what it worked out last time
        grounds[place] = read_ground(chunk)
        stage.apply(chunk, grounds, model)

    def both(place: Coordinates) -> list[float]:
        tile = stage.tile(*place, grounds)
        return quickest(partial(everything, place), partial(model.predict, tile[None]))

    return [both(place) for place in places]


def whole_stage(name: str, seconds: list[list[float]]) -> Row:
    whole, alone = np.mean(seconds, axis=0)
    ratios = np.divide(*np.transpose(seconds))
    detail = (
        f"{whole * 1000:.1f} ms against {alone * 1000:.1f} ms a chunk; "
        f"{len(ratios)} chunks, from {ratios.min():.1f}× to {ratios.max():.1f}×"
    )
    measure = f"{name}: the whole stage against inference alone"
    return Row(measure, whole / alone, at_most=2, detail=detail)


def stage_on_test_maps(model: Model, service: Service, name: str) -> Row:
    seconds = []
    for world, areas in sample_areas(service, name, TEST_MAPS, MAP, for_testing=True):
        for area in areas:
            seconds += stage_seconds(model, world, [place for row in area for place in row])
    return whole_stage(f"{name}, the unseen maps", seconds)


def stage_around(model: Model, name: str, world: World, middle: Coordinates) -> Row:
    places = [(middle[0] + x, middle[1] + y) for x, y in AREA]
    return whole_stage(name, stage_seconds(model, world, places))


def pytorch(model: Model, tiles: Heights) -> Iterator[Row]:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    expected = model.predict(tiles)
    for half, tolerance in ((False, FLOAT_TOLERANCE), (True, HALF_TOLERANCE)):
        change = TorchModel(ERODE, device=device, half=half).predict(tiles)
        yield Row(
            f"PyTorch in float{16 if half else 32} against ONNX Runtime",
            float(np.abs(change - expected).max()),
            " blocks",
            at_most=tolerance,
            detail=f"the largest difference in {len(tiles)} chunks, on the {device}",
        )
    if device == "cuda":
        on_gpu = TorchModel(ERODE, device=device)
        batch = np.resize(tiles, (on_gpu.batch, *tiles.shape[1:]))
        yield Row(
            "On the GPU, batched, transfers included",
            gpu_check.chunks_a_second(on_gpu, batch, seconds=3),
            " chunks/s",
            at_least=gpu_check.H100_CHUNKS_A_SECOND,
            detail=f"{torch.cuda.get_device_name()}; the target is for an H100",
        )


def rows() -> Iterator[Row]:
    model, tiles = Model(ERODE), []
    game = libtcod().parent  # type: ignore[no-untyped-call]
    settings = Settings.load(profile=["demo", "libtcod"], game=game, seed=26879, store="off")
    with Service(settings) as service:
        for name in service.profiles:
            training = simulated(service, name, BASELINE_MAPS, for_testing=False)
            yield from accuracy(model, name, training, simulated(service, name, TEST_MAPS, True))
            world = service.world(name)
            chunks = surroundings(world, *HOME)
            maps = [read_ground(chunk).height for chunk in chunks]
            heights = np.block([maps[at : at + 5] for at in range(0, 25, 5)]).astype(np.float32)
            yield seams(model, name, heights)
            yield stage_on_test_maps(model, service, name)
            tiles += [around(heights, model.halo, *place) for place in AREA[:3]]
        demo = service.world("demo")
        yield stage_around(model, "demo, home", demo, HOME)
        yield stage_around(model, "demo, dense jungle", demo, JUNGLE)
    yield against_simulator(model, heights)
    yield from pytorch(model, np.stack(tiles))


if __name__ == "__main__":
    report("Erosion", rows())
    if not torch.cuda.is_available():
        print("\nThe H100 row was not measured: this machine has no GPU.")
