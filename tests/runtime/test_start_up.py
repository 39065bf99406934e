"""What a program learns of its arguments, its surroundings and its threads."""

import pytest

from tests.support import GUESTS
from tgen.emulator import FaultKind

PROGRAM = r"C:\game\game.exe"
INFINITE = -1


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("ascii", "__getmainargs __p___argv __argv GetCommandLineA __p__acmdln _acmdln"),
        ("utf-16-le", "__wgetmainargs __p___wargv __wargv GetCommandLineW __p__wcmdln _wcmdln"),
    ],
)
def test_a_program_has_its_name_and_no_other_argument(crt, encoding, names):
    get_all, find_values, values, get_line, find_line, line = names.split()
    data, out = crt.machine.runtime.export, crt.put(bytes(12))
    assert crt(get_all, out, out + 4, out + 8) == 0
    count, arguments, variables = crt.unpack("3I", out)
    assert count == crt.word(crt("__p___argc")) == crt.word(data("__argc")) == 1
    assert (crt(find_values), crt(find_line)) == (data(values), data(line))
    assert crt.word(data(values)) == arguments and crt.word(arguments + 4) == 0
    expected = f"{PROGRAM}\0".encode(encoding)
    for text in (crt.word(arguments), crt(get_line), crt.word(data(line))):
        assert crt.read(text, len(expected)) == expected
    assert crt.word(variables) == 0


def test_the_environment_is_empty(crt):
    for name in ("__initenv", "__winitenv"):
        assert crt("__p___initenv") == crt("__p___winitenv") == crt.machine.runtime.export(name)
    for name in (
        *("_get_initial_narrow_environment", "_get_initial_wide_environment"),
        *("_get_narrow_winmain_command_line", "_get_wide_winmain_command_line"),
        *("GetEnvironmentStrings", "GetEnvironmentStringsW"),
    ):
        assert crt.word(crt(name)) == 0
    assert crt("FreeEnvironmentStringsA", 0) == crt("FreeEnvironmentStringsW", 0) == 1
    assert crt("GetEnvironmentVariableA", b"PATH", 0, 0) == crt("_wgetenv", "PATH") == 0
    assert (crt("GetEnvironmentVariableW", "PATH", 0, 0), crt("GetLastError")) == (0, 203)


def test_the_computer(crt):
    out = crt.put(b"\xff" * 300)
    for name in ("GetStartupInfoA", "GetStartupInfoW"):
        crt(name, out)
        assert crt.read(out, 69) == b"\x44" + bytes(67) + b"\xff"
    crt("GetSystemInfo", out)
    assert crt.unpack("4xI12xI4xI", out) == (4096, 1, 65536)
    assert crt("GetProcessAffinityMask", -1, out, out + 4) and crt.unpack("II", out) == (1, 1)
    version = crt.unpack("BBH", crt.put_words(crt("GetVersion")))
    assert version[:2] == crt.unpack("II", 0x7FFE026C)  # the shared user data page
    for name, size in [("GetVersionExA", 148), ("GetVersionExW", 284)]:
        crt.machine.write_u32(out, size)
        assert crt(name, out) and crt.unpack("4I", out) == (size, *version)
    assert crt("GetVersionExA", crt.put_words(7)) == 0
    output = crt("GetStdHandle", -11)
    assert (crt("GetFileType", output), crt("GetConsoleMode", output, out)) == (2, 0)


def test_a_new_thread_names_the_key_that_would_run_it(crt):
    fault = crt.fault("CreateThread", 0, 0, crt.guest.export("one"), 0, 0, 0)
    assert 'threads = "at-once"' in fault.cause


def test_each_thread_has_its_own_thread_variables(crt, engine):
    machine = crt.machine
    count = machine.load(GUESTS / "abi" / "abi.dll").export("next_thread_count")
    machine.run_threads_at_once()
    seen = crt.put(bytes(4))
    # call count; mov [seen], eax; ret
    code = b"\xb8%b\xff\xd0\xa3%b\xc3" % (count.to_bytes(4, "little"), seen.to_bytes(4, "little"))
    start = machine.add_code(code, "thread")
    machine.restore(machine.snapshot(), engine=engine)
    assert [machine.call(count) for _ in range(2)] == [501, 502]
    crt("_beginthread", start, 0, 0)
    assert (crt.word(seen), machine.call(count)) == (501, 503)


def test_a_wait_that_nothing_can_end_is_a_fault(crt):
    event = crt("CreateEventA", 0, 0, 0, 0)
    assert "another thread" in crt.fault("WaitForSingleObject", event, INFINITE).cause


def test_converting_text_has_limits(crt):
    fault = crt.fault("MultiByteToWideChar", 0, 0, b"a", 2**20 + 1, 0, 0)
    assert fault.kind == FaultKind.HOST_LIMIT
    assert "code page 932" in crt.fault("MultiByteToWideChar", 932, 0, b"a", 1, 0, 0).cause
