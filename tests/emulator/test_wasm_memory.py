"""The wasm engine with a dump's memory: sparse, vast, from a file, and up to 4 GiB at 32 bits."""

import math
import struct
import sys
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import wasmtime

from tgen.emulator import EngineError
from tgen.emulator.cpu.architecture import X86, X86_64, Registers, Registers64
from tgen.emulator.engines.protocol import Vector
from tgen.emulator.engines.wasm import engine as wasm
from tgen.emulator.engines.wasm import state
from tgen.emulator.engines.wasm.runtime import compiler, pages, processor
from tgen.emulator.memory.address_space import AddressSpace
from tgen.emulator.memory.pages import FilePages, Pages
from tgen.emulator.memory.regions import CODE, DATA, PAGE, Region
from tgen.emulator.snapshot import Snapshot

TEXT, HEAP, STACK = 0x5555_0000_0000, (0x7F00 << 32) - PAGE, 0x7FFF_FFFF_D000
FAR_AWAY = [Region(n << 36, PAGE, DATA, "far away") for n in range(1, 100)]


def snapshot(code, *more, at=TEXT, architecture=X86_64, **fields):
    space = AddressSpace()
    space.map(Region(at, PAGE, CODE, "code"), *more)
    if architecture is X86_64:
        space.map(Region(HEAP, 2 * PAGE, DATA, "heap"), Region(STACK, 2 * PAGE, DATA, "stack"))
    space.write(at, bytes.fromhex(code))
    return Snapshot(space.capture(), architecture, **fields)


@pytest.fixture
def engine():
    with closing(wasm.WasmEngine()) as made:
        yield made


def run(engine, **registers):
    return engine.run(Registers64(**{"rip": TEXT, "rsp": STACK + PAGE} | registers), math.inf)


@pytest.mark.parametrize("more", [[], FAR_AWAY], ids=["near", "vast"])
@pytest.mark.parametrize(
    ("code", "access"),
    [("488b040b", "read"), ("4801cb 488903", "write"), ("4801cb ffe3", "execute")],
)
def test_a_wild_address_faults_whichever_bit_is_wrong(engine, code, access, more):
    start = snapshot(code + "cc", *more)
    valid = TEXT + len(bytes.fromhex(code)) if access == "execute" else HEAP + PAGE - 4
    engine.restore(start)
    assert run(engine, rbx=valid).vector == Vector.BREAKPOINT
    for wild in (0, 2**64 - 8, 1 << 24, 1 << 25, *(valid ^ 1 << bit for bit in range(14, 64))):
        for base in (wild, valid):
            engine.restore(start)
            stop = run(engine, rbx=base, rcx=(wild - base) % 2**64)
            assert (stop.vector, stop.access, stop.address) == (Vector.PAGE_FAULT, access, wild)


def test_no_index_leads_from_one_area_into_another(engine):
    start = snapshot("488b04cb cc")
    for index in range(1 << 19, 1 << 25, 1 << 19):  # every 4 MiB, for 256
        for base in (TEXT, HEAP, HEAP - 0x1000, 0):
            engine.restore(start)
            assert run(engine, rbx=base, rcx=index).address == base + 8 * index


