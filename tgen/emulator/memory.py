"""The plan of the guest's memory: fixed addresses, regions and their rights."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntFlag

from tgen.errors import InputError, TgenError

PAGE = 0x1000
ALLOCATION_STEP = 0x10000

LOWEST_ADDRESS = 0x0001_0000
SPARE_START = 0x1000_0000
"""Where the search for room for a relocated image begins."""
HEAP_START = 0x2000_0000
RESERVED_START = 0x7900_0000
"""No image goes above this, so an overflowing stack meets unmapped memory."""
STACK_END = 0x7E00_0000
TRAPS_START = 0x7E10_0000
GATE_START = 0x7F00_0000
CONTROL_PAGE = 0x7F02_0000
LOOP_STATE = CONTROL_PAGE + PAGE - 4
"""A word for code that the host writes, which can trust no register after a call."""
CODE_START = 0x7F10_0000
"""From here to the thread block is room for code that the host writes."""
THREAD_BLOCK = 0x7FFD_E000
LAST_ERROR = THREAD_BLOCK + 0x34
PROCESS_BLOCK = THREAD_BLOCK + PAGE

BACKING = "pages from VirtualAlloc"
"""The name of the regions that hold them."""


class BadAddressError(TgenError):
    """The host was asked to read or write guest memory that is not there."""


class Rights(IntFlag):
    """The values are those of both Unicorn and mmap."""

    READ = 1
    WRITE = 2
    EXECUTE = 4


DATA = Rights.READ | Rights.WRITE
CODE = Rights.READ | Rights.EXECUTE


@dataclass(frozen=True, order=True)
class Region:
    """Whole pages with the same rights."""

    start: int
    size: int
    rights: Rights
    name: str

    @property
    def end(self) -> int:
        return self.start + self.size

    def __contains__(self, address: int) -> bool:
        return self.start <= address < self.end


def as_bytes(data: bytes | bytearray | memoryview) -> bytes:
    """Stricter than `bytes()`, which takes the number 5 for five zeros."""
    try:
        return memoryview(data).tobytes()
    except TypeError:
        raise InputError(
            f"Cannot write {type(data).__name__} data. Give bytes, or use write_u32 for a number."
        ) from None


def round_up(size: int, step: int = PAGE) -> int:
    return -(-size // step) * step


def find_region(regions: Iterable[Region], address: int) -> Region | None:
    return next((region for region in regions if address in region), None)


def rights_at(regions: Iterable[Region], address: int) -> Rights:
    return next((region.rights for region in regions if address in region), Rights(0))


def pieces(regions: Iterable[Region], address: int, size: int) -> Iterator[tuple[Region, int, int]]:
    """Split a range over sorted regions into (region, offset, size); raise at any gap."""
    if size < 0:
        raise BadAddressError(f"Cannot reach {size} bytes at {address:#x}: the size is negative.")
    at, end = address, address + size
    for region in regions:
        if at < end and at in region:
            length = min(end, region.end) - at
            yield region, at - region.start, length
            at += length
    if at < end:
        raise BadAddressError(
            f"Cannot reach {size} bytes at {address:#x}: the guest has no memory at {at:#x}."
        )
