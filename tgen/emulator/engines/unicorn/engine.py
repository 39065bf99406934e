"""The reference engine: Unicorn, running the guest in user mode under paging."""

import functools
import re
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import product

import unicorn
from unicorn import Uc, UcError, x86_const

from tgen import limits
from tgen.emulator.cpu.architecture import IP, AnyRegisters, Registers
from tgen.emulator.cpu.values import from_extended
from tgen.emulator.engines.decoding import LONGEST, decode
from tgen.emulator.engines.protocol import Access, Debugger, Stop, Vector
from tgen.emulator.engines.signals import signals_postponed
from tgen.emulator.engines.unicorn.detours import Detours
from tgen.emulator.engines.unicorn.memory import LiveMemory, LiveRegion
from tgen.emulator.engines.unicorn.paging import PageTables
from tgen.emulator.engines.watchdog import Watchdog
from tgen.emulator.memory.pages import Bytes, Pages
from tgen.emulator.memory.regions import CODE, PAGE, Protection, Region, protection_at
from tgen.emulator.snapshot import Snapshot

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
_SKIPPED_NAMES = re.compile(r"(rep\w* )?(sysenter|syscall|(in|out)(s[bwd])?)")
_LONGEST_BLOCK = 512


class UnicornEngine(Debugger):
    def __init__(self) -> None:
        self._snapshot = Snapshot(())
        self._watches: list[tuple[int, Callable[[AnyRegisters], None]]] = []
        self._hooks: list[int] = []
        """Empty while it is closed."""

    def restore(self, snapshot: Snapshot) -> None:
        if self._hooks and _plan(snapshot) == _plan(self._snapshot):
            self._snapshot = snapshot
            self._uc.context_restore(self._fresh_cpu)
            self._mark_dirty()
        else:
            self.close()
            self._snapshot = snapshot
            self._start()
        for start, end in self._memory.restore(snapshot.memory):
            self._uc.ctl_remove_cache(start, end)
        self._detours.stubs.reset_clock()

    def read(self, address: int, size: int) -> Bytes:
        return self._memory.read(address, size)

    def write(self, address: int, data: bytes) -> None:
        for start, end in self._memory.write(address, data):
            self._uc.ctl_remove_cache(start, end)

    def changes(self) -> Iterator[tuple[int, Bytes]]:
        self._mark_dirty()
        return self._memory.changes()

    def _mark_dirty(self) -> None:
        for region, live in self._memory.live.items():
            if Protection.WRITE in region.protection:
                live.dirty |= self._tables.take_dirty(region)
        self._flush_tlb()

    def _start(self) -> None:
        self._memory = LiveMemory(self._snapshot.memory)
        self._uc = Uc(unicorn.UC_ARCH_X86, unicorn.UC_MODE_32)
        # The default is 1 GiB for each machine, and Unicorn exits the process if it is refused.
        self._uc.ctl_set_tcg_buffer_size(limits.TRANSLATION_BYTES)
        # Without an `until` address to invalidate, every translation outlives its run.
        self._uc.ctl_exits_enabled(True)
        self._watchdog = Watchdog(self._uc.emu_stop)
        self._tables = PageTables()
        self._detours = Detours(self._memory)
        self._stop: Stop | None = None
        self._hooks = [self._uc.hook_add(unicorn.UC_HOOK_INTR, self._on_interrupt)]
        for instruction, vector in _SKIPPED_INSTRUCTIONS.items():
            stop = functools.partial(self._on_skipped_instruction, vector)
            self._hooks.append(self._uc.hook_add(unicorn.UC_HOOK_INSN, stop, aux1=instruction))
        self._enter_user_mode()
        self._enable_paging()
        stubs = self._detours.stubs
        parts: list[Pages | LiveRegion] = [stubs.code, stubs.data, *self._memory.live.values()]
        for each in parts:
            self._share(each.region, each.array)
            self._tables.map(each.region)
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
            (_THREAD, self._snapshot.fs, 0xF3),
        ):
            fields = (0xFFFF, base & 0xFFFF, base >> 16 & 0xFF, access, 0xCF, base >> 24)
            struct.pack_into("<HHBBBB", page, selector & ~7, *fields)
        start, code, frame = _SYSTEM_PAGE.start, 0x100, 0x200
        page[code : code + 2] = b"\xcf\xcc"  # iretd; int3
        struct.pack_into("<5I", page, frame, start + code + 1, _USER_CODE, 0x202, 0, _USER_DATA)
        self._uc.mem_map(start, PAGE, _SYSTEM_PAGE.protection)
        self._uc.mem_write(start, bytes(page))
        self._uc.reg_write(x86_const.UC_X86_REG_GDTR, (0, start, 0x3F, 0))
        self._uc.reg_write(x86_const.UC_X86_REG_SS, _KERNEL_DATA)
        self._uc.reg_write(x86_const.UC_X86_REG_ESP, start + frame)
        self._uc.emu_start(start + code, 0)
        self._uc.reg_write(x86_const.UC_X86_REG_DS, _USER_DATA)
        self._uc.reg_write(x86_const.UC_X86_REG_ES, _USER_DATA)
        self._uc.reg_write(x86_const.UC_X86_REG_FS, _THREAD)

    def _enable_paging(self) -> None:
        self._share(self._tables.pages.region, self._tables.pages.array)
        self._tables.map(_SYSTEM_PAGE, for_guest=False)
        self._uc.reg_write(x86_const.UC_X86_REG_CR3, self._tables.root)
        self._uc.reg_write(x86_const.UC_X86_REG_CR4, _CR4_PAE_AND_SSE)
        self._uc.msr_write(_EFER, _EFER_NO_EXECUTE)
        cr0 = self._uc.reg_read(x86_const.UC_X86_REG_CR0)
        self._uc.reg_write(x86_const.UC_X86_REG_CR0, cr0 | _CR0_PAGING)

    def _install_fixups(self) -> None:
        screen = self._detours.on_translation
        self._hooks.append(self._uc.hook_add(unicorn.UC_HOOK_EDGE_GENERATED, screen))

    def _share(self, region: Region, array: Bytes) -> None:
        self._uc.mem_map_ptr(region.start, region.size, region.protection, array.ctypes.data)

    @signals_postponed()
    def run(self, registers: AnyRegisters, deadline: float) -> Stop:
        self._stop = None
        self._uc.reg_write_batch(list(zip(_REGISTERS, registers, strict=True)))
        with self._watchdog.guard(deadline):
            try:
                if time.monotonic() < deadline:
                    self._uc.emu_start(registers[IP], 0)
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
        pages = self._memory.at(address)
        if not self._snapshot.runs_data or pages is None or pages.holds_code:
            return False
        pages.holds_code, region = True, pages.region
        self._uc.mem_protect(region.start, region.size, region.protection | Protection.EXECUTE)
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
        """EIP may still be at the start of the block, which has no jump before this one."""
        start = self._registers().eip
        block = decode(self._detours.read(start, PAGE), start, _LONGEST_BLOCK)
        at = next((at for at, _, name, _ in block if _SKIPPED_NAMES.fullmatch(name)), start)
        self._note_stop(vector, start - at)
        uc.emu_stop()
        return 0

    def _access(self, registers: AnyRegisters, address: int) -> Access:
        """What a page fault was doing, which Unicorn does not report."""
        protection = protection_at(self._memory.regions, address)
        if Protection.EXECUTE not in protection and 0 <= address - registers[IP] < LONGEST:
            return "execute"
        if protection:
            return "write"
        # Repeat the instruction against unbacked memory, where Unicorn's error names the access.
        with self._tables.leading_nowhere(address):
            self._uc.reg_write_batch(list(zip(_REGISTERS, registers, strict=True)))
            try:
                self._uc.emu_start(registers[IP], 0, count=1)
            except UcError as error:
                return "write" if error.errno == unicorn.UC_ERR_WRITE_UNMAPPED else "read"
            finally:
                self._detours.uncover()
                self._flush_tlb()
        return "read"

    def _flush_tlb(self) -> None:
        self._uc.ctl(unicorn.UC_CTL_TLB_FLUSH, unicorn.UC_CTL_IO_WRITE)

    def watch(self, address: int, callback: Callable[[AnyRegisters], None]) -> None:
        self._watches.append((address, callback))
        if self._hooks:
            self._hook(address, callback)
            if Protection.EXECUTE in protection_at(self._memory.regions, address):
                self._uc.ctl_remove_cache(address, address + 1)

    @contextmanager
    def diverting(self, address: int, to: int) -> Iterator[None]:
        """Send the guest elsewhere when it reaches `address`, with no change to its code."""
        active = True

        def divert(_: AnyRegisters) -> None:
            if active:
                self._uc.reg_write(x86_const.UC_X86_REG_EIP, to)

        self.watch(address, divert)
        try:
            yield
        finally:
            active = False

    def _hook(self, address: int, callback: Callable[[AnyRegisters], None]) -> None:
        def reached(*_: object) -> None:
            callback(self._registers())

        self._detours.watched.add(address)
        self._hooks.append(self._uc.hook_add(unicorn.UC_HOOK_CODE, reached, None, address, address))

    def close(self) -> None:
        """Free the translated code now, rather than at a full collection."""
        self._snapshot = Snapshot(())
        if self._hooks:
            self._watchdog.dismiss()
            while self._hooks:
                self._uc.hook_del(self._hooks.pop())
            del self._fresh_cpu
            # Unicorn has no close(), and ctypes keeps even a deleted hook in a cycle with it.
            self._uc._Uc__finalizer()
            self._memory.live.clear()
            del self._watchdog, self._uc, self._tables, self._detours, self._memory


def _plan(snapshot: Snapshot) -> object:
    """What Unicorn is set up for."""
    return [saved.region for saved in snapshot.memory], snapshot.fs, snapshot.runs_data
