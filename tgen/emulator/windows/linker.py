"""Deciding what each import is bound to.

An import that nothing supplies is bound to an unmapped address of its own, so calling it, or
reading it as data, is a page fault that names it.
"""

from collections.abc import Iterator
from typing import Literal

from tgen import limits
from tgen.emulator.gate import Gate
from tgen.emulator.images.pe import Import
from tgen.emulator.shims import Shim
from tgen.emulator.windows.addresses import TRAPS_START
from tgen.emulator.windows.dll_names import is_of_windows, stem
from tgen.emulator.windows.loader import PeModule
from tgen.emulator.windows.runtime.host import VARIANTS, supplies, variant_of
from tgen.errors import LimitError

Supplier = Literal["shim", "module", "runtime", "trap"]

_TRAP_SIZE = 256
_LONGEST_FORWARDING = 16  # ends a ring of forwarders


class Linker:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._traps: dict[str, int] = {}
        self._shims: dict[str, int] = {}
        self._runtime_shims: dict[str, int] = {}
        self._windows_shims: dict[str, int] = {}
        self.modules: tuple[PeModule, ...] = ()
        """In the order of loading; the C runtime is the first."""

    def save(self) -> tuple[PeModule, ...]:
        return self.modules

    def load(self, saved: tuple[PeModule, ...], /) -> None:
        self.modules = saved

    def provide(self, shim: Shim, *, of_runtime: bool = False, of_windows: bool = False) -> None:
        """`of_windows` serves only what is imported from the system's own DLLs."""
        address = self._gate.add_shim(shim)
        shims = self._runtime_shims if of_runtime else self._shims
        shims = self._windows_shims if of_windows else shims
        for name in shim.names:
            library, is_ordinal, number = name.rpartition("#")
            shims[f"{stem(library)}#{number}" if is_ordinal else name] = address

    def named(self, library: str) -> Iterator[PeModule]:
        wanted = stem(library)
        return (module for module in self.modules[1:] if stem(module.name) == wanted)

    def resolve(self, wanted: Import) -> tuple[Supplier, int | None]:
        """A user's shim comes first, then a loaded DLL of that name, then the C runtime."""
        return self._follow(wanted)[1:]

    def shim_for(self, wanted: Import) -> int | None:
        """A user's."""
        symbol = wanted.symbol
        key = symbol if isinstance(symbol, str) else f"{stem(wanted.dll)}#{symbol}"
        if key in self._windows_shims and is_of_windows(wanted.dll):
            return self._windows_shims[key]
        return self._shims.get(key)

    def supplier(self, wanted: Import) -> Supplier:
        return self._follow(wanted)[1]

    def bind(self, wanted: Import) -> int:
        last, _, address = self._follow(wanted)
        return address or self.trap(str(last))

    def trap(self, name: str) -> int:
        if name not in self._traps and len(self._traps) >= limits.IMPORTS + len(VARIANTS):
            raise LimitError(f"The binaries have more than {limits.IMPORTS:,} unknown imports.")
        return self._traps.setdefault(name, TRAPS_START + len(self._traps) * _TRAP_SIZE)

    def trap_at(self, address: int) -> str | None:
        traps = self._traps.items()
        return next((name for name, start in traps if 0 <= address - start < _TRAP_SIZE), None)

    def link(self, module: PeModule) -> None:
        """Fill in where a module's imports and forwarded exports lead."""
        module.bindings.update((each, self.bind(each)) for each in module.imports)
        forwards = module.image.forwards.items()
        module.forwarded.update((symbol, self.bind(target)) for symbol, target in forwards)
        # Made now, so that a trap's address does not depend on which call asks for it first.
        for each in module.image.delay_imports:
            self.trap(stem(each.dll))
            self.bind(each)

    def needs(self, module: PeModule) -> Iterator[PeModule]:
        """The loaded modules that it imports from, directly or through forwarders."""
        for library in dict.fromkeys(each.dll for each in module.imports):
            yield from self.named(library)
        for library in dict.fromkeys(self._follow(each)[0].dll for each in module.imports):
            yield from self.named(library)

    def _follow(self, wanted: Import) -> tuple[Import, Supplier, int | None]:
        """Where forwarders lead, and what supplies that."""
        for _ in range(_LONGEST_FORWARDING):
            symbol = wanted.symbol
            if address := self.shim_for(wanted):
                return wanted, "shim", address
            for module in self.named(wanted.dll):
                if symbol in module.image.exports:
                    return wanted, "module", module.export(symbol)
                if symbol in module.image.forwards:
                    wanted = module.image.forwards[symbol]
                    break
            else:
                return wanted, *self._from_runtime(wanted)
        return wanted, "trap", None

    def _from_runtime(self, wanted: Import) -> tuple[Supplier, int | None]:
        # The runtime's ordinals are its own, so only names match.
        if isinstance(symbol := wanted.symbol, str):
            if symbol in self._runtime_shims:
                return "shim", self._runtime_shims[symbol]
            for name in (f"tgen_{variant_of(wanted.dll)}_{symbol}", symbol):
                if name in self.modules[0].image.exports and supplies(wanted.dll):
                    return "runtime", self.modules[0].export(name)
        return "trap", None
