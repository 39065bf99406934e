"""Reading memory and code back from one of our minidumps."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from tgen import limits
from tgen.emulator.debug.disassembly import (
    LONGEST_INSTRUCTION,
    Instruction,
    check_count,
    disassemble,
)
from tgen.emulator.debug.minidump import DIRECTORY_ENTRY, HEADER, MEMORY_RANGE, Stream
from tgen.errors import InputError, LimitError, TgenError


class NotInDumpError(InputError):
    """A dump holds no memory at that address."""


class DamagedDumpError(TgenError):
    """A file is not a whole minidump."""


class DumpReader:
    """Reads the directory at once, and memory only when asked."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file_size = path.stat().st_size
        with path.open("rb") as file:
            mark, _, count, at, *_ = HEADER.unpack(self._bytes(file, 0, HEADER.size))
            if mark != b"MDMP":
                raise self._damaged()
            directory = self._bytes(file, at, count * DIRECTORY_ENTRY.size)
            places = {kind: (at, size) for kind, size, at in DIRECTORY_ENTRY.iter_unpack(directory)}
            if not places.keys() >= {Stream.COMMENT, Stream.MEMORY}:
                raise self._damaged()
            comment = self._bytes(file, *places[Stream.COMMENT])
            at = places[Stream.MEMORY][0]
            count, offset = MEMORY_RANGE.unpack(self._bytes(file, at, MEMORY_RANGE.size))
            ranges = self._bytes(file, at + MEMORY_RANGE.size, count * MEMORY_RANGE.size)
        self.comment = comment.rstrip(b"\0").decode(errors="replace")
        self._ranges: list[tuple[int, int, int]] = []
        for start, size in MEMORY_RANGE.iter_unpack(ranges):
            self._ranges.append((start, size, offset))
            offset += size
        if offset > self._file_size:
            raise self._damaged()

    def read(self, address: int, size: int) -> bytes:
        if not 0 <= size <= limits.MEMORY_RANGE_BYTES:
            raise LimitError(
                f"Cannot read {size:,} bytes at once. Ask for at most "
                f"{limits.MEMORY_RANGE_BYTES:,}, or download the dump."
            )
        data = b"".join(self._pieces(address, size))
        if len(data) < size:
            raise _missing(address + len(data))
        return data

    def disassemble(self, address: int, count: int) -> list[Instruction]:
        """Fewer than `count` where the memory ends."""
        check_count(count)
        code = b"".join(self._pieces(address, count * LONGEST_INSTRUCTION))
        if not code:
            raise _missing(address)
        return disassemble(code, address, count, 32)

    def _pieces(self, address: int, size: int) -> Iterator[bytes]:
        """The range's bytes, up to its first gap."""
        end = address + size
        with self._path.open("rb") as file:
            for start, length, offset in self._ranges:
                if start <= address < min(start + length, end):
                    stop = min(start + length, end)
                    yield self._bytes(file, offset + address - start, stop - address)
                    address = stop

    def _bytes(self, file: BinaryIO, offset: int, size: int) -> bytes:
        if offset + size > self._file_size:
            raise self._damaged()
        file.seek(offset)
        return file.read(size)

    def _damaged(self) -> DamagedDumpError:
        return DamagedDumpError(
            f"{self._path.name} is damaged, or is not a dump by tgen. Delete it, and dump again."
        )


def _missing(address: int) -> NotInDumpError:
    return NotInDumpError(
        f"The dump has no memory at {address:#x}. "
        "Give a range inside a module, the stack or the used part of the heap."
    )
