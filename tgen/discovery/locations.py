"""A function's location as a profile gives it, in the form likeliest to survive a rebuild."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from tgen.discovery.conventions import instructions
from tgen.discovery.program import Program
from tgen.emulator.finding.finder import Finder
from tgen.errors import InputError
from tgen.profile.expressions.parser import parse
from tgen.profile.expressions.tree import FINDERS
from tgen.profile.locations import Binaries, has_finder

_QUOTABLE = re.compile(r"[ !#-&(-\[\]-~]{6,100}")
_PATTERN_BYTES = (16, 32, 64, 128, 256)
_MOST_TEXTS_TRIED = 4


class Locations:
    def __init__(self, program: Program) -> None:
        self._program, scanner = program, program.scanner
        self._finder = Finder(tuple(scanner.pages), scanner.architecture, [program.module])
        self._users = Counter(text for texts in program.texts.values() for text in {*texts})

    def of(self, function: int) -> str:
        program = self._program
        name = program.module.names.get(function, "")
        if re.fullmatch(r"[\w@?$.]{1,200}", name, re.ASCII):
            return program.loaded.prefix + name
        for location in self._spellings(function):
            with suppress(InputError):
                if self.find(location) == function:
                    return location
        return f"{program.loaded.prefix}{program.shown(function):#x}"

    def find(self, location: str) -> int:
        """Any location that `of` gives, or an address as a disassembler shows it."""
        if not has_finder(location):
            place = location.strip().removeprefix(self._program.loaded.prefix)
            return Binaries([self._program.module]).locate(place)
        call = parse(location)
        is_constant = all(each.kind in ("string", "number") for each in call.operands)
        if call.kind not in FINDERS or call.kind == "instance" or not is_constant:
            raise InputError("Give an address, a name, or one vtable(), user_of() or pattern().")
        return int(getattr(self._finder, call.kind)(*(each.location for each in call.operands)))

    def _spellings(self, function: int) -> Iterator[str]:
        program = self._program
        for name, slot in program.methods.get(function, [])[:2]:
            if not {*name} & {*"\"'\\"}:  # which would end the quotes in a profile
                yield f"vtable('{name}', {slot})"
        own = [t for t in program.texts[function] if self._users[t] == 1 and _QUOTABLE.fullmatch(t)]
        for text in sorted(own, key=lambda text: abs(len(text) - 30))[:_MOST_TEXTS_TRIED]:
            yield f"user_of('{text}')"
        pattern = self._pattern(function)
        for size in _PATTERN_BYTES:
            yield f"pattern('{' '.join(pattern[:size]).rstrip('? ')}')"

    def _pattern(self, function: int) -> list[str]:
        """With ?? for whatever has four bytes, since that may be an address or a distance."""
        pairs: list[str] = []
        span = self._program.spans[function][0][: _PATTERN_BYTES[-1] + 15]
        for each in instructions(self._program, span):
            own = [f"{byte:02X}" for byte in each.bytes]
            for at, size in ((each.disp_offset, each.disp_size), (each.imm_offset, each.imm_size)):
                if at and size >= 4:
                    own[at : at + size] = ["??"] * len(own[at : at + size])
            pairs += own
        return pairs
