"""The code that runs in place of a flawed instruction, in memory that belongs to the engine.

That memory is no part of the address space, so no snapshot or dump holds it. For a 64-bit guest it
lies in the top 2 GiB, where no program has any and a 32-bit address reaches.
"""

import functools
import struct
from collections.abc import Sequence
from typing import NamedTuple

from tgen.emulator.cpu.architecture import AX, IP, SP, X86, Architecture, changed
from tgen.emulator.engines.protocol import EngineError, Stop, Vector
from tgen.emulator.engines.unicorn.flaws import (
    CopySource,
    KeepUnwritten,
    Refuse,
    Remedy,
    Routine,
    Vectors,
    Wrap,
)
from tgen.emulator.engines.unicorn.instruction import Instruction
from tgen.emulator.engines.unicorn.memory import in_blocks
from tgen.emulator.images.helper_dll import HelperDll
from tgen.emulator.memory.page_map import gaps
from tgen.emulator.memory.pages import Pages
from tgen.emulator.memory.regions import CODE, DATA, LOWEST_ADDRESS, PAGE, Region
from tgen.files import bundled

_STUB_SIZE, _MOST_STUBS = 256, 1 << 14
_ROUTINES_SIZE, _DATA_SIZE = 64 * PAGE, 4 * PAGE
_CODE_SIZE = _ROUTINES_SIZE + _MOST_STUBS * _STUB_SIZE
_USUAL_PLACE, _MARGIN = 0xEF00_0000, 0x1_0000

_PUSH_ALL = bytes.fromhex("5051525354555657 4150415141524153 4154415541564157")
_POP_ALL = bytes.fromhex("415f415e415d415c 415b415a41594158 5f5e5d5b5b5a5958")  # RBX twice
_BEFORE_CALL = {
    32: bytes.fromhex("9c 60 fc 89e0"),  # pushfd; pushad; cld; mov eax, esp
    64: b"\x9c" + _PUSH_ALL + bytes.fromhex("fc 4889e1 4883ec20"),  # mov rcx, rsp; sub rsp, 32
}
_AFTER_CALL = {32: bytes.fromhex("61 9d"), 64: bytes.fromhex("4883c420") + _POP_ALL + b"\x9d"}


class _Frame(NamedTuple):
    """Addresses in `struct frame` of binaries/softfloat/unicorn/frame.h, and two after it."""

    pushed: int
    eflags: int
    fields: int
    is_wide: int
    operand: int
    sp: int
    ip: int
    ticks: int
    first: int
    borrowed: int
    """The value of the register that stands in for RIP."""
    second: int
    """An aligned copy of the second operand."""

    @classmethod
    def below(cls, end: int, word: int) -> "_Frame":
        addresses = [end - 256]
        for size in (2 * word * word, word, 4, 4, word, word, word, 4, 16):
            addresses.append(addresses[-1] + size)
        return cls._make([*addresses, end - 16])


