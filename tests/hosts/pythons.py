"""Python for Windows under Wine, and for Linux on Arm under qemu, each with tgen's dependencies.

They are set up in the tests' cache on first use.
"""

import compileall
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import contextmanager, nullcontext

from filelock import FileLock

from tests.hosts import wheels
from tests.outside import CACHE
from tests.support import need_program

VERSION = "{}.{}".format(*sys.version_info)

# Wine 8 lacks the DLL that Rust's libraries take their random numbers from.
_RANDOM_NUMBERS = """
__declspec(dllimport) char SystemFunction036(void *, unsigned);
__declspec(dllexport) int ProcessPrng(void *to, unsigned n) { return SystemFunction036(to, n); }
"""


class Python:
    """`command` and `variables` start it."""

    def __init__(self):
        need_program(self.emulator)
        self.home = CACHE / self.name
        self.packages = self.home / "packages"
        wanted = "\n".join([VERSION, *wheels.requirements(self.computer, VERSION)])
        stamp = self.home / "ready"
        CACHE.mkdir(parents=True, exist_ok=True)
        with FileLock(CACHE / f"{self.name}.lock"):
            if not stamp.exists() or stamp.read_text() != wanted:
                shutil.rmtree(self.home, ignore_errors=True)
                self.set_up()
                stamp.write_text(wanted)

    def create(self, platform, *more, leave_out=()):
        command = [need_program("micromamba"), "create", "--quiet", "--yes", "-c", "conda-forge"]
        command += ["--prefix", self.home, "--platform", platform, f"python={VERSION}", *more]
        systems = {"CONDA_OVERRIDE_WIN": "10", "CONDA_OVERRIDE_GLIBC": "2.28"}
        subprocess.run(command, env=os.environ | systems, check=True, stdout=subprocess.DEVNULL)
        install = ("install", "--target", self.packages, "--requirements")
        wheels.uv(self.computer, VERSION, *install, leave_out=leave_out)


class Windows(Python):
    name, computer, emulator = "windows", wheels.WINDOWS, "wine"

    @property
    def command(self):
        return ["wine", str(self.home / "python.exe")]

    @contextmanager
    def started(self):
        """Else Wine's own processes start with each command, and hold its pipes for seconds."""
        streams = {"stdin": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        variables = os.environ | self.variables()
        with subprocess.Popen(
            ["wine", "cmd"], env=variables, stdout=subprocess.PIPE, **streams
        ) as shell:
            shell.stdout.read(1)
            yield

    def variables(self, *folders):
        return {
            "PYTHONPATH": ";".join(map(self.spell, (*folders, self.packages))),
            "WINEPREFIX": str(self.home / "prefix"),
            "WINEPATH": self.spell(self.home / "Library/bin"),
            "WINEDEBUG": "-all",
            # Microsoft's own C runtime, no installers, and no debugger that waits after a crash.
            "WINEDLLOVERRIDES": "ucrtbase=n,b;mscoree,mshtml,winedbg.exe,winemenubuilder.exe=",
            "LC_ALL": "C.UTF-8",
        }

    def spell(self, path):
        return "Z:" + str(path).replace("/", "\\")

    def set_up(self):
        self.create("win-64")
        (self.home / "random.c").write_text(_RANDOM_NUMBERS)
        zig = [sys.executable, "-m", "ziglang"]
        (self.home / "advapi32.def").write_text("LIBRARY advapi32.dll\nEXPORTS\nSystemFunction036")
        for step in (
            "clang --target=x86_64-pc-windows-msvc -c random.c -o random.obj",
            "dlltool -m i386:x86-64 -d advapi32.def -l advapi32.lib",
            "lld-link /dll /noentry /out:bcryptprimitives.dll random.obj advapi32.lib",
        ):
            subprocess.run([*zig, *step.split()], cwd=self.home, check=True)
        subprocess.run(
            ["wine", "winecfg", "-v", "win10"],
            env=os.environ | self.variables(),
            check=True,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )


class Arm(Python):
    name, computer, emulator = "arm", wheels.ARM_LINUX, "qemu-aarch64"

    @property
    def command(self):
        return [str(self.home / "bin/emulated-python")]

    def started(self):
        return nullcontext()

    def variables(self, *folders):
        return {"PYTHONPATH": ":".join(map(str, (*folders, self.packages)))}

    def spell(self, path):
        return str(path)

    def set_up(self):
        # ONNX Runtime crashes under this qemu. So this host also stands for those that lack it.
        self.create("linux-aarch64", "sysroot_linux-aarch64=2.28", leave_out="onnxruntime")
        # Python takes this script for itself, so workers start through qemu too.
        script = self.home / "bin/emulated-python"
        system = self.home / "aarch64-conda-linux-gnu/sysroot"
        qemu = ["qemu-aarch64", "-L", system, "-0", script, self.home / f"bin/python{VERSION}"]
        script.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, qemu))} "$@"\n')
        script.chmod(0o755)
        self.compile(self.packages)

    @staticmethod
    def compile(folder):
        """Here that takes a tenth of the time."""
        compileall.compile_dir(folder, quiet=2, rx=re.compile(r"/(tests|f2py|lexers)/"))
