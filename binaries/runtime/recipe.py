"""runtime.dll: the C runtime that every guest's imports bind to.

The maths comes from the toolchain's own library, part Zig and part musl: see NOTICE.
"""

from pathlib import Path

from binaries.toolchain import Toolchain, zig_folder

LIBRARY = zig_folder() / "lib"
MUSL = LIBRARY / "libc" / "musl"
MUSL_FILES = (
    *("pow", "pow_data", "exp_data", "scalbn"),
    *("__math_invalid", "__math_oflow", "__math_uflow", "__math_xflow"),
)
MUSL_HEADERS = (
    *(MUSL / "src/include", MUSL / "src/internal", MUSL / "arch/generic"),
    *(LIBRARY / "libc/include/x86-linux-musl", LIBRARY / "libc/include/generic-musl"),
)
SECTIONS = ("-ffunction-sections", "-fdata-sections")


def compile_zig(tools: Toolchain, file: Path) -> Path:
    built = tools.out / f"{file.name}.obj"
    target = ("-target", "x86-windows-msvc", "-mcpu", "pentium4", "-O", "ReleaseFast")
    bare = ("-fstrip", "-fno-builtin", "-fno-compiler-rt", "-fno-stack-check", *SECTIONS)
    tools.zig("build-obj", file, *target, *bare, f"-femit-bin={built}", "--cache-dir", tools.out)
    return built


def compile_musl(tools: Toolchain, name: str) -> Path:
    headers = [f"-isystem{folder}" for folder in MUSL_HEADERS]
    return tools.compile(MUSL / f"src/math/{name}.c", "-w", "-mlong-double-80", *headers)


def build(tools: Toolchain) -> list[Path]:
    headers = f"-isystem{LIBRARY / 'include'}"
    quiet = "-Wno-unused-command-line-argument"
    inputs = [
        *(tools.compile(file.name, headers) for file in sorted(tools.source.glob("*.c"))),
        *(tools.compile(file.name, quiet) for file in sorted(tools.source.glob("*.s"))),
        *(compile_musl(tools, name) for name in MUSL_FILES),
        compile_zig(tools, Path("maths.zig")),
        compile_zig(tools, LIBRARY / "compiler_rt.zig"),
        tools.import_library("host.def"),
    ]
    flags = ("/noentry", "/base:0x70000000", "/def:exports.def", "/opt:ref,noicf")
    return [tools.link("runtime.dll", inputs, *flags)]
