"""A dump of a Windows process.

Windows and Wine enter their kernels differently, but both through ntdll's `Nt` exports. So those
are what tgen replaces: a few with shims, and the rest with a trap that names them.
"""

import struct
from collections.abc import Callable
from typing import NoReturn

from tgen.emulator.cpu.architecture import IP, AnyRegisters
from tgen.emulator.cpu.conventions import WINDOWS_32, WINDOWS_64
from tgen.emulator.dumped.process import DumpProcess
from tgen.emulator.dumped.services import NOW, Services, lock_held, unserved
from tgen.emulator.engines.protocol import Stop
from tgen.emulator.faults import diagnose
from tgen.emulator.memory.regions import CODE, DATA, PAGE, Protection, find_region, round_up
from tgen.emulator.shims import U32, Pointer, shim, shims_in
from tgen.emulator.view import MachineControl
from tgen.emulator.windows.addresses import ALLOCATION_STEP

_ENTRY_LIBRARIES = ("ntdll.dll", "win32u.dll")
_STUB_STARTS = {32: b"\xb8", 64: b"\x4c\x8b\xd1\xb8"}  # they begin by loading the call's number
_STACK_TO_FREE = {32: 0xE0C, 64: 0x1478}
_COMMIT, _RESERVE, _DECOMMIT, _RELEASE, _FREE = 0x1000, 0x2000, 0x4000, 0x8000, 0x1_0000
_PRIVATE, _IMAGE = 0x2_0000, 0x100_0000
_PROTECTIONS = {Protection.READ: 0x02, DATA: 0x04, CODE: 0x20, DATA | CODE: 0x40}
_CONFLICTING_ADDRESSES = 0xC000_0018
_INTERRUPT_INFORMATION = 23  # from which Wine takes random bytes
_TIME_ZONES = (44, 102)  # which Wine's time() asks for, and does without
_NOT_IMPLEMENTED = 0xC000_0002
_TICKS = 10_000_000
_SYSTEM_TIME = (11_644_473_600 + NOW) * _TICKS


class WindowsDump(DumpProcess):
    abis = {32: WINDOWS_32, 64: WINDOWS_64}  # noqa: RUF012

    def begin(self) -> None:
        cpu, block = self.abi.architecture, self.thread.thread_block
        self.fs, self.gs = (block, 0) if cpu.bits == 32 else (0, block)
        no_handlers = -1 if cpu.bits == 32 else 0
        words = no_handlers, self.stack.end, self.stack.start
        self.space.write(block, b"".join(map(cpu.pack_pointer, words)))
        self.space.write(block + _STACK_TO_FREE[cpu.bits], cpu.pack_pointer(self.stack.start))
        served = {name: each for each in shims_in(NtCalls(self.services)) for name in each.names}
        self._traps: dict[int, str] = {}
        stub = _STUB_STARTS[cpu.bits]
        for module in (each for each in self.modules if each.name.lower() in _ENTRY_LIBRARIES):
            for name, address in module.exports.items():
                if name in served:
                    self.space.write(address, cpu.jump(address, self.gate.add_shim(served[name])))
                elif str(name).startswith("Nt") and self.machine.read(address, len(stub)) == stub:
                    self.space.write(address, b"\xcc")
                    self._traps[address] = str(name)

    def is_in_use(self, address: int) -> bool:
        """Not in a program's file that is mapped as data, as the writer of a dump maps it."""
        region = find_region(self.space.regions, address)
        is_file = region is not None and self.machine.read(region.start, 3) == b"MZ\x90"
        return not is_file and super().is_in_use(address)

    def resume(self, stop: Stop, note: Callable[[str], None]) -> AnyRegisters:
        name = self._traps.get(stop.registers[IP])
        raise unserved(name) if name else diagnose(self.machine, stop)


