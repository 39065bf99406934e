"""Deciding what each import is bound to."""

from typing import Literal

from tgen.emulator.gate import Gate
from tgen.emulator.loader import Module
from tgen.emulator.pe import Import
from tgen.emulator.runtime import answers_to
from tgen.emulator.shims import Shim

Supplier = Literal["shim", "module", "runtime", "trap"]


class Linker:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._shims: dict[str, int] = {}
        self.modules: tuple[Module, ...] = ()
        """In the order of loading; the C runtime is the first."""

    def provide(self, shim: Shim) -> None:
        address = self._gate.add_shim(shim)
        for name in shim.names:
            library, is_ordinal, number = name.rpartition("#")
            self._shims[f"{_stem(library)}#{number}" if is_ordinal else name] = address

    def resolve(self, wanted: Import) -> tuple[Supplier, int | None]:
        """A shim comes first, then a loaded DLL of that name, then the C runtime."""
        symbol, library = wanted.symbol, _stem(wanted.dll)
        key = symbol if isinstance(symbol, str) else f"{library}#{symbol}"
        if key in self._shims:
            return "shim", self._shims[key]
        for module in self.modules[1:]:
            if _stem(module.name) == library and symbol in module.image.exports:
                return "module", module.export(symbol)
        # The runtime's ordinals are its own, so only names match.
        if self.modules and isinstance(symbol, str) and answers_to(wanted.dll):
            runtime = self.modules[0]
            if symbol in runtime.image.exports:
                return "runtime", runtime.export(symbol)
        return "trap", None

    def bind(self, wanted: Import) -> int:
        return self.resolve(wanted)[1] or self._gate.add_trap(str(wanted))


def _stem(library: str) -> str:
    return library.lower().removesuffix(".dll")
