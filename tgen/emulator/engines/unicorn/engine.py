"""The reference engine: Unicorn, running the guest in user mode under paging."""

import functools
import struct
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import product

import unicorn
from unicorn import Uc, UcError, x86_const

from tgen import limits
from tgen.emulator.abi import from_extended
from tgen.emulator.address_space import AddressSpace, MemoryImage, Pages
from tgen.emulator.engines.decoding import LONGEST
from tgen.emulator.engines.protocol import Access, Registers, Stop, Vector
from tgen.emulator.engines.signals import signals_postponed
from tgen.emulator.engines.unicorn.detours import Detours
from tgen.emulator.engines.unicorn.paging import PageTables
from tgen.emulator.engines.watchdog import Watchdog
from tgen.emulator.memory import CODE, PAGE, THREAD_BLOCK, Region, Rights, rights_at

_REGISTERS = [getattr(x86_const, f"UC_X86_REG_{name.upper()}") for name in Registers._fields]
_FLOAT_REGISTERS = [
    getattr(x86_const, f"UC_X86_REG_{name}")
    for name in (
        "FPCW",
        "FPSW",
        "FPTAG",
        "MXCSR",
        *map("".join, product(("FP", "XMM"), "01234567")),
    )
]
_SYSTEM_PAGE = Region(0x7FFF_F000, PAGE, CODE, "descriptors")
_KERNEL_DATA, _USER_CODE, _USER_DATA, _THREAD = 0x10, 0x1B, 0x23, 0x3B  # as on Windows
_CR0_PAGING, _CR4_PAE_AND_SSE, _EFER, _EFER_NO_EXECUTE = 0x8001_0001, 0x620, 0xC000_0080, 1 << 11
_FIRST_SOFTWARE_VECTOR = 32
# Unicorn passes over these in silence unless they are hooked.
_SKIPPED_INSTRUCTIONS = {
    x86_const.UC_X86_INS_SYSENTER: Vector.SYSTEM_CALL,
    x86_const.UC_X86_INS_SYSCALL: Vector.SYSTEM_CALL,
    x86_const.UC_X86_INS_IN: Vector.PROTECTION,
    x86_const.UC_X86_INS_OUT: Vector.PROTECTION,
}


