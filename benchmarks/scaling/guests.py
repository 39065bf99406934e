"""What a profile gives its guest: libraries, files, options, loops, and code to translate."""

import random
import struct

from benchmarks.scaling.bench import Bench, Measure, Work, run_profile
from tests import pe_files
from tgen.emulator import Machine
from tgen.limits import MIB


def libraries(bench: Bench, count: int) -> Work:
    for number in range(count):
        (bench.folder / f"{number}.dll").write_bytes(pe_files.with_relocations(100))
    path = bench.profile(extra="".join(f'[[library]]\npath = "{n}.dll"\n' for n in range(count)))
    return lambda: run_profile(path)


def guest_file(bench: Bench, mib: int) -> Work:
    def read_whole() -> None:
        with Machine() as machine:
            machine.add_file("a", bytes(mib * MIB))
            texts, buffer = machine.alloc(8), machine.alloc(MIB)
            machine.write(texts, b"a\0rb")
            file = machine.call(machine.runtime.export("fopen"), texts, texts + 2)
            for _ in range(mib):
                assert machine.call(machine.runtime.export("fread"), buffer, 1, MIB, file) == MIB

    return read_whole


def choices(bench: Bench, count: int) -> Work:
    listed = ", ".join(f"c{n} = {n}" for n in range(count))
    options = "".join(f'o{n} = {{ default = "c0", choices = {{ {listed} }} }}\n' for n in range(9))
    path = bench.profile(extra=f"[options]\n{options}")
    return lambda: run_profile(path)


def repeats(bench: Bench, count: int) -> Work:
    path = bench.profile(extra=f'[[boot]]\ncall = "start"\nargs = [1]\nrepeat = {count}\n')
    return lambda: run_profile(path)


def samples(bench: Bench, rows: int) -> Work:
    step = f'[[boot]]\nsample = "start"\nsize = [100, {rows}]\nargs = ["i + 1000"]\nsave = "s"\n'
    path = bench.profile("heap_mib = 4", "heap_mib = 64", step)
    return lambda: run_profile(path)


def translation(bench: Bench, count: int) -> Work:
    """One function of additions and branches, with new numbers each time, so never cached."""
    numbers = random.Random()

    def translate() -> None:
        # add eax, N; jns over the next; inc ecx
        addends = (numbers.getrandbits(32) for _ in range(count // 3))
        parts = (struct.pack("<BI3B", 5, addend, 0x79, 1, 0x41) for addend in addends)
        with Machine() as machine:
            start = machine.add_code(b"".join(parts) + b"\xc3", "sums")
            machine.restore(machine.snapshot(), engine="wasm")
            machine.call(start)

    return translate


MEASURES: list[Measure] = [
    ("Load libraries", 6, "DLLs", libraries),
    ("Read a guest's file", 10, "MiB", guest_file),
    ("Read options", 100, "choices each", choices),
    ("Repeat a call", 1000, "times", repeats),
    ("Sample", 100, "rows of 100", samples),
    ("Translate one function", 1500, "instructions", translation),
]
