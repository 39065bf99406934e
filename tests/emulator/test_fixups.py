"""Unicorn's detours round flawed instructions, which a guest must never notice."""

import math

import pytest

from tests.emulator.rig import Rig
from tgen.emulator import FaultKind, GuestFault
from tgen.emulator.engines.unicorn import stubs
from tgen.emulator.memory.regions import PAGE

# fld [esp + 12]; fld [esp + 4]; again: fprem; fnstsw ax; sahf; jp again; fstp st(1); ret
FMOD = "dd44240c dd442404 d9f8 dfe0 9e 7af9 ddd9 c3"
VSUBSD = "c5f35cc2"
SET_MXCSR = "0fae542404 c3"  # ldmxcsr [esp + 4]; ret


@pytest.fixture
def emulated(machine):
    return lambda code: Rig(machine, "unicorn", code=code)


def fault_of(rig, *arguments):
    with pytest.raises(GuestFault) as caught:
        rig.run(*arguments)
    return caught.value


@pytest.mark.parametrize(("x", "y"), [(1792.0, 0.1), (1e300, 6.3), (-7.5, 2.0), (5e-324, 3.0)])
def test_fmod_as_mingw_writes_it(rig, x, y):
    assert rig(code=FMOD).run(x, y, returns="f64") == math.fmod(x, y)


def test_the_guest_and_a_snapshot_keep_the_real_code(emulated):
    rig = emulated(FMOD)
    rig.run(7.0, 2.0, returns="f64")
    rig.machine.restore(rig.machine.snapshot())
    assert rig.machine.read(rig.code, 18) == bytes.fromhex(FMOD)
    # fldpi; fstp st(0); mov eax, [esp + 4]; mov eax, [eax]; ret
    rig.machine.patch(rig.code, bytes.fromhex("d9eb ddd8 8b442404 8b00 c3"))
    assert rig.run(rig.code) == 0xD8DD_EBD9


def test_a_patch_to_any_byte_of_a_fixed_instruction_counts(emulated):
    # mov eax, [esp + 4]; fld1; fisttp dword [eax + 0]; ret
    rig = emulated("8b442404 d9e8 db8800000000 c3")
    cells = rig.machine.alloc(32 << 20)
    rig.run(cells)
    rig.machine.patch(rig.code + 11, b"\x01")
    rig.run(cells)
    assert rig.machine.read_u32(cells) == rig.machine.read_u32(cells + (1 << 24)) == 1


def test_an_instruction_at_the_very_end_of_the_code(machine):
    tail = bytes.fromhex("dd44240c dd442404 d9f8 c3")
    start = machine.add_code(bytes(PAGE - len(tail)) + tail, "tail") + PAGE - len(tail)
    for _ in range(2):
        assert machine.call(start, 1792.0, 0.1, returns="f64") == math.fmod(1792.0, 0.1)


def test_more_flawed_instructions_than_there_are_stubs(emulated, monkeypatch):
    monkeypatch.setattr(stubs, "_MOST_STUBS", 3)
    rig = emulated("d9ee" + "d9eb dec1" * 4 + "c3")  # fldz; four times fldpi and faddp; ret
    assert [rig.run(returns="f64") for _ in range(2)] == pytest.approx([4 * math.pi] * 2)


@pytest.mark.parametrize("code", ["d9f8", "dbf1"], ids=["fprem", "fcomi"])
@pytest.mark.parametrize("watched", [[4, 6], [6], [8]])
def test_a_watch_at_or_after_a_fixed_instruction_hears_it_once(emulated, code, watched):
    rig, heard = emulated(f"d9e8 d9e8 {code} ddd8 ddd8 c3"), []  # between two fld1 and two fstp
    rig.run()
    for offset in watched:
        rig.machine.watch(rig.code + offset, lambda at: heard.append(at.eip - rig.code))
    rig.run()
    assert heard == watched


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("db4b08", FaultKind.NULL_WRITE),  # fisttp [ebx + 8]
        ("660f3a404308ff", FaultKind.NULL_READ),  # dpps xmm0, [ebx + 8]
        ("0f38004308", FaultKind.NULL_READ),  # pshufb mm0, [ebx + 8]
    ],
)
def test_a_fault_in_a_fixup_is_the_instructions(emulated, code, kind):
    rig = emulated(f"b807000000 bb10000000 89e6 d9e8 {code}")  # eax = 7; ebx = 16; esi = esp; fld1
    fault = fault_of(rig)
    assert (fault.kind, fault.address) == (kind, 24)
    at = fault.registers
    assert (at.eip, at.eax, at.ebx, at.esp) == (rig.code + 14, 7, 16, at.esi)


def test_a_time_limit_stops_a_loop_of_fixups_in_the_guests_code(emulated):
    rig = emulated("d9e8 d9e8 d9fd ebfc")  # fld1; fld1; fscale for ever
    for _ in range(5):
        with rig.machine.time_limit(0.02):
            fault = fault_of(rig)
        assert fault.kind == FaultKind.TIMEOUT
        assert 0 <= fault.registers.eip - rig.code < 8
        rig.restore()


@pytest.mark.parametrize(
    ("code", "name"),
    [
        (VSUBSD, "vsubsd"),
        ("c5f458c2", "vaddps"),  # of 256 bits
        ("c4e2f1a9c2", "vfmadd213sd"),
        ("62f1744858c2", "vaddps"),  # AVX-512
        ("0f0fc19e", "pfadd"),
        ("64db08", "fisttp through FS"),
    ],
)
def test_what_cannot_be_exact_is_refused_by_name(emulated, code, name):
    rig = emulated(f"90 {code} c3")
    fault = fault_of(rig)
    assert fault.kind == FaultKind.INVALID_INSTRUCTION
    assert f"ran {name}" in fault.cause
    assert fault.registers.eip == rig.code + 1


def test_code_that_is_never_reached_is_not_refused(emulated):
    assert emulated(f"b805000000 85c0 7504 {VSUBSD} c3").run() == 5


@pytest.mark.parametrize("mxcsr", [0x9F80, 0x1FC0])
def test_flushing_is_refused_and_rounding_is_not(emulated, mxcsr):
    rig = emulated(SET_MXCSR)
    rig.run(0x7F80)
    assert "ldmxcsr with flush-to-zero" in fault_of(rig, mxcsr).cause


def test_a_refusal_does_not_hide_the_real_cpus_fault(machine, native):
    rig = Rig(machine, native, code="0fae542404 a100000000")  # ldmxcsr; mov eax, [0]
    assert fault_of(rig, 0x9F80).kind == FaultKind.NULL_READ


def test_after_a_refusal_the_machine_is_as_the_real_cpu_left_it(machine, native):
    count = "8b442404 ff00"  # mov eax, [esp + 4]; inc [eax]
    rig = Rig(machine, native, code=f"{count} {VSUBSD} {count} be4d000000 a100000000")
    block = machine.alloc(4)
    fault = fault_of(rig, block)
    assert (fault.kind, fault.registers.esi) == (FaultKind.NULL_READ, 77)
    assert (machine.engine, machine.registers) == (native, fault.registers)
    assert machine.read_u32(block) == 2


def test_what_wasm_refuses_is_not_left_to_unicorn(machine):
    assert fault_of(Rig(machine, "wasm", code="d9e8" * 9 + "c3")).refused  # nine times fld1
