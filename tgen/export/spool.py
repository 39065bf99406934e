"""Chunks kept in a temporary file."""

from collections.abc import Iterable, Iterator
from typing import BinaryIO

from tgen.formats import tgc
from tgen.terrain.chunk import Chunk
from tgen.terrain.rings import Coordinates


class Spool:
    """For an export that must see every chunk before it can write any."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.places: dict[Coordinates, tuple[int, int]] = {}

    def put(self, chunk: Chunk) -> None:
        self.places[chunk.x, chunk.y] = self._file.tell(), self._file.write(tgc.encode(chunk))

    def get(self, places: Iterable[Coordinates]) -> Iterator[Chunk]:
        """Those of them that it has."""
        for place in places:
            if place in self.places:
                offset, length = self.places[place]
                self._file.seek(offset)
                yield tgc.decode(self._file.read(length))
