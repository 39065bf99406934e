"""The reference engine: Unicorn, running the guest in user mode under paging."""

import functools
import struct
import time
from collections.abc import Callable

import numpy as np
import unicorn
from numpy.typing import NDArray
from unicorn import Uc, UcError, x86_const

from tgen import limits
from tgen.emulator.abi import from_extended
from tgen.emulator.engine import Access, EngineName, MemoryImage, Registers, Stop, Vector
from tgen.emulator.memory import CODE, PAGE, THREAD_BLOCK, Region, Rights, find_region, pieces
from tgen.emulator.pages import Pages, runs
from tgen.emulator.paging import PageTables
from tgen.emulator.signals import signals_postponed
from tgen.emulator.watchdog import Watchdog

_REGISTERS = [getattr(x86_const, f"UC_X86_REG_{name.upper()}") for name in Registers._fields]
_SYSTEM_PAGE = Region(0x7FFF_F000, PAGE, CODE, "descriptors")
_KERNEL_DATA, _USER_CODE, _USER_DATA, _THREAD = 0x10, 0x1B, 0x23, 0x3B  # as on Windows
_CR0_PAGING, _CR4_PAE_AND_SSE, _EFER, _EFER_NO_EXECUTE = 0x8001_0001, 0x620, 0xC000_0080, 1 << 11
_FIRST_SOFTWARE_VECTOR = 32
_LONGEST_INSTRUCTION = 15
# Unicorn passes over these in silence unless they are hooked.
_SKIPPED_INSTRUCTIONS = {
    x86_const.UC_X86_INS_SYSENTER: Vector.SYSTEM_CALL,
    x86_const.UC_X86_INS_SYSCALL: Vector.SYSTEM_CALL,
    x86_const.UC_X86_INS_IN: Vector.PROTECTION,
    x86_const.UC_X86_INS_OUT: Vector.PROTECTION,
}


