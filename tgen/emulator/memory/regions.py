"""Regions of a guest's memory, and their protection."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntFlag
from operator import attrgetter

from tgen.errors import InputError, TgenError

PAGE = 0x1000
LOWEST_ADDRESS = 0x1_0000
"""Nothing lies below this, so that null pointers fault."""

_START = attrgetter("start")


class BadAddressError(TgenError):
    """The host was asked to read or write guest memory that is not there."""


class Protection(IntFlag):
    """The values are those of both Unicorn and mmap."""

    READ = 1
    WRITE = 2
    EXECUTE = 4


DATA = Protection.READ | Protection.WRITE
CODE = Protection.READ | Protection.EXECUTE


@dataclass(frozen=True, order=True)
class Region:
    """Whole pages with the same protection. Sequences of them are in address order."""

    start: int
    size: int
    protection: Protection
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


def find_region(regions: Sequence[Region], address: int) -> Region | None:
    index = bisect_right(regions, address, key=_START)
    return regions[index - 1] if index and address in regions[index - 1] else None


def protection_at(regions: Sequence[Region], address: int) -> Protection:
    return region.protection if (region := find_region(regions, address)) else Protection(0)


def pieces(regions: Sequence[Region], address: int, size: int) -> Iterator[tuple[Region, int, int]]:
    """Split a range into (region, offset, size); raise at any gap."""
    if size < 0:
        raise BadAddressError(f"Cannot reach {size} bytes at {address:#x}: the size is negative.")
    at, end = address, address + size
    while at < end:
        if (region := find_region(regions, at)) is None:
            raise BadAddressError(
                f"Cannot reach {size} bytes at {address:#x}: the guest has no memory at {at:#x}."
            )
        yield region, at - region.start, min(end, region.end) - at
        at = region.end
