"""A world's tiles laid on Web Mercator's square, for clients such as MapLibre and QGIS.

Such a map has one tile at zoom 0, and stretches what lies far from its middle. So the tiles are
shifted by whole tiles of zoom 1, until the profile's home is near the middle.
"""

import math
from typing import Literal, Self

from pydantic import BaseModel, Field

from tgen.errors import OutsideWorldError
from tgen.generator import Profile
from tgen.terrain.rings import Coordinates
from tgen.tiles.scheme import CHUNK_ZOOM, TILE_PIXELS, Tile

_CHUNKS = 1 << CHUNK_ZOOM
"""Along the side of the web map."""
_EQUATOR_METRES = 40_075_016.686


def corner_of(profile: Profile) -> Coordinates:
    """The chunk at the web map's north-west corner."""
    half = _CHUNKS // 2
    x, y = ((each + half // 2) // half * half - half for each in profile.home)
    return x, y


def centred_tile(profile: Profile, tile: Tile) -> Tile:
    """The world's tile that lies at this one of the web map's."""
    x, y = corner_of(profile)
    if x % tile.span or y % tile.span:
        raise OutsideWorldError("Centred, this world has no tile of zoom 0. Use zoom 1 or nearer.")
    return Tile(tile.z, tile.x + x // tile.span, tile.y + y // tile.span)


class TileJson(BaseModel):
    """TileJSON 3.0.0, with MapLibre's `encoding` and `tileSize` and two keys of our own."""

    tilejson: Literal["3.0.0"] = "3.0.0"
    name: str = Field(examples=["demo"])
    tiles: list[str] = Field(examples=[["http://127.0.0.1:8000/v1/terrain/{z}/{x}/{y}.png"]])
    minzoom: int
    maxzoom: int = Field(description="The first zoom with a pixel for each block.")
    bounds: list[float] = Field(description="West, south, east and north.")
    center: list[int | float] = Field(description="Home's longitude and latitude, a zoom.")
    encoding: Literal["terrarium"] | None = None
    tile_size: int = Field(TILE_PIXELS, serialization_alias="tileSize")
    origin: list[int] = Field(description="The block at the web map's north-west corner.")
    metres_per_block: float = Field(description="At home. As an exaggeration, it makes cubes.")

    @classmethod
    def of(cls, profile: Profile, url: str, encoding: Literal["terrarium"] | None) -> Self:
        (left, top), size = corner_of(profile), profile.chunk_size

        def degrees(x: float, y: float) -> tuple[float, float]:
            east, south = (min(max(each / _CHUNKS, 0), 1) for each in (x - left, y - top))
            return 360 * east - 180, math.degrees(math.atan(math.sinh(math.pi * (1 - 2 * south))))

        x0, y0, x1, y1 = profile.bounds
        longitude, latitude = degrees(profile.home[0] + 0.5, profile.home[1] + 0.5)
        nearest = min(CHUNK_ZOOM, CHUNK_ZOOM - math.floor(math.log2(TILE_PIXELS / size)))
        return cls(
            name=profile.name,
            tiles=[url],
            minzoom=1 if left % _CHUNKS or top % _CHUNKS else 0,
            maxzoom=nearest,
            bounds=[*degrees(x0, y1 + 1), *degrees(x1 + 1, y0)],
            center=[longitude, latitude, nearest - 3],
            encoding=encoding,
            origin=[left * size, top * size],
            metres_per_block=_EQUATOR_METRES * math.cos(math.radians(latitude)) / _CHUNKS / size,
        )
