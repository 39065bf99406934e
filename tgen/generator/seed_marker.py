"""Giving a dump another seed, by writing it over every copy of the one that the game ran with."""

from tgen.emulator.finding.scanning import find_number
from tgen.emulator.guest import AnyGuest
from tgen.emulator.memory.regions import Protection
from tgen.errors import InputError


def replace_marker(machine: AnyGuest, marker: int, seed: int, seed_bits: int) -> dict[int, int]:
    """Gives each number that was replaced with its replacement, for the registers."""
    writable = [each for each in machine.memory() if Protection.WRITE in each.region.protection]
    replaced, places = {}, dict[int, int]()
    # A game with 64-bit seeds often keeps the low half alone as well.
    for size in sorted({4, seed_bits // 8}):
        old = marker % 256**size
        replaced[old] = seed % 256**size
        places |= dict.fromkeys(find_number(writable, old, size, step=4), size)
    if not places:
        raise InputError(f"the dump holds no {marker:#x}. Run the game with that as its seed.")
    for address, size in places.items():
        machine.write(address, (seed % 256**size).to_bytes(size, "little"))
    return replaced
