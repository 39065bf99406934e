"""MagicaVoxel's `.vox`, version 150: x east, y north, z up, centred on the editor's floor."""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from tgen.errors import LimitError
from tgen.formats.voxels.extent import Extent
from tgen.formats.voxels.faces import visible_faces
from tgen.formats.voxels.palette import Histogram, reduce_colours
from tgen.formats.voxels.runs import (
    AIR,
    MATTER_SHIFT,
    WATER,
    WATER_PAINT,
    Keys,
    Paints,
    Runs,
)
from tgen.terrain.blocks import spread

MAX_SIDE, MAX_HEIGHT = 2000, 1000
"""MagicaVoxel's world."""
MAX_CHUNK_VOXELS = 1 << 24
MAX_VOXELS = 500_000_000
"""At four bytes each, about what the file's signed 32-bit length can count."""

_MODEL_SIDE = 256
_WATER_INDEX = 255
"""Further colours of water count down from it."""
_MOST_WATERS = 16
_WATER_MATERIAL = {"_type": "_glass", "_trans": "0.6", "_alpha": "0.6", "_ior": "0.3"}
_VOXEL = np.dtype([("x", "u1"), ("y", "u1"), ("z", "u1"), ("paint", "<u4")])


@dataclass(frozen=True)
class _Model:
    name: str
    corner: tuple[int, ...]
    size: tuple[int, ...]
    voxels: int


def check(extent: Extent) -> None:
    if max(extent.width, extent.length) > MAX_SIDE:
        raise LimitError(
            f"The area is {extent.width:,} × {extent.length:,} blocks, and the limit for .vox is "
            f"{MAX_SIDE} a side, or {MAX_SIDE // extent.size} of these chunks. "
            "Export a smaller area, or use .glb or a heightmap."
        )
    if extent.height > MAX_HEIGHT:
        raise LimitError(
            f"The terrain is {extent.height:,} blocks high, and the limit for .vox is "
            f"{MAX_HEIGHT}. Export a smaller area, or use .glb or a heightmap."
        )