class Stubs:
    """They keep clear of `regions`. Their first page is the engine's to fill."""

    def __init__(self, cpu: Architecture, regions: Sequence[Region]) -> None:
        self._cpu, self.start = cpu, _place(cpu, regions)
        code = Region(self.start, _CODE_SIZE, CODE, "fixups")
        data = Region(code.end, _DATA_SIZE, DATA, "fixups' stack")
        self.code, self.data = in_blocks([Pages(code), Pages(data)])
        self._frame = _Frame.below(data.end, cpu.pointer_size)
        self._first = self.start + _ROUTINES_SIZE
        image, self._routines = _routines(cpu.bits, self.start)
        self._write(self.start + PAGE, image[PAGE:])
        self._addresses: dict[Instruction, int] = {}
        self._made: list[tuple[Instruction, Remedy]] = []

    @property
    def is_full(self) -> bool:
        return len(self._made) == _MOST_STUBS

    def clear(self) -> None:
        self._addresses.clear()
        self._made.clear()

    def reset_clock(self) -> None:
        self._write(self._frame.ticks, bytes(4))

    def address_for(self, instruction: Instruction, remedy: Remedy) -> int:
        if instruction not in self._addresses:
            slot = self._first + len(self._made) * _STUB_SIZE
            start = self._addresses[instruction] = slot + 8
            self._made.append((instruction, remedy))
            code = self._body(instruction, remedy, start)
            code += self._cpu.jump(start + len(code), instruction.end)
            self._write(slot, struct.pack("<Q", start) + code)
        return self._addresses[instruction]

    def jump(self, stub: int, origin: int, size: int) -> bytes:
        """To a stub, in at least `size` bytes. They are not there to be read when it runs."""
        if self._cpu.bits == 64:
            return self._on("ff", 4, stub - 8).rjust(size, b"\x3e")
        return X86.jump(origin + max(size - 5, 0), stub).rjust(size, b"\x3e")

    def as_the_guests(self, stop: Stop) -> Stop:
        """A stop in a stub or a routine, told as one at the instruction that it stands for."""
        registers, remedy, frame = stop.registers, None, self._frame
        at, is_on_our_stack = registers[IP], registers[SP] in self.data.region
        if self._first <= at < self._first + len(self._made) * _STUB_SIZE:
            instruction, remedy = self._made[(at - self._first) // _STUB_SIZE]
            values = {IP: instruction.address}
            if is_on_our_stack:
                values[SP] = self._read(frame.sp)
            elif instruction.is_relative and registers[instruction.spare] == instruction.end:
                values[instruction.spare] = self._read(frame.borrowed)
            registers = changed(registers, values)
        elif self.start <= at < self._first and is_on_our_stack:
            values = {n: self._read(self._pushed(n)) for n in range(len(self._cpu.general))}
            values |= {SP: self._read(frame.sp), IP: self._read(frame.ip)}
            registers = changed(registers, values | {-1: self._read(frame.eflags)})
            remedy = next((how for of, how in self._made[::-1] if of.address == values[IP]), None)
        refused = ""
        if stop.vector == Vector.INVALID_OPCODE and isinstance(remedy, Refuse | Routine):
            refused = remedy.what if isinstance(remedy, Refuse) else remedy.refuses
        return stop._replace(registers=registers, refused=refused)

    def _read(self, address: int) -> int:
        data = self.code.block[address - self.start :][: self._cpu.pointer_size]
        return int.from_bytes(data.data, "little")

    def _write(self, address: int, data: bytes) -> None:
        self.code.block[address - self.start :].data[: len(data)] = data

    def _pushed(self, register: int) -> int:
        return self._frame.eflags - self._cpu.pointer_size * (register + 1)

    def _body(self, instruction: Instruction, remedy: Remedy, start: int) -> bytes:
        match remedy:
            case Refuse():
                return b"\x0f\x0b"  # ud2
            case Wrap(before, after):
                return before + self._moved(instruction) + after
            case CopySource():
                is_xmm, copy = instruction.operands.startswith("xmm"), self._frame.second
                store = "0f11" if is_xmm else "0f7f"  # movups, movq
                code = self._on(store, instruction.rm & (15 if is_xmm else 7), copy)
                return code + instruction.without_base[:-1] + self._on("", instruction.rm & 7, copy)
            case KeepUnwritten():
                return self._compare_exchange(instruction)
            case Routine():
                call = self._call(instruction, remedy, start)
                return call + (self._moved(instruction) if remedy.refuses else b"")

    def _compare_exchange(self, instruction: Instruction) -> bytes:
        kept = {b"\x75": AX}  # by the jump that skips putting it back
        if instruction.modrm >= 0xC0:
            kept = {b"\x74": instruction.rm} | (kept if instruction.rm != AX else {})
        before = after = b""
        for (skip, register), place in zip(kept.items(), (0, 8), strict=False):
            before += self._on_word("89", register, self._frame.second + place)
            load = self._on_word("8b", register, self._frame.second + place)
            after += skip + bytes([len(load)]) + load
        return before + self._moved(instruction) + after

    def _moved(self, instruction: Instruction) -> bytes:
        """The same at another address. A register that it does not use stands in for RIP."""
        if not instruction.is_relative:
            return instruction.code
        spare, at, saved = instruction.spare, instruction.modrm_at, self._frame.borrowed
        code = bytearray(instruction.without_base)
        code[at] = 0x80 | code[at] & 0x38 | spare
        load = bytes([0x48, 0xB8 | spare]) + struct.pack("<Q", instruction.end)
        return self._on_word("89", spare, saved) + load + code + self._on_word("8b", spare, saved)

    def _call(self, instruction: Instruction, routine: Routine, start: int) -> bytes:
        """Fill in the frame, switch to the routines' stack, call one, and come back."""
        frame, code, first = self._frame, instruction.code, instruction.reg
        stub = self._store(frame.ip, instruction.address) + self._on_word("89", SP, frame.sp)
        if instruction.is_relative:
            stub += self._store(frame.operand, instruction.target)
        elif instruction.modrm < 0xC0:
            stub += instruction.address_into(SP) + self._on_word("89", SP, frame.operand)
        elif routine.vectors:
            stub += self._on("0f11", instruction.rm, frame.second)  # movups
            stub += self._store(frame.operand, frame.second)
        else:
            stub += self._store(frame.operand, self._pushed(instruction.rm))
        if routine.vectors:
            stub += self._on("0f11", first, frame.first)
        fields = bytes([first, instruction.vex_register, code[-1], code[instruction.modrm_at - 1]])
        stub += self._on("c7", 0, frame.fields) + fields
        stub += self._on("c7", 0, frame.is_wide) + _dword(instruction.is_wide)
        stub += (b"\x48\xc7\xc4" if self._cpu.bits == 64 else b"\xbc") + _dword(frame.fields)  # mov
        stub += _BEFORE_CALL[self._cpu.bits] + b"\xe8"
        stub += _dword(self._routines[routine.name] - (start + len(stub) + 4))
        stub += _AFTER_CALL[self._cpu.bits] + self._on_word("8b", SP, frame.sp)
        if routine.vectors:
            result = 0 if routine.vectors is Vectors.TO_XMM0 else first
            stub += self._on("0f10", result, frame.first)
        return stub

    def _on(self, opcode: str, register: int, address: int) -> bytes:
        """An instruction on a register and an address of ours."""
        field = (register & 7) << 3
        addressing = [field | 4, 0x25] if self._cpu.bits == 64 else [field | 5]
        extension = b"\x44" * (register > 7)
        return extension + bytes.fromhex(opcode) + bytes(addressing) + _dword(address)

    def _on_word(self, opcode: str, register: int, address: int) -> bytes:
        extension = (b"\x4c" if register > 7 else b"\x48") * (self._cpu.bits == 64)
        return extension + self._on(opcode, register & 7, address)

    def _store(self, address: int, value: int) -> bytes:
        offsets = range(0, self._cpu.pointer_size, 4)
        return b"".join(self._on("c7", 0, address + at) + _dword(value >> 8 * at) for at in offsets)


def in_place(instruction: Instruction, remedy: Remedy) -> bytes:
    """Code that needs no stub, if there is any. Jumps within a page are far quicker."""
    if not isinstance(remedy, Wrap) or "[" in instruction.operands:  # a fault must find its place
        return b""
    code = remedy.before + instruction.code + remedy.after
    return code + X86.jump(instruction.address + len(code), instruction.end)


def _dword(value: int) -> bytes:
    return struct.pack("<I", value & 0xFFFF_FFFF)


def _place(cpu: Architecture, regions: Sequence[Region]) -> int:
    if cpu.bits == 64:
        return cpu.wrap(_USUAL_PLACE - (1 << 32))
    size, taken = _CODE_SIZE + _DATA_SIZE + _MARGIN, [(each.start, each.end) for each in regions]
    for top in (_USUAL_PLACE + size, 1 << 32):
        for low, high in reversed(list(gaps(taken, LOWEST_ADDRESS, top))):
            if (start := (high - size) // _MARGIN * _MARGIN) >= low + _MARGIN:
                return start
    raise EngineError("The guest leaves Unicorn no room for its own code. Use another --engine.")


@functools.lru_cache(8)
def _routines(bits: int, base: int) -> tuple[bytes, dict[str, int]]:
    """Their image at this address, and where each is."""
    return HelperDll(bundled("softfloat", f"fixups{bits}.dll")).at(base)
