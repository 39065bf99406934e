"""The native engine's helper: its confinement, its life, and the parent's distrust of it."""

import io
import os
import platform
import random
import socket
import struct
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from elftools.elf.elffile import ELFFile

from tests.emulator.rig import Rig
from tests.support import ROOT
from tgen.emulator import EngineError, FaultKind, GuestFault, Machine, choose_engine
from tgen.emulator.engines.native.engine import parse_stop, self_test
from tgen.emulator.engines.native.helper import Channel
from tgen.files import bundled


def helper_of(machine):
    return psutil.Process(machine._switch.engines["native"]._helper.process.pid)


def through_the_helper(number, *arguments):
    """Guest code that makes a system call by the helper's own instruction, which seccomp allows."""
    program = bundled("native", "helper.elf").read_bytes()
    text = ELFFile(io.BytesIO(program)).get_section_by_name(".text")
    function = text["sh_addr"] + text.data().index(bytes.fromhex("4889f8 4889f7"))
    values = zip(b"\xbf\xbe\xba\xb9", [number, *arguments, 0, 0, 0], strict=False)
    loads = b"".join(struct.pack("<BI", *each) for each in values)  # mov edi, esi, edx and ecx
    # A far call into 64-bit code, which is what reaches the helper; call rax; retf
    return f"9a 08100010 3300 c3 {loads.hex()} 48b8 {struct.pack('<Q', function).hex()} ffd0 cb"


def test_the_helper_holds_nothing_but_its_channel(machine, native, tmp_path):
    with (tmp_path / "open").open("w") as file:
        os.set_inheritable(file.fileno(), True)
        Rig(machine, native)
    helper = helper_of(machine)
    assert os.listdir(f"/proc/{helper.pid}/fd") == ["0"]
    assert helper.environ() == {}
    assert "Seccomp:\t2" in Path(f"/proc/{helper.pid}/status").read_text()
    assert helper.rlimit(psutil.RLIMIT_AS)[1] < machine.heap.size + (32 << 20)


@pytest.mark.parametrize(
    "call",
    [
        (57,),
        (2, 0x1000_0000),
        (59, 0x1000_0000),
        (12,),
        (9,),
        (41, 1, 1),
        (1, 1),
        (28, 0, 0, 8),
        (158, 0x1012),
    ],
    ids=["fork", "open", "execve", "brk", "mmap", "socket", "write to 1", "other advice", "cpuid"],
)
def test_seccomp_refuses_other_calls_even_from_the_helpers_code(machine, native, no_replay, call):
    with pytest.raises(GuestFault) as caught:
        Rig(machine, native, code=through_the_helper(*call)).run()
    assert caught.value.kind == FaultKind.SYSTEM_CALL


def test_a_guest_that_writes_on_the_channel_fails_only_its_call(machine, native):
    guest = Rig(machine, native, code=through_the_helper(1, 0, 0x1000_0000, 200))
    with pytest.raises(EngineError, match="nonsense"):
        guest.run()
    guest.restore()
    assert guest.call("through_pointer") == 1234


def test_a_guest_that_ends_the_helper_fails_only_its_call(machine, native):
    guest = Rig(machine, native, code=through_the_helper(231))
    with pytest.raises(EngineError, match="ended"):
        guest.run()
    guest.restore()
    assert guest.call("through_pointer") == 1234


def test_a_helper_killed_while_idle_is_replaced(machine, native):
    guest = Rig(machine, native)
    helper_of(machine).kill()
    guest.restore()
    assert (guest.call("through_pointer"), machine.engine) == (1234, "native")


@pytest.mark.parametrize(
    ("count", "step"), [(100, 4096), (200, 3 * 4096), (9000, 4096)], ids=["few", "sparse", "many"]
)
def test_a_restore_clears_all_that_the_guest_wrote_in_the_shared_heap(machine, native, count, step):
    # again: add eax, [edx]; inc dword [edx]; add edx, step; loop again
    guest = Rig(machine, native, code="8b542404 8b4c2408 31c0 0302 ff02 0354240c e2f6 c3")
    start, helper = machine.heap.end - count * step, helper_of(machine)
    for _ in range(3):
        assert [guest.run(start, count, step) for _ in range(2)] == [0, count]
        assert machine.read_u32(start + (count - 1) * step) == 2
        guest.restore()
    assert helper_of(machine) == helper
    assert helper.memory_info().rss < 8 << 20


def test_the_host_reaches_across_the_start_of_the_shared_heap(machine, native):
    guest = Rig(machine, native, code="8b442404 8b00 c3")  # return *argument
    start, data = machine.heap.start + 2, random.Random(1).randbytes(1 << 20)
    before = machine.read(start, len(data))
    machine.write(start, data)
    assert machine.read(start, len(data)) == data
    for at in range(4092, len(data) - 4, 4096):
        assert guest.run(start + at) == int.from_bytes(data[at : at + 4], "little")
    guest.restore()
    assert machine.read(start, len(data)) == before


def test_the_helper_outlives_the_thread_that_started_it(machine, native):
    guests = []
    thread = threading.Thread(target=lambda: guests.append(Rig(machine, native)))
    thread.start()
    thread.join()
    assert [guests[0].call("next_count") for _ in range(200)][-1] == 200


