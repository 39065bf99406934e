"""What a binary holds, and what it would need, as text. None of its code runs."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from tgen.emulator.debug.disassembly import LONGEST_INSTRUCTION, check_count, disassemble, listing
from tgen.emulator.debug.symbols import known_names
from tgen.emulator.images.pe import Image, Import
from tgen.emulator.inspection.compilers import compiler_of
from tgen.emulator.memory.regions import Protection
from tgen.emulator.windows.loader import PeModule
from tgen.errors import InputError

_LETTERS = {Protection.READ: "r", Protection.WRITE: "w", Protection.EXECUTE: "x"}


def summary(image: Image) -> Iterator[tuple[str, str]]:
    base = image.preferred_base
    yield "Kind", f"32-bit x86 {'DLL' if image.is_dll else 'program'}"
    yield "Base", f"{base:#x}, {'relocatable' if image.relocatable else 'fixed'}"
    yield "In memory", f"{image.size:,} bytes"
    yield "Entry point", f"{base + image.entry_offset:#x}" if image.entry_offset else "none"
    yield "Compiler", compiler_of(image)
    if not image.is_dll:
        yield "Stack", f"{image.stack_reserve:,} bytes reserved"
    yield "Its data", "is not executable" if image.nx_compatible else "may run (no NX_COMPAT)"


def tls_callbacks(image: Image) -> Iterator[str]:
    yield f"TLS callbacks ({len(image.tls_callbacks):,}):"
    yield from (f"  {image.preferred_base + offset:#010x}" for offset in image.tls_callbacks)


def sections(image: Image) -> Iterator[str]:
    yield f"Sections ({len(image.sections)}):"
    for each in image.sections:
        start = image.preferred_base + each.offset
        protection = "".join(
            letter if bit in each.protection else "-" for bit, letter in _LETTERS.items()
        )
        yield f"  {start:#010x}  {each.size:>11,} bytes  {protection}  {each.name}"


def exports(image: Image) -> Iterator[str]:
    symbols, forwards = defaultdict(list), defaultdict(list)
    for symbol, offset in image.exports.items():
        symbols[offset].append(_symbol_text(symbol))
    for symbol, target in image.forwards.items():
        forwards[target].append(_symbol_text(symbol))
    yield f"Exports ({len(symbols) + len(forwards):,}):"
    for offset, names in sorted(symbols.items()):
        yield f"  {image.preferred_base + offset:#010x}  {' '.join(names)}"
    yield from (f"  forwarded   {' '.join(names)} -> {to}" for to, names in forwards.items())


def imports(
    title: str, listed: Sequence[Import], supplier: Callable[[Import], str]
) -> Iterator[str]:
    """`supplier` names what an import would be bound to, as `Machine.supplier` does."""
    traps = sum(supplier(each) == "trap" for each in listed)
    yield f"{title} ({len(listed) - traps:,} supplied, {traps:,} would trap if called):"
    for library, wanted in groupby(listed, lambda each: each.dll):
        yield f"  {library}"
        yield from (f"    {supplier(each):<8} {_symbol_text(each.symbol)}" for each in wanted)


def _symbol_text(symbol: str | int) -> str:
    return f"#{symbol}" if isinstance(symbol, int) else symbol


def code_at(image: Image, place: int | str, count: int) -> list[str]:
    """Disassemble from an address at the preferred base, or from an export."""
    check_count(count)
    module = PeModule(image, image.preferred_base)
    address = module.export(place) if isinstance(place, str) else module.address(place)
    for section in image.sections:
        offset = address - module.base - section.offset
        if 0 <= offset < len(section.content):
            code = bytes(section.content[offset : offset + count * LONGEST_INSTRUCTION])
            return listing(disassemble(code, address, count, 32), known_names([module]))
    raise InputError(
        f"{image.name} holds no bytes for {address:#x}. Give an address inside one of its sections."
    )
