"""A level as a map for the Tiled editor: `.tmj`, and the picture of its tile set."""

import hashlib
import math
from typing import Any

import numpy as np

from tgen.render.png_files import to_png
from tgen.terrain.entities import printable_fields
from tgen.terrain.level import Level
from tgen.terrain.markers import Marker, markers_of
from tgen.terrain.palette import Kind, Palette, Role

SIDE = 16
"""Of a tile, in pixels."""
_ACROSS = 16
_TYPES = {bool: "bool", int: "int", float: "float", str: "string"}


def map_of(level: Level) -> dict[str, Any]:
    kinds = _kinds(level)
    numbers = 1 + np.searchsorted([each.id for each in kinds], level.tiles)  # 0 is no tile
    sides = {"width": level.columns, "height": level.rows}
    objects: dict[str, list[Any]] = {name: [] for name in level.groups}
    colours = {}
    for number, marker in enumerate(markers := markers_of(level), 1):
        objects[marker.entity.group].append(_object(number, marker))
        colours[marker.entity.group] = {"color": marker.colour}
    layers: list[dict[str, Any]] = [
        {"type": "tilelayer", "name": "tiles", **sides, "data": numbers.ravel().tolist()}
    ]
    layers += [
        {"type": "objectgroup", "name": name, "draworder": "index", "objects": each}
        | colours.get(name, {})
        for name, each in objects.items()
    ]
    shown = {"x": 0, "y": 0, "opacity": 1, "visible": True}
    return {
        "type": "map",
        "version": "1.8",
        "tiledversion": "1.8.2",
        "orientation": "orthogonal",
        "renderorder": "right-down",
        "infinite": False,
        **sides,
        "tilewidth": SIDE,
        "tileheight": SIDE,
        "nextlayerid": len(layers) + 1,
        "nextobjectid": len(markers) + 1,
        "properties": _properties({"origin_x": level.origin[0], "origin_y": level.origin[1]}),
        "tilesets": [_tile_set(level, kinds)],
        "layers": [{"id": number} | each | shown for number, each in enumerate(layers, 1)],
    }


def tile_set_name(level: Level) -> str:
    """The file that the map wants beside it. Maps share a name only if they share the picture."""
    colours = repr([each.colour for each in _kinds(level)]).encode()
    return f"tileset-{hashlib.sha256(colours).hexdigest()[:12]}.png"


def tile_set_png(level: Level) -> bytes:
    kinds = _kinds(level)
    columns, rows = _shape(len(kinds))
    colours = np.zeros((rows * columns, 3), np.uint8)
    colours[: len(kinds)] = np.array([each.colour for each in kinds])
    return to_png(colours.reshape(rows, columns, 3).repeat(SIDE, axis=0).repeat(SIDE, axis=1))


def _kinds(level: Level) -> tuple[Kind, ...]:
    """All of the profile's, so that an editor can paint with them, and any others that occur."""
    listed = level.palette.with_colours([each.id for each in level.palette.kinds])
    return Palette(tuple({*listed.kinds, *level.palette_in_use.kinds})).kinds


def _shape(count: int) -> tuple[int, int]:
    return min(count, _ACROSS), -(-count // _ACROSS)


def _tile_set(level: Level, kinds: tuple[Kind, ...]) -> dict[str, Any]:
    columns, rows = _shape(len(kinds))
    tiles = [
        {
            "id": place,
            "type": each.name,
            "properties": _properties({"id": each.id, "solid": each.role != Role.AIR}),
        }
        for place, each in enumerate(kinds)
    ]
    return {
        "firstgid": 1,
        "name": "tiles",
        "image": tile_set_name(level),
        "imagewidth": columns * SIDE,
        "imageheight": rows * SIDE,
        "tilewidth": SIDE,
        "tileheight": SIDE,
        "margin": 0,
        "spacing": 0,
        "columns": columns,
        "tilecount": columns * rows,
        "tiles": tiles,
    }


def _object(number: int, marker: Marker) -> dict[str, Any]:
    """An area is a rectangle. Anything else is a point, in the middle of its tile."""
    (x, y), (width, height) = marker.anchor, marker.extent or (0, 0)
    return {
        "id": number,
        "name": marker.label,
        "type": marker.entity.group,
        "x": x * SIDE,
        "y": y * SIDE,
        "width": width * SIDE,
        "height": height * SIDE,
        "rotation": 0,
        "visible": True,
        "properties": _properties(printable_fields(marker.entity.fields)),
    } | ({} if marker.extent else {"point": True})


def _properties(values: dict[str, Any]) -> list[dict[str, Any]]:
    """Tiled has no lists, no NaN and no whole numbers past 32 bits, so those become text."""
    return [
        {"name": name, "type": _TYPES[type(plain)], "value": plain}
        for name, value in values.items()
        if value is not None
        for plain in [value if _is_plain(value) else _as_text(value)]
    ]


def _is_plain(value: object) -> bool:
    if type(value) is int:
        return -(1 << 31) <= value < 1 << 31
    return math.isfinite(value) if type(value) is float else type(value) in _TYPES


def _as_text(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)
