"""A machine's state at one moment."""

from dataclasses import dataclass
from typing import Any, Protocol

from tgen.emulator.address_space import MemoryImage
from tgen.emulator.gate import Gate
from tgen.emulator.loader import Module


class HostState(Protocol):
    """Something that the host keeps for the guest, such as an open database."""

    def save(self) -> Any:
        """A value that later changes to the state leave as it is."""

    def load(self, saved: Any, /) -> None: ...


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    """Everything that a call can change. Only the machine that took it can restore it."""

    _gate: Gate
    _memory: MemoryImage
    _as_mapped: MemoryImage
    """The same for other engines, but all executable if the process may run its data."""
    _modules: tuple[Module, ...]
    _esp: int
    _host: tuple[tuple[HostState, Any], ...]

    def view(self, address: int, size: int) -> memoryview | None:
        """Its own bytes, not copied and not to be changed. None unless they lie in one region."""
        for saved in self._memory:
            if 0 <= (offset := address - saved.region.start) <= saved.region.size - size:
                return saved.view[offset : offset + size].toreadonly()
        return None
