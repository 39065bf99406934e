"""From a C++ class's name to its table of virtual functions, through run-time type information."""

import re
from collections.abc import Iterator

from tgen.emulator.finding.scanning import Scanner

_PLAIN = re.compile(r"\w+(::\w+)*", re.ASCII)
_ITANIUM_NAME = re.compile(rb"\*?((?:N|St)?\d\w+)\0")
_VISUAL_NAME = re.compile(rb"(\.\?A[UV]([!-~]+)@@)\0")
_LONGEST_NAME = 512


def vtables(scanner: Scanner, name: str) -> list[int]:
    """What an object's first word holds. `name` is plain, or as its compiler mangled it."""
    if not name:  # which every zero byte would spell
        return []
    return sorted({*_itanium(scanner, name), *_visual_cpp(scanner, name)})


def mangled(name: str) -> str:
    """As GCC and Clang spell a plain name, with no arguments."""
    parts = [f"{len(part)}{part}" for part in name.split("::")]
    return parts[0] if len(parts) == 1 else f"N{''.join(parts)}E"


def _itanium(scanner: Scanner, name: str) -> Iterator[int]:
    """A type_info is [its own vtable, name], and before a vtable lie [0, type_info]."""
    spellings, word = [name], scanner.word
    if _PLAIN.fullmatch(name):
        spellings += (mangled(name), mangled(f"_GLOBAL__N_1::{name}"))
    # GCC puts a star before the name of a class that is private to its file.
    texts = (at for each in spellings for at in scanner.matches(re.escape(each.encode()) + b"\0"))
    for text in texts:
        starts = [text, text - 1] if scanner.read(text - 1, 1) == b"*" else [text]
        for info in (at - word for start in starts for at in scanner.holders(start)):
            for at in scanner.holders(info):
                # An abstract class has no destructors in its first two slots.
                slots = (scanner.number(at + n * word) for n in (1, 2, 3))
                if not scanner.number(at - word) and scanner.is_code(next(filter(None, slots), 0)):
                    yield at + word


def _visual_cpp(scanner: Scanner, name: str) -> Iterator[int]:
    """A vtable follows a pointer to a locator: [version, 0, _, type descriptor].

    The descriptor has its name after two pointers. On 64 bits the locator holds its offset.
    """
    inner = re.escape("@".join(name.split("::")[::-1]).encode())
    pattern = rb"\.\?A[UV]" + inner + rb"(@\?A0x\w+)?@@\0"
    is_wide = scanner.word == 8
    for text in scanner.matches(re.escape(name.encode()) + b"\0" if name[:1] == "." else pattern):
        descriptor = text - 2 * scanner.word - scanner.module.base * is_wide
        for locator in (at - 12 for at in scanner.holders(descriptor, 4)):
            if (scanner.number(locator, 4), scanner.number(locator + 4, 4)) == (is_wide, 0):
                starts = (at + scanner.word for at in scanner.holders(locator))
                yield from (at for at in starts if scanner.is_code(scanner.number(at)))


def class_of(scanner: Scanner, table: int) -> str | None:
    """The name by which `vtables` finds it, if this is the first vtable of a class."""
    word, module = scanner.word, scanner.module
    info, is_wide = scanner.number(table - word), word == 8
    text, offset = scanner.number(info + word), scanner.number(table - 2 * word)
    if not offset and (found := _ITANIUM_NAME.match(scanner.read_up_to(text, _LONGEST_NAME))):
        return _plain(found[1].decode())
    if (scanner.number(info, 4), scanner.number(info + 4, 4)) == (is_wide, 0):
        text = scanner.number(info + 12, 4) + module.base * is_wide + 2 * word
        if found := _VISUAL_NAME.match(scanner.read_up_to(text, _LONGEST_NAME)):
            plain = "::".join(found[2].decode().split("@")[::-1])
            return plain if _PLAIN.fullmatch(plain) else found[1].decode()
    return None


def _plain(name: str) -> str:
    parts, rest = [], name.removeprefix("N")
    while length := re.match(r"\d+", rest):
        parts.append(rest[length.end() :][: int(length[0])])
        rest = rest[length.end() + int(length[0]) :]
    plain = "::".join(parts)
    return plain.removeprefix("_GLOBAL__N_1::") if parts and mangled(plain) == name else name
