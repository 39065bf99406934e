"""The pinned compiler, and the steps that the recipes share."""

import importlib.util
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

WINDOWS = ("--target=i686-pc-windows-msvc", "-msse2", "-mno-stack-arg-probe")
# No fused or reordered arithmetic, so that other builds of a source give the same numbers.
COMMON = ("-O2", "-ffreestanding", "-ffp-contract=off", "-fno-stack-protector", "-Wall", "-Werror")
CPLUSPLUS = ("-std=c++20", "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics")


def zig_folder() -> Path:
    spec = importlib.util.find_spec("ziglang")
    if spec is None or spec.origin is None:
        raise SystemExit('The compiler is missing. Run: pip install -e ".[guests]"')
    return Path(spec.origin).parent


@dataclass(frozen=True)
class Toolchain:
    """Builds from the recipe's folder `source` into the empty folder `out`."""

    source: Path
    out: Path

    def zig(self, *arguments: str | Path) -> None:
        command = [zig_folder() / "zig", *arguments]
        subprocess.run([str(part) for part in command], cwd=self.source, check=True)

    def compile(
        self, file: str | Path, *flags: str, target: Sequence[str] = WINDOWS, name: str = ""
    ) -> Path:
        path = Path(file)
        built = self.out / f"{name or path.name}.obj"
        language = CPLUSPLUS if path.suffix == ".cpp" else ()
        self.zig("clang", *target, *COMMON, *language, *flags, "-c", path, "-o", built)
        return built

    def import_library(self, definition: str | Path, *, stdcall: bool = False) -> Path:
        """The library for a `.def` file; `stdcall` strips `@n` from the imported names."""
        built = self.out / f"{Path(definition).stem}.lib"
        self.zig("dlltool", "-m", "i386", *(["-k"] * stdcall), "-d", definition, "-l", built)
        return built

    def link(self, name: str, inputs: Iterable[Path], *flags: str) -> Path:
        """Link a PE file, and write its symbols to a `.map` file beside it."""
        built = self.out / name
        kind = "/dll" if built.suffix == ".dll" else "/subsystem:console"
        self.zig(
            "lld-link",
            *("/nodefaultlib", "/safeseh:no", "/Brepro", "/noimplib", kind),
            f"/out:{built}",
            f"/map:{built.with_suffix('.map')}",
            *flags,
            *inputs,
        )
        return built
