"""A bound on what anonymous clients add to a store. Nothing is ever deleted to make room.

`anonymous.json`, at the store's top, counts their bytes in each world. So the bound outlives a
restart, and servers that share the store share it.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from contextvars import ContextVar
from typing import Literal

from pydantic import BaseModel, ValidationError

from tgen.errors import StoreError
from tgen.limits import KIB, MIB
from tgen.store.objects import Objects

FILE_BYTES = 16 * KIB
"""What a new file counts beside its content: a disk's last block, and the folders above it."""

_LEDGER = "anonymous.json"
_REMOTE_ADVANCE = 1 * MIB
"""Counted ahead in a bucket, where each look at the ledger is a round trip."""
_RECOUNT_SECONDS = 10


class QuotaError(StoreError):
    """Anonymous clients have stored all that they may."""


class Ledger(BaseModel):
    format: Literal[1] = 1
    added: dict[str, int] = {}
    """Bytes, by the world's key."""
    begun: list[str] = []
    """The worlds that were not there before, apart from the server's own."""

    @classmethod
    def read(cls, objects: Objects) -> "Ledger":
        """A damaged one starts afresh."""
        try:
            return cls.model_validate_json(objects.read(_LEDGER) or b"")
        except ValidationError:
            return cls()

    def write(self, objects: Objects) -> None:
        objects.write(_LEDGER, self.model_dump_json().encode())

    def forget(self, keys: Collection[str]) -> bool:
        """Whether it counted any of them."""
        self.begun = [key for key in self.begun if key not in keys]
        return bool([self.added.pop(key) for key in keys if key in self.added])


class Quota:
    """The worlds that are not among `own_keys` get half of `most_bytes` at most, so that whoever
    walks through seeds leaves room for the server's own."""

    def __init__(
        self,
        objects: Objects,
        most_bytes: int,
        most_worlds: int,
        own_keys: Callable[[], Collection[str]],
    ) -> None:
        self._objects, self._own_keys = objects, own_keys
        self._most_bytes, self._most_worlds = most_bytes, most_worlds
        self._lock = threading.Lock()
        self._credit = Counter[str]()  # In the ledger, and not yet used.
        self._writing = Counter[str]()
        self._next_recount = 0.0

    def write(self, key: str, name: str, data: bytes) -> None:
        """Write a blob of the world `key`, or raise QuotaError."""
        old = self._objects.read(name)
        size = max(0, len(data) + (FILE_BYTES if old is None else -len(old)))
        with self._lock:
            if self._credit[key] < size:
                self._credit[key] += self._reserve(key, size - self._credit[key])
            self._credit -= {key: size}
            self._writing[key] += 1
        try:
            self._objects.write(name, data)
            size = 0
        finally:
            with self._lock:
                self._credit += {key: size}
                self._writing -= {key: 1}

    def _reserve(self, key: str, size: int) -> int:
        ledger, own = Ledger.read(self._objects), self._own_keys()
        is_new = not (key in own or key in ledger.added or self._objects.read(f"{key}/world.json"))

        def room() -> int:
            others = sum(added for each, added in ledger.added.items() if each not in own)
            left = self._most_bytes - sum(ledger.added.values())
            return left if key in own else min(left, self._most_bytes // 2 - others)

        def has_no_world_left() -> bool:
            return is_new and len(ledger.begun) >= self._most_worlds

        if room() < size or has_no_world_left():
            self._forget_removed_worlds(ledger)
        if has_no_world_left():
            raise _spent(f"begun {len(ledger.begun):,} worlds", "TGEN_ANONYMOUS_WORLDS")
        if room() < size:
            raise _spent(f"stored {sum(ledger.added.values()):,} bytes", "TGEN_ANONYMOUS_QUOTA")
        size = min(size + _REMOTE_ADVANCE * self._objects.is_remote, room())
        ledger.added[key] = ledger.added.get(key, 0) + size
        ledger.begun += [key] * is_new
        ledger.write(self._objects)
        return size

    def _forget_removed_worlds(self, ledger: Ledger) -> None:
        """Those deleted by hand. `Store.remove` tells the ledger itself."""
        if time.monotonic() >= self._next_recount:
            self._next_recount = time.monotonic() + _RECOUNT_SECONDS
            gone = ledger.added.keys() - self._objects.folders("") - self._writing.keys()
            for key in gone:
                del self._credit[key]
            if ledger.forget(gone):
                ledger.write(self._objects)


def give_back(objects: Objects, key: str) -> None:
    """Stop counting a world that has been removed."""
    with suppress(StoreError):
        if (ledger := Ledger.read(objects)).forget([key]):
            ledger.write(objects)


def _spent(what: str, setting: str) -> QuotaError:
    return QuotaError(
        f"Clients without the token have {what}. Raise {setting}, or make room with "
        "`tgen store remove`. Jobs and requests with the token are still stored."
    )


QUOTA = ContextVar[Quota | None]("quota", default=None)
"""Set for an anonymous request, so that it covers whatever is stored on that request's behalf."""
