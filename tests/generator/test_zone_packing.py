"""Columns that are packed inside the guest are checked as strictly as those that the host reads."""

import numpy as np
import pytest

from tgen import limits
from tgen.cubeworld.columns import Packer, read_columns
from tgen.emulator import BadAddressError, GuestFault, Machine

ARRAYS = [np.random.default_rng(size).bytes(4 * size) for size in (1, 3, 4, 17, 40)]
CHOICE = np.random.default_rng(0).integers(len(ARRAYS), size=65536)
EMPTY = 5


@pytest.fixture(scope="module")
def booted():
    with Machine(heap_size=16 * limits.MIB) as machine:
        packer, arrays = Packer(machine), [machine.alloc(len(each)) for each in ARRAYS]
        for address, each in zip(arrays, ARRAYS, strict=True):
            machine.write(address, each)
        columns = np.zeros((65536, 8), "<i4")
        columns[:, 4] = np.arange(65536) % 200 - 100
        columns[:, 6] = np.array(arrays)[CHOICE]
        columns[:, 7] = np.array([len(each) // 4 for each in ARRAYS])[CHOICE]
        columns[EMPTY, 6:] = 12, 0
        machine.write(address := machine.alloc(columns.nbytes), columns.tobytes())
        yield machine, machine.snapshot(), packer, address, columns


@pytest.fixture
def zone(booted, engine):
    machine, snapshot, *rest = booted
    machine.restore(snapshot, engine=engine)
    return machine, *rest


@pytest.mark.parametrize("heap_is_full", [False, True])
def test_each_column_has_its_blocks(zone, engine, heap_is_full):
    machine, packer, address, columns = zone
    if heap_is_full:
        machine.alloc(13 * limits.MIB)
    else:
        assert (packer.pack(address, columns.nbytes) is None) == (engine == "unicorn")
    bottom, count, blocks = read_columns(machine, address, packer)
    assert bottom.ravel().tolist() == columns[:, 4].tolist()
    assert count.ravel().tolist() == columns[:, 7].tolist()
    assert blocks.tobytes() == b"".join(ARRAYS[i] for i in np.delete(CHOICE, EMPTY))


@pytest.mark.parametrize(
    ("word", "value", "cause"),
    [
        (7, 41, "of the heap block"),
        (7, 2**32 - 1, "claims -1 blocks"),
        (7, 2**30, "the limit is"),
        (6, 0, "no memory at 0x0"),
        (6, 0xFFFF_FFFC, "no memory"),
        (4, 2**31 - 1, "reaches past z"),
    ],
)
def test_no_pointer_or_count_is_trusted(zone, word, value, cause):
    machine, packer, address, _ = zone
    machine.write_u32(address + 32 * 65535 + 4 * word, value)
    with pytest.raises((GuestFault, BadAddressError), match=cause):
        read_columns(machine, address, packer)


def test_freed_blocks_are_refused(zone):
    machine, packer, address, columns = zone
    machine.free(int(columns[0, 6]))
    with pytest.raises(BadAddressError, match="heap block"):
        read_columns(machine, address, packer)
