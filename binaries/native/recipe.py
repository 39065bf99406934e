"""The native engine's helper: a static x86-64 Linux program with no C library."""

from pathlib import Path

from binaries.toolchain import Toolchain

BASE = "0x600000000000"  # where neither Linux nor Windows puts anything; as in the engine
LINUX = ("--target=x86_64-linux-none", "-fpie", "-fno-asynchronous-unwind-tables", "-fno-ident")
PLAIN = ("-mno-red-zone", "-mgeneral-regs-only")


def build(toolchain: Toolchain) -> list[Path]:
    objects = [
        toolchain.compile("entry.S", target=LINUX),
        toolchain.compile("helper.c", f"-DBASE={BASE}ul", *PLAIN, target=LINUX),
    ]
    helper = toolchain.out / "helper.elf"
    flags = ("-static", "--strip-all", "--build-id=none", f"--image-base={BASE}")
    toolchain.zig("ld.lld", *flags, "-z", "noexecstack", *objects, "-o", helper)
    return [helper]