def write(
    file: BinaryIO, scratch: BinaryIO, extent: Extent, chunks: Iterable[Runs], solid: bool = False
) -> None:
    """One palette serves the whole file, so the voxels wait in `scratch` until it is chosen."""
    check(extent)
    models: list[_Model] = []
    solids, waters = Histogram(), Histogram()
    for runs in chunks:
        keys, paints = _filling(runs) if solid else _shell(runs)
        wet = paints >> MATTER_SHIFT == WATER
        solids.add(paints[~wet])
        waters.add(paints[wet])
        for model, voxels in _models(extent, runs, keys, paints):
            models.append(model)
            scratch.write(voxels.tobytes())
        _check_voxels(scratch.tell() // _VOXEL.itemsize, MAX_VOXELS, "file")

    if not len(waters.paints):
        waters.add(np.array([WATER_PAINT], np.uint32))
    water_colours, water_entries = reduce_colours(waters, _MOST_WATERS)
    colours, entries = reduce_colours(solids, _WATER_INDEX - len(water_colours))
    # Water's paints are lower than any solid's, and palette entry i has index i + 1.
    known = np.concatenate((waters.paints, solids.paints))
    indices = np.concatenate((_WATER_INDEX - water_entries, entries + 1))
    ending = _scene(models) + _palette(colours, water_colours)
    length = sum(40 + 4 * model.voxels for model in models) + len(ending)
    file.write(struct.pack("<4si4sii", b"VOX ", 150, b"MAIN", 0, length))
    scratch.seek(0)
    for model in models:
        voxels = np.frombuffer(scratch.read(model.voxels * _VOXEL.itemsize), _VOXEL)
        index = indices[np.searchsorted(known, voxels["paint"])]
        data = np.stack((voxels["x"], voxels["y"], voxels["z"], index), axis=1).tobytes()
        file.write(_chunk(b"SIZE", *model.size) + _chunk(b"XYZI", model.voxels, data))
    file.write(ending)


def _shell(runs: Runs) -> tuple[Keys, Paints]:
    """The cells that show a face."""
    stacks = [(faces.keys, faces.heights, faces.paints) for faces in visible_faces(runs)]
    keys, paints = _cells(*(np.concatenate(arrays) for arrays in zip(*stacks, strict=True)))
    keys, first = np.unique(keys, return_index=True)
    return keys, paints[first]


def _filling(runs: Runs) -> tuple[Keys, Paints]:
    filled = np.flatnonzero((runs.paints != AIR) & runs.inside(runs.keys))
    return _cells(runs.keys[filled], np.diff(runs.keys)[filled], runs.paints[filled])


def _cells(keys: Keys, heights: Keys, paints: Paints) -> tuple[Keys, Paints]:
    _check_voxels(int(heights.sum()), MAX_CHUNK_VOXELS, "chunk")
    return spread(keys, heights), np.repeat(paints, heights)


def _check_voxels(count: int, limit: int, holder: str) -> None:
    if count > limit:
        raise LimitError(
            f"The .vox needs {count:,} voxels in one {holder}, and the limit is {limit:,}. "
            "Leave out --solid, or use .qb or .glb."
        )


def _models(
    extent: Extent, runs: Runs, keys: Keys, paints: Paints
) -> Iterator[tuple[_Model, NDArray[np.void]]]:
    """Cut a chunk's cells into models of the size that the format allows."""
    x, y, z = runs.place(keys)
    place = np.array((x, runs.size - 1 - y, z), np.int16)
    east, south = extent.corner(runs.x, runs.y)
    origin = (east - extent.width // 2, extent.length - extent.length // 2 - runs.size - south, 0)
    reach = place.max(axis=1) + 1
    cubes = -(-reach // _MODEL_SIDE)
    cube_of = np.ravel_multi_index(tuple(place // _MODEL_SIDE), tuple(cubes))
    for cube in np.flatnonzero(np.bincount(cube_of)):
        chosen = np.flatnonzero(cube_of == cube)
        voxels = np.empty(len(chosen), _VOXEL)
        voxels["x"], voxels["y"], voxels["z"] = place.take(chosen, axis=1) % _MODEL_SIDE
        voxels["paint"] = paints[chosen]
        corner = np.array(np.unravel_index(cube, tuple(cubes))) * _MODEL_SIDE
        size = tuple(np.minimum(reach - corner, _MODEL_SIDE).tolist())
        name = f"chunk {runs.x} {runs.y}"
        yield _Model(name, tuple((corner + origin).tolist()), size, len(chosen)), voxels


def _scene(models: list[_Model]) -> bytes:
    """A root transform and a group, then a transform and a shape for each model."""
    transforms = range(2, 2 + 2 * len(models), 2)
    parts = [
        _chunk(b"nTRN", 0, {}, 1, -1, -1, 1, {}),
        _chunk(b"nGRP", 1, {}, len(models), *transforms),
    ]
    for number, (node, model) in enumerate(zip(transforms, models, strict=True)):
        # A translation places the model's centre, rounded down.
        centre = (low + side // 2 for low, side in zip(model.corner, model.size, strict=True))
        frame = {"_t": " ".join(map(str, centre))}
        parts.append(_chunk(b"nTRN", node, {"_name": model.name}, node + 1, -1, 0, 1, frame))
        parts.append(_chunk(b"nSHP", node + 1, {}, 1, number, {}))
    return b"".join(parts) + _chunk(b"LAYR", 0, {"_name": "terrain"}, -1)


def _palette(colours: NDArray[np.uint8], waters: NDArray[np.uint8]) -> bytes:
    palette = np.full((256, 4), 255, np.uint8)
    palette[: len(colours), :3] = colours
    palette[_WATER_INDEX - len(waters) : _WATER_INDEX, :3] = waters[::-1]
    glass = (_chunk(b"MATL", _WATER_INDEX - n, _WATER_MATERIAL) for n in range(len(waters)))
    return _chunk(b"RGBA", palette.tobytes()) + b"".join(glass)


def _chunk(name: bytes, *fields: int | bytes | dict[str, str]) -> bytes:
    content = b"".join(map(_field, fields))
    return struct.pack("<4sii", name, len(content), 0) + content


def _field(value: int | bytes | dict[str, str]) -> bytes:
    if isinstance(value, bytes):
        return value
    if isinstance(value, dict):
        texts = [text.encode() for pair in value.items() for text in pair]
        return _field(len(value)) + b"".join(_field(len(text)) + text for text in texts)
    return struct.pack("<i", value)
