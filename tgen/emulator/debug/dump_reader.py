"""Reading memory and code back from one of our minidumps."""

from pathlib import Path

from tgen import limits
from tgen.emulator.debug.disassembly import (
    LONGEST_INSTRUCTION,
    Instruction,
    check_count,
    disassemble,
)
from tgen.emulator.images.dump import BadDumpError
from tgen.emulator.images.minidump import MinidumpFile, Stream
from tgen.errors import InputError, LimitError, TgenError


class NotInDumpError(InputError):
    """A dump holds no memory at that address."""


class DamagedDumpError(TgenError):
    """A file is not a whole minidump."""


class DumpReader:
    """Reads the directory at once, and memory only when asked."""

    def __init__(self, path: Path) -> None:
        try:
            self._file = MinidumpFile(path)
            comment, self._bits = self._file.stream(Stream.COMMENT), self._file.bits
        except BadDumpError:
            comment = b""
        if not comment:
            raise DamagedDumpError(
                f"{path.name} is damaged, or is not a dump by tgen. Delete it, and dump again."
            )
        self.comment = comment.rstrip(b"\0").decode(errors="replace")

    def read(self, address: int, size: int) -> bytes:
        if not 0 <= size <= limits.MEMORY_RANGE_BYTES:
            raise LimitError(
                f"Cannot read {size:,} bytes at once. Ask for at most "
                f"{limits.MEMORY_RANGE_BYTES:,}, or download the dump."
            )
        data = self._file.memory(address, size)
        if len(data) < size:
            raise _missing(address + len(data))
        return data

    def disassemble(self, address: int, count: int) -> list[Instruction]:
        """Fewer than `count` where the memory ends."""
        check_count(count)
        code = self._file.memory(address, count * LONGEST_INSTRUCTION)
        if not code:
            raise _missing(address)
        return disassemble(code, address, count, self._bits)


def _missing(address: int) -> NotInDumpError:
    return NotInDumpError(
        f"The dump has no memory at {address:#x}. "
        "Give a range inside a module, the stack or the used part of the heap."
    )
