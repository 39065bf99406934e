"""A short way for the commonest request: a .tgc that the store holds already."""

import re
from urllib.parse import parse_qsl

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from tgen.errors import TgenError
from tgen_api.routes import chunks

_PATH = re.compile(r"/v1/chunks/([0-9]{1,10})/([0-9]{1,10})\.tgc")
_SEED = re.compile(r"-?[0-9]{1,10}")


class StoredChunkShortcut:
    """FastAPI's routing and validation cost more than all the rest of such a request.

    Only a plain success is answered here. Whatever is missing, odd or wrong goes on to the route.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = _stored_chunk(Request(scope)) if scope.get("method") == "GET" else None
        await (response or self.app)(scope, receive, send)


def _stored_chunk(request: Request) -> Response | None:
    scope, state = request.scope, request.app.state
    place = _PATH.fullmatch(scope["path"].removeprefix(scope.get("root_path", "")))
    if not place or not state.fetcher.is_quick:
        return None
    options = dict(parse_qsl(scope["query_string"].decode("latin-1"), keep_blank_values=True))
    seed, post = options.get("seed"), options.get("post")
    if seed is not None and not _SEED.fullmatch(seed):
        return None
    try:
        world = state.service.world(options.get("profile"), None if seed is None else int(seed))
        data = state.fetcher.read(world, int(place[1]), int(place[2]), post)
    except TgenError:
        return None
    if data is None:
        return None
    scope["route"] = chunks.FILE_ROUTE
    return chunks.respond(request, chunks.as_stored(world, post, data), "tgc")
