"""What the wasm engine does in its own way. tests/differential has its instructions."""

import gc
import multiprocessing
import os
import random
import signal
import sys
import threading
import time

import pytest
import wasmtime

from tests.emulator.rig import LIBRARY, Rig
from tgen.emulator import EngineError, FaultKind, GuestFault, Machine, Protection, shim
from tgen.emulator.engines.wasm import engine as wasm
from tgen.emulator.engines.wasm.layout import Layout
from tgen.emulator.engines.wasm.runtime import compiler, pages
from tgen.emulator.engines.wasm.span import Span
from tgen.emulator.engines.wasm.state import Dialect
from tgen.emulator.engines.wasm.translation.module import Translator
from tgen.emulator.memory.regions import PAGE
from tgen.generator import Generator, load_profile

pytestmark = pytest.mark.usefixtures("no_replay")


def word(value):
    return value.to_bytes(4, "little").hex()


@pytest.fixture
def rig(machine):
    return lambda *shims, code=None: Rig(machine, "wasm", *shims, code=code)


def only_support():
    return {key: code for key, code in compiler._in_memory.items() if key.startswith("support")}


@pytest.fixture
def translated(monkeypatch, tmp_path):
    """The entries of each module that is translated, from an empty cache on."""
    wasm.self_test()
    modules, translate = [], Translator.module
    monkeypatch.setattr(compiler, "cache_folder", lambda: tmp_path / "wasm")
    monkeypatch.setattr(compiler, "_in_memory", only_support())
    monkeypatch.setattr(
        Translator,
        "module",
        lambda self, entries: modules.append(entries) or translate(self, entries),
    )
    return modules


class Host:
    calls = 0

    @shim()
    def host_count(self, machine: Machine) -> int:
        self.calls += 1
        return self.calls


def counting(guest):
    """Code that calls the shim, and leaves its result in EAX."""
    return f"b8{word(guest.module.export('call_count'))} ffd0"


def run_code(guest, code, *arguments):
    address = guest.machine.add_code(bytes.fromhex(code), "test")
    guest.machine.restore(guest.machine.snapshot(), engine="wasm")
    return guest.machine.call(address, *arguments)


# Control flow


def test_recursion_deeper_than_the_hosts_stack_returns(rig):
    # sum(n) is n + sum(n - 1), with n in EAX
    guest = rig(code="8b442404 85c0 740b 50 48 e8f5ffffff 030424 59 c3")
    assert guest.run(60_000) == 60_000 * 60_001 // 2


def test_calls_that_never_return_do_not_fill_the_hosts_stack(rig):
    assert rig(code="8b4c2404 40 e801000000 cc 5a 49 75f5 c3").run(300_000) == 300_000


@pytest.mark.parametrize("index", range(6))
def test_a_jump_table_is_followed_even_beyond_its_check(machine, rig, index):
    guest = rig()
    table = guest.code + 0x40
    code = f"8b442404 83f802 ff2485{word(table)}" + "".join(f"b8{word(n * n)} c3" for n in range(6))
    machine.patch(guest.code, bytes.fromhex(code))
    machine.patch(table, bytes.fromhex("".join(word(guest.code + 14 + 6 * n) for n in range(6))))
    machine.restore(machine.snapshot(), engine="wasm")
    assert guest.run(index) == index * index


def test_a_function_goes_on_after_a_shim_without_being_translated_again(rig, translated):
    guest = rig(Host())
    assert run_code(guest, f"{counting(guest)} " * 30 + "c3") == 130
    assert len(translated) < 8


def test_a_trap_is_placed_without_calling_the_shims_again(rig):
    host = Host()
    guest = rig(host)
    with pytest.raises(GuestFault) as caught:
        run_code(guest, f"{counting(guest)} 89c6 {counting(guest)} 01c6 a308000000")
    assert (caught.value.address, caught.value.registers.esi, host.calls) == (8, 203, 2)


def test_a_trap_is_placed_after_more_writes_than_are_logged(rig, monkeypatch):
    monkeypatch.setattr(wasm, "_LOG_BYTES", 2000)
    guest = rig(code="8b442404 ff00 8b30 83fe14 7405 c3 cccccccc a308000000")
    counter = guest.machine.alloc(4)
    for _ in range(19):
        guest.run(counter)
    with pytest.raises(GuestFault) as caught:
        guest.run(counter)
    assert (caught.value.registers.esi, guest.machine.read_u32(counter)) == (20, 20)


