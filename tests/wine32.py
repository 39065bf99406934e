"""32-bit Wine, the oracle for what a Windows process does. `python -m tests.wine32` sets it up.

Debian's i386 packages are unpacked into the tests' cache, from a package index of their own, so
the system gains no foreign architecture and keeps whatever Wine it has. They need `lib32gcc-s1`.
"""

import functools
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.outside import CACHE
from tests.support import need_program, unavailable

HOME = CACHE / "wine32"
_PACKAGES = ("wine32:i386", "libwine:i386", "libz-mingw-w64")
_ENDINGS = (0, -signal.SIGSEGV)
"""Wine itself may crash as it exits. A program's own crash is an exit code, not a signal."""


def run(program, *arguments):
    """What a program writes to its standard output, run from its own folder."""
    if not (HOME / "ready").exists():
        unavailable("32-bit Wine, which `python -m tests.wine32` sets up")
    done = _wine(program, *arguments, folder=program.parent)
    assert done.returncode in _ENDINGS, done
    return done.stdout.decode("latin-1").replace("\r\n", "\n")


def _wine(*arguments, folder):
    programs = HOME / "usr/lib/wine"
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(HOME),
        "LC_ALL": "C.UTF-8",
        "TZ": "UTC",
        "WINEPREFIX": str(HOME / "prefix"),
        "WINEARCH": "win32",
        "WINELOADER": str(programs / "wine"),
        "WINESERVER": str(programs / "wineserver"),
        "WINEDEBUG": "-all",
        # No installers for Mono and Gecko, and no debugger that waits after a crash.
        "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe,winemenubuilder.exe=",
    }
    # Files, not pipes: Wine's own processes inherit them, and outlive the program by seconds.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        command = [programs / "wine", *arguments]
        streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": errors}
        done = subprocess.run(command, cwd=folder, env=environment, timeout=200, **streams)
        out.seek(0), errors.seek(0)
        done.stdout, done.stderr = out.read(), errors.read()
    return done


def _set_up():
    shutil.rmtree(HOME, ignore_errors=True)
    HOME.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "partial").mkdir()
        settings = (
            f"Dir::State::Lists={folder}",
            f"Dir::Cache={folder}",
            "APT::Architectures::=i386",
        )
        apt = [need_program("apt-get"), "-qq", *(f"-o{each}" for each in settings)]
        check = functools.partial(subprocess.run, cwd=folder, check=True)
        check([*apt, "-oAPT::Sandbox::User=root", "update"])
        check([*apt, "-oAPT::Sandbox::User=root", "download", *_PACKAGES])
        for package in folder.glob("*.deb"):
            check(["dpkg-deb", "--extract", package, HOME])
    # Installing libwine would have put this among Wine's own DLLs, with their mark.
    zlib = bytearray((HOME / "usr/i686-w64-mingw32/lib/zlib1.dll").read_bytes())
    zlib[64:96] = b"Wine builtin DLL".ljust(32, b"\0")
    (HOME / "usr/lib/i386-linux-gnu/wine/i386-windows/zlib1.dll").write_bytes(zlib)
    # Debian's wineserver is a script that looks for the real one at an absolute path.
    (HOME / "usr/lib/wine/wineserver32").replace(HOME / "usr/lib/wine/wineserver")
    done = _wine("cmd", "/c", "exit", folder=HOME)
    assert done.returncode in _ENDINGS, done
    (HOME / "ready").touch()


if __name__ == "__main__":
    if not (HOME / "ready").exists():
        _set_up()
    print(HOME)
