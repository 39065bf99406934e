"""A program's own DLLs: bound to each other, forwarded to, and loaded late."""

import re
import shutil
from pathlib import Path

import pytest

from tgen.emulator import FaultKind, GuestFault, Machine
from tgen.generator import ProfileError, load_profile

pytestmark = pytest.mark.thorough  # they need MinGW

START = "[[boot]]\nstart = true\n"


def test_a_second_dll(boot, user, noise):
    assert boot(user, noise)(7, 3) == 73


@pytest.mark.parametrize("binary", ["user", "delayed"])
def test_a_trap_on_an_unlisted_dll_says_to_list_it(boot, request, binary):
    with pytest.raises(GuestFault, match=r"noise.dll!noise.*\[\[library\]\]") as caught:
        boot(request.getfixturevalue(binary))(7, 3)
    assert caught.value.kind == FaultKind.UNIMPLEMENTED_IMPORT


def test_delay_imports_from_the_runtime_a_library_and_a_stub(boot, delayed, noise, engine):
    cell = boot(delayed, noise)
    assert [cell(7, 0), cell(7, 3), cell(1, 0)] == [42, 73, 42]
    assert cell.generator.machine.engine == engine
    assert boot(delayed, more="[stubs]\nnoise = { returns = 9 }")(7, 3) == 9


def test_imported_data_that_start_up_writes_into_the_code(boot, folder, noise):
    assert boot(folder.build("uses_data.dll", "uses_data.c", noise), noise, more=START)(7, 3) == 507


def test_forwarded_exports(boot, folder, noise):
    text = "LIBRARY front.dll\nEXPORTS\nnoise = noise.noise\nlength = msvcrt.strlen\n"
    text += "ring = front.ring\nlost = other.lost\n"
    front = folder.build("front.dll", folder.definitions("front.def", text), bare=True)
    user = folder.build("uses_front.dll", "uses_noise.c", front, bare=True)
    assert boot(user, front, noise)(7, 3) == 73
    with Machine() as machine:
        module = machine.load(folder.path / front)
        assert module.export("length") == machine.runtime.export("strlen")
        for name, trap in ("ring", "front.dll!ring"), ("lost", "other.dll!lost"):
            with pytest.raises(GuestFault, match=trap):
                machine.call(module.export(name))


def test_a_location_may_name_its_module(boot, folder, user, noise):
    headers = folder.tool("nm", noise)
    address = re.search(r"(\w+) T _noise\b", headers)[1]
    for place in ("noise.dll!noise", f"NOISE!0x{address}", "noise.dll!#1"):
        steps = f'[[boot]]\ncall = "{place}"\nargs = [4, 2]\nsave = "n"\n'
        boot(user, noise, more=f'{steps}[[boot]]\ncheck = "n"\nequals = 42')


def test_mingws_own_dlls(boot, folder):
    names = ("libstdc++-6.dll", "libgcc_s_dw2-1.dll", "libwinpthread-1.dll")
    paths = [folder.tool("g++-posix", f"-print-file-name={name}").strip() for name in names]
    cell = boot(folder.build("standard.dll", "standard.cpp"), *map(Path, paths), more=START)
    assert [cell(7, 3), cell(-120, 45), cell(7, 3)] == [30, -len("-120,45"), 30]
    assert cell.generator.warnings == []


def test_a_library_is_part_of_the_fingerprint_and_the_files(folder, user, noise, tmp_path):
    def load(*libraries):
        return load_profile(folder.profile(user, *libraries))

    copy = Path(shutil.copy(folder.path / noise, tmp_path))
    assert load(copy).fingerprint == load(noise.upper()).fingerprint != load().fingerprint
    assert [file.path.name for file in load(copy).files] == [user, noise]
    copy.write_bytes(copy.read_bytes() + b"\0")
    assert load(copy).fingerprint != load(noise).fingerprint


@pytest.mark.parametrize(
    ("more", "call", "message"),
    [
        (f'sha256 = "{"0" * 64}"', "terrain", "library[1]: noise.dll is another build"),
        ('[[library]]\npath = "Noise.dll"', "terrain", "library[2]: the profile already has"),
        ('[[library]]\npath = "gone.dll"', "terrain", "library[2].path: there is no file"),
        ('[[library]]\npath = "profile.toml"', "terrain", "library[2]: profile.toml is not a PE"),
        ("", "octaves", "does not export 'octaves'. Did you mean 'noise.dll!octaves'?"),
        (
            "",
            "nose.dll!noise",
            "nose.dll is not listed under [[library]]. Did you mean 'noise.dll'",
        ),
        ("", "noise.dll!0x10", "generate[1].call: 0x10 lies outside noise.dll"),
        ('[[boot]]\nstart = "terrain"', "terrain", "boot[1].start: uses_noise.dll is no program"),
        ("[[boot]]\nstart = false", "terrain", "boot[1].start: give true or a location"),
        ("[[generate]]\nstart = true", "terrain", "generate[1].start: start-up code runs once"),
        ("[cpu]\nx87_control = 0x372", "terrain", "cpu.x87_control: 0x372 is not an x87 control"),
    ],
    ids=range(11),
)
def test_a_mistake_is_named(folder, user, noise, more, call, message):
    with pytest.raises(ProfileError, match=re.escape(message)):
        load_profile(folder.profile(user, noise, more=more, call=call))