class UnicornEngine:
    name: EngineName = "unicorn"

    def __init__(self) -> None:
        self._watches: list[tuple[int, Callable[[Registers], None]]] = []
        self._start()

    def _start(self) -> None:
        self._uc = Uc(unicorn.UC_ARCH_X86, unicorn.UC_MODE_32)
        # The default is 1 GiB for each machine, and Unicorn exits the process if it is refused.
        self._uc.ctl_set_tcg_buffer_size(limits.TRANSLATION_BYTES)
        # Without an `until` address to invalidate, every translation outlives its run.
        self._uc.ctl_exits_enabled(True)
        self._watchdog = Watchdog(self._uc.emu_stop)
        self._tables = PageTables()
        self._memory: dict[Region, Pages] = {}
        self._changed: dict[Region, NDArray[np.bool_]] = {}
        self._restored: MemoryImage | None = None
        self._stop: Stop | None = None
        self._hooks = [self._uc.hook_add(unicorn.UC_HOOK_INTR, self._on_interrupt)]
        for instruction, vector in _SKIPPED_INSTRUCTIONS.items():
            stop = functools.partial(self._on_skipped_instruction, vector)
            self._hooks.append(self._uc.hook_add(unicorn.UC_HOOK_INSN, stop, aux1=instruction))
        self._enter_user_mode()
        self._enable_paging()
        self._fresh_cpu = self._uc.context_save()
        for address, callback in self._watches:
            self._hook(address, callback)

    @signals_postponed()
    def _enter_user_mode(self) -> None:
        """Ring 3 makes privileged instructions fault; FS needs a descriptor in 32-bit mode."""
        page = bytearray(PAGE)
        for selector, base, access in (
            (_KERNEL_DATA, 0, 0x93),
            (_USER_CODE, 0, 0xFB),
            (_USER_DATA, 0, 0xF3),
            (_THREAD, THREAD_BLOCK, 0xF3),
        ):
            fields = (0xFFFF, base & 0xFFFF, base >> 16 & 0xFF, access, 0xCF, base >> 24)
            struct.pack_into("<HHBBBB", page, selector & ~7, *fields)
        start, code, frame = _SYSTEM_PAGE.start, 0x100, 0x200
        page[code : code + 2] = b"\xcf\xcc"  # iretd; int3
        struct.pack_into("<5I", page, frame, start + code + 1, _USER_CODE, 0x202, 0, _USER_DATA)
        self._uc.mem_map(start, PAGE, _SYSTEM_PAGE.rights)
        self._uc.mem_write(start, bytes(page))
        self._uc.reg_write(x86_const.UC_X86_REG_GDTR, (0, start, 0x3F, 0))
        self._uc.reg_write(x86_const.UC_X86_REG_SS, _KERNEL_DATA)
        self._uc.reg_write(x86_const.UC_X86_REG_ESP, start + frame)
        self._uc.emu_start(start + code, 0)
        self._uc.reg_write(x86_const.UC_X86_REG_DS, _USER_DATA)
        self._uc.reg_write(x86_const.UC_X86_REG_ES, _USER_DATA)
        self._uc.reg_write(x86_const.UC_X86_REG_FS, _THREAD)

    def _enable_paging(self) -> None:
        self._attach(self._tables.pages)
        self._tables.map(_SYSTEM_PAGE, for_guest=False)
        self._uc.reg_write(x86_const.UC_X86_REG_CR3, self._tables.root)
        self._uc.reg_write(x86_const.UC_X86_REG_CR4, _CR4_PAE_AND_SSE)
        self._uc.msr_write(_EFER, _EFER_NO_EXECUTE)
        cr0 = self._uc.reg_read(x86_const.UC_X86_REG_CR0)
        self._uc.reg_write(x86_const.UC_X86_REG_CR0, cr0 | _CR0_PAGING)

    def _attach(self, pages: Pages) -> None:
        region = pages.region
        self._uc.mem_map_ptr(region.start, region.size, region.rights, pages.array.ctypes.data)

    @property
    def regions(self) -> tuple[Region, ...]:
        return tuple(self._memory)

    def map(self, region: Region) -> None:
        pages = Pages(region)
        self._attach(pages)
        self._tables.map(region)
        self._memory = dict(sorted({**self._memory, region: pages}.items()))
        self._changed[region] = np.zeros_like(pages.used)

    def read(self, address: int, size: int) -> NDArray[np.uint8]:
        parts = [
            self._memory[region].array[offset : offset + length]
            for region, offset, length in pieces(self._memory, address, size)
        ]
        return np.concatenate(parts) if parts else np.empty(0, np.uint8)

    def write(self, address: int, data: bytes) -> None:
        for region, offset, length in pieces(self._memory, address, len(data)):
            done = region.start + offset - address
            self._memory[region].view[offset : offset + length] = data[done : done + length]
            self._changed[region][offset // PAGE : (offset + length - 1) // PAGE + 1] = True
            self._drop_translations(region, offset, offset + length)

    def _drop_translations(self, region: Region, start: int, end: int) -> None:
        if Rights.EXECUTE in region.rights:
            self._uc.ctl_remove_cache(region.start + start, region.start + end)

    @signals_postponed()
    def run(self, registers: Registers, deadline: float) -> Stop:
        self._stop = None
        self._uc.reg_write_batch(list(zip(_REGISTERS, registers, strict=True)))
        with self._watchdog.guard(deadline):
            try:
                if time.monotonic() < deadline:
                    self._uc.emu_start(registers.eip, 0)
            except UcError as error:
                invalid = error.errno == unicorn.UC_ERR_INSN_INVALID
                self._note_stop(Vector.INVALID_OPCODE if invalid else Vector.PROTECTION)
        stop = self._stop or Stop(Vector.TIMEOUT, self._registers())
        if stop.vector == Vector.PAGE_FAULT:
            address = self._uc.reg_read(x86_const.UC_X86_REG_CR2)
            stop = Stop(stop.vector, stop.registers, address, self._access(stop.registers, address))
        if stop.vector != Vector.BREAKPOINT:
            # Unicorn remembers the exception, and would make the next one a double fault.
            self._uc.context_restore(self._fresh_cpu)
        return stop

    def _note_stop(self, vector: int, overshoot: int = 0) -> None:
        """`overshoot` is how far EIP has already moved past the instruction."""
        registers = self._registers()
        self._stop = self._stop or Stop(vector, registers._replace(eip=registers.eip - overshoot))

    def _registers(self) -> Registers:
        return Registers(*self._uc.reg_read_batch(_REGISTERS))

    def float_registers(self) -> tuple[list[bytes], list[float]]:
        read = self._uc.reg_read
        xmm = [read(x86_const.UC_X86_REG_XMM0 + i).to_bytes(16, "little") for i in range(8)]
        top = read(x86_const.UC_X86_REG_FPSW) >> 11
        x87 = [read(x86_const.UC_X86_REG_FP0 + (top + i) % 8) for i in range(8)]
        return xmm, [from_extended(struct.pack("<QH", *value)) for value in x87]

    def _on_interrupt(self, uc: Uc, vector: int, _: object) -> None:
        if vector >= _FIRST_SOFTWARE_VECTOR:
            self._note_stop(Vector.PROTECTION, 2)  # what `int n` raises on a real CPU
        else:
            self._note_stop(vector, 1 if vector == Vector.BREAKPOINT else 0)
        uc.emu_stop()

    def _on_skipped_instruction(self, vector: Vector, uc: Uc, *_: object) -> int:
        self._note_stop(vector)
        uc.emu_stop()
        return 0

    def _access(self, registers: Registers, address: int) -> Access:
        """What a page fault was doing, which Unicorn does not report."""
        region = find_region(self._memory, address)
        executable = region is not None and Rights.EXECUTE in region.rights
        if not executable and 0 <= address - registers.eip < _LONGEST_INSTRUCTION:
            return "execute"
        if region:
            return "write"
        # Repeat the instruction against unbacked memory, where Unicorn's error names the access.
        with self._tables.leading_nowhere(address):
            self._uc.reg_write_batch(list(zip(_REGISTERS, registers, strict=True)))
            try:
                self._uc.emu_start(registers.eip, 0, count=1)
            except UcError as error:
                return "write" if error.errno == unicorn.UC_ERR_WRITE_UNMAPPED else "read"
            finally:
                self._flush_tlb()
        return "read"

    def _flush_tlb(self) -> None:
        self._uc.ctl(unicorn.UC_CTL_TLB_FLUSH, unicorn.UC_CTL_IO_WRITE)

    def _take_changes(self) -> dict[Region, NDArray[np.bool_]]:
        """The pages written since the last restore or capture."""
        changes = self._changed
        self._changed = {region: np.zeros_like(pages) for region, pages in changes.items()}
        for region, changed in changes.items():
            if Rights.WRITE in region.rights:
                changed |= self._tables.take_dirty(region)
        self._flush_tlb()
        return changes

    def capture(self) -> MemoryImage:
        changes = self._take_changes()
        image = tuple(Pages(region) for region in self._memory)
        for copy, live in zip(image, self._memory.values(), strict=True):
            live.used |= changes[live.region]
            copy.copy_from(live, live.used)
        self._restored = image
        return image

    def restore(self, image: MemoryImage) -> None:
        if self.regions != tuple(saved.region for saved in image):
            self.close()
            self._start()
            for saved in image:
                self.map(saved.region)
        self._uc.context_restore(self._fresh_cpu)
        changes = self._take_changes()
        for saved in image:
            live, stale = self._memory[saved.region], changes[saved.region]
            if image is not self._restored:
                stale |= live.used | saved.used
            if stale.any():
                live.copy_from(saved, stale)
                if Rights.EXECUTE in saved.region.rights:
                    for start, end in runs(stale):
                        self._drop_translations(saved.region, start, end)
        self._restored = image

    def watch(self, address: int, callback: Callable[[Registers], None]) -> None:
        self._watches.append((address, callback))
        self._hook(address, callback)

    def _hook(self, address: int, callback: Callable[[Registers], None]) -> None:
        def reached(*_: object) -> None:
            callback(self._registers())

        self._hooks.append(self._uc.hook_add(unicorn.UC_HOOK_CODE, reached, None, address, address))
        if region := find_region(self._memory, address):
            self._drop_translations(region, address - region.start, address - region.start + 1)

    def close(self) -> None:
        """Free the memory and the translated code now, rather than at a full collection."""
        if self._hooks:
            self._watchdog.dismiss()
            while self._hooks:
                self._uc.hook_del(self._hooks.pop())
            del self._fresh_cpu
            # Unicorn has no close(), and ctypes keeps even a deleted hook in a cycle with it.
            self._uc._Uc__finalizer()
            del self._watchdog, self._uc, self._tables
            self._memory, self._restored = {}, None
