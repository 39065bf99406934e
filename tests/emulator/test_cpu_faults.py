"""Each engine must name a CPU fault alike by itself, so nothing is replayed here."""

import pickle
import signal
import threading
import time

import pytest

from tests.emulator.rig import Rig
from tgen.emulator import FaultKind, GuestFault

CASES = {
    "mov eax, [4]": ("a104000000", FaultKind.NULL_READ, 4),
    "mov [8], eax": ("a308000000", FaultKind.NULL_WRITE, 8),
    "fstp qword [16]": ("dd1d10000000", FaultKind.NULL_WRITE, 16),
    "mov eax, [0x50000000]": ("a100000050", FaultKind.BAD_READ, 0x5000_0000),
    "mov [its own code], eax": ("a300100010", FaultKind.BAD_WRITE, 0x1000_1000),
    "mov eax, [descriptors]": ("a100f0ff7f", FaultKind.BAD_READ, 0x7FFF_F000),
    "mov [page tables], eax": ("a3000000f0", FaultKind.BAD_WRITE, 0xF000_0000),
    "div ebx": ("f7f3", FaultKind.DIVIDE_ERROR, None),
    "int3": ("cc", FaultKind.BREAKPOINT, None),
    "ud2": ("0f0b", FaultKind.INVALID_INSTRUCTION, None),
    "hlt": ("f4", FaultKind.INVALID_INSTRUCTION, None),
    "cli": ("fa", FaultKind.INVALID_INSTRUCTION, None),
    "in al, 0x60": ("e460", FaultKind.INVALID_INSTRUCTION, None),
    "out 0x60, al": ("e660", FaultKind.INVALID_INSTRUCTION, None),
    "mov cr3, eax": ("0f22d8", FaultKind.INVALID_INSTRUCTION, None),
    "int 0x2e": ("cd2e", FaultKind.SYSTEM_CALL, None),
    "int 0x80": ("cd80", FaultKind.SYSTEM_CALL, None),
    "int 0x29": ("cd29", FaultKind.ABORT, None),
}


pytestmark = pytest.mark.usefixtures("no_replay")


@pytest.mark.parametrize(("code", "kind", "address"), CASES.values(), ids=CASES)
def test_a_fault_is_named_at_its_instruction_every_time(rig, code, kind, address):
    guest = rig(code="be78563412" + code + "c3")  # mov esi, 0x12345678 first
    for _ in range(3):
        with pytest.raises(GuestFault) as caught:
            guest.run()
        fault = caught.value
        assert (fault.kind, fault.address) == (kind, address)
        assert (fault.registers.eip, fault.registers.esi) == (guest.code + 5, 0x12345678)
        assert guest.machine.engine == guest.engine
    guest.restore()
    assert guest.call("through_pointer") == 1234


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("ffd0", FaultKind.NULL_CALL),  # call eax
        ("ffe4", FaultKind.BAD_JUMP),  # jmp esp
        ("e8fbffffff", FaultKind.STACK_OVERFLOW),  # call itself
        ("81ec00000001 50", FaultKind.STACK_OVERFLOW),  # sub esp, 16 MiB; push eax
        ("50 c3", FaultKind.NULL_CALL),  # push eax; ret
    ],
)
def test_lost_control_flow_is_named(rig, code, kind):
    with pytest.raises(GuestFault) as caught:
        rig(code=code).run()
    assert caught.value.kind == kind


@pytest.mark.parametrize(
    ("check", "exception"),
    [
        ("b8fdffffff 620424", None),  # mov eax, -3; bound eax, [esp]
        ("b805000000 620424", None),
        ("b8fcffffff 620424", 5),
        ("b806000000 620424", 5),
        ("b8feff0000 66620424", None),  # bound ax, [esp], whose words are -3 and -1
        ("b800000000 66620424", 5),
        ("b87e000000 0401 ce", None),  # add al, 1; into
        ("b87f000000 0401 ce", 4),
    ],
)
def test_pascals_range_and_overflow_checks(rig, check, exception):
    guest = rig(code=f"6a05 6afd {check} 59 59 c3")  # push 5; push -3
    if exception:
        with pytest.raises(GuestFault, match=f"exception {exception}"):
            guest.run()
    else:
        assert guest.run() & 0xFF == bytes.fromhex(check)[1] + check.endswith("ce")


@pytest.mark.parametrize("code", ["89e5 0f34", "89e5 0f05"], ids=["sysenter", "syscall"])
def test_fast_system_calls_are_named(rig, code):
    guest = rig(code=code + "c3")
    with pytest.raises(GuestFault) as caught:
        guest.run()
    assert caught.value.kind == FaultKind.SYSTEM_CALL
    if guest.engine == "unicorn":  # Linux loses the address of a fast system call
        assert caught.value.registers.eip == guest.code + 2


def test_a_guest_that_hangs_is_stopped_where_it_spins(rig):
    guest = rig(code="ebfe")
    for _ in range(2):
        with pytest.raises(GuestFault) as caught, guest.machine.time_limit(0.2):
            guest.run()
        assert (caught.value.kind, caught.value.registers.eip) == (FaultKind.TIMEOUT, guest.code)
        guest.restore()
    assert guest.call("through_pointer") == 1234


def test_a_limit_that_has_passed_does_not_outlive_its_block(rig):
    guest = rig()
    for _ in range(20):
        with pytest.raises(GuestFault, match="Time-out"), guest.machine.time_limit(0):
            guest.call("through_pointer")
        assert guest.call("through_pointer") == 1234


def test_a_fault_crosses_processes_whole(rig):
    with pytest.raises(GuestFault) as caught:
        rig(code="a308000000").run()
    assert vars(pickle.loads(pickle.dumps(caught.value))) == vars(caught.value)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_a_run_reaches_python_and_not_the_guest(machine, number):
    guest = Rig(machine, "unicorn", code="b900000004 49 75fd c3")  # count ecx down from 2**26
    before = signal.signal(number, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.02, signal.raise_signal, [number]).start()
            guest.run()
            time.sleep(10)  # for a timer that was late
        assert signal.getsignal(number) is signal.default_int_handler
    finally:
        signal.signal(number, before)
    assert guest.call("next_count") == 1
