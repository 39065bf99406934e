"""A short way to the commonest route: a chunk's file."""

import re
from urllib.parse import parse_qsl

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from tgen.errors import TgenError
from tgen.formats import FORMATS
from tgen.world import Service
from tgen_api.dependencies import OPTION_PREFIX, options_in
from tgen_api.problems import tgen_error
from tgen_api.routes import chunks

_PATH = re.compile(rf"/v1/chunks/([0-9]{{1,10}})/([0-9]{{1,10}})\.({'|'.join(FORMATS)})")
_PLAIN = {"profile": r"[\w.-]{1,64}", "seed": r"-?[0-9]{1,19}", "post": r"[\w:.-]{1,64}"}


class ChunkShortcut:
    """Bypasses FastAPI's routing and validation, which cost more than sending a stored chunk.

    It calls what the route would. A request that is at all unusual goes on to the route.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await _chunk(Request(scope, receive)) if scope.get("method") == "GET" else None
        await (response or self.app)(scope, receive, send)


async def _chunk(request: Request) -> Response | None:
    scope = request.scope
    path = _PATH.fullmatch(scope["path"].removeprefix(scope.get("root_path", "")))
    pairs = parse_qsl(scope["query_string"].decode("latin-1"), keep_blank_values=True)
    if not path or len(query := dict(pairs)) < len(pairs):
        return None
    others = (name for name in query if not name.startswith(OPTION_PREFIX))
    if not all(re.fullmatch(_PLAIN.get(name, "(?!)"), query[name]) for name in others):
        return None
    scope["route"] = chunks.FILE_ROUTE
    try:
        seed = int(query["seed"]) if "seed" in query else None
        service: Service = request.app.state.service
        profile, seed = service.choose(query.get("profile"), seed, options_in(query))
        if profile.lacks_bounds:
            return None
        source = service.backend.source(profile, seed, query.get("post"))
        return await chunks.answer(request, source, int(path[1]), int(path[2]), path[3])
    except TgenError as error:
        return await tgen_error(request, error)
