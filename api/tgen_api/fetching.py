"""Getting a chunk's .tgc for a request: from the store, or else from a worker."""

import math
import time

from starlette.requests import Request

from tgen.world import World
from tgen_api.waiting import run_blocking, wait_for

_QUICK_SECONDS = 0.001
_TOLERATED_SECONDS = 0.02
_PENALTY = 50


class Fetcher:
    """Reads a folder on the event loop for as long as that is quick.

    A read from the page cache costs less than handing it to a thread. A bucket, a cold disk or a
    network mount costs far more, and gets the threads.
    """

    def __init__(self, *, remote: bool) -> None:
        self._slow_until = math.inf if remote else 0.0
        self._overrun = 0.0

    @property
    def is_quick(self) -> bool:
        return time.perf_counter() >= self._slow_until

    def read(self, world: World, x: int, y: int, post: str | None) -> bytes | None:
        """The stored chunk, read on the event loop. For use while `is_quick`."""
        started = time.perf_counter()
        data = world.stored(x, y, post=post)
        ended = time.perf_counter()
        # A sum, because one slow read may only mean that another process had the core.
        self._overrun = max(0.0, self._overrun + ended - started - _QUICK_SECONDS)
        if self._overrun > _TOLERATED_SECONDS:
            self._slow_until = ended + _PENALTY * self._overrun
            self._overrun = 0.0
        return data

    async def fetch(
        self, request: Request, world: World, x: int, y: int, post: str | None
    ) -> bytes:
        if self.is_quick:
            data = self.read(world, x, y, post)
        else:
            data = await run_blocking(lambda: world.stored(x, y, post=post))
        if data is None:
            (data,) = await wait_for(request, world.request(x, y, post=post))
        return data