class UnicornEngine:
    """Runs on the address space's own pages, as its `Cpu`."""

    def __init__(self, space: AddressSpace) -> None:
        self._space = space
        self.read, self.write = space.read, space.write
        self._watches: list[tuple[int, Callable[[Registers], None]]] = []
        self._start()
        space.cpus.append(self)

    def _start(self) -> None:
        self._uc = Uc(unicorn.UC_ARCH_X86, unicorn.UC_MODE_32)
        # The default is 1 GiB for each machine, and Unicorn exits the process if it is refused.
        self._uc.ctl_set_tcg_buffer_size(limits.TRANSLATION_BYTES)
        # Without an `until` address to invalidate, every translation outlives its run.
        self._uc.ctl_exits_enabled(True)
        self._watchdog = Watchdog(self._uc.emu_stop)
        self._tables = PageTables()
        self._detours = Detours(self._space)
        self._stop: Stop | None = None
        self._hooks = [self._uc.hook_add(unicorn.UC_HOOK_INTR, self._on_interrupt)]
        for instruction, vector in _SKIPPED_INSTRUCTIONS.items():
            stop = functools.partial(self._on_skipped_instruction, vector)
            self._hooks.append(self._uc.hook_add(unicorn.UC_HOOK_INSN, stop, aux1=instruction))
        self._enter_user_mode()
        self._enable_paging()
        self._install_fixups()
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
        self._share(self._tables.pages)
        self._tables.map(_SYSTEM_PAGE, for_guest=False)
        self._uc.reg_write(x86_const.UC_X86_REG_CR3, self._tables.root)
        self._uc.reg_write(x86_const.UC_X86_REG_CR4, _CR4_PAE_AND_SSE)
        self._uc.msr_write(_EFER, _EFER_NO_EXECUTE)
        cr0 = self._uc.reg_read(x86_const.UC_X86_REG_CR0)
        self._uc.reg_write(x86_const.UC_X86_REG_CR0, cr0 | _CR0_PAGING)

    def _install_fixups(self) -> None:
        self.attach(self._detours.stubs.code)
        self.attach(self._detours.stubs.data)
        screen = self._detours.on_translation
        self._hooks.append(self._uc.hook_add(unicorn.UC_HOOK_EDGE_GENERATED, screen))

    def _share(self, pages: Pages) -> None:
        region = pages.region
        self._uc.mem_map_ptr(region.start, region.size, region.rights, pages.array.ctypes.data)

    def attach(self, pages: Pages) -> None:
        pages.holds_code = Rights.EXECUTE in pages.region.rights
        self._share(pages)
        self._tables.map(pages.region)

    def detach_all(self) -> None:
        self.close()
        self._start()

    def forget_code(self, start: int, end: int) -> None:
        self._uc.ctl_remove_cache(start, end)

    def mark_changed(self, memory: Iterable[Pages]) -> None:
        for pages in memory:
            if Rights.WRITE in pages.region.rights:
                pages.changed |= self._tables.take_dirty(pages.region)
        self._flush_tlb()

    def restore(self, image: MemoryImage) -> None:
        self._uc.context_restore(self._fresh_cpu)
        self._space.restore(image)
        self.reset_clock()

    def reset_clock(self) -> None:
        self._detours.stubs.reset_clock()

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
            finally:
                self._detours.uncover()
        actual = self._stop or Stop(Vector.TIMEOUT, self._registers())
        stop = self._detours.stubs.as_the_guests(actual)
        if stop.vector == Vector.PAGE_FAULT:
            address = self._uc.reg_read(x86_const.UC_X86_REG_CR2)
            stop = stop._replace(address=address, access=self._access(actual.registers, address))
        if stop.access == "execute" and self._allow_execution(stop.address):
            return self.run(stop.registers, deadline)
        if stop.vector != Vector.BREAKPOINT:
            # Unicorn remembers the exception, and would make the next one a double fault.
            self._uc.context_restore(self._fresh_cpu)
        return stop

    def _allow_execution(self, address: int) -> bool:
        """Where data may run, it is executable only once it does, since that slows every store."""
        pages = self._space.pages_at(address)
        if not self._space.runs_data or pages is None or pages.holds_code:
            return False
        pages.holds_code, region = True, pages.region
        self._uc.mem_protect(region.start, region.size, region.rights | Rights.EXECUTE)
        self._tables.allow_execution(region)
        floats = [(register, self._uc.reg_read(register)) for register in _FLOAT_REGISTERS]
        self._uc.context_restore(self._fresh_cpu)  # forgets the exception
        for register, value in floats:
            self._uc.reg_write(register, value)
        self._flush_tlb()
        return True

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
        if vector == Vector.BREAKPOINT:
            after = uc.reg_read(x86_const.UC_X86_REG_EIP)
            if stub := self._detours.stub_behind(after - 1):
                uc.reg_write(x86_const.UC_X86_REG_EIP, stub)
                return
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
        rights = rights_at(self._space.regions, address)
        if Rights.EXECUTE not in rights and 0 <= address - registers.eip < LONGEST:
            return "execute"
        if rights:
            return "write"
        # Repeat the instruction against unbacked memory, where Unicorn's error names the access.
        with self._tables.leading_nowhere(address):
            self._uc.reg_write_batch(list(zip(_REGISTERS, registers, strict=True)))
            try:
                self._uc.emu_start(registers.eip, 0, count=1)
            except UcError as error:
                return "write" if error.errno == unicorn.UC_ERR_WRITE_UNMAPPED else "read"
            finally:
                self._detours.uncover()
                self._flush_tlb()
        return "read"

    def _flush_tlb(self) -> None:
        self._uc.ctl(unicorn.UC_CTL_TLB_FLUSH, unicorn.UC_CTL_IO_WRITE)

    def watch(self, address: int, callback: Callable[[Registers], None]) -> None:
        self._watches.append((address, callback))
        self._hook(address, callback)
        if Rights.EXECUTE in rights_at(self._space.regions, address):
            self.forget_code(address, address + 1)

    @contextmanager
    def diverting(self, address: int, to: int) -> Iterator[None]:
        """Send the guest elsewhere when it reaches `address`, with no change to its code."""
        active = True

        def divert(_: Registers) -> None:
            if active:
                self._uc.reg_write(x86_const.UC_X86_REG_EIP, to)

        self.watch(address, divert)
        try:
            yield
        finally:
            active = False

    def _hook(self, address: int, callback: Callable[[Registers], None]) -> None:
        def reached(*_: object) -> None:
            callback(self._registers())

        self._detours.watched.add(address)
        self._hooks.append(self._uc.hook_add(unicorn.UC_HOOK_CODE, reached, None, address, address))

    def close(self) -> None:
        """Free the translated code now, rather than at a full collection."""
        if self._hooks:
            self._watchdog.dismiss()
            while self._hooks:
                self._uc.hook_del(self._hooks.pop())
            del self._fresh_cpu
            # Unicorn has no close(), and ctypes keeps even a deleted hook in a cycle with it.
            self._uc._Uc__finalizer()
            del self._watchdog, self._uc, self._tables, self._detours
