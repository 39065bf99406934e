"""What can be done with a guest of any kind: read, write, call, snapshot and restore."""

import functools
import itertools
import struct
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, Generic, Self, TypeVar, cast, overload

from tgen import limits
from tgen.emulator.calls import Caller
from tgen.emulator.cpu.architecture import AnyRegisters
from tgen.emulator.cpu.conventions import Convention, Frame
from tgen.emulator.cpu.values import (
    CODES,
    Argument,
    IntegerResult,
    ResultType,
    check_choice,
    checked_x87_control,
)
from tgen.emulator.engines.switch import EngineSwitch
from tgen.emulator.engines.table import EngineName
from tgen.emulator.faults import FaultKind, GuestFault, guest_fault, time_out
from tgen.emulator.journal import Journal, Step
from tgen.emulator.memory.address_space import AddressSpace
from tgen.emulator.memory.heap_blocks import HeapBlocks
from tgen.emulator.memory.pages import Bytes, Memory, MemoryImage
from tgen.emulator.memory.regions import (
    CODE,
    PAGE,
    BadAddressError,
    Protection,
    Region,
    as_bytes,
    pieces,
    round_up,
)
from tgen.emulator.modules import Module
from tgen.emulator.process import Process
from tgen.emulator.shims import Shim
from tgen.emulator.snapshot import HostState, Snapshot
from tgen.emulator.view import MachineControl
from tgen.errors import InputError, LimitError

P = TypeVar("P", bound=Process, covariant=True)
_numbers = itertools.count(1)


