"""Merging visible faces of one colour into rectangles."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tgen.formats.voxels.faces import Faces, X, Y, Z, visible_faces
from tgen.formats.voxels.runs import Z_BITS, Paints, Runs

_SIDE_BITS = 16
_Corners = NDArray[np.int32]


@dataclass(frozen=True)
class Quads:
    corners: NDArray[np.float32]
    """[n, 4, 3]: (x, z, y) as glTF has them, anticlockwise from outside. x and y start at 0."""
    normals: NDArray[np.int8]
    """[n, 3]: which way each faces, in the same axes."""
    paints: Paints


def mesh(runs: Runs) -> Quads:
    parts = [_quads(runs, faces) for faces in visible_faces(runs)]
    return Quads(
        np.concatenate([part.corners for part in parts]),
        np.concatenate([part.normals for part in parts]),
        np.concatenate([part.paints for part in parts]),
    )


def _quads(runs: Runs, faces: Faces) -> Quads:
    # Each face is a box of cells, [axis, n] from `low` up to `high`, that grows by merging.
    low = np.array(runs.place(faces.keys), np.int32)
    high = low + 1
    high[Z] = low[Z] + faces.heights
    paints = faces.paints
    for along in (X, Y):
        if along != faces.axis:
            low, high, paints = _merge(low, high, paints, along)
    low[Z] += runs.floor
    high[Z] += runs.floor

    u, v = (faces.axis + 1) % 3, (faces.axis + 2) % 3
    if faces.positive:
        u, v = v, u
    corners = np.empty((len(paints), 4, 3), np.float32)
    by_axis = {X: corners[..., 0], Y: corners[..., 2], Z: corners[..., 1]}
    by_axis[faces.axis][:] = (high if faces.positive else low)[faces.axis, :, None]
    by_axis[u][:] = np.transpose((low[u], high[u], high[u], low[u]))
    by_axis[v][:] = np.transpose((low[v], low[v], high[v], high[v]))
    normals = np.zeros((len(paints), 3), np.int8)
    normals[:, (X, Z, Y).index(faces.axis)] = 1 if faces.positive else -1
    return Quads(corners, normals, paints)


def _merge(
    low: _Corners, high: _Corners, paints: Paints, along: int
) -> tuple[_Corners, _Corners, Paints]:
    """Join boxes that touch in the direction `along` and are alike in every other way."""
    across = X if along == Y else Y
    line = low[across].astype(np.int64) << Z_BITS | low[Z]
    rank = line << _SIDE_BITS | low[along]
    order = np.argsort(rank)
    rank, paints, high = rank[order], paints[order], high.take(order, axis=1)

    starts = np.ones(len(order) + 1, bool)
    starts[1:-1] = rank[1:] != rank[:-1] + 1
    for values in (paints, high[across], high[Z]):
        starts[1:-1] |= values[1:] != values[:-1]
    edges = np.flatnonzero(starts)
    first, last = edges[:-1], edges[1:] - 1
    return low.take(order[first], axis=1), high.take(last, axis=1), paints[first]
