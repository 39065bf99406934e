# mypy: allow-untyped-calls
"""The wasm engine against the other two: `python -m benchmarks.wasm`.

It needs the native engine and qemu-user, and fetches the real generators as the tests do.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from benchmarks import plain
from benchmarks.cpu_clock import cpu_seconds, guest_seconds
from benchmarks.engines import PLACES, SEED
from benchmarks.report import Row, report
from tests import outside
from tgen.emulator import EngineName, Float32, Machine
from tgen.emulator.engines import decoding
from tgen.emulator.engines.wasm.engine import WasmEngine
from tgen.emulator.engines.wasm.runtime import compiler
from tgen.emulator.engines.wasm.translation.blocks import inlined
from tgen.emulator.engines.wasm.translation.module import Translator
from tgen.emulator.engines.wasm.translation.steps import Step
from tgen.emulator.memory.regions import Protection
from tgen.generator import Generator, load_profile

ROUNDS = 8
INSTRUCTIONS = 100_000
_DOUBLE, _EXTENDED = 0x27F, 0x37F  # x87 control words
_PLATEC_CREATE, _PLATEC_STEP, _PLATEC_STEPS = 0x1000B2E0, 0x1000B160, 40

Work = Callable[[Generator], bytes]
"""Runs from a restore, and gives what the engines must agree on."""


class Seconds(NamedTuple):
    guest: float
    whole: float


def chunk(x: int, y: int) -> Work:
    def work(generator: Generator) -> bytes:
        made = generator.chunk(x, y)
        return (made.count if made.values is None else made.values).tobytes()

    return work


def move_plates(generator: Generator) -> bytes:
    """The first steps of a simulation. The profile runs all of it in its boot."""
    machine, single = generator.machine, Float32
    machine.restore(generator._snapshot, engine=generator.engine)
    settings = (single(0.65), 60, single(0.02), 1_000_000, single(0.33), 2, 10)
    simulation = machine.call(_PLATEC_CREATE, 3, 128, 128, *settings)
    for _ in range(_PLATEC_STEPS):
        machine.call(_PLATEC_STEP, simulation)
    return machine.read(machine.heap.start, 8 << 20)


def measure(
    name: str | Path, work: Work, control: int = 0, game: Path | None = None
) -> dict[EngineName, Seconds]:
    """The best CPU time of each engine's rounds, taken in turns since a host's speed wanders."""
    rounds: dict[EngineName, list[Seconds]] = {"native": [], "wasm": [], "unicorn": []}
    results = set()
    with Generator(load_profile(name, game=game or outside.CACHE), SEED, timeout=600) as generator:
        machine = generator.machine
        if control:
            machine.restore(generator._snapshot)
            machine.x87_control = control
            generator._booted = machine.snapshot()
        turns: list[EngineName] = ["native", "wasm"]
        for generator.engine in [*turns * ROUNDS, "unicorn", "unicorn"]:
            if generator.engine != "unicorn":
                work(generator)  # the other's turn made it give back its memory
            with guest_seconds(machine._switch.engines[generator.engine]) as runs:
                started = cpu_seconds()
                results.add(work(generator))
                rounds[generator.engine].append(Seconds(sum(runs), cpu_seconds() - started))
    if len(results) != 1:
        raise SystemExit(f"The engines differ on {name}.")
    return {
        engine: Seconds(*map(min, zip(*times, strict=True))) for engine, times in rounds.items()
    }


def _starts(at: int, step: Step) -> range:
    """A row of pushes or pops is one step, and each has one byte in 32-bit code."""
    return range(at, step.end if step.instruction.name.endswith("several") else at + 1)


@contextmanager
def _translated_addresses() -> Iterator[set[int]]:
    """An instruction that is compiled several times, as inlined ones are, counts once."""
    addresses: set[int] = set()
    module = Translator.module

    def noted(translator: Translator, entries: list[int]) -> str:
        for routine in map(translator.routine, entries):
            copied = filter(None, (inlined(translator, routine, at) for at in routine.calls))
            for each in (routine, *copied):
                addresses.update(*(_starts(at, step) for at, step in each.steps.items()))
        return module(translator, entries)

    with mock.patch.object(Translator, "module", noted):
        yield addresses


def compiling() -> Row:
    """Functions of the real generators, in the order of their first calls, with nothing cached."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(mock.patch.object(compiler, "cache_folder", lambda: folder))
        machine = stack.enter_context(Machine())
        machine.load_all(outside.platec(), outside.cubiomes(), outside.libtcod())
        entries = [
            int(operand, 0)
            for module in machine.modules[1:]
            for region in machine.regions
            if region.start in module and Protection.EXECUTE in region.protection
            for _, _, name, operand in decoding.decode(
                machine.read(region.start, region.size), region.start
            )
            if name == "call" and operand.startswith("0x") and int(operand, 0) in region
        ]
        machine.restore(machine.snapshot(), engine="wasm")
        engine = machine._switch.engines["wasm"]
        assert isinstance(engine, WasmEngine)
        done = stack.enter_context(_translated_addresses())
        started = time.process_time()
        for entry in entries:
            if entry not in done and len(done) < INSTRUCTIONS:
                engine._running.linker.link(entry, soft=False)
        seconds = time.process_time() - started
    detail = f"{len(done):,} took {seconds:.2f} s of one core"
    measured = f"Translating and compiling {INSTRUCTIONS:,} instructions"
    return Row(measured, seconds * INSTRUCTIONS / len(done), " s", None, 2.2, detail)


