"""NetHack, started on a new game in a playground of its own."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from tgen.errors import InputError

FOLDER = Path("/usr/lib/games/nethack")
_PROGRAM, _DATA = "nethack-console", "nhdat"
_SHA256 = "f4c05f174fe8939c4fcf7490e65703293a93c651c689ade3360a02a24b67f864"
"""Of the build whose addresses binaries/nethack/nethack.toml has, since it has no symbols."""
_INSTALL = "On Debian 12 for x86-64: apt install nethack-console"
_OPTIONS = "name:Hero,role:valkyrie,race:human,gender:female,align:lawful,!bones,!news,!legacy"


def command(folder: Path, seed: int, options: Mapping[str, object]) -> list[str]:
    """The profile's steps set the seed and the options. No score or save leaves `folder`."""
    program = find_program()
    (folder / _DATA).symlink_to(FOLDER / _DATA)
    (folder / "save").mkdir()
    for name in ("perm", "record", "logfile", "xlogfile"):
        (folder / name).touch()
    return ["env", f"NETHACKOPTIONS={_OPTIONS}", "TZ=UTC0", str(program), "-d", str(folder)]


def matters(path: str) -> bool:
    """Not so the C library and the terminal's files, whose updates must not end a world."""
    return Path(path).name in (_PROGRAM, _DATA)


def find_program() -> Path:
    if not (program := FOLDER / _PROGRAM).is_file():
        raise InputError(f"NetHack is not installed. {_INSTALL}")
    if hashlib.sha256(program.read_bytes()).hexdigest() != _SHA256:
        raise InputError(
            f"{program} is another build than 3.6.6-3+b2, whose addresses the profile has. "
            f"{_INSTALL}. Capture there, perhaps in a container, and copy the dump."
        )
    return program
