"""A program or a library in a guest's memory, whatever its file format."""

import difflib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property

from tgen.errors import InputError


class Module(ABC):
    entry: int | None = None
    linked_at = 0
    """The time stamp by which debuggers match it with its file."""

    def __init__(self, name: str, base: int, size: int, preferred_base: int) -> None:
        self.name, self.base, self.size, self.preferred_base = name, base, size, preferred_base

    @property
    @abstractmethod
    def exports(self) -> Mapping[str | int, int]:
        """Addresses, by name and by ordinal."""

    @cached_property
    def names(self) -> dict[int, str]:
        """Where code has several names, the plainest: `malloc` rather than `??2@YAPAXI@Z`."""
        names = [name for name in self.exports if isinstance(name, str)]
        names.sort(key=lambda name: (name[:1].isalpha(), -len(name)))
        return {self.exports[name]: name for name in names}

    @property
    def import_slots(self) -> Mapping[int, str]:
        """What the words lead to, through which it calls other modules."""
        return {}

    def has_export(self, symbol: str | int) -> bool:
        return symbol in self.exports

    def export(self, symbol: str | int) -> int:
        if symbol in (exports := self.exports):
            return exports[symbol]
        names = [name for name in exports if isinstance(name, str)]
        near = [name for name in names if str(symbol).lower() in name.lower()]
        near = difflib.get_close_matches(str(symbol), names, 1) or near
        remedy = f"Did you mean {near[0]!r}?" if near else "`tgen inspect` lists its exports."
        raise InputError(f"{self.name} does not export {symbol!r}. {remedy}")

    @abstractmethod
    def symbols_named(self, name: str) -> list[int]:
        """Addresses from a symbol table, where there is one."""

    def address(self, at_preferred_base: int) -> int:
        """Where an address from a disassembler lies now."""
        address = at_preferred_base - self.preferred_base + self.base
        if address not in self:
            raise InputError(
                f"{at_preferred_base:#x} lies outside {self.name}, which spans "
                f"{self.preferred_base:#x} to {self.preferred_base + self.size:#x}. "
                "Give a virtual address at the preferred base, not a file offset."
            )
        return address

    def __contains__(self, address: int) -> bool:
        return 0 <= address - self.base < self.size

    def __repr__(self) -> str:
        return f"<Module {self.name} at {self.base:#x}>"
