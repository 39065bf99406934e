"""Instructions with typed operands, from Capstone.

Its Python objects take longer to make than an instruction takes to translate, so the fields are
read from its C structures, at the offsets that its bindings declare.
"""

import ctypes
import struct
from typing import Literal, NamedTuple

import capstone
from capstone import x86

from tgen.emulator.engines import decoding
from tgen.emulator.engines.wasm.code import Place
from tgen.emulator.engines.wasm.state import GENERAL, Dialect


class Operand(NamedTuple):
    kind: Literal["register", "xmm", "mm", "st", "segment", "system", "number", "memory", "other"]
    bits: int = 0
    name: str = ""
    """The whole register that holds it."""
    value: int = 0
    """A number, the index of ST(n) or MMn, or how far up its register it lies."""
    place: Place = Place()
    segment: int = 0
    """The base that the place includes."""


class Instruction(NamedTuple):
    name: str
    operands: tuple[Operand, ...]
    """The target of a relative jump counts from the instruction's start."""
    prefixes: bytes
    size: int


REGISTERS = {
    **{name: Operand("register", 32, name) for name in GENERAL},
    **{name[1:]: Operand("register", 16, name) for name in GENERAL},
    **{f"{name[1]}l": Operand("register", 8, name) for name in GENERAL[:4]},
    **{f"{name[1]}h": Operand("register", 8, name, 8) for name in GENERAL[:4]},
    **{f"xmm{n}": Operand("xmm", 128, f"xmm{n}") for n in range(8)},
    **{f"mm{n}": Operand("mm", 64, value=n) for n in range(8)},
    **{f"st{n}": Operand("st", 80, f"st{n}", n) for n in range(8)},
    **{name: Operand("segment", 16, name) for name in ("cs", "ds", "es", "fs", "gs", "ss")},
    **{f"{kind}r{n}": Operand("system") for kind in "cd" for n in range(8)},
}
_BY_NUMBER = {getattr(x86, f"X86_REG_{name.upper()}"): each for name, each in REGISTERS.items()}
_OTHER = Operand("other")

_COUNT = capstone._cs_detail.arch.offset + x86.CsX86.op_count.offset
_FIRST = capstone._cs_detail.arch.offset + x86.CsX86.operands.offset
_STRIDE, _VALUE, _SIZE = ctypes.sizeof(x86.X86Op), x86.X86Op.value.offset, x86.X86Op.size.offset
_REGISTER, _NUMBER, _MEMORY = map(struct.Struct, ("I", "q", "IIIiq"))
_CURSOR = struct.Struct("QQQ15s")  # where the code is, its size and its address; and the code
_next_instruction = capstone._cs["cs_disasm_iter"]
_next_instruction.restype = ctypes.c_bool


class Decoder:
    """For one thread at a time."""

    def __init__(self, dialect: Dialect) -> None:
        self._segments = {x86.X86_REG_FS: dialect.fs, x86.X86_REG_GS: dialect.gs}
        self._capstone = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_32)
        self._capstone.detail = True
        detail = capstone._cs_detail()
        self._detail = memoryview(detail).cast("B")
        self._found = capstone._cs_insn(detail=ctypes.pointer(detail))
        self._cursor = ctypes.create_string_buffer(_CURSOR.size)
        self._code = ctypes.addressof(self._cursor) + 24
        cursor = (ctypes.byref(self._cursor, offset) for offset in (0, 8, 16))
        self._arguments = (self._capstone.csh, *cursor, ctypes.byref(self._found))

    def decode(self, code: bytes) -> Instruction | None:
        """The one that `code` begins with, if it is whole."""
        code = decoding.usual_spelling(code)
        _CURSOR.pack_into(self._cursor, 0, self._code, len(code), 0, code)
        if not _next_instruction(*self._arguments):
            return None
        starts = range(_FIRST, _FIRST + _STRIDE * self._detail[_COUNT], _STRIDE)
        name = self._found.mnemonic.decode().rpartition(" ")[2]  # after any `rep` or `lock`
        operands = tuple(map(self._operand, starts))
        return Instruction(name, operands, decoding.prefixes(code), self._found.size)

    def _operand(self, at: int) -> Operand:
        detail = self._detail
        if detail[at] == x86.X86_OP_REG:
            return _BY_NUMBER.get(_REGISTER.unpack_from(detail, at + _VALUE)[0], _OTHER)
        if detail[at] == x86.X86_OP_IMM:
            return Operand("number", value=_NUMBER.unpack_from(detail, at + _VALUE)[0])
        return self._memory(8 * detail[at + _SIZE], *_MEMORY.unpack_from(detail, at + _VALUE))

    def _memory(
        self, bits: int, segment: int, base: int, index: int, scale: int, displacement: int
    ) -> Operand:
        parts = []
        for number, shift in ((base, 0), (index, scale.bit_length() - 1)):
            if number not in (x86.X86_REG_INVALID, x86.X86_REG_EIZ):
                if (register := _BY_NUMBER.get(number, _OTHER)).bits != 32:
                    return Operand("other", bits)
                parts.append(f"(shl {register.name} {shift})" if shift else register.name)
        if (start := self._segments.get(segment)) == 0:  # the guest has no such segment
            return Operand("other", bits)
        registers = "(add {} {})".format(*parts) if len(parts) == 2 else "".join(parts)
        displacement = (displacement + (start or 0) + (1 << 31)) % (1 << 32) - (1 << 31)
        return Operand("memory", bits, place=Place(registers, displacement), segment=start or 0)
