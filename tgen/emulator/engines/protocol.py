"""What an engine is: memory, and a way to run until the CPU raises an exception."""

from enum import IntEnum
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from tgen.emulator.address_space import MemoryImage
from tgen.errors import TgenError

Access = Literal["read", "write", "execute"]


class EngineError(TgenError):
    """An engine cannot start, or broke down while it ran."""


class CpuDependentError(Exception):
    """The real CPU was kept from code whose result may be its own. An emulator must run it."""


class Registers(NamedTuple):
    eax: int = 0
    ecx: int = 0
    edx: int = 0
    ebx: int = 0
    esp: int = 0
    ebp: int = 0
    esi: int = 0
    edi: int = 0
    eip: int = 0
    eflags: int = 0x202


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
    registers: Registers
    """EIP is that of the instruction that stopped the run."""
    address: int = 0
    """What a page fault reached for."""
    access: Access = "read"
    refused: str = ""
    """For an invalid opcode that a real CPU would run: what the engine cannot do exactly."""


class Engine(Protocol):
    """Addresses are checked by the caller. Every machine makes one, so that must be cheap."""

    def read(self, address: int, size: int) -> NDArray[np.uint8]: ...
    def write(self, address: int, data: bytes) -> None: ...

    def run(self, registers: Registers, deadline: float) -> Stop:
        """Run from `registers`, at most until `time.monotonic()` reaches `deadline`."""

    def restore(self, image: MemoryImage) -> None: ...
    def close(self) -> None: ...
