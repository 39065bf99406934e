"""The native engine's helper: a static 32-bit Linux program with no C library."""

from pathlib import Path

from binaries.toolchain import Toolchain

BASE = "0xE0000000"  # far above every guest address
LINUX = ("--target=i686-linux-none", "-fno-pic", "-fno-asynchronous-unwind-tables", "-fno-ident")


def build(toolchain: Toolchain) -> list[Path]:
    sources = ("entry.S", "helper.c")
    objects = [toolchain.compile(name, f"-DBASE={BASE}u", target=LINUX) for name in sources]
    helper = toolchain.out / "helper.elf"
    flags = ("-static", "--strip-all", "--build-id=none", f"--image-base={BASE}")
    toolchain.zig("ld.lld", *flags, "-z", "noexecstack", *objects, "-o", helper)
    return [helper]
