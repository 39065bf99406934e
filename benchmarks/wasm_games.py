"""Whole 64-bit games on the wasm engine: `python -m benchmarks.wasm_games`.

It captures Debian's Luanti server and OpenTTD, and needs the native engine and qemu-user.
"""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.cpu_clock import cpu_seconds
from benchmarks.report import Row, report
from tgen.capture.games import luanti
from tgen.emulator import EngineName
from tgen.formats import encode
from tgen.generator import Generator, load_profile

SEED, PLACE, ROUNDS = 12345, (3, 2), 4
_TIMED_MAPCHUNKS = """
local started
local function finished(_, _, left)
    if left == 0 then
        print("seconds " .. os.clock() - started)
        core.request_shutdown()
    end
end
core.after(0, core.emerge_area, vector.new(0, 0, 0), vector.new(0, 0, 0), function()
    started = os.clock()
    core.emerge_area(vector.new(208, -112, 128), vector.new(287, 287, 207), finished)
end)
"""


def tgen(*arguments: object, **variables: str) -> float:
    """The CPU time of the command and its workers."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "tgen", *map(str, arguments)]
    subprocess.run(command, env=os.environ | variables, capture_output=True, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])


def against_native(name: str, folder: Path) -> Row:
    """Luanti works in each chunk, and OpenTTD makes its whole map in its boot."""
    best: dict[EngineName, float] = {}
    profile, results = load_profile(name, folder), set()
    engines: list[EngineName] = ["native", "wasm"]
    for engine in engines * ROUNDS:
        started = cpu_seconds()
        with Generator(profile, SEED, engine=engine, timeout=600) as generator:
            made = generator.chunk(*PLACE)
            if name == "luanti":
                started, made = cpu_seconds(), generator.chunk(*PLACE)
            seconds = cpu_seconds() - started
            if generator.engine != engine:
                raise SystemExit(f"{name} left {engine}.")
        best[engine] = min(seconds, best.get(engine, seconds))
        results.add(encode(made, "tgc"))
    if len(results) != 1:
        raise SystemExit(f"The engines differ on {name}.")
    detail = f"{best['wasm']:.3f} s and {best['native']:.3f} s"
    return Row(f"{name} against native", best["wasm"] / best["native"], "×", None, 2, detail)


def first_chunk(folder: Path) -> Row:
    """A whole command each, with an empty store and no compiled code."""

    def command(engine: str) -> float:
        with tempfile.TemporaryDirectory() as empty:
            options = ("--profile", "luanti", "--game", folder, "--engine", engine)
            variables = {"TGEN_STORE": empty, "XDG_CACHE_HOME": empty, "TGEN_TIMEOUT": "600"}
            variables["TGEN_UNPACKED"] = str(folder / "unpacked")
            return tgen("chunk", *PLACE, *options, "-o", f"{empty}/a.tgc", **variables)

    rounds = [(command("wasm"), command("unicorn")) for _ in range(2)]
    wasm, unicorn = map(min, zip(*rounds, strict=True))
    measured = "Luanti's first chunk with an empty cache, against Unicorn's"
    return Row(measured, wasm / unicorn, "×", None, 1, f"{wasm:.1f} s and {unicorn:.1f} s")


def peer() -> Row:
    """The server itself makes a column of mapchunks, by its own CPU clock."""

    def server(*under: str) -> float:
        with tempfile.TemporaryDirectory() as home:
            command = luanti.server_command(Path(home), SEED, "v7", _TIMED_MAPCHUNKS)
            said = subprocess.check_output(
                [*under, *command], env={"HOME": home}, stderr=subprocess.STDOUT, text=True
            )
        return float(said.partition("seconds ")[2].split()[0])

    real, emulated = server(), server("/usr/bin/qemu-x86_64")
    detail = f"{emulated:.2f} s and {real:.2f} s"
    return Row(
        "The peer: Luanti's server on qemu-user against itself", emulated / real, detail=detail
    )


def rows(folder: Path) -> Iterator[Row]:
    for name in ("luanti", "openttd"):
        chosen = ("--option", "mapgen=v7") if name == "luanti" else ()
        tgen("capture", "--profile", name, "--game", folder, *chosen)
        yield against_native(name, folder)
    yield peer()
    yield first_chunk(folder)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        report("Whole games on the wasm engine, in CPU time", rows(Path(folder)))


if __name__ == "__main__":
    main()
