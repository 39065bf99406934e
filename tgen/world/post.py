"""Post-processing chunks while their neighbours are still being generated.

    raw chunks (the pool) ─▶ read their ground ─▶ infer, in batches ─▶ apply and encode

Reading and applying share a few threads; one more owns the models, and so the GPU.
"""

import queue
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from cachetools import LRUCache

from tgen.generator import Profile
from tgen.limits import MIB
from tgen.neural.catalog import ERODE_1, catalog, fingerprint, read_model_file
from tgen.neural.ground import Ground, read_ground
from tgen.terrain import tgc
from tgen.world.errors import ClosedError

if TYPE_CHECKING:
    from tgen.neural.model import Heights, Model
    from tgen.neural.stage import Place, Stage

RawChunks = Callable[[int, int], Future[bytes]]

_CACHE_BYTES = 192 * MIB


class _Raw(NamedTuple):
    data: bytes
    ground: Ground


@dataclass(eq=False)
class _Task:
    world: str
    place: "Place"
    stage: "Stage"
    missing: int
    result: Future[bytes] = field(default_factory=Future)
    raws: dict["Place", _Raw] = field(default_factory=dict)

    def grounds(self) -> dict["Place", Ground]:
        return {place: raw.ground for place, raw in self.raws.items()}


class PostProcessors:
    def __init__(self, models: Iterable[str], device: str, *, workers: int) -> None:
        self._files = catalog(models)
        self.names = list(self._files)
        self._device = device
        # Inference costs about a quarter of what generating does, and must not crowd it out.
        self._threads = max(1, min(workers // 4, 8))
        self._loading = threading.RLock()
        self._contents: dict[str, bytes] = {}
        self._fingerprints: dict[str, str] = {}
        self._models: dict[str, Model] = {}

        self._lock = threading.Lock()
        self._cache = LRUCache[tuple[str, "Place"], _Raw](
            _CACHE_BYTES, lambda raw: len(raw.data) + raw.ground.nbytes + 2048
        )
        self._reading = [threading.Lock() for _ in range(64)]
        self._open: set[_Task] = set()
        self._closed = False
        self._helpers = ThreadPoolExecutor(max(2, workers // 2), "tgen-post")
        self._inference = ThreadPoolExecutor(1, "tgen-infer")
        self._ready: queue.SimpleQueue[tuple[_Task, Heights]] = queue.SimpleQueue()

    def fingerprint(self, name: str) -> str:
        """Changes whenever the chunks could."""
        if name not in self._fingerprints:
            self._fingerprints[name] = fingerprint(self._content(name))
        return self._fingerprints[name]

    def load(self, name: str) -> "Model":
        """The model, checked and on its device. Raises ModelError or DeviceError."""
        from tgen.neural.devices import load_model

        with self._loading:
            if name not in self._models:
                file, content = self._files[name], self._content(name)
                self._models[name] = load_model(file, content, self._device, self._threads)
            return self._models[name]

    def load_at_start(self) -> None:
        """Every model but the superseded one, which few will ever ask for."""
        for name, file in self._files.items():
            if file != ERODE_1:
                self.load(name)

    def submit(
        self, name: str, profile: Profile, x: int, y: int, raw: RawChunks, *, world: str
    ) -> Future[bytes]:
        """The processed chunk as .tgc. `raw` orders a raw chunk of the world keyed `world`."""
        from tgen.neural.stage import Stage

        stage = Stage(self.load(name), profile.chunk_size, profile.bounds)
        places = stage.neighbours(x, y)
        task = _Task(world, (x, y), stage, missing=len(places))
        with self._lock:
            if self._closed:
                raise ClosedError
            self._open.add(task)
            cached = {place: self._cache.get((world, place)) for place in places}
        orders: list[Future[bytes]] = []
        self._guard(task, self._gather, cached, raw, orders)
        task.result.add_done_callback(lambda _: self._end(task, orders))
        return task.result

    def close(self) -> None:
        with self._lock:
            self._closed = True
            tasks = list(self._open)
        for task in tasks:
            _fail(task, ClosedError())
        for threads in (self._helpers, self._inference):
            threads.shutdown(wait=False, cancel_futures=True)

    def _content(self, name: str) -> bytes:
        """Read once, so that a file replaced meanwhile cannot write under the old one's key."""
        if name not in self._contents:
            self._contents.setdefault(name, read_model_file(self._files[name]))
        return self._contents[name]

    def _gather(
        self,
        task: _Task,
        cached: Mapping["Place", _Raw | None],
        raw: RawChunks,
        orders: list[Future[bytes]],
    ) -> None:
        def order(place: "Place") -> None:
            orders.append(raw(*place))
            orders[-1].add_done_callback(lambda done: self._later(task, self._read, place, done))

        for place, known in cached.items():
            if known is None:
                order(place)
            else:
                self._arrive(task, place, known)

    def _read(self, task: _Task, place: "Place", order: Future[bytes]) -> None:
        data, key = order.result(), (task.world, place)
        # Up to nine tasks get a chunk at the same moment. One reads it while the others wait.
        with self._reading[hash(key) % len(self._reading)]:
            with self._lock:
                raw = self._cache.get(key)
            if raw is None:
                raw = _Raw(data, read_ground(tgc.decode(data)))
                with self._lock, suppress(ValueError):  # one that is larger than the whole cache
                    self._cache[key] = raw
        self._arrive(task, place, raw)

    def _arrive(self, task: _Task, place: "Place", raw: _Raw) -> None:
        with self._lock:
            task.raws[place] = raw
            task.missing -= 1
            if task.missing:
                return
        self._ready.put((task, task.stage.tile(*task.place, task.grounds())))
        self._inference.submit(self._infer_what_is_ready)

    def _infer_what_is_ready(self) -> None:
        """Batches are whatever came in during the last one, so a lone request never waits."""
        groups: dict[tuple[Model, int], list[tuple[_Task, Heights]]] = defaultdict(list)
        while not self._ready.empty():
            task, tile = self._ready.get()
            groups[task.stage.model, len(tile)].append((task, tile))
        for (model, _), group in groups.items():
            for start in range(0, len(group), model.batch):
                batch = group[start : start + model.batch]
                if batch := [(task, tile) for task, tile in batch if not task.result.done()]:
                    self._infer(model, *zip(*batch, strict=True))

    def _infer(
        self, model: "Model", tasks: tuple[_Task, ...], tiles: tuple["Heights", ...]
    ) -> None:
        try:
            changes = model.predict(np.stack(tiles))
        except Exception as error:
            for task in tasks:
                _fail(task, error)
        else:
            for task, change in zip(tasks, changes, strict=True):
                self._later(task, self._apply, change)

    def _apply(self, task: _Task, change: "Heights") -> None:
        chunk = tgc.decode(task.raws[task.place].data)
        data = tgc.encode(task.stage.apply(chunk, task.grounds(), change))
        with suppress(InvalidStateError):
            task.result.set_result(data)

    def _end(self, task: _Task, orders: list[Future[bytes]]) -> None:
        with self._lock:
            self._open.discard(task)
            # The caller may keep the future, and through it the task, for a long time.
            task.raws = {}
        while orders:
            orders.pop().cancel()

    def _later(self, task: _Task, step: Callable[..., None], *arguments: object) -> None:
        with suppress(RuntimeError):  # closed, which has failed the task already
            self._helpers.submit(self._guard, task, step, *arguments)

    def _guard(self, task: _Task, step: Callable[..., None], *arguments: object) -> None:
        try:
            if not task.result.done():
                step(task, *arguments)
        except Exception as error:
            _fail(task, error)


def _fail(task: _Task, error: Exception) -> None:
    with suppress(InvalidStateError):
        task.result.set_exception(error)
