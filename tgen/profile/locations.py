"""Where a profile's locations lie: `0x401000`, `"noise"`, `"#3"` or `"other.dll!noise"`.

A location may also be an expression with `vtable`, `pattern` or `user_of`.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Self

from tgen.emulator import Image
from tgen.emulator.faults import printable
from tgen.emulator.finding.finder import Finder
from tgen.emulator.finding.scanning import only
from tgen.emulator.guest import AnyGuest
from tgen.emulator.modules import Module
from tgen.emulator.windows.dll_names import stem
from tgen.emulator.windows.loader import PeModule
from tgen.errors import InputError
from tgen.profile.expressions.tree import FINDERS, suggest


def has_finder(location: int | str) -> bool:
    return bool(re.search(rf"\b({'|'.join(FINDERS)})\s*\(", str(location)))


class Binaries:
    """A profile's binary and then its libraries, or the modules of its dump."""

    finder: Finder
    """Only those of a machine have one."""

    def __init__(self, modules: Sequence[Module], named: Iterable[int | str] = ()) -> None:
        self.modules, self.main = modules, modules[0]
        self.used = self.reached_by(named)
        """Those that start with the process."""
        self._found: dict[int | str, int] = {}

    @classmethod
    def unloaded(cls, images: Sequence[Image]) -> Self:
        """As if each lay at its preferred base: enough to check a location."""
        return cls([PeModule(i, i.preferred_base) for i in images])

    @classmethod
    def of(
        cls, machine: AnyGuest, modules: Sequence[Module] = (), named: Iterable[int | str] = ()
    ) -> Self:
        binaries = cls(modules or machine.modules, named)
        binaries.finder = Finder(machine.memory(), machine.architecture, binaries.modules)
        return binaries

    def reached_by(self, locations: Iterable[int | str]) -> list[PeModule]:
        """The binary, and the libraries that these lie in or are forwarded to."""
        names = {stem(self.main.name)}
        for module, place in map(self._split, locations):
            names.add(stem(module.name))
            if isinstance(module, PeModule) and (target := module.image.forwards.get(place)):
                names.add(stem(target.dll))
        return [m for m in self.modules if isinstance(m, PeModule) and stem(m.name) in names]

    def owner(self, location: int | str) -> Module:
        return self._split(location)[0]

    def exports(self, name: str) -> bool:
        return self.main.has_export(name)

    def locate(self, location: int | str) -> int:
        if isinstance(location, int):
            return _address(self.main, location)
        if location not in self._found:
            self._found[location] = self._find(location)
        return self._found[location]

    def _split(self, location: int | str) -> tuple[Module, int | str]:
        if (
            isinstance(location, int)
            or "!" not in location
            or has_finder(location)
            or self.main.has_export(location)
        ):
            return self.main, location
        library, _, place = location.partition("!")
        for module in self.modules:
            if stem(library.strip()) in (stem(module.name), module.name.partition(".so")[0]):
                return module, place.strip()
        advice = suggest(library, [module.name for module in self.modules])
        where = "listed under [[library]]" if isinstance(self.main, PeModule) else "in the dump"
        raise InputError(f"{library[:60]} is not {where}. {advice}")

    def _find(self, location: str) -> int:
        module, place = self._split(location)
        name = str(place)
        if module.has_export(name):
            return module.export(name)
        if re.fullmatch("0[xX][0-9a-fA-F]{1,16}", name):
            return _address(module, int(name, 16))
        if re.fullmatch("#[0-9]{1,5}", name) and module.has_export(int(name[1:])):
            return module.export(int(name[1:]))
        if name and (found := module.symbols_named(name)):
            return only(found, f"'{name}'", self.modules, "")
        raise InputError(
            f"{module.name} does not export '{name[:200]}'. {self._advice(module, name)}"
        )

    def _advice(self, module: Module, name: str) -> str:
        if advice := _as_hexadecimal(module, name):
            return advice
        for other in self.modules:
            if other.has_export(name):
                return f"Did you mean '{other.name}!{name}'?"
        names = [each for each in module.exports if isinstance(each, str)]
        # A decorated name holds the plain one: _f@8, ?f@@YAHH@Z.
        near = [each for each in names if name in each] or names
        if not near:
            return "It exports no names, so give an address."
        return printable(suggest(name, near))


def _address(module: Module, address: int) -> int:
    start, end = module.preferred_base, module.preferred_base + module.size
    if not start <= address < end:
        raise InputError(
            f"{address:#x} lies outside {module.name}, which spans {start:#x} to {end:#x}. "
            + (
                _as_hexadecimal(module, str(address))
                or "Give an address at the preferred base, not a file offset."
            )
        )
    return module.address(address)


def _as_hexadecimal(module: Module, text: str) -> str | None:
    """Advice for an address as disassemblers show it: 401000, 401000h or sub_401000."""
    digits = re.fullmatch(r"(?:FUN_|sub_)?([0-9a-fA-F]{1,16})h?", text)
    if digits and 0 <= int(digits[1], 16) - module.preferred_base < module.size:
        return f"Did you mean {int(digits[1], 16):#x}?"
    return None
