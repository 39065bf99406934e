"""What shims, fault reports and dumps see of a machine, so that none of them imports `Machine`."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from tgen.emulator.engines.protocol import Registers
from tgen.emulator.loader import Module
from tgen.emulator.memory import Region


class MachineView(Protocol):
    """Its layout and its memory, on whichever engine is running."""

    heap: Region
    stack: Region
    runtime: Module

    @property
    def regions(self) -> tuple[Region, ...]: ...
    @property
    def modules(self) -> tuple[Module, ...]: ...
    @property
    def registers(self) -> Registers: ...
    @property
    def output(self) -> bytes: ...
    def read(self, address: int, size: int) -> bytes: ...
    def read_array(self, address: int, size: int) -> NDArray[np.uint8]: ...
    def read_u32(self, address: int) -> int: ...
    def read_string(self, address: int) -> bytes: ...
    def write(self, address: int, data: bytes) -> None: ...
