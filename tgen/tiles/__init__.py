"""Map tiles: near ones generated on demand, far ones built from the store, and static copies."""

from tgen.tiles.features import BLOCK_NAMES, Column, Marker, Markers, markers_of
from tgen.tiles.folder import write_tile_folder
from tgen.tiles.legend import Legend
from tgen.tiles.pictures import HEIGHT_RAMP, Layer, Picture, TileState
from tgen.tiles.scheme import CHUNK_ZOOM, NEAR_ZOOM, Tile
from tgen.tiles.tiler import Tiler, check_tile

__all__ = [
    "BLOCK_NAMES",
    "CHUNK_ZOOM",
    "HEIGHT_RAMP",
    "NEAR_ZOOM",
    "Column",
    "Layer",
    "Legend",
    "Marker",
    "Markers",
    "Picture",
    "Tile",
    "TileState",
    "Tiler",
    "check_tile",
    "markers_of",
    "write_tile_folder",
]
