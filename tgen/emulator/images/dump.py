"""A dump of a running game as plain values, whatever file it came from."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from tgen import limits
from tgen.emulator.memory.regions import PAGE, Protection
from tgen.errors import InputError

System = Literal["linux", "windows"]
Symbols = Mapping[str, Sequence[int]]
"""Offsets from a module's base, by name. Static functions may share a name."""

Address = Annotated[int, Field(ge=0, lt=1 << 64)]
Pages = Annotated[int, Field(ge=0, le=1 << 47, multiple_of=PAGE)]


class BadDumpError(InputError):
    """A file is not a whole dump of an x86 process."""


def cut_off(name: str) -> BadDumpError:
    return BadDumpError(
        f"{name} is cut off or damaged: it ends before the memory that it lists. "
        "Dump the game again, onto a disk with room, and with no limit on the size of cores."
    )


@dataclass(frozen=True)
class Thread:
    id: int
    registers: tuple[Address, ...]
    """The general ones in x86's order, the instruction pointer and the flags."""
    thread_block: Address
    """Where FS or GS points: the TEB on Windows, the TCB on Linux."""
    x87_control: Annotated[int, Field(ge=0, le=0xFFFF)]
    mxcsr: Annotated[int, Field(ge=0, le=0xFFFF)]
    xmm: Annotated[str, Field(pattern="^([0-9a-f]{32}){0,16}$")] = ""
    """XMM0 upwards, in hexadecimal."""


@dataclass(frozen=True)
class LoadedFile:
    """A program or a library in the process."""

    name: str
    base: Address
    size: Address
    preferred_base: Address
    """Where a disassembler shows it."""
    symbols_at: tuple[Address, Address] = (0, 0)
    """The offset and the size of its `Symbols`, as JSON, in the unpacked file."""


@dataclass(frozen=True)
class Segment:
    """Whole pages of the process. With no protection, they are reserved and hold nothing yet."""

    start: Pages
    size: Pages
    protection: Annotated[int, Field(ge=0, le=7)]
    name: str
    offset: Pages | None
    """In the unpacked file; None for zeros."""


@dataclass(frozen=True)
class OpenFile:
    """One that the process was reading. Its bytes lie in a segment of their own."""

    descriptor: Annotated[int, Field(ge=0, lt=1 << 31)]
    address: Address
    size: Address
    position: Address


@dataclass(frozen=True)
class Contents:
    """All of a dump but its bytes."""

    system: System
    bits: Literal[32, 64]
    threads: Annotated[tuple[Thread, ...], Field(min_length=1)]
    """The one that stopped at the breakpoint comes first."""
    modules: Annotated[tuple[LoadedFile, ...], Field(min_length=1)]
    """The program comes first."""
    segments: Annotated[tuple[Segment, ...], Field(max_length=limits.DUMP_REGIONS)] = ()
    sha256: str = ""
    """Of the memory and the threads."""
    capture: dict[str, Any] = field(default_factory=dict)
    """What `tgen capture` recorded."""
    format: Literal[1] = 1
    files: tuple[OpenFile, ...] = field(default=(), repr=False)  # `sha256` hashes the repr


@dataclass(frozen=True)
class Dump:
    """An unpacked dump: a file in which every segment starts on a page, so it can be mapped."""

    path: Path
    contents: Contents

    def symbols(self, module: LoadedFile) -> Symbols:
        offset, size = module.symbols_at
        with self.path.open("rb") as file:
            file.seek(offset)
            symbols: Symbols = json.loads(file.read(size) or "{}")
        return symbols


class Extent(NamedTuple):
    """Pages of a process, and the file that has their bytes. Past its end, they are zeros."""

    start: int
    size: int
    protection: Protection
    name: str
    source: Path | None = None
    offset: int = 0

    @property
    def end(self) -> int:
        return self.start + self.size

    def cut(self, start: int, end: int) -> "Extent":
        return self._replace(start=start, size=end - start, offset=self.offset + start - self.start)


class Parsed(NamedTuple):
    """What a reader of one file format finds."""

    contents: Contents
    extents: Sequence[Extent]
    """In address order."""
    symbols: Sequence[Symbols]
    """For each module."""


def read_extents(extents: Sequence[Extent], address: int, size: int) -> bytes:
    """Up to the first byte that no file has."""
    data = b""
    for extent in extents:
        at = address + len(data)
        if extent.source and extent.start <= at < min(extent.end, address + size):
            with extent.source.open("rb") as file:
                file.seek(extent.offset + at - extent.start)
                data += file.read(min(extent.end, address + size) - at)
    return data
