"""The translation of any one instruction."""

import functools

from tgen.emulator.engines.wasm.decoder import operand
from tgen.emulator.engines.wasm.emitter import (
    HANDLERS,
    PLACED,
    Emitter,
    Translation,
    UnsupportedError,
)
from tgen.emulator.engines.wasm.instructions import (  # noqa: F401  # each fills `HANDLERS`
    arithmetic,
    bits,
    control,
    environment,
    extensions,
    moves,
    packed,
    sse,
    strings,
    vectors,
    x87,
)
from tgen.emulator.engines.wasm.state import Dialect, Reason


def translate(
    name: str, operands: str, prefixes: bytes, dialect: Dialect, at: int, end: int
) -> Translation:
    """One that has no exact translation becomes a stop that refuses it."""
    if name not in HANDLERS:
        return stop(at, Reason.UNKNOWN)
    if name in PLACED:
        found = _translate(name, operands, prefixes, dialect, at, end)
    else:
        found = _translate_anywhere(name, operands, prefixes, dialect)
    return found or stop(at, Reason.REFUSED)


def stop(at: int, reason: Reason, detail: int = 0) -> Translation:
    out = Emitter("", b"", Dialect(), at, at)
    out.stop(reason, detail)
    return out.finish()


def _translate(
    name: str, operands: str, prefixes: bytes, dialect: Dialect, at: int = 0, end: int = 0
) -> Translation | None:
    out = Emitter(name, prefixes, dialect, at, end)
    try:
        HANDLERS[name](out, *map(operand, operands.split(", ") if operands else ()))
    except UnsupportedError:
        return None
    return out.finish()


_translate_anywhere = functools.lru_cache(1 << 14)(_translate)
