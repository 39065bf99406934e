"""What Wine cannot judge: a guest's confinement, its limits, and files in snapshots and keys."""

import os

import pytest

from tests.support import GUESTS
from tgen.emulator import FaultKind, GuestFault, Int64
from tgen.generator import Generator, load_profile

ENOENT, SEEK_SET, BINARY = 2, 0, 0x8000
GENERIC_WRITE, CREATE_ALWAYS = 0x4000_0000, 2


@pytest.fixture
def crt(crt):
    crt.machine.add_file("data/World.ini", b"sea = 63\r\n0123456789")
    return crt


def read(crt, file, size=99):
    to = crt.put(bytes(size))
    return crt.read(to, crt("fread", to, 1, size, file))


def test_no_name_reaches_the_hosts_disk(crt, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    secret = tmp_path / "secret.txt"
    secret.write_text("kept")
    names = [secret.name, secret, f"Z:{secret}", f"{'../' * 20}{secret}", rf"\\?\C:{secret}", "NUL"]
    for name in map(os.fsencode, [*names, "x" * 5000]):
        assert crt("fopen", name, b"r") == 0 and crt.signed("remove", name) == -1
        if file := crt("fopen", name, b"w"):
            crt("fputs", b"lost", file), crt("fclose", file)
    assert read(crt, crt("fopen", b"secret.txt", b"r")) == b"lost"
    assert list(tmp_path.iterdir()) == [secret] and secret.read_text() == "kept"


def test_a_missing_file_earns_a_warning_but_a_new_one_does_not(crt):
    before = len(crt.machine.warnings)
    crt("fclose", crt("fopen", b"new.log", b"w")), crt("remove", b"old.log")
    assert crt("fopen_s", crt.put(bytes(4)), b"lakes\x1b.ini", b"r") != 0
    name = f"lakes-{crt.machine.engine}.ini"
    assert crt("_wfopen_s", crt.put(bytes(4)), name, "r") == ENOENT
    (warning,) = crt.machine.warnings[before:]
    assert name in warning and "[[data]]" in warning


def test_positions_and_what_was_written_are_part_of_the_snapshot(crt, engine):
    given, made = crt("_wfsopen", r"C:\GAME\data\world.ini", "r+", 0), crt("fopen", b"log", b"w+")
    assert read(crt, given, 9) == b"sea = 63\n"
    crt("fputs", b"boot ", made)
    snapshot = crt.machine.snapshot()
    for _ in range(2):
        crt.machine.restore(snapshot, engine=engine)
        assert read(crt, given, 4) == b"0123" and crt("_ftelli64", given) == 14
        crt("fputs", b"chunk", made), crt("rewind", made)
        assert read(crt, made) == b"boot chunk"
        crt("fseek", given, 10, SEEK_SET), crt("fputs", b"xxxx", given), crt("fclose", given)
        assert crt("rename", b"data/World.ini", b"moved") == 0


def test_what_is_written_is_bounded_in_all(crt):
    def grow(name, size):
        file = crt("CreateFileA", name, GENERIC_WRITE, 0, 0, CREATE_ALWAYS, 0, 0)
        crt("SetFilePointerEx", file, Int64(size), 0, SEEK_SET)
        return file

    crt("SetEndOfFile", first := grow(b"a", 40 << 20)), crt("CloseHandle", first)
    crt("DeleteFileA", b"a")
    crt("SetEndOfFile", grow(b"b", 40 << 20))
    for size in (40 << 20, 2**62):
        fault = crt.fault("SetEndOfFile", grow(b"c", size))
        assert fault.kind == FaultKind.HOST_LIMIT and "64 MiB" in fault.cause


@pytest.mark.parametrize(
    ("name", "arguments", "words"),
    [
        ("_open", [b"data/World.ini", 0], "512 open files"),
        ("CreateEventA", [0, 0, 0, 0], "4,096 handles"),
        ("FindFirstFileA", [b"*", bytes(600)], "64 folder searches"),
        ("AddVectoredExceptionHandler", [0, 0x1234], "64 vectored exception handlers"),
        ("_mkdir", None, "4,096 files and folders"),
    ],
)
@pytest.mark.thorough
def test_each_table_has_an_end(crt, name, arguments, words):
    passed = [
        crt.put(each) if isinstance(each, bytes) else each for each in arguments or [b"00000"]
    ]
    with pytest.raises(GuestFault, match=f"^Host limit: the guest has more than {words}"):
        for number in range(5000):
            if not arguments:
                crt.write(passed[0], b"%05d" % number)
            crt(name, *passed)


def test_a_settings_file_has_a_largest_size(crt):
    crt.machine.add_file("huge.ini", bytes(2**20 + 1))
    assert "1 MiB" in crt.fault("GetPrivateProfileIntA", b"a", b"b", 0, b"huge.ini").cause


@pytest.mark.parametrize("encoding", ["ascii", "utf-8-sig", "utf-16"])
def test_settings_as_notepad_saves_them(crt, encoding):
    crt.machine.add_file("a.ini", "[World]\r\n Sea = 63 \r\n".encode(encoding))
    assert crt("GetPrivateProfileIntA", b"world", b"sea", 0, b"a.ini") == 63


def test_what_is_not_an_open_file_is_a_fault(crt):
    assert "in place of an open file" in crt.fault("fwrite", b"data", 1, 4, 0).cause


def test_the_forms_that_newer_and_older_compilers_call(crt):
    assert crt("_set_fmode", BINARY) == 0
    for function, variable in [("__p__fmode", "_fmode"), ("__p__commode", "_commode")]:
        assert crt(function) == crt.machine.runtime.export(variable)
    file, out = crt("fopen", b"data/World.ini", b"r+"), crt.put(bytes(64))
    assert (crt("_filbuf", file), crt("_flsbuf", ord("!"), file)) == (ord("s"), ord("!"))
    assert crt("__stdio_common_vfscanf", Int64(0), file, b"a = %d", 0, crt.put_words(out)) == 1
    assert crt("__stdio_common_vsscanf", Int64(0), b"75", 1, b"%d", 0, crt.put_words(out + 4)) == 1
    assert crt("fread_s", out + 8, 4, 1, 4, file) == 4
    assert crt.unpack("II4s", out) == (63, 7, b"\r\n01")
    for names, size in [
        ("_stat32 _wstat32 _fstat32", "20xI"),
        ("_stat32i64 _wstat32i64 _fstat32i64", "24xQ"),
        ("_stat64i32 _wstat64i32 _fstat64i32", "20xI"),
    ]:
        ways = (b"data/World.ini", "data/World.ini", crt("_fileno", file))
        for name, way in zip(names.split(), ways, strict=True):
            assert crt(name, way, out := crt.put(bytes(64))) == 0 and crt.unpack(size, out) == (20,)
    assert crt("__p__iob") == crt("__iob_func")
    assert "file mapping" in crt.fault("CreateFileMappingA", -1, 0, 4, 0, 99, 0).cause


def write_profile(folder, binary, data, *, guest="crt/crt.dll", more=""):
    for name, content in [(binary, (GUESTS / guest).read_bytes()), (data, b"x")]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    (folder / "p.toml").write_text(
        f"name = 'p'\n[binary]\npath = '{binary}'\n[[data]]\npath = '{data}'\n{more}\n"
        "[[generate]]\nvalue = 'alloc(4)'\nsave = 'cell'\n"
        "[layout]\nkind = 'grid'\nat = 'cell'\nsize = 1\ntype = 'i32'\n"
    )
    return load_profile(folder / "p.toml")


@pytest.mark.parametrize(
    ("binary", "data", "names"),
    [
        ("g.dll", "data/a.ini", ["data/a.ini"]),
        ("bin/g.dll", "bin/data/a.ini", ["data/a.ini", "bin/data/a.ini"]),
        ("bin/g.dll", "data/a.ini", ["data/a.ini", "../data/a.ini"]),
        ("../bin/g.dll", "./a.ini", ["a.ini"]),
        ("{0}/bin/g.dll", "{0}/bin/data/a.ini", ["data/a.ini"]),
        ("g.dll", "{0}/elsewhere/a.ini", ["a.ini"]),
    ],
)
def test_a_data_file_lies_where_the_profile_and_the_binary_see_it(tmp_path, binary, data, names):
    (tmp_path / "profile").mkdir()
    profile = write_profile(tmp_path / "profile", binary.format(tmp_path), data.format(tmp_path))
    with Generator(profile, 1) as generator:
        machine, text = generator.machine, generator.machine.alloc(99)

        def exists(name):
            machine.write(text, f"{name}\0".encode())
            return machine.call(machine.runtime.export("_access"), text, 0) == 0

        candidates = {"a.ini", "data/a.ini", "bin/data/a.ini", "../data/a.ini", "g.dll", "p.toml"}
        assert set(filter(exists, candidates)) == set(names)


def test_a_data_files_folder_is_in_the_key_only_if_the_guest_can_tell(tmp_path):
    def count_keys(**options):
        paths = ("a.ini", "one/a.ini", "two/a.ini")
        return len({write_profile(tmp_path, "g.dll", p, **options).fingerprint for p in paths})

    assert count_keys() == 3
    assert count_keys(guest="grid/grid.dll") == count_keys(more="[shims.sqlite]") == 1
