"""The `minidump` package is the independent reader."""

import json
import lzma
import os
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest
from minidump.minidumpfile import MinidumpFile

from tests.dumps import make_dump
from tests.support import DATA, GUESTS
from tests.world.rig import ask
from tgen import limits
from tgen.dumps import Dumps
from tgen.dumps.capture import DumpQuotaError
from tgen.dumps.folder import UnknownDumpError
from tgen.emulator import Machine, read_image
from tgen.emulator.debug.dump_reader import DamagedDumpError, DumpReader, NotInDumpError
from tgen.emulator.debug.minidump import Minidump
from tgen.errors import LimitError, OutsideWorldError, StoreError
from tgen.world import Service, Settings

PROFILES = [GUESTS / "grid" / "grid.toml", GUESTS / "mishaps" / "mishaps.toml"]
NULL_WRITE, HANG, BAD_POINTER, FAULTING_SEED = 65001, 65002, 65005, 666


@pytest.fixture(scope="module")
def service():
    with Service(Settings.load(profile=PROFILES, store="off", workers=2, timeout=1)) as running:
        yield running


@pytest.fixture
def world(service):
    return service.world()


@pytest.fixture
def dumps(tmp_path):
    return Dumps(tmp_path / "dumps", 100 * limits.MIB)


@pytest.fixture
def parse(dumps):
    opened = []

    def read(info):
        opened.append(MinidumpFile.parse(str(dumps.path(info.id))))
        return opened[-1]

    yield read
    for each in opened:
        each.file_handle.close()


def test_a_dump_among_other_requests_holds_its_chunk(world, dumps, parse):
    others = [ask(world, x, 0) for x in range(60)]
    info = make_dump(dumps, world, 3, 4, raw_heap=True)
    assert all(each.result() for each in others)
    values = world.chunk(3, 4).values.tobytes()
    memory = parse(info).get_reader()
    assert memory.read(info.chunk_address, len(values)) == values
    assert memory.read(info.manager_address, 8) == struct.pack("<II", world.seed, 1)
    assert dumps.read_memory(info.id, info.chunk_address, len(values)) == values
    heap = dumps.heap_path(info.id).read_bytes()
    assert heap[info.chunk_address - info.heap_address :].startswith(values)
    assert (info.fault, info.report) == (None, None)


def test_a_debugger_finds_the_modules_the_thread_and_the_rights(world, dumps, parse):
    info = make_dump(dumps, world, 3, 4)
    dump, image = parse(info), read_image(GUESTS / "grid" / "grid.dll")
    assert dump.sysinfo.ProcessorArchitecture.name == "INTEL"
    assert [each.name for each in dump.modules.modules] == ["grid.dll", "runtime.dll"]
    main = dump.modules.modules[0]
    assert (main.baseaddress, main.size) == (image.preferred_base, image.size)
    (thread,) = dump.threads.threads
    stack_end, stack_start = struct.unpack("<II", dump.get_reader().read(thread.Teb + 4, 8))
    assert stack_start < thread.ContextObject.Esp < stack_end
    assert thread.ContextObject.Eax == info.chunk_address
    rights = {each.BaseAddress: each.Protect.name for each in dump.memory_info.infos}
    assert rights[image.preferred_base + image.sections[0].offset] == "PAGE_EXECUTE_READ"
    assert rights[info.heap_address] == "PAGE_READWRITE"
    assert dump.exception is None
    assert json.loads(dump.comment_a.data.rstrip("\0"))["chunk_address"] == info.chunk_address


def test_after_a_fault_the_dump_holds_the_faulting_state(service, dumps, parse):
    info = make_dump(dumps, service.world("mishaps"), 2, 40)
    dump = parse(info)
    (exception,) = dump.exception.exception_records
    record, context = exception.ExceptionRecord, dump.threads.threads[0].ContextObject
    assert record.ExceptionCode.name == "EXCEPTION_ACCESS_VIOLATION"
    assert record.ExceptionInformation[:2] == [1, 8]  # a write, to address 8
    assert record.ExceptionAddress == context.Eip == info.code_address
    assert "0x5eed" in dumps.disassemble(info.id)[0].text
    assert info.fault.startswith("Null write") and "chunk (2, 40)" in info.report
    assert struct.pack("<16i", *range(40, 56)) in dumps.read_memory(info.id, info.heap_address, 99)
    assert info.chunk_address is None


@pytest.mark.parametrize(
    ("seed", "x", "words"),
    [(1, HANG, "Time-out"), (1, BAD_POINTER, "Bad result"), (FAULTING_SEED, 0, "boot\nNull write")],
)
def test_hangs_bad_results_and_failed_boots_are_dumped_too(service, dumps, parse, seed, x, words):
    info = make_dump(dumps, service.world("grid", seed), x, 0)
    assert words in info.report
    assert parse(info).exception and dumps.disassemble(info.id, count=1)


