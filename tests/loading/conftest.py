import subprocess

import pytest

from tests.support import GUESTS, need_program
from tgen.generator import Generator, load_profile

SOURCES = GUESTS / "loading"


class Folder:
    """Guests that MinGW builds when a test first asks for them, and profiles beside them."""

    def __init__(self, path):
        self.path = path

    def tool(self, name, *arguments):
        command = [need_program(f"i686-w64-mingw32-{name}"), *map(str, arguments)]
        done = subprocess.run(command, cwd=self.path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def build(self, name, *arguments, bare=False):
        """`bare` leaves out MinGW's start-up code."""
        if not (self.path / name).exists():
            inputs = [SOURCES / a if a.endswith((".c", ".cpp")) else a for a in arguments]
            flags = ["-O1", "-shared"] if name.endswith(".dll") else ["-O1"]
            if bare:
                flags += ["-nostdlib", "-Wl,-e," + ("0" if name.endswith(".dll") else "_terrain")]
            compiler = "g++-posix" if arguments[0].endswith(".cpp") else "gcc"
            self.tool(compiler, *flags, "-o", name, *inputs)
        return name

    def definitions(self, name, text):
        (self.path / name).write_text(text)
        return name

    def profile(self, binary, *libraries, more="", call="terrain"):
        listed = "".join(f"[[library]]\npath = '{path}'\n" for path in libraries)
        path = self.path / "profile.toml"
        path.write_text(
            f'name = "guest"\n[binary]\npath = "{binary}"\n{listed}{more}\n'
            f'[[generate]]\ncall = "{call}"\nargs = ["x", "y"]\nsave = "cell"\n'
            '[layout]\nkind = "grid"\nat = "cell"\nsize = 1\ntype = "i32"\n'
            "[world]\nbounds = [-999, -999, 999, 999]\n"
        )
        return path


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return Folder(tmp_path_factory.mktemp("mingw"))


@pytest.fixture
def noise(folder):
    return folder.build("noise.dll", "noise.c", bare=True)


@pytest.fixture
def user(folder, noise):
    return folder.build("uses_noise.dll", "uses_noise.c", noise, bare=True)


@pytest.fixture
def delayed(folder):
    for library, function in ("msvcrt", "atoi"), ("noise", "noise"):
        listed = folder.definitions("late.def", f"LIBRARY {library}.dll\nEXPORTS\n{function}\n")
        folder.tool("dlltool", "-d", listed, "-y", f"late_{library}.a")
    return folder.build("delayed.dll", "delayed.c", "late_msvcrt.a", "late_noise.a")


@pytest.fixture
def boot(folder, engine):
    """Gives a function from x and y to the guest's cell, with its `generator`."""
    booted = []

    def boot(*arguments, **options):
        generator = Generator(load_profile(folder.profile(*arguments, **options)), 1, engine=engine)
        booted.append(generator)

        def cell(x, y):
            return int(generator.chunk(x, y).values[0, 0])

        cell.generator = generator
        return cell

    yield boot
    for generator in booted:
        generator.close()
