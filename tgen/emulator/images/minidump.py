"""Reading a Windows minidump with full memory, as Task Manager, ProcDump and Wine write them.

The `minidump` package refuses Wine's, which have a private stream.
"""

import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from enum import IntEnum
from itertools import pairwise
from pathlib import Path, PureWindowsPath
from typing import Any, Literal

import pefile

from tgen import limits
from tgen.emulator.images import pe_tables
from tgen.emulator.images.dump import (
    BadDumpError,
    Contents,
    Extent,
    LoadedFile,
    Parsed,
    Symbols,
    Thread,
    cut_off,
    read_extents,
)
from tgen.emulator.memory.regions import CODE, DATA, PAGE, Protection, round_up

MAGIC = b"MDMP"
HEADER = struct.Struct("<4sIIIIIQ")
DIRECTORY_ENTRY = struct.Struct("<III")
MEMORY_RANGE = struct.Struct("<QQ")


class Stream(IntEnum):
    THREADS = 3
    MODULES = 4
    EXCEPTION = 6
    SYSTEM = 7
    MEMORY = 9
    COMMENT = 10
    MEMORY_INFO = 16


_BITS = {0: 32, 9: 64}
_COMMITTED, _RESERVED = 0x1000, 0x2000
_PROTECTIONS = {0x02: Protection.READ, 0x04: DATA, 0x08: DATA, 0x10: CODE, 0x20: CODE}
_PROTECTIONS |= {0x40: DATA | CODE, 0x80: DATA | CODE}
_USUAL_BASES = {(32, False): 0x40_0000, (32, True): 0x1000_0000}
_USUAL_BASES |= {(64, False): 0x1_4000_0000, (64, True): 0x1_8000_0000}
_WOW64_BLOCK, _WOW64_CPU_SLOT = 0x2000, 0x1488
_GROWTH = 64 * limits.MIB


class MinidumpFile:
    """The streams of a minidump, and where its memory lies."""

    def __init__(self, path: Path) -> None:
        self.path, self._size = path, path.stat().st_size
        mark, _, count, at, *_ = HEADER.unpack(self.read(0, HEADER.size))
        if mark != MAGIC:
            raise cut_off(path.name)
        directory = DIRECTORY_ENTRY.iter_unpack(self.read(at, count * DIRECTORY_ENTRY.size))
        self._streams = {kind: (at, size) for kind, size, at in directory}
        if not (memory := self.stream(Stream.MEMORY)):
            raise BadDumpError(
                f"{path.name} is a minidump without full memory. Dump again with Task Manager's "
                '"Create memory dump file", or with procdump -ma.'
            )
        count, offset = MEMORY_RANGE.unpack_from(memory.ljust(MEMORY_RANGE.size))
        if len(memory) < (count + 1) * MEMORY_RANGE.size:
            raise cut_off(path.name)
        self.extents: list[Extent] = []
        for start, size in MEMORY_RANGE.iter_unpack(memory[MEMORY_RANGE.size :][: count * 16]):
            self.extents.append(Extent(start, size, DATA, "", path, offset))
            offset += size
        self.extents.sort()
        if offset > self._size:
            raise cut_off(path.name)

    @property
    def bits(self) -> int:
        """Of the tool that wrote it."""
        cpu = int.from_bytes(self.stream(Stream.SYSTEM)[:2], "little")
        if cpu not in _BITS:
            raise BadDumpError(
                f"{self.path.name} is from an Arm computer. Dump the game on an x86."
            )
        return _BITS[cpu]

    def stream(self, kind: Stream) -> bytes:
        return self.read(*self._streams.get(kind, (0, 0)))

    def records(self, kind: Stream, layout: str) -> list[tuple[Any, ...]]:
        """Of a stream that starts with their count."""
        data = self.stream(kind)
        size = int.from_bytes(data[:4], "little") * struct.calcsize(layout)
        return list(struct.iter_unpack(layout, data[4 : 4 + size]))

    def read(self, offset: int, size: int) -> bytes:
        if offset + size > self._size or size > limits.BINARY_BYTES:
            raise cut_off(self.path.name)
        with self.path.open("rb") as file:
            file.seek(offset)
            return file.read(size)

    def memory(self, address: int, size: int) -> bytes:
        """Up to the first gap."""
        return read_extents(self.extents, address, size)


