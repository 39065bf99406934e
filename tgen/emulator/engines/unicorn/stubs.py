"""The code that runs in place of a flawed instruction, in memory that belongs to the engine.

That memory is no part of the address space, so no snapshot or dump holds it.
"""

import functools
import struct

from tgen.emulator.cpu.architecture import Registers
from tgen.emulator.engines.protocol import Stop, Vector
from tgen.emulator.engines.unicorn.flaws import (
    CopySource,
    Instruction,
    Refuse,
    Remedy,
    Routine,
    Vectors,
    Wrap,
)
from tgen.emulator.images.pe import Image, read_image
from tgen.emulator.memory.pages import Pages
from tgen.emulator.memory.regions import CODE, DATA, PAGE, Region
from tgen.files import bundled

_STUB_SIZE, _MOST_STUBS = 128, 1 << 15
_ROUTINES = 0xEF00_0000  # the base of fixups.dll
_STUBS = _ROUTINES + 64 * PAGE
_CODE_REGION = Region(_ROUTINES, _STUBS - _ROUTINES + _MOST_STUBS * _STUB_SIZE, CODE, "fixups")
_DATA_REGION = Region(_CODE_REGION.end, 4 * PAGE, DATA, "fixups' stack")

# `struct frame` of binaries/softfloat/unicorn/frame.h, and then a copy of the second operand.
_FRAME = _DATA_REGION.end - 128
_FIELDS, _OPERAND, _ESP, _EIP, _TICKS, _FIRST = (_FRAME + at for at in range(36, 60, 4))
_SECOND = _FIRST + 24  # aligned
_SAVED_REGISTERS = struct.Struct("<3I4x5I8x2I")
_SAVED_NAMES = ("edi", "esi", "ebp", "ebx", "edx", "ecx", "eax", "eflags", "esp", "eip")
_ESP_NUMBER = 4


