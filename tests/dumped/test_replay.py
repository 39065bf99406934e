"""A dump of a threaded C++ program gives that program's own numbers."""

import struct
from contextlib import contextmanager

import numpy as np
import pytest

from tests.dumped.programs import SEED
from tgen import InputError
from tgen.emulator import DumpMachine, FaultKind, Float32, GuestFault, Int64, shim
from tgen.emulator.cpu.architecture import IP

GENERATE = "_ZN5World8generateEiid"


@contextmanager
def opened(path, engine, **options):
    with DumpMachine(path, **options) as machine:
        machine.start = machine.snapshot()
        machine.restore(machine.start, engine=engine)
        yield machine


def call(machine, name, *arguments, **options):
    return machine.call(machine.modules[0].export(name), *arguments, **options)


def generate(machine, x, y):
    world = machine.read_pointer(machine.modules[0].export("world"))
    slot = machine.read_pointer(world) + 2 * machine.architecture.pointer_size
    heights = machine.call(machine.read_pointer(slot), x, y, 0.5, this=world)
    return machine.read_array(heights, 1024).view("<i4").reshape(16, 16)


def test_an_idle_dump_gives_the_programs_own_chunks(program, engine):
    with opened(program.dump(), engine) as machine:
        for x, y in ((3, 4), (-70, 1000), (3, 4)):
            machine.restore(machine.start, engine=engine)
            assert np.array_equal(generate(machine, x, y), program.heights(x, y))
            assert machine.engine == engine


def test_the_real_cpu_runs_the_routines_that_glibc_chose_for_it(linux, native):
    with opened(linux.dump(avx=True), native) as machine:
        assert np.array_equal(generate(machine, 9, 2), linux.heights(9, 2, avx=True))


def test_the_kernels_core_gives_them_too(linux, engine, tmp_path):
    if (core := linux.kernel_core(tmp_path)) is None:
        core = linux.dump()  # the system sends cores elsewhere, so only gdb's can be tried
    with opened(core, engine) as machine:
        assert np.array_equal(generate(machine, 1, 2), linux.heights(1, 2))


def test_a_breakpoints_thread_and_registers_are_the_ones_used(programs, engine):
    program = programs("linux64")
    with opened(program.dump("generate"), engine) as machine:
        registers, threads = machine.process.registers, machine.process.dump.contents.threads
        assert machine.process.thread.id != min(each.id for each in threads)
        assert 0 <= registers[IP] - machine.modules[0].export(GENERATE) < 64
        assert (machine.read_u32(registers.rdi + 8), registers.rsi, registers.rdx) == (SEED, 3, 4)
        assert struct.unpack_from("<d", bytes.fromhex(machine.process.thread.xmm)) == (0.5,)
        assert np.array_equal(generate(machine, 8, 8), program.heights(8, 8))


@pytest.mark.thorough
def test_any_thread_may_be_chosen(linux, engine):
    with DumpMachine(linux.dump()) as machine:
        ids = [each.id for each in machine.process.dump.contents.threads]
    blocks = set()
    for thread in ids:
        with opened(linux.dump(), engine, thread=thread) as machine:
            assert np.array_equal(generate(machine, 3, 4), linux.heights(3, 4))
            blocks.add(machine.thread_block)
    assert len(blocks) == 3
    with pytest.raises(InputError, match=f"no thread 1. Its threads are {ids[0]}"):
        DumpMachine(linux.dump(), thread=1)


