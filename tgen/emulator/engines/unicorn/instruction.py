"""The fields of an instruction that has been spelled in the usual way."""

import re
from typing import NamedTuple

from tgen.emulator.engines.decoding import address_size, prefixes, rex

_VEX, _B, _X, _R, _W = 0xC4, 1, 2, 4, 8
_SPARE = {6: r"\b[re]?sil?\b", 7: r"\b[re]?dil?\b", 5: r"\b[re]?bpl?\b"}
"""No instruction with a memory operand uses one of these without naming it."""


class Instruction(NamedTuple):
    address: int
    code: bytes
    mnemonic: str
    operands: str
    bits: int

    @property
    def end(self) -> int:
        return self.address + len(self.code)

    @property
    def prefixes(self) -> bytes:
        return prefixes(self.code, self.bits)

    @property
    def body(self) -> bytes:
        return self.code[len(self.prefixes) :]

    @property
    def modrm_at(self) -> int:
        """Where the byte that follows the opcode is."""
        start = len(self.prefixes)
        if self.code[start] == _VEX:
            return start + 4
        if self.code[start] == 0x0F:
            return start + (3 if self.code[start + 1] in (0x38, 0x3A) else 2)
        return start + 1

    @property
    def modrm(self) -> int:
        return self.code[self.modrm_at] if self.modrm_at < len(self.code) else 0xC0

    @property
    def extension(self) -> int:
        """The four bits of REX, from that prefix or from VEX."""
        if self.bits == 32:
            return 0
        body = self.body
        return ~body[1] >> 5 & 7 | body[2] >> 4 & _W if body[0] == _VEX else rex(self.code) & 15

    @property
    def is_wide(self) -> bool:
        return bool(self.extension & _W)

    @property
    def reg(self) -> int:
        return self.modrm >> 3 & 7 | 8 * bool(self.extension & _R)

    @property
    def rm(self) -> int:
        return self.modrm & 7 | 8 * bool(self.extension & _B)

    @property
    def vex_register(self) -> int:
        return ~self.code[self.modrm_at - 2] >> 3 & (15 if self.bits == 64 else 7)

    @property
    def is_relative(self) -> bool:
        """Whether its memory operand counts from its own end."""
        return "[rip" in self.operands or "[eip" in self.operands

    @property
    def target(self) -> int:
        """The address of such an operand."""
        distance = self.code[self.modrm_at + 1 :][:4]
        return self.end + int.from_bytes(distance, "little", signed=True)

    @property
    def spare(self) -> int:
        """The number of a register that it leaves alone."""
        return next(n for n, name in _SPARE.items() if not re.search(name, self.operands))

    @property
    def without_base(self) -> bytes:
        """Its code, with nothing that would extend the registers of an address."""
        code, start = bytearray(self.code), len(self.prefixes)
        if code[start] == _VEX:
            code[start + 1] |= (_B | _X) << 5
        elif self.extension:
            code[start - 1] &= ~(_B | _X)
        return bytes(code)

    def address_into(self, register: int) -> bytes:
        """A `lea` of its memory operand."""
        rest = self.code[self.modrm_at :]
        extension = bytes([0x48 | self.extension & (_B | _X)]) * (self.bits == 64)
        modrm = rest[0] & 0xC7 | register << 3
        return extension + bytes([0x8D, modrm]) + rest[1 : address_size(rest)]
