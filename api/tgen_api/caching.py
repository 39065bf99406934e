"""Entity tags and conditional requests."""

import hashlib

from starlette.requests import Request


def etag_of(*parts: object) -> str:
    """A strong tag for a body, given the body itself or everything that decides its bytes."""
    digest = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else str(part).encode()
        digest.update(b"%d:" % len(data))
        digest.update(data)
    return f'"{digest.hexdigest()[:32]}"'


def not_modified(request: Request, etag: str) -> bool:
    """Whether the client already holds this body. If-None-Match compares tags weakly."""
    return any(
        held.strip().removeprefix("W/") in (etag, "*")
        for header in request.headers.getlist("if-none-match")
        for held in header.split(",")
    )
