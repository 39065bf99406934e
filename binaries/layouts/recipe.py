"""layouts.dll: the parts of reading a layout that would be too slow on the host.

layouts64.dll has the callbacks alone, for 64-bit dumps. zone.dll packs a zone's columns.
"""

from pathlib import Path

from binaries.toolchain import Toolchain

_WIDE = ("--target=x86_64-pc-windows-msvc",)
_QUIET = "-Wno-unused-command-line-argument"


def build(tools: Toolchain) -> list[Path]:
    inputs = [
        tools.compile("gather.c"),
        tools.compile("box.c"),
        tools.compile("entries.s", _QUIET),
    ]
    exports = ("/export:set_block", "/export:get_block")
    wide = [
        tools.compile(name, _QUIET, target=_WIDE, name=f"{name}64")
        for name in ("box.c", "entries64.s")
    ]
    return [
        tools.link("layouts.dll", inputs, "/noentry", "/base:0x78000000", *exports),
        tools.link("layouts64.dll", wide, "/noentry", *exports),
        tools.link("zone.dll", [tools.compile("zone.c")], "/noentry"),
    ]
