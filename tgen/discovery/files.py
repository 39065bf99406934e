"""A program's memory, from a PE file, an ELF file or a dump. Nothing of it runs."""

import io
import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pefile
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from tgen import limits
from tgen.emulator import DumpMachine
from tgen.emulator.cpu.architecture import X86, X86_64
from tgen.emulator.faults import printable
from tgen.emulator.finding.scanning import Scanner
from tgen.emulator.images import elf
from tgen.emulator.images.dump_files import open_dump
from tgen.emulator.memory.address_space import AddressSpace
from tgen.emulator.memory.regions import PAGE, Protection, Region, round_up
from tgen.emulator.modules import Module
from tgen.errors import InputError, LimitError
from tgen.profile.expressions.tree import suggest

_PE_CPUS, _ELF_CPUS = {0x14C: X86, 0x8664: X86_64}, {"EM_386": X86, "EM_X86_64": X86_64}
_DUMP_MARKS = (b"MDMP", b"\x28\xb5\x2f\xfd")
_ELF_BASE = 0x5600_0000
"""For a program that may lie anywhere. At 0, every small number would look like a pointer."""
_ABSOLUTE, _RELATIVE = 1, 8


@dataclass(frozen=True)
class Loaded:
    scanner: Scanner
    is_windows: bool
    imports: Mapping[int, str]
    """The names of other modules' functions, by the words that lead to them."""
    prefix: str = ""
    """What a profile writes before an address in it."""


class FileModule(Module):
    def __init__(self, name: str, base: int, size: int, preferred_base: int) -> None:
        if not 0 < size <= limits.IMAGE_BYTES:
            raise LimitError(
                f"{name} claims {size:,} bytes of memory, and the limit is "
                f"{limits.IMAGE_BYTES:,}. It may be packed or damaged: give a dump of it."
            )
        super().__init__(name, base, round_up(size), preferred_base)
        self.symbols: dict[str | int, int] = {}

    @property
    def exports(self) -> Mapping[str | int, int]:
        return self.symbols

    def symbols_named(self, name: str) -> list[int]:
        return []


def load(path: Path, module: str | None = None) -> Loaded:
    """`module` names a library of a dump, in place of its program."""
    try:
        with path.open("rb") as file:
            head = file.read(18)
            if head.startswith(_DUMP_MARKS) or (head[:4], head[16:]) == (elf.MAGIC, b"\4\0"):
                return _from_dump(path, module)
            if module:
                raise InputError(f"{path.name} is no dump. Give the library's own file.")
            if not head.startswith((b"MZ", elf.MAGIC)):
                raise InputError(
                    f"{path.name} is no PE file, ELF program or dump. If it is a script or an "
                    "installer, give the program that it starts."
                )
            if path.stat().st_size > limits.BINARY_BYTES:
                raise LimitError(
                    f"{path.name} has more than {limits.BINARY_BYTES:,} bytes, which is the "
                    "limit. Strip it, or give a dump of it."
                )
            data = head + file.read(limits.BINARY_BYTES)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        return (_from_pe if head.startswith(b"MZ") else _from_elf)(path.name, data)
    except InputError:  # a ValueError too, and has its own remedy
        raise
    except (
        pefile.PEFormatError,
        ELFError,
        struct.error,
        LookupError,
        ValueError,
        OverflowError,
        MemoryError,
    ) as error:
        raise InputError(f"{path.name} is damaged ({error}). Copy it again.") from None


def _from_dump(path: Path, name: str | None) -> Loaded:
    dump = open_dump(path)
    with DumpMachine(dump) as machine:
        image, modules, architecture = machine.memory(), machine.modules, machine.architecture
    by_name = {each.name.lower(): each for each in modules}
    if not (module := by_name.get(name.lower()) if name else modules[0]):
        raise InputError(f"{name} is not in the dump. {printable(suggest(str(name), by_name))}")
    scanner, imports = Scanner(image, architecture, module), {}
    names = {at: n for each in modules if each is not module for at, n in each.names.items()}
    for pages in scanner.pages:
        words = pages.read().view(f"<u{scanner.word}")
        for n in np.flatnonzero(np.isin(words, np.array([*names], words.dtype))).tolist():
            imports[pages.region.start + n * scanner.word] = names[int(words[n])]
    prefix = "" if module is modules[0] else f"{module.name}!"
    return Loaded(scanner, dump.contents.system == "windows", imports, prefix)


