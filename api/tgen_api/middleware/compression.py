"""Gzip for the clients that ask for it."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tgen.sources.encoder import compress
from tgen.workers.loop import in_thread

_TEXT = re.compile(r"text/|application/(json|javascript)|image/svg")
_REFUSED = re.compile(r"q=0(\.0*)?")
_SMALLEST = 1024


def accepts_gzip(headers: Headers) -> bool:
    offers = headers.get("accept-encoding", "").lower().replace(" ", "").split(",")
    weights = dict(offer.partition(";")[::2] for offer in offers)
    weight = weights.get("gzip", weights.get("*"))
    return weight is not None and not _REFUSED.fullmatch(weight)


class CompressText:
    """Compresses pages, scripts and JSON, unless the route chose an encoding and set Vary.

    Starlette's middleware would send two different bodies under one strong ETag.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        held: Message = {}
        parts: list[bytes] = []

        async def send_compressed(message: Message) -> None:
            if message["type"] == "http.response.start" and _is_plain_text(message):
                MutableHeaders(scope=message).add_vary_header("Accept-Encoding")
                if accepts_gzip(Headers(scope=scope)):
                    held.update(message)
                    return
            if not held:
                await send(message)
                return
            parts.append(message.get("body", b""))
            if not message.get("more_body"):
                await _send_whole(held, b"".join(parts), send)

        await self.app(scope, receive, send_compressed)


def _is_plain_text(start: Message) -> bool:
    headers = Headers(raw=start["headers"])
    return (
        start["status"] == 200
        and _TEXT.match(headers.get("content-type", "")) is not None
        and "Accept-Encoding" not in headers.get("vary", "")
    )


async def _send_whole(start: Message, body: bytes, send: Send) -> None:
    if len(body) >= _SMALLEST:
        body = await in_thread(compress, body)
        headers = MutableHeaders(scope=start)
        headers["Content-Encoding"] = "gzip"
        headers["Content-Length"] = str(len(body))
        if headers.get("etag", "").startswith('"'):
            headers["ETag"] = "W/" + headers["etag"]
    await send(start)
    await send({"type": "http.response.body", "body": body})
