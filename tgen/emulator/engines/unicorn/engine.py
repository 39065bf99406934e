"""The reference engine: Unicorn, running the guest in user mode under paging."""

import functools
import re
import struct
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import unicorn
from unicorn import Uc, UcError, x86_const

from tgen import limits
from tgen.emulator.cpu.architecture import CX, IP, AnyRegisters, changed
from tgen.emulator.cpu.values import from_extended
from tgen.emulator.engines.decoding import LONGEST, decode
from tgen.emulator.engines.protocol import Access, Debugger, EngineError, Stop, Vector
from tgen.emulator.engines.signals import signals_postponed
from tgen.emulator.engines.unicorn.detours import INSTRUCTION_POINTER, Detours
from tgen.emulator.engines.unicorn.memory import LiveMemory, LiveRegion
from tgen.emulator.engines.unicorn.paging import ROOT, PageTables
from tgen.emulator.engines.unicorn.user_mode import enable_paging, enter_user_mode
from tgen.emulator.engines.watchdog import Watchdog
from tgen.emulator.memory.pages import Bytes
from tgen.emulator.memory.regions import PAGE, Protection, protection_at
from tgen.emulator.snapshot import Snapshot

_MODES = {32: unicorn.UC_MODE_32, 64: unicorn.UC_MODE_64}
_X87_AND_MXCSR = ("FPCW", "FPSW", "FPTAG", "MXCSR", *(f"FP{number}" for number in range(8)))
_FIRST_SOFTWARE_VECTOR, _LINUX_VECTOR = 32, 0x80
_SYSCALL, _R11 = b"\x0f\x05", 11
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
        self._covered: Callable[[range], None] | None = None
        """Empty while it is closed."""

    def restore(self, snapshot: Snapshot) -> None:
        if self._hooks and not self._covered and _is_alike(snapshot, self._snapshot):
            self._snapshot = snapshot
            self._uc.context_restore(self._fresh_cpu)
            self._mark_dirty()
        else:
            self.close()
            self._snapshot = snapshot
            try:
                self._start()
            except (OSError, UcError) as error:
                self.close()
                raise EngineError(f"Unicorn cannot map the guest's memory: {error}.") from error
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
        self._memory.mark(self._tables.take_dirty())
        self._flush_tlb()

    def _start(self) -> None:
        self._memory = LiveMemory(self._snapshot.memory)
        self._cpu = cpu = self._snapshot.architecture
        self._names, self._ip = _numbers(cpu.registers._fields), INSTRUCTION_POINTER[cpu.bits]
        self._detours = Detours(self._memory, cpu)
        stubs = self._detours.stubs
        parts = [stubs.code, stubs.data, *self._memory.live.values()]
        self._tables = PageTables((each.region for each in parts), cpu.bits)
        self._uc = Uc(unicorn.UC_ARCH_X86, _MODES[cpu.bits])
        # The default is 1 GiB for each machine, and Unicorn exits the process if it is refused.
        self._uc.ctl_set_tcg_buffer_size(limits.TRANSLATION_BYTES)
        # Without an `until` address to invalidate, every translation outlives its run.
        self._uc.ctl_exits_enabled(True)
        self._watchdog = Watchdog(self._uc.emu_stop)
        self._stop: Stop | None = None
        self._fresh_cpu = self._uc.context_save()
        self._hooks = [self._uc.hook_add(unicorn.UC_HOOK_INTR, self._on_interrupt)]
        for instruction, vector in _SKIPPED_INSTRUCTIONS.items():
            stop = functools.partial(self._on_skipped_instruction, vector)
            self._hooks.append(self._uc.hook_add(unicorn.UC_HOOK_INSN, stop, aux1=instruction))
        self._map(parts)
        with signals_postponed():
            enter_user_mode(self._uc, self._snapshot, stubs.code)
        self._install_fixups()
        self._fresh_cpu = self._uc.context_save()
        for address, callback in self._watches:
            self._hook(address, callback)
        if covered := self._covered:
            self._hooks.append(
                self._uc.hook_add(
                    unicorn.UC_HOOK_EDGE_GENERATED,
                    lambda _, block, *__: covered(range(block.pc, block.pc + block.size)),
                )
            )

    def _map(self, parts: list[LiveRegion]) -> None:
        """Physical memory is the tables and then each block. Only the tables protect a page."""
        places: dict[int, int] = {}
        end = ROOT
        for block in (self._tables.array, *(each.block for each in parts)):
            if id(block) not in places:
                self._uc.mem_map_ptr(end, len(block), unicorn.UC_PROT_ALL, block.ctypes.data)
                places[id(block)], end = end, end + len(block)
        for each in parts:
            self._tables.map(each.region, places[id(each.block)] + each.offset)
        enable_paging(self._uc, self._cpu.bits)

    def _install_fixups(self) -> None:
        screen = self._detours.on_translation
        self._hooks.append(self._uc.hook_add(unicorn.UC_HOOK_EDGE_GENERATED, screen))

    @signals_postponed()
    def run(self, registers: AnyRegisters, deadline: float) -> Stop:
        self._stop = None
        self._uc.reg_write_batch(list(zip(self._names, registers, strict=True)))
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
        if stop.vector not in (Vector.BREAKPOINT, Vector.SYSTEM_CALL):
            # Unicorn remembers the exception, and would make the next one a double fault.
            self._uc.context_restore(self._fresh_cpu)
        return stop

    def _allow_execution(self, address: int) -> bool:
        """Where data may run, it is executable only once it does, since that slows every store."""
        pages = self._memory.at(address)
        if not self._snapshot.runs_data or pages is None or pages.holds_code:
            return False
        pages.holds_code, region = True, pages.region
        self._tables.allow_execution(region)
        kept = _numbers((*_X87_AND_MXCSR, *self._cpu.xmm))
        floats = [(register, self._uc.reg_read(register)) for register in kept]
        self._uc.context_restore(self._fresh_cpu)  # forgets the exception
        for register, value in floats:
            self._uc.reg_write(register, value)
        self._flush_tlb()
        return True

    def _note_stop(self, vector: int, overshoot: int = 0) -> None:
        """`overshoot` is how far the instruction pointer has already moved past it."""
        registers = self._registers()
        self._stop = self._stop or Stop(vector, changed(registers, {IP: registers[IP] - overshoot}))

    def _registers(self) -> AnyRegisters:
        return self._cpu.registers(*self._uc.reg_read_batch(self._names))

    def float_registers(self) -> tuple[list[bytes], list[float]]:
        read = self._uc.reg_read
        xmm = [read(each).to_bytes(16, "little") for each in _numbers(self._cpu.xmm)]
        top = read(x86_const.UC_X86_REG_FPSW) >> 11
        x87 = [read(x86_const.UC_X86_REG_FP0 + (top + i) % 8) for i in range(8)]
        return xmm, [from_extended(struct.pack("<QH", *value)) for value in x87]

    def _on_interrupt(self, uc: Uc, vector: int, _: object) -> None:
        if vector == Vector.BREAKPOINT:
            after = uc.reg_read(self._ip)
            if stub := self._detours.stub_behind(after - 1):
                uc.reg_write(self._ip, stub)
                return
        if vector == _LINUX_VECTOR:
            self._note_stop(Vector.SYSTEM_CALL, 2)
        elif vector >= _FIRST_SOFTWARE_VECTOR:
            self._note_stop(Vector.PROTECTION, 2)  # what `int n` raises on a real CPU
        else:
            self._note_stop(vector, 1 if vector == Vector.BREAKPOINT else 0)
        uc.emu_stop()

    def _on_skipped_instruction(self, vector: Vector, uc: Uc, *_: object) -> int:
        """The instruction pointer may be at the start of the block, which has no jump till here."""
        registers = self._registers()
        start = at = registers[IP]
        if self._detours.read(start, 2) != _SYSCALL:
            block = decode(self._detours.read(start, PAGE), start, _LONGEST_BLOCK, self._cpu.bits)
            at = next((at for at, _, name, _ in block if _SKIPPED_NAMES.fullmatch(name)), start)
        values = {IP: at}
        if self._cpu.bits == 64 and self._detours.read(at, 2) == _SYSCALL:
            values |= {CX: at + 2, _R11: registers.eflags}  # as the instruction itself does
        self._stop = self._stop or Stop(vector, changed(registers, values))
        uc.emu_stop()
        return 0

    def _access(self, registers: AnyRegisters, address: int) -> Access:
        """What a page fault was doing, which Unicorn does not report."""
        own = self._detours.stubs.code.region, self._detours.stubs.data.region
        protection = protection_at(self._memory.regions, address) | protection_at(own, address)
        if Protection.EXECUTE not in protection and 0 <= address - registers[IP] < LONGEST:
            return "execute"
        if protection:
            return "write"
        # Repeat the instruction against unbacked memory, where Unicorn's error names the access.
        with self._tables.leading_nowhere(address):
            self._uc.reg_write_batch(list(zip(self._names, registers, strict=True)))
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

    def watch_coverage(self, callback: Callable[[range], None]) -> None:
        self._covered = callback

    @contextmanager
    def diverting(self, address: int, to: int) -> Iterator[None]:
        """Send the guest elsewhere when it reaches `address`, with no change to its code."""
        active = True

        def divert(_: AnyRegisters) -> None:
            if active:
                self._uc.reg_write(self._ip, to)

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


def _numbers(registers: Iterable[str]) -> list[int]:
    return [getattr(x86_const, f"UC_X86_REG_{name.upper()}") for name in registers]


def _is_alike(one: Snapshot, other: Snapshot) -> bool:
    """In all that Unicorn is set up for."""

    def cpu(of: Snapshot) -> object:
        return of.architecture, of.fs, of.gs, of.runs_data

    def plan(of: Snapshot) -> object:
        return [(saved.region, saved.file and saved.file[:2]) for saved in of.memory]

    return cpu(one) == cpu(other) and (one.memory is other.memory or plan(one) == plan(other))
