"""Unicorn runs the few instructions that are too rare to translate, and need only the registers."""

import unicorn
from unicorn import x86_const

from tgen.emulator.cpu.architecture import Registers
from tgen.emulator.memory.regions import PAGE
from tgen.limits import MIB

_REGISTERS = [getattr(x86_const, f"UC_X86_REG_{name.upper()}") for name in Registers._fields]
_SSE_WITHOUT_XSAVE = 0x600


class Fallback:
    def __init__(self) -> None:
        self._cpu = unicorn.Uc(unicorn.UC_ARCH_X86, unicorn.UC_MODE_32)
        self._cpu.ctl_set_tcg_buffer_size(MIB)
        self._cpu.mem_map(0, PAGE)
        self._cpu.reg_write(x86_const.UC_X86_REG_CR4, _SSE_WITHOUT_XSAVE)  # `cpuid` tells of it

    def run(self, instruction: bytes, registers: Registers) -> Registers:
        self._cpu.mem_write(0, instruction)
        self._cpu.ctl_remove_cache(0, PAGE)
        self._cpu.reg_write_batch(list(zip(_REGISTERS, registers._replace(eip=0), strict=True)))
        self._cpu.emu_start(0, len(instruction))
        return Registers(*self._cpu.reg_read_batch(_REGISTERS))
