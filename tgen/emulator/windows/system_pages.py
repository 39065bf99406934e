"""The pages that Windows gives every process, as far as compiled code reads them."""

import struct

from tgen.emulator.memory.address_space import AddressSpace
from tgen.emulator.memory.regions import DATA, PAGE, Protection, Region
from tgen.emulator.windows.addresses import PROCESS_BLOCK, THREAD_BLOCK

THREAD_DATA_POINTERS = PROCESS_BLOCK + PAGE // 2
_SHARED_DATA = 0x7FFE_0000

# The clock that stands still in binaries/runtime/process.c, in units of 100 ns.
_UPTIME = 60 * 10_000_000
_SYSTEM_TIME = (11_644_473_600 + 1_372_723_200) * 10_000_000


def map_system_pages(space: AddressSpace, stack: Region) -> None:
    space.map(Region(THREAD_BLOCK, 2 * PAGE, DATA, "thread block"))
    space.map(Region(_SHARED_DATA, PAGE, Protection.READ, "shared user data"))
    for address, value in {
        THREAD_BLOCK + 0x00: 0xFFFF_FFFF,  # the end of the exception chain
        THREAD_BLOCK + 0x04: stack.end,
        THREAD_BLOCK + 0x08: stack.start,
        THREAD_BLOCK + 0x18: THREAD_BLOCK,
        THREAD_BLOCK + 0x20: 4,  # process id
        THREAD_BLOCK + 0x24: 8,  # thread id
        THREAD_BLOCK + 0x2C: THREAD_DATA_POINTERS,
        THREAD_BLOCK + 0x30: PROCESS_BLOCK,
        _SHARED_DATA + 0x004: 1 << 24,  # a tick is one millisecond
        _SHARED_DATA + 0x264: 1,  # a workstation,
        _SHARED_DATA + 0x26C: 6,  # with Windows 6.1
        _SHARED_DATA + 0x270: 1,
        _SHARED_DATA + 0x3C0: 1,  # processors; the list of their features at 0x274 stays empty
    }.items():
        space.write(address, struct.pack("<I", value))
    for offset, time in {0x08: _UPTIME, 0x14: _SYSTEM_TIME, 0x320: _UPTIME // 10_000}.items():
        space.write(_SHARED_DATA + offset, struct.pack("<QI", time, time >> 32))
    space.write(_SHARED_DATA + 0x30, r"C:\Windows".encode("utf-16-le"))
