import math
import struct

import numpy as np
import pytest

from tests.emulator.rig import Rig
from tgen import InputError
from tgen.emulator import BadAddressError, FaultKind, Float32, GuestFault, Int64

MIXED = (Float32(1.5), -2, Int64(-3_000_000_000_000), 4.25, 7)
MIX = 1.5 - 20 - 300_000_000_000_000 + 4250 + 70000


@pytest.mark.parametrize(
    ("name", "convention"),
    [("mix_cdecl", "cdecl"), ("_mix_stdcall@28", "stdcall"), ("@mix_fastcall@28", "fastcall")],
)
def test_every_argument_type_reaches_the_guest(rig, name, convention):
    assert rig().call(name, *MIXED, convention=convention, returns="f64") == MIX


def test_thiscall_passes_the_object(rig):
    guest = rig()
    mixer = guest.machine.alloc(4)
    guest.machine.write_u32(mixer, 9)
    method = "?mix@Mixer@@QAENMH_JNH@Z"
    assert guest.call(method, *MIXED, convention="thiscall", this=mixer, returns="f64") == MIX + 9


def test_fastcall_puts_its_third_integer_on_the_stack(rig):
    assert rig().call("@three_fastcall@12", 1, 2, np.int32(3), convention="fastcall") == 123


def test_integer_results_are_read_by_type(rig):
    guest = rig()
    assert guest.call("negate32", 5, returns="i32") == -5
    assert guest.call("negate32", 5) == 2**32 - 5
    assert guest.call("negate64", Int64(2**40), returns="i64") == -(2**40)
    assert guest.call("negate64", Int64(2**40), returns="u64") == 2**64 - 2**40


def test_doubles_come_back_bit_for_bit(rig):
    guest = rig()
    for value in (0.0, -0.0, 0.1, -1e308, 5e-324, math.inf, -math.inf):
        result = guest.call("same_double", value, returns="f64")
        assert struct.pack("d", result) == struct.pack("d", value)
    assert math.isnan(guest.call("same_double", math.nan, returns="f64"))


def test_floats_are_rounded_as_c_rounds_them(rig):
    guest = rig()
    assert guest.call("same_float", Float32(0.1), returns="f32") == float(np.float32(0.1))
    assert guest.call("same_float", Float32(1e300), returns="f32") == math.inf


def test_ignored_float_results_do_not_fill_the_x87_stack(rig):
    guest = rig()
    for _ in range(9):
        guest.call("same_double", 1.0, returns="void")
    assert guest.call("same_double", 2.5, returns="f64") == 2.5


def test_a_float_result_that_was_never_left_is_a_fault(rig):
    with pytest.raises(GuestFault, match="no floating-point number"):
        rig().call("negate32", 1, returns="f64")


@pytest.mark.parametrize(
    ("name", "convention", "message"),
    [
        ("mix_cdecl", "stdcall", "removed 0 bytes of arguments, not 28"),
        ("_mix_stdcall@28", "cdecl", "removed 28 bytes of arguments, not 0"),
    ],
)
def test_a_wrong_convention_is_caught(rig, name, convention, message):
    guest = rig()
    with pytest.raises(GuestFault, match=message) as caught:
        guest.call(name, *MIXED, convention=convention)
    assert caught.value.kind == FaultKind.STACK_IMBALANCE
    assert guest.call("negate32", -4) == 4


def test_arguments_are_aligned_for_mingw(rig):
    guest = rig()
    guest.machine.push(1)
    assert guest.call("argument_address", 0) % 16 == 0


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((2**32,), {}, "does not fit in 32 bits"),
        ((-(2**31) - 1,), {}, "does not fit in 32 bits"),
        ((Int64(2**64),), {}, "does not fit in 64 bits"),
        (("text",), {}, "Cannot pass a str"),
        ((), {"convention": "pascal"}, "cdecl, stdcall, thiscall, fastcall"),
        ((), {"convention": "thiscall"}, "needs `this`"),
        ((), {"returns": "int"}, "Unknown result type"),
    ],
)
def test_a_call_that_cannot_be_made_is_refused(machine, arguments, options, message):
    with pytest.raises(InputError, match=message):
        machine.call(machine.runtime.export("rand"), *arguments, **options)


def test_pushed_values_survive_calls_and_pop_in_reverse(rig):
    guest = rig()
    machine = guest.machine
    for value in MIXED:
        machine.push(value)
    guest.call("mix_cdecl", *MIXED)
    popped = [machine.pop(kind) for kind in ("u32", "f64", "i64", "i32", "f32")]
    assert popped == [7, 4.25, -3_000_000_000_000, -2, 1.5]
    with pytest.raises(BadAddressError, match="empty"):
        machine.pop()


def test_the_stack_can_be_reset(machine):
    assert machine.push(1) == machine.stack.end - 4
    machine.reset_stack()
    assert machine._caller.stack_pointer == machine.stack.end


def test_the_fpu_starts_as_on_windows(rig):
    # sub esp, 32; fnstenv [esp]; stmxcsr [esp+28]; mov ax, [esp+8] (tags); shl eax, 16;
    # mov ax, [esp] (control word); mov edx, [esp+28]; add esp, 32; ret
    code = "83ec20 d93424 0fae5c241c 668b442408 c1e010 668b0424 8b54241c 83c420 c3"
    assert rig(code=code).run(returns="u64") == 0x1F80_FFFF_027F


def test_fs_leads_to_the_thread_block(rig):
    guest = rig(code="8b442404 648b00 c3")  # mov eax, [esp+4]; mov eax, fs:[eax]; ret
    stack = guest.machine.stack
    assert [guest.run(offset) for offset in (0, 4, 8)] == [0xFFFF_FFFF, stack.end, stack.start]
    assert guest.machine.read_u32(guest.run(0x18) + 4) == stack.end


def test_a_closed_machine_says_so(machine):
    machine.close()
    with pytest.raises(InputError, match="closed"):
        machine.alloc(1)
    with pytest.raises(InputError, match="closed"):
        machine.watch(0x1000, print)


def test_too_few_arguments_show_as_an_imbalance(rig):
    with pytest.raises(GuestFault, match="removed 28 bytes of arguments, not 0"):
        rig().call("_mix_stdcall@28", convention="stdcall")


def test_a_watch_sees_the_registers_at_its_address(machine):
    # mov eax, 9; movd xmm1, eax; fldpi; fld1; (watched) ret
    guest, seen = Rig(machine, "unicorn", code="b809000000 660f6ec8 d9eb d9e8 c3"), []
    guest.run()
    machine.watch(guest.code + 13, lambda now: seen.append((now.eax, *machine.float_registers())))
    guest.run()
    ((eax, xmm, x87),) = seen
    assert (eax, xmm[1], x87[:2]) == (9, (9).to_bytes(16, "little"), [1.0, math.pi])


@pytest.mark.parametrize("address", ["rand", None, -1, 2**32])
def test_only_an_address_can_be_called(machine, address):
    with pytest.raises(InputError, match=r"not a 32-bit address.*module\.export"):
        machine.call(address)


@pytest.mark.parametrize("method", ["write", "patch"])
def test_memory_takes_any_buffer_and_nothing_else(machine, method):
    address, write = machine.alloc(8), getattr(machine, method)
    write(np.uint32(address), np.array([1, 2], "<u4"))
    for data in (5, "text", [300]):
        with pytest.raises(InputError, match="Give bytes"):
            write(address, data)
    assert machine.read(address, 8) == struct.pack("<II", 1, 2)
