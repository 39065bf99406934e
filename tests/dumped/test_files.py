"""Dumps that cannot be used say why, and those that can are unpacked once."""

import os
import random
import shutil
import stat
import struct
from pathlib import Path

import pytest

from tests.dumped.programs import Program, gcore
from tests.support import DATA, GUESTS
from tgen import limits
from tgen.emulator import DumpMachine
from tgen.emulator.images.dump import BadDumpError
from tgen.emulator.images.dump_files import open_dump, save_compact
from tgen.errors import TgenError
from tgen.generator import Generator, load_profile


@pytest.mark.parametrize("kept", [0.00001, 0.3, 0.99])
def test_a_cut_off_dump_says_so(program, tmp_path, kept):
    data = program.dump().read_bytes()
    (tmp_path / "cut").write_bytes(data[: int(len(data) * kept)])
    with pytest.raises(BadDumpError, match=r"cut is cut off.*Dump the game again"):
        open_dump(tmp_path / "cut")


def test_a_core_without_the_processs_memory_says_so(linux, tmp_path):
    with linux.running() as game:
        Path(f"/proc/{game.pid}/coredump_filter").write_text("0x10")
        gcore(game.pid, tmp_path / "core")
    with pytest.raises(BadDumpError, match="coredump_filter"):
        open_dump(tmp_path / "core")


@pytest.mark.thorough
def test_a_minidump_without_full_memory_says_so(programs):
    with pytest.raises(BadDumpError, match=r"without full memory.*procdump -ma"):
        open_dump(programs("windows32").dump("small"))


@pytest.fixture
def own_copy(programs, tmp_path):
    """A program that the test may change, and a core of it."""
    (tmp_path / "linux64").mkdir()
    shutil.copy(programs("linux64").path, tmp_path / "linux64")
    program = Program("linux64", tmp_path)
    return program.path, program.dump()


@pytest.mark.parametrize("change", ["removed", "rebuilt", "patched"])
def test_a_core_whose_program_has_changed_is_refused(own_copy, change):
    program, core = own_copy
    if change == "removed":
        program.unlink()
    elif change == "rebuilt":  # as a package manager leaves it, with an old time
        shutil.copy2("/bin/true", program)
    else:
        program.write_bytes(program.read_bytes()[:0x2100] + b"\xcc" + program.read_bytes()[0x2101:])
        os.utime(program, (core.stat().st_mtime + 1,) * 2)
    with pytest.raises(BadDumpError, match=r"the code of world, and that file .* Dump the game"):
        open_dump(core)


def test_a_compact_dump_needs_no_other_file(own_copy, tmp_path):
    program, core = own_copy
    save_compact(original := open_dump(core), compact := tmp_path / "compact")
    program.unlink()
    copy = open_dump(compact)
    assert copy.contents == original.contents
    assert copy.path.read_bytes() == original.path.read_bytes()
    assert compact.stat().st_size < core.stat().st_size / 5
    assert stat.S_IMODE(compact.stat().st_mode) == 0o600
    assert stat.S_IMODE(copy.path.parent.stat().st_mode) == 0o700
    compact.write_bytes(compact.read_bytes()[:-100_000])
    with pytest.raises(BadDumpError, match="cut off"):
        open_dump(compact)


def test_a_new_dump_at_the_same_path_replaces_the_unpacked_one(linux, tmp_path):
    found = []
    for seed in (1, 2):
        shutil.copy(linux.dump(seed=seed), tmp_path / "core")
        found.append(open_dump(tmp_path / "core"))
    assert found[0].contents.sha256 != found[1].contents.sha256
    assert not found[0].path.exists()
    made = found[1].path.stat().st_ino
    assert open_dump(tmp_path / "core").path.stat().st_ino == made


def test_a_folder_for_copies_keeps_its_other_dumps_and_hides_the_copy(tmp_path, monkeypatch):
    monkeypatch.setenv("TGEN_UNPACKED", str(tmp_path))
    monkeypatch.setattr(limits, "UNPACKED_DUMP_BYTES", 0)
    own = Path(shutil.copy(DATA / "compact-v1.dump", tmp_path / "game.dump"))
    assert stat.S_IMODE(open_dump(own).path.stat().st_mode) == 0o600
    assert own.exists()


