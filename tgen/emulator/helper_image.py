"""Putting one of tgen's own DLLs, which import nothing, beside a guest, with no loader."""

from pathlib import Path
from typing import Any

import pefile

from tgen.emulator.guest import AnyGuest
from tgen.emulator.memory.regions import DATA, round_up


def add_helper(machine: AnyGuest, path: Path) -> dict[str, int]:
    """Gives its exports."""
    pe: Any = pefile.PE(data=path.read_bytes())
    base = machine.add_code(bytes(pe.OPTIONAL_HEADER.SizeOfImage), path.name)
    machine.patch(base, pe.get_memory_mapped_image(ImageBase=base))
    for section in pe.sections:
        if section.IMAGE_SCN_MEM_WRITE:
            start = base + section.VirtualAddress
            machine.protect(start, start + round_up(section.Misc_VirtualSize), DATA, path.name)
    return {each.name.decode(): base + each.address for each in pe.DIRECTORY_ENTRY_EXPORT.symbols}
