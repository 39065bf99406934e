"""OpenTTD, started on a new game with no window, sound or network."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from tgen.errors import InputError

_VERSION = "13.0"
"""The one whose records binaries/openttd/openttd.toml describes."""
_INSTALL = "On Debian 12: apt install openttd openttd-opengfx"
_SETTINGS = """\
[misc]
language = english.lng
[game_creation]
map_x = 8
map_y = 8
"""


def command(folder: Path, seed: int, options: Mapping[str, object]) -> list[str]:
    """The profile's steps set the seed and the options."""
    settings = folder / "openttd.cfg"
    settings.write_text(_SETTINGS)
    drivers = ["-v", "null:ticks=1", "-s", "null", "-m", "null", "-b", "null"]
    return [
        _program(folder),
        "-c",
        settings.name,
        "-x",
        "-Q",
        *drivers,
        "-I",
        "OpenGFX",
        "-G1",
        "-g",
    ]


def _program(folder: Path) -> str:
    search = os.pathsep.join([os.environ.get("PATH", ""), "/usr/local/games", "/usr/games"])
    if not (program := shutil.which("openttd", path=search)):
        raise InputError(f"OpenTTD is not installed. {_INSTALL}")
    said = subprocess.run(
        [program, "-h"], env={"HOME": str(folder)}, cwd=folder, capture_output=True, timeout=60
    ).stdout.decode(errors="replace")
    found = re.search(r"^OpenTTD ([\w.+-]{1,60})", said, re.MULTILINE)
    if not found or found[1] != _VERSION:
        raise InputError(
            f"{program} is {found[0] if found else 'an unknown version'}, and the profile knows "
            f"the memory of OpenTTD {_VERSION} alone. {_INSTALL}"
        )
    if "OpenGFX" not in said:
        raise InputError(f"OpenTTD has no OpenGFX, and cannot start without. {_INSTALL}")
    return program
