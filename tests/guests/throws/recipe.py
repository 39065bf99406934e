"""throws.exe: Visual C++'s exceptions, as clang compiles them for that ABI."""

from pathlib import Path

from binaries.toolchain import Toolchain


def build(tools: Toolchain) -> list[Path]:
    code = tools.compile("throws.cpp", "-fexceptions", "-fcxx-exceptions", "-Wno-exceptions")
    names = ("msvcr110.def", "msvcp110.def", "vcruntime140.def", "kernel32.def")
    imports = [tools.import_library(name, stdcall=True) for name in names]
    return [tools.link("throws.exe", [code, *imports])]
