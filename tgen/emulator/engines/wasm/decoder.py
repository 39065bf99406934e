"""Capstone's text for an instruction, taken apart."""

import functools
import re
from typing import Literal, NamedTuple

from tgen.emulator.engines.wasm.code import Place
from tgen.emulator.engines.wasm.state import GENERAL
from tgen.emulator.windows.addresses import THREAD_BLOCK

_SIZES = {"byte": 8, "word": 16, "dword": 32, "qword": 64, "xword": 80, "tbyte": 80, "xmmword": 128}
_MEMORY = re.compile(r"(?:(\w+) )?(?:ptr )?(?:(\w\w):)?\[(.*)\]")


class Operand(NamedTuple):
    kind: Literal["register", "xmm", "mm", "st", "segment", "system", "number", "memory", "other"]
    bits: int = 0
    name: str = ""
    """The whole register that holds it."""
    value: int = 0
    """A number, the index of ST(n) or MMn, or how far up its register it lies."""
    place: Place = Place()
    segment: int = 0
    """The base that the place includes."""


_REGISTERS = {
    **{name: Operand("register", 32, name) for name in GENERAL},
    **{name[1:]: Operand("register", 16, name) for name in GENERAL},
    **{f"{name[1]}l": Operand("register", 8, name) for name in GENERAL[:4]},
    **{f"{name[1]}h": Operand("register", 8, name, 8) for name in GENERAL[:4]},
    **{f"xmm{n}": Operand("xmm", 128, f"xmm{n}") for n in range(8)},
    **{f"mm{n}": Operand("mm", 64, value=n) for n in range(8)},
    **{f"st({n})": Operand("st", 80, f"st{n}", n) for n in range(8)},
    **{name: Operand("segment", 16, name) for name in ("cs", "ds", "es", "fs", "gs", "ss")},
    **{f"{kind}r{n}": Operand("system") for kind in "cd" for n in range(8)},
}


@functools.lru_cache(1 << 14)
def operand(text: str) -> Operand:
    if text in _REGISTERS:
        return _REGISTERS[text]
    if match := _MEMORY.fullmatch(text):
        size, segment, terms = match.groups()
        base = THREAD_BLOCK if segment == "fs" else 0
        if (place := _place(terms, base)) and segment != "gs":
            return Operand("memory", _SIZES.get(size, 0), place=place, segment=base)
        return Operand("other", _SIZES.get(size, 0))
    if re.fullmatch(r"-?(0x[0-9a-f]+|\d+)", text):
        return Operand("number", value=int(text, 0))
    return Operand("other")


def _place(terms: str, displacement: int) -> Place | None:
    """None for 16-bit addressing."""
    parts = []
    for term in terms.replace(" - ", " + -").split(" + "):
        name, _, scale = term.partition("*")
        if name in GENERAL:
            parts.append(f"(shl {name} {int(scale).bit_length() - 1})" if scale else name)
        elif name[0] in "-0123456789":
            displacement += int(name, 0)
        elif name != "eiz":
            return None
    registers = "(add {} {})".format(*parts) if len(parts) == 2 else "".join(parts)
    return Place(registers, (displacement + (1 << 31)) % (1 << 32) - (1 << 31))
