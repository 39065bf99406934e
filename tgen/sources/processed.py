"""The source that post-processes another: gather the neighbours, infer, apply.

All three happen in the workers, and the parent passes their results on unopened. Only a GPU infers
here in the parent, which holds the one copy of its model and sends it batches.
"""

import asyncio
import pickle
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import zstandard
from cachetools import LRUCache, cached

from tgen.errors import LimitError
from tgen.formats import tgc
from tgen.heightmap import HeightmapProfile
from tgen.limits import CHUNK_LAYERS, MIB
from tgen.neural.arrays import Maps
from tgen.neural.catalog import ModelFile
from tgen.neural.probe import Probe, describe_cpu, digest_of
from tgen.neural.steps import Need, Processor, Step, run_step
from tgen.neural.tile_grid import TileGrid
from tgen.sources.arithmetic import Arithmetic, Variant
from tgen.sources.spec import Source, WorldSpec
from tgen.terrain import Chunk
from tgen.terrain.rings import Coordinates
from tgen.workers.loop import all_of, finished, in_thread
from tgen.workers.pool import Pool, Resident
from tgen.workers.single_flight import SingleFlight

if TYPE_CHECKING:  # It loads ONNX Runtime, which a raw world never needs.
    from tgen.neural.model import Model

T = TypeVar("T")

CACHE_BYTES = 192 * MIB
STEP_CACHE_BYTES = 128 * MIB
SECONDS = 600
"""The time limit for each step of one chunk."""
_WORKER_CACHE_BYTES = 64 * MIB
_AT_ONCE = 64
"""Of what one step needs. Small chunks have thousands of neighbours, which would fill the queue."""


class _Neighbour(NamedTuple):
    raw: bytes
    packed: bytes


class _Waiting(NamedTuple):
    kind: object
    maps: Maps
    result: asyncio.Future[Maps]


class Models:
    """What the processed sources of all worlds share."""

    def __init__(self, device: str) -> None:
        self._device = device
        self._loaded: dict[str, Model] = {}
        self._loading = SingleFlight["Model"]()
        self._device_turn = asyncio.Lock()
        self._waiting: list[_Waiting] = []
        self._on_cpu = SingleFlight["Model"](MIB)
        self.arithmetics: dict[Hashable, Arithmetic] = {}
        self.neighbours = SingleFlight[_Neighbour](CACHE_BYTES, lambda kept: sum(map(len, kept)))
        self.steps = SingleFlight[bytes](STEP_CACHE_BYTES, len)

    def load(self, file: ModelFile) -> "Model":
        """The model, checked and on its device. Blocks, and raises ModelError or DeviceError."""
        from tgen.neural.devices import load_model

        if file.fingerprint not in self._loaded:
            self._loaded[file.fingerprint] = load_model(file.path, file.content, self._device)
        return self._loaded[file.fingerprint]

    async def get(self, file: ModelFile, *, on_cpu: bool = False) -> "Model":
        from tgen.neural.model import Model

        if on_cpu:
            plain = partial(in_thread, Model, file.path, file.content)
            return await self._on_cpu.get(file.fingerprint, plain)
        name, load = file.fingerprint, partial(in_thread, self.load, file)
        return self._loaded.get(name) or await self._loading.get(name, load)

    async def infer(self, model: "Model", step: Step, maps: Maps) -> Maps:
        """A batch is whatever came in during the last one, so a lone request never waits."""
        kind = model, step.kind, [each.shape for each in maps.values()]
        mine = _Waiting(kind, maps, asyncio.get_running_loop().create_future())
        self._waiting.append(mine)
        try:
            async with self._device_turn:
                if not mine.result.done():
                    alike = [w for w in self._waiting if w.kind == kind and not w.result.done()]
                    batch = alike[: model.batch]
                    results = await finished(in_thread(step.infer, model, [w.maps for w in batch]))
                    for each, result in zip(batch, results, strict=True):
                        each.result.set_result(result)
            return mine.result.result()
        finally:
            self._waiting = [entry for entry in self._waiting if entry is not mine]


@dataclass(frozen=True)
class Processed:
    world: WorldSpec
    raw: Source
    workers: Pool
    models: Models
    on_cpu: bool = False
    """Whether to pass over a GPU."""

    async def chunk(self, x: int, y: int) -> bytes:
        return await (await self.run()).chunk(x, y)

    async def variants(self) -> Sequence[Variant]:
        """A host with a GPU has the CPU too, for the worlds that were begun on one."""
        run = await self.run()
        found = [Variant(await run.arithmetic(), self)]
        if run.model.batch > 1:
            found += await replace(self, on_cpu=True).variants()
        return found

    async def run(self) -> "Run":
        post, profile = self.world.post, self.world.profile
        assert post
        if (count := len(self.world.layers)) > CHUNK_LAYERS:
            raise LimitError(
                f"With those of {post.model_name}, a chunk would have {count} layers, and the "
                f"limit is {CHUNK_LAYERS}. Take {count - CHUNK_LAYERS} out of the profile."
            )
        model = await self.models.get(post.file, on_cpu=self.on_cpu)
        size = profile.size if isinstance(profile, HeightmapProfile) else None
        processor = post.processor(model, TileGrid(profile.chunk_size, profile.bounds), size)
        return Run(self, post.file, model, processor)


