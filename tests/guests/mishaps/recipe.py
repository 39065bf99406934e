"""mishaps.dll: one way to go wrong for each kind of fault."""

from pathlib import Path

from binaries.toolchain import Toolchain


def build(tools: Toolchain) -> list[Path]:
    code = tools.compile("mishaps.cpp", "-fexceptions", "-fcxx-exceptions")
    imports = [tools.import_library(name, stdcall=True) for name in ("msvcrt.def", "kernel32.def")]
    return [tools.link("mishaps.dll", [code, *imports], "/noentry")]
