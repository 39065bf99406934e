"""What an engine is: a copy of a snapshot, which it runs until the CPU raises an exception."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from enum import IntEnum
from typing import Literal, NamedTuple

from tgen.emulator.cpu.architecture import AnyRegisters
from tgen.emulator.memory.pages import Bytes, Memory
from tgen.emulator.snapshot import Snapshot
from tgen.errors import TgenError

Access = Literal["read", "write", "execute"]


class EngineError(TgenError):
    """An engine cannot start, or broke down while it ran."""


class CpuDependentError(Exception):
    """The real CPU was kept from code whose result may be its own. An emulator must run it."""


class Vector(IntEnum):
    """Why a run ended: the x86 exception numbers, then two of ours."""

    DIVIDE = 0
    BREAKPOINT = 3
    OVERFLOW = 4
    BOUND = 5
    INVALID_OPCODE = 6
    PROTECTION = 13
    PAGE_FAULT = 14
    SYSTEM_CALL = 256
    TIMEOUT = 257


class Stop(NamedTuple):
    vector: int
    registers: AnyRegisters
    """The instruction pointer is that of the instruction that stopped the run."""
    address: int = 0
    """What a page fault reached for."""
    access: Access = "read"
    refused: str = ""
    """For an invalid opcode that a real CPU would run: what the engine cannot do exactly."""


class Engine(Memory, ABC):
    """Addresses are checked by the caller. Every machine makes one, so that must be cheap."""

    @abstractmethod
    def restore(self, snapshot: Snapshot) -> None:
        """Going back to the same memory again costs only what was touched."""

    @abstractmethod
    def run(self, registers: AnyRegisters, deadline: float) -> Stop:
        """Run from `registers`, at most until `time.monotonic()` reaches `deadline`.

        After a system call the FPU is as the guest left it. After any other stop it may be reset.
        """

    @abstractmethod
    def changes(self) -> Iterator[tuple[int, Bytes]]:
        """Dirty pages with their addresses, among which are all that differ from the snapshot."""

    @abstractmethod
    def close(self) -> None:
        """A restore opens it again."""

    def release(self) -> None:
        """Give the guest's memory back until the next restore."""
        self.close()

    def grace(self, deadline: float) -> float:
        """The seconds by which compiling has put off `deadline`."""
        return 0.0

    def diverting(self, address: int, to: int) -> AbstractContextManager[None]:
        """Send the guest elsewhere at `address`, from the next restore. Only emulators can."""
        return nullcontext()


class Debugger(Engine):
    """An engine that can be watched as it runs."""

    @abstractmethod
    def watch(self, address: int, callback: Callable[[AnyRegisters], None]) -> None: ...

    @abstractmethod
    def watch_coverage(self, callback: Callable[[range], None]) -> None:
        """From the next restore, be told at least once of each block of code that runs."""

    @abstractmethod
    def float_registers(self) -> tuple[list[bytes], list[float]]:
        """The XMM registers and ST(0) to ST(7), for use inside a `watch` callback."""
