"""What a dump asks of Unicorn beyond a program that tgen has loaded itself."""

import math
import re
import struct
from itertools import product
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.dumped.test_replay import generate, opened
from tgen.emulator import FaultKind, GuestFault
from tgen.emulator.cpu.architecture import AX, IP, SP, X86, X86_64, changed
from tgen.emulator.engines.protocol import Vector
from tgen.emulator.engines.table import ENGINES
from tgen.emulator.memory.address_space import AddressSpace
from tgen.emulator.memory.pages import FilePages, Pages
from tgen.emulator.memory.regions import CODE, DATA, PAGE, Region
from tgen.emulator.snapshot import Snapshot

START = 0x10_0000
both_widths = pytest.mark.parametrize("cpu", [X86, X86_64], ids=["32", "64"])


@pytest.fixture
def running():
    """Gives an engine, with `code` at START, and its snapshot."""
    engines = []

    def make(cpu, code, *regions, name="unicorn"):
        space = AddressSpace()
        space.map(Region(START, PAGE, CODE, "code"), *regions)
        space.write(START, bytes.fromhex(code))
        engines.append(ENGINES[name].create())
        engines[-1].restore(snapshot := Snapshot(space.capture(), cpu))
        return engines[-1], snapshot

    yield make
    for engine in engines:
        engine.close()


def run(engine, cpu, at=START, ax=0):
    return engine.run(changed(cpu.registers(), {IP: at, AX: ax, SP: 0}), math.inf)


def test_a_32_bit_guest_may_have_memory_wherever_unicorn_would_keep_its_own(running):
    regions = Region(0x7FF0_0000, 1 << 20, DATA, "a"), Region(0xE000_0000, 0x1FFF_0000, DATA, "b")
    engine, _ = running(X86, "d9eb dd18 cc", *regions)  # fldpi, which has a fixup; fstp [eax]
    for address in (0x7FFF_F000, 0xEF00_0000, 0xF000_0000, 0xFFFE_FFF8):
        assert run(engine, X86, ax=address).vector == Vector.BREAKPOINT
        assert engine.read(address, 8).view("<f8").item() == math.pi


def test_thousands_of_regions_over_a_file_cost_what_is_touched(running, tmp_path):
    count, size, path = 4000, 1 << 20, tmp_path / "pages"
    with path.open("wb") as file:
        file.seek(count * size - 4)
        file.write(struct.pack("<I", 41))
    whole = np.memmap(path, np.uint8, "r")
    regions = [
        Pages(
            Region(n + 1 << 32, size, DATA, ""), FilePages(path, n * size, whole[n * size :][:size])
        )
        for n in range(count)
    ]
    before, last = psutil.Process().memory_info().rss, regions[-1].region.end - 4
    engine, snapshot = running(X86_64, "ff00 8b00 cc", *regions)  # inc [rax]; mov eax, [rax]
    for _ in range(2):
        assert run(engine, X86_64, ax=last).registers.rax == 42
        assert [(at, len(data)) for at, data in engine.changes()] == [(last + 4 - PAGE, PAGE)]
        engine.restore(snapshot)
    assert psutil.Process().memory_info().rss - before < 100 << 20
    assert whole[-4] == 41


@both_widths
def test_a_system_call_stops_as_on_the_real_cpu_and_keeps_the_fpu(running, native, cpu):
    call = "0f05" if cpu is X86_64 else "cd80"
    code = f"f20f2ac0 d9e8 {call} f20f2cd8 d9e4 dfe0 cc"  # xmm0 = eax; fld1; ...; ebx = xmm0; ftst
    stops = []
    for name in (native, "unicorn"):
        engine, _ = running(cpu, code, name=name)
        stops.append((run(engine, cpu, ax=39), run(engine, cpu, START + 8)))
    assert (stops[1][0].vector, stops[1][0].registers[IP]) == (Vector.SYSTEM_CALL, START + 6)
    assert stops[1][1].registers[3] == 39
    assert [each.registers[:-1] for each in stops[1]] == [each.registers[:-1] for each in stops[0]]


@pytest.mark.parametrize(
    ("code", "address"),
    [
        *product(("8b08", "8908", "dd08", "ffe0"), (8, START + PAGE, 0x1234_5678_9000)),
        *(("8b08", 1 << 63), ("dd0d00f0ffff", 0), ("c4e3fbf00500f0ffff01", 0)),
    ],
)
def test_a_64_bit_fault_is_told_as_the_real_cpu_tells_it(running, native, code, address):
    engines = (running(X86_64, f"d9e8 {code}", name=name)[0] for name in (native, "unicorn"))
    real, emulated = (run(engine, X86_64, ax=address) for engine in engines)
    assert emulated.registers[:-1] == real.registers[:-1]
    assert (emulated.vector, emulated.address) == (real.vector, real.address)
    assert emulated.access == real.access


def test_routines_chosen_for_avx_are_refused_by_name(programs):
    if " avx " not in Path("/proc/cpuinfo").read_text():
        pytest.skip("needs a CPU with AVX")
    advice = r"ran (v\w+|xsavec?), .*--engine.*tgen capture"
    with opened(programs("linux64").dump(avx=True), "unicorn") as machine:
        with pytest.raises(GuestFault, match=advice) as caught:
            generate(machine, 9, 2)
        assert re.search(rf"> \w+ +\w+ +{caught.value.refused} ", caught.value.report)


def test_a_fault_that_only_the_real_cpu_raises_stands(linux, native):
    with opened(linux.dump(), native) as machine:
        code = machine.add_code(bytes.fromhex("0f280424 c3"), "code")  # a misaligned movaps
        machine.restore(machine.snapshot(), engine=native)
        with pytest.raises(GuestFault, match="misaligned") as caught:
            machine.call(code)
        assert (caught.value.kind, machine.engine) == (FaultKind.INVALID_INSTRUCTION, native)
