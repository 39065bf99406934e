"""The `tiles` layout: a level from one array, from its rooms' own grids, or from both."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgen import limits
from tgen.errors import InputError
from tgen.generator.layouts.entities import Groups
from tgen.generator.layouts.records import in_record
from tgen.generator.steps.runner import Runner, following
from tgen.profile.schema.layout import Array
from tgen.profile.schema.layout_tables import LayerTable
from tgen.profile.schema.level import Pieces, TileLayout
from tgen.terrain.entities import UNITS_PER_BLOCK
from tgen.terrain.layers import NUMBER_TYPES, Layer
from tgen.terrain.level import Level, check_sides

ReadCells = Callable[[Runner, Array, LayerTable], NDArray[Any]]


def read_level(runner: Runner, layout: TileLayout, read: ReadCells) -> tuple[Level, Groups]:
    """The level without its entities, and the groups that they come from."""
    with following("layout.size"):
        columns, rows = map(runner.signed_word, layout.sides)
        check_sides(columns, rows)
    with following("layout.origin"):
        x, y = map(runner.signed_word, layout.origin) if layout.origin else (0, 0)
    groups = Groups(runner, layout.entities, {"world": (-x, -y), "chunk": (0, 0)})

    def whole(key: str, table: LayerTable) -> NDArray[Any]:
        with following(key):
            array = Array(key, table.at, table.type, (columns, rows), table.strides)
            return read(runner, array, table).copy()

    if layout.at:
        tiles = whole("layout", layout.cells)
    else:
        assert layout.pieces
        tiles = np.full((rows, columns), layout.pieces.fill, NUMBER_TYPES[layout.type])
    if layout.pieces:
        with following("layout.pieces"):
            _lay_pieces(runner, layout.pieces, layout.cells, groups, tiles, read)
    for name, table in layout.entities.items():
        if table.tiles:
            with following(f"layout.entities.{name}"):
                groups.put_on_tiles(name, np.isin(tiles, layout.ids_of(table.tiles)))
    layers = {
        name: Layer(whole(f"layout.layers.{name}", each), each.palette, each.range or Layer.range)
        for name, each in layout.layers.items()
    }
    level = Level(
        tiles=tiles,
        palette=layout.palette,
        origin=(x, y),
        groups=(*layout.entities,),
        layers=layers,
    )
    return level, groups


def _lay_pieces(
    runner: Runner,
    pieces: Pieces,
    cells: LayerTable,
    groups: Groups,
    tiles: NDArray[Any],
    read: ReadCells,
) -> None:
    """A later piece covers an earlier one. One whose grid is a null pointer adds nothing."""
    records, (rows, columns), laid = groups.records(pieces.within), tiles.shape, 0
    scopes = zip(records.scopes(runner), groups.places(records), strict=True)
    for number, (scope, place) in enumerate(scopes):
        with in_record(number, pieces.within):
            if not scope.word(pieces.at):
                continue
            x, y = (each // UNITS_PER_BLOCK for each in place)
            width, height = map(scope.signed_word, pieces.size)
            if min(x, y, width, height) < 0 or x + width > columns or y + height > rows:
                raise InputError(
                    f"{width:,} × {height:,} tiles at ({x:,}, {y:,}) leave the level's "
                    f"{columns:,} × {rows:,}. Check its size and origin, and the coordinates."
                )
            if (laid := laid + width * height) > limits.CHUNK_BLOCKS:
                raise InputError(f"the pieces pass the limit of {limits.CHUNK_BLOCKS:,} tiles.")
            if width and height:
                array = Array(
                    "layout.pieces", pieces.at, cells.type, (width, height), pieces.strides
                )
                tiles[y : y + height, x : x + width] = read(scope, array, cells)
