"""The text of a fault report."""

from typing import TYPE_CHECKING

from tgen.emulator.faults import GuestFault

if TYPE_CHECKING:
    from tgen.emulator.machine import Machine


def describe(machine: "Machine", fault: GuestFault) -> str:
    return f"{fault.cause}\n{fault.registers}"
