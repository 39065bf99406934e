"""Names for a guest's addresses, and the calls that led to one."""

import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress

from tgen.emulator.debug.disassembly import Instruction, disassemble
from tgen.emulator.loader import Module
from tgen.emulator.memory import BadAddressError, Rights, find_region, rights_at
from tgen.emulator.view import MachineView

_CALL_LENGTHS = (5, 6, 2, 3, 7, 4)  # the commonest first
_NEAR_AN_EXPORT = 0x1000
_STACK_SCANNED = 0x10000


def export_names(module: Module) -> dict[int, str]:
    """Where code has several names, the plainest: `malloc` rather than `??2@YAPAXI@Z`."""
    names = [name for name in module.image.exports if isinstance(name, str)]
    names.sort(key=lambda name: (name[:1].isalpha(), -len(name)))
    return {module.export(name): name for name in names}


def known_names(modules: Iterable[Module]) -> dict[int, str]:
    """The exports, and the slots through which imports are called."""
    names: dict[int, str] = {}
    for module in modules:
        names |= export_names(module)
        names |= {module.base + each.offset: str(each) for each in module.imports}
    return names


def module_at(machine: MachineView, address: int) -> Module | None:
    return next((module for module in machine.modules if address in module), None)


def is_code(machine: MachineView, address: int) -> bool:
    executable = Rights.EXECUTE in rights_at(machine.regions, address)
    return executable and module_at(machine, address) is not None


def locate(machine: MachineView, address: int) -> str:
    """`game.exe+0x1a2b`, with the export before it and its unrelocated address where they help."""
    module = module_at(machine, address)
    if module is None:
        region = find_region(machine.regions, address)
        return region.name if region else "no memory"
    offset, exports = address - module.base, export_names(module)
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
                (call,) = disassemble(machine.read(address - length, length), address - length, 1)
                if call.end == address and call.text.startswith("call"):
                    return call
    return None


def call_stack(machine: MachineView, esp: int) -> Iterator[Instruction]:
    """The calls whose return addresses are on the stack, innermost first.

    Optimised code keeps no frame pointers, so this scans, and may also find finished calls.
    """
    start = max(esp, machine.stack.start) & ~3
    size = max(0, min(machine.stack.end - start, _STACK_SCANNED))
    calls: dict[int, Instruction | None] = {}
    for (word,) in struct.iter_unpack("<I", machine.read(start, size)):
        if word not in calls:
            calls[word] = call_before(machine, word)
        if call := calls[word]:
            yield call
