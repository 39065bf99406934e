"""Reading an ELF core, as gdb's `gcore` and the Linux kernel write them."""

import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from elftools.common.exceptions import ELFError
from elftools.construct import ConstructError
from elftools.elf.elffile import ELFFile

from tgen import limits
from tgen.emulator.images.dump import (
    BadDumpError,
    Contents,
    Extent,
    Parsed,
    Thread,
    cut_off,
    read_extents,
)
from tgen.emulator.images.elf import protection_of
from tgen.emulator.images.linux_memory import FileMapping, join_files
from tgen.emulator.memory.regions import Protection

Bits = Literal[32, 64]

_BITS: dict[tuple[str, int], Bits] = {("EM_386", 32): 32, ("EM_X86_64", 64): 64}
_STATUS, _FPU, _AUXILIARY, _FILES, _FPU_WITH_SSE = 1, 2, 6, 0x4649_4C45, 0x46E6_2B7F
_ENTRY, _VDSO = 9, 33
_USER_END = 1 << 47
# Where the registers lie in a status note, and their places in Linux's user_regs_struct.
_ID_AT, _REGISTERS_AT = {32: 24, 64: 32}, {32: 72, 64: 112}
_ORDER = {
    32: (6, 1, 2, 0, 15, 5, 3, 4, 12, 14),
    64: (10, 11, 12, 5, 19, 4, 13, 14, 9, 8, 7, 6, 3, 2, 1, 0, 16, 18),
}
_FS_BASE = 21
_THREAD_ID_WORD = 26  # in 32-bit glibc's thread block


def read_core(path: Path) -> Parsed:
    size = path.stat().st_size
    with path.open("rb") as file:
        try:
            elf: Any = ELFFile(file)
            bits = _check_kind(path.name, elf)
            headers = _program_headers(path.name, elf)
            if any(each.p_filesz and each.p_offset + each.p_filesz > size for each in headers):
                raise cut_off(path.name)
            notes = [n for each in headers if each.p_type == "PT_NOTE" for n in _notes(file, each)]
            return _parse(path, bits, headers, notes)
        except (ELFError, ConstructError, struct.error, ValueError, LookupError) as error:
            raise error if isinstance(error, BadDumpError) else cut_off(path.name) from None


