"""Answering only to our own names.

A site can point its name at this machine, and its pages then count as the same origin as we do.
The Host header gives that away.
"""

import ipaddress
import socket
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Receive, Scope, Send

from tgen_api.problems import problem_response
from tgen_api.settings import ServerSettings


class OwnHostsOnly:
    def __init__(self, app: ASGIApp, settings: ServerSettings) -> None:
        self.app = app
        listening = settings.host.strip("[]").lower()
        self._names = ["localhost", "*.localhost", listening, *settings.allowed_hosts]
        address = _address(listening)
        self._is_open = not address.is_loopback if address else listening != "localhost"
        if self._is_open:
            machine = socket.gethostname().lower()
            self._names += [machine, f"{machine.partition('.')[0]}.local"]
        self._is_ours = lru_cache(64)(self._decide)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self.app
        reached = scope["server"][0] if scope.get("server") else None
        for name, value in scope["headers"] if scope["type"] == "http" else ():
            if name == b"host" and not self._is_ours(value, reached):
                host = _name_in(value)[:100]
                answer = problem_response(
                    421,
                    f"This server does not answer to the name {host!r}. If that is its public "
                    "name, as behind a proxy, add it to TGEN_ALLOWED_HOSTS or --allowed-hosts.",
                )
        await answer(scope, receive, send)

    def _decide(self, header: bytes, reached: str | None) -> bool:
        host = _name_in(header)
        if host == reached or any(fnmatchcase(host, name) for name in self._names):
            return True
        # No site can rebind a number. Behind Docker or a router, ours may be any.
        address = _address(host)
        return address is not None and (address.is_loopback or self._is_open)


def _name_in(header: bytes) -> str:
    with suppress(ValueError):
        return (urlsplit(f"//{header.decode('latin-1')}").hostname or "").removesuffix(".")
    return ""


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    with suppress(ValueError):
        return ipaddress.ip_address(host)
    return None
