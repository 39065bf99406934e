"""tests/guests/threaded/world.cpp, built for each platform, run, and dumped by outside tools."""

import os
import resource
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from filelock import FileLock

from tests import wine32
from tests.outside import CACHE
from tests.support import GUESTS, need_program, unavailable

SOURCE = GUESTS / "threaded" / "world.cpp"
SEED = 5
SSE = ("-msse2", "-mfpmath=sse")
COMPILERS = {
    "linux64": ("g++", "-pthread"),
    "linux32": ("g++", "-pthread", "-m32", *SSE),
    "windows64": ("x86_64-w64-mingw32-g++-posix", "-static", "-ldbghelp"),
    "windows32": ("i686-w64-mingw32-g++-posix", "-static", *SSE, "-ldbghelp"),
}
WITHOUT_AVX = {
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX,-AVX2,-FMA,-FMA4,-AVX512F,-AVX512VL,-AVX512BW,-RTM,"
    "-XSAVE,-XSAVEC,-OSXSAVE,-AVX_Fast_Unaligned_Load"
}
"""For a dump that Unicorn can run. Without it, glibc chooses its routines for this CPU."""


class Program:
    """Its files are made once, in a folder that the test processes share."""

    def __init__(self, platform, folder):
        self.platform, self.folder = platform, folder / platform
        self.is_windows = platform.startswith("windows")
        self.folder.mkdir(exist_ok=True)
        self.path = self._once("world.exe" if self.is_windows else "world", self._build)

    def _once(self, name, make):
        with FileLock(self.folder / "lock"):
            if not (path := self.folder / name).exists():
                make(partial := path.with_name(f"new-{name}"))
                partial.rename(path)
        return path

    def _build(self, path):
        compiler, *flags = COMPILERS[self.platform]
        command = [need_program(compiler), "-O2", SOURCE, "-o", path, *flags]
        if subprocess.run(command, capture_output=True).returncode:
            unavailable(f"a C++ compiler and libraries for {self.platform}")

    def run(self, *arguments, environment=None):
        arguments = [str(each) for each in arguments]
        if self.platform == "windows32":
            return wine32.run(self.path, *arguments)
        if self.platform == "windows64":
            return _wine64(self.path, *arguments)
        return subprocess.check_output([self.path, *arguments], env=environment or {}, text=True)

    def heights(self, x, y, seed=SEED, *, avx=False):
        """The program's own, as [y, x]."""
        text = self.run(seed, "print", x, y, environment={} if avx else WITHOUT_AVX)
        return np.array(text.split(), np.int32).reshape(16, 16)

    @contextmanager
    def running(self, mode="idle", seed=SEED, environment=WITHOUT_AVX, **options):
        command = [self.path, str(seed), mode]
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment, **options) as game:
            try:
                assert game.stdout.readline() == b"ready\n"
                yield game
            finally:
                game.kill()

    def dump(self, mode="idle", seed=SEED, *, avx=False):
        """By gcore, or by MiniDumpWriteDump under Wine. `generate` stops at a breakpoint."""
        environment = {} if avx else WITHOUT_AVX

        def make(path):
            if self.is_windows:
                self.run(seed, mode, path.name)
            elif mode == "generate":
                steps = ["break World::generate", f"run {seed} generate", f"gcore {path}", "kill"]
                gdb(*(f"-ex={step}" for step in steps), self.path, environment=environment)
            else:
                with self.running(mode, seed, environment) as game:
                    gcore(game.pid, path)

        return self._once(f"{mode}-{seed}{'-avx' * avx}.dump", make)

    def kernel_core(self, folder):
        if Path("/proc/sys/kernel/core_pattern").read_text().strip() != "core":
            return None
        with self.running(cwd=folder) as game:
            resource.prlimit(game.pid, resource.RLIMIT_CORE, (-1, -1))
            game.send_signal(signal.SIGABRT)
            game.wait()
        return next(folder.glob("core*"))


def gdb(*arguments, environment=None):
    command = [need_program("gdb"), "--batch", "--nx", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True, env=environment, timeout=200)


def gcore(process, path):
    gdb("-p", process, f"-ex=gcore {path}")


def _wine64(program, *arguments):
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(CACHE),
        "WINEPREFIX": str(CACHE / "wine64"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe,winemenubuilder.exe=",
    }
    CACHE.mkdir(parents=True, exist_ok=True)
    # A file, not a pipe: Wine's own processes inherit it, and outlive the program by seconds.
    with FileLock(CACHE / "wine64.lock"), tempfile.TemporaryFile("w+") as out:
        streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": subprocess.DEVNULL}
        command = [need_program("wine"), program, *arguments]
        subprocess.run(command, cwd=program.parent, env=environment, check=True, **streams)
        out.seek(0)
        return out.read()
