"""Names for a guest's addresses, and the calls that led to one."""

import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress

from tgen.emulator.debug.disassembly import Instruction, disassemble
from tgen.emulator.memory.regions import BadAddressError, Protection, find_region, protection_at
from tgen.emulator.modules import Module
from tgen.emulator.view import MachineView

_CALL_LENGTHS = (5, 6, 2, 3, 7, 4)  # the commonest first
_NEAR_AN_EXPORT = 0x1000
_STACK_SCANNED = 0x10000


def known_names(modules: Iterable[Module]) -> dict[int, str]:
    """The exports, and the slots through which imports are called."""
    names: dict[int, str] = {}
    for module in modules:
        names |= {**module.names, **module.import_slots}
    return names


def module_at(machine: MachineView, address: int) -> Module | None:
    return next((module for module in machine.modules if address in module), None)


def is_code(machine: MachineView, address: int) -> bool:
    executable = Protection.EXECUTE in protection_at(machine.regions, address)
    return executable and module_at(machine, address) is not None


def locate(machine: MachineView, address: int) -> str:
    """`game.exe+0x1a2b`, with the export before it and its unrelocated address where they help."""
    module = module_at(machine, address)
    if module is None:
        region = find_region(machine.regions, address)
        return region.name if region else "no memory"
    offset, exports = address - module.base, module.names
    text = f"{module.name}+{offset:#x}"
    if near := [start for start in exports if 0 <= address - start < _NEAR_AN_EXPORT]:
        text += f" ({exports[max(near)]}+{address - max(near):#x})"
    if module.base != module.preferred_base:
        text += f", {module.preferred_base + offset:#x} at its preferred base"
    return text


def call_before(machine: MachineView, address: int) -> Instruction | None:
    """The call that would return to `address`, if there is one."""
    if is_code(machine, address):
        for length in _CALL_LENGTHS:
            with suppress(BadAddressError):
                start, bits = address - length, machine.abi.architecture.bits
                (call,) = disassemble(machine.read(start, length), start, 1, bits)
                if call.end == address and call.text.startswith("call"):
                    return call
    return None


def call_stack(machine: MachineView, top: int) -> Iterator[Instruction]:
    """The calls whose return addresses are on the stack, innermost first.

    Optimised code keeps no frame pointers, so this scans, and may also find finished calls.
    """
    start = max(top, machine.stack.start) & -machine.abi.architecture.pointer_size
    size = max(0, min(machine.stack.end - start, _STACK_SCANNED))
    calls: dict[int, Instruction | None] = {}
    for (word,) in struct.iter_unpack(machine.abi.code("ptr"), machine.read(start, size)):
        if word not in calls:
            calls[word] = call_before(machine, word)
        if call := calls[word]:
            yield call
