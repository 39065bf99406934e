"""The engines by name, and which of them this host gets. A new one is a name and a row here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from tgen.emulator.cpu.values import check_choice
from tgen.emulator.engines.native import engine as native
from tgen.emulator.engines.protocol import Debugger, Engine, EngineError
from tgen.emulator.engines.unicorn.engine import UnicornEngine
from tgen.emulator.engines.wasm import engine as wasm

EngineName = Literal["unicorn", "native", "wasm"]
EngineRequest = Literal["auto", EngineName]


class EngineKind(NamedTuple):
    create: Callable[[], Engine]
    self_test: Callable[[], str | None] = lambda: None
    """Says in a sentence why the engine cannot run on this host, if it cannot."""


ENGINES: dict[EngineName, EngineKind] = {  # the fastest first
    "native": EngineKind(native.NativeEngine, native.self_test),
    "wasm": EngineKind(wasm.WasmEngine, wasm.self_test),
    "unicorn": EngineKind(UnicornEngine),
}
DEBUGGER: Callable[[], Debugger] = UnicornEngine


@dataclass(frozen=True)
class EngineChoice:
    name: EngineName
    reason: str


def can_run(engine: EngineName) -> bool:
    return ENGINES[engine].self_test() is None


def choose_engine(requested: EngineRequest = "auto") -> EngineChoice:
    """`auto` is the fastest engine whose self-test passes; the reason is one line."""
    check_choice("engine", requested, EngineRequest)
    if requested == "unicorn":
        return EngineChoice(requested, "it was asked for")
    failures: list[str] = []
    for name, kind in ENGINES.items():
        if requested in ("auto", name):
            if (failure := kind.self_test()) is None:
                return EngineChoice(name, " ".join(failures) or "its self-test passed")
            failures.append(failure)
    raise EngineError(f"{failures[0]} Use --engine auto or --engine unicorn.")
