"""Writing a machine's memory as a Windows minidump, or its heap as a raw image."""

import struct
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from tgen.emulator.cpu.architecture import IP, AnyRegisters, Registers
from tgen.emulator.faults import FaultKind, GuestFault
from tgen.emulator.images.minidump import DIRECTORY_ENTRY, HEADER, MEMORY_RANGE, Stream
from tgen.emulator.memory.regions import PAGE, Protection, Region, round_up
from tgen.emulator.view import MachineView
from tgen.limits import MIB

_VERSION, _WITH_FULL_MEMORY_AND_INFO = 0xA793, 0x802
_THREAD_ID = 8
_CONTEXT_X86_FULL, _CONTEXT_X86_64_INTEGERS = 0x1_0007, 0x10_0003
_MEM_COMMIT, _MEM_RESERVE, _MEM_PRIVATE, _MEM_IMAGE = 0x1000, 0x2000, 0x2_0000, 0x100_0000
_HEAP_MARK = "tgen_untouched"
"""Where the C runtime keeps how far its allocator has come."""
_STEP = 4 * MIB

_ACCESS_VIOLATION, _FATAL_EXIT = 0xC000_0005, 0x4000_0015
_ACCESSES = {
    FaultKind.NULL_READ: 0,
    FaultKind.BAD_READ: 0,
    FaultKind.NULL_WRITE: 1,
    FaultKind.BAD_WRITE: 1,
    FaultKind.NULL_CALL: 8,
    FaultKind.BAD_JUMP: 8,
}
# The nearest of Windows' own codes, which debuggers put into words.
_EXCEPTION_CODES = dict.fromkeys(_ACCESSES, _ACCESS_VIOLATION) | {
    FaultKind.STACK_OVERFLOW: 0xC000_00FD,
    FaultKind.HEAP_EXHAUSTED: 0xC000_0017,
    FaultKind.INVALID_FREE: 0xC000_0374,
    FaultKind.UNIMPLEMENTED_IMPORT: 0xC000_0139,
    FaultKind.SYSTEM_CALL: 0xC000_001C,
    FaultKind.CPP_EXCEPTION: 0xE06D_7363,
    FaultKind.DIVIDE_ERROR: 0xC000_0094,
    FaultKind.BREAKPOINT: 0x8000_0003,
    FaultKind.INVALID_INSTRUCTION: 0xC000_001D,
    FaultKind.TIMEOUT: 0x8000_0003,  # a break-in, as a debugger stops a hung program
}


def used_heap(machine: MachineView) -> Region:
    """The heap as far as the allocator or a stray write has reached. The rest is zeros."""
    heap = machine.heap
    mark = machine.modules[0].exports.get(_HEAP_MARK)
    reached = machine.read_u32(mark) - heap.start if mark else 0
    least, size = min(round_up(max(reached, 1)), heap.size), heap.size
    while size > least:
        start = max(least, size - _STEP)
        pages = machine.read_array(heap.start + start, size - start).view("<u8")
        if pages.any():
            return replace(heap, size=round_up(start + 8 * int(pages.nonzero()[0][-1]) + 1, PAGE))
        size = start
    return replace(heap, size=least)


def contents(machine: MachineView, region: Region) -> Iterator[bytes]:
    """A region's bytes in pieces, so that a large heap is never copied whole."""
    for start in range(region.start, region.end, _STEP):
        yield machine.read(start, min(_STEP, region.end - start))


