"""Choosing an engine for this host."""

import functools
import struct
import time
from dataclasses import dataclass
from typing import Literal

from tgen.emulator import abi
from tgen.emulator.engine import EngineError, EngineName, Registers, Vector
from tgen.emulator.memory import CODE, DATA, GATE_START, PAGE, THREAD_BLOCK, Region
from tgen.emulator.native_engine import NativeEngine
from tgen.emulator.native_helper import PATIENCE_SECONDS
from tgen.emulator.pages import Pages

EngineRequest = Literal["auto", "unicorn", "native"]

_COUNT = bytes.fromhex("64ff0500000000 648b1d00000000 cc")  # inc [fs:0]; mov ebx, [fs:0]; int3
_GET_PID = bytes.fromhex("b814000000 cd80 cc")  # mov eax, 20; int 0x80; int3


@dataclass(frozen=True)
class EngineChoice:
    name: EngineName
    reason: str


def choose_engine(requested: EngineRequest = "auto") -> EngineChoice:
    """`auto` is native where its self-test passes, else Unicorn; the reason is one line."""
    abi.check_choice("engine", requested, EngineRequest)
    if requested == "unicorn":
        return EngineChoice("unicorn", "it was asked for")
    failure = _self_test()
    if failure is None:
        return EngineChoice("native", "its self-test passed")
    if requested == "native":
        raise EngineError(f"{failure} Use --engine auto or --engine unicorn.")
    return EngineChoice("unicorn", failure)


@functools.cache
def _self_test() -> str | None:
    """Check FS, restoring and seccomp in a real helper, and say what failed."""
    code = Pages(Region(GATE_START, PAGE, CODE, "self-test"))
    data = Pages(Region(THREAD_BLOCK, PAGE, DATA, "thread block"))
    for pages, content in ((code, _COUNT + _GET_PID), (data, struct.pack("<I", 41))):
        pages.view[: len(content)] = content
        pages.used[0] = True
    engine, image = NativeEngine(), (code, data)
    deadline = time.monotonic() + PATIENCE_SECONDS
    try:
        for start, vector, ebx in (
            (0, Vector.BREAKPOINT, 42),
            (0, Vector.BREAKPOINT, 42),
            (len(_COUNT), Vector.SYSTEM_CALL, 0),
        ):
            engine.restore(image)
            stop = engine.run(Registers(eip=GATE_START + start), deadline)
            if (stop.vector, stop.registers.ebx) != (vector, ebx):
                return "The native engine cannot run here: its self-test gave a wrong result."
    except EngineError as error:
        return str(error)
    finally:
        engine.close()
    return None
