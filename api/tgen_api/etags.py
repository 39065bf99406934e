"""Entity tags and conditional requests."""

import hashlib
import zlib
from importlib.metadata import version

from starlette.requests import Request
from starlette.responses import Response

ENCODING = (5, zlib.ZLIB_RUNTIME_VERSION, *map(version, ("tgen-service", "numpy", "pillow")))
"""What decides a file's or a tile's bytes, beside its chunks. It is part of their tags, so that a
304 needs no encoding. Raise the number when a format or a picture changes."""


def etag_of(*parts: object) -> str:
    """A strong tag for a body, given the body itself or everything that decides its bytes."""
    digest = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else str(part).encode()
        digest.update(b"%d:" % len(data))
        digest.update(data)
    return f'"{digest.hexdigest()[:32]}"'


def not_modified(request: Request, etag: str, *, exists: bool = True) -> bool:
    """Whether the client already holds this body. If-None-Match compares tags weakly."""
    matches = (etag, "*") if exists else (etag,)
    return any(
        held.strip().removeprefix("W/") in matches
        for header in request.headers.getlist("if-none-match")
        for held in header.split(",")
    )


def revalidated(
    request: Request, body: bytes, media_type: str, etag: str | None = None
) -> Response:
    """Clients may keep it but must ask first, since an upgrade or a new profile keeps the URL."""
    headers = {"ETag": etag or etag_of(body), "Cache-Control": "no-cache"}
    if not_modified(request, headers["ETag"]):
        return Response(status_code=304, headers=headers)
    return Response(body, headers=headers, media_type=media_type)