def first_chunk() -> Iterator[Row]:
    """A whole command each, with an empty store."""

    def command(engine: str, cache: str) -> float:
        with tempfile.TemporaryDirectory() as folder:
            changes = {"TGEN_STORE": folder, "XDG_CACHE_HOME": cache or folder}
            arguments = ["chunk", *map(str, PLACES[0]), "--engine", engine, "-o", f"{folder}/a.tgc"]
            started = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "tgen", *arguments],
                env=os.environ | changes,
                capture_output=True,
                check=True,
            )
            return time.perf_counter() - started

    with tempfile.TemporaryDirectory() as kept:
        cases = (("unicorn", ""), ("wasm", ""), ("wasm", kept))
        rounds = [[command(*case) for case in cases] for _ in range(4)]
    unicorn, *ours = map(min, zip(*rounds, strict=True))
    names = (
        "From a command's start to the first demo chunk, over Unicorn",
        "The same, once compiled",
    )
    for name, seconds in zip(names, ours, strict=True):
        yield Row(name, seconds - unicorn, " s", None, 1, f"{seconds:.2f} s and {unicorn:.2f} s")


def peer(folder: Path) -> Row:
    """The demo's source as a Linux program. Its start and its first chunks do not count."""
    program = plain.build(plain.DEMO, folder)

    def seconds(under: tuple[str, ...], count: int) -> float:
        started = cpu_seconds()
        plain.run(program, SEED, PLACES[:1] * count, under)
        return cpu_seconds() - started

    real, emulated = (
        (seconds(under, 1 + 2 * ROUNDS) - seconds(under, 1)) / (2 * ROUNDS)
        for under in ((), ("qemu-i386",))
    )
    detail = f"{emulated * 1000:,.1f} ms and {real * 1000:,.1f} ms"
    return Row("The peer: the demo on qemu-user against the CPU", emulated / real, detail=detail)


def ratio(name: str, a: Seconds, b: Seconds, least: float | None, most: float | None) -> Row:
    return Row(
        name,
        a.guest / b.guest,
        "×",
        least,
        most,
        f"{a.guest * 1000:,.1f} ms and {b.guest * 1000:,.1f} ms",
    )


def main() -> None:
    rows = [compiling()]
    with tempfile.TemporaryDirectory() as folder:
        x87 = Path(shutil.copy(outside.cubiomes_for_x87(), f"{folder}/cubiomes.dll")).parent
        guests = {
            "demo": measure("demo", chunk(*PLACES[0])),
            "floating-point guest": measure(plain.FLOATS, chunk(*PLACES[0])),
            "libtcod": measure("libtcod", chunk(3, 4)),
            "cubiomes": measure("cubiomes", chunk(3, 4)),
        }
        for name, times in guests.items():
            rows.append(
                ratio(
                    f"Guest time against native: {name}", times["wasm"], times["native"], None, 1.6
                )
            )
        rows.append(peer(Path(folder)))
        for control in (_DOUBLE, _EXTENDED):
            for name, times in {
                "cubiomes built for the x87": measure("cubiomes", chunk(3, 4), control, x87),
                "plate tectonics": measure("platec", move_plates, control),
            }.items():
                native, wasm, unicorn = times.values()
                rows.append(
                    ratio(f"The same, x87 at 53 bits: {name}", wasm, native, None, 4)
                    if control == _DOUBLE
                    else ratio(
                        f"Speed-up over Unicorn, x87 at 64 bits: {name}", unicorn, wasm, 2, None
                    )
                )
    report("The wasm engine", [*rows, *first_chunk()])
    print("\n| A whole chunk, ms | native | wasm | unicorn |\n|---|---|---|---|")
    for name, times in guests.items():
        print(f"| {name} |", *(f"{each.whole * 1000:,.0f} |" for each in times.values()))


if __name__ == "__main__":
    main()
