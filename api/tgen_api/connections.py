"""A cap on connections, and a time limit on those that are silent or stalled.

uvicorn has neither: it accepts until descriptors run out, and waits for a client for ever.
"""

import asyncio
import logging
import socket
import sys
import time
from contextlib import suppress
from functools import cache, partial
from typing import cast

import h11
import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from tgen import limits
from tgen_api.problems import problem_response
from tgen_api.settings import ServerSettings

log = logging.getLogger(__name__)

_SPARE_DESCRIPTORS = 128
_REFUSAL = b"HTTP/1.1 503 Service Unavailable\r\nRetry-After: 2\r\nContent-Length: 0\r\n\r\n"
_UNREADABLE = (
    "The request is not valid HTTP, or its URL and headers pass the limit of "
    f"{limits.REQUEST_HEAD_BYTES:,} bytes. Correct or shorten it."
)


class Connection(H11Protocol):
    """Knows since when its client has owed us something."""

    since = 0.0

    @property
    def waits_for_client(self) -> bool:
        is_asking = self.conn.their_state in (h11.IDLE, h11.SEND_BODY)
        return is_asking or self.transport.get_write_buffer_size() > 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self.since = time.monotonic()
        super().connection_made(transport)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        # A head must come whole in the time, or a byte now and then would hold a place.
        if self.conn.their_state is h11.SEND_BODY:
            self.since = time.monotonic()

    def send_400_response(self, msg: str) -> None:
        """As a problem, like every other error. uvicorn's own is plain text."""
        answer = problem_response(400, _UNREADABLE, {"Connection": "close"})
        head = h11.Response(status_code=400, headers=answer.raw_headers, reason="Bad Request")
        for event in (head, h11.Data(bytes(answer.body)), h11.EndOfMessage()):
            self.transport.write(self.conn.send(event) or b"")
        self.transport.close()

    def pause_writing(self) -> None:
        self.since = time.monotonic()
        super().pause_writing()

    def on_response_complete(self) -> None:
        self.since = time.monotonic()
        super().on_response_complete()


class CappedServer(uvicorn.Server):
    """Accepts by itself, one connection at a time. At the cap, the longest silent one gives way."""

    def __init__(
        self, config: uvicorn.Config, listener: socket.socket, settings: ServerSettings
    ) -> None:
        super().__init__(config)
        self._listener, self._patience = listener, settings.client_timeout
        self._cap = _within_descriptors(settings)
        self._connections = cast(set[Connection], self.server_state.connections)
        self._warn_once = cache(log.warning)

    async def main_loop(self) -> None:
        chores = [asyncio.create_task(chore) for chore in (self._accept(), self._sweep())]
        await super().main_loop()
        for chore in chores:
            chore.cancel()
        await asyncio.wait(chores)
        self._listener.close()

    async def _accept(self) -> None:
        loop = asyncio.get_running_loop()
        connection = partial(Connection, self.config, self.server_state, {})
        self._listener.setblocking(False)
        while True:
            try:
                client, _ = await loop.sock_accept(self._listener)
                if self._make_room():
                    await loop.connect_accepted_socket(connection, client)
                    continue
                with client, suppress(OSError):
                    client.send(_REFUSAL)
                await asyncio.sleep(0)
            except OSError as error:
                self._warn_once(f"Cannot accept a connection: {error.strerror}.")
                await asyncio.sleep(0.1)

    def _make_room(self) -> bool:
        if len(self._connections) < self._cap:
            return True
        self._warn_once(
            f"{self._cap:,} connections are open, which is the limit, so silent ones are closed. "
            "If they are wanted, raise TGEN_CONNECTIONS and the limit on open files."
        )
        silent = [each for each in self._connections if each.waits_for_client]
        if silent:
            min(silent, key=lambda each: each.since).transport.abort()
        return bool(silent)

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(min(1, self._patience / 4))
            overdue = time.monotonic() - self._patience
            for each in list(self._connections):
                if each.since < overdue and each.waits_for_client:
                    each.transport.abort()


def _within_descriptors(settings: ServerSettings) -> int:
    """The cap, with descriptors left for the workers and the store."""
    if sys.platform == "win32":
        return settings.connections
    import resource

    spare = _SPARE_DESCRIPTORS + 2 * settings.workers
    limit, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= limit < (wanted := settings.connections + spare):
        with suppress(ValueError, OSError):  # macOS starts at 256.
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(wanted, hard % 2**63), hard))
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        return max(8, limit - spare)
    return settings.connections