def test_a_compact_dump_of_format_1_opens_and_runs(engine, tmp_path):
    """Made-up memory: `rise(n)` adds n, a global of 1,000 and a thread-local 200."""
    (file := tmp_path / "sample.toml").write_text(f"""
        name = "sample"
        dump.path = '{DATA / "compact-v1.dump"}'
        layout = {{ kind = "grid", at = "sums", size = 2, type = "i32" }}
        [[generate]]
        sample = "rise"
        args = ["x + i + 10 * j + rbx"]
        returns = "i32"
        size = 2
        save = "sums"
    """)
    profile = load_profile(file)
    assert (profile.only_seed, profile.dump.world) == (7, "5a" * 32)
    with Generator(profile, 7, engine=engine) as generator:
        assert generator.chunk(4, 0).values.tolist() == [[1234, 1235], [1244, 1245]]


def test_a_compact_dump_with_an_open_file_reads_on_in_it(engine, tmp_path):
    """Made-up memory: `next()` reads 4 bytes of descriptor 3, which is past the first of 10..50."""
    (file := tmp_path / "sample.toml").write_text(f"""
        name = "sample"
        dump.path = '{DATA / "compact-v1-files.dump"}'
        layout = {{ kind = "grid", at = "read", size = 2, type = "i32" }}
        generate = [{{ sample = "next", returns = "i32", size = 2, save = "read" }}]
    """)
    with Generator(load_profile(file), 7, engine=engine) as generator:
        for x in (0, 1):
            assert generator.chunk(x, 0).values.tolist() == [[20, 30], [40, 50]]


def test_a_core_with_half_of_a_threads_registers_says_so(programs, tmp_path):
    data = bytearray(programs("linux64").dump().read_bytes())
    status = data.rindex(struct.pack("<III5s", 5, 336, 1, b"CORE"))
    struct.pack_into("<I", data, status + 4, 176)
    struct.pack_into("<III", data, status + 20 + 176, 0, 336 - 176 - 12, 99)  # a note for the rest
    (tmp_path / "core").write_bytes(data)
    with pytest.raises(BadDumpError, match="damaged"):
        open_dump(tmp_path / "core")


def test_other_files_are_told_what_to_be(programs, tmp_path):
    with pytest.raises(BadDumpError, match="a program, not a dump"):
        open_dump(programs("linux64").path)
    with pytest.raises(BadDumpError, match=r"goes under \[binary\]"):
        open_dump(GUESTS / "abi" / "abi.dll")
    with pytest.raises(BadDumpError, match="No such file"):
        open_dump(tmp_path / "missing")


def test_damaged_headers_give_a_dump_or_a_message(program, tmp_path):
    rng, data, outcomes = random.Random(1), program.dump().read_bytes(), set()
    (path := tmp_path / "damaged").write_bytes(data)
    with path.open("r+b", buffering=0) as file:
        for _ in range(24):
            at = rng.randrange(8, 240) & ~3
            os.pwrite(file.fileno(), struct.pack("<I", rng.getrandbits(rng.choice((8, 32)))), at)
            try:
                DumpMachine(path).close()
                outcomes.add("opened")
            except TgenError:
                outcomes.add("refused")
            os.pwrite(file.fileno(), data[at : at + 4], at)
    assert outcomes == {"opened", "refused"}


@pytest.mark.thorough
def test_a_32_bit_process_that_a_64_bit_tool_dumped(programs, tmp_path):
    """Wine 8 cannot write one. So its 32-bit dump is restated, by Microsoft's description."""
    path = programs("windows32").dump()
    data, (thread, *_) = bytearray(path.read_bytes()), open_dump(path).contents.threads
    count, at = struct.unpack_from("<II", data, 8)
    streams = {kind: at for kind, _, at in struct.iter_unpack("<III", data[at:][: 12 * count])}
    struct.pack_into("<H", data, streams[7], 9)  # an x86-64 system
    context = struct.pack("<56xH10xI48x17Q976x", 0x23, 0x246, *range(1, 18))
    struct.pack_into(
        "<Q16xII", data, streams[3] + 20, thread.thread_block - 0x2000, 1232, len(data)
    )
    (tmp_path / "wow64").write_bytes(data + context)
    contents = open_dump(tmp_path / "wow64").contents
    assert (contents.bits, contents.threads[0].thread_block) == (32, thread.thread_block)
    assert contents.threads[0].registers == (*range(1, 9), 17, 0x246)
