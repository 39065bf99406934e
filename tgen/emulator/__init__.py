"""Load a binary or a dump, call into it, snapshot and restore. Knows no terrain."""

from tgen.emulator.cpu.architecture import Registers
from tgen.emulator.cpu.conventions import Convention
from tgen.emulator.cpu.values import Float32, Int64, ResultType
from tgen.emulator.dump_machine import DumpMachine
from tgen.emulator.engines.protocol import EngineError
from tgen.emulator.engines.table import EngineChoice, EngineName, EngineRequest, choose_engine
from tgen.emulator.faults import FaultKind, GuestFault
from tgen.emulator.images.pe import BadBinaryError, Image, Import, Section, read_image
from tgen.emulator.machine import Machine
from tgen.emulator.memory.regions import BadAddressError, Protection, Region
from tgen.emulator.modules import Module
from tgen.emulator.shims import F32, I64, U32, U64, Pointer, shim
from tgen.emulator.snapshot import HostState, Snapshot

__all__ = [
    "F32",
    "I64",
    "U32",
    "U64",
    "BadAddressError",
    "BadBinaryError",
    "Convention",
    "DumpMachine",
    "EngineChoice",
    "EngineError",
    "EngineName",
    "EngineRequest",
    "FaultKind",
    "Float32",
    "GuestFault",
    "HostState",
    "Image",
    "Import",
    "Int64",
    "Machine",
    "Module",
    "Pointer",
    "Protection",
    "Region",
    "Registers",
    "ResultType",
    "Section",
    "Snapshot",
    "choose_engine",
    "read_image",
    "shim",
]
