"""Waiting for work that runs off the event loop, and dropping it when the client hangs up."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect, Request

T = TypeVar("T")

# Many threads, because most of them wait: for a disk, an object store or SQLite.
_threads = ThreadPoolExecutor(max_workers=32, thread_name_prefix="tgen-io")


async def run_blocking(function: Callable[..., T], *arguments: object) -> T:
    return await asyncio.get_running_loop().run_in_executor(_threads, function, *arguments)


async def wait_for(request: Request, *futures: Future[T]) -> list[T]:
    """The futures' results, in order. The first failure or a hang-up cancels the rest."""
    work = asyncio.gather(*map(asyncio.wrap_future, futures))
    hang_up = asyncio.ensure_future(_hang_up(request))
    either: list[asyncio.Future[Any]] = [work, hang_up]
    try:
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not work.done():
            raise ClientDisconnect
        return work.result()
    finally:
        hang_up.cancel()
        work.add_done_callback(_forget)
        for future in futures:
            future.cancel()


async def _hang_up(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


def _forget(work: asyncio.Future[list[T]]) -> None:
    """Fetch the error of abandoned work, which asyncio would otherwise log."""
    if not work.cancelled():
        work.exception()
