"""demo.exe: the bundled world."""

from pathlib import Path

from binaries.toolchain import Toolchain, zig_folder

HEADERS = ("-isystem", str(zig_folder() / "lib" / "include"))


def build(toolchain: Toolchain) -> list[Path]:
    sources = sorted(path.name for path in toolchain.source.glob("*.cpp"))
    objects = [toolchain.compile(source, *HEADERS) for source in sources]
    runtime = toolchain.import_library("imports.def")
    return [toolchain.link("demo.exe", [*objects, runtime], "/entry:entry", "/def:exports.def")]