def test_a_spinning_helper_dies_with_its_parent(native):
    script = (
        "from tests.emulator.rig import Rig; from tgen.emulator import Machine\n"
        "guest = Rig(Machine(), 'native', code='ebfe'); print(flush=True); guest.run()"
    )
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=ROOT) as parent:
        parent.stdout.readline()
        (helper,) = psutil.Process(parent.pid).children()
        while helper.cpu_times().user < 0.05:
            time.sleep(0.01)
        parent.kill()
    with suppress(psutil.NoSuchProcess):
        for _ in range(200):
            if helper.status() == psutil.STATUS_ZOMBIE:
                return
            time.sleep(0.05)
        helper.kill()
        pytest.fail("the helper outlived its parent")


def test_closing_leaves_no_process_or_descriptor(native):
    descriptors = psutil.Process().num_fds()
    with Machine() as machine:
        Rig(machine, native)
        helper = helper_of(machine)
    assert not helper.is_running()
    assert psutil.Process().num_fds() <= descriptors


def test_a_fault_is_replayed_under_unicorn_with_all_that_led_to_it(machine, native):
    guest = Rig(machine, native, code="8b442404 8b30 a300000000")  # esi = *argument; null write
    block = machine.alloc(4)
    machine.write_u32(block, 77)
    with pytest.raises(GuestFault, match="Null write") as caught:
        guest.run(block)
    assert (machine.engine, caught.value.registers.esi) == ("unicorn", 77)


def test_a_fault_too_slow_to_replay_is_reported_as_known(machine, native, monkeypatch):
    monkeypatch.setattr("tgen.emulator.journal._REPLAY_SECONDS", 1)
    guest = Rig(machine, native, code="b900000040 49 75fd a300000000")  # 2³⁰ turns; null write
    with pytest.raises(GuestFault, match="Null write") as caught:
        guest.run()
    assert caught.value.registers.eip == guest.code + 8
    assert machine.engine == "native"


def test_where_only_the_cpu_faults_unicorns_result_stands(machine, native):
    guest = Rig(machine, native, code="0f280424 b807000000 c3")  # misaligned movaps; return 7
    assert (guest.run(), machine.engine) == (7, "unicorn")


def test_a_snapshot_takes_what_the_cpu_wrote_without_running_it_again(machine, native):
    guest = Rig(machine, native, code="8b442404 ff00 8b442408 ff00 ebfe")  # two increments; hang
    places = machine.stack.start, machine.heap.end - 4  # private memory, and shared
    with pytest.raises(GuestFault), machine.time_limit(0.3):
        guest.run(*places)
    machine.restore(machine.snapshot())
    assert [machine.read_u32(each) for each in places] == [1, 1]


def test_any_message_is_a_sound_stop_or_an_error():
    rng, parsed = random.Random(3), 0
    for _ in range(3000):
        fields = [rng.choice((0, 1, 3, 14, 31, 2**32 - 1, rng.getrandbits(32))) for _ in range(23)]
        fields[0] = rng.choice((fields[0], int.from_bytes(b"stop", "little")))
        with suppress(EngineError):
            stop = parse_stop(tuple(fields))
            assert all(0 <= value < 2**32 for value in (*stop.registers, stop.address))
            parsed += 1
    assert 1000 < parsed < 2000


@pytest.mark.parametrize("hangs_up", [True, False])
def test_a_short_answer_is_an_error_not_a_hang(monkeypatch, hangs_up):
    monkeypatch.setattr("tgen.emulator.engines.native.helper.PATIENCE_SECONDS", 0.1)
    ours, theirs = socket.socketpair()
    with ours, theirs:
        theirs.send(b"abc")
        if hangs_up:
            theirs.close()
        with pytest.raises(EngineError, match="ended or stopped answering"):
            Channel(ours).receive(struct.Struct("<I"))


@pytest.fixture
def untested_host():
    self_test.cache_clear()
    yield
    self_test.cache_clear()


def test_another_cpu_gets_wasm_and_the_reason(monkeypatch, untested_host):
    choose_engine("wasm")  # wasmtime finds its library by the machine's name
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    choice = choose_engine("auto")
    assert choice.name == "wasm"
    assert "needs x86-64 Linux, not aarch64" in choice.reason
    with pytest.raises(EngineError, match="Use --engine auto or --engine unicorn"):
        choose_engine("native")


def test_a_kernel_that_cannot_run_the_helper_gets_wasm(
    native, monkeypatch, tmp_path, untested_host
):
    (tmp_path / "helper").write_bytes(b"\x7fELF" + bytes(100))
    monkeypatch.setattr(
        "tgen.emulator.engines.native.helper.bundled", lambda *_: tmp_path / "helper"
    )
    choice = choose_engine("auto")
    assert choice.name == "wasm"
    assert "its helper cannot start" in choice.reason


def test_a_limit_on_file_size_gets_wasm(native):
    script = (
        "import resource; from tgen.emulator import choose_engine\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)); print(choose_engine())"
    )
    choice = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "'wasm'" in choice
    assert "File too large" in choice


def test_a_python_without_memfd_create_runs_it_too(native, monkeypatch, untested_host):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    assert choose_engine("native").name == "native"