def thread_of(bits: Bits, thread_id: int, registers: bytes, fpu: bytes, block: int = 0) -> Thread:
    """From Linux's user_regs_struct and an fxsave area. Only 32 bits need the thread `block`."""
    words = np.frombuffer(registers, f"<u{bits // 8}", len(registers) * 8 // bits).tolist()
    x87_control, mxcsr = struct.unpack_from("<H22xH", fpu) if fpu else (0x37F, 0x1F80)
    return Thread(
        id=thread_id,
        registers=tuple(words[index] for index in _ORDER[bits]),
        thread_block=words[_FS_BASE] if bits == 64 else block,
        x87_control=x87_control,
        mxcsr=mxcsr,
        xmm=fpu[160 : 160 + 4 * bits].hex(),
    )


def entry_and_vdso(bits: Bits, auxiliary_vector: bytes) -> tuple[int, int]:
    values = dict(struct.iter_unpack("<II" if bits == 32 else "<QQ", auxiliary_vector))
    return values.get(_ENTRY, 0), values.get(_VDSO, 0)


def _check_kind(name: str, elf: Any) -> Bits:
    if elf["e_type"] != "ET_CORE":
        raise BadDumpError(
            f"{name} is a program, not a dump of one. Run it, and dump it with tgen capture."
        )
    if (bits := _BITS.get((elf["e_machine"], elf.elfclass))) is None:
        raise BadDumpError(f"{name} is of a {elf['e_machine']} process. tgen runs x86 and x86-64.")
    return bits


def _program_headers(name: str, elf: Any) -> list[Any]:
    """Not through `iter_segments`, which trusts the section headers that gdb writes last."""
    if (count := elf.num_segments()) > limits.DUMP_REGIONS:
        raise BadDumpError(f"{name} has {count:,} regions; the limit is {limits.DUMP_REGIONS:,}.")
    elf.stream.seek(elf["e_phoff"])
    return [elf.structs.Elf_Phdr.parse(elf.stream.read(elf["e_phentsize"])) for _ in range(count)]


def _notes(file: Any, header: Any) -> Iterator[tuple[int, bytes]]:
    file.seek(header.p_offset)
    data, at = file.read(min(header.p_filesz, limits.BINARY_BYTES)), 0
    while at + 12 <= len(data):
        name_size, size, kind = struct.unpack_from("<III", data, at)
        at += 12 + (name_size + 3 & ~3)
        yield kind, data[at : at + size]
        at += size + 3 & ~3


def _parse(path: Path, bits: Bits, headers: list[Any], notes: list[tuple[int, bytes]]) -> Parsed:
    extents = sorted(each for header in headers for each in _extents(path, header))
    single = dict(notes)
    entry, vdso = entry_and_vdso(bits, single[_AUXILIARY])
    threads = list(_threads(bits, notes, extents))
    if not threads or not read_extents(extents, threads[0].registers[4], 1):
        raise BadDumpError(
            f"{path.name} lacks the process's own memory. Write 0x33 to /proc/PID/coredump_filter, "
            "and dump again."
        )
    files = list(_file_mappings(bits, single[_FILES]))
    mapped = join_files(extents, files, entry, vdso, path.stat().st_mtime)
    contents = Contents("linux", bits, tuple(threads), tuple(mapped.modules))
    # Writable pages that the kernel left out may be unused, or hidden by MADV_DONTDUMP.
    known = [
        each for each in mapped.extents if each.source or not each.protection & Protection.WRITE
    ]
    return Parsed(contents, known, mapped.symbols)


def _extents(path: Path, header: Any) -> Iterator[Extent]:
    """The part of a segment that the core holds, and the part that it leaves out."""
    if header.p_type == "PT_LOAD" and header.p_vaddr < _USER_END:
        whole = Extent(header.p_vaddr, header.p_memsz, protection_of(header.p_flags), "")
        if header.p_filesz:
            yield whole._replace(size=header.p_filesz, source=path, offset=header.p_offset)
        if header.p_filesz < whole.size:
            yield whole.cut(whole.start + header.p_filesz, whole.end)


def _file_mappings(bits: Bits, note: bytes) -> Iterator[FileMapping]:
    word = "I" if bits == 32 else "Q"
    count, page = struct.unpack_from(f"<2{word}", note)
    names_at = (2 + 3 * count) * bits // 8
    places = struct.iter_unpack(f"<3{word}", note[bits // 4 : names_at])
    for (start, end, offset), name in zip(places, note[names_at:].split(b"\0"), strict=False):
        yield FileMapping(start, end, offset * page, name.decode(errors="surrogateescape"))


def _threads(bits: Bits, notes: list[tuple[int, bytes]], extents: list[Extent]) -> Iterator[Thread]:
    """Each thread's other notes follow its status."""
    found: list[dict[int, bytes]] = []
    for kind, note in notes:
        found += [{}] * (kind == _STATUS)
        if found:
            found[-1][kind] = note
    blocks = _thread_blocks(extents) if bits == 32 else {}
    for each in found:
        (thread_id,) = struct.unpack_from("<I", each[_STATUS], _ID_AT[bits])
        fpu = each.get(_FPU if bits == 64 else _FPU_WITH_SSE, b"")
        registers = each[_STATUS][_REGISTERS_AT[bits] :]
        yield thread_of(bits, thread_id, registers, fpu, blocks.get(thread_id, 0))


def _thread_blocks(extents: Sequence[Extent]) -> dict[int, int]:
    """gdb leaves out where GS points. glibc's block points to itself twice, and has its id."""
    blocks = {}
    for extent in extents:
        if extent.source and Protection.WRITE in extent.protection:
            words = np.memmap(extent.source, "<u4", "r", extent.offset, (extent.size // 4,))
            starts = np.arange(extent.start, extent.end, 16, dtype=np.uint64)
            for index in np.flatnonzero((words[::4] == starts) & (words[2::4] == starts)).tolist():
                for thread_id in words[4 * index + _THREAD_ID_WORD :][:1].tolist():
                    blocks[thread_id] = extent.start + 16 * index
    return blocks
