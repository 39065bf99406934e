"""tgen's own DLLs, of either width. They import nothing, so they need no loader."""

from pathlib import Path
from typing import Any

import pefile

from tgen.emulator.memory.regions import round_up


class HelperDll:
    def __init__(self, path: Path) -> None:
        # Given bytes, pefile would run a full garbage collection before it relocates.
        self._file: Any = pefile.PE(data=bytearray(path.read_bytes()))
        self.size: int = self._file.OPTIONAL_HEADER.SizeOfImage
        self.writable = [
            range(each.VirtualAddress, each.VirtualAddress + round_up(each.Misc_VirtualSize))
            for each in self._file.sections
            if each.IMAGE_SCN_MEM_WRITE
        ]

    def at(self, base: int) -> tuple[bytes, dict[str, int]]:
        """Its image at this address, and where each export is. Call it once."""
        file = self._file
        exports = {e.name.decode(): base + e.address for e in file.DIRECTORY_ENTRY_EXPORT.symbols}
        moved_to = base if hasattr(file, "DIRECTORY_ENTRY_BASERELOC") else None
        return bytes(file.get_memory_mapped_image(ImageBase=moved_to)), exports
