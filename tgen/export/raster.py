"""The one reader behind pictures, heightmaps and GeoTIFFs: a record for each pixel of an area."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import tee
from typing import BinaryIO, Self

import numpy as np
from numpy.typing import NDArray

from tgen import limits
from tgen.errors import InputError, LimitError
from tgen.export.feed import Feed
from tgen.render.canvas import Canvas
from tgen.terrain.areas import Area, Listed, Rect
from tgen.terrain.chunk import Chunk
from tgen.terrain.heightmap_layers import ELEVATION
from tgen.terrain.lattice import Lattice, blocks_of
from tgen.terrain.layers import HEIGHT_LAYERS
from tgen.terrain.preview import Preview

MAX_SIDE = 65_536
_PIECE_SIDE = 256


class Source(Enum):
    CHUNKS = auto()
    FINE_PREVIEW = auto()
    """A preview of every column: the truth for a layer that no chunk has."""
    ESTIMATE = auto()
    """A preview with a cell for each pixel."""


Records = NDArray[np.void]
"""[y, x]: a structured array with a field "known", which is false where there is no data."""
RecordsOf = Callable[[Chunk | Preview], Records]
Pieces = Iterator[tuple[Lattice, Records, NDArray[np.bool_] | None]]
"""Some of the pixels, their records, and which of them lie in the area unless all do."""


@dataclass(frozen=True)
class Raster:
    """An area at so many blocks a pixel. A pixel shows the column at its north-west corner."""

    feed: Feed
    area: Area
    lattice: Lattice
    source: Source = Source.CHUNKS

    @classmethod
    def of(cls, feed: Feed, area: Area, scale: int = 1, source: Source = Source.CHUNKS) -> Self:
        x0, y0, x1, y1 = blocks_of(area.bounds, feed.chunk_size)
        x1, y1 = min(x1, feed.extent[2]), min(y1, feed.extent[3])
        lattice = Lattice(x0, y0, scale, (x1 - x0) // scale + 1, (y1 - y0) // scale + 1)
        return cls(feed, area, lattice, source)

    def __post_init__(self) -> None:
        if max(self.size) > MAX_SIDE:
            raise LimitError(
                f"The picture would be {self.size[0]:,} × {self.size[1]:,} pixels, and the limit "
                f"is {MAX_SIDE:,} a side. Raise --scale, or export the area in parts."
            )
        needed = min(self.area.count, self.lattice.count)
        is_plain_preview = self.source is Source.FINE_PREVIEW and self.lattice.step == 1
        if not (self.is_estimate or is_plain_preview) and needed > limits.EXPORT_CHUNKS:
            quicker = " --estimate needs none." if self.feed.previews and self.feed.is_raw else ""
            raise LimitError(
                f"The export needs {needed:,} chunks, and the limit is {limits.EXPORT_CHUNKS:,}. "
                f"Export the area in parts, or raise --scale.{quicker}"
            )

    @property
    def size(self) -> tuple[int, int]:
        return self.lattice.columns, self.lattice.rows

    @property
    def is_estimate(self) -> bool:
        return self.source is Source.ESTIMATE

    def grown(self, width: int, height: int) -> Self:
        """A rectangle of this size from the same corner, or as much of it as the world has."""
        if (width, height) == self.size:
            return self
        size = self.feed.chunk_size
        lattice = self.lattice.part(0, 0, width, height).within(self.feed.extent)
        assert lattice
        area = Rect(*self.area.bounds[:2], *(each // size for each in lattice.last))
        return replace(self, area=area, lattice=lattice)

    def draw(
        self,
        scratch: BinaryIO,
        records_of: RecordsOf,
        survey: Callable[[Records], object] = lambda records: None,
    ) -> Canvas:
        """Pixels outside the area stay zeros. `survey` sees each pixel inside it, once."""
        read = self._from_chunks
        if self.source is not Source.CHUNKS:
            is_direct = self.is_estimate or self.lattice.step == 1
            read = self._previewed if is_direct else self._finely_previewed
        canvas = None
        for part, records, inside in read(records_of):
            survey(records if inside is None else records[inside])
            if inside is not None:
                records[~inside] = 0
            canvas = canvas or Canvas(scratch, *self.size, records.dtype)
            rows, columns = self.lattice.place_of(part)
            canvas.paste(columns.start, rows.start, records)
        if canvas is None:
            raise self._missed()
        return canvas

    def writing(self, tops: range) -> Iterator[int]:
        """The first row of each band of the file, with progress reported."""
        return self.feed.track("Writing", tops, len(tops), self.area.count)

    def _from_chunks(self, records_of: RecordsOf) -> Pieces:
        size, step = self.feed.chunk_size, self.lattice.step
        for chunk in self.feed.read(self._chunks_under_pixels()):
            if part := self.lattice.within(blocks_of((chunk.x, chunk.y) * 2, size)):
                records = records_of(chunk)[part.y % size :: step, part.x % size :: step]
                yield part, records[: part.rows, : part.columns], None

    def _finely_previewed(self, records_of: RecordsOf) -> Pieces:
        """A guest may leave small things out at a longer step, so the step stays 1."""
        assert self.feed.previews
        size, step, needed = self.feed.chunk_size, self.lattice.step, self._chunks_under_pixels()
        places = self.feed.track("Previewing", needed, needed.count, needed.count)
        within = (self.lattice.within(blocks_of(place * 2, size)) for place in places)
        ahead, behind = tee(part for part in within if part)
        spans = (
            Lattice(part.x, part.y, 1, part.last[0] - part.x + 1, part.last[1] - part.y + 1)
            for part in ahead
        )
        for preview, part in zip(self.feed.previews(spans), behind, strict=True):
            yield part, records_of(preview)[::step, ::step], None

    def _previewed(self, records_of: RecordsOf) -> Pieces:
        assert self.feed.previews
        count = self.lattice.count_pieces(_PIECE_SIDE)
        pieces = self.feed.track(
            "Previewing", self.lattice.pieces(_PIECE_SIDE), count, self.area.count
        )
        masked = ((piece, inside) for piece in pieces if (inside := self._inside(piece)).any())
        ahead, behind = tee(masked)
        previews = self.feed.previews(piece for piece, _ in ahead)
        for preview, (piece, inside) in zip(previews, behind, strict=True):
            yield piece, records_of(preview), None if inside.all() else inside

    def _chunks_under_pixels(self) -> Area:
        if self.lattice.step <= self.feed.chunk_size:
            return self.area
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

    def _missed(self) -> InputError:
        return InputError(
            f"At {self.lattice.step:,} blocks a pixel, no pixel falls in the area. Lower --scale."
        )


def numbers_of(feed: Feed, terrain: Chunk | Preview, layer: str, *more: tuple[str, str]) -> Records:
    """A layer's numbers as the field "value". `more` are further fields, left as zeros."""
    is_height = layer in HEIGHT_LAYERS
    if isinstance(terrain, Chunk):
        values = terrain.layer(ELEVATION if is_height and feed.heightmap else layer)
    else:
        values = terrain.ground if is_height else terrain.layers[layer].values
    records = np.zeros(values.shape, [("value", values.dtype), ("known", "?"), *more])
    records["value"] = values
    records["known"] = _has_height(terrain) if is_height else np.isfinite(values)
    return records


def _has_height(terrain: Chunk | Preview) -> NDArray[np.bool_]:
    """False where a guest marked a cell as having no data: NaN, or a number past all heights."""
    heights = terrain.height if isinstance(terrain, Chunk) else terrain.ground
    known: NDArray[np.bool_] = np.abs(heights) < limits.BLOCK_Z - 1
    if isinstance(terrain, Chunk) and terrain.values is not None:
        known &= np.isfinite(terrain.values)
    return known
