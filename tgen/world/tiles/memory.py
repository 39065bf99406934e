"""What the tiler remembers between requests, within a fixed amount of memory."""

import threading
from collections.abc import Hashable
from typing import Any
from weakref import WeakValueDictionary

from cachetools import LRUCache

_ENTRY_BYTES = 1024
"""What an entry is taken to cost beside its value, so that tiny ones are bounded too."""


class Memory:
    """A cache for threads that drops what was least recently used."""

    def __init__(self, capacity: int) -> None:
        self._entries = LRUCache[Hashable, tuple[Any, int]](capacity, lambda entry: entry[1])
        self._locks = WeakValueDictionary[Hashable, threading.Lock]()
        self._guard = threading.Lock()

    def get(self, key: Hashable) -> Any:
        with self._guard:
            return self._entries.get(key, (None, 0))[0]

    def put(self, key: Hashable, value: object, size: int = 0) -> None:
        with self._guard:
            if size + _ENTRY_BYTES <= self._entries.maxsize:
                self._entries[key] = (value, size + _ENTRY_BYTES)

    def lock(self, key: Hashable) -> threading.Lock:
        """Held while a value is made, so that neighbouring tiles do not each make it."""
        with self._guard:
            return self._locks.setdefault(key, threading.Lock())
