"""Binary glTF: x east, y up, z south, and one unit to a block."""

import json
import shutil
import struct
from collections.abc import Iterable
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from tgen.errors import LimitError
from tgen.formats.voxels.extent import Extent
from tgen.formats.voxels.mesh import Quads, mesh
from tgen.formats.voxels.runs import MATTER_SHIFT, WATER, Paints, Runs

MAX_BYTES = 2**32 - 1
"""The file's header gives its length in 32 bits."""
MAX_SIDE = 2**24
"""Past this, a 32-bit float cannot count single blocks."""

# With no more than this in a primitive, all of them can share one list of 16-bit indices.
_MOST_QUADS = 16_383
_UNSIGNED_SHORT, _FLOAT = 5123, 5126
_VERTICES, _INDICES = 34962, 34963
_GROUND, _WATER = 0, 1
_MATERIALS = [
    {"name": "ground", "pbrMetallicRoughness": {"metallicFactor": 0, "roughnessFactor": 1}},
    {
        "name": "water",
        "alphaMode": "BLEND",
        "pbrMetallicRoughness": {
            "baseColorFactor": [1, 1, 1, 0.7],
            "metallicFactor": 0,
            "roughnessFactor": 0.35,
        },
    },
]

_SRGB = np.arange(256) / 255
_LINEAR = np.round(
    65535 * np.where(_SRGB <= 0.04045, _SRGB / 12.92, ((_SRGB + 0.055) / 1.055) ** 2.4)
).astype("<u2")


def check(extent: Extent) -> None:
    if max(extent.width, extent.length) > MAX_SIDE:
        raise LimitError(
            f"The area is {extent.width:,} × {extent.length:,} blocks, and the limit for .glb is "
            f"{MAX_SIDE:,} a side. Export chunks that are far apart to separate files."
        )


def write(file: BinaryIO, scratch: BinaryIO, extent: Extent, chunks: Iterable[Runs]) -> None:
    """The description has to come first, so the vertices wait in `scratch` until it is known."""
    scene = _Scene(scratch)
    for runs in chunks:
        east, south = extent.corner(runs.x, runs.y)
        scene.add(f"chunk {runs.x} {runs.y}", (east, 0, south), mesh(runs))
        _check_length(scratch.tell())
    origin = [int(extent.bounds[0]) * extent.size, int(extent.bounds[1]) * extent.size, 0]
    text = json.dumps(scene.finish({"origin": origin}), separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)

    binary_length = scratch.tell()
    length = 28 + len(text) + binary_length
    _check_length(length)
    file.write(struct.pack("<4sIII4s", b"glTF", 2, length, len(text), b"JSON") + text)
    file.write(struct.pack("<I4s", binary_length, b"BIN\0"))
    scratch.seek(0)
    shutil.copyfileobj(scratch, file)


def too_long(length: str) -> LimitError:
    return LimitError(
        f"This .glb would take {length}, and the format's limit is 4 GiB. "
        "Export a smaller area, or the area in parts."
    )


def _check_length(length: int) -> None:
    if length > MAX_BYTES:
        raise too_long(f"more than {MAX_BYTES:,} bytes")


class _Scene:
    """A node and a mesh for each chunk."""

    def __init__(self, binary: BinaryIO) -> None:
        self._binary = binary
        self._nodes: list[dict[str, Any]] = []
        self._meshes: list[dict[str, Any]] = []
        self._accessors: list[dict[str, Any]] = []
        # The shared indices have view 0, which `finish` fills in.
        self._views: list[dict[str, Any]] = [{}]
        self._most_quads = 0
        self._has_water = False

    def add(self, name: str, translation: tuple[int, int, int], quads: Quads) -> None:
        primitives = []
        water = quads.paints >> MATTER_SHIFT == WATER
        self._has_water |= bool(water.any())
        for material, chosen in (
            (_GROUND, np.flatnonzero(~water)),
            (_WATER, np.flatnonzero(water)),
        ):
            for start in range(0, len(chosen), _MOST_QUADS):
                part = chosen[start : start + _MOST_QUADS]
                corners = quads.corners.take(part, axis=0).reshape(-1, 3)
                normals, paints = quads.normals[part], quads.paints[part]
                primitives.append(self._primitive(corners, normals, paints, material))
        place = [int(distance) for distance in translation]
        self._nodes.append({"name": name, "mesh": len(self._meshes), "translation": place})
        self._meshes.append({"name": name, "primitives": primitives})

    def finish(self, extras: dict[str, Any]) -> dict[str, Any]:
        indices = 4 * np.arange(self._most_quads)[:, None] + [0, 1, 2, 0, 2, 3]
        self._views[0] = self._view(indices.astype("<u2"), _INDICES)
        return {
            "asset": {"version": "2.0", "generator": "tgen"},
            "scene": 0,
            "scenes": [{"nodes": list(range(len(self._nodes))), "extras": extras}],
            "nodes": self._nodes,
            "meshes": self._meshes,
            "materials": _MATERIALS if self._has_water else _MATERIALS[:_WATER],
            "accessors": self._accessors,
            "bufferViews": self._views,
            "buffers": [{"byteLength": self._binary.tell()}],
        }

    def _primitive(
        self, corners: NDArray[np.float32], normals: NDArray[np.int8], paints: Paints, material: int
    ) -> dict[str, Any]:
        colours = _LINEAR[paints.view(np.uint8).reshape(-1, 4)]
        colours[:, 3] = 65535
        self._most_quads = max(self._most_quads, len(paints))
        position = self._attribute(
            corners,
            componentType=_FLOAT,
            type="VEC3",
            min=[int(axis.min()) for axis in corners.T],
            max=[int(axis.max()) for axis in corners.T],
        )
        # glTF asks a reader to make flat normals where there are none, but Godot does not.
        normal = self._attribute(
            normals.astype("<f4").repeat(4, axis=0), componentType=_FLOAT, type="VEC3"
        )
        colour = self._attribute(
            colours.repeat(4, axis=0), componentType=_UNSIGNED_SHORT, type="VEC4", normalized=True
        )
        indices = self._accessor(
            bufferView=0, count=6 * len(paints), componentType=_UNSIGNED_SHORT, type="SCALAR"
        )
        return {
            "attributes": {"POSITION": position, "NORMAL": normal, "COLOR_0": colour},
            "indices": indices,
            "material": material,
        }

    def _attribute(self, array: NDArray[Any], **description: Any) -> int:
        self._views.append(self._view(array, _VERTICES))
        return self._accessor(bufferView=len(self._views) - 1, count=len(array), **description)

    def _accessor(self, **description: Any) -> int:
        self._accessors.append(description)
        return len(self._accessors) - 1

    def _view(self, array: NDArray[Any], target: int) -> dict[str, Any]:
        offset = self._binary.tell()
        self._binary.write(array.data)
        return {"buffer": 0, "byteOffset": offset, "byteLength": array.nbytes, "target": target}
