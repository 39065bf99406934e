"""Instructions with typed operands, from Capstone.

Its Python objects take longer to make than an instruction takes to translate, so the fields are
read from its C structures, at the offsets that its bindings declare.
"""

import ctypes
import struct
from typing import Literal, NamedTuple

import capstone
from capstone import x86

from tgen.emulator.cpu.disassembler import disassembler
from tgen.emulator.engines import decoding
from tgen.emulator.engines.wasm.addresses import EffectiveAddress, register
from tgen.emulator.engines.wasm.state import GENERAL, Dialect


class Operand(NamedTuple):
    kind: Literal[
        "register",
        "xmm",
        "mm",
        "st",
        "k",
        "segment",
        "system",
        "number",
        "memory",
        "gather",
        "other",
    ]
    """An `xmm` may be a YMM or ZMM register. A `gather` is memory whose index is the one named."""
    bits: int = 0
    name: str = ""
    """The whole register that holds it."""
    value: int = 0
    """A number, a register's number in its kind, or how far up a general register it lies."""
    place: EffectiveAddress = EffectiveAddress()
    segment: int = 0
    """The base that the place includes."""


class Mask(NamedTuple):
    """What AVX-512's encoding adds."""

    register: str
    """Empty if every element is written."""
    zeroes: bool
    """The other elements become 0."""
    is_special: bool
    """It broadcasts its operand, or has a rounding of its own."""


class Instruction(NamedTuple):
    name: str
    operands: tuple[Operand, ...] = ()
    """The target of a relative jump counts from the instruction's start."""
    prefixes: bytes = b""
    size: int = 0
    mask: Mask | None = None


def _spellings(name: str) -> dict[int, str]:
    if name[0] == "r":
        return {64: name, 32: f"{name}d", 16: f"{name}w", 8: f"{name}b"}
    return {64: f"r{name}", 32: f"e{name}", 16: name, 8: f"{name.removesuffix('x')}l"}


REGISTERS = {
    **{
        spelled: Operand("register", bits, name)
        for name in GENERAL
        for bits, spelled in _spellings(name).items()
    },
    **{f"{name[0]}h": Operand("register", 8, name, 8) for name in GENERAL[:4]},
    **{
        f"{letter}mm{n}": Operand("xmm", bits, f"xmm{n}", n)
        for letter, bits in (("x", 128), ("y", 256), ("z", 512))
        for n in range(32)
    },
    **{f"mm{n}": Operand("mm", 64, value=n) for n in range(8)},
    **{f"st{n}": Operand("st", 80, f"st{n}", n) for n in range(8)},
    **{f"k{n}": Operand("k", 64, f"k{n}", n) for n in range(8)},
    **{name: Operand("segment", 16, name) for name in ("cs", "ds", "es", "fs", "gs", "ss")},
    **{f"{kind}r{n}": Operand("system") for kind in "cd" for n in range(16)},
}
_BY_NUMBER = {getattr(x86, f"X86_REG_{name.upper()}"): each for name, each in REGISTERS.items()}
_OTHER = Operand("other")
_NO_REGISTER = (x86.X86_REG_INVALID, x86.X86_REG_EIZ, x86.X86_REG_RIZ)
_EVEX, _ADDRESS_SIZE = 0x62, 0x67

_COUNT = capstone._cs_detail.arch.offset + x86.CsX86.op_count.offset
_FIRST = capstone._cs_detail.arch.offset + x86.CsX86.operands.offset
_STRIDE, _VALUE, _SIZE = ctypes.sizeof(x86.X86Op), x86.X86Op.value.offset, x86.X86Op.size.offset
_REGISTER, _NUMBER, _MEMORY = map(struct.Struct, ("I", "q", "IIIiq"))
_CURSOR = struct.Struct("QQQ15s")  # where the code is, its size and its address; and the code
# It keeps Python's lock, which is quicker, and lets threads share one disassembler.
_next_instruction = ctypes.PYFUNCTYPE(ctypes.c_bool, *[ctypes.c_void_p] * 5)(
    ("cs_disasm_iter", capstone._cs)
)


class Decoder:
    """For one thread at a time."""

    def __init__(self, dialect: Dialect) -> None:
        self._layout, self._bits = dialect.layout, dialect.layout.bits
        self._segments = {x86.X86_REG_FS: dialect.fs, x86.X86_REG_GS: dialect.gs}
        detail = capstone._cs_detail()
        self._detail = memoryview(detail).cast("B")
        self._found = capstone._cs_insn(detail=ctypes.pointer(detail))
        self._cursor = ctypes.create_string_buffer(_CURSOR.size)
        self._code = ctypes.addressof(self._cursor) + 24
        cursor = (ctypes.addressof(self._cursor) + offset for offset in (0, 8, 16))
        self._handle = disassembler(self._bits, detail=True)
        self._arguments = (self._handle.csh.value, *cursor, ctypes.addressof(self._found))
        self.used_address = False
        """Whether the last instruction's operands depend on where it lies."""

    def decode(self, code: bytes, at: int) -> Instruction | None:
        """The one that `code` begins with, if it is whole."""
        code, self.used_address = decoding.usual_spelling(code, self._bits), False
        _CURSOR.pack_into(self._cursor, 0, self._code, len(code), 0, code)
        if not _next_instruction(*self._arguments):
            return None
        size, prefixes = self._found.size, decoding.prefixes(code, self._bits)
        name = self._found.mnemonic.decode().rpartition(" ")[2]  # after any `rep` or `lock`
        starts = range(_FIRST, _FIRST + _STRIDE * self._detail[_COUNT], _STRIDE)
        operands = [self._operand(start, at + size, prefixes) for start in starts]
        mask = None
        if code[len(prefixes)] == _EVEX and name != "bound":
            fields = code[len(prefixes) + 3]
            masked = operands.pop(1).name if fields & 7 and len(operands) > 1 else ""
            mask = Mask(masked, bool(fields & 0x80), bool(fields & 0x10))
        return Instruction(name, tuple(operands), prefixes, size, mask)

    def _operand(self, at: int, end: int, prefixes: bytes) -> Operand:
        detail = self._detail
        if detail[at] == x86.X86_OP_REG:
            return _BY_NUMBER.get(_REGISTER.unpack_from(detail, at + _VALUE)[0], _OTHER)
        if detail[at] == x86.X86_OP_IMM:
            return Operand("number", value=_NUMBER.unpack_from(detail, at + _VALUE)[0])
        segment, base, index, scale, displacement = _MEMORY.unpack_from(detail, at + _VALUE)
        bits, start = 8 * detail[at + _SIZE], self._segments.get(segment)
        if start == 0 or _ADDRESS_SIZE in prefixes:  # no such segment, or a shorter address
            return Operand("other", bits)
        if base == x86.X86_REG_RIP:
            base, displacement = x86.X86_REG_INVALID, end + displacement
            self.used_address = True
        name = "" if base in _NO_REGISTER else _BY_NUMBER[base].name
        place = EffectiveAddress(name, displacement + (start or 0))
        if index not in _NO_REGISTER:
            indexes, shift = _BY_NUMBER[index], scale.bit_length() - 1
            if indexes.kind == "xmm":
                return indexes._replace(kind="gather", place=place._replace(shift=shift))
            place = place._replace(index=register(indexes.name, self._layout), shift=shift)
        return Operand("memory", bits, place=place, segment=start or 0)
