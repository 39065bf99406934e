import hashlib
import re
import struct

import pefile
import pytest
from minidump.minidumpfile import MinidumpFile

from tests import outside
from tests.generator.test_portable import VADDPS, guest
from tests.support import GUESTS, run_tgen
from tgen.files import bundled

pytestmark = pytest.mark.thorough

MISHAPS = GUESTS / "mishaps" / "mishaps.dll"


def dump(x, *arguments, cwd):
    return run_tgen("dump", x, 40, "--profile", MISHAPS.with_suffix(".toml"), *arguments, cwd=cwd)


def facts(output):
    return dict(re.findall(r"^([\w-][\w -]*): +(.*)", output, re.MULTILINE))


def test_dump_writes_a_minidump_a_heap_and_a_trace(tmp_path):
    done = dump(0, "-o", "a.dmp", "--raw-heap", "--trace", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    said = facts(done.stdout)
    chunk, heap = int(said["chunk_address"], 16), int(said["heap_address"], 16)
    values = struct.pack("<16i", *range(40, 56))
    assert {path.name for path in tmp_path.iterdir()} == {"a.dmp", "a.dmp.heap", "a.dmp.trace"}
    parsed = MinidumpFile.parse_bytes((tmp_path / "a.dmp").read_bytes())
    assert parsed.get_reader().read(chunk, 64) == values
    assert (tmp_path / said["raw_heap"]).read_bytes()[chunk - heap :].startswith(values)
    trace = (tmp_path / said["trace"]).read_text().splitlines()
    assert trace[0] == f"malloc(size=64) = {chunk:#x}"
    assert trace[-2:] == ["> 16 heights", r"printf(format='%d heights\n') = 11"]


def test_dump_reports_a_fault_and_still_writes_the_file(tmp_path):
    done = dump(10, "-o", "a.dmp", cwd=tmp_path)
    assert done.returncode == 0
    assert "msvcrt.dll!system" in facts(done.stdout)["fault"]
    assert "chunk (10, 40)" in done.stderr and "Call stack" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["a.dmp"]


def test_dump_takes_what_unicorn_refuses_to_the_real_cpu(tmp_path, native):
    guest(tmp_path, f"{VADDPS} a100000000")  # then a null read
    (profile,) = tmp_path.glob("*.toml")
    done = run_tgen("dump", 0, 0, "--profile", profile, "-o", "a.dmp", "--trace", cwd=tmp_path)
    assert facts(done.stdout)["fault"].startswith("Null read"), done.stderr
    assert "Unicorn refuses vaddps" in (tmp_path / "a.dmp.trace").read_text()


@pytest.mark.parametrize("output", [".", "missing/a.dmp"])
def test_dump_refuses_a_place_that_it_cannot_write(tmp_path, output):
    done = dump(0, "-o", output, "--trace", cwd=tmp_path)
    assert done.returncode == 1 and f"Cannot write {output}" in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_inspect_shows_hashes_sections_exports_and_imports():
    output, data = run_tgen("inspect", MISHAPS).stdout, MISHAPS.read_bytes()
    assert facts(output)["SHA-256"] == hashlib.sha256(data).hexdigest()
    assert facts(output)["MD5"] == hashlib.md5(data).hexdigest()
    assert facts(output)["Profile"].startswith("none")
    assert re.search(r"0x10001000 .* r-x  \.text", output)
    for symbol in pefile.PE(data=data).DIRECTORY_ENTRY_EXPORT.symbols:
        assert (
            f"{0x1000_0000 + symbol.address:#x}  #{symbol.ordinal} {symbol.name.decode()}" in output
        )
    assert "8 supplied, 1 would trap" in output
    for line in ("trap     system", "runtime  malloc", "shim     abort"):
        assert line in output


def test_inspect_knows_the_binaries_of_built_in_profiles():
    assert facts(run_tgen("inspect", bundled("demo", "demo.exe")).stdout)["Profile"] == "demo"
    output = run_tgen("inspect", outside.libtcod()).stdout
    assert facts(output)["Profile"] == "libtcod"
    assert len(re.findall(r"^    (trap|shim|runtime) ", output, re.MULTILINE)) == 1345


def test_inspect_disassembles_at_an_export_or_an_address():
    by_name = run_tgen("inspect", MISHAPS, "--disassemble", "generate", "--count", 40).stdout
    assert "; msvcrt.dll!malloc" in by_name and "; go_wrong" in by_name
    lines = by_name.splitlines()
    by_address = run_tgen("inspect", MISHAPS, "-d", lines[3].split()[0], "--count", 2).stdout
    assert by_address.splitlines() == lines[3:5]
    exports = pefile.PE(MISHAPS).DIRECTORY_ENTRY_EXPORT.symbols
    (ordinal,) = (each.ordinal for each in exports if each.name == b"generate")
    assert run_tgen("inspect", MISHAPS, "-d", f"#{ordinal}", "--count", 40).stdout == by_name


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([MISHAPS, "-d", "0x1000"], "not a file offset"),
        ([MISHAPS, "-d", "generat"], "Did you mean 'generate'"),
        ([MISHAPS, "-d", "generate", "--count", 0], "Ask for 1 to"),
        ([MISHAPS.with_suffix(".toml")], "not a PE file"),
    ],
)
def test_inspect_refuses_with_the_cause(arguments, words):
    done = run_tgen("inspect", *arguments)
    assert (done.returncode, done.stdout) == (1, "") and words in done.stderr