def test_a_loop_of_two_functions_is_stopped(rig):
    guest = rig(code="e800000000 58 83c006 ffe0 ffe0")
    with pytest.raises(GuestFault, match="Time-out"), guest.machine.time_limit(0.05):
        guest.run()


def test_compiling_does_not_count_against_the_time_limit(rig, translated, monkeypatch):
    guest, translate = rig(), Translator.module
    monkeypatch.setattr(Translator, "module", lambda *given: time.sleep(0.3) or translate(*given))
    with guest.machine.time_limit(0.25):
        assert guest.call("next_count") == 1


@pytest.mark.parametrize(
    "code",
    [
        "b807000000 c3",
        "e803000000 40 cc c3 b807000000 83042402 c3",  # returns elsewhere, so the run is repeated
    ],
)
def test_compiling_does_not_count_between_calls_either(rig, translated, monkeypatch, code):
    guest, translate = rig(code=code), Translator.module

    def slowly(self, entries):
        time.sleep(0.6 * (guest.code in entries))
        return translate(self, entries)

    monkeypatch.setattr(Translator, "module", slowly)
    with guest.machine.time_limit(0.5):
        assert guest.run() == 7
        guest.machine.check_time()
        assert guest.run() == 7
    with pytest.raises(GuestFault, match="Time-out"), guest.machine.time_limit(0):
        guest.machine.check_time()


def test_ctrl_c_stops_an_endless_loop_at_once(rig):
    guest = rig(code="ebfe")
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
        guest.run()
    guest.restore()
    assert guest.call("through_pointer") == 1234


# Code that changes


@pytest.fixture
def writable(machine):
    """The address of code that may write to itself."""
    data = bytearray(LIBRARY.read_bytes())
    data[data.index(b".text") + 39] |= 0x80
    code = machine.load(bytes(data)).base + 0x1000
    machine.restore(machine.snapshot(), engine="wasm")
    return code


def test_a_change_to_the_very_next_instruction_is_seen(machine, writable):
    # Five times: inc byte [the 0]; add eax, 0
    machine.write(writable, bytes.fromhex(f"6a05 59 fe05{word(writable + 11)} 83c000 e2f5 c3"))
    assert machine.call(writable) == 1 + 2 + 3 + 4 + 5
    machine.write(writable, bytes.fromhex("b807000000 c3"))
    assert machine.call(writable) == 7


def test_a_guest_that_never_stops_rewriting_itself_is_told_of(machine, writable, monkeypatch):
    monkeypatch.setattr("tgen.limits.COMPILED_MODULES", 30)
    machine.write(writable, bytes.fromhex(f"ff05{word(writable + 7)} b800000000 ebf3"))
    with pytest.raises(EngineError, match="keeps rewriting itself"):
        machine.call(writable)


def test_an_instruction_may_lie_across_pages_with_different_rights(machine):
    start = machine.add_code(bytes(PAGE - 2) + bytes.fromhex("b878563412 c3"), "test")
    for rights, result in ((7, 0x12345678), (3, None)):
        machine.protect(start + PAGE, start + 2 * PAGE, Protection(rights), "test")
        machine.restore(machine.snapshot(), engine="wasm")
        try:
            assert machine.call(start + PAGE - 2) == result
        except GuestFault as fault:
            assert (result, fault.kind, fault.address) == (None, FaultKind.BAD_JUMP, start + PAGE)


# Refusals


@pytest.mark.parametrize(
    ("code", "named"),
    [
        ("62f17c4858c1", "vaddps"),
        ("d9e8" * 9, "fld1 with the x87 stack full or empty"),
        ("d9e8 d8c1", "fadd with the x87 stack full or empty"),
        ("678b00", "mov in a form that compilers do not use"),
    ],
)
def test_what_has_no_exact_translation_is_refused_by_name(rig, monkeypatch, code, named):
    monkeypatch.undo()  # Unicorn would go on, with a wrong number
    with pytest.raises(GuestFault, match=f"the guest ran {named}, which"):
        rig(code=code + "c3").run()


def test_loops_that_nest_too_deeply_to_translate_are_told_of(machine):
    # inc eax; jz to the one before: each is a loop inside the last
    start = machine.add_code(bytes.fromhex("31c0 4090" + "40 74fa" * 1000 + "c3"), "test")
    machine.restore(machine.snapshot(), engine="wasm")
    with pytest.raises(EngineError, match=f"loops at {start:#x} nest too deeply"):
        machine.call(start)


