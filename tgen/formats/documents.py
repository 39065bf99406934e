"""A chunk as data for other programs: `.json` and `.npz`."""

import io
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from tgen.cubeworld.entities import ZoneEntity, document_of
from tgen.terrain.chunk import Chunk
from tgen.terrain.description import describe
from tgen.terrain.entities import printable_fields
from tgen.terrain.surface import surface_of


def encode_json(chunk: Chunk) -> bytes:
    surface = surface_of(chunk)
    red, green, blue = np.moveaxis(surface.colours.astype(np.int32), -1, 0)
    document = {
        "x": int(chunk.x),
        "y": int(chunk.y),
        "size": chunk.size,
        "heights": chunk.height.tolist(),
        "surface": {
            "type": surface.ids.tolist(),
            "colour": (red << 16 | green << 8 | blue).tolist(),
            "water_depth": surface.water_depth.tolist(),
        },
        "entities": entity_documents(chunk),
    }
    if chunk.values is not None:
        document["values"] = chunk.values.tolist()
    if chunk.layers:
        document["layers"] = {
            name: each.values.tolist() for name, each in sorted(chunk.layers.items())
        }
    if not chunk.is_classic:
        document["description"] = describe(chunk).model_dump()
    return dump_json(document)


def encode_npz(chunk: Chunk) -> bytes:
    arrays: dict[str, NDArray[Any]] = {
        "x": np.array(chunk.x, np.int64),
        "y": np.array(chunk.y, np.int64),
        "bottom": chunk.bottom,
        "count": chunk.count,
        "blocks": chunk.blocks,
        "height": chunk.height,
        "entities": np.array(dump_json(entity_documents(chunk))),
    }
    if chunk.values is not None:
        arrays["values"] = chunk.values
    if chunk.voxels is not None:
        arrays["voxels"] = chunk.voxels
    arrays |= {f"layer_{name}": each.values for name, each in sorted(chunk.layers.items())}
    if not chunk.is_classic:
        arrays["description"] = np.array(dump_json(describe(chunk).model_dump()))
    return zipped(arrays)


def zipped(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    file = io.BytesIO()
    # np.savez_compressed has no way to ask for the quickest level.
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, np.asarray(array, order="C"), allow_pickle=False)
    return file.getvalue()


def dump_json(document: object) -> bytes:
    # Several times quicker than the json module on large arrays, and JSON has no NaN.
    return to_json(document, inf_nan_mode="null")


def entity_documents(chunk: Chunk) -> dict[str, Any]:
    """The fields of each entity, by group."""
    groups = {name: list(map(_fields, group)) for name, group in chunk.fixed_groups.items()}
    for entity in chunk.entities:
        fields = {"position": entity.position, **entity.fields}
        groups.setdefault(entity.group, []).append(printable_fields(fields))
    return groups


def _fields(entity: ZoneEntity) -> dict[str, Any]:
    return printable_fields(document_of(entity))
