"""The frame around every request: an answer whatever happens, one log line, and the metrics."""

import asyncio
import logging
import re
import time
from urllib.parse import unquote

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tgen_api.metrics import Metrics
from tgen_api.problems import RETRY_SOON, problem_response
from tgen_api.settings import ServerSettings

log = logging.getLogger("tgen_api.requests")

HUNG_UP = 499  # nginx's number for a client that left before the answer
_LOGGED_OPTIONS = re.compile(rb"(?:^|&)((?:profile|seed|post|layer|option\.\w+)=[^&]*)")


class Observe:
    def __init__(self, app: ASGIApp, settings: ServerSettings, metrics: Metrics) -> None:
        self.app = app
        self.settings = settings
        self.metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        started = time.perf_counter()
        status = None

        async def answer(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = _with_defaults(message["headers"])
            await send(message)

        try:
            await self.app(scope, receive, answer)
        except ClientDisconnect:
            status = HUNG_UP
        except asyncio.CancelledError:
            # The server's time to stop has run out, and this request's task ends here.
            if status is None:
                stopping = problem_response(503, "The server is stopping. Try again.", RETRY_SOON)
                await stopping(scope, receive, answer)
        except Exception:
            log.exception("Unexpected error in %s", self._describe(scope))
            if status is None:
                bug = problem_response(500, "An unexpected error. The server's log has the cause.")
                await bug(scope, receive, answer)
        self._record(scope, status or HUNG_UP, time.perf_counter() - started)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        self.metrics.count_request(getattr(scope.get("route"), "path", "other"), status, seconds)
        if self.settings.access_log:
            client = scope["client"][0] if scope.get("client") else "-"
            log.info("%s %s %d %.1f ms", client, self._describe(scope), status, seconds * 1000)

    def _describe(self, scope: Scope) -> str:
        """The request on one line, without headers or unknown options: they may hold a token."""
        options = unquote(b"&".join(_LOGGED_OPTIONS.findall(scope["query_string"])))
        target = f"{scope['path']}?{options}" if options else scope["path"]
        if self.settings.token is not None:
            target = target.replace(self.settings.token.get_secret_value(), "[token]")
        return f"{scope['method']} {target[:200]!a}"


def _with_defaults(headers: list[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
    defaults = [(b"x-content-type-options", b"nosniff")]
    if b"cache-control" not in dict(headers):
        defaults.append((b"cache-control", b"no-store"))
    return [*headers, *defaults]
