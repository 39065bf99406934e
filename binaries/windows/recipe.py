"""on_touch.dll: not a guest, but a part of tgen's own process on 64-bit Windows."""

from pathlib import Path

from binaries.toolchain import Toolchain


def build(tools: Toolchain) -> list[Path]:
    code = tools.compile("on_touch.c", target=["--target=x86_64-pc-windows-msvc"])
    imports = tools.out / "kernel32.lib"
    tools.zig("dlltool", "-m", "i386:x86-64", "-d", "kernel32.def", "-l", imports)
    return [tools.link("on_touch.dll", [code, imports], "/noentry")]
