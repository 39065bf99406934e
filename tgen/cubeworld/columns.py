"""A zone's 65,536 columns, each of which has its blocks somewhere else."""

import numpy as np
from numpy.typing import NDArray

from tgen import limits
from tgen.emulator.faults import FaultKind, GuestFault, bad_result
from tgen.emulator.gather import gather
from tgen.emulator.guest import AnyGuest
from tgen.emulator.helper_image import add_helper
from tgen.files import bundled

SIDE = 256
_COLUMNS = SIDE * SIDE
_RECORD_WORDS, _BOTTOM, _BLOCKS, _COUNT = 8, 4, 6, 7


class Packer:
    """Code in the guest that saves the host most of the copying. Make it before the snapshot."""

    def __init__(self, machine: AnyGuest) -> None:
        self._machine = machine
        self._exports = add_helper(machine, bundled("layouts", "zone.dll"))

    def pack(self, address: int, size: int) -> NDArray[np.int32] | None:
        """Bottoms, counts and blocks; None for any zone that is at all unusual."""
        machine, heap = self._machine, self._machine.heap
        # Unicorn would take longer over it than NumPy does.
        if machine.engine == "unicorn" or address not in heap:
            return None
        machine.heap_blocks.check(address, size)
        bounds = heap.start, heap.end, limits.CHUNK_BLOCKS
        blocks = machine.call(self._exports["count_blocks"], address, *bounds, returns="i32")
        if blocks < 0:
            return None
        size = 4 * (2 * _COLUMNS + int(blocks))
        try:
            packed = machine.alloc(size)
        except GuestFault as fault:
            if fault.kind != FaultKind.HEAP_EXHAUSTED:
                raise
            return None
        machine.call(self._exports["pack_columns"], address, packed, returns="void")
        return machine.read_array(packed, size).view(np.int32)


def read_columns(
    machine: AnyGuest, address: int, packer: Packer | None
) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.uint8]]:
    """As `Chunk` has them: bottom, count and blocks."""
    size = 4 * _RECORD_WORDS * _COLUMNS
    if packer and (packed := packer.pack(address, size)) is not None:
        bottom, count, blocks = np.split(packed, [_COLUMNS, 2 * _COLUMNS])
        _check(bottom, count)
    else:
        words = machine.read_array(address, size).view(np.int32).reshape(_COLUMNS, -1)
        machine.heap_blocks.check(address, size)
        bottom, count = words[:, _BOTTOM].copy(), words[:, _COUNT].copy()
        _check(bottom, count)
        addresses = words[:, _BLOCKS].view(np.uint32).astype(np.int64)
        blocks = gather(machine, addresses, count.astype(np.int64)).view(np.int32)
    return (
        bottom.reshape(SIDE, SIDE),
        count.reshape(SIDE, SIDE),
        blocks.view(np.uint8).reshape(-1, 4),
    )


def _check(bottom: NDArray[np.int32], count: NDArray[np.int32]) -> None:
    if count.min() < 0:
        raise bad_result(f"a column of the zone claims {count.min():,} blocks.")
    if (blocks := count.sum(dtype=np.int64)) > limits.CHUNK_BLOCKS:
        raise bad_result(
            f"the zone claims {blocks:,} blocks, where the limit is {limits.CHUNK_BLOCKS:,}."
        )
    if bottom.min() < -limits.BLOCK_Z or (bottom > limits.BLOCK_Z - count).any():
        raise bad_result(f"a column of the zone reaches past z = ±{limits.BLOCK_Z:,}.")
