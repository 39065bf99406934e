"""Map tiles: near ones generated on demand, far ones built from the store, and static copies."""

from tgen.world.tiles.drawing import HEIGHT_RAMP, Layer, Picture, TileState
from tgen.world.tiles.features import BLOCK_NAMES, Column, Marker, Markers, markers_of
from tgen.world.tiles.folder import write_tile_folder
from tgen.world.tiles.scheme import CHUNK_ZOOM, NEAR_ZOOM, Tile
from tgen.world.tiles.tiler import Tiler

__all__ = [
    "BLOCK_NAMES",
    "CHUNK_ZOOM",
    "HEIGHT_RAMP",
    "NEAR_ZOOM",
    "Column",
    "Layer",
    "Marker",
    "Markers",
    "Picture",
    "Tile",
    "TileState",
    "Tiler",
    "markers_of",
    "write_tile_folder",
]
