"""Map tiles: near ones made on demand, far ones from the store and a preview; static copies."""

from tgen.tiles.features import (
    BLOCK_NAMES,
    Column,
    Landmarks,
    Marker,
    Markers,
    PreviewColumn,
    markers_of,
)
from tgen.tiles.folder import write_tile_folder
from tgen.tiles.legend import Legend, PostLegend, PreviewLegend
from tgen.tiles.pictures import HEIGHT_RAMP, Layer, Origin, Picture, TileState
from tgen.tiles.scheme import CHUNK_ZOOM, NEAR_ZOOM, Tile
from tgen.tiles.styles import Show, Style
from tgen.tiles.tiler import Tiler, check_tile, sole_origin

__all__ = [
    "BLOCK_NAMES",
    "CHUNK_ZOOM",
    "HEIGHT_RAMP",
    "NEAR_ZOOM",
    "Column",
    "Landmarks",
    "Layer",
    "Legend",
    "Marker",
    "Markers",
    "Origin",
    "Picture",
    "PostLegend",
    "PreviewColumn",
    "PreviewLegend",
    "Show",
    "Style",
    "Tile",
    "TileState",
    "Tiler",
    "check_tile",
    "markers_of",
    "sole_origin",
    "write_tile_folder",
]
