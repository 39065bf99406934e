"""Getting a chunk's .tgc for a request: from the store, or else from a worker."""

import time

from starlette.requests import Request

from tgen.world import World
from tgen_api.waiting import run_blocking, wait_for

_SLOW_READ_SECONDS = 0.002
_DISTRUST_SECONDS = 1.0


class Fetcher:
    """Reads a folder on the event loop for as long as that is quick.

    A read from the page cache costs less than handing it to a thread. A bucket, a cold disk or a
    network mount costs far more, and gets the threads.
    """

    def __init__(self, *, remote: bool) -> None:
        self._remote = remote
        self._slow_until = 0.0

    async def fetch(
        self, request: Request, world: World, x: int, y: int, post: str | None
    ) -> bytes:
        if self._remote or time.perf_counter() < self._slow_until:
            data = await run_blocking(self._read, world, x, y, post)
        else:
            data = self._read(world, x, y, post)
        if data is None:
            (data,) = await wait_for(request, world.request(x, y, post=post))
        return data

    def _read(self, world: World, x: int, y: int, post: str | None) -> bytes | None:
        started = time.perf_counter()
        data = world.stored(x, y, post=post)
        ended = time.perf_counter()
        if ended - started > _SLOW_READ_SECONDS:
            self._slow_until = ended + _DISTRUST_SECONDS
        return data
