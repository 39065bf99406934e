"""runtime.dll: the C runtime that every guest's imports bind to."""

from pathlib import Path

from binaries.toolchain import Toolchain, zig_folder


def build(tools: Toolchain) -> list[Path]:
    objects = [tools.compile(file.name, f"-I{zig_folder()}/lib/include") for file in sorted(tools.source.glob("*.c"))]
    host = tools.import_library("host.def")
    flags = ("/noentry", "/base:0x70000000", "/def:exports.def", "/opt:ref,noicf")
    return [tools.link("runtime.dll", [*objects, host], *flags)]
