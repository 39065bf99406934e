"""Where an export's chunks and previews come from."""

import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeVar

from tgen import limits
from tgen.errors import LimitError
from tgen.terrain.areas import Area
from tgen.terrain.chunk import Chunk
from tgen.terrain.georeference import Georeference
from tgen.terrain.lattice import Lattice, blocks_of
from tgen.terrain.preview import Landmark, Preview
from tgen.terrain.rings import Bounds, Coordinates

T = TypeVar("T")


class Imported(NamedTuple):
    """The heightmap that a world was read from."""

    size: tuple[int, int]
    scale: float
    """Blocks for each unit of its values."""
    georeference: Georeference | None


@dataclass(frozen=True)
class Feed:
    chunks: Callable[[Iterable[Coordinates]], Iterator[Chunk]]
    """Gives chunks in the order asked for."""
    chunk_size: int
    bounds: Bounds
    progress: Callable[[str, int, int], None] = lambda stage, done, total: None
    """Told the name of each stage of the work, and how many of its chunks are done."""
    layers: Mapping[str, object] = field(default_factory=dict)
    """Has the name of each layer of the chunks."""
    previews: Callable[[Iterable[Lattice]], Iterator[Preview]] | None = None
    """Gives previews in the order asked for, in a world that has them."""
    preview_layers: Mapping[str, object] = field(default_factory=dict)
    landmarks: Callable[[int, int, int, int], Iterable[Landmark]] | None = None
    """Gives those in (x, y, columns, rows) of blocks, in a world that has them."""
    say: Callable[[str], object] = lambda text: None
    """Tells the user something about the result."""
    order: Callable[[Area, int], Iterable[Coordinates]] | None = None
    """From an area and the chunk size, the order to ask in, if not the area's own."""
    block_tables: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """The profile's table of blocks for each game."""
    inputs: Collection[Path] = ()
    """The files that the export is made from, which it must not overwrite."""
    is_raw: bool = True
    """False if the chunks are post-processed, and so differ from the previews."""
    post_layers: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """Those of `layers` that the post-processor added, each with its usual range."""
    heightmap: Imported | None = None

    @property
    def extent(self) -> Bounds:
        """The world's first and last blocks. A heightmap may end inside a chunk."""
        if self.heightmap:
            return 0, 0, self.heightmap.size[0] - 1, self.heightmap.size[1] - 1
        return blocks_of(self.bounds, self.chunk_size)

    def read(self, area: Area) -> Iterator[Chunk]:
        places = self.order(area, self.chunk_size) if self.order else area
        return self.track("Reading", self.chunks(places), area.count, area.count)

    def track(self, stage: str, steps: Iterable[T], count: int, chunks: int) -> Iterator[T]:
        """Report progress through `count` steps that together cover so many chunks."""
        self.progress(stage, 0, chunks)
        for done, step in enumerate(steps, 1):
            yield step
            self.progress(stage, done * chunks // count, chunks)

    def within_limits(self, area: Area) -> Area:
        """The part of the area that lies in the world, unless it is too large to export."""
        area = area.clipped(self.bounds)
        if area.count > limits.EXPORT_CHUNKS:
            raise LimitError(
                f"The export needs {area.count:,} chunks, and the limit is "
                f"{limits.EXPORT_CHUNKS:,}. Export the area in parts."
            )
        return area


def scratch_beside(path: Path) -> BinaryIO:
    """A nameless file, gone even after a kill. The system's own folder for these may be in RAM."""
    return tempfile.TemporaryFile(dir=path.parent)