class Guest(Generic[P]):
    """A process and the engines that run it, Unicorn at first. Use it from one thread at a time."""

    def __init__(self, make_process: Callable[[MachineControl, AddressSpace], P]) -> None:
        self._space, self._number = AddressSpace(), next(_numbers)
        self._is_closed = self._is_portable = False
        self._preferred: EngineName = "unicorn"
        self._journal: Journal | None = None
        self._switch = EngineSwitch(self._space, self._freeze)
        self.unchecked: Memory = self._switch
        self.process = process = make_process(self, self._space)
        self.abi, self.heap, self.stack = process.abi, process.heap, process.stack
        self.architecture = process.abi.architecture
        known = range(self.heap.start, self.heap.end if process.has_block_headers else 0)
        self.heap_blocks = HeapBlocks(self.read_array, known)
        self._caller = Caller(self, process, self._switch)
        process.begin()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._is_closed, self._journal = True, None
        self._switch.close()

    @property
    def engine(self) -> EngineName:
        return self._switch.current

    @property
    def regions(self) -> tuple[Region, ...]:
        return self.process.regions

    @property
    def modules(self) -> Sequence[Module]:
        return self.process.modules

    @property
    def registers(self) -> AnyRegisters:
        """As they were when the guest last stopped."""
        return self._caller.registers

    @property
    def thread_block(self) -> int:
        return self.process.fs or self.process.gs

    @property
    def warnings(self) -> list[str]:
        """Where the guest may have gone on otherwise than on its own system."""
        return self.process.warnings

    @property
    def output(self) -> bytes:
        """The end of what the guest has written to its standard output and error."""
        return self.process.output

    # Memory

    def alloc(self, size: int) -> int:
        """Zeroed memory from the guest's heap."""
        return self.process.allocate(size)

    def free(self, address: int) -> None:
        self.process.free(address)

    def read_array(self, address: int, size: int) -> Bytes:
        address, size = int(address), int(size)
        self._check(address, size)
        return self._switch.read(address, size)

    def read(self, address: int, size: int) -> bytes:
        return self.read_array(address, size).tobytes()

    def read_u32(self, address: int) -> int:
        return int.from_bytes(self.read(address, 4), "little")

    def read_pointer(self, address: int) -> int:
        return int.from_bytes(self.read(address, self.architecture.pointer_size), "little")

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
        address, content = int(address), as_bytes(data)
        for region in self._check(address, len(content)):
            if Protection.WRITE not in region.protection:
                raise BadAddressError(f"Cannot write at {address:#x}: {region.name} is read-only.")
        self.replayably(lambda: self._switch.write(address, content), len(content))

    def write_u32(self, address: int, value: int) -> None:
        self.write(address, self.abi.pack(int(value))[:4])

    def patch(self, address: int, data: bytes) -> None:
        """Write to memory whatever its protection, code included."""
        address, content = int(address), as_bytes(data)
        self.settle()
        self._check(address, len(content))
        self._space.write(address, content)

    def replace(self, address: int, function: Callable[..., Any] | Shim) -> None:
        """Overwrite the start of a guest function with a jump to a shim."""
        slot = self.process.gate.add_shim(Shim.of(function))
        self.patch(address, self.architecture.jump(int(address), slot))

    def protect(self, start: int, end: int, protection: Protection, name: str) -> None:
        """Slow, since the engine starts again. Gaps become zeros, with this name."""
        self.settle()
        try:
            self._space.protect(start, end, protection, name)
        except LimitError as error:
            detail = f"the guest's pages cannot be given that protection: {error}."
            raise guest_fault(FaultKind.HOST_LIMIT, detail) from None

    def add_code(self, code: bytes, name: str) -> int:
        """Map machine code in a region of its own, where it moves nothing else."""
        self.settle()
        room, size = self.process.code_room, round_up(len(code))
        top = min((r.start for r in self._space.regions if r.start in room), default=room.stop)
        if top - size < room.start:
            raise InputError(f"There is no room left for {name}.")
        self._space.map(Region(top - size, size, CODE, name))
        self._space.write(top - size, code)
        return top - size

    def is_in_use(self, address: int) -> bool:
        """False for what is known to be freed, or below a stack pointer."""
        if address in self.stack:
            return address >= self._caller.stack_pointer
        if self.process.has_block_headers and address in self.heap:
            block = self.heap_blocks.find(address)
            return block is not None and address < block.start + block.size
        return self.process.is_in_use(address)

    def _check(self, address: int, size: int) -> list[Region]:
        self._check_open()
        found = list(pieces(self._space.regions, address, size))
        for region, offset, length in found:
            self.process.check_in_use(region, region.start + offset, region.start + offset + length)
        return [region for region, _, _ in found]

    def _check_open(self) -> None:
        if self._is_closed:
            raise InputError("This machine is closed. Make a new one.")

    # The stack

    def reset_stack(self) -> None:
        self.move_stack(self.stack.end)

    def push(self, value: Argument) -> int:
        """Push a value and return its address. Calls build their frames below it."""
        data = self.abi.pack(value)
        self.move_stack(address := self._caller.stack_pointer - len(data))
        self.write(address, data)
        return address

    def pop(self, kind: ResultType = "ptr") -> int | float:
        if kind not in (*CODES, "ptr"):
            raise InputError(f"Cannot pop {kind!r}. Use one of: {', '.join(CODES)}.")
        address, size = self._caller.stack_pointer, struct.calcsize(self.abi.code(kind))
        self.move_stack(address + size)
        value: int | float = struct.unpack(self.abi.code(kind), self.read(address, size))[0]
        return value

    def move_stack(self, stack_pointer: int) -> None:
        if not self.stack.start <= stack_pointer <= self.stack.end:
            state = "empty" if stack_pointer > self.stack.end else "full"
            raise BadAddressError(f"The stack is {state}.")
        self.replayably(lambda: setattr(self._caller, "stack_pointer", stack_pointer))

    # Calls

    @overload
    def call(
        self,
        address: int,
        *arguments: Argument,
        convention: Convention = "cdecl",
        this: int | None = None,
        returns: IntegerResult = "ptr",
        registers: Mapping[str, Argument] | None = None,
        returns_in: str | None = None,
    ) -> int: ...

    @overload
    def call(
        self,
        address: int,
        *arguments: Argument,
        convention: Convention = "cdecl",
        this: int | None = None,
        returns: ResultType,
        registers: Mapping[str, Argument] | None = None,
        returns_in: str | None = None,
    ) -> int | float: ...

    def call(
        self,
        address: int,
        *arguments: Argument,
        convention: Convention = "cdecl",
        this: int | None = None,
        returns: ResultType = "ptr",
        registers: Mapping[str, Argument] | None = None,
        returns_in: str | None = None,
    ) -> int | float:
        """Call a guest function, and check that it returns with the stack balanced.

        Raises GuestFault otherwise. Another engine's fault is first replayed under Unicorn where
        that is quick, which calls the shims again; the machine then stays there until a restore.
        """
        check_choice("result type", returns, ResultType)
        frame = self.abi.frame(convention, this, arguments, registers)
        self.abi.check_callable(address)
        if returns_in is None:
            return cast(float, self.call_with(address, frame, returns))
        self.abi.check_result_register(returns_in, returns)
        self.call_with(address, frame, "void")
        return self._caller.result_in(returns_in, returns)

    def call_with(self, address: int, frame: Frame, returns: ResultType) -> Any:
        self._check_open()
        caller = self._caller
        if self.engine != "unicorn" and not self._journal and not caller.depth:
            self._begin_journal(self.snapshot())
        try:
            return self.replayably(lambda: caller.call(address, frame, returns), len(frame.stack))
        except GuestFault as fault:
            is_final = self.engine == "native" and self.process.trusts_real_faults
            if self._journal is None or caller.depth or is_final:
                raise
            return self._journal.replay(fault, caller.deadline, self.time_limit)

    def replayably(self, step: Step, size: int = 0) -> Any:
        """Change the machine. What shims do is not journalled, as a replay calls them again."""
        if self._journal is None or self._caller.depth:
            return step()
        return self._journal.run(step, size)

    @property
    def x87_control(self) -> int:
        """The x87 control word, which holds its precision and its rounding."""
        return self.read_u32(self.process.gate.control_page) & 0xFFFF

    @x87_control.setter
    def x87_control(self, word: int) -> None:
        self.write(self.process.gate.control_page, struct.pack("<H", checked_x87_control(word)))

    def time_limit(self, seconds: float | None) -> AbstractContextManager[None]:
        """Fault any call that is still running `seconds` from now."""
        return self._caller.time_limit(seconds)

    def check_time(self) -> None:
        """Raise the time-out if it is due. A loop of short calls must ask, as no call meets it."""
        if self._switch.is_past(self._caller.deadline):
            raise time_out()

    def diverting(self, address: int, to: int) -> AbstractContextManager[None]:
        """Send the guest elsewhere when it reaches `address`, with no change to its code."""
        return self._switch.diverting(address, to)

    def watch(self, address: int, callback: Callable[[AnyRegisters], None]) -> None:
        """Be told whenever the guest reaches `address` under Unicorn."""
        self._check_open()
        self._switch.debugger.watch(address, callback)

    def watch_coverage(self, callback: Callable[[range], None]) -> None:
        """From the next restore, be told of the code that runs under Unicorn."""
        self._switch.debugger.watch_coverage(callback)

    def float_registers(self) -> tuple[list[bytes], list[float]]:
        """The XMM registers and ST(0) to ST(7), for use inside a `watch` callback."""
        return self._switch.debugger.float_registers()

    def watch_host_calls(self, callback: Callable[[str], None]) -> None:
        """Be told of each shim call once it has ended, with its arguments and result."""
        self._caller.listeners.append(callback)

    # Snapshots

    def keep(self, state: HostState) -> None:
        """Make host-side state a part of later snapshots."""
        self.process.states.append(state)

    def snapshot(self) -> Snapshot:
        self._check_idle("take a snapshot")
        self.settle()
        state = tuple(each.save() for each in self.process.states)
        top = self._caller.stack_pointer
        return replace(self._freeze(), stack_pointer=top, state=state, owner=self._number)

    def restore(self, snapshot: Snapshot, *, engine: EngineName = "unicorn") -> None:
        """Go back to `snapshot`, and run on `engine` from there."""
        self._check_idle("restore a snapshot")
        check_choice("engine", engine, EngineName)
        if snapshot.owner != self._number:
            raise InputError("This snapshot is another machine's. Restore it there.")
        self._preferred, self._journal = "unicorn", None
        self._caller.reset(snapshot.stack_pointer)
        for state, saved in zip(self.process.states, snapshot.state, strict=False):
            state.load(saved)
        self._switch.restore(snapshot, engine)
        if engine != "unicorn":
            self._begin_journal(snapshot)

    def memory(self) -> MemoryImage:
        """All of it as it is now. The engine stays, but has to start again."""
        self.prefer(self.engine)
        return self._space.capture()

    def prefer(self, engine: EngineName) -> None:
        """Until the next restore, run calls on this engine, even between loads and patches."""
        self._preferred = engine
        self.settle()

    def keep_portable(self) -> None:
        """In later snapshots, `native` raises CpuDependentError where CPUs may differ."""
        self._is_portable = True

    def settle(self) -> None:
        """Bring the address space up to date, before reading all of it or changing its code."""
        self._check_open()
        self._switch.settle()
        if not self._caller.depth:
            self._switch.current, self._journal = self._preferred, None

    def _begin_journal(self, snapshot: Snapshot) -> None:
        self._journal = Journal(functools.partial(self._rewind, snapshot))

    def _rewind(self, start: Snapshot) -> Step:
        caller, engine, preferred = self._caller, self.engine, self._preferred
        registers, host_calls, faulted = caller.registers, [*caller.host_calls], self.snapshot()
        self.restore(start)

        def undo() -> None:
            self.restore(faulted, engine=engine)
            caller.registers, self._preferred = registers, preferred
            caller.host_calls.extend(host_calls)

        return undo

    def _freeze(self) -> Snapshot:
        process, gate = self.process, self.process.gate.code
        return Snapshot(
            self._space.capture(),
            self.architecture,
            process.fs,
            process.gs,
            range(gate.start, gate.end),
            process.runs_data,
            self._is_portable,
        )

    def _check_idle(self, action: str) -> None:
        self._check_open()
        if self._caller.depth:
            raise InputError(f"Cannot {action} during a call. Do it outside the shim.")


AnyGuest = Guest[Process]
