"""What differs between x86 and x86-64. A new architecture is a value like those below."""

import struct
from dataclasses import dataclass, field
from typing import Literal, NamedTuple


class Registers(NamedTuple):
    """In the order of x86's own numbers."""

    eax: int = 0
    ecx: int = 0
    edx: int = 0
    ebx: int = 0
    esp: int = 0
    ebp: int = 0
    esi: int = 0
    edi: int = 0
    eip: int = 0
    eflags: int = 0x202


class Registers64(NamedTuple):
    rax: int = 0
    rcx: int = 0
    rdx: int = 0
    rbx: int = 0
    rsp: int = 0
    rbp: int = 0
    rsi: int = 0
    rdi: int = 0
    r8: int = 0
    r9: int = 0
    r10: int = 0
    r11: int = 0
    r12: int = 0
    r13: int = 0
    r14: int = 0
    r15: int = 0
    rip: int = 0
    eflags: int = 0x202


AnyRegisters = Registers | Registers64
AX, CX, DX, SP, IP = 0, 1, 2, 4, -2
"""Indexes that mean the same in either."""


def changed(registers: AnyRegisters, values: dict[int, int]) -> AnyRegisters:
    """A copy with other values at these indexes."""
    words = list(registers)
    for index, value in values.items():
        words[index] = value
    return type(registers)(*words)


@dataclass(frozen=True)
class Architecture:
    name: str
    bits: Literal[32, 64]
    registers: type[AnyRegisters] = field(repr=False)

    @property
    def pointer_size(self) -> int:
        return self.bits // 8

    @property
    def pointer_type(self) -> str:
        return f"u{self.bits}"

    @property
    def general(self) -> tuple[str, ...]:
        return self.registers._fields[:IP]

    @property
    def xmm(self) -> tuple[str, ...]:
        return tuple(f"xmm{number}" for number in range(len(self.general)))

    def wrap(self, value: int) -> int:
        """The bits that a register keeps."""
        return value % (1 << self.bits)

    def pack_pointer(self, value: int) -> bytes:
        return self.wrap(value).to_bytes(self.pointer_size, "little")

    def jump(self, origin: int, target: int) -> bytes:
        """Five bytes, or 14 if the target is more than 2 GiB away."""
        distance = target - origin - 5
        if self.bits == 32 or -(1 << 31) <= distance < 1 << 31:
            return b"\xe9" + struct.pack("<I", distance % (1 << 32))
        return b"\xff\x25" + struct.pack("<IQ", 0, target)

    def on_memory(self, opcode: bytes, origin: int, address: int) -> bytes:
        """An instruction whose ModRM byte asks for a bare address, which x86-64 takes from RIP."""
        base = origin + len(opcode) + 4 if self.bits == 64 else 0
        return opcode + struct.pack("<I", (address - base) % (1 << 32))


X86 = Architecture("x86", 32, Registers)
X86_64 = Architecture("x86-64", 64, Registers64)
