import pytest

from tests.loading.conftest import Folder
from tgen import limits
from tgen.emulator import GuestFault
from tgen.generator import Generator, ProfileError, load_profile

LOOK_UP = '[[boot]]\ncall = "look_up"\n'


@pytest.fixture
def profile(folder, tmp_path):
    # Without a frame pointer, a wrong `pops` cannot go unseen.
    flags = "-fomit-frame-pointer", "-D__USE_MINGW_ANSI_STDIO=0", "-lwinmm"
    name = folder.build("surroundings.exe", "surroundings.c", *flags)
    (tmp_path / name).write_bytes((folder.path / name).read_bytes())

    def profile(call, more="", top=""):
        path = Folder(tmp_path).profile(name, more=f'[[boot]]\nstart = "main"\n{more}', call=call)
        path.write_text(f"{top}\n{path.read_text()}", encoding="utf-8")
        return load_profile(path)

    return profile


def cell(profile):
    with Generator(profile, 1, engine="unicorn") as generator:
        return generator.chunk(0, 0).values[0, 0]


def fault(profile):
    with pytest.raises(GuestFault) as caught:
        cell(profile)
    return caught.value


def test_a_null_call_names_the_function_that_the_boot_did_not_find(profile):
    cause = fault(profile("use", LOOK_UP)).cause
    assert "GetProcAddress did not find WSAStartup: add `WSAStartup = {}` under [stubs]" in cause
    served = profile("use", LOOK_UP + "[stubs]\nWSAStartup = { returns = 7 }\nWSAStratup = {}")
    assert [each.split(":")[0] for each in served.warnings] == ["stubs.WSAStratup"]
    assert cell(served) == 7


def test_an_exit_names_the_missing_dll_and_escapes_it(profile):
    report = fault(profile("plugin")).report
    assert "LoadLibrary did not find noise?.dll: list it under [[library]]" in report
    assert r"LoadLibraryW(name='noise\x1b.dll') = 0x0" in report


def test_an_old_failure_is_not_blamed_for_another_fault(profile):
    failure = fault(profile("no_file", LOOK_UP))
    assert "WSAStartup" not in failure.cause and "name='absent.txt'" in failure.report


def test_timers_work_and_stubs_of_windows_need_no_pops(profile):
    stubs = "[stubs]\nGetSystemMetrics = { returns = 640 }\nMessageBoxA = { returns = 2 }"
    assert cell(profile("screen", stubs)) == 642


def test_a_games_own_function_with_a_name_of_windows_pops_nothing(profile):
    assert (
        cell(
            profile("use", '[stubs]\nconnect = { returns = 0x400000 }\n[replace]\nconnect = "use"')
        )
        & 0xFFFF
        == 0x5A4D
    )


def test_a_command_line(profile):
    given = profile("look_up", '[[generate]]\ncall = "tell"', "command_line = ['€', 'a \"b\"', '']")
    with Generator(given, 1, engine="unicorn") as generator:
        generator.chunk(0, 0)
        printed = generator.machine.output.decode("cp1252")
    assert printed == r'[€][a "b"][] 4 1 C:\game\game.exe € "a \"b\"" "" 20ac'
    keys = [profile("use", top=top).fingerprint for top in ("", "command_line = []")]
    assert keys[0] == keys[1] != profile("use", top="command_line = ['a']").fingerprint


@pytest.mark.parametrize(
    ("line", "words"),
    [('"-a b"', "give a list"), (f'["{"a" * 9000}"]', "8,191")],
    ids=["text", "long"],
)
def test_a_bad_command_line(profile, line, words):
    with pytest.raises(ProfileError, match=f"command_line.*{words}"):
        profile("use", top=f"command_line = {line}")


def test_a_data_folder(profile, tmp_path, monkeypatch):
    def load():
        return profile("read_files", '[[data]]\npath = "assets/"')

    assets = tmp_path / "Assets"
    (assets / "deep").mkdir(parents=True)
    with pytest.raises(ProfileError, match="holds no files"):
        load()
    for name in ("a.txt", "b.txt", "deep/sea.txt"):
        (assets / name).write_text("63")
    assert cell(first := load()) == 2063
    (assets / ".DS_Store").write_text("litter")
    assert load().fingerprint == first.fingerprint
    (assets / "deep").rename(assets / "deeper")
    assert load().fingerprint != first.fingerprint
    monkeypatch.setattr(limits, "DATA_FOLDER_ENTRIES", 3)
    with pytest.raises(ProfileError, match=r"data\[1\]: data folders may hold 3 files"):
        load()
