"""`mountains` or `rivers` on a made-up range, to check and time a device against the CPU."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from tgen.neural.arrays import Maps
from tgen.neural.model import Model
from tgen.neural.mountains.processor import Mountains
from tgen.neural.steps import InProcess, Step
from tgen.neural.synthetic import synthetic_terrain
from tgen.neural.tile_grid import TileGrid
from tgen.terrain.chunk import Chunk
from tgen.terrain.height_blocks import blocks_by_height
from tgen.terrain.surface import surface_of

_SIZE = 256
_PLACES = [(0, 0), (1, 0), (0, 1), (1, 1)]
"""The chunks of one region. A large area needs about one step of each kind for each."""


class Trial:
    def __init__(self, reference: Model, kind: type[Mountains] = Mountains) -> None:
        """`reference` is the bundled network, on the CPU."""
        dome = 160 - 0.55 * np.hypot(*(np.indices((2 * _SIZE, 2 * _SIZE)) - _SIZE))
        land = synthetic_terrain(2 * _SIZE, seed=2, slope=0.7)
        self._heights = (land - land.mean() + dome).astype(np.int32)
        self._mountains, self._reference = kind(TileGrid(_SIZE, (0, 0, 1, 1)), 1), reference
        self._on_cpu = InProcess(self._mountains, reference, self._raw_chunk)

    def differences(self, model: Model) -> Iterator[tuple[str, float]]:
        """Each as a share of the columns, or of the cells."""
        on_device = InProcess(self._mountains, model, self._raw_chunk)
        pairs = [(on_device.chunk(*place), self._on_cpu.chunk(*place)) for place in _PLACES]
        for what, differs in (
            ("heights", [a.height != b.height for a, b in pairs]),
            ("block types", [surface_of(a).ids != surface_of(b).ids for a, b in pairs]),
            ("depths of water", [a.count != b.count for a, b in pairs]),
        ):
            yield f"{what} that differ from NumPy's and ONNX Runtime's", float(np.mean(differs))
        for step, batch in self._batches:
            together, alone = step.infer(model, batch)[-1], step.infer(model, batch[-1:])[0]
            names = together.keys() & {"change", "level", "way"}
            share = max(float(np.mean(np.abs(1.0 * together[n] - alone[n]) > 0.5)) for n in names)
            name = type(step).__name__.lower().removeprefix("river")
            yield f"heights that differ in a batch of {name}s", share

    def chunks_a_second(self, model: Model, batch_size: int, seconds: float) -> float:
        """Of all that the device does: a step of each kind for each four chunks."""

        def once() -> int:
            for step, batch in self._batches:
                step.infer(model, [batch[n % len(batch)] for n in range(batch_size)])
            return batch_size * len(_PLACES)

        return a_second(once, seconds)

    def worker_seconds(self) -> float:
        """What is left to the CPU for each chunk, without trees, caves, decoding or storing."""
        steps = [step for step, _ in self._batches]
        again = InProcess(self._mountains, self._reference, self._raw_chunk)
        again.kept.update({n: part for n, part in self._on_cpu.kept.items() if _uses_model(n)})
        start = time.process_time()
        for step in steps:
            step.gather(again.parts(step.needs()))
        for place in _PLACES:
            again.chunk(*place)
        return (time.process_time() - start) / len(_PLACES)

    @cached_property
    def _batches(self) -> Sequence[tuple[Step, list[Maps]]]:
        """For each kind of step, two that differ."""
        self._on_cpu.chunk(0, 0)
        kept = (step for step in self._on_cpu.kept if isinstance(step, Step) and step.uses_model)
        batches = []
        for step in {type(step): step for step in kept}.values():
            maps = step.gather(self._on_cpu.parts(step.needs()))
            turned = {name: each[..., ::-1, ::-1].copy() for name, each in maps.items()}
            batches.append((step, [turned, maps]))
        return batches

    def _raw_chunk(self, x: int, y: int) -> Chunk:
        height = self._heights[y * _SIZE : (y + 1) * _SIZE, x * _SIZE : (x + 1) * _SIZE]
        blocks = blocks_by_height(height, sea=0).reshape(-1, 4)
        return Chunk(x=x, y=y, bottom=height - 1, count=np.ones_like(height), blocks=blocks)


def a_second(work: Callable[[], int], seconds: float) -> float:
    """The rate of `work`, which says how much it did, over about so many seconds."""
    if seconds:
        work()  # the first of a shape allocates, and picks kernels
    start, done = time.perf_counter(), 0
    while not done or time.perf_counter() - start < seconds:
        done += work()
    return done / (time.perf_counter() - start)


def _uses_model(need: object) -> bool:
    return isinstance(need, Step) and need.uses_model
