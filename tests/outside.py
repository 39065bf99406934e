"""Other people's binaries, taken from their registries into a cache outside the repository.

`python -m tests.outside` fetches them all and prints where they are.
"""

import hashlib
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from tests.support import need_program, unavailable
from tgen.files import atomic_write

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tgen-tests"

LIBTCOD_SHA256 = "7c95f3f0ef3e59717a39198545fba4255d63bd6c87849d5fa394ee3aedab38f7"
ZLIB_SHA256 = "01659a9584f8e9351e35b5822789127810e004a684f52a5389a3a0bc960ffbf1"


def libtcod():
    """Visual C++'s build of libtcod: `_libtcod.pyd`, from the win32 wheel of tcod."""
    return _cached("_libtcod.pyd", LIBTCOD_SHA256, _fetch_libtcod)


def zlib1():
    """MinGW's build of zlib: the i686 `zlib1.dll` of Debian 12's libz-mingw-w64."""
    return _cached("zlib1.dll", ZLIB_SHA256, _fetch_zlib)


def _fetch_libtcod(folder):
    options = ["--no-deps", "--only-binary=:all:", "--platform", "win32"]
    _run(folder, sys.executable, "-m", "pip", "download", *options, "tcod==21.2.2")
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        return wheel.read("tcod/_libtcod.pyd")


def _fetch_zlib(folder):
    _run(folder, need_program("apt-get"), "download", "libz-mingw-w64=1.2.13+dfsg-1")
    _run(folder, need_program("dpkg-deb"), "--extract", next(folder.glob("*.deb")), ".")
    return (folder / "usr/i686-w64-mingw32/lib/zlib1.dll").read_bytes()


def _run(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        unavailable(f"a download: `{' '.join(map(str, command))}` said: {done.stderr[-400:]}")


def _cached(name, sha256, fetch):
    path = CACHE / name
    if path.exists() and hashlib.sha256(path.read_bytes()).hexdigest() == sha256:
        return path
    with tempfile.TemporaryDirectory() as folder:
        data = fetch(Path(folder))
    assert hashlib.sha256(data).hexdigest() == sha256, f"the registry gave another {name}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(data)
    return path


if __name__ == "__main__":
    print(libtcod(), zlib1(), sep="\n")
