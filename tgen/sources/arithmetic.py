"""One world, one kind of arithmetic.

Kinds of CPU, GPUs and releases of a library round differently, and chunks from two of them may not
meet at their border. A key cannot say which one made a world, since every host must serve it. So
the first to add a chunk records its kind in `KEY/arithmetic.json`, and only that kind adds more.
"""

import heapq
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from tgen.emulator import GuestFault
from tgen.errors import MixedArithmeticError, StoreError
from tgen.formats import tgc
from tgen.limits import MIB
from tgen.sources.spec import Source, WorldSpec
from tgen.store import Store
from tgen.workers.loop import in_thread
from tgen.workers.pool import Pool
from tgen.workers.single_flight import SingleFlight

_RECORD = "arithmetic.json"
_SAMPLES = 4
"""Of a world with no record, so many stored chunks are made again to learn its kind."""
_VERDICT_SECONDS, _COMPARING_SECONDS = 60, 600
_WRITING_SECONDS = 0.5
"""A record that cannot be read may be one that another process is still writing."""

Claim = Callable[[], None]
"""Call it before storing the chunk. It blocks, and raises StoreError if the chunk must not be."""


class Arithmetic(BaseModel, frozen=True):
    format: Literal[1] = 1
    digest: str
    """Equal for those that give the same bits."""
    description: str


class Variant(NamedTuple):
    arithmetic: Arithmetic
    source: Source


class Maker(Source, Protocol):
    @property
    def workers(self) -> Pool: ...

    async def variants(self) -> Sequence[Variant] | None:
        """The ways in which this host can make the world, the best first.

        Empty if every host gives the same. None if that is not known until a chunk has been made.
        """


class ArithmeticGuard:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._reproducing = SingleFlight[list[str]](MIB, values=lambda took: _VERDICT_SECONDS)

    async def make(self, maker: Maker, x: int, y: int) -> tuple[bytes, Claim]:
        """A chunk in the arithmetic of those that are stored, or MixedArithmeticError."""
        world, made = maker.world, None
        variants = [] if self._store.is_off else await maker.variants()
        if variants is None:
            try:
                made = await maker.chunk(x, y)
            except GuestFault as fault:
                if not fault.refused:
                    raise
            variants = await maker.variants()

        async def by(source: Source) -> bytes:
            return made if made and source is maker else await source.chunk(x, y)

        if not variants:
            return await by(maker), _nothing
        try:
            record, has_chunks = await in_thread(self._look, world.key)
        except StoreError as error:  # Serving goes on without the store.
            return await by(maker), partial(_fail, error)
        if record:
            fitting = [record.digest]
        elif has_chunks:
            find = partial(self._find_reproducing, maker, variants, x, y)
            fitting = await self._reproducing.get(world.key, find)
        else:
            fitting = [variants[0].arithmetic.digest]
        for arithmetic, source in variants:
            if arithmetic.digest in fitting:
                claim = _nothing if record else partial(self._claim, world, arithmetic)
                return await by(source), claim
        raise _refusal(world, record, variants[0].arithmetic)

    def _look(self, key: str) -> tuple[Arithmetic | None, bool]:
        record = self._read(key)
        return record, bool(record or self._store.objects.folders(f"{key}/chunks"))

    def _read(self, key: str) -> Arithmetic | None:
        try:
            return Arithmetic.model_validate_json(self._store.read_file(key, _RECORD) or b"")
        except ValidationError:
            return None

    def _claim(self, world: WorldSpec, mine: Arithmetic) -> None:
        content = mine.model_dump_json().encode()
        if self._store.create_file(world.identity, _RECORD, content):
            return
        if (record := self._read(world.key)) is None:
            time.sleep(_WRITING_SECONDS)
            record = self._read(world.key)
        if record is None:  # damaged, and the stored chunks have been checked in its place
            self._store.write_file(world.key, _RECORD, content)
        elif record.digest != mine.digest:
            raise _refusal(world, record, mine)

    async def _find_reproducing(
        self, maker: Maker, variants: Sequence[Variant], x: int, y: int
    ) -> list[str]:
        """The digest of the first variant that gives the stored chunks nearest to (x, y)."""
        stored = await in_thread(self._nearest, maker.world, x, y)

        async def reproduces(source: Source) -> bool:
            for place, old in stored.items():
                try:
                    new = await source.chunk(*place)
                except GuestFault as fault:
                    if not fault.refused:
                        raise
                    return False
                same = partial(_same_terrain, old, new)
                if old != new and not await maker.workers.run(same, _COMPARING_SECONDS):
                    return False
            return True

        for arithmetic, source in variants:
            if await reproduces(source):
                return [arithmetic.digest]
        return []

    def _nearest(self, world: WorldSpec, x: int, y: int) -> dict[tuple[int, int], bytes]:
        for reach in (2, 32, 1 << 32):
            near = self._store.chunks_in(world.key, x - reach, y - reach, x + reach, y + reach)
            if len(places := list(islice(near, 10_000))) >= _SAMPLES:
                break
        found = {}
        for place in heapq.nsmallest(_SAMPLES, places, lambda at: abs(at[0] - x) + abs(at[1] - y)):
            with suppress(tgc.DamagedChunkError):
                if data := self._store.read_chunk(world.key, *place):
                    found[place] = data
        return found


def _same_terrain(one: bytes, other: bytes) -> bool:
    """Whichever version of .tgc holds it."""
    pairs = zip(_arrays(one), _arrays(other), strict=False)  # An older chunk may lack layers.
    return all(np.array_equal(a, b, equal_nan=a.dtype.kind == "f") for a, b in pairs)


def _arrays(data: bytes) -> list[NDArray[Any]]:
    chunk = tgc.decode(data)
    arrays: list[NDArray[Any] | None] = [chunk.bottom, chunk.count, chunk.blocks, chunk.values]
    arrays += (layer.values for layer in chunk.layers.values())
    return [each for each in arrays if each is not None]


def _nothing() -> None:
    pass


def _fail(error: StoreError) -> None:
    raise error


def _refusal(world: WorldSpec, record: Arithmetic | None, mine: Arithmetic) -> MixedArithmeticError:
    name = world.profile.name + (f" with {world.post_name}" if world.post else "")
    theirs = record.description if record else "a device or engine that gives other terrain"
    kept = " Its raw chunks stay." if world.post else ""
    return MixedArithmeticError(
        f"The stored chunks of {name}, seed {world.seed}, were made on {theirs}. This is "
        f"{mine.description}, which rounds differently, so a new chunk might not meet them. "
        "Make it where they were made, give another --store, or start that world again with "
        f"`tgen store remove {world.key}`.{kept}"
    )