class Minidump:
    """A machine as it stands, laid out as a file. Iterate over it before the guest runs again."""

    def __init__(
        self,
        machine: MachineView,
        fault: GuestFault | None = None,
        comment: str = "",
        time: int = 0,
    ) -> None:
        self._machine = machine
        self.heap = used_heap(machine)
        self._regions = [self.heap if each == machine.heap else each for each in machine.regions]
        registers = (fault and fault.registers) or machine.registers

        count = len(Stream) - (fault is None)
        self._head = bytearray(HEADER.size + count * DIRECTORY_ENTRY.size)
        self._directory: list[bytes] = []
        context = struct.pack("<II", len(saved := _context(registers)), self._add(saved))
        self._add_stream(
            Stream.SYSTEM, _system(machine.abi.architecture.bits, self._add_string(""))
        )
        self._add_stream(Stream.MODULES, self._modules())
        self._add_stream(Stream.COMMENT, comment.encode() + b"\0")
        self._add_stream(Stream.MEMORY_INFO, self._memory_info())
        self._add_stream(Stream.THREADS, self._thread(context))
        if fault:
            self._add_stream(Stream.EXCEPTION, _exception(fault, registers) + context)
        # Last, because the memory itself follows at once.
        ranges = b"".join(MEMORY_RANGE.pack(each.start, each.size) for each in self._regions)
        memory_at = len(self._head) + MEMORY_RANGE.size + len(ranges)
        self._add_stream(Stream.MEMORY, MEMORY_RANGE.pack(len(self._regions), memory_at) + ranges)

        header = (b"MDMP", _VERSION, count, HEADER.size, 0, time, _WITH_FULL_MEMORY_AND_INFO)
        front = HEADER.pack(*header) + b"".join(self._directory)
        self._head[: len(front)] = front
        self.size = len(self._head) + sum(region.size for region in self._regions)

    def __iter__(self) -> Iterator[bytes]:
        memory = (contents(self._machine, region) for region in self._regions)
        return chain([bytes(self._head)], *memory)

    def _add(self, data: bytes) -> int:
        offset = len(self._head)
        self._head += data + bytes(-len(data) % 4)
        return offset

    def _add_string(self, text: str) -> int:
        data = text.encode("utf-16-le", "replace")
        return self._add(struct.pack("<I", len(data)) + data + b"\0\0")

    def _add_stream(self, kind: Stream, data: bytes) -> None:
        self._directory.append(DIRECTORY_ENTRY.pack(kind, len(data), self._add(data)))

    def _modules(self) -> bytes:
        """Debuggers take the first for the main program, so the C runtime goes last."""
        modules = sorted(self._machine.modules, key=lambda each: _HEAP_MARK in each.exports)
        entries = (
            struct.pack("<QI4xII84x", m.base, m.size, m.linked_at, self._add_string(m.name))
            for m in modules
        )
        return struct.pack("<I", len(modules)) + b"".join(entries)

    def _thread(self, context: bytes) -> bytes:
        stack = self._machine.stack
        return (
            struct.pack(
                "<II12xQQI4x", 1, _THREAD_ID, self._machine.thread_block, stack.start, stack.size
            )
            + context
        )

    def _memory_info(self) -> bytes:
        entries = []
        for region in self._regions:
            module = next((m for m in self._machine.modules if region.start in m), None)
            base, kind = (module.base, _MEM_IMAGE) if module else (region.start, _MEM_PRIVATE)
            access = _protection(region.protection)
            entries.append((region.start, base, access, region.size, _MEM_COMMIT, access, kind))
            if region == self.heap and (rest := self._machine.heap.end - region.end):
                entries.append((region.end, base, access, rest, _MEM_RESERVE, 0, kind))
        packed = b"".join(struct.pack("<QQI4xQIII4x", *entry) for entry in entries)
        return struct.pack("<IIQ", 16, 48, len(entries)) + packed


def _system(bits: int, service_pack: int) -> bytes:
    """One x86 processor, and Windows 7."""
    return struct.pack(
        "<HHHBBIIIII4x12s12x", 9 * (bits == 64), 6, 0, 1, 1, 6, 1, 7601, 2, service_pack, b"tgen"
    )


def _context(r: AnyRegisters) -> bytes:
    if not isinstance(r, Registers):
        return struct.pack(
            "<48xI4xH10xI48x17Q976x", _CONTEXT_X86_64_INTEGERS, 0x33, r.eflags, *r[:-1]
        )
    segments = (0, 0x3B, 0x23, 0x23)  # gs, fs, es, ds
    integers = (r.edi, r.esi, r.ebx, r.edx, r.ecx, r.eax)
    control = (r.ebp, r.eip, 0x1B, r.eflags, r.esp, 0x23)
    return struct.pack("<I136x16I512x", _CONTEXT_X86_FULL, *segments, *integers, *control)


def _exception(fault: GuestFault, registers: AnyRegisters) -> bytes:
    code = _EXCEPTION_CODES.get(fault.kind, _FATAL_EXIT)
    details = (
        (2, _ACCESSES[fault.kind], fault.address or 0) if fault.kind in _ACCESSES else (0,) * 3
    )
    return struct.pack("<I4xI12xQI4xQQ104x", _THREAD_ID, code, registers[IP], *details)


def _protection(access: Protection) -> int:
    """PAGE_READONLY or PAGE_READWRITE; their executable forms are 16 times as much."""
    return (4 if Protection.WRITE in access else 2) * (16 if Protection.EXECUTE in access else 1)
