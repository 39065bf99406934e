"""Turning a .tgc into other things, in worker processes and within a budget of memory.

These workers run no guest, so a slow one does not hold up the chunks that are stored.
"""

import gzip
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from tgen import formats
from tgen.errors import LimitError
from tgen.formats import tgc
from tgen.limits import MIB
from tgen.terrain import Chunk
from tgen.workers.pool import Pool
from tgen.workers.single_flight import SingleFlight

T = TypeVar("T")

SECONDS = 600
CACHE_BYTES = 64 * MIB


class Encoder:
    """Work that is expected to take more than `budget` bytes by itself is refused."""

    def __init__(self, workers: int, nice: int, budget: int) -> None:
        # At least two, so that one large file leaves room for small ones.
        self.pool = Pool(min(max(workers, 2), 4), nice, memory=budget)
        self.files = SingleFlight[bytes](CACHE_BYTES, len)
        self._budget = budget

    async def file(self, name: str, data: bytes, form: str, gzipped: bool) -> bytes:
        """The chunk in `data`, in one of the formats. `name` must stand for all three."""
        encode, is_3d = partial(_encode, form, gzipped), form in ("vox", "qb", "glb")
        return await self.files.get(name, partial(self.convert, data, encode, is_3d=is_3d))

    async def run(self, function: Callable[[], T], memory: int = 0) -> T:
        if memory > self._budget:
            raise LimitError(
                f"Encoding this would take about {memory // MIB:,} MiB of memory, and the limit is "
                f"{self._budget // MIB:,} MiB. Ask for the .tgc, use `tgen chunk`, or raise "
                "TGEN_ENCODE_MEMORY."
            )
        return await self.pool.run(function, SECONDS, memory=memory)

    async def convert(self, data: bytes, function: Callable[..., T], *, is_3d: bool = False) -> T:
        """`function(chunk)`, for the chunk in `data`."""
        return await self.run(partial(_decoded, function, data), memory_for(data, is_3d))


def memory_for(data: bytes, is_3d: bool = False) -> int:
    """The bytes that turning the chunk in `data` into something else is expected to take."""
    columns, blocks = tgc.measure(data)
    # Fitted to the peaks of every format on the demo, on smooth hills and on noise. What
    # compresses badly has many faces.
    per_column, per_byte = (450, 165) if is_3d else (200, 2)
    return per_column * columns + 10 * blocks + per_byte * len(data)


def compress(body: bytes) -> bytes:
    # No time stamp: the same body must give the same bytes, and so the same tag.
    return gzip.compress(body, compresslevel=4, mtime=0)


def _encode(form: str, gzipped: bool, chunk: Chunk) -> bytes:
    data = formats.encode(chunk, form)
    return compress(data) if gzipped else data


def _decoded(function: Callable[..., T], data: bytes) -> T:
    return function(tgc.decode(data))
