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
    widths: tuple[int, ...] = (32,)
    """Those of the guests that it runs, in bits."""


ENGINES: dict[EngineName, EngineKind] = {  # the fastest first
    "native": EngineKind(native.NativeEngine, native.self_test, (32, 64)),
    "wasm": EngineKind(wasm.WasmEngine, wasm.self_test, (32, 64)),
    "unicorn": EngineKind(UnicornEngine, widths=(32, 64)),
}
DEBUGGER: Callable[[], Debugger] = UnicornEngine


@dataclass(frozen=True)
class EngineChoice:
    name: EngineName
    reason: str


def why_not(engine: EngineName, bits: int = 32) -> str | None:
    """In a sentence, unless it can run such a guest on this host."""
    if bits not in ENGINES[engine].widths:
        return f"The {engine} engine cannot run {bits}-bit guests."
    return ENGINES[engine].self_test()


def can_run(engine: EngineName, bits: int = 32) -> bool:
    return why_not(engine, bits) is None


def choose_engine(requested: EngineRequest = "auto", bits: int = 32) -> EngineChoice:
    """`auto` is the fastest engine whose self-test passes; the reason is one line."""
    check_choice("engine", requested, EngineRequest)
    failures: list[str] = []
    for name in ENGINES:
        if requested in ("auto", name):
            if (failure := why_not(name, bits)) is None:
                usual = "it was asked for" if requested == "unicorn" else "its self-test passed"
                return EngineChoice(name, " ".join(failures) or usual)
            failures.append(failure)
    raise EngineError(f"{failures[0]} Use --engine auto or --engine unicorn.")