def test_arguments_go_where_the_compiler_looks_for_them(program, engine):
    values = (-1, 2.5, Int64(1 << 40), Float32(0.25), 5, 6, -7, 8, 9.5, 10)
    weights = (1, 2, 3, 5, 7, 11, 13, 17, 19, 23)
    expected = sum(getattr(v, "value", v) * w for v, w in zip(values, weights, strict=True))
    seen = []

    @shim()
    def weigh(machine, a: int, b: float, c: "I64", d: "F32", e: int, f: int, g: int) -> float:  # noqa: F821
        seen.append((a, b, c, d, e, f, g))
        return 1.25

    with opened(program.dump(), engine) as machine:
        assert call(machine, "weigh", *values, returns="f64") == expected
        machine.replace(machine.modules[0].export("weigh"), weigh)
        machine.restore(machine.snapshot(), engine=engine)
        assert call(machine, "weigh", *values, returns="f64") == 1.25
    assert seen == [(-1, 2.5, 1 << 40, 0.25, 5, 6, -7)]


@pytest.mark.parametrize(("size", "rounds"), [(40_000, 50), (5 << 20, 3), (70 << 20, 5)])
def test_memory_from_the_system_is_zeroed_and_reused(program, engine, size, rounds):
    with opened(program.dump(), engine, heap_size=200 << 20) as machine:
        assert (
            call(machine, "fill_and_sum", size, rounds, returns="i32") == -(-size // 4096) * rounds
        )


def test_too_much_memory_is_a_fault_and_not_a_null_pointer(program, engine):
    with opened(program.dump(), engine, heap_size=16 << 20) as machine:
        with pytest.raises(GuestFault, match=r"memory\.heap_mib") as caught:
            call(machine, "fill_and_sum", 64 << 20, 1)
        assert caught.value.kind == FaultKind.HEAP_EXHAUSTED


def test_the_clock_stands_still(program, engine):
    with opened(program.dump(), engine) as machine:
        assert len({call(machine, "now", returns="i64") for _ in range(3)}) == 1


def test_randomness_repeats_after_a_restore(linux, engine):
    with opened(linux.dump(), engine) as machine:
        first = [call(machine, "draw", returns="u32") for _ in range(3)]
        machine.restore(machine.start, engine=engine)
        assert [call(machine, "draw", returns="u32") for _ in range(3)] == first
        assert len({0, *first}) == 4


def test_another_system_call_is_named_and_never_made(program, engine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "NtCreateFile" if program.is_windows else "openat"
    with opened(program.dump(), engine) as machine, pytest.raises(GuestFault, match=name) as caught:
        call(machine, "open_a_file")
    assert caught.value.kind == FaultKind.SYSTEM_CALL
    assert "open_a_file" in caught.value.report or "fopen" in caught.value.report
    assert not [*tmp_path.iterdir()]


def test_a_lock_that_another_thread_held_says_to_dump_again(linux, engine):
    with opened(linux.dump("held"), engine) as machine:
        with pytest.raises(GuestFault, match=r"another thread held.*Dump the game again") as caught:
            generate(machine, 0, 0)
        assert caught.value.kind == FaultKind.LOCK_HELD


def test_a_fault_is_reported_at_the_guests_own_width(program, engine):
    with opened(program.dump(), engine) as machine:
        with pytest.raises(GuestFault, match="Null read") as caught:
            call(machine, "peek", 8)
        wide = machine.architecture.bits == 64
        assert ("r15=" if wide else "esi=") in caught.value.report
        assert f"mov eax, dword ptr [{'r' if wide else 'e'}" in caught.value.report
        assert "(peek+" in caught.value.report
        machine.restore(machine.start, engine=engine)
        with pytest.raises(GuestFault, match="Time-out"), machine.time_limit(0.2):
            call(machine, "spin")


def test_a_snapshot_keeps_what_the_calls_before_it_did(program, engine):
    with opened(program.dump(), engine) as machine:
        world = machine.read_pointer(machine.modules[0].export("world"))
        machine.write_u32(world + 8, 1234)
        generate(machine, 0, 0)
        later = machine.snapshot()
        for snapshot, seed in ((later, 1234), (machine.start, SEED), (later, 1234)):
            machine.restore(snapshot, engine=engine)
            assert np.array_equal(generate(machine, 2, 2), program.heights(2, 2, seed))