@pytest.mark.parametrize("layout", [Layout(), Layout(64), Layout(64, 64)], ids=str)
@pytest.mark.parametrize("dialect", [Dialect(), Dialect(True, True, True, True)], ids=str)
@pytest.mark.parametrize("count", [300, pytest.param(8000, marks=pytest.mark.thorough)])
def test_any_bytes_translate_to_a_valid_module(dialect, layout, count):
    """Data that follows a call which never returns is translated too."""
    rng = random.Random(count)
    starts = ("", "", "0f", "660f", "f30f", "f20f", "0f38", "660f38", "660f3a", "66", "67", "c4e2")
    starts += ("48", "664c0f", "6648", "f3480f", "c5", "c4e1", "c4e3", "62e1fe", "62f27d", "6448")
    dialect = dialect._replace(layout=layout, fs=0x7000_0000)
    data = b"".join(
        (bytes.fromhex(rng.choice(starts)) + rng.randbytes(8))[:8] + b"\xc3" * 8
        for _ in range(count)
    )
    translator = Translator(Span(0x40_0000, memoryview(data), False), dialect, lambda _: 0, {})
    text = translator.module(list(range(0x40_0000, 0x40_0000 + len(data), 16)))
    wasmtime.Module.validate(compiler.engine(), wasmtime.wat2wasm(text))


@pytest.mark.parametrize(
    ("flip", "flipped"),
    [
        (f"9c 813424{word(0x4_0000)} 9d", 0x4_0000),
        (f"9c 813424{word(0x20_7000)} 9d", 0x20_4000),
        ("669c 668134240070 669d", 0x4000),
        (f"9c 813424{word(0x24_0000)} 9d 669c 669d", 0x24_0000),
    ],
)
def test_the_flags_that_tell_of_a_286_or_a_386_can_be_flipped(machine, engine, flip, flipped):
    """Intel's own way to identify a CPU tries NT and AC before ID."""
    code = f"9c {flip} 9c 58 330424 25{word(0x24_7000)} 9d c3"
    assert Rig(machine, engine, code=code).run() == flipped


def test_cpuid_is_unicorns(machine, rig):
    # Store what cpuid says of the first argument at the second.
    guest = rig(code="8b442404 8b7c2408 0fa2 ab 93 ab 91 ab 92 ab c3")
    buffer, answers = machine.heap.end - 16, {}
    for engine in ("unicorn", "wasm"):
        machine.restore(guest.snapshot, engine=engine)
        for leaf in (0, 1, 7, 0x8000_0001):
            guest.run(leaf, buffer)
            assert answers.setdefault(leaf, machine.read(buffer, 16)) == machine.read(buffer, 16)
    assert len(set(answers.values())) == 4


# Memory


def test_a_restore_copies_little_more_than_was_written(machine, rig):
    guest = rig(code="8b442404 8900 898000000001 c3")
    guest.run(machine.heap.start + (64 << 20))
    assert (
        2 <= sum(len(data) for _, data in machine._switch.engines["wasm"].changes()) // PAGE <= 16
    )


@pytest.mark.parametrize(
    "store",
    [
        "8900",
        "8980f00f0000",
        "898010f0ffff",
        "890408",
        "0f1180f80f0000",
        "89e2 89c4 83ec7c 50 89d4",
        "0fae00",
    ],
)
def test_a_restore_undoes_a_store_of_any_kind_at_the_edge_of_a_page(machine, rig, store):
    guest = rig(code=f"8b442404 b900500000 660f76c0 {store} c3")
    middle = machine.heap.start + (1 << 20)
    for address in (middle - 16, middle):
        guest.run(address)
        assert any(machine.read(middle - 8 * PAGE, 16 * PAGE))
        guest.restore()
        assert not any(machine.read(middle - 8 * PAGE, 16 * PAGE))


