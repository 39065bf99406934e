"""Waiting for work on the service's loop, and dropping it when the client hangs up."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect, Request

from tgen.sources.backend import Backend
from tgen.store.quota import QUOTA
from tgen_api.access import has_token

T = TypeVar("T")


async def wait_for(request: Request, work: Callable[..., Awaitable[T]], *arguments: Any) -> T:
    backend: Backend = request.app.state.service.backend

    def on_its_behalf() -> Awaitable[T]:
        QUOTA.set(None if has_token(request) else request.app.state.quota)
        return work(*arguments)

    result = asyncio.wrap_future(backend.loop.submit(on_its_behalf, backend.request()))
    hang_up = asyncio.create_task(_hang_up(request))
    either: list[asyncio.Future[Any]] = [result, hang_up]
    try:
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not result.done():
            raise ClientDisconnect
        return result.result()
    finally:
        hang_up.cancel()
        result.cancel()


async def _hang_up(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
