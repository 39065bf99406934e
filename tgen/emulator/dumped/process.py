"""A process as a dump holds it, with a stack, a heap and a gate of tgen's own beside its memory."""

import functools
import mmap
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np

from tgen import limits
from tgen.emulator import gate
from tgen.emulator.cpu.architecture import SP, AnyRegisters
from tgen.emulator.cpu.conventions import Abi
from tgen.emulator.dumped.services import Services
from tgen.emulator.faults import GuestFault, refusal
from tgen.emulator.images.dump import Dump, LoadedFile, Symbols, Thread
from tgen.emulator.memory.address_space import AddressSpace
from tgen.emulator.memory.page_map import gaps
from tgen.emulator.memory.pages import Bytes, FilePages, Pages
from tgen.emulator.memory.regions import (
    DATA,
    LOWEST_ADDRESS,
    Protection,
    Region,
    find_region,
    round_up,
)
from tgen.emulator.modules import Module
from tgen.emulator.process import Process, checked_size
from tgen.emulator.view import MachineControl
from tgen.errors import InputError

_STEP = 0x1_0000
_LOW_END = 0x7F00_0000
_CODE_ROOM = 4 * limits.MIB
_LARGEST_RESERVATION = 256 * limits.MIB
_MASKED_X87, _MASKED_SSE = 0x3F, 0x1F80
_IF_REFUSED = (
    "The game chose its routines for the CPU that it was dumped on. Try another --engine, "
    "or take the dump with tgen capture, which masks AVX."
)


class DumpModule(Module):
    def __init__(self, dump: Dump, file: LoadedFile) -> None:
        super().__init__(file.name, file.base, file.size, file.preferred_base)
        self._read_symbols: Callable[[], Symbols] = functools.partial(dump.symbols, file)

    @cached_property
    def symbols(self) -> Symbols:
        return self._read_symbols()

    @cached_property
    def exports(self) -> Mapping[str | int, int]:
        """Every symbol that is the only one of its name."""
        found = self.symbols.items()
        return {name: self.base + offsets[0] for name, offsets in found if len(offsets) == 1}

    def symbols_named(self, name: str) -> list[int]:
        """Also by a plain C++ name, such as `World::generate`."""
        inner = "".join(f"{len(part)}{re.escape(part)}" for part in name.split("::"))
        plain = re.compile(rf"_Z(L?{inner}|NK?{inner}(B5cxx11)?E)[^.]*")
        names = [name] if name in self.symbols else filter(plain.fullmatch, self.symbols)
        return sorted({self.base + offset for each in names for offset in self.symbols[each]})


class DumpProcess(Process):
    """Calls run on tgen's stack, with the thread-local state of one of the dump's threads."""

    abis: ClassVar[Mapping[int, Abi]]
    trusts_real_faults = True

    def __init__(
        self,
        machine: MachineControl,
        space: AddressSpace,
        dump: Dump,
        thread: Thread,
        heap_size: int,
        stack_size: int,
    ) -> None:
        super().__init__(machine, space)
        self.dump, self.thread, self.abi = dump, thread, self.abis[dump.contents.bits]
        self._modules = tuple(DumpModule(dump, each) for each in dump.contents.modules)
        space.map(*_pages_of(dump))
        start = self._room(gate.SIZE + _CODE_ROOM, "gate")
        self.code_room = range(start + gate.SIZE, start + gate.SIZE + _CODE_ROOM)
        # Engines agree only while every floating-point exception is masked.
        controls = thread.x87_control | _MASKED_X87, thread.mxcsr | _MASKED_SSE
        self.gate = gate.Gate(space, self.abi.architecture, start, *controls)
        self.stack = self._add("stack", checked_size("stack", stack_size, limits.STACK_BYTES))
        self.heap = self._add("heap", checked_size("heap", heap_size, limits.HEAP_BYTES))
        self.services = Services(machine, self.heap)
        self.states.append(self.services)

    @property
    def modules(self) -> tuple[DumpModule, ...]:
        """The program comes first."""
        return self._modules

    @property
    def registers(self) -> AnyRegisters:
        """The thread's, when the dump was taken."""
        return self.abi.architecture.registers(*self.thread.registers)

    @contextmanager
    def calling(self, *, is_nested: bool) -> Iterator[None]:
        try:
            yield
        except GuestFault as fault:
            if fault.refused and not fault.is_described:
                raise refusal(fault.refused, _IF_REFUSED) from None
            raise

    @property
    def xmm(self) -> list[bytes]:
        data = bytes.fromhex(self.thread.xmm)
        return [data[at : at + 16] for at in range(0, len(data), 16)]

    @property
    def stacks(self) -> list[Region]:
        return [self.stack, *(region for region, _ in self._thread_stacks())]

    def is_in_use(self, address: int) -> bool:
        if address in self.heap:
            return self.services.pages.at(address) is not None
        return not any(stack.start <= address < top for stack, top in self._thread_stacks())

    def _thread_stacks(self) -> list[tuple[Region, int]]:
        tops = (each.registers[SP] for each in self.dump.contents.threads)
        return [(stack, top) for top in tops if (stack := find_region(self.space.regions, top))]

    def allocate(self, size: int) -> int:
        return int(self.machine.replayably(lambda: self.services.allocate(size)))

    def free(self, address: int) -> None:
        """A restore frees it."""

    def _add(self, name: str, size: int) -> Region:
        self.space.map(region := Region(self._room(size, name), size, DATA, name))
        return region

    def _room(self, size: int, name: str) -> int:
        """As near below the program as there is, so that jumps are short; or else below 2 GiB."""
        base = self._modules[0].base
        taken = [(each.start, each.start + each.size) for each in self.dump.contents.segments]
        taken += ((each.start, each.end) for each in self.space.regions)
        if self.code_room:
            taken.append((self.code_room.start, self.code_room.stop))
        places = gaps(sorted(taken), LOWEST_ADDRESS, base if base >> 32 else _LOW_END)
        for low, high in reversed(list(places)):
            # The empty steps on both sides make running off either end a fault.
            if (start := high // _STEP * _STEP - round_up(size, _STEP) - _STEP) >= low + _STEP:
                return start
        raise InputError(
            f"The dump has no room for a {name} of {size // limits.MIB} MiB. "
            f"Give it a smaller one (memory.{name}_mib)."
        )


def _pages_of(dump: Dump) -> Iterator[Pages]:
    """Reserved pages are writable zeros, so a heap grows into them with no change to an engine."""
    whole = _mapped(dump.path)
    for each in dump.contents.segments:
        protection, is_empty = Protection(each.protection), each.offset is None
        if is_empty and not each.name and protection in (0, Protection.READ):
            if each.size > _LARGEST_RESERVATION:
                continue
            protection = DATA
        if protection and each.start >= LOWEST_ADDRESS:
            name = each.name or "the game's memory"
            region, at = (
                Region(each.start, each.size, protection | Protection.READ, name),
                each.offset,
            )
            yield Pages(
                region, None if at is None else FilePages(dump.path, at, whole[at:][: each.size])
            )


def _mapped(path: Path) -> Bytes:
    with path.open("rb") as file:
        return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
