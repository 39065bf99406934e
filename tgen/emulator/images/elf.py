"""What a dump of a Linux process needs from the ELF files that were mapped into it."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
from elftools.elf.elffile import ELFFile

from tgen.emulator.images.dump import Symbols
from tgen.emulator.memory.regions import PAGE, Protection, round_up

MAGIC = b"\x7fELF"

_FIELDS = ["name", "value", "info", "section"]
_SYMBOL = {
    32: np.dtype(
        {"names": _FIELDS, "formats": ["<u4", "<u4", "u1", "<u2"], "offsets": [0, 4, 12, 14]}
    ),
    64: np.dtype(
        {
            "names": _FIELDS,
            "formats": ["<u4", "<u8", "u1", "<u2"],
            "offsets": [0, 8, 4, 6],
            "itemsize": 24,
        }
    ),
}
_OBJECT, _FUNCTION = 1, 2  # an indirect function's symbol is its resolver, so those are left out
_FIRST_SPECIAL_SECTION, _OLD_VERSION = 0xFF00, 0x8000


def protection_of(flags: int) -> Protection:
    """ELF has the bits for reading and executing the other way round."""
    return Protection(flags >> 2 & 1 | flags & 2 | (flags & 1) << 2)


@dataclass(frozen=True)
class ElfImage:
    preferred_base: int
    size: int
    loads: tuple[tuple[range, Protection], ...]
    """Each segment's offsets from the base."""
    symbols: Symbols

    def protection_at(self, offset: int) -> Protection:
        """No protection between its segments."""
        return next((each for span, each in self.loads[::-1] if offset in span), Protection(0))


def read_elf(file: BinaryIO) -> ElfImage:
    elf: Any = ELFFile(file)
    loads = [each.header for each in elf.iter_segments("PT_LOAD")]
    base = min((each.p_vaddr for each in loads), default=0) // PAGE * PAGE
    spans = tuple(
        (
            range(each.p_vaddr // PAGE * PAGE - base, round_up(each.p_vaddr + each.p_memsz) - base),
            protection_of(each.p_flags),
        )
        for each in loads
    )
    size = max((span.stop for span, _ in spans), default=0)
    return ElfImage(base, size, spans, _symbols(elf, base))


def _symbols(elf: Any, base: int) -> Symbols:
    """Through NumPy, since pyelftools takes seconds over a game's libraries."""
    found: dict[str, set[int]] = defaultdict(set)
    sections = {each["sh_type"]: each for each in elf.iter_sections()}
    for kind in sections.keys() & {"SHT_DYNSYM", "SHT_SYMTAB"}:
        table = np.frombuffer(sections[kind].data(), _SYMBOL[elf.elfclass])
        wanted = np.isin(table["info"] & 15, (_OBJECT, _FUNCTION))
        wanted &= (table["section"] > 0) & (table["section"] < _FIRST_SPECIAL_SECTION)
        if kind == "SHT_DYNSYM" and (versions := sections.get("SHT_GNU_versym")):
            wanted &= np.frombuffer(versions.data(), "<u2") < _OLD_VERSION
        names = sections[kind].stringtable.data()
        for at, value in table[wanted][["name", "value"]].tolist():
            found[names[at : names.find(b"\0", at)].decode("latin-1")].add(value - base)
    return {name: sorted(found[name]) for name in sorted(found)}