@dataclass(frozen=True)
class Run:
    """Does a processor's steps for one chunk, or waits for whoever is doing them already."""

    source: Processed
    file: ModelFile
    model: "Model"
    processor: Processor

    async def chunk(self, x: int, y: int) -> bytes:
        parts = await self._parts(self.processor.needs(x, y))
        own = await self._neighbour((x, y))
        return await self._with_model(partial(_apply, self.processor, own.raw, parts))

    async def arithmetic(self) -> Arithmetic:
        """From a probe that runs where the steps do."""
        post, known = self.source.world.post, self.source.models.arithmetics
        assert post
        probe = Probe(
            self.model.tiling.core_for(128) + 2 * self.model.halo, post.strength is not None
        )
        if (name := (self.model, probe)) not in known:
            work = partial(_digest, await self._part(probe))
            digest = await self.source.workers.run(work, SECONDS)
            description = self.model.device_name or describe_cpu()
            known[name] = Arithmetic(digest=digest, description=description)
        return known[name]

    async def _parts(self, needs: Sequence[Need]) -> "_Packed":
        remaining, packed = iter(needs), dict.fromkeys(needs, b"")

        async def work() -> None:
            for need in remaining:
                packed[need] = await self._part(need)

        # Dozens of steps ask together, and starting thousands of chunks would stall the loop.
        has_steps = any(isinstance(need, Step) for need in needs)
        at_once = _AT_ONCE if has_steps else min(4 * self.source.workers.size, _AT_ONCE)
        await all_of(work() for _ in range(min(at_once, len(needs))))
        return _Packed(packed)

    async def _part(self, need: Need) -> bytes:
        if not isinstance(need, Step):
            return (await self._neighbour(need)).packed
        name = self._name, self.model, need
        return await self.source.models.steps.get(name, partial(self._do, need))

    async def _neighbour(self, place: Coordinates) -> _Neighbour:
        workers, reader = self.source.workers, self.processor.read

        async def read() -> _Neighbour:
            data = await self._raw(*place)
            return _Neighbour(data, await workers.run(partial(_read, reader, data), SECONDS))

        return await self.source.models.neighbours.get((self._name, reader, place), read)

    @property
    def _name(self) -> Hashable:
        """Under which its parts are shared."""
        return self.source.raw.world.key

    async def _raw(self, x: int, y: int) -> bytes:
        return await self.source.raw.chunk(x, y)

    async def _do(self, step: Step) -> bytes:
        parts = await self._parts(step.needs())
        if self.model.batch == 1 or not step.uses_model:
            return await self._with_model(partial(_run_step, step, parts))
        gathered = await self.source.workers.run(partial(step.gather, parts), SECONDS, is_long=True)
        return await in_thread(pack, await self.source.models.infer(self.model, step, gathered))

    async def _with_model(self, task: Callable[["Model"], T]) -> T:
        from tgen.neural.model import Model

        load = partial(Model, self.file.path, self.file.content)
        model = Resident(self.file.fingerprint, load, SECONDS, is_generator=False)
        return await self.source.workers.run(task, SECONDS, needs=model, is_long=True)


class _Packed(Mapping[Need, Any]):
    """Parts as a worker gets them. It unpacks only those that it looks at."""

    def __init__(self, packed: dict[Need, bytes]) -> None:
        self._packed = packed
        self._opened: dict[Need, Any] = {}

    def __getitem__(self, need: Need) -> Any:
        if need not in self._opened:
            self._opened[need] = _unpack(self._packed[need])[0]
        return self._opened[need]

    def __iter__(self) -> Iterator[Need]:
        return iter(self._packed)

    def __len__(self) -> int:
        return len(self._packed)


def _read(reader: Callable[[Chunk], object], raw: bytes) -> bytes:
    return pack(reader(tgc.decode(raw)))


def _digest(packed: bytes) -> str:
    return digest_of(_unpack(packed)[0])


def _run_step(step: Step, parts: _Packed, model: "Model") -> bytes:
    return pack(run_step(step, parts, model))


def _apply(processor: Processor, raw: bytes, parts: _Packed, model: "Model") -> bytes:
    return tgc.encode(processor.apply(tgc.decode(raw), parts, model))


def pack(part: object) -> bytes:
    """Most parts cross to a worker nine times or more, so they are worth compressing."""
    return zstandard.compress(pickle.dumps(part), 1)


@cached(LRUCache(_WORKER_CACHE_BYTES, lambda part_and_size: part_and_size[1] + 4096))
def _unpack(packed: bytes) -> tuple[Any, int]:
    pickled = zstandard.decompress(packed)
    return pickle.loads(pickled), len(pickled)
