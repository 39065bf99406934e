"""The full story of a fault, for whoever may see the guest's code."""

from itertools import groupby, islice

from tgen.emulator.cpu.architecture import IP, SP, AnyRegisters
from tgen.emulator.debug.disassembly import LONGEST_INSTRUCTION, disassemble, leading_up_to, listing
from tgen.emulator.debug.symbols import call_stack, is_code, known_names, locate
from tgen.emulator.faults import GuestFault, printable
from tgen.emulator.memory.regions import find_region
from tgen.emulator.view import MachineView

_BEFORE, _AFTER = 6, 4
_MOST_FRAMES = 24
_MOST_LINES, _LONGEST_LINE = 8, 200


def describe(machine: MachineView, fault: GuestFault) -> str:
    """Call this while the machine still holds the state in which the guest stopped."""
    registers = fault.registers or machine.registers
    sections = {
        "Registers": _registers(registers, machine.abi.architecture.bits // 4),
        "Code": _code(machine, registers),
        "Call stack (best effort, innermost first)": _frames(machine, registers),
        "Last host calls (oldest first)": [f"  {call}" for call in fault.host_calls],
    }
    if printed := machine.output.decode("latin-1").splitlines()[-_MOST_LINES:]:
        sections["Last output"] = [f"  {printable(line[:_LONGEST_LINE])}" for line in printed]
    parts = ("\n".join([f"{title}:", *(lines or ["  none"])]) for title, lines in sections.items())
    return "\n\n".join([fault.cause, *parts])


def last_instruction(machine: MachineView, registers: AnyRegisters) -> int | None:
    """The one that stopped; or its caller, if that is an import or a wild address."""
    if is_code(machine, registers[IP]):
        return registers[IP]
    return next((call.address for call in call_stack(machine, registers[SP])), None)


def _registers(registers: AnyRegisters, digits: int) -> list[str]:
    shown = [f"{name}={value:0{digits}x}" for name, value in registers._asdict().items()]
    return ["  " + " ".join(shown[first : first + 4]) for first in range(0, len(shown), 4)]


def _code(machine: MachineView, registers: AnyRegisters) -> list[str]:
    address = last_instruction(machine, registers)
    region = None if address is None else find_region(machine.regions, address)
    if address is None or region is None:
        return []
    start = max(region.start, address - _BEFORE * LONGEST_INSTRUCTION)
    end = min(region.end, address + _AFTER * LONGEST_INSTRUCTION)
    bits = machine.abi.architecture.bits
    before = leading_up_to(machine.read(start, address - start), address, _BEFORE, bits)
    after = disassemble(machine.read(address, end - address), address, _AFTER, bits)
    return listing([*before, *after], known_names(machine.modules), marked=address)


def _frames(machine: MachineView, registers: AnyRegisters) -> list[str]:
    lines = [f"  {registers[IP]:08x}  {locate(machine, registers[IP])}"]
    runs = groupby(call.address for call in call_stack(machine, registers[SP]))
    for address, run in islice(runs, _MOST_FRAMES):
        repeats = len(list(run))
        note = f", at least {repeats:,} times" if repeats > 1 else ""
        lines.append(f"  {address:08x}  {locate(machine, address)}{note}")
    return lines + ["  ..."] * any(runs)
