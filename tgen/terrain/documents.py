"""A chunk as data for other programs: `.json` and `.npz`."""

import dataclasses
import io
import zipfile
from typing import Any

import numpy as np
from pydantic_core import to_json

from tgen.terrain.chunk import Chunk
from tgen.terrain.picture import top_view


def encode_json(chunk: Chunk) -> bytes:
    view = top_view(chunk)
    red, green, blue = np.moveaxis(view["colour"].astype(np.int32), -1, 0)
    document = {
        "x": int(chunk.x),
        "y": int(chunk.y),
        "size": chunk.size,
        "heights": chunk.height.tolist(),
        "surface": {
            "type": view["type"].tolist(),
            "colour": (red << 16 | green << 8 | blue).tolist(),
            "water_depth": view["depth"].tolist(),
        },
        "entities": _entities(chunk),
    }
    if chunk.values is not None:
        document["values"] = chunk.values.tolist()
    return _dump(document)


def encode_npz(chunk: Chunk) -> bytes:
    arrays = {
        "x": np.array(chunk.x, np.int64),
        "y": np.array(chunk.y, np.int64),
        "bottom": chunk.bottom,
        "count": chunk.count,
        "blocks": chunk.blocks,
        "height": chunk.height,
        "entities": np.array(_dump(_entities(chunk))),
    }
    if chunk.values is not None:
        arrays["values"] = chunk.values
    file = io.BytesIO()
    # np.savez_compressed has no way to ask for the quickest level.
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, np.asarray(array, order="C"), allow_pickle=False)
    return file.getvalue()


def _dump(document: dict[str, Any]) -> bytes:
    # Several times quicker than the json module on large arrays, and JSON has no NaN.
    return to_json(document, inf_nan_mode="null")


def _entities(chunk: Chunk) -> dict[str, Any]:
    groups = {"static_objects": chunk.static_objects, "spawns": chunk.spawns, "items": chunk.items}
    return {name: [_fields(entity) for entity in group] for name, group in groups.items()}


def _fields(entity: Any) -> dict[str, Any]:
    values = {field.name: getattr(entity, field.name) for field in dataclasses.fields(entity)}
    # Half of a surrogate pair, which a guest's name may hold, is not valid in UTF-8.
    return {
        name: value.encode(errors="replace").decode() if isinstance(value, str) else value
        for name, value in values.items()
    }