def _from_pe(name: str, data: bytes) -> Loaded:
    pe: Any = pefile.PE(data=data, fast_load=True, max_symbol_exports=1 << 17)
    pe.parse_data_directories([0, 1])  # exports and imports
    header, architecture = pe.OPTIONAL_HEADER, _PE_CPUS.get(pe.FILE_HEADER.Machine)
    if not architecture or any(each.Size for each in header.DATA_DIRECTORY[14:15]):
        raise InputError(f"{name} is for .NET or for another CPU. Give an x86 or x86-64 build.")
    module = FileModule(name, base := header.ImageBase, header.SizeOfImage, base)
    module.entry = base + header.AddressOfEntryPoint
    space = _space(module)
    space.write(base, data[: min(header.SizeOfHeaders, PAGE)])
    for each in pe.sections:
        start, size = base + each.VirtualAddress, each.Misc_VirtualSize or each.SizeOfRawData
        if each.SizeOfRawData and each.PointerToRawData + min(size, each.SizeOfRawData) > len(data):
            raise ValueError("it is cut short")
        flags = 1 + 2 * each.IMAGE_SCN_MEM_WRITE + 4 * each.IMAGE_SCN_MEM_EXECUTE
        _place(space, module, range(start, start + size), flags, each.get_data()[:size])
    for each in getattr(getattr(pe, "DIRECTORY_ENTRY_EXPORT", None), "symbols", ()):
        if each.name and not each.forwarder:
            module.symbols[each.name.decode("latin-1")] = base + each.address
    imported = (each for dll in getattr(pe, "DIRECTORY_ENTRY_IMPORT", ()) for each in dll.imports)
    imports = {each.address: each.name.decode("latin-1") for each in imported if each.name}
    return Loaded(Scanner(space.capture(), architecture, module), True, imports)


def _from_elf(name: str, data: bytes) -> Loaded:
    file: Any = ELFFile(io.BytesIO(data))
    if not (architecture := _ELF_CPUS.get(file["e_machine"])):
        raise InputError(f"{name} is for another CPU. Give an x86 or x86-64 build.")
    image = elf.read_elf(io.BytesIO(data))
    module = FileModule(name, image.preferred_base or _ELF_BASE, image.size, image.preferred_base)
    shift, space, imports = module.base - module.preferred_base, _space(module), {}
    module.entry = shift + file["e_entry"]
    module.symbols |= {name: module.base + offsets[0] for name, offsets in image.symbols.items()}
    for each in file.iter_segments("PT_LOAD"):
        span = range(shift + each["p_vaddr"], shift + each["p_vaddr"] + each["p_memsz"])
        _place(space, module, span, elf.protection_of(each["p_flags"]), each.data())
    word = architecture.pointer_size
    for place, kind, symbol, addend in _relocations(file):
        if (place := place + shift) not in module:
            raise ValueError("a relocation lies outside it")
        if symbol and not symbol["st_value"]:
            imports[place] = symbol.name
        elif symbol or kind == _RELATIVE:
            if addend is None:
                held = int.from_bytes(space.read(place, word).tobytes(), "little")
                addend = held if kind in (_ABSOLUTE, _RELATIVE) else 0
            value = shift + addend + (symbol["st_value"] if symbol else 0)
            space.write(place, architecture.wrap(value).to_bytes(word, "little"))
    return Loaded(Scanner(space.capture(), architecture, module), False, imports)


def _relocations(file: Any) -> Iterator[tuple[int, int, Any, int | None]]:
    """Place, type, symbol and addend. pyelftools would take seconds over a game's tables."""
    word, symbols = file.elfclass // 8, dict[int, Any]()
    for section in file.iter_sections():
        if section["sh_type"] == "SHT_RELR":
            yield from ((e["r_offset"], _RELATIVE, None, None) for e in section.iter_relocations())
        elif section["sh_type"] in ("SHT_REL", "SHT_RELA"):
            rows = np.frombuffer(section.data(), f"<i{word}").reshape(-1, 2 + section.is_RELA())
            table = file.get_section(section["sh_link"])
            for place, info, *addend in rows.tolist():
                number, kind = divmod(info, 1 << (32 if word == 8 else 8))
                if number and number not in symbols:
                    with suppress(AttributeError):
                        symbols[number] = table.get_symbol(number)
                yield place, kind, symbols.get(number), addend[0] if addend else None


def _space(module: Module) -> AddressSpace:
    space = AddressSpace()
    space.map(Region(module.base, module.size, Protection.READ, module.name))
    return space


def _place(space: AddressSpace, module: Module, span: range, flags: int, data: bytes) -> None:
    if span and not (span.start in module and span[-1] in module and len(data) <= len(span)):
        raise ValueError("a section lies outside it")
    if span:
        space.write(span.start, data or b"\0")
        space.protect(
            span.start // PAGE * PAGE, round_up(span.stop), Protection(flags), module.name
        )
