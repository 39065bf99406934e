"""A plain gcore, whose C library chose its routines for this CPU, gives the CPU's bytes on wasm."""

import random
import struct

import numpy as np
import pytest

from tests.dumped.test_replay import generate, opened
from tgen.emulator import FaultKind, GuestFault

SIZES = (0, 1, 3, 15, 16, 31, 33, 64, 65, 129, 300, 700, 5000)
STRING_ROUTINES = {  # `a` and `b` are strings, `c` a character and `n` a size
    "memcpy": "abn", "memmove": "abn", "memset": "acn", "memcmp": "abn", "memchr": "acn",
    "strlen": "a", "strchr": "ac", "strcmp": "ab", "strncmp": "abn", "strcpy": "ab",
}  # fmt: skip
MORE_STRING_ROUTINES = {
    "memrchr": "acn", "strnlen": "an", "strrchr": "ac", "strchrnul": "ac", "strcasecmp": "ab",
    "strncpy": "abn", "stpcpy": "ab", "strcat": "ab", "strstr": "ab", "strspn": "ab",
    "wcslen": "a", "wcschr": "ac", "wcscmp": "ab", "wmemcmp": "abn", "wmemset": "acn",
}  # fmt: skip
MATHS = ("sin", "cos", "tan", "atan2", "pow", "exp", "log")


def chosen(machine, name):
    """The routine that the C library chose for the CPU."""
    library = next(each for each in machine.modules if each.name.startswith("libc."))
    machine.write(text := machine.alloc(32), name.encode())
    return machine.call(library.export("dlsym"), 0, text)


def test_the_program_gives_its_own_chunks(linux, native):
    with opened(linux.dump(avx=True), "wasm") as machine:
        assert np.array_equal(generate(machine, 9, 2), linux.heights(9, 2, avx=True))
        assert machine.engine == "wasm"


def string_results(machine, routines):
    rng, start = random.Random(15), machine.alloc(1 << 16)
    for name, parameters in routines.items():
        routine = chosen(machine, name)
        for size in SIZES * 2:
            text = bytes(rng.choices(b"abcABC", k=size + 3))[
                : size & ~3 if name[0] == "w" else size
            ]
            other = text[: rng.choice((size, size, size // 2))].ljust(size, b"x")
            a, b = (start + at + rng.choice((0, 4, 4092, 4064)) for at in (0, 1 << 15))
            machine.write(start, bytes(1 << 16))
            machine.write(a, text)
            machine.write(b, other)
            values = {"a": a, "b": b, "c": rng.choice(b"aCz"), "n": size}
            result = machine.call(routine, *map(values.get, parameters), returns="i32")
            yield name, size, result, hash(machine.read(start, 1 << 16))


@pytest.mark.parametrize(
    "routines", [STRING_ROUTINES, pytest.param(MORE_STRING_ROUTINES, marks=pytest.mark.thorough)]
)
def test_string_routines(programs, native, routines):
    found = []
    for engine in (native, "wasm"):
        with opened(programs("linux64").dump(avx=True), engine) as machine:
            found.append(list(string_results(machine, routines)))
            assert machine.engine == engine
    assert found[0] == found[1]


def test_maths_routines_keep_their_last_bits(programs, native):
    rng, found = random.Random(15), []
    inputs = [(rng.uniform(0, 10) ** 3, rng.uniform(-9, 9)) for _ in range(100)]
    for engine in (native, "wasm"):
        with opened(programs("linux64").dump(avx=True), engine) as machine:
            routines = [chosen(machine, name) for name in MATHS]
            results = (machine.call(f, *pair, returns="f64") for f in routines for pair in inputs)
            found.append([struct.pack("<d", each) for each in results])
            assert machine.engine == engine
    assert found[0] == found[1]
    assert len(set(found[0])) > 600


def test_a_fault_in_a_routine_that_unicorn_cannot_run_is_reported(programs, native):
    with opened(programs("linux64").dump(avx=True), "wasm") as machine:
        fill = chosen(machine, "memset")
        with pytest.raises(GuestFault) as caught:
            machine.call(fill, 0x1234_5678_9000, 7, 200)
    fault = caught.value
    assert (fault.kind, fault.address & ~0xFF) == (FaultKind.BAD_WRITE, 0x1234_5678_9000)
    assert fault.registers.rax == 0x1234_5678_9000
    assert "libc.so" in fault.report
    assert "mov" in next(
        line for line in fault.report.splitlines() if line.lstrip().startswith(">")
    )
