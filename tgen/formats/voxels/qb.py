"""Qubicle's `.qb`, left-handed: x east, y up, z north. Each chunk is a matrix, filled solid."""

import struct
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from tgen.errors import LimitError
from tgen.formats.voxels.extent import Extent
from tgen.formats.voxels.runs import AIR, RGB_MASK, Z_BITS, Z_MASK, Runs

MAX_SIDE = 1024

_VERSION = 0x0101
_RGBA, _LEFT_HANDED, _RUN_LENGTHS, _NO_VISIBILITY_MASK = 0, 0, 1, 0
_RUN, _END_OF_SLICE = 2, 6
_OPAQUE = np.uint32(0xFF000000)


def check(extent: Extent) -> None:
    if max(extent.size, extent.height) > MAX_SIDE:
        raise LimitError(
            f"A chunk here is {extent.size:,} blocks wide and up to {extent.height:,} high, and "
            f"the limit for a .qb matrix is {MAX_SIDE:,} a side. Export .glb or a heightmap."
        )


def write(file: BinaryIO, extent: Extent, chunks: Iterable[Runs], count: int) -> None:
    check(extent)
    options = (_RGBA, _LEFT_HANDED, _RUN_LENGTHS, _NO_VISIBILITY_MASK)
    file.write(struct.pack("<6I", _VERSION, *options, count))
    for runs in chunks:
        name = f"chunk {runs.x} {runs.y}".encode()
        east, south = extent.corner(runs.x, runs.y)
        north = extent.length - runs.size - south
        height = int((runs.keys & Z_MASK)[runs.inside(runs.keys)].max())
        file.write(bytes([len(name)]) + name)
        file.write(struct.pack("<3I3i", runs.size, height, runs.size, east, 0, north))

        colours = np.where(runs.paints == AIR, np.uint32(0), runs.paints & RGB_MASK | _OPAQUE)
        # Every column's last run is its sky, which stops at the top of the matrix.
        starts = runs.keys & Z_MASK
        ends = np.roll(starts, -1)
        lengths = np.where(ends == 0, height, ends) - starts
        for row in range(runs.size, 0, -1):
            west = row * runs.row_step + (1 << Z_BITS)
            first, last = np.searchsorted(runs.keys, (west, west + (runs.size << Z_BITS)))
            cells = np.repeat(colours[first:last], lengths[first:last])
            file.write(_encode_slice(cells.reshape(runs.size, height).T.ravel()))


def _encode_slice(cells: NDArray[np.uint32]) -> bytes:
    starts = np.flatnonzero(np.concatenate(([True], cells[1:] != cells[:-1])))
    lengths = np.diff(starts, append=len(cells))
    words = np.empty((len(starts), 3), "<u4")
    words[:, 0], words[:, 1], words[:, 2] = _RUN, lengths, cells[starts]
    # A run takes three words, so one or two cells are written out. No colour can be taken for a
    # flag, since every colour is 0 or has full alpha.
    short = lengths < 3
    words[short, :2] = words[short, 2:]
    return words[np.arange(3) < lengths[:, None]].tobytes() + struct.pack("<I", _END_OF_SLICE)
