"""Turning a stored chunk into the body that a client asked for."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from cachetools import LRUCache
from starlette.requests import Request

from tgen import limits
from tgen.terrain import formats, tgc
from tgen.world import BusyError
from tgen_api.caching import etag_of
from tgen_api.compression import compress
from tgen_api.waiting import wait_for

CACHE_BYTES = 64 * limits.MIB


@dataclass(frozen=True, slots=True)
class Body:
    data: bytes
    etag: str
    gzip: bool = False


_Key = tuple[str, str, bool]


class Encoder:
    """Encodes on threads of its own, so that it never holds up a read of the store."""

    def __init__(self, most_waiting: int) -> None:
        self._threads = ThreadPoolExecutor(min(4, os.cpu_count() or 1), "tgen-encode")
        self._room = most_waiting
        self._lock = threading.Lock()
        self._recent = LRUCache[_Key, Body](CACHE_BYTES, _footprint)

    async def encode(self, request: Request, stored: Body, extension: str, gzip: bool) -> Body:
        key = (stored.etag, extension, gzip)
        if body := self._recall(key):
            return body
        if not self._room:
            raise BusyError("Too many chunks are waiting to be encoded. Try again soon.")
        self._room -= 1
        try:
            (body,) = await wait_for(request, self._threads.submit(self._make, key, stored.data))
        finally:
            self._room += 1
        return body

    def _recall(self, key: _Key) -> Body | None:
        with self._lock:
            return self._recent.get(key)

    def _make(self, key: _Key, stored: bytes) -> Body:
        # A request ahead of this one in the queue may have wanted the same.
        if body := self._recall(key):
            return body
        _, extension, gzip = key
        data = formats.encode(tgc.decode(stored), extension)
        data = compress(data) if gzip else data
        body = Body(data, etag_of(data), gzip)
        if _footprint(body) <= CACHE_BYTES // 4:
            with self._lock:
                self._recent[key] = body
        return body


def _footprint(body: Body) -> int:
    return len(body.data) + limits.KIB