class Stubs:
    def __init__(self) -> None:
        self.code, self.data = Pages(_CODE_REGION), Pages(_DATA_REGION)
        for section in _routines().sections:
            self.code.array.data[section.offset : section.offset + len(section.content)] = (
                section.content
            )
        self._addresses: dict[Instruction, int] = {}
        self._made: list[tuple[Instruction, Remedy]] = []

    @property
    def is_full(self) -> bool:
        return len(self._made) == _MOST_STUBS

    def clear(self) -> None:
        self._addresses.clear()
        self._made.clear()

    def reset_clock(self) -> None:
        struct.pack_into("<I", self.data.array.data, _TICKS - _DATA_REGION.start, 0)

    def address_for(self, instruction: Instruction, remedy: Remedy) -> int:
        if instruction not in self._addresses:
            start = self._addresses[instruction] = _STUBS + len(self._made) * _STUB_SIZE
            self._made.append((instruction, remedy))
            code = _body(instruction, remedy, start)
            code += jump(start + len(code), instruction.address + len(instruction.code))
            self.code.array.data[start - _ROUTINES : start - _ROUTINES + len(code)] = code
        return self._addresses[instruction]

    def as_the_guests(self, stop: Stop) -> Stop:
        """A stop in a stub or a routine, told as one at the instruction that it stands for."""
        registers, remedy = Registers(*stop.registers), None
        saved = _SAVED_REGISTERS.unpack_from(self.data.array.data, _FRAME - _DATA_REGION.start)
        guests = Registers(**dict(zip(_SAVED_NAMES, saved, strict=True)))
        if _STUBS <= registers.eip < _STUBS + len(self._made) * _STUB_SIZE:
            instruction, remedy = self._made[(registers.eip - _STUBS) // _STUB_SIZE]
            esp = guests.esp if registers.esp in _DATA_REGION else registers.esp
            registers = registers._replace(eip=instruction.address, esp=esp)
        elif _ROUTINES <= registers.eip < _STUBS and registers.esp in _DATA_REGION:
            registers = guests
            remedy = next((how for at, how in self._made[::-1] if at.address == guests.eip), None)
        refused = ""
        if stop.vector == Vector.INVALID_OPCODE and isinstance(remedy, Refuse | Routine):
            refused = remedy.what if isinstance(remedy, Refuse) else remedy.refuses
        return stop._replace(registers=registers, refused=refused)


def jump(origin: int, target: int) -> bytes:
    return b"\xe9" + _word(target - origin - 5)


def in_place(instruction: Instruction, remedy: Remedy) -> bytes:
    """Code that needs no stub, if there is any. Jumps within a page are far quicker."""
    if not isinstance(remedy, Wrap) or "[" in instruction.operands:  # a fault must find its place
        return b""
    start, code = instruction.address, _body(instruction, remedy, instruction.address)
    return code + jump(start + len(code), start + len(instruction.code))


def _body(instruction: Instruction, remedy: Remedy, start: int) -> bytes:
    match remedy:
        case Refuse():
            return b"\x0f\x0b"  # ud2
        case Wrap(before, after):
            return before + instruction.code + after
        case CopySource():
            register = instruction.code[-1] & 7
            store = "0f11" if instruction.operands.startswith("xmm") else "0f7f"  # movups, movq
            again = instruction.code[:-1].hex()
            return _with_memory(store, register, _SECOND) + _with_memory(again, register, _SECOND)
        case Routine():
            return _call(instruction, remedy, start)


def _call(instruction: Instruction, routine: Routine, start: int) -> bytes:
    """Fill in the frame, switch to the routines' stack, call one, and come back."""
    code, at = instruction.code, instruction.modrm_at
    has_immediate = code[at - 3 : at - 1] == b"\x0f\x3a"
    modrm = code[at] if at < len(code) else 0xC0
    addressing = code[at + 1 : len(code) - has_immediate]
    first, second, vex_register = modrm >> 3 & 7, modrm & 7, ~code[at - 2] >> 3 & 7

    stub = _store(_EIP, instruction.address) + _with_memory("89", _ESP_NUMBER, _ESP)
    if modrm < 0xC0:  # lea esp, operand; mov [operand], esp
        stub += bytes([0x8D, modrm & 0xC7 | _ESP_NUMBER << 3]) + addressing
        stub += _with_memory("89", _ESP_NUMBER, _OPERAND)
    elif routine.vectors:
        stub += _with_memory("0f11", second, _SECOND) + _store(_OPERAND, _SECOND)  # movups
    else:
        stub += _store(_OPERAND, _FRAME + 4 * (7 - second))
    if routine.vectors:
        stub += _with_memory("0f11", first, _FIRST)
    stub += b"\xbc" + _word(_FIELDS + 4)  # mov esp
    stub += b"\x68" + bytes([first, vex_register, code[-1], code[at - 1]])  # push
    stub += bytes.fromhex("9c 60 fc 89e0 e8")  # pushfd; pushad; cld; mov eax, esp; call
    stub += _word(_ROUTINES + _routines().exports[routine.name] - (start + len(stub) + 4))
    stub += bytes.fromhex("61 9d") + _with_memory("8b", _ESP_NUMBER, _ESP)  # popad; popfd; mov esp
    if routine.vectors:
        stub += _with_memory("0f10", 0 if routine.vectors is Vectors.TO_XMM0 else first, _FIRST)
    return stub + (code if routine.refuses else b"")


def _with_memory(opcode: str, register: int, address: int) -> bytes:
    return bytes.fromhex(opcode) + bytes([register << 3 | 5]) + _word(address)


def _store(address: int, value: int) -> bytes:
    return _with_memory("c7", 0, address) + _word(value)


def _word(value: int) -> bytes:
    return struct.pack("<I", value & 0xFFFF_FFFF)


@functools.cache
def _routines() -> Image:
    return read_image(bundled("softfloat", "fixups.dll"))
