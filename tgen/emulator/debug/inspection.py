"""What a binary holds, and what it would need, as text. None of its code runs."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import groupby

from tgen.emulator.debug.disassembly import LONGEST_INSTRUCTION, check_count, disassemble, listing
from tgen.emulator.debug.symbols import known_names
from tgen.emulator.loader import Module
from tgen.emulator.memory import Rights
from tgen.emulator.pe import Image, Import
from tgen.errors import InputError

_RIGHTS = {Rights.READ: "r", Rights.WRITE: "w", Rights.EXECUTE: "x"}


def summary(image: Image) -> Iterator[tuple[str, str]]:
    base = image.preferred_base
    yield "Kind", f"32-bit x86 {'DLL' if image.is_dll else 'program'}"
    yield "Base", f"{base:#x}, {'relocatable' if image.relocatable else 'fixed'}"
    yield "In memory", f"{image.size:,} bytes"
    yield "Entry point", f"{base + image.entry_offset:#x}" if image.entry_offset else "none"


def sections(image: Image) -> Iterator[str]:
    yield f"Sections ({len(image.sections)}):"
    for each in image.sections:
        start = image.preferred_base + each.offset
        rights = "".join(letter if bit in each.rights else "-" for bit, letter in _RIGHTS.items())
        yield f"  {start:#010x}  {each.size:>11,} bytes  {rights}  {each.name}"


def exports(image: Image) -> Iterator[str]:
    symbols = defaultdict(list)
    for symbol, offset in image.exports.items():
        symbols[offset].append(f"#{symbol}" if isinstance(symbol, int) else symbol)
    yield f"Exports ({len(symbols):,}):"
    for offset, names in sorted(symbols.items()):
        yield f"  {image.preferred_base + offset:#010x}  {' '.join(names)}"


def imports(image: Image, supplier: Callable[[Import], str]) -> Iterator[str]:
    """`supplier` names what an import would be bound to, as `Machine.supplier` does."""
    traps = sum(supplier(each) == "trap" for each in image.imports)
    yield f"Imports ({len(image.imports) - traps:,} supplied, {traps:,} would trap if called):"
    for library, wanted in groupby(image.imports, lambda each: each.dll):
        yield f"  {library}"
        for each in wanted:
            name = f"#{each.symbol}" if isinstance(each.symbol, int) else each.symbol
            yield f"    {supplier(each):<8} {name}"


def code_at(image: Image, place: int | str, count: int) -> list[str]:
    """Disassemble from an address at the preferred base, or from an export."""
    check_count(count)
    module = Module(image, image.preferred_base, {})
    address = module.export(place) if isinstance(place, str) else module.address(place)
    for section in image.sections:
        offset = address - module.base - section.offset
        if 0 <= offset < len(section.content):
            code = bytes(section.content[offset : offset + count * LONGEST_INSTRUCTION])
            return listing(disassemble(code, address, count), known_names([module]))
    raise InputError(
        f"{image.name} holds no bytes for {address:#x}. Give an address inside one of its sections."
    )
