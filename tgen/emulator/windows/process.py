"""A 32-bit Windows process made from PE files, with tgen's C runtime in place of the system."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from tgen import limits
from tgen.emulator.cpu.architecture import SP, AnyRegisters
from tgen.emulator.cpu.conventions import WINDOWS_32
from tgen.emulator.engines.protocol import Stop
from tgen.emulator.faults import FaultKind, GuestFault, guest_fault
from tgen.emulator.gate import Gate
from tgen.emulator.images.pe import Image, read_image
from tgen.emulator.memory.address_space import AddressSpace
from tgen.emulator.memory.regions import DATA, Region
from tgen.emulator.process import Process, checked_size
from tgen.emulator.shims import Shim, shims_in
from tgen.emulator.view import MachineControl
from tgen.emulator.windows import addresses, command_line, loader
from tgen.emulator.windows.handlers import Handlers
from tgen.emulator.windows.libraries import Libraries
from tgen.emulator.windows.linker import Linker
from tgen.emulator.windows.loader import PeModule
from tgen.emulator.windows.runtime.host import Host
from tgen.emulator.windows.startup import Startup
from tgen.emulator.windows.system_pages import map_system_pages
from tgen.emulator.windows.virtual_memory import BACKING, VirtualMemory
from tgen.emulator.windows.warning_list import WarningList
from tgen.errors import InputError
from tgen.files import bundled


class _ArrivedError(Exception):
    """A program's start-up has come as far as it was asked to."""


class PeProcess(Process):
    abi, fs, has_block_headers = WINDOWS_32, addresses.THREAD_BLOCK, True
    code_room = range(addresses.CODE_START, addresses.THREAD_BLOCK)

    def __init__(
        self, machine: MachineControl, space: AddressSpace, heap_size: int, stack_size: int
    ) -> None:
        super().__init__(machine, space)
        heap_size = checked_size("heap", heap_size, limits.HEAP_BYTES)
        stack_size = checked_size("stack", stack_size, limits.STACK_BYTES)
        self.heap = Region(addresses.HEAP_START, heap_size, DATA, "heap")
        self.stack = Region(addresses.STACK_END - stack_size, stack_size, DATA, "stack")
        space.map(self.heap, self.stack)
        map_system_pages(space, self.stack)
        # As Windows starts a thread: 53-bit precision, exceptions masked, an empty x87 stack.
        self.gate = Gate(space, self.abi.architecture, addresses.GATE_START, 0x027F, 0x1F80)
        self.linker, self._warnings = Linker(self.gate), WarningList()
        self.host = Host(self._warnings.add)
        self._handlers = Handlers(machine, self.gate, self.linker, self._warnings.add)
        self._pages = VirtualMemory(space, functools.partial(machine.protect, name=BACKING))
        self._startup = Startup(machine, self.linker, self._call_as_loader)
        libraries = Libraries(self.linker, self._startup, self._warnings.add)
        self.states += (self.linker, self._pages, self._startup, libraries)
        self._failed = libraries.failed
        self.states += (self.host.files, self.host.console, self._failed)
        for source in (*self.host.shims(), libraries, self._pages):
            for each in shims_in(source):
                self.linker.provide(each, of_runtime=True)

    def begin(self) -> None:
        (self.runtime,) = self.load_images([(_runtime_image(), None)])
        self._call_runtime("tgen_start", self.heap.start, self.heap.size)

    @property
    def modules(self) -> tuple[PeModule, ...]:
        """In the order of loading; the C runtime is the first."""
        return self.linker.modules

    @property
    def runs_data(self) -> bool:
        return not all(module.image.nx_compatible for module in self.modules)

    @property
    def regions(self) -> tuple[Region, ...]:
        return self._pages.regions()

    @property
    def output(self) -> bytes:
        return self.host.console.output

    @property
    def warnings(self) -> list[str]:
        return list(self._warnings.texts)

    def check_in_use(self, region: Region, start: int, end: int) -> None:
        if region.name == BACKING:
            self._pages.check_committed(start, end)

    def allocate(self, size: int) -> int:
        return self._call_runtime("calloc", 1, size)

    def free(self, address: int) -> None:
        self._call_runtime("free", address)

    @contextmanager
    def calling(self, *, is_nested: bool) -> Iterator[None]:
        if not is_nested:
            self._failed.begin_call()
        try:
            with self._handlers.calling(is_nested=is_nested):
                yield
        except GuestFault as fault:
            if not fault.is_described:
                self._failed.explain(fault)
            raise
        finally:
            self.host.console.flush()

    def resume(self, stop: Stop, note: Callable[[str], None]) -> AnyRegisters:
        return self._handlers.offer(stop)

    def provide(self, *sources: object) -> None:
        for source in sources:
            for each in shims_in(source):
                self.linker.provide(each)

    def set_arguments(self, arguments: Sequence[str]) -> None:
        """The command line, after the program's name, for the binaries loaded from now on."""
        for each in command_line.install(self.machine, self.runtime, self.allocate, arguments):
            self.linker.provide(each, of_runtime=True)

    def load_images(self, wanted: Sequence[tuple[Image, int | None]]) -> tuple[PeModule, ...]:
        """Each at its base, if it is given one."""
        self.machine.settle()
        modules = loader.map_images(self.space, wanted, len(self.modules), self._pages.reserved())
        self._pages.prepare(modules, self.heap)
        self.linker.modules += modules
        for module in modules:
            self.linker.link(module)
            loader.write_bindings(self.space, module)
        return modules

    def start(self, modules: Iterable[PeModule]) -> None:
        self.machine.settle()
        self._startup.start(modules, with_process=True)

    def run_to(self, program: PeModule, address: int) -> None:
        if program.image.is_dll or not program.entry:
            raise InputError(f"{program.name} is a DLL or has no entry point, so it cannot run.")
        self.start([program])
        arrival = self.gate.add_shim(Shim(_arrive, ("start",), "cdecl", (), "void"))
        try:
            with self.machine.diverting(address, arrival):
                self._call_as_loader(program.entry, addresses.PROCESS_BLOCK)
        except _ArrivedError:
            return self.machine.move_stack(self.machine.registers[SP])
        except GuestFault as fault:
            if fault.kind != FaultKind.EXIT:
                raise
        place = address - program.base + program.preferred_base if address in program else address
        ended = guest_fault(
            FaultKind.EXIT,
            f"{program.name} ran to its end without reaching {place:#x}. "
            "Give the start of an instruction that it runs.",
        )
        raise self._failed.explain(ended)

    def _call_runtime(self, name: str, *arguments: int) -> int:
        frame = self.abi.frame("cdecl", None, arguments)
        return int(self.machine.call_with(self.runtime.export(name), frame, "u32"))

    def _call_as_loader(self, address: int, *arguments: int) -> int:
        """Windows lets start-up code have either cdecl or stdcall."""
        frame = self.abi.frame("cdecl", None, arguments)._replace(popped=None)
        try:
            return int(self.machine.call_with(address, frame, "u32"))
        finally:
            if not self._handlers.is_calling:
                self.machine.settle()  # a replay could not repeat the loader's own part


def _arrive(_: object) -> None:
    raise _ArrivedError


@functools.cache
def _runtime_image() -> Image:
    return read_image(bundled("runtime", "runtime.dll"))
