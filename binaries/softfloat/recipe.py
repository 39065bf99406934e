"""The arithmetic that both emulators lack, built once for each.

softfloat.wasm serves the wasm engine. fixups.dll is the same source behind unicorn/, which moves
the operands. It is guest code, since a call into Python would cost more than most routines do.
"""

from pathlib import Path

from binaries.toolchain import Toolchain

WASM = ("--target=wasm32", "-msimd128", "-fno-ident")
MEMORY, STACK = 1 << 16, 1 << 14
# A fixup runs between two of the guest's instructions, so the compiler may use no register that
# the stubs do not save.
INTEGERS_ONLY = ("-mno-sse", "-mno-mmx", "-mno-x87", "-fno-jump-tables", "-fforce-enable-int128")


def build(tools: Toolchain) -> list[Path]:
    return [_for_wasm(tools), _for_unicorn(tools)]


def _for_wasm(tools: Toolchain) -> Path:
    objects = [tools.compile(file.name, target=WASM) for file in sorted(tools.source.glob("*.c"))]
    built = tools.out / "softfloat.wasm"
    memory = ("--stack-first", "-z", f"stack-size={STACK}", f"--initial-memory={MEMORY}")
    tools.zig("wasm-ld", "--no-entry", "--strip-all", *memory, *objects, "-o", built)
    return built


def _for_unicorn(tools: Toolchain) -> Path:
    objects = [
        tools.compile(f"unicorn/{file.name}", *INTEGERS_ONLY, name=f"unicorn-{file.stem}")
        for file in sorted(tools.source.glob("unicorn/*.c"))
    ]
    flags = ("/noentry", "/base:0xEF000000", "/fixed", "/merge:.rdata=.text", "/opt:noicf")
    return tools.link("fixups.dll", objects, *flags)
