"""A 32-bit Windows process in a box: load, allocate, call, read, snapshot, restore."""

import functools
import os
import struct
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager
from typing import Any, Self, cast, overload

import numpy as np
from numpy.typing import NDArray

from tgen import limits
from tgen.emulator import abi, loader, memory
from tgen.emulator.address_space import AddressSpace
from tgen.emulator.calls import Caller
from tgen.emulator.engine_switch import EngineSwitch
from tgen.emulator.engines.protocol import Registers
from tgen.emulator.engines.table import ENGINES, EngineName
from tgen.emulator.engines.unicorn.engine import UnicornEngine
from tgen.emulator.engines.wasm.engine import WasmEngine
from tgen.emulator.faults import FaultKind, GuestFault, guest_fault, time_out
from tgen.emulator.gate import Gate
from tgen.emulator.heap_blocks import HeapBlocks
from tgen.emulator.libraries import Libraries
from tgen.emulator.linker import Linker, Supplier
from tgen.emulator.loader import Module
from tgen.emulator.memory import DATA, PAGE, BadAddressError, Region, Rights
from tgen.emulator.pe import Image, Import, read_image
from tgen.emulator.runtime import Host
from tgen.emulator.shims import Shim, shims_in
from tgen.emulator.snapshot import HostState, Snapshot
from tgen.emulator.startup import Startup
from tgen.emulator.system_pages import map_system_pages
from tgen.emulator.virtual_memory import VirtualMemory
from tgen.emulator.warning_list import WarningList
from tgen.errors import InputError, LimitError
from tgen.files import bundled

DEFAULT_HEAP_SIZE = 256 * limits.MIB
DEFAULT_STACK_SIZE = 2 * limits.MIB


class _ArrivedError(Exception):
    """A program's start-up has come as far as it was asked to."""


