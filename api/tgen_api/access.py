"""The operator's token, and the routes that need it."""

import hmac
import json
from collections import Counter
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response, Security
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.types import Message

from tgen import limits
from tgen_api.settings import ServerSettings

_BEARER = HTTPBearer(auto_error=False, description="The server's `TGEN_TOKEN`.")


def has_token(request: Request) -> bool:
    settings: ServerSettings = request.app.state.settings
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if settings.token is None or scheme.lower() != "bearer":
        return False
    wanted = settings.token.get_secret_value()
    return hmac.compare_digest(given.strip(" ").encode("latin-1"), wanted.encode())


def operator_router(prefix: str, tag: str, responses: dict[int | str, dict[str, Any]]) -> APIRouter:
    """A router whose every route needs the token."""
    return APIRouter(
        prefix=prefix,
        tags=[tag],
        route_class=_OperatorRoute,
        dependencies=[Security(_BEARER)],  # only tells OpenAPI; the route class checks
        responses=responses,
    )


class _OperatorRoute(APIRoute):
    """Checks the token first. A dependency would run only after the body was read and parsed."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            if not has_token(request):
                raise HTTPException(
                    401,
                    "This route needs the header 'Authorization: Bearer TOKEN', with the "
                    "server's TGEN_TOKEN or the token that it printed at start.",
                    headers={"WWW-Authenticate": "Bearer"},
                )
            return await handle(_with_body_limit(request))

        return guarded


def _with_body_limit(request: Request) -> Request:
    _check_body_size(int(request.headers.get("content-length", 0)))
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        _check_body_size(received)
        return message

    return _StrictRequest(request.scope, receive)


class _StrictRequest(Request):
    async def json(self) -> Any:
        return json.loads(await self.body(), object_pairs_hook=_without_repeats)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        ((name, _),) = Counter(name for name, _ in pairs).most_common(1)
        raise HTTPException(422, f"The key {name[:40]!r} is given twice. Give it once.")
    return members


def _check_body_size(size: int) -> None:
    if size > limits.REQUEST_BODY_BYTES:
        raise HTTPException(
            413,
            f"A request's body may hold {limits.REQUEST_BODY_BYTES // limits.MIB} MiB at most. "
            "Split a long list of chunks, or give it to 'tgen pregen --list'.",
        )
