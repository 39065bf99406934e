"""Each kind of fault, from a compiled guest, on each engine."""

import pickle
import re

import pytest

from tests.support import GUESTS
from tgen.emulator import FaultKind, GuestFault, Machine
from tgen.generator import Generator, load_profile

MISHAPS = GUESTS / "mishaps"

# In the order of mishaps.cpp: the kind, words of its cause, and the marked instruction.
CASES = [
    (FaultKind.NULL_READ, "read 0x8", r"mov \w+, dword ptr \[\w+ \+ 8\]"),
    (FaultKind.NULL_WRITE, "wrote to 0x8", "0x5eed"),
    (FaultKind.NULL_CALL, "called 0x0", "call"),
    (FaultKind.BAD_READ, "0xbad0000", "0xbad0000"),
    (FaultKind.BAD_WRITE, "not writable", "0x5eed"),
    (FaultKind.BAD_JUMP, "heap, which is not executable", "call"),
    (FaultKind.STACK_OVERFLOW, "1,024 KiB", "call .* ; recurse"),
    (FaultKind.HEAP_EXHAUSTED, "100,000 bytes", "tgen_heap_exhausted"),
    (FaultKind.INVALID_FREE, "freed before", "tgen_invalid_free"),
    (FaultKind.UNIMPLEMENTED_IMPORT, "msvcrt.dll!system", "call .* ; msvcrt.dll!system"),
    (FaultKind.BAD_HOST_CALL, "bad pointer", "call"),
    (FaultKind.SYSTEM_CALL, "operating system", "int 0x2e"),
    (FaultKind.CPP_EXCEPTION, "world::TooSteep (slope of 91 degrees)", "call"),
    (FaultKind.ABORT, "called abort", "msvcrt.dll!abort"),
    (FaultKind.EXIT, "status 3", "msvcrt.dll!exit"),
    (FaultKind.DIVIDE_ERROR, "zero", "idiv"),
    (FaultKind.BREAKPOINT, "int3", "int3"),
    (FaultKind.INVALID_INSTRUCTION, "not code", "ud2"),
    (FaultKind.CPU_EXCEPTION, "exception 5", "bound"),
    (FaultKind.TIMEOUT, "time limit", "mov|cmp|test|j"),
]


@pytest.fixture(scope="module")
def generator(engine):
    with Generator(load_profile(MISHAPS / "mishaps.toml"), 77, engine=engine) as booted:
        yield booted


def fault_of(function, *arguments, **options):
    with pytest.raises(GuestFault) as caught:
        function(*arguments, **options)
    return caught.value


def section(report, title):
    return next(part for part in report.split("\n\n") if part.startswith(title))


@pytest.mark.parametrize(("x", "case"), list(enumerate(CASES, 1)), ids=[case[0] for case in CASES])
def test_a_fault_is_named_placed_and_survived(generator, x, case):
    kind, words, instruction = case
    with generator.machine.time_limit(0.3 if kind == FaultKind.TIMEOUT else None):
        fault = fault_of(generator.chunk, x, 5)
    assert fault.kind == kind
    assert fault.cause.lower().startswith(kind.lower()) and words in fault.cause
    assert "eax=" not in str(fault)

    report = pickle.loads(pickle.dumps(fault)).report
    assert f"seed 77, chunk ({x}, 5)" in report and fault.cause in report
    assert f"eip={fault.registers.eip:08x}" in section(report, "Registers")
    (marked,) = (line for line in section(report, "Code").splitlines() if line.startswith(">"))
    assert re.search(instruction, marked)
    callers = re.findall(r"mishaps.dll\S+ \((\w+)", section(report, "Call stack"))
    deep = kind == FaultKind.STACK_OVERFLOW
    assert callers == (["recurse", "recurse"] if deep else ["go_wrong", "generate"])
    assert "GetModuleHandleA(name=0x0)" in section(report, "Last host calls")

    assert generator.chunk(0, 5).values.ravel().tolist() == list(range(5, 21))


def test_the_kinds_that_are_the_callers_doing(engine):
    with Machine() as machine:
        generate = machine.load(MISHAPS / "mishaps.dll").export("generate")
        machine.restore(machine.snapshot(), engine=engine)
        unbalanced = fault_of(machine.call, generate, 0, 0, convention="stdcall")
        no_float = fault_of(machine.call, generate, 0, 0, returns="f64")
    assert (unbalanced.kind, no_float.kind) == (FaultKind.STACK_IMBALANCE, FaultKind.BAD_RESULT)
    assert "Registers:" in unbalanced.report


def test_no_kind_is_left_out():
    elsewhere = {FaultKind.STACK_IMBALANCE, FaultKind.BAD_RESULT, FaultKind.HOST_LIMIT}
    elsewhere.add(FaultKind.LOCK_HELD)  # only a dump has other threads
    elsewhere.add(FaultKind.NO_SUCH_WORLD)  # only a profile's check says so
    assert {kind for kind, _, _ in CASES} | elsewhere == set(FaultKind)


def test_a_relocated_module_is_reported_at_both_addresses():
    with Machine() as machine:
        module = machine.load(MISHAPS / "mishaps.dll", base=0x1230_0000)
        fault = fault_of(machine.call, module.export("generate"), 2, 0)
    offset = fault.registers.eip - 0x1230_0000
    assert f"mishaps.dll+{offset:#x}" in fault.report
    assert f"{0x1000_0000 + offset:#x} at its preferred base" in fault.report


@pytest.mark.parametrize("esp", [0, 0x7DFF_FFFF, 0xFFFF_FFFF])
def test_a_report_needs_neither_code_nor_a_stack(esp):
    with Machine() as machine:
        start = machine.load(MISHAPS / "mishaps.dll").export("generate")
        # mov esp, ...; xor eax, eax; jmp eax
        machine.patch(start, b"\xbc" + esp.to_bytes(4, "little") + b"\x31\xc0\xff\xe0")
        fault = fault_of(machine.call, start)
    assert section(fault.report, "Code") == "Code:\n  none"
