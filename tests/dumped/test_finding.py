"""`vtable`, `instance`, `pattern` and `user_of`, against what the linker and the program say."""

import re
import shutil
import subprocess
import sys

import pefile
import pytest

from tests.dumped.programs import SEED, Program
from tests.support import GUESTS, need_module
from tgen import GuestFault, InputError
from tgen.emulator import DumpMachine, Protection, Region
from tgen.emulator.cpu.architecture import X86_64
from tgen.emulator.dumped.process import DumpModule
from tgen.emulator.finding.finder import Finder
from tgen.emulator.images.dump import LoadedFile
from tgen.emulator.memory.address_space import AddressSpace
from tgen.emulator.memory.regions import round_up
from tgen.generator import Generator, load_profile
from tgen.profile.locations import Binaries


def symbols_of(program):
    """Addresses at the preferred base, from binutils."""
    lines = subprocess.check_output(["nm", "-C", program], text=True).splitlines()
    found = (re.match(r"(\w+) [TtW] _?([\w:]+)(\(.*\))?$", line) for line in lines)
    return {each[2]: int(each[1], 16) for each in found if each}


def test_a_stripped_programs_functions_and_object_are_found(program, tmp_path):
    dump = program.dump()
    if not program.is_windows:
        (tmp_path / program.platform).mkdir()
        subprocess.run(
            ["strip", shutil.copy(program.path, tmp_path / program.platform)], check=True
        )
        dump = Program(program.platform, tmp_path).dump()
    with DumpMachine(dump) as machine:
        binaries = Binaries.of(machine)
        finder, truth = binaries.finder, symbols_of(program.path)
        generate, opener = (binaries.locate(truth[n]) for n in ("World::generate", "open_a_file"))
        assert finder.vtable("World", 2) == finder.vtable("5World", 2) == generate
        assert machine.read_u32(finder.instance("World", machine) + 8) == SEED
        assert finder.user_of("made-by-the-guest") == finder.user_of("by-the-gu") == opener
        if not program.is_windows:  # where it is used from the function's cold part
            assert finder.user_of("The seventh column is a pit") == generate
        code = machine.read(generate, 48).hex(" ").split()
        assert finder.pattern(" ".join([*code[:3], "??", "?", *code[5:]])) == generate
        for search, message in (
            (
                lambda: finder.pattern("00 00 00 00"),
                r"must match once, and matches [\d,]+ times: 0x",
            ),
            (lambda: finder.vtable("Sea"), r"vtable\('Sea'\) matches nothing"),
            (lambda: finder.vtable("World", 3), "no function in slot 3"),
            (lambda: finder.vtable("World", 7), "no function in slot 7"),
            (lambda: finder.user_of("no such text"), "matches nothing"),
        ):
            with pytest.raises(InputError, match=message):
                search()


def test_elf_symbols_are_locations(linux):
    with DumpMachine(linux.dump()) as machine:
        binaries, truth = Binaries.of(machine), symbols_of(linux.path)
        for name in ("World::generate", "main", "weigh"):
            assert binaries.locate(name) == binaries.locate(truth[name])
        assert binaries.locate("libc!malloc") == binaries.locate("libc.so.6!__libc_malloc")
        with pytest.raises(InputError, match="does not export 'memcpy'"):
            binaries.locate("libc!memcpy")  # its symbol is the function that chooses one


def built(folder, cpu):
    need_module("ziglang")
    zig, source = [sys.executable, "-m", "ziglang"], GUESTS / "classes" / "classes.cpp"
    for step in (
        f"clang --target={cpu}-pc-windows-msvc -O1 -w -fno-exceptions -c {source} -o classes.obj",
        "lld-link /dll /noentry /nodefaultlib /safeseh:no /out:classes.dll classes.obj",
    ):
        subprocess.run([*zig, *step.split()], cwd=folder, check=True)
    return folder / "classes.dll"


PROFILE = """
name = "classes"
binary.path = "classes.dll"
boot = [
    { call = "make_hill", args = ["alloc(8)"] },
    { call = "make_peak", args = ["alloc(8)"], save = "peak" },
    { check = "instance('land::Peak')", equals = "peak" },
    { check = "user_of('rivers')", equals = "address('describe')" },
    { check = "user_of('raising hills')", equals = "address('describe_widely')" },
    %s
]
generate = [{ sample = "vtable('land::Peak', 1)", this = "instance('land::Peak')", args = ["i"], size = 4, save = "row" }]
layout = { kind = "grid", at = "row", size = 4, type = "i32" }
"""  # noqa: E501


@pytest.mark.parametrize(
    ("step", "problem"),
    [
        ("", None),
        ('{ call = "make_peak", args = ["alloc(8)"] }', r"matches 2 times: 0x2\w+, 0x2\w+\."),
        ("{ value = \"user_of('twice')\", save = 'f' }", r"matches 2 times: 0x1000\w+, 0x1000"),
    ],
)
def test_they_work_for_a_binary_from_visual_cpp(tmp_path, step, problem):
    built(tmp_path, "i686")
    (tmp_path / "classes.toml").write_text(PROFILE % step)

    def first_row():
        with Generator(load_profile(tmp_path / "classes.toml"), 0) as generator:
            return generator.chunk(0, 0).values[0].tolist()

    if problem:
        with pytest.raises(GuestFault, match=problem):
            first_row()
    else:
        assert first_row() == [1000, 1001, 1002, 1003]


def test_visual_cpps_64_bit_type_information(tmp_path):
    pe, space = pefile.PE(built(tmp_path, "x86_64")), AddressSpace()
    base = pe.OPTIONAL_HEADER.ImageBase
    space.map(Region(base, 4096, Protection.READ, ""))
    space.write(base, pe.header)
    for each in pe.sections:
        protection = Protection(5 if each.IMAGE_SCN_MEM_EXECUTE else 1)
        space.map(
            Region(base + each.VirtualAddress, round_up(each.Misc_VirtualSize), protection, "")
        )
        space.write(base + each.VirtualAddress, each.get_data())
    symbols = {each.name.decode(): [each.address] for each in pe.DIRECTORY_ENTRY_EXPORT.symbols}
    module = DumpModule.__new__(DumpModule)
    vars(module).update(
        vars(LoadedFile("", base, pe.OPTIONAL_HEADER.SizeOfImage, base)), symbols=symbols
    )
    finder = Finder(space.capture(), X86_64, [module])
    assert (1000).to_bytes(4, "little") in space.read(finder.vtable("land::Peak", 1), 8).tobytes()
    assert finder.vtable("land::Peak", 0) == finder.vtable(".?AUHill@land@@", 0)
    assert finder.user_of("carving %d rivers") == module.export("describe")
