import pytest

from tgen import InputError
from tgen.emulator import (
    F32,
    I64,
    U32,
    U64,
    FaultKind,
    GuestFault,
    Machine,
    Pointer,
    shim,
)


@pytest.mark.parametrize("convention", ["cdecl", "stdcall"])
def test_a_shims_signature_decodes_its_arguments(rig, convention):
    seen = []

    @shim(f"host_{convention}", convention=convention)
    def host(machine: Machine, a: F32, b: int, c: I64, d: float, e: U32) -> float:
        seen.append((a, b, c, d, e))
        return 0.1

    assert rig(host).call(f"call_{convention}", returns="f64") == 1.1
    assert seen == [(1.5, -2, -3_000_000_000_000, 4.25, 0xFFFF_FFFF)]


def test_the_runtime_leaves_as_many_slots_as_the_first_release_did():
    def answering(number):
        @shim(f"answer_{number}")
        def answer(machine: Machine) -> int:
            return number

        return answer

    with Machine() as machine:
        function = machine.runtime.export("rand")
        for number in range(2016):
            machine.replace(function, answering(number))
        assert machine.call(function) == 2015


class Host:
    @shim("host_fastcall", convention="fastcall")
    def fast(self, machine: Machine, a: int, b: F32, c: int, d: int) -> int:
        return int(a * 1000 + b * 100 + c * 10 + d)

    @shim("?method@Host@@QAEHHH@Z", convention="thiscall")
    def method(self, machine: Machine, this: Pointer, a: int, b: int) -> int:
        return this + a * b

    @shim()
    def host_float(self, machine: Machine, a: F32) -> F32:
        return a / 2

    @shim()
    def host_wide(self, machine: Machine, a: "U64") -> "I64":
        return -(a >> 8)

    @shim()
    def host_text(self, machine: Machine, text: bytes) -> int:
        return len(text)

    @shim("HOST.DLL#115", convention="stdcall")
    def by_ordinal(self, machine: Machine, a: int, b: int) -> int:
        return a - b


def test_an_objects_methods_serve_every_convention(rig):
    guest = rig(Host())
    assert guest.call("call_fastcall") == 1225
    assert guest.call("call_thiscall", 500) == 495
    assert guest.call("call_float", 0x4040_0000, returns="f32") == 2.5
    assert guest.call("call_wide", returns="i64") == 1 - 0xFEDCBA98765432
    assert guest.call("call_ordinal") == 3


def test_a_string_may_cross_pages(rig):
    guest = rig(Host())
    text = guest.machine.alloc(10_000)
    guest.machine.write(text, b"a" * 9000)
    assert guest.call("call_text", text) == 9001


def test_a_bad_pointer_for_a_shim_is_the_guests_fault(rig):
    with pytest.raises(GuestFault, match="gave host_text a bad pointer") as caught:
        rig(Host()).call("call_text", 8)
    assert caught.value.kind == FaultKind.BAD_HOST_CALL


@shim()
def host_again(machine: Machine, n: int) -> int:
    return machine.call(machine.modules[-1].export("call_again"), n)


def test_a_shim_may_call_the_guest(rig):
    assert rig(host_again).call("call_again", 10) == 55


def test_endless_recursion_through_the_host_is_a_stack_overflow(rig):
    with pytest.raises(GuestFault, match="Stack overflow"):
        rig(host_again).call("call_again", 100_000)


def test_a_fault_lists_the_last_host_calls(rig):
    guest = rig(Host())
    guest.call("call_ordinal")
    with pytest.raises(GuestFault) as caught:
        guest.call("call_absent_function")
    assert caught.value.host_calls == ("HOST.DLL#115(a=7, b=5) = 2",)


@pytest.mark.parametrize(
    ("export", "words"),
    [
        ("call_absent_function", "called host.dll!absent_function"),
        ("call_absent_ordinal", "called host.dll#7"),
        ("read_absent_data", "read host.dll!absent_data.* Patch that code"),
    ],
)
def test_an_import_without_a_shim_traps_by_name(rig, export, words):
    with pytest.raises(GuestFault, match=words) as caught:
        rig().call(export)
    assert caught.value.kind == FaultKind.UNIMPLEMENTED_IMPORT


def test_a_guest_function_can_be_replaced_after_it_has_run(rig):
    @shim()
    def double(machine: Machine, a: int) -> int:
        return a * 2

    guest = rig()
    assert guest.call("negate32", -4) == 4
    guest.machine.replace(guest.module.export("negate32"), double)
    guest.machine.restore(guest.machine.snapshot(), engine=guest.engine)
    assert guest.call("negate32", 4) == 8
    guest.restore()
    assert guest.call("negate32", -4) == 4


def test_a_shims_own_error_leaves_the_machine_usable(rig):
    @shim()
    def host_count(machine: Machine) -> int:
        raise KeyError("mine")

    guest = rig(host_count)
    with pytest.raises(KeyError):
        guest.call("call_count")
    assert guest.call("negate32", -4) == 4


def test_what_is_not_a_typed_shim_is_refused(machine):
    @shim()
    def untyped(machine, a):
        return a

    with pytest.raises(InputError, match="must annotate"):
        machine.provide(untyped)
    with pytest.raises(InputError, match="holds no shims"):
        machine.provide(lambda: 0)


def without_the_machine(a: int, b: int) -> int: ...
def without_anything() -> int: ...
def with_any_number(machine: Machine, *values: int) -> int: ...
def with_a_keyword(machine: Machine, *, value: int) -> int: ...


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (without_the_machine, "machine as its first"),
        (without_anything, "machine as its first"),
        (with_any_number, "one by one"),
        (with_a_keyword, "one by one"),
    ],
)
def test_a_signature_that_would_decode_wrongly_is_refused(machine, function, message):
    with pytest.raises(InputError, match=message):
        machine.provide(shim()(function))


def test_the_decorator_needs_its_brackets():
    with pytest.raises(InputError, match="brackets"):
        shim(host_again)


@pytest.mark.parametrize("result", [None, 1.5, "7"])
def test_a_result_against_the_annotation_names_the_shim(rig, result):
    @shim()
    def host_count(machine: Machine) -> int:
        return result

    with pytest.raises(InputError, match=f"host_count returned {result!r}"):
        rig(host_count).call("call_count")
