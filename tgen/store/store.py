"""The store: one .tgc file a chunk, under the key of the world that it belongs to.

KEY/world.json                   what the key stands for
KEY/chunks/X÷32/Y÷32/X_Y.tgc
KEY/...                          other files that go with the world, such as map tiles
anonymous.json                   what clients without the token have added
"""

import hashlib
import json
import os
import re
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property

from tgen.errors import InputError
from tgen.formats import tgc
from tgen.store.objects import OFF, Folder, Objects
from tgen.store.quota import QUOTA, give_back
from tgen.terrain.areas import Area

LAYOUT_VERSION = 1
REGION = 32
"""Chunks along the side of the square that shares a folder."""

_KEY = re.compile(r"[0-9a-f]{24}")
_CHUNK_NAME = re.compile(r"/chunks/.*/(-?\d+)_(-?\d+)\.tgc$")


@dataclass(frozen=True)
class Identity:
    """Everything that decides a world's chunks, and the names that people know it by."""

    profile: str
    fingerprint: str
    seed: int
    post: str | None = None
    post_fingerprint: str | None = None
    seed_bits: int = 32
    options: dict[str, int | float | str] = field(default_factory=dict, hash=False)
    """For people: the fingerprint covers them, as it does `seed_bits`."""

    def to_json(self) -> bytes:
        return json.dumps(asdict(self)).encode()

    @cached_property
    def key(self) -> str:
        # The 1 stands for the terrain, whichever version of .tgc holds it.
        parts = [LAYOUT_VERSION, 1, self.fingerprint, self.seed, self.post_fingerprint]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Usage:
    chunks: int
    bytes: int


class Store:
    """Any number of threads, processes and machines may use one store at once."""

    def __init__(self, location: str) -> None:
        self.objects = _open_objects(location)
        self.location = self.objects.location
        self.is_off = self.location == OFF
        self.is_remote = self.objects.is_remote
        self._last_check: tuple[str, float] | None = None

    def read_chunk(self, key: str, x: int, y: int) -> bytes | None:
        """A chunk's .tgc, or None. Raises DamagedChunkError for a file that is not that chunk."""
        name = _chunk_name(key, x, y)
        data = self.objects.read(name)
        if data is None:
            return None
        try:
            place = tgc.check(data)
        except tgc.DamagedChunkError:
            place = None
        if place != (x, y):
            raise tgc.DamagedChunkError(f"The stored file {self.location}/{name} is damaged.")
        return data

    def write_chunk(self, world: Identity, x: int, y: int, data: bytes) -> None:
        # Another process may remove the world at any time. A folder is cheap to ask about that;
        # a bucket is asked once a minute.
        check = (world.key, time.monotonic() // 60)
        if not (self.is_remote and check == self._last_check):
            if self.identity(world.key) is None:
                self.write_file(world.key, "world.json", world.to_json())
            self._last_check = check
        self._write(world.key, _chunk_name(world.key, x, y), data)

    def read_file(self, key: str, name: str) -> bytes | None:
        return self.objects.read(f"{key}/{name}")

    def write_file(self, key: str, name: str, data: bytes) -> None:
        self._write(key, f"{key}/{name}", data)

    def create_file(self, world: Identity, name: str, data: bytes) -> bool:
        """Write a small file of a world, unless it exists. Of several who try, one gets True."""
        if self.identity(world.key) is None:  # which also counts a new world against a quota
            self.write_file(world.key, "world.json", world.to_json())
        return self.objects.create(f"{world.key}/{name}", data)

    def chunks_in(self, key: str, x0: int, y0: int, x1: int, y1: int) -> Iterator[tuple[int, int]]:
        """The chunks stored in a rectangle. The cost follows what is stored, not the area."""
        for column in self._regions(f"{key}/chunks", x0, x1):
            for region in self._regions(column, y0, y1):
                for x, y in self._chunks_under(region):
                    if x0 <= x <= x1 and y0 <= y <= y1:
                        yield x, y

    def count(self, key: str, area: Area) -> int:
        """How many of an area's chunks are stored. The cost follows the area, not the store."""
        regions = {(x // REGION, y // REGION) for x, y in area}
        folders = (f"{key}/chunks/{x}/{y}" for x, y in regions)
        return sum(place in area for folder in folders for place in self._chunks_under(folder))

    def world_keys(self) -> list[str]:
        return sorted(name for name in self.objects.folders("") if _KEY.fullmatch(name))

    def identity(self, key: str) -> Identity | None:
        """None where world.json is missing or damaged."""
        try:
            return Identity(**json.loads(self.read_file(key, "world.json") or b""))
        except (ValueError, TypeError):
            return None

    def usage(self, key: str) -> Usage:
        chunks = total = 0
        for name, size in self.objects.walk(key):
            chunks += _CHUNK_NAME.search(name) is not None
            total += size
        return Usage(chunks, total)

    def remove(self, key: str) -> None:
        if not _KEY.fullmatch(key):
            raise ValueError(f"{key!r} is not a world's key")
        # The chunks go first, so that an interrupted removal leaves a world that has its name.
        self.objects.remove(f"{key}/chunks")
        self.objects.remove(key)
        give_back(self.objects, key)

    def _write(self, key: str, name: str, data: bytes) -> None:
        if (quota := QUOTA.get()) and not self.is_off:
            quota.write(key, name, data)
        else:
            self.objects.write(name, data)

    def _chunks_under(self, folder: str) -> Iterator[tuple[int, int]]:
        for name, _ in self.objects.walk(folder):
            if found := _CHUNK_NAME.search(name):
                yield int(found[1]), int(found[2])

    def _regions(self, folder: str, low: int, high: int) -> list[str]:
        return [
            f"{folder}/{name}"
            for name in self.objects.folders(folder)
            if re.fullmatch(r"-?\d+", name) and low // REGION <= int(name) <= high // REGION
        ]


def _open_objects(location: str) -> Objects:
    """Opening touches neither the disk nor the network."""
    if location.lower() in (OFF, "none"):
        return Objects()
    scheme, separator, _ = location.partition("://")
    if not separator:
        return Folder(os.path.expanduser(location))
    if scheme.lower() == "file":
        from urllib.request import url2pathname

        path = location[len("file://") :]
        is_share = os.name == "nt" and not path.startswith("/") and ":" not in path
        return Folder(url2pathname("//" * is_share + path))
    if scheme.lower() == "s3":
        from tgen.store.bucket import Bucket

        return Bucket(location)
    raise InputError(f"Cannot use {scheme}:// as a store. Give a folder, s3://BUCKET/PATH or off.")


def _chunk_name(key: str, x: int, y: int) -> str:
    return f"{key}/chunks/{x // REGION}/{y // REGION}/{x}_{y}.tgc"
