"""A guest at one moment, as plain data. An engine runs a snapshot, and knows nothing else."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

from tgen.emulator.cpu.architecture import X86, Architecture
from tgen.emulator.memory.pages import Bytes, MemoryImage
from tgen.emulator.memory.regions import Protection


class HostState(Protocol):
    """Something that the host keeps for the guest, such as an open database."""

    def save(self) -> Any:
        """A value that later changes to the state leave as it is."""

    def load(self, saved: Any, /) -> None: ...


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    """Everything that a call can change. The FPU's state is in its memory: see `gate.py`."""

    memory: MemoryImage
    architecture: Architecture = X86
    fs: int = 0
    gs: int = 0
    """The bases of these two segments."""
    gate: range = range(0)
    """The addresses of the code through which the guest reaches the host."""
    runs_data: bool = False
    """Whether all memory is executable whatever its protection, as for programs older than NX."""
    portable: bool = False
    """Whether the real CPU must stop short of instructions whose results differ between CPUs."""
    stack_pointer: int = 0
    state: tuple[Any, ...] = ()
    """What the process and each `HostState` saved."""
    owner: int = 0
    """Only the machine that took it has the shims that its memory leads to."""

    @cached_property
    def as_run(self) -> MemoryImage:
        """Its memory, with `runs_data` applied."""
        if not self.runs_data:
            return self.memory
        return tuple(
            each.cut(
                each.region.start, each.region.end, each.region.protection | Protection.EXECUTE
            )
            for each in self.memory
        )

    def view(self, address: int, size: int) -> Bytes | None:
        """Its own bytes, which must not be changed. None unless they lie in one region."""
        for saved in self.memory:
            if 0 <= (offset := address - saved.region.start) <= saved.region.size - size:
                return saved.read(offset, size)
        return None
