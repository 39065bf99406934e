"""`vtable`, `instance`, `pattern` and `user_of`. Each must match once."""

import re
from collections.abc import Callable, Iterable, Sequence

from tgen.emulator.cpu.architecture import Architecture
from tgen.emulator.finding.functions import Functions
from tgen.emulator.finding.rtti import vtables
from tgen.emulator.finding.scanning import Scanner, find_number, only
from tgen.emulator.guest import AnyGuest
from tgen.emulator.memory.pages import MemoryImage
from tgen.emulator.memory.regions import Protection
from tgen.emulator.modules import Module
from tgen.errors import InputError

_LONGEST_STRING = 4096
_MOST_STRINGS = 64


class Finder:
    """Looks in the first module, and in the others if that has no match.

    `image` is the memory as it was loaded, before any step.
    """

    def __init__(
        self, image: MemoryImage, architecture: Architecture, modules: Sequence[Module]
    ) -> None:
        self._image, self._architecture, self._modules = image, architecture, modules
        self._found: dict[str, int] = {}
        self._functions: dict[Module, Functions] = {}

    def vtable(self, name: str, slot: int | None = None) -> int:
        """The table, or the function in one of its slots."""
        remedy = "Give a class that has virtual functions, with its namespaces, as in ns::World."
        table = self._one(f"vtable({name!r})", lambda each: vtables(each, name), remedy)
        if slot is None:
            return table
        scanner = self._scanner(self._modules[0])
        functions = [scanner.number(table + n * scanner.word) for n in range(min(slot, 4096) + 1)]
        # Past its end lie the next table's zero and type information, or a locator.
        is_inside = all(scanner.is_code(each) or not each for each in functions)
        if not 0 <= slot < len(functions) or not is_inside or not functions[slot]:
            raise InputError(f"vtable({name!r}) has no function in slot {slot}. Count from 0.")
        return functions[slot]

    def instance(self, name: str, machine: AnyGuest) -> int:
        """The object whose class is exactly this one. Stacks, with their stale words, come last."""
        writable = (each for each in machine.memory() if Protection.WRITE in each.region.protection)
        found = find_number(writable, self.vtable(name), self._architecture.pointer_size)
        found, stacks = [*filter(machine.is_in_use, found)], machine.process.stacks
        found = [at for at in found if not any(at in each for each in stacks)] or found
        remedy = "The game has no such object yet, or it is of a class derived from this one."
        return only(found, f"instance({name!r})", self._modules, remedy)

    def pattern(self, text: str) -> int:
        regex = compile_pattern(text)
        return self._one(f"pattern({text!r})", lambda each: each.matches(regex), "Check the build.")

    def user_of(self, text: str) -> int:
        remedy = "Give a text, or a part of one, whose address one function takes."
        return self._one(f"user_of({text!r})", lambda each: self._users(each, text), remedy)

    def _users(self, scanner: Scanner, text: str) -> set[int]:
        return _users(scanner, self._functions.setdefault(scanner.module, Functions(scanner)), text)

    def _one(self, what: str, search: Callable[[Scanner], Iterable[int]], remedy: str) -> int:
        if what not in self._found:
            program, *others = self._modules
            found = sorted(search(self._scanner(program)))
            found = found or sorted(at for each in others for at in search(self._scanner(each)))
            self._found[what] = only(found, what, self._modules, remedy)
        return self._found[what]

    def _scanner(self, module: Module) -> Scanner:
        return Scanner(self._image, self._architecture, module)


def compile_pattern(text: str) -> bytes:
    pairs = re.findall(r"[0-9a-fA-F]{2}|\?\??|\S", text)
    if not all(len(each) == 2 or each == "?" for each in pairs) or {*pairs} <= {"?", "??"}:
        raise InputError("a pattern is bytes in hexadecimal, with ?? for any: '48 8B 05 ?? ??'.")
    return b"".join(b"." if "?" in each else re.escape(bytes.fromhex(each)) for each in pairs)


def _users(scanner: Scanner, functions: Functions, text: str) -> set[int]:
    """A string that is exactly the text comes before those that only hold it."""
    exact, holding = set[int](), set[int]()
    for encoding in ("utf-8", "utf-16-le") if text else ():
        data, step = text.encode(encoding), len("\0".encode(encoding))
        for count, at in enumerate(scanner.matches(re.escape(data))):
            if count == _MOST_STRINGS:
                raise InputError(f"{text[:60]!r} is in too many strings. Give more of it.")
            start = at
            while at - start < _LONGEST_STRING and _is_text(scanner.read(start - step, step)):
                start -= step
            # What lies before a string may look like text, so it starts at the first reference.
            if users := functions.referring_to(range(start, at + 1)):
                is_exact = at in users and not any(scanner.read(at + len(data), step))
                (exact if is_exact else holding).update(users[at if is_exact else min(users)])
    return exact or holding


def _is_text(character: bytes) -> bool:
    return int.from_bytes(character, "little") in range(9, 256)
