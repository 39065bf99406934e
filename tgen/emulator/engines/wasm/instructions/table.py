"""The translation of any one instruction."""

import functools

from tgen.emulator.engines.wasm.decoder import Instruction
from tgen.emulator.engines.wasm.emitter import (
    HANDLERS,
    PLACED,
    Emitter,
    Translation,
    UnsupportedError,
)
from tgen.emulator.engines.wasm.instructions import (  # noqa: F401  # each fills `HANDLERS`
    arithmetic,
    avx,
    avx512,
    bits,
    control,
    environment,
    extensions,
    fused,
    moves,
    packed,
    permutes,
    sse,
    strings,
    vectors,
    x87,
)
from tgen.emulator.engines.wasm.state import Dialect, Reason


def translate(instruction: Instruction, dialect: Dialect, at: int) -> Translation:
    """One that has no exact translation becomes a stop that refuses it."""
    if instruction.name not in (avx512.NAMES if instruction.mask else HANDLERS):
        return stop(dialect, at, Reason.UNKNOWN)
    if instruction.name in PLACED:
        found = _translate(instruction, dialect, at)
    else:
        found = _translate_anywhere(instruction, dialect)
    return found or stop(dialect, at, Reason.REFUSED)


def stop(dialect: Dialect, at: int, reason: Reason, detail: int = 0) -> Translation:
    out = Emitter(Instruction(""), dialect, at)
    out.stop(reason, detail)
    return out.finish()


def _translate(instruction: Instruction, dialect: Dialect, at: int = 0) -> Translation | None:
    out = Emitter(instruction, dialect, at)
    try:
        if instruction.mask and instruction.mask.is_special:
            raise UnsupportedError
        HANDLERS[instruction.name](out, *instruction.operands)
    except UnsupportedError:
        return None
    return out.finish()


_translate_anywhere = functools.lru_cache(1 << 14)(_translate)
