"""crt.dll imports every function of the C runtime, and exports each import under the same name."""

from pathlib import Path

from binaries.toolchain import Toolchain

LIBRARIES = ("msvcrt", "MSVCR110", "MSVCP110", "VCRUNTIME140", "api-ms-win-crt-math-l1-1-0")


def names_in(file: Path) -> list[str]:
    lines = file.read_text().partition("EXPORTS")[2].splitlines()
    functions = (line for line in lines if line and not line.endswith("DATA"))
    return [line.split()[0] for line in functions if not line.startswith((";", "tgen_"))]


def build(tools: Toolchain) -> list[Path]:
    runtime = tools.source.parents[2] / "binaries/runtime/exports.def"
    names = names_in(runtime) + names_in(tools.source / "host.def")
    plain = [name for name in names if not name[0].isupper()]
    # Any name of the runtime serves any function, so deal them out.
    shares = {library: plain[index :: len(LIBRARIES)] for index, library in enumerate(LIBRARIES)}
    shares["KERNEL32"] = [name for name in names if name[0].isupper()]
    shares["ucrtbase"] = [f"{name} DATA" for name in ("_pctype", "__mb_cur_max", "_iob")]
    shares["MSVCR71"] = [f"{name} DATA" for name in ("_HUGE", "_adjust_fdiv")]
    shares["MSVCP100"] = [f"{name} DATA" for name in ("_Inf", "_Nan", "_FInf", "_FNan")]
    inputs = [tools.compile("callers.c"), tools.compile("callers.s", "-Qunused-arguments")]
    for library, share in shares.items():
        definition = tools.out / f"{library}.def"
        definition.write_text("\n".join([f"LIBRARY {library}.dll", "EXPORTS", *share]))
        inputs.append(tools.import_library(definition))
    return [tools.link("crt.dll", inputs, "/noentry", *(f"/export:{name}" for name in names))]
