"""Which column each pixel of a picture or a heightmap shows, and getting those columns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import tee
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tgen import limits
from tgen.errors import InputError, LimitError
from tgen.terrain.areas import Area, Listed, Rect
from tgen.terrain.chunk import Chunk
from tgen.terrain.export.feed import Feed
from tgen.terrain.lattice import Lattice, blocks_of
from tgen.terrain.preview import Preview

MAX_SIDE = 65_536
_PIECE_SIDE = 256


class Patch(NamedTuple):
    """Some of the pixels, from (left, top) on."""

    left: int
    top: int
    values: NDArray[Any]
    inside: NDArray[np.bool_]
    """Which of them lie in the area."""
    sea_level: int | None


@dataclass(frozen=True)
class Pixels:
    """An area at so many blocks a pixel. A pixel shows the column at its north-west corner."""

    feed: Feed
    area: Area
    lattice: Lattice
    from_preview: bool = False

    @classmethod
    def of(cls, feed: Feed, area: Area, scale: int = 1, *, from_preview: bool = False) -> Self:
        x0, y0, x1, y1 = blocks_of(area.bounds, feed.chunk_size)
        lattice = Lattice(x0, y0, scale, (x1 - x0) // scale + 1, (y1 - y0) // scale + 1)
        return cls(feed, area, lattice, from_preview)

    def __post_init__(self) -> None:
        if max(self.size) > MAX_SIDE:
            raise LimitError(
                f"The picture would be {self.size[0]:,} × {self.size[1]:,} pixels, and the limit "
                f"is {MAX_SIDE:,} a side. Raise --scale, or export the area in parts."
            )
        needed = min(self.area.count, self.lattice.count)
        if not self.from_preview and needed > limits.EXPORT_CHUNKS:
            raise LimitError(
                f"The export needs {needed:,} chunks, and the limit is {limits.EXPORT_CHUNKS:,}. "
                "Export the area in parts, or raise --scale."
            )

    @property
    def size(self) -> tuple[int, int]:
        return self.lattice.columns, self.lattice.rows

    def grown(self, width: int, height: int) -> Self:
        """A rectangle of this size from the same corner, or as much of it as the world has."""
        if (width, height) == self.size:
            return self
        size = self.feed.chunk_size
        lattice = self.lattice.part(0, 0, width, height).within(blocks_of(self.feed.bounds, size))
        assert lattice
        area = Rect(*self.area.bounds[:2], *(each // size for each in lattice.last))
        return replace(self, area=area, lattice=lattice)

    def read(
        self,
        of_chunk: Callable[[Chunk], NDArray[Any]],
        of_preview: Callable[[Preview], NDArray[Any]],
    ) -> Iterator[Patch]:
        """Every pixel in the area, once. Each function gives a value for all its columns."""
        return self._previewed(of_preview) if self.from_preview else self._from_chunks(of_chunk)

    def _from_chunks(self, values_of: Callable[[Chunk], NDArray[Any]]) -> Iterator[Patch]:
        size, step, needed = self.feed.chunk_size, self.lattice.step, self.area
        if step > size:
            needed = self._chunks_under_pixels()
        for chunk in self.feed.read(needed):
            if part := self.lattice.within(blocks_of((chunk.x, chunk.y) * 2, size)):
                values = values_of(chunk)[part.y % size :: step, part.x % size :: step]
                values = values[: part.rows, : part.columns]
                yield self._patch(part, values, np.ones(values.shape, np.bool_), chunk.sea_level)

    def _previewed(self, values_of: Callable[[Preview], NDArray[Any]]) -> Iterator[Patch]:
        assert self.feed.previews
        count = self.lattice.count_pieces(_PIECE_SIDE)
        pieces = self.feed.track(
            "Previewing", self.lattice.pieces(_PIECE_SIDE), count, self.area.count
        )
        masked = ((piece, inside) for piece in pieces if (inside := self._inside(piece)).any())
        ahead, behind = tee(masked)
        previews, is_empty = self.feed.previews(piece for piece, _ in ahead), True
        for preview, (piece, inside) in zip(previews, behind, strict=True):
            yield self._patch(piece, values_of(preview), inside, preview.sea_level)
            is_empty = False
        if is_empty:
            raise self._missed()

    def _chunks_under_pixels(self) -> Area:
        if self.area.count < self.lattice.count:
            size = self.feed.chunk_size
            places = [each for each in self.area if self.lattice.within(blocks_of(each * 2, size))]
        else:
            xs, ys = (each.tolist() for each in self._chunks_along(self.lattice))
            places = [(x, y) for y in ys for x in xs if (x, y) in self.area]
        if not places:
            raise self._missed()
        return Listed(places)

    def _inside(self, piece: Lattice) -> NDArray[np.bool_]:
        if self.area.count == Rect(*self.area.bounds).count:
            return np.ones((piece.rows, piece.columns), np.bool_)
        (xs, columns), (ys, rows) = (
            np.unique(each, return_inverse=True) for each in self._chunks_along(piece)
        )
        chunks = np.array([[(x, y) in self.area for x in xs.tolist()] for y in ys.tolist()])
        return chunks[np.ix_(rows, columns)]

    def _chunks_along(self, part: Lattice) -> list[NDArray[np.int64]]:
        """The chunk of each column of pixels, and of each row."""
        axes = (part.x, part.columns), (part.y, part.rows)
        return [(at + part.step * np.arange(count)) // self.feed.chunk_size for at, count in axes]

    def _patch(
        self, part: Lattice, values: NDArray[Any], inside: NDArray[np.bool_], sea_level: int | None
    ) -> Patch:
        rows, columns = self.lattice.place_of(part)
        return Patch(columns.start, rows.start, values, inside, sea_level)

    def _missed(self) -> InputError:
        return InputError(
            f"At {self.lattice.step:,} blocks a pixel, no pixel falls in the area. Lower --scale."
        )