def test_rights_hold_within_a_hosts_larger_pages(monkeypatch):
    monkeypatch.setattr(pages, "HOST_PAGE", 16 * PAGE)
    monkeypatch.setattr(wasm, "DIALECT", wasm.DIALECT._replace(check_protection=True))
    with Machine() as machine:
        guest = Rig(machine, "wasm", code="8b442404 8b08 8908 c3")  # read it, and write it back
        beyond = guest.module.base + guest.module.size
        for address, kind in ((guest.code, FaultKind.BAD_WRITE), (beyond, FaultKind.BAD_READ)):
            guest.restore()
            with pytest.raises(GuestFault) as caught:
                guest.run(address)
            assert (caught.value.kind, caught.value.address) == (kind, address)
        assert guest.call("next_count") == 1


# Keeping compiled code


def count_in_a_new_machine():
    with Machine() as machine:
        return Rig(machine, "wasm").call("next_count")


def forget_in_memory():
    for key in set(compiler._in_memory) - set(only_support()):
        del compiler._in_memory[key]


def test_code_is_compiled_once_for_all_machines_and_processes(translated):
    count_in_a_new_machine()
    assert translated
    translated.clear()
    for _ in range(2):
        assert (count_in_a_new_machine(), translated) == (1, [])
        forget_in_memory()


def test_patched_code_is_not_taken_from_the_cache(translated):
    for value in (1, 2):
        with Machine() as machine:
            assert Rig(machine, "wasm", code=f"b8{word(value)} c3").run() == value


def flip_a_byte(folder):
    for path in folder.iterdir():
        data = bytearray(path.read_bytes())
        data[len(data) // 2] ^= 1
        path.write_bytes(data)


def swap_the_files(folder):
    paths = list(folder.iterdir())
    for path, data in zip(paths[1:] + paths[:1], [p.read_bytes() for p in paths], strict=True):
        path.write_bytes(data)


def put_a_file_in_its_place(folder):
    folder.rename(folder.with_name("gone"))
    folder.write_bytes(b"")


@pytest.mark.parametrize(
    "harm", [flip_a_byte, swap_the_files, put_a_file_in_its_place, lambda path: path.chmod(0o777)]
)
def test_a_cache_that_cannot_be_trusted_is_not_used(translated, harm):
    count_in_a_new_machine()
    first = list(translated)
    harm(compiler.cache_folder())
    forget_in_memory()
    assert (count_in_a_new_machine(), translated) == (1, first * 2)


def test_the_files_used_longest_ago_make_room(translated, monkeypatch):
    folder = compiler.cache_folder()
    folder.mkdir(0o700)
    for age in range(4):
        (folder / f"{age}.code").write_bytes(bytes(1 << 20))
        os.utime(folder / f"{age}.code", (1000 - age, 1000 - age))
    monkeypatch.setattr("tgen.limits.COMPILED_CODE_BYTES", (3 << 20) - 1)
    count_in_a_new_machine()
    assert sorted(path.name for path in folder.glob("?.code")) == ["0.code", "1.code"]


# Machines and boots


def test_a_machine_that_is_dropped_ends_its_thread():
    def threads():
        gc.collect()
        return sum(thread.name == "tgen-wasm" for thread in threading.enumerate())

    before = threads()
    guest = Rig(Machine(), "wasm")
    assert threads() == before + 1
    del guest
    assert threads() == before


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_process_can_go_on_with_a_machine(rig):
    guest = rig()

    def child():
        guest.restore()
        os._exit(guest.call("next_count") + 40)

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(60)
    process.kill()
    assert (process.exitcode, guest.call("next_count")) == (41, 1)


def test_a_boot_runs_on_wasm_unless_unicorn_is_asked_for(engine, monkeypatch):
    runs, run = [], wasm.WasmEngine.run
    wasm.self_test()
    monkeypatch.setattr(wasm.WasmEngine, "run", lambda *given: runs.append(1) or run(*given))
    Generator(load_profile("demo"), 1, engine=engine).close()
    assert bool(runs) == (engine != "unicorn")


def test_a_patch_and_a_snapshot_keep_what_wasm_did_without_a_replay(machine):
    host = Host()
    guest = Rig(machine, "unicorn", host)
    machine.prefer_wasm()
    assert (guest.call("next_count"), guest.call("call_count"), machine.engine) == (1, 101, "wasm")
    machine.patch(guest.module.export("through_pointer"), bytes.fromhex("b807000000 c3"))
    assert (guest.call("through_pointer"), guest.call("next_count"), machine.engine) == (
        7,
        2,
        "wasm",
    )
    machine.restore(machine.snapshot())
    assert (guest.call("next_count"), machine.engine, host.calls) == (3, "unicorn", 1)