class Machine:
    """Starts on Unicorn with the C runtime loaded. Use it from one thread at a time."""

    def __init__(
        self, *, heap_size: int = DEFAULT_HEAP_SIZE, stack_size: int = DEFAULT_STACK_SIZE
    ) -> None:
        heap_size = _checked_size("heap", heap_size, limits.HEAP_BYTES)
        stack_size = _checked_size("stack", stack_size, limits.STACK_BYTES)
        self.heap = Region(memory.HEAP_START, heap_size, DATA, "heap")
        self.stack = Region(memory.STACK_END - stack_size, stack_size, DATA, "stack")
        self._space = AddressSpace()
        self._engines = {name: kind.create(self._space) for name, kind in ENGINES.items()}
        self._unicorn = cast(UnicornEngine, self._engines["unicorn"])
        self._wasm = cast(WasmEngine, self._engines["wasm"])
        self._gate = Gate(self._space)
        self._linker = Linker(self._gate)
        self._warnings = WarningList()
        self._caller = Caller(self, self._gate, self._unicorn, self._warnings.add)
        self._switch = EngineSwitch(
            self._space, self._caller, self._engines, self.snapshot, self.restore
        )
        self._pages = VirtualMemory(self._space, self._switch.protect)
        self.heap_blocks = HeapBlocks(self)
        self._states: list[HostState] = [self._pages]
        self._closed = False

        self._space.map(self.heap)
        self._space.map(self.stack)
        map_system_pages(self._space, self.stack)
        self._startup = Startup(self, self._linker, self._call_as_loader)
        self._libraries = Libraries(self._linker, self._startup, self._warnings.add)
        self._host = Host(self._warnings.add)
        self._states += (self._startup, self._libraries, self._host.files, self._host.console)
        for source in (*self._host.shims(), self._libraries, self._pages):
            for each in shims_in(source):
                self._linker.provide(each, of_runtime=True)
        self.runtime = self.load(_runtime_image())
        self.call(self.runtime.export("tgen_start"), self.heap.start, self.heap.size)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed = True
        self._switch.close()
        self._space.clear()

    @property
    def engine(self) -> EngineName:
        return self._switch.current

    @property
    def regions(self) -> tuple[Region, ...]:
        return self._pages.regions()

    @property
    def modules(self) -> tuple[Module, ...]:
        """In the order of loading; the C runtime is the first."""
        return self._linker.modules

    @property
    def registers(self) -> Registers:
        """As they were when the guest last stopped."""
        return self._caller.registers

    # Loading

    def provide(self, *sources: object) -> None:
        """Offer shims, or objects that hold shims, to the binaries loaded from now on."""
        for source in sources:
            for shim in shims_in(source):
                self._linker.provide(shim)

    def load(
        self,
        source: str | os.PathLike[str] | bytes | Image,
        *,
        name: str | None = None,
        base: int | None = None,
    ) -> Module:
        """Map a program or DLL and bind its imports. None of its code runs."""
        image = source if isinstance(source, Image) else read_image(source, name)
        return self._load([(image, base)])[0]

    def load_all(self, *sources: str | os.PathLike[str] | Image) -> tuple[Module, ...]:
        """Load binaries that import from each other, in any order or in a ring."""
        return self._load([(s if isinstance(s, Image) else read_image(s), None) for s in sources])

    def _load(self, wanted: list[tuple[Image, int | None]]) -> tuple[Module, ...]:
        self._return_to_unicorn()
        modules = loader.map_images(self._space, wanted, len(self.modules), self._pages.reserved())
        self._pages.prepare(modules, self.heap)
        self._use_modules((*self.modules, *modules))
        for module in modules:
            self._linker.link(module)
            loader.write_bindings(self._space, module)
        return modules

    def _use_modules(self, modules: tuple[Module, ...]) -> None:
        self._linker.modules = modules
        self._space.runs_data = not all(module.image.nx_compatible for module in modules)

    def add_code(self, code: bytes, name: str) -> int:
        """Map machine code in a region of its own, and give its address."""
        self._return_to_unicorn()
        return loader.map_code(self._space, code, name)

    def start(self, *modules: Module) -> None:
        """Run the TLS callbacks and DLL entry points of these and of what they import, once."""
        self._return_to_unicorn()
        self._startup.start(modules, with_process=True)

    def run_to(self, program: Module, address: int) -> None:
        """Start a program, and run its entry point until it reaches `address`, such as `main`.

        Its frames stay on the stack, since the program may hold pointers into them.
        """
        if program.image.is_dll or not program.entry:
            raise InputError(f"{program.name} is a DLL or has no entry point, so it cannot run.")
        self.start(program)
        arrival = self._gate.add_shim(Shim(_arrive, ("start",), "cdecl", (), "void"))
        try:
            with self._unicorn.diverting(address, arrival), self._wasm.diverting(address, arrival):
                self._call_as_loader(program.entry, memory.PROCESS_BLOCK)
        except _ArrivedError:
            self._move_stack(self.registers.esp)
        except GuestFault as fault:
            if fault.kind == FaultKind.EXIT:
                raise _not_reached(program, address) from fault
            raise
        else:
            raise _not_reached(program, address)

    def _call_as_loader(self, address: int, *arguments: int) -> int:
        """Windows lets start-up code have either cdecl or stdcall."""
        frame = abi.build_frame("cdecl", None, arguments)._replace(popped=None)
        try:
            return int(self._call(address, frame, "u32"))
        finally:
            if not self._caller.depth:
                self._return_to_unicorn()  # a replay could not repeat the loader's own part

    @property
    def warnings(self) -> list[str]:
        """Where the guest may have gone on otherwise than on Windows."""
        return list(self._warnings.texts)

    @property
    def output(self) -> bytes:
        """The end of what the guest has written to its standard output and error."""
        return self._host.console.output

    def add_file(self, name: str, content: bytes | Callable[[], bytes]) -> None:
        """Let the guest open a file, by a path from its current folder. A function is read late."""
        read = content if callable(content) else functools.partial(bytes, content)
        self._switch.do(lambda: self._host.files.add(name, read))

    def run_threads_at_once(self) -> None:
        """From now on, a new thread's function runs to its end inside the call that starts it."""
        self.write_u32(self.runtime.export("tgen_runs_threads"), 1)

    def supplier(self, wanted: Import) -> Supplier:
        """What this import would be bound to."""
        return self._linker.resolve(wanted)[0]

    def run_initializers(self, start: int, end: int, *, skip: Collection[int] = ()) -> None:
        """Call each function in a table of static initializers, but for those in `skip`."""
        for entry in range(start, end, 4):
            target = self.read_u32(entry)
            if target and target not in skip:
                self.call(target, returns="void")

    def patch(self, address: int, data: bytes) -> None:
        """Write to memory whatever its rights, code included."""
        address, content = int(address), memory.as_bytes(data)
        self._return_to_unicorn()
        self._check(address, len(content))
        self._space.write(address, content)

    def replace(self, address: int, function: Callable[..., Any] | Shim) -> None:
        """Overwrite the first five bytes of a guest function with a jump to a shim."""
        slot = self._gate.add_shim(Shim.of(function))
        self.patch(address, b"\xe9" + struct.pack("<i", slot - int(address) - 5))

    # Memory

    def alloc(self, size: int) -> int:
        """Zeroed memory from the guest's own heap."""
        return self.call(self.runtime.export("calloc"), 1, size)

    def free(self, address: int) -> None:
        self.call(self.runtime.export("free"), address, returns="void")

    def read_array(self, address: int, size: int) -> NDArray[np.uint8]:
        address, size = int(address), int(size)
        self._check(address, size)
        return self._caller.engine.read(address, size)

    def read(self, address: int, size: int) -> bytes:
        return self.read_array(address, size).tobytes()

    def read_u32(self, address: int) -> int:
        return int.from_bytes(self.read(address, 4), "little")

    def read_string(self, address: int, *, limit: int = limits.MIB) -> bytes:
        """A C string, without its NUL."""
        text = bytearray()
        while len(text) <= limit:
            at = address + len(text)
            part, ended, _ = self.read(at, PAGE - at % PAGE).partition(b"\0")
            text += part
            if ended and len(text) <= limit:
                return bytes(text)
        raise BadAddressError(f"The string at {address:#x} has no end within {limit:,} bytes.")

    def write(self, address: int, data: bytes | bytearray | memoryview) -> None:
        address, content = int(address), memory.as_bytes(data)
        for region in self._check(address, len(content)):
            if Rights.WRITE not in region.rights:
                raise BadAddressError(f"Cannot write at {address:#x}: {region.name} is read-only.")
        self._switch.do(lambda: self._caller.engine.write(address, content), len(content))

    def write_u32(self, address: int, value: int) -> None:
        self.write(address, abi.pack(int(value)))

    def _check(self, address: int, size: int) -> list[Region]:
        self._check_open()
        regions = []
        for region, offset, length in memory.pieces(self._space.regions, address, size):
            if region.name == memory.BACKING:
                self._pages.check_committed(region.start + offset, region.start + offset + length)
            regions.append(region)
        return regions

    def _check_open(self) -> None:
        if self._closed:
            raise InputError("This machine is closed. Make a new one.")

    # The stack

    @property
    def stack_pointer(self) -> int:
        return self._caller.esp

    def reset_stack(self) -> None:
        self._move_stack(self.stack.end)

    def push(self, value: abi.Argument) -> int:
        """Push a value and return its address. Calls build their frames below it."""
        data = abi.pack(value)
        self._move_stack(self.stack_pointer - len(data))
        self.write(self.stack_pointer, data)
        return self.stack_pointer

    def pop(self, kind: abi.ResultType = "u32") -> int | float:
        if kind not in abi.CODES:
            raise InputError(f"Cannot pop {kind!r}. Use one of: {', '.join(abi.CODES)}.")
        address, size = self.stack_pointer, struct.calcsize(abi.CODES[kind])
        self._move_stack(address + size)
        value: int | float = struct.unpack(abi.CODES[kind], self.read(address, size))[0]
        return value

    def _move_stack(self, esp: int) -> None:
        if not self.stack.start <= esp <= self.stack.end:
            raise BadAddressError(f"The stack is {'empty' if esp > self.stack.end else 'full'}.")
        self._switch.do(lambda: setattr(self._caller, "esp", esp))

    # Calls

    @overload
    def call(
        self,
        address: int,
        *arguments: abi.Argument,
        convention: abi.Convention = "cdecl",
        this: int | None = None,
        returns: abi.IntegerResult = "u32",
        registers: Mapping[str, abi.Argument] | None = None,
        returns_in: str | None = None,
    ) -> int: ...

    @overload
    def call(
        self,
        address: int,
        *arguments: abi.Argument,
        convention: abi.Convention = "cdecl",
        this: int | None = None,
        returns: abi.ResultType,
        registers: Mapping[str, abi.Argument] | None = None,
        returns_in: str | None = None,
    ) -> int | float: ...

    def call(
        self,
        address: int,
        *arguments: abi.Argument,
        convention: abi.Convention = "cdecl",
        this: int | None = None,
        returns: abi.ResultType = "u32",
        registers: Mapping[str, abi.Argument] | None = None,
        returns_in: str | None = None,
    ) -> int | float:
        """Call a guest function, and check that it returns with the stack balanced.

        Raises GuestFault otherwise. Another engine's fault is first replayed under Unicorn where
        that is quick, which calls the shims again; the machine then stays there until a restore.
        """
        self._check_open()
        abi.check_choice("result type", returns, abi.ResultType)
        frame = abi.build_frame(convention, this, arguments, registers)
        abi.check_callable(address)
        if returns_in is None:
            return self._call(address, frame, returns)
        abi.check_result_register(returns_in, returns)
        self._call(address, frame, "void")
        return self._caller.result_in(returns_in, returns)

    def _call(self, address: int, frame: abi.Frame, returns: abi.ResultType) -> int | float:
        step = functools.partial(self._caller.call, address, frame, returns)
        try:
            return cast(float, self._switch.call(step, len(frame.stack)))
        finally:
            self._host.console.flush()

    @property
    def x87_control(self) -> int:
        """The x87 control word, which holds its precision and its rounding."""
        return self.read_u32(memory.CONTROL_PAGE) & 0xFFFF

    @x87_control.setter
    def x87_control(self, word: int) -> None:
        self.write(memory.CONTROL_PAGE, struct.pack("<H", abi.checked_x87_control(word)))

    def time_limit(self, seconds: float | None) -> AbstractContextManager[None]:
        """Fault any call that is still running `seconds` from now."""
        return self._caller.time_limit(seconds)

    def check_time(self) -> None:
        """Raise the time-out if it is due. A loop of short calls must ask, as no call meets it."""
        deadline = self._caller.deadline
        if time.monotonic() >= deadline + self._wasm.grace(deadline):
            raise time_out()

    def watch(self, address: int, callback: Callable[[Registers], None]) -> None:
        """Be told whenever the guest reaches `address` under Unicorn."""
        self._check_open()
        self._unicorn.watch(address, callback)

    def float_registers(self) -> tuple[list[bytes], list[float]]:
        """XMM0 to XMM7 and ST(0) to ST(7), for use inside a `watch` callback."""
        return self._unicorn.float_registers()

    def watch_host_calls(self, callback: Callable[[str], None]) -> None:
        """Be told of each shim call once it has ended, with its arguments and result."""
        self._caller.listeners.append(callback)

    # Snapshots

    def keep(self, state: HostState) -> None:
        """Make host-side state a part of later snapshots."""
        self._states.append(state)

    def snapshot(self) -> Snapshot:
        self._check_idle("take a snapshot")
        self._return_to_unicorn()
        host = tuple((state, state.save()) for state in self._states)
        image = self._space.capture()
        as_mapped = self._switch.as_mapped(image)
        return Snapshot(self._gate, image, as_mapped, self.modules, self._caller.esp, host)

    def prefer_wasm(self) -> None:
        """Until the next restore, run calls on wasm, even between loads and patches."""
        self._switch.prefers_wasm = True

    def keep_portable(self) -> None:
        """From the next restore, `native` raises CpuDependentError where CPUs may differ."""
        self._switch.keep_portable()

    def restore(self, snapshot: Snapshot, *, engine: EngineName = "unicorn") -> None:
        """Go back to `snapshot`, and run on `engine` from there."""
        self._check_idle("restore a snapshot")
        abi.check_choice("engine", engine, EngineName)
        if snapshot._gate is not self._gate:
            raise InputError("This snapshot is another machine's. Restore it there.")
        self._use_modules(snapshot._modules)
        self._switch.begin(snapshot, engine)
        self._caller.esp, self._caller.registers = snapshot._esp, Registers(esp=snapshot._esp)
        self._caller.host_calls.clear()
        for state, saved in snapshot._host:
            state.load(saved)

    def _check_idle(self, action: str) -> None:
        self._check_open()
        if self._caller.depth:
            raise InputError(f"Cannot {action} during a call. Do it outside the shim.")

    def _return_to_unicorn(self) -> None:
        self._check_open()
        self._switch.return_to_unicorn()


def _arrive(_: Machine) -> None:
    raise _ArrivedError


def _not_reached(program: Module, address: int) -> GuestFault:
    place = address - program.base + program.preferred_base if address in program else address
    detail = f"{program.name} ran to its end without reaching {place:#x}."
    return guest_fault(FaultKind.EXIT, f"{detail} Give the start of an instruction that it runs.")


@functools.cache
def _runtime_image() -> Image:
    return read_image(bundled("runtime", "runtime.dll"))


def _checked_size(what: str, size: int, limit: int) -> int:
    if not 16 * PAGE <= size <= limit:
        raise LimitError(
            f"A {what} of {size:,} bytes is out of range. Give 64 KiB to {limit // limits.MIB} MiB."
        )
    return memory.round_up(size)
