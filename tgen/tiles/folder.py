"""Every tile of an area as files, for a copy of the map that needs no server.

tiles/LAYER/Z/X/Y.png
chunks/X/Y.markers.json
chunks/X/Y.columns.bin    zlib of little-endian int32 [3, y, x]: height, type, water depth
chunks/X/Y.tgc, .glb
"""

import tempfile
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from tgen.formats import encode
from tgen.render.canvas import Mosaic
from tgen.render.picture import MARGIN, top_view
from tgen.render.views import View, pack, shrink, unpack
from tgen.terrain import Chunk
from tgen.tiles.features import markers_of
from tgen.tiles.pictures import draw
from tgen.tiles.scheme import CHUNK_ZOOM, Tile

Progress = Callable[[str, int, int], object]
"""Takes a stage's name, how many chunks it has done, and how many there are."""


def write_tile_folder(
    chunks: Iterable[Chunk],
    count: int,
    size: int,
    folder: Path,
    *,
    meshes: bool,
    progress: Progress,
) -> None:
    """For `count` chunks of `size` columns a side. Views wait on disk, so memory stays flat."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        nearest: dict[str | None, _Level] = {}
        for done, chunk in enumerate(chunks, start=1):
            for layer in (None, "ground", *chunk.layers):
                level = nearest.setdefault(layer, _Level(CHUNK_ZOOM, size, Path(scratch), layer))
                level.add(Tile(CHUNK_ZOOM, chunk.x, chunk.y), view := top_view(chunk, layer))
                if layer is None:
                    _write_details(folder / "chunks" / str(chunk.x), chunk, view, meshes)
            progress("Reading chunks", done, count)

        levels = list(nearest.values())
        for level in levels:  # which grows as it goes
            if level.z > 0:
                levels.append(level.farther())
        drawn = set[tuple[Tile, str | None]]()
        for done, place in enumerate(nearest[None].tiles, start=1):
            for level in levels:
                if (tile := place.ancestor(level.z), level.layer) not in drawn:
                    level.write_pictures(tile, folder / "tiles", chunk.sea_level)
                    drawn.add((tile, level.layer))
            progress("Drawing tiles", done, count)


def _write_details(folder: Path, chunk: Chunk, view: View, meshes: bool) -> None:
    planes = np.stack([view[field] for field in ("height", "type", "depth")]).astype("<i4")
    _write(folder / f"{chunk.y}.columns.bin", zlib.compress(planes.tobytes(), 3))
    _write(folder / f"{chunk.y}.markers.json", markers_of(chunk).model_dump_json().encode())
    if meshes:
        for extension in ("tgc", "glb"):
            _write(folder / f"{chunk.y}.{extension}", encode(chunk, extension))


class _Level:
    """The views of one zoom's tiles, in a layer as `top_view` takes it."""

    def __init__(self, z: int, chunk_size: int, scratch: Path, layer: str | None) -> None:
        self.z, self.chunk_size, self.scratch, self.layer = z, chunk_size, scratch, layer
        self.side = Tile(z, 0, 0).side(chunk_size)
        self.tiles: set[Tile] = set()

    def add(self, tile: Tile, view: View) -> None:
        self._path(tile).write_bytes(pack(shrink(view, self.side)))
        self.tiles.add(tile)

    def write_pictures(self, tile: Tile, folder: Path, sea_level: int | None) -> None:
        view = self._fill(Mosaic(tile.x, tile.y, 1, self.side, MARGIN))
        for layer in [self.layer] if self.layer else ["colour", "height"]:
            png = draw(view, tile, self.chunk_size, layer, sea_level)
            _write(folder / layer / str(tile.z) / str(tile.x) / f"{tile.y}.png", png)

    def farther(self) -> "_Level":
        level = _Level(self.z - 1, self.chunk_size, self.scratch, self.layer)
        for tile in {tile.ancestor(level.z) for tile in self.tiles}:
            level.add(tile, self._fill(Mosaic(2 * tile.x, 2 * tile.y, 2, level.side // 2)))
        return level

    def _fill(self, mosaic: Mosaic) -> View:
        for x, y in mosaic.places():
            if (tile := Tile(self.z, x, y)) in self.tiles:
                view, _ = unpack(self._path(tile).read_bytes(), self.side)
                mosaic.paste((x, y), shrink(view, mosaic.cell_side))
        return mosaic.view

    def _path(self, tile: Tile) -> Path:
        return self.scratch / f"{self.layer}-{tile.z}_{tile.x}_{tile.y}"


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
