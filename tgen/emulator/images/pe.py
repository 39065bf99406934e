"""Reading a PE32 file into plain values, and refusing files that cannot run."""

import os
import struct
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count, pairwise
from pathlib import Path
from typing import TypeVar

import numpy as np
import pefile
from numpy.typing import NDArray

from tgen import limits
from tgen.emulator.images import pe_tables
from tgen.emulator.memory.regions import PAGE, Protection, round_up
from tgen.errors import InputError

_I386 = 0x14C
_OTHER_CPUS = {0x8664: "64-bit (x86-64)", 0xAA64: "64-bit (Arm)", 0x1C4: "32-bit Arm"}
_EXPORTS, _IMPORTS, _RELOCATIONS, _THREAD_DATA, _DELAY_IMPORTS, _DOTNET = 0, 1, 5, 9, 13, 14
_NX_COMPATIBLE = 0x100
_SECTOR = 512
_RELOCATIONS_STRIPPED, _IS_DLL = 0x1, 0x2000
_SECTION_EXECUTE, _SECTION_WRITE = 0x2000_0000, 0x8000_0000
_MOST_SECTIONS = 96  # the Windows loader's own limit
GNU_LINKER = 2
"""The major version that MinGW's linker writes."""

Entry = TypeVar("Entry")


class BadBinaryError(InputError):
    """A file is not a 32-bit x86 Windows binary that can be loaded."""


@dataclass(frozen=True)
class Section:
    name: str
    offset: int
    """From the image's base, like every offset here."""
    size: int
    protection: Protection
    content: memoryview = field(repr=False)


@dataclass(frozen=True)
class Import:
    dll: str
    symbol: str | int
    """A name or an ordinal."""
    offset: int
    """Of its slot in the import address table."""

    def __str__(self) -> str:
        return f"{self.dll}{'#' if isinstance(self.symbol, int) else '!'}{self.symbol}"


@dataclass(frozen=True)
class Image:
    name: str
    preferred_base: int
    size: int
    entry_offset: int
    is_dll: bool
    relocatable: bool
    sections: tuple[Section, ...]
    imports: tuple[Import, ...]
    exports: Mapping[str | int, int]
    """Offsets, by name and by ordinal."""
    thread_data_offset: int
    """Of the directory for `__declspec(thread)` variables; 0 without one."""
    headers: bytes = field(repr=False)
    relocation_table: bytes = field(repr=False)
    forwards: Mapping[str | int, Import] = field(default_factory=dict)
    """The exports that are another DLL's, by name and by ordinal."""
    delay_imports: tuple[Import, ...] = ()
    """What the binary looks up by itself, at the first call."""
    tls_callbacks: tuple[int, ...] = ()
    stack_reserve: int = 0
    nx_compatible: bool = True
    """If not, it expects to be able to run its data."""
    linker_version: tuple[int, int] = (0, 0)
    _symbols: tuple[memoryview, int] = field(default=(memoryview(b""), 0), repr=False)

    def symbol(self, name: str) -> int | None:
        """The offset of a function or variable that MinGW left a symbol for, such as `main`."""
        for spelling in (f"_{name}", name):
            found = pe_tables.find_symbol(*self._symbols, spelling.encode())
            if found and found[0] <= len(self.sections):
                return self.sections[found[0] - 1].offset + found[1]
        return None

    def relocations(self) -> NDArray[np.int64]:
        """The offsets of the 32-bit addresses that move with the image."""
        with _reading(self.name):
            return pe_tables.relocations(self.relocation_table, self.size)


