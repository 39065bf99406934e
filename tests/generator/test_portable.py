"""A guest gets the same terrain on every engine, even from instructions in which CPUs differ."""

import struct
from fractions import Fraction
from math import factorial
from pathlib import Path

import numpy as np
import pytest

from tests.generator.support import STEPS, export_address, steps_profile
from tgen.emulator import GuestFault, Machine
from tgen.emulator.engines.protocol import CpuDependentError
from tgen.generator import Generator, load_profile

# The low half of the 64-bit mantissa of sin(1), from its series.
SINE = round(sum(Fraction((-1) ** n, factorial(2 * n + 1)) for n in range(20)) * 2**64) % 2**32
ROOT = struct.unpack("<I", (1 / np.sqrt(np.float32(3))).tobytes())[0]
RSQRT = "b003 0fb6c0 f30f2ac0 f30f52c0 660f7ec0"  # of 3
VADDPS = "62f17c4858c0"  # of AVX-512
CASES = {
    "fsin": ("d9e8 d9fe db7c24f0 8b4424f0", SINE),
    "rsqrtss": (RSQRT, ROOT),
    "rdtsc": ("0f31 0f31", 2 << 20),
    "rdtscp": ("0f01f9", 1 << 20),
    "rdrand": ("0fc7f0", 0x9E3779B9 ^ 0x9E3779B9 >> 15),
    "cpuid offers no AVX": ("53 6a01 58 0fa2 5b 91 2500000010", 0),
    "after a jump into an instruction": ("eb01 b8 0f31", 1 << 20),
}


def guest(folder, code, top="", step="generate"):
    """Its one value is EAX after `code`, which finds the chunk's x in EAX."""
    grid = export_address(STEPS, "seen")
    x = "x" if step == "generate" else 0
    steps = f'[[{step}]]\ncall = "engine"\nargs = ["address({grid})", "{x}"]\n'
    steps += '[[generate]]\ncall = "quarter"\nargs = [1]\n'
    steps += f'[[patch]]\nat = "engine"\nbytes = "8b442408 {code} 8b4c2404 8901 c3"'
    return load_profile(steps_profile(folder, steps, top, layout='size = 1\ntype = "i32"'))


def value(generator, x=0):
    return int(generator.chunk(x, 0).values.item()) % 2**32


@pytest.mark.parametrize(("code", "right"), CASES.values(), ids=CASES)
def test_every_engine_gives_the_emulators_answer(tmp_path, engine, code, right):
    with Generator(guest(tmp_path, code), 1, engine=engine) as generator:
        assert [value(generator), value(generator)] == [right, right]


def test_a_boot_reads_the_same_clock_on_every_engine(tmp_path, engine):
    with Generator(guest(tmp_path, "0f31", step="boot"), 1, engine=engine) as generator:
        assert value(generator) == 1 << 20


def test_only_a_chunk_that_reaches_one_moves_the_guest(tmp_path, native):
    profile = guest(tmp_path, f"83f807 7511 {RSQRT}")  # where x is 7
    with Generator(profile, 1, engine=native) as generator:
        seen = [(value(generator, x), generator.engine) for x in (3, 7, 3)]
    assert seen[1:] == [(ROOT, "wasm"), (3, "wasm")]
    assert seen[0][0] == 3


def test_a_pin_gets_the_real_cpus_answer(tmp_path, native):
    with Generator(guest(tmp_path, RSQRT, 'engine = "native"'), 1) as generator:
        assert 0 < abs(value(generator) - ROOT) < 1 << 13


def test_a_guest_that_no_emulator_can_run_is_told_what_to_do(tmp_path, native):
    if "avx512f" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("needs a CPU with AVX-512")
    advice = r'vaddps.*CPUs differ.*engine = "native"'
    generator = Generator(guest(tmp_path, f"{VADDPS} 0f31"), 1)
    with generator, pytest.raises(GuestFault, match=advice):
        value(generator)


def on_native(code, *arguments, entry=0):
    with Machine() as machine:
        machine.keep_portable()
        start = machine.add_code(bytes.fromhex(code), "code")
        machine.restore(machine.snapshot(), engine="native")
        assert machine.read(start, len(bytes.fromhex(code))) == bytes.fromhex(code)
        return machine.call(start + entry, *arguments)


def test_an_instruction_that_is_not_reached_costs_nothing(native):
    code = "e801000000 c3 8b442408 85c0 7402 0f31 c3"  # calls a function: rdtsc unless it gets 0
    assert on_native(code, 0) == 0
    with pytest.raises(CpuDependentError):
        on_native(code, 1)


def test_the_same_bytes_in_an_operand_are_left_alone(native):
    assert on_native("b8 d9fe0f31 c3") == 0x310F_FED9


def test_data_among_the_code_is_never_changed(native):
    # call here; pop eax; mov eax, [eax + 4091]; ret; and on the next page, what looks like code
    code = "e800000000 58 8b80fb0f0000 c3".replace(" ", "").ljust(2 * 4096, "c") + "d9fe0f31"
    assert on_native(code) == 0x310F_FED9
    with pytest.raises(CpuDependentError):
        on_native(code, entry=4096)


def test_code_that_the_guest_writes_is_left_to_an_emulator(native):
    with Machine() as machine:
        machine.keep_portable()
        start = machine.alloc(16)
        machine.restore(machine.snapshot(), engine=native)
        machine.write(start, bytes.fromhex("0f31 c3"))
        with pytest.raises(CpuDependentError):
            machine.call(start)