class NtCalls:
    """Each gives an NTSTATUS. Pages keep the access that they have, unless they need more."""

    def __init__(self, services: Services) -> None:
        self._services = services

    @shim("NtAllocateVirtualMemory", convention="stdcall")
    def allocate(
        self,
        machine: MachineControl,
        process: Pointer,
        base_at: Pointer,
        zero_bits: Pointer,
        size_at: Pointer,
        kind: U32,
        protection: U32,
    ) -> U32:
        start, end = _pages(machine, base_at, size_at)
        if not start:
            start = self._services.reserve(end, ALLOCATION_STEP)
            end += start
        elif kind & _RESERVE:
            if not self._services.is_free(start := start - start % ALLOCATION_STEP, end):
                return _CONFLICTING_ADDRESSES
            self._services.take(start, end)
        if kind & _COMMIT:
            self._grant(machine, start, end, protection)
        return _answer(machine, base_at, size_at, start, end)

    @shim("NtAllocateVirtualMemoryEx", convention="stdcall")
    def allocate_ex(
        self,
        machine: MachineControl,
        process: Pointer,
        base_at: Pointer,
        size_at: Pointer,
        kind: U32,
        protection: U32,
        wishes: Pointer,
        count: U32,
    ) -> U32:
        for index in range(min(count, 16)):
            sort, needs_at = struct.unpack("<B7xQ", machine.read(wishes + 16 * index, 16))
            word = machine.abi.architecture.pointer_size
            if sort == 1 and not machine.read_pointer(base_at):  # it may ask for an alignment
                step = max(machine.read_pointer(needs_at + 2 * word), ALLOCATION_STEP)
                start = self._services.reserve(size := machine.read_pointer(size_at), step)
                _answer(machine, base_at, size_at, start, round_up(start + size))
                kind &= ~_RESERVE
        return self.allocate(machine, process, base_at, 0, size_at, kind, protection)

    @shim("NtFreeVirtualMemory", convention="stdcall")
    def free(
        self,
        machine: MachineControl,
        process: Pointer,
        base_at: Pointer,
        size_at: Pointer,
        kind: U32,
    ) -> U32:
        start, end = _pages(machine, base_at, size_at)
        if start == end:
            region = find_region(machine.regions, start)
            _, end = self._services.pages.allocation(start) or (0, region.end if region else end)
        if kind & _RELEASE:
            self._services.release(start, end)
        elif kind & _DECOMMIT and self._services.allows(start, end, DATA):
            self._services.discard(start, end)
        return _answer(machine, base_at, size_at, start, end)

    @shim("NtProtectVirtualMemory", convention="stdcall")
    def protect(
        self,
        machine: MachineControl,
        process: Pointer,
        base_at: Pointer,
        size_at: Pointer,
        protection: U32,
        old_at: Pointer,
    ) -> U32:
        start, end = _pages(machine, base_at, size_at)
        if (region := find_region(machine.regions, start)) is None:
            return _CONFLICTING_ADDRESSES
        machine.write(old_at, struct.pack("<I", _PROTECTIONS[region.protection]))
        self._grant(machine, start, end, protection)
        return _answer(machine, base_at, size_at, start, end)

    @shim("NtQueryVirtualMemory", convention="stdcall")
    def query(
        self,
        machine: MachineControl,
        process: Pointer,
        address: Pointer,
        sort: U32,
        to: Pointer,
        room: Pointer,
        size_at: Pointer,
    ) -> U32:
        """Windows' heap asks for its own pages' protection as it grows."""
        page = address - address % PAGE
        if sort or (region := find_region(machine.regions, page)) is None:
            raise unserved("NtQueryVirtualMemory for more than the protection of a page")
        module = next((each for each in machine.modules if page in each), None)
        base, end = self._services.pages.allocation(page) or (region.start, region.end)
        protection, pack = _PROTECTIONS[region.protection], machine.abi.pack
        data = b"".join(map(pack, (page, module.base if module else base, protection, end - page)))
        data += struct.pack("<III", _COMMIT, protection, _IMAGE if module else _PRIVATE)
        data = data.ljust(round_up(len(data), len(pack(0))), b"\0")
        machine.write(to, data[:room])
        if size_at:
            machine.write(size_at, pack(len(data)))
        return 0

    def _grant(self, machine: MachineControl, start: int, end: int, protection: int) -> None:
        wanted = Protection.READ | Protection.EXECUTE * bool(protection & 0xF0)
        wanted |= Protection.WRITE * bool(protection & 0xCC)
        if not self._services.allows(start, end, Protection(wanted)):
            machine.protect(start, end, Protection(wanted), "the game's memory")

    @shim("NtQuerySystemTime", convention="stdcall")
    def time(self, machine: MachineControl, to: Pointer) -> U32:
        machine.write(to, struct.pack("<Q", _SYSTEM_TIME))
        return 0

    @shim("NtQueryPerformanceCounter", convention="stdcall")
    def counter(self, machine: MachineControl, to: Pointer, frequency_at: Pointer) -> U32:
        for address, value in ((to, NOW * _TICKS), (frequency_at, _TICKS)):
            if address:
                machine.write(address, struct.pack("<Q", value))
        return 0

    @shim("NtQuerySystemInformation", convention="stdcall")
    def information(
        self, machine: MachineControl, sort: U32, to: Pointer, size: U32, size_at: Pointer
    ) -> U32:
        if sort in _TIME_ZONES:
            return _NOT_IMPLEMENTED
        if sort != _INTERRUPT_INFORMATION or size > PAGE:
            raise unserved(f"NtQuerySystemInformation for class {sort}")
        machine.write(to, self._services.random(size))
        if size_at:
            machine.write(size_at, struct.pack("<I", size))
        return 0

    @shim("NtAlertThreadByThreadId", convention="stdcall")
    def wake(self, machine: MachineControl, thread: Pointer) -> U32:
        return 0

    @shim("NtWaitForAlertByThreadId", "NtWaitForKeyedEvent", "NtWaitForSingleObject")
    def wait(self, machine: MachineControl) -> NoReturn:
        raise lock_held()


def _pages(machine: MachineControl, base_at: int, size_at: int) -> tuple[int, int]:
    address, size = machine.read_pointer(base_at), machine.read_pointer(size_at)
    start = address - address % PAGE
    return start, round_up(address + size) if size else start


def _answer(machine: MachineControl, base_at: int, size_at: int, start: int, end: int) -> int:
    machine.write(base_at, machine.abi.pack(start))
    machine.write(size_at, machine.abi.pack(end - start))
    return 0
