"""layouts.dll: the parts of reading a layout that would be too slow on the host."""

from pathlib import Path

from binaries.toolchain import Toolchain


def build(tools: Toolchain) -> list[Path]:
    inputs = [
        tools.compile("gather.c"),
        tools.compile("box.c"),
        tools.compile("entries.s", "-Wno-unused-command-line-argument"),
    ]
    exports = ("/export:set_block", "/export:get_block")
    return [tools.link("layouts.dll", inputs, "/noentry", "/base:0x78000000", *exports)]
