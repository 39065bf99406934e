"""The real CPU stops short of a dump's CPU-dependent instructions, and of nothing else."""

import numpy as np
import pytest

from tests.dumped.test_replay import call, generate
from tgen.emulator import DumpMachine
from tgen.emulator.engines import screening
from tgen.emulator.engines.protocol import CpuDependentError


def portable(machine, native):
    machine.keep_portable()
    machine.restore(snapshot := machine.snapshot(), engine=native)
    return snapshot


@pytest.mark.parametrize("avx", [False, True])
def test_a_whole_program_stays_on_the_real_cpu(linux, native, avx):
    with DumpMachine(linux.dump(avx=avx)) as machine:
        portable(machine, native)
        assert np.array_equal(generate(machine, 3, 4), linux.heights(3, 4, avx=avx))
        call(machine, "now"), call(machine, "draw"), call(machine, "fill_and_sum", 5 << 20, 1)
        for module in (each for each in machine.modules if each.name == "[vdso]"):
            machine.call(module.export("__vdso_clock_getres"), 0, machine.alloc(16))
        assert machine.engine == native


@pytest.mark.thorough
def test_no_page_of_a_windows_dump_is_closed(programs, native):
    with DumpMachine(programs("windows64").dump()) as machine:
        assert not screening.screen(portable(machine, native).memory, 64).closed
        assert call(machine, "fill_and_sum", 5 << 20, 1, returns="i32") == 1280
        with pytest.raises(CpuDependentError):  # MinGW's maths uses the x87's
            generate(machine, 3, 4)


def test_a_librarys_x87_maths_is_found(linux, native):
    with DumpMachine(linux.dump()) as machine:
        libm = next(each for each in machine.modules if each.name.startswith("libm."))
        portable(machine, native)
        with pytest.raises(CpuDependentError):
            machine.call(libm.export("atanl"))  # fpatan


@pytest.mark.parametrize(
    "code", ["0f31", "480fc7f0", "f3450f52c1", "c57853c9", "c4417852c9", "62f27d484cc1"]
)
def test_each_64_bit_spelling_is_found(programs, native, code):
    with DumpMachine(programs("linux64").dump()) as machine:
        operand = machine.add_code(bytes.fromhex(f"48b8 {code:0<16} c3"), "operand")
        machine.patch(machine.modules[0].export("weigh"), bytes.fromhex(code + "c3"))
        portable(machine, native)
        assert machine.call(operand) == int.from_bytes(bytes.fromhex(f"{code:0<16}"), "little")
        with pytest.raises(CpuDependentError):
            call(machine, "weigh")


def test_another_worker_does_not_search_again(linux, monkeypatch):
    with DumpMachine(linux.dump()) as machine:
        memory, bits = machine.snapshot().memory, machine.architecture.bits
        first, search = screening.screen(memory, bits), screening._screen
        assert first.traps

        def only_our_own(fixed, bits):
            assert not any(each.file for each in fixed)
            return search(fixed, bits)

        screening._screens.clear()
        monkeypatch.setattr(screening, "_screen", only_our_own)
        assert screening.screen(memory, bits) == first
