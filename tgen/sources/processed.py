"""The source that post-processes another: gather the neighbours, infer, apply.

All three happen in the workers. Only a GPU infers here in the parent, which holds the one copy of
its model and sends it tiles in batches.
"""

import asyncio
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
import zstandard
from cachetools import LRUCache, cached

from tgen.limits import MIB
from tgen.neural.ground import Ground, read_ground
from tgen.sources.spec import PostProcessor, Source, WorldSpec
from tgen.terrain import tgc
from tgen.workers.loop import all_of, finished, in_thread
from tgen.workers.once import Once
from tgen.workers.pool import Pool, Resident

if TYPE_CHECKING:  # These load ONNX Runtime, which a raw world never needs.
    from tgen.neural.model import Heights, Model
    from tgen.neural.stage import Bounds, Place, Stage

T = TypeVar("T")

CACHE_BYTES = 192 * MIB
SECONDS = 600
"""The time limit for each step of one chunk."""
_WORKER_CACHE_BYTES = 64 * MIB


class _Neighbour(NamedTuple):
    raw: bytes
    packed_ground: bytes


class Models:
    """What the processed sources of all worlds share."""

    def __init__(self, device: str) -> None:
        self._device = device
        self._loaded: dict[str, Model] = {}
        self._loading = Once["Model"]()
        self._device_turn = asyncio.Lock()
        self._waiting: list[tuple[Model, Heights, asyncio.Future[Heights]]] = []
        self.neighbours = Once[_Neighbour](CACHE_BYTES, lambda kept: sum(map(len, kept)))

    def load(self, post: PostProcessor) -> "Model":
        """The model, checked and on its device. Blocks, and raises ModelError or DeviceError."""
        from tgen.neural.devices import load_model

        if post.name not in self._loaded:
            self._loaded[post.name] = load_model(post.path, post.content, self._device)
        return self._loaded[post.name]

    async def get(self, post: PostProcessor) -> "Model":
        load = partial(in_thread, self.load, post)
        return self._loaded.get(post.name) or await self._loading.get(post.name, load)

    async def infer(self, model: "Model", tile: "Heights") -> "Heights":
        """A batch is whatever came in during the last one, so a lone request never waits."""
        change: asyncio.Future[Heights] = asyncio.get_running_loop().create_future()
        self._waiting.append(mine := (model, tile, change))
        try:
            async with self._device_turn:
                if not change.done():
                    alike = [
                        (other_tile, other_change)
                        for other, other_tile, other_change in self._waiting
                        if other is model
                        and other_tile.shape == tile.shape
                        and not other_change.done()
                    ]
                    tiles, changes = zip(*alike[: model.batch], strict=True)
                    results = await finished(in_thread(lambda: model.predict(np.stack(tiles))))
                    for each, result in zip(changes, results, strict=True):
                        each.set_result(result)
            return change.result()
        finally:
            self._waiting = [entry for entry in self._waiting if entry is not mine]


@dataclass(frozen=True)
class Processed:
    world: WorldSpec
    raw: Source
    workers: Pool
    models: Models

    async def chunk(self, x: int, y: int) -> bytes:
        post, profile = self.world.post, self.world.profile
        assert post
        model = await self.models.get(post)
        scene = _Scene(x, y, profile.chunk_size, profile.bounds, {})
        places = scene.stage(model).neighbours(x, y)
        around = dict(zip(places, await all_of(map(self._neighbour, places)), strict=True))
        scene.packed_grounds.update({place: each.packed_ground for place, each in around.items()})
        change = None
        if model.batch > 1:
            change = await self.models.infer(model, await self._in_worker(scene.tile, post))
        return await self._in_worker(partial(scene.apply, around[x, y].raw, change), post)

    async def _neighbour(self, place: "Place") -> _Neighbour:
        async def read() -> _Neighbour:
            raw = await self.raw.chunk(*place)
            return _Neighbour(raw, await self.workers.run(partial(_packed_ground, raw), SECONDS))

        return await self.models.neighbours.get((self.raw.world.key, place), read)

    async def _in_worker(self, step: Callable[["Model"], T], post: PostProcessor) -> T:
        from tgen.neural.model import Model

        load = partial(Model, post.path, post.content)
        model = Resident(post.fingerprint, load, SECONDS, is_generator=False)
        return await self.workers.run(step, SECONDS, needs=model)


@dataclass(frozen=True)
class _Scene:
    """A chunk's place and the ground round it, as a worker gets them."""

    x: int
    y: int
    size: int
    bounds: "Bounds"
    packed_grounds: dict["Place", bytes]

    def stage(self, model: "Model") -> "Stage":
        from tgen.neural.stage import Stage

        return Stage(model, self.size, self.bounds)

    def tile(self, model: "Model") -> "Heights":
        return self.stage(model).tile(self.x, self.y, self._grounds())

    def apply(self, raw: bytes, change: "Heights | None", model: "Model") -> bytes:
        stage, grounds = self.stage(model), self._grounds()
        if change is None:
            change = model.predict(stage.tile(self.x, self.y, grounds)[None])[0]
        return tgc.encode(stage.apply(tgc.decode(raw), grounds, change))

    def _grounds(self) -> dict["Place", Ground]:
        return {place: _unpack(packed) for place, packed in self.packed_grounds.items()}


def _packed_ground(raw: bytes) -> bytes:
    """Each ground crosses to a worker nine times or more, so it is worth compressing."""
    return zstandard.compress(pickle.dumps(read_ground(tgc.decode(raw))), 1)


@cached(LRUCache(_WORKER_CACHE_BYTES, lambda ground: ground.nbytes + 4096))
def _unpack(packed: bytes) -> Ground:
    ground: Ground = pickle.loads(zstandard.decompress(packed))
    return ground