def read_minidump(path: Path) -> Parsed:
    try:
        return _parse(MinidumpFile(path))
    except (struct.error, IndexError, pefile.PEFormatError):
        raise cut_off(path.name) from None


def _parse(file: MinidumpFile) -> Parsed:
    listed = file.records(Stream.MODULES, "<QI8xI84x")
    program = pefile.PE(data=file.memory(listed[0][0], PAGE), fast_load=True)
    bits: Literal[32, 64] = 64 if program.PE_TYPE == pefile.OPTIONAL_HEADER_MAGIC_PE_PLUS else 32
    modules, symbols, spans = [], [], list[Extent]()
    for base, size, name_at in listed:
        with suppress(pefile.PEFormatError):
            pe = pefile.PE(data=file.memory(base, PAGE), fast_load=True)
            if pe.PE_TYPE == program.PE_TYPE:  # WOW64's own DLLs have 64 bits
                length = int.from_bytes(file.read(name_at, 4), "little")
                name = PureWindowsPath(
                    file.read(name_at + 4, length).decode("utf-16-le", "replace")
                )
                modules.append(
                    LoadedFile(name.name, base, size, _preferred_base(file, pe, base, bits))
                )
                symbols.append(_exports(file, pe, base, size))
                spans += _sections(pe, modules[-1])
    extents = _extents(file, spans)
    threads = _threads(file, bits, is_wow64=file.bits > bits)
    contents = Contents("windows", bits, tuple(threads), tuple(modules))
    return Parsed(contents, [each for each in extents if each.end <= 1 << min(bits, 47)], symbols)


def _preferred_base(file: MinidumpFile, pe: Any, base: int, bits: int) -> int:
    """Windows overwrites it in an image that it moves at random, which gets the usual one."""
    is_lost = pe.OPTIONAL_HEADER.ImageBase == base and pe.OPTIONAL_HEADER.DllCharacteristics & 0x40
    is_lost = is_lost and file.stream(Stream.MEMORY_INFO)  # Wine, which has none, moves nothing
    return _USUAL_BASES[bits, bool(pe.is_dll())] if is_lost else int(pe.OPTIONAL_HEADER.ImageBase)


def _exports(file: MinidumpFile, pe: Any, base: int, size: int) -> Symbols:
    with suppress(pe_tables.TableError, IndexError):
        entry = pe.OPTIONAL_HEADER.DATA_DIRECTORY[0]
        table = range(entry.VirtualAddress, entry.VirtualAddress + entry.Size)
        data = memoryview(file.memory(base + table.start, min(len(table), limits.BINARY_BYTES)))
        exports = pe_tables.Tables([(table.start, data)], size).exports(table.start)
        return {
            name if isinstance(name, str) else f"#{name}": [offset]
            for name, offset in exports.items()
            if offset not in table  # a forwarder
        }
    return {}