def test_a_stack_pointer_that_walks_off_leaves_the_engines_tables_alone(engine):
    # add rsp, 0x4000; dec rcx; jnz back; push rax
    engine.restore(snapshot("4881c400400000 48ffc9 75f4 50 cc", *FAR_AWAY))
    table = engine._processor.memory.state[state.PROTECTION : state.DIRECTORY]
    before = table.copy()
    assert run(engine, rcx=(65 << 30) // 0x4000).vector == Vector.PAGE_FAULT
    assert np.array_equal(table, before)


def test_memory_that_is_spread_too_widely_is_told_of(engine):
    with pytest.raises(EngineError, match=r"spread over .* GiB, .* --engine native"):
        engine.restore(snapshot("cc", *(Region(n << 32, PAGE, DATA, "") for n in range(1, 2000))))


@pytest.mark.parametrize("host_page", [PAGE, 16 * PAGE])
def test_a_files_pages_are_shared_and_never_changed(engine, tmp_path, monkeypatch, host_page):
    monkeypatch.setattr(pages, "HOST_PAGE", host_page)
    content, at = np.arange(1 << 20, dtype="<u8").view(np.uint8), (1 << 40) + PAGE
    (path := tmp_path / "dump").write_bytes(content)
    saved = Pages(
        Region(at, len(content) - PAGE, DATA, "file"), FilePages(path, PAGE, content[PAGE:])
    )
    saved.write(20 * PAGE, b"over")
    start = snapshot("48ff03 488b03 cc", saved)
    for _ in range(2):
        engine.restore(start)
        assert np.array_equal(engine.read(at, saved.region.size), saved.read())
        assert run(engine, rbx=at + 99 * PAGE).registers.rax == 100 * PAGE // 8 + 1
        assert sum(len(data) for _, data in engine.changes()) == 3 * PAGE
    assert path.read_bytes() == content.tobytes()
    assert sys.platform != "linux" or str(path) in Path("/proc/self/maps").read_text()


def test_a_system_call_keeps_the_fpu_and_the_calls_that_are_open(engine):
    # fld1; vpcmpeqb ymm1; call; fstp [rbx]; vmovdqu [rbx + 8], ymm1; int3. The callee: syscall; ret
    engine.restore(
        snapshot("d9e8 c5f574c9 e808000000 dd1b c5fe7f4b08 cc" + "50 58" * 200 + "0f05 c3")
    )
    stop = run(engine, rbx=HEAP)
    assert (stop.vector, stop.registers.rip) == (Vector.SYSTEM_CALL, TEXT + 419)
    assert engine.run(stop.registers._replace(rip=TEXT + 421), math.inf).registers.rip == TEXT + 18
    assert engine.read(HEAP, 40).tobytes() == struct.pack("<d", 1) + b"\xff" * 32


def test_a_32_bit_guest_has_all_4_gib_and_gs(engine):
    top = Region(2**32 - PAGE, PAGE, DATA, "top")
    # mov [ebx - 8], ecx; mov eax, gs:[edx]; int 0x80
    start = snapshot("894bf8 658b02 cd80", top, at=0xF700_0000, architecture=X86, gs=2**32 - 16)
    engine.restore(start)
    stop = engine.run(Registers(ebx=4, ecx=77, edx=12, eip=0xF700_0000), math.inf)
    assert (stop.vector, stop.registers.eax) == (Vector.SYSTEM_CALL, 77)
    engine.restore(start)
    assert not engine.read(top.start, PAGE).any()


@pytest.mark.parametrize(
    ("code", "name"), [("62f17c4858c1", "vaddps"), ("62f57c485800", "AVX-512")]
)
def test_other_avx512_is_refused_by_name(engine, code, name):
    engine.restore(snapshot(code))
    assert run(engine).refused == name


def test_fma_is_fused_on_a_host_that_lacks_it(engine, monkeypatch, tmp_path):
    def without_fma(config, make=wasmtime.Engine):
        if not wasm.DIALECT.check_nans:
            config.cranelift_flag_set("has_fma", "false")
        return make(config)

    monkeypatch.setattr(wasmtime, "Engine", without_fma)
    made = compiler.engine.__wrapped__()
    for module in (compiler, processor):
        monkeypatch.setattr(module, "engine", lambda _: made)
    monkeypatch.setattr(processor, "_softfloat", processor._softfloat.__wrapped__)
    monkeypatch.setattr(compiler, "_in_memory", {})
    monkeypatch.setattr(compiler, "cache_folder", lambda: tmp_path)
    engine.restore(snapshot("c5fb1003 c5fb104b08 c4e2f9b9c8 c5fb110b cc"))  # [8] + [0] * [0]
    engine.write(HEAP, struct.pack("<2d", 0.1, -0.1 * 0.1))
    run(engine, rbx=HEAP)
    exactly = float(Fraction(0.1) ** 2 - Fraction(0.1 * 0.1))
    assert engine.read(HEAP, 8).view("<f8")[0] == exactly != 0
