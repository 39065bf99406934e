"""softfloat.wasm: the x87 and SSE arithmetic that WebAssembly's own instructions cannot do."""

from pathlib import Path

from binaries.toolchain import Toolchain

WASM = ("--target=wasm32", "-msimd128", "-fno-ident")
MEMORY, STACK = 1 << 16, 1 << 14


def build(tools: Toolchain) -> list[Path]:
    objects = [tools.compile(file.name, target=WASM) for file in sorted(tools.source.glob("*.c"))]
    built = tools.out / "softfloat.wasm"
    memory = ("--stack-first", "-z", f"stack-size={STACK}", f"--initial-memory={MEMORY}")
    tools.zig("wasm-ld", "--no-entry", "--strip-all", *memory, *objects, "-o", built)
    return [built]