def test_zeros_that_were_allocated_and_stray_writes_are_kept(tmp_path):
    def heap_size():
        dump = Minidump(machine)
        path.write_bytes(b"".join(dump))
        assert path.stat().st_size == dump.size
        return dump.heap.size

    path = tmp_path / "a.dmp"
    with Machine(heap_size=32 * limits.MIB) as machine:
        zeros = machine.alloc(limits.MIB)
        assert heap_size() < limits.MIB + 8192
        assert DumpReader(path).read(zeros, limits.MIB) == bytes(limits.MIB)
        machine.write(zeros + 9 * limits.MIB, b"stray")
        assert heap_size() < 10 * limits.MIB
        assert DumpReader(path).read(zeros + 9 * limits.MIB, 5) == b"stray"


def test_ranges_cross_sections_and_stop_at_gaps(world, dumps):
    info, image = make_dump(dumps, world, 0, 0), read_image(GUESTS / "grid" / "grid.dll")
    base, code = image.preferred_base, image.sections[0]
    whole = dumps.read_memory(info.id, base, image.size)
    assert whole.startswith(b"MZ") and whole[code.offset :].startswith(code.content)
    instructions = dumps.disassemble(info.id, base + code.offset, 10)
    assert len(instructions) == 10
    assert bytes(code.content).startswith(b"".join(each.code for each in instructions))
    assert len(dumps.disassemble(info.id, base + image.size - 2, 10)) == 1
    with pytest.raises(NotInDumpError, match=f"{base + image.size:#x}"):
        dumps.read_memory(info.id, base, image.size + 1)
    with pytest.raises(NotInDumpError):
        dumps.disassemble(info.id, 0)
    with pytest.raises(LimitError):
        dumps.read_memory(info.id, base, limits.MEMORY_RANGE_BYTES + 1)
    with pytest.raises(LimitError):
        dumps.disassemble(info.id, base, 10**9)


def test_the_quota_refuses_and_deleting_makes_room(world, dumps, tmp_path):
    folder, first = tmp_path / "dumps", make_dump(dumps, world, 0, 0, raw_heap=True)
    assert first.size == sum(path.stat().st_size for path in folder.iterdir())
    tight = Dumps(folder, int(2.5 * first.size))
    with ThreadPoolExecutor(3) as threads:
        tries = [threads.submit(make_dump, tight, world, x, 0) for x in range(3)]
    assert [type(each.exception()) for each in tries].count(DumpQuotaError) == 2
    second, oldest = tight.list()
    assert oldest == first
    tight.delete(first.id)
    assert [path.name for path in folder.iterdir()] == [f"{second.id}.dmp"]
    assert make_dump(tight, world, 9, 9).x == 9
    with pytest.raises(UnknownDumpError, match="raw heap"):
        tight.heap_path(second.id)


@pytest.mark.parametrize("name", ["", "mine", "../mine", "20130702-120000-00000000", "\0"])
def test_an_id_never_reaches_another_file(tmp_path, dumps, name):
    (tmp_path / "dumps").mkdir()
    theirs = [tmp_path / "mine.dmp", tmp_path / "dumps" / "mine.dmp"]
    for path in theirs:
        path.write_bytes(b"MDMP")
    for action in (dumps.info, dumps.path, dumps.heap_path, dumps.delete, dumps.disassemble):
        with pytest.raises(UnknownDumpError):
            action(name)
    assert dumps.list() == [] and all(path.exists() for path in theirs)


def test_a_damaged_dump_is_named_and_can_be_deleted(world, dumps):
    info = make_dump(dumps, world, 0, 0)
    path = dumps.path(info.id)
    whole = path.read_bytes()
    newer = whole.replace(b'"format":1', b'"format":2')
    for damaged in (b"", whole[:40], whole[:-1], whole[:8] + b"\xff" * 4 + whole[12:], newer):
        path.write_bytes(damaged)
        assert dumps.list() == []
        with pytest.raises(DamagedDumpError, match="Delete it"):
            dumps.info(info.id)
    dumps.delete(info.id)
    assert not path.exists()


def test_failures_leave_nothing_and_old_leftovers_go(world, dumps, tmp_path):
    abandoned, recent = (tmp_path / "dumps" / f".dumping-{name}" for name in "ab")
    for folder in (abandoned, recent):
        folder.mkdir(parents=True)
    os.utime(abandoned, (0, 0))
    with pytest.raises(OutsideWorldError):
        make_dump(dumps, world, -1, 0)
    assert list((tmp_path / "dumps").iterdir()) == [recent]
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match="TGEN_DUMPS"):
        make_dump(Dumps(tmp_path / "file", 10**9), world, 0, 0)


def test_a_dump_of_format_1_still_reads(tmp_path):
    kept = lzma.decompress((DATA / "dump-v1.dmp.xz").read_bytes())
    (tmp_path / "20130702-120000-5f3a9c1e.dmp").write_bytes(kept)
    dumps = Dumps(tmp_path, 0)
    (info,) = dumps.list()
    assert (info.format, info.profile, info.x, info.y) == (1, "mishaps", 0, 40)
    assert dumps.read_memory(info.id, info.chunk_address, 64) == struct.pack("<16i", *range(40, 56))
