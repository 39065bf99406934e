"""A level as a file."""

from collections.abc import Collection
from typing import Any

import numpy as np

from tgen.errors import InputError
from tgen.formats import tgc, tiled
from tgen.formats.documents import dump_json, zipped
from tgen.render.levels import level_picture, tile_picture
from tgen.render.png_files import to_png
from tgen.terrain.description import LayerDescription, describe_tiles
from tgen.terrain.entities import printable_fields
from tgen.terrain.layers import HEIGHT_LAYERS
from tgen.terrain.level import TILE_SET, TILES, Level, not_for_levels, place_of

LEVEL_FORMATS = ("json", "npz", "png", "tmj", "tgc")


def encode(level: Level, extension: str) -> bytes:
    """A layer may stand before "png". "tiles.png" has no labels, and "tileset.png" is Tiled's."""
    layer, _, kind = extension.rpartition(".")
    match kind:
        case "json" if not layer:
            return _json(level)
        case "npz" if not layer:
            return _npz(level)
        case "tmj" if not layer:
            return dump_json(tiled.map_of(level))
        case "tgc" if not layer:
            return tgc.encode(level)
        case "png":
            return _picture(level, choose_layer(level.layers, layer or "colour"))
    raise not_for_levels(f".{extension[:40]}")


def choose_layer(layers: Collection[str], typed: str) -> str:
    """The name that a user means: "colour", "tiles", "tileset" or one of `layers`."""
    name, known = typed.strip().lower(), ["colour", TILES, TILE_SET, *sorted(layers)]
    if name in HEIGHT_LAYERS:
        raise not_for_levels(f"layer {name}")
    if name not in (*known, "color"):
        raise InputError(f"The level has no layer {name[:60]!r}. Use one of {', '.join(known)}.")
    return "colour" if name == "color" else name


def _picture(level: Level, layer: str) -> bytes:
    if layer == "colour":
        return to_png(level_picture(level))
    if layer == TILE_SET:
        return tiled.tile_set_png(level)
    return to_png(tile_picture(level, None if layer == TILES else layer))


def _json(level: Level) -> bytes:
    document = {
        "width": level.columns,
        "height": level.rows,
        "origin": level.origin,
        "tiles": level.tiles.tolist(),
        "entities": _entities(level),
    }
    if level.layers:
        document["layers"] = {n: each.values.tolist() for n, each in sorted(level.layers.items())}
    return dump_json(document | {"description": _description(level)})


def _npz(level: Level) -> bytes:
    arrays = {
        "tiles": level.tiles,
        "solid": level.solid,
        "origin": np.array(level.origin, np.int64),
        "entities": np.array(dump_json(_entities(level))),
        "description": np.array(dump_json(_description(level))),
    }
    return zipped(arrays | {f"layer_{n}": each.values for n, each in sorted(level.layers.items())})


def _entities(level: Level) -> dict[str, list[Any]]:
    groups: dict[str, list[Any]] = {name: [] for name in level.groups}
    for each in level.entities:
        groups[each.group].append({"position": place_of(each), **printable_fields(each.fields)})
    return groups


def _description(level: Level) -> dict[str, Any]:
    """Of the tiles that occur, so that a long table in the profile costs nothing."""
    layers = sorted(level.layers.items())
    return {
        "tiles": [each.model_dump() for each in describe_tiles(level.palette_in_use)],
        "layers": [LayerDescription.of(n, each, level.rows).model_dump() for n, each in layers],
    }