def _sections(pe: Any, module: LoadedFile) -> Iterator[Extent]:
    yield Extent(module.base, round_up(module.size), Protection.READ, module.name)
    for each in pe.sections:
        flags = each.Characteristics
        protection = Protection(1 | flags >> 30 & 2 | flags >> 27 & 4)
        start = module.base + each.VirtualAddress
        size = round_up(start + each.Misc_VirtualSize) - start // PAGE * PAGE
        yield Extent(start // PAGE * PAGE, size, protection, module.name)


def _extents(file: MinidumpFile, sections: Sequence[Extent]) -> list[Extent]:
    """With their protections, and with the reserved pages into which a heap may grow."""
    spans, reserved = list(sections), []
    if info := file.stream(Stream.MEMORY_INFO):
        first, step, count = struct.unpack_from("<IIQ", info)
        for at in range(first, first + step * min(count, len(info)), step or 1):
            start, size, state, protection = struct.unpack_from("<Q16xQII", info, at)
            if state == _COMMITTED:
                spans.append(Extent(start, size, _PROTECTIONS.get(protection & 0xFF, DATA), ""))
            elif state == _RESERVED:
                reserved.append(Extent(start, size, Protection(0), ""))
    else:  # Wine does not say, so any gap above private memory may be reserved
        for each, after in pairwise(file.extents):
            if each.end < after.start and not any(s.start < each.end <= s.end for s in sections):
                size = min(after.start - each.end, _GROWTH)
                reserved.append(Extent(each.end, size, Protection(0), ""))
    return sorted([*reserved, *_overlay(file.extents, spans)])


def _overlay(extents: Sequence[Extent], spans: Sequence[Extent]) -> Iterator[Extent]:
    """Cut at every span's edges. A later span's protection, and name if it has one, wins."""
    edges = sorted({edge for each in (*extents, *spans) for edge in (each.start, each.end)})
    index = {edge: number for number, edge in enumerate(edges)}
    marks = [(DATA, "")] * len(edges)
    for span in spans:
        for number in range(index[span.start], index[span.end]):
            marks[number] = span.protection, span.name or marks[number][1]
    for extent in extents:
        for number in range(index[extent.start], index[extent.end]):
            protection, name = marks[number]
            yield extent.cut(*edges[number : number + 2])._replace(protection=protection, name=name)


def _threads(file: MinidumpFile, bits: int, *, is_wow64: bool) -> Iterator[Thread]:
    """The thread with the exception comes first, as it was at the exception."""
    listed = {t[0]: t[1:] for t in file.records(Stream.THREADS, "<I12xQ16xII")}
    if exception := file.stream(Stream.EXCEPTION):
        stopped, *place = struct.unpack_from("<I156xII", exception)
        if stopped in listed:
            listed = {stopped: (listed.pop(stopped)[0], *place)} | listed
    for thread_id, (block, size, at) in listed.items():
        # Wine leaves out the registers of the thread that writes the dump.
        context = file.read(at, size).ljust(1232, b"\0")
        if not is_wow64:
            thread, word = _thread(bits, thread_id, block, context), bits // 8
            if not thread.registers[4]:  # then its stack's low end stands for its stack pointer
                low = int.from_bytes(file.memory(block + 2 * word, word), "little")
                thread = replace(thread, registers=(0, 0, 0, 0, low, *thread.registers[5:]))
            yield thread
        elif struct.unpack_from("<H", context, 0x38)[0] == 0x23:  # it stopped in 32-bit code
            wide = _thread(64, thread_id, block + _WOW64_BLOCK, context)
            narrow = tuple(each % 2**32 for each in (*wide.registers[:8], *wide.registers[-2:]))
            yield replace(wide, registers=narrow, xmm=wide.xmm[:256])
        else:
            saved = int.from_bytes(file.memory(block + _WOW64_CPU_SLOT, 8), "little")
            context = file.memory(saved + 4, 716).ljust(716, b"\0")
            yield _thread(32, thread_id, block + _WOW64_BLOCK, context)


def _thread(bits: int, thread_id: int, block: int, context: bytes) -> Thread:
    if bits == 64:
        flags, *registers = struct.unpack_from("<I48x17Q", context, 0x44)
        fpu = context[0x100:]
        x87_control, mxcsr = struct.unpack_from("<H22xH", fpu)
    else:
        di, si, bx, dx, cx, ax, bp, ip, flags, sp = struct.unpack_from("<8I4x2I", context, 156)
        registers, fpu = [ax, cx, dx, bx, sp, bp, si, di, ip], context[204:]
        x87_control, mxcsr = struct.unpack_from("<H198xH", context, 28)
    xmm = fpu[160 : 160 + 4 * bits].hex()
    return Thread(thread_id, (*registers, flags), block, x87_control or 0x27F, mxcsr or 0x1F80, xmm)
