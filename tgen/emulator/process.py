"""What a kind of guest supplies: its modules, its thread, and the answers to its calls out.

A new kind of guest is a subclass. It builds its memory in the address space, and knows no engine.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

from tgen.emulator.cpu.architecture import AnyRegisters
from tgen.emulator.cpu.conventions import Abi
from tgen.emulator.engines.protocol import Stop
from tgen.emulator.gate import Gate
from tgen.emulator.memory.address_space import AddressSpace
from tgen.emulator.memory.regions import PAGE, Region, round_up
from tgen.emulator.modules import Module
from tgen.emulator.snapshot import HostState
from tgen.emulator.view import MachineControl
from tgen.errors import LimitError
from tgen.limits import MIB


class Process(ABC):
    abi: Abi
    gate: Gate
    heap: Region
    """Where `allocate` finds room."""
    stack: Region
    code_room = range(0)
    """Addresses for code that the host writes."""
    fs = gs = 0
    has_block_headers = False
    """Whether the heap is that of tgen's C runtime, whose blocks `HeapBlocks` can find."""
    trusts_real_faults = False
    """Whether a fault on the real CPU stands, with no replay under Unicorn."""

    def __init__(self, machine: MachineControl, space: AddressSpace) -> None:
        self.machine, self.space = machine, space
        self.states: list[HostState] = []
        """Its part of every snapshot."""

    @property
    @abstractmethod
    def modules(self) -> Sequence[Module]: ...

    @abstractmethod
    def begin(self) -> None:
        """Finish setting up, now that the machine can make calls."""

    @abstractmethod
    def allocate(self, size: int) -> int:
        """Zeroed memory."""

    @abstractmethod
    def free(self, address: int) -> None: ...

    @abstractmethod
    def resume(self, stop: Stop, note: Callable[[str], None]) -> AnyRegisters:
        """How the guest goes on from a stop that is no shim, or else raise its fault.

        `note` takes the text of a call that was served, for reports and traces.
        """

    def calling(self, *, is_nested: bool) -> AbstractContextManager[None]:
        """Surrounds each call from the host."""
        return nullcontext()

    @property
    def regions(self) -> tuple[Region, ...]:
        """The memory that the guest has, by its own account."""
        return self.space.regions

    def check_in_use(self, region: Region, start: int, end: int) -> None:  # noqa: B027
        """Raise BadAddressError if this part of a region is none of `regions`."""

    def is_in_use(self, address: int) -> bool:
        return True

    @property
    def stacks(self) -> list[Region]:
        return [self.stack]

    @property
    def runs_data(self) -> bool:
        return False

    @property
    def output(self) -> bytes:
        return b""

    @property
    def warnings(self) -> list[str]:
        return []


def checked_size(what: str, size: int, limit: int) -> int:
    if not 16 * PAGE <= size <= limit:
        raise LimitError(
            f"A {what} of {size:,} bytes is out of range. Give 64 KiB to {limit // MIB} MiB."
        )
    return round_up(size)
