"""Unicorn runs the few instructions that are too rare to translate, and need only the registers."""

import unicorn
from unicorn import x86_const

from tgen.emulator.cpu.architecture import IP, AnyRegisters, Architecture, changed
from tgen.emulator.memory.regions import PAGE
from tgen.limits import MIB

_MODES = {32: unicorn.UC_MODE_32, 64: unicorn.UC_MODE_64}
_SSE_WITHOUT_XSAVE = 0x600


class Fallback:
    def __init__(self, architecture: Architecture) -> None:
        names = architecture.registers._fields
        self._numbers = [getattr(x86_const, f"UC_X86_REG_{name.upper()}") for name in names]
        self._cpu = unicorn.Uc(unicorn.UC_ARCH_X86, _MODES[architecture.bits])
        self._cpu.ctl_set_tcg_buffer_size(MIB)
        self._cpu.mem_map(0, PAGE)
        self._cpu.reg_write(x86_const.UC_X86_REG_CR4, _SSE_WITHOUT_XSAVE)  # `cpuid` tells of it

    def run(self, instruction: bytes, registers: AnyRegisters) -> AnyRegisters:
        self._cpu.mem_write(0, instruction)
        self._cpu.ctl_remove_cache(0, PAGE)
        values = changed(registers, {IP: 0})
        self._cpu.reg_write_batch(list(zip(self._numbers, values, strict=True)))
        self._cpu.emu_start(0, len(instruction))
        return type(registers)(*self._cpu.reg_read_batch(self._numbers))
