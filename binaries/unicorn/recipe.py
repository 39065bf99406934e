"""mends.dll: exact versions of the instructions that Unicorn gets wrong."""

from pathlib import Path

from binaries.toolchain import Toolchain

# The routines run between two of the guest's instructions, so the compiler may use no register
# that the stubs do not save.
INTEGERS_ONLY = ("-mno-sse", "-mno-mmx", "-mno-x87", "-fno-jump-tables")


def build(tools: Toolchain) -> list[Path]:
    inputs = [tools.compile(file.name, *INTEGERS_ONLY) for file in sorted(tools.source.glob("*.c"))]
    flags = ("/noentry", "/base:0xEF000000", "/fixed", "/merge:.rdata=.text", "/opt:noicf")
    return [tools.link("mends.dll", inputs, *flags)]
