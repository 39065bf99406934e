"""The arithmetic that both emulators lack, built once for each.

softfloat.wasm serves the wasm engine. The fixups are the same source behind unicorn/, which moves
the operands. They are guest code, since a call into Python would cost more than most routines do.
"""

from pathlib import Path

from binaries.toolchain import WINDOWS, Toolchain

WASM = ("--target=wasm32", "-msimd128", "-fno-ident")
MEMORY, STACK = 1 << 16, 1 << 14
# A fixup runs between two of the guest's instructions, so the compiler may use no register that
# the stubs do not save.
INTEGERS_ONLY = ("-mno-sse", "-mno-mmx", "-mno-x87", "-fno-jump-tables", "-fforce-enable-int128")
SOFT_FLOAT = ("-Xclang", "-target-feature", "-Xclang", "+soft-float")
FIXUP_TARGETS = {
    32: WINDOWS,
    64: ("--target=x86_64-pc-windows-msvc", "-mno-stack-arg-probe", *SOFT_FLOAT),
}


def build(tools: Toolchain) -> list[Path]:
    return [_for_wasm(tools), *(_for_unicorn(tools, bits) for bits in FIXUP_TARGETS)]


def _for_wasm(tools: Toolchain) -> Path:
    objects = [tools.compile(file.name, target=WASM) for file in sorted(tools.source.glob("*.c"))]
    built = tools.out / "softfloat.wasm"
    memory = ("--stack-first", "-z", f"stack-size={STACK}", f"--initial-memory={MEMORY}")
    tools.zig("wasm-ld", "--no-entry", "--strip-all", *memory, *objects, "-o", built)
    return built


def _for_unicorn(tools: Toolchain, bits: int) -> Path:
    target = (*FIXUP_TARGETS[bits], *INTEGERS_ONLY)
    objects = [
        tools.compile(f"unicorn/{file.name}", target=target, name=f"unicorn{bits}-{file.stem}")
        for file in sorted(tools.source.glob("unicorn/*.c"))
    ]
    flags = ("/noentry", "/merge:.rdata=.text", "/opt:noicf")
    return tools.link(f"fixups{bits}.dll", objects, *flags)
