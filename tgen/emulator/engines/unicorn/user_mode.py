"""Taking a new Unicorn into paging and ring 3, where privileged instructions fault."""

import struct

from unicorn import Uc, x86_const

from tgen.emulator.engines.unicorn.memory import LiveRegion
from tgen.emulator.engines.unicorn.paging import ROOT
from tgen.emulator.snapshot import Snapshot

_KERNEL_DATA, _USER_CODE, _USER_DATA, _FS, _GS = 0x10, 0x1B, 0x23, 0x3B, 0x43  # as on Windows
_FLAT_32, _FLAT_64 = 0xCF, 0xAF
_CR0_PAGING, _CR4_PAE_AND_SSE = 0x8001_0001, 0x620
_EFER, _NO_EXECUTE, _LONG_MODE = 0xC000_0080, 1 << 11, 0x500
_CODE, _FRAME = 0x100, 0x200


def enable_paging(uc: Uc, bits: int) -> None:
    uc.reg_write(x86_const.UC_X86_REG_CR3, ROOT)
    uc.reg_write(x86_const.UC_X86_REG_CR4, _CR4_PAE_AND_SSE)
    uc.msr_write(_EFER, _NO_EXECUTE | _LONG_MODE * (bits == 64))
    uc.reg_write(x86_const.UC_X86_REG_CR0, uc.reg_read(x86_const.UC_X86_REG_CR0) | _CR0_PAGING)


def enter_user_mode(uc: Uc, snapshot: Snapshot, own: LiveRegion) -> None:
    """The first page of `own` gets the descriptors. The run ends at an int3."""
    page, start, cpu = own.array.data, own.region.start, snapshot.architecture
    is_long = cpu.bits == 64
    for selector, base, access, kind in (
        (_KERNEL_DATA, 0, 0x93, _FLAT_32),
        (_USER_CODE, 0, 0xFB, _FLAT_64 if is_long else _FLAT_32),
        (_USER_DATA, 0, 0xF3, _FLAT_32),
        (_FS, snapshot.fs, 0xF3, _FLAT_32),
        (_GS, snapshot.gs, 0xF3, _FLAT_32),
    ):
        fields = (0xFFFF, base & 0xFFFF, base >> 16 & 0xFF, access, kind, base >> 24 & 0xFF)
        struct.pack_into("<HHBBBB", page, selector & ~7, *fields)
    code = b"\x48" * is_long + b"\xcf\xcc"  # iret; int3
    frame = (start + _CODE + len(code) - 1, _USER_CODE, 0x202, 0, _USER_DATA)
    page[_CODE : _CODE + len(code)] = code
    struct.pack_into("<5Q" if is_long else "<5I", page, _FRAME, *frame)
    uc.reg_write(x86_const.UC_X86_REG_GDTR, (0, start, _GS | 7, 0))
    if is_long:
        uc.reg_write(x86_const.UC_X86_REG_RSP, start + _FRAME)
        uc.emu_start(start + _CODE, 0)
        uc.reg_write(x86_const.UC_X86_REG_FS_BASE, snapshot.fs)
        uc.reg_write(x86_const.UC_X86_REG_GS_BASE, snapshot.gs)
        return
    uc.reg_write(x86_const.UC_X86_REG_SS, _KERNEL_DATA)
    uc.reg_write(x86_const.UC_X86_REG_ESP, start + _FRAME)
    uc.emu_start(start + _CODE, 0)
    uc.reg_write(x86_const.UC_X86_REG_DS, _USER_DATA)
    uc.reg_write(x86_const.UC_X86_REG_ES, _USER_DATA)
    uc.reg_write(x86_const.UC_X86_REG_FS, _FS)
    if snapshot.gs:
        uc.reg_write(x86_const.UC_X86_REG_GS, _GS)