def read_binary(path: str | os.PathLike[str]) -> bytes:
    """A binary's bytes, refusing a huge file before reading it."""
    path = Path(path)
    if not path.is_file():
        raise BadBinaryError(f"There is no file {path}. Give the path of an EXE or a DLL.")
    try:
        _check_file_size(path.name, path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise BadBinaryError(f"Cannot read {path}: {error.strerror}.") from error


def read_image(source: str | os.PathLike[str] | bytes, name: str | None = None) -> Image:
    """Parse a PE32 program or DLL from a path, or from its bytes."""
    if isinstance(source, bytes | bytearray | memoryview):
        data, name = bytes(source), name or "guest.exe"
    else:
        data, name = read_binary(source), name or Path(source).name
    _check_file_size(name, len(data))
    _check_headers(name, data)
    with _reading(name):
        return _parse(name, data)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except pe_tables.TableError as error:
        raise BadBinaryError(f"{name} is damaged or packed: {error}. Use a plain copy.") from None
    except (pefile.PEFormatError, struct.error, AttributeError, IndexError) as error:
        raise BadBinaryError(f"{name} is damaged ({error}). Copy it again.") from error


def _check_file_size(name: str, size: int) -> None:
    if size > limits.BINARY_BYTES:
        raise BadBinaryError(
            f"{name} is too large: {size:,} bytes, where the limit is "
            f"{limits.BINARY_BYTES // limits.MIB} MiB. Give the game's EXE, not its installer."
        )


def _check_length(name: str, data: bytes, needed: int) -> None:
    if len(data) < needed:
        raise BadBinaryError(
            f"{name} is cut short: it has {len(data):,} bytes, and needs at least {needed:,}. "
            "Copy or download it again."
        )


def _check_headers(name: str, data: bytes) -> None:
    """Say what a foreign file is, before pefile reports it as merely malformed."""
    wanted = "tgen runs 32-bit x86 Windows programs and DLLs."
    if data[:2] != b"MZ":
        raise BadBinaryError(f"{name} is not a PE file: it does not start with 'MZ'. {wanted}")
    _check_length(name, data, 0x40)
    (at,) = struct.unpack_from("<I", data, 0x3C)
    if at < 0x10000:
        _check_length(name, data, at + 26)
    if data[at : at + 4] != b"PE\0\0" or len(data) < at + 26:
        raise BadBinaryError(f"{name} is not a PE file: it is a DOS or 16-bit program. {wanted}")
    cpu, sections, optional_size, magic = struct.unpack_from("<HH12xH2xH", data, at + 4)
    if cpu != _I386 or magic == 0x20B:
        kind = "64-bit" if cpu == _I386 else _OTHER_CPUS.get(cpu, f"non-x86 (CPU {cpu:#x})")
        raise BadBinaryError(f"{name} is a {kind} binary. {wanted} Use its 32-bit build.")
    if not 0 < sections <= _MOST_SECTIONS:
        raise _absurd(name, f"it claims {sections} sections")
    _check_length(name, data, at + 24 + optional_size + 40 * sections)


def _absurd(name: str, claim: str) -> BadBinaryError:
    return BadBinaryError(f"{name} has absurd sizes: {claim}. It is damaged or packed.")


def _parse(name: str, data: bytes) -> Image:
    pe = pefile.PE(data=data, fast_load=True)
    header = pe.OPTIONAL_HEADER
    directories = [(entry.VirtualAddress, entry.Size) for entry in header.DATA_DIRECTORY]
    directories += [(0, 0)] * 16
    if directories[_DOTNET][0]:
        raise BadBinaryError(
            f"{name} is a .NET assembly, which needs the .NET runtime. tgen runs native x86 code."
        )
    size = round_up(header.SizeOfImage)
    if not 0 < size <= limits.IMAGE_BYTES:
        limit = limits.IMAGE_BYTES // limits.MIB
        raise _absurd(name, f"it claims {size:,} bytes of memory, where the limit is {limit} MiB")
    if header.ImageBase % PAGE or header.SizeOfHeaders > size:
        raise _absurd(name, "its base address or header size is impossible")
    # Windows reads a section from the start of its sector, unless it maps the file as it is.
    step = _SECTOR if header.SectionAlignment >= PAGE and header.FileAlignment >= _SECTOR else 1
    sections = tuple(_section(name, data, size, section, step) for section in pe.sections)
    if len(sections) != pe.FILE_HEADER.NumberOfSections:
        raise _absurd(name, "its section table makes no sense")
    # Otherwise a small file could have the loader copy the same bytes once for each section.
    filled = sorted((each.offset, len(each.content)) for each in sections if each.content)
    if any(start + length > following for (start, length), (following, _) in pairwise(filled)):
        raise _absurd(name, "its sections overlap")

    headers = data[: header.SizeOfHeaders]
    parts = [(0, memoryview(headers)), *((each.offset, each.content) for each in sections)]
    tables = pe_tables.Tables(parts, size)
    table_offset, table_size = directories[_RELOCATIONS]
    flags = pe.FILE_HEADER.Characteristics
    is_dll = bool(flags & _IS_DLL)
    imports = tuple(Import(*each) for each in tables.imports(directories[_IMPORTS][0]))
    exports, forwards = _exports(tables, *directories[_EXPORTS])
    symbols = pe.FILE_HEADER.PointerToSymbolTable
    listed = directories[_DELAY_IMPORTS][0]
    descriptors: Iterable[int] = count(listed, 32) if listed else ()
    if not listed and header.MajorLinkerVersion == GNU_LINKER:
        descriptors = tables.unlisted_delay_descriptors()
    delayed = _as_far_as_sound(tables.delay_imports(descriptors, header.ImageBase))
    callbacks = tables.tls_callbacks(directories[_THREAD_DATA][0], header.ImageBase)
    return Image(
        name=name,
        preferred_base=header.ImageBase,
        size=size,
        entry_offset=header.AddressOfEntryPoint,
        is_dll=is_dll,
        relocatable=bool(table_size or is_dll) and not flags & _RELOCATIONS_STRIPPED,
        sections=sections,
        imports=imports,
        exports=exports,
        thread_data_offset=directories[_THREAD_DATA][0],
        headers=headers,
        relocation_table=tables.relocation_table(table_offset, table_size),
        forwards=forwards,
        delay_imports=tuple(Import(*each) for each in delayed),
        tls_callbacks=tuple(_as_far_as_sound(callbacks)),
        stack_reserve=header.SizeOfStackReserve,
        nx_compatible=bool(header.DllCharacteristics & _NX_COMPATIBLE),
        linker_version=(header.MajorLinkerVersion, header.MinorLinkerVersion),
        _symbols=(memoryview(data)[symbols or len(data) :], pe.FILE_HEADER.NumberOfSymbols),
    )


def _exports(
    tables: pe_tables.Tables, directory: int, length: int
) -> tuple[dict[str | int, int], dict[str | int, Import]]:
    exports, forwards = {}, {}
    for symbol, offset in tables.exports(directory).items():
        if not directory <= offset < directory + length:
            exports[symbol] = offset
        elif target := tables.forwarder(offset):
            forwards[symbol] = Import(*target, 0)
    return exports, forwards


def _as_far_as_sound(entries: Iterator[Entry]) -> Iterator[Entry]:
    """For tables that Windows does not read to load a file, so that damage there stops nothing."""
    with suppress(pe_tables.TableError):
        yield from entries


def _section(
    name: str, data: bytes, image_size: int, raw: pefile.SectionStructure, step: int
) -> Section:
    title = raw.Name.rstrip(b"\0").decode("ascii", "replace")
    size = raw.Misc_VirtualSize or raw.SizeOfRawData
    if raw.VirtualAddress + size > image_size or raw.SizeOfRawData > limits.IMAGE_BYTES:
        raise _absurd(name, f"its section {title!r} lies outside the image")
    stored = min(raw.SizeOfRawData, size) if raw.PointerToRawData else 0
    start = raw.PointerToRawData - raw.PointerToRawData % step
    if stored:
        _check_length(name, data, start + stored)
    protection = Protection.READ
    if raw.Characteristics & _SECTION_WRITE:
        protection |= Protection.WRITE
    if raw.Characteristics & _SECTION_EXECUTE:
        protection |= Protection.EXECUTE
    content = memoryview(data)[start : start + stored]
    return Section(title, raw.VirtualAddress, size, protection, content)
