import pytest

from tests.runtime.programs import under_tgen
from tests.support import GUESTS
from tgen.emulator import FaultKind, GuestFault, Machine, shim
from tgen.emulator.windows.addresses import THREAD_BLOCK

PROGRAM = GUESTS / "throws" / "throws.exe"
NULL_READ = 1


@pytest.fixture
def throws(engine):
    with Machine(heap_size=1 << 20) as machine:
        program = machine.load(PROGRAM)
        machine.restore(machine.snapshot(), engine=engine)

        def call(name, *arguments):
            return machine.call(program.export(name), *arguments)

        call.machine = machine
        yield call


def fault_of(call, *arguments):
    with pytest.raises(GuestFault) as caught:
        call(*arguments)
    return caught.value


def test_the_program_prints_what_it_prints_under_wine(engine, tmp_path):
    (tmp_path / PROGRAM.name).write_bytes(PROGRAM.read_bytes())
    for printed in under_tgen(tmp_path / PROGRAM.name, engine, call="run", boot=""):
        assert printed == PROGRAM.with_suffix(".txt").read_text()


def test_an_exception_that_nothing_catches_is_a_fault_where_it_was_thrown(throws):
    fault = fault_of(throws, "uncaught")
    assert fault.kind == FaultKind.CPP_EXCEPTION and "TooSteep (91 degrees)" in fault.cause
    assert throws.machine.output == b""  # no destructor has run


def test_a_throw_from_a_destructor_during_another_terminates(throws):
    assert "std::terminate" in fault_of(throws, "throw_while_unwinding").cause


def test_an_object_lives_until_its_outermost_catch_ends(throws):
    assert throws("rethrow_inside_catch") == 5
    assert throws.machine.output.endswith(b"inner\nouter\n  ~thrown, copy 0\n")


def test_a_cpu_fault_that_handlers_pass_on_is_reported_as_it_happened(throws):
    fault = fault_of(throws, "guarded", NULL_READ, 0)
    assert (fault.kind, fault.address) == (FaultKind.NULL_READ, 8)
    assert fault.registers.eip in throws.machine.modules[1] and "says 0" in fault.report
    assert throws.machine.warnings == []


def test_a_handled_cpu_fault_earns_a_warning(throws):
    assert throws("guarded", NULL_READ, 1) == 0xC0000005
    (warning,) = throws.machine.warnings
    assert "null read" in warning


def test_going_on_after_a_cpu_fault_is_refused(throws):
    assert "go on after a CPU fault" in fault_of(throws, "guarded", NULL_READ, -1).cause


def test_a_crash_in_a_handler_names_both_faults(throws):
    fault = fault_of(throws, "crash_in_filter")
    assert fault.kind == FaultKind.DIVIDE_ERROR and "Null read" in fault.cause


def test_no_exception_passes_through_the_host(engine):
    @shim()
    def calls_back(machine) -> None:
        machine.call(program.export("uncaught"))

    with Machine(heap_size=1 << 20) as machine:
        program = machine.load(PROGRAM)
        machine.replace(program.export("run"), calls_back)
        machine.restore(machine.snapshot(), engine=engine)
        fault = fault_of(machine.call, program.export("catch_around"), program.export("run"))
        assert fault.kind == FaultKind.CPP_EXCEPTION


def test_handlers_that_an_earlier_call_left_behind_are_not_asked(crt):
    """A [[patch]] that makes a function return early leaves its handler linked."""
    link = crt.machine.push(crt.guest.export("one")) and crt.machine.push(-1)
    crt.machine.write_u32(THREAD_BLOCK, link)
    assert crt.fault("strlen", 0).kind == FaultKind.NULL_READ
    assert crt.word(crt.guest.export("digits")) == 0


@pytest.mark.parametrize("name", ["_local_unwind2", "_local_unwind4"])
def test_leaving_try_blocks_early_runs_their_finally_blocks(crt, name):
    one, two = crt.guest.export("one"), crt.guest.export("two")
    table = crt.put_words(0, 0, 0, 0, 2**32 - 1, 0, one, 0, 0, one, 1, 0, two)
    cookie = [crt.put_words(0x5EED)] if name.endswith("4") else []
    frame = crt.put_words(0, 0, 0, 0, table ^ 0x5EED if cookie else table + 16, 2)
    crt(name, *cookie, frame + 8, 0)
    assert (crt.word(crt.guest.export("digits")), crt.word(frame + 20)) == (21, 0)


def test_older_compilers_get_the_same_frame_handler(crt):
    names = ("__CxxFrameHandler", "__CxxFrameHandler2", "__CxxFrameHandler3")
    assert len({crt.machine.runtime.export(name) for name in names}) == 1
    assert crt("RtlUnwind", 0, 0, 0, 77) == 77
