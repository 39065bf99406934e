"""Starting Luanti's server so that it generates one mapchunk, with nobody connected."""

import os
import re
import shutil
import socket
import subprocess
from collections.abc import Mapping
from pathlib import Path

from tgen.errors import InputError

VERSION = "5.6.1"
"""The one whose objects the profile's offsets describe."""
# Debian's own command is a script that adds the system's settings and log.
_FOLDERS = ("/usr/lib/minetest", "/usr/lib/luanti", "/usr/games", "/usr/local/games")
_ASK = "core.after(0, core.emerge_area, vector.new(0, 0, 0), vector.new(0, 0, 0))\n"


def command(folder: Path, seed: int, options: Mapping[str, object]) -> list[str]:
    return server_command(folder, seed, str(options["mapgen"]), _ASK)


def matters(path: str) -> bool:
    """Not so the network's and the databases' libraries, whose updates must not end a world."""
    return bool(re.search(r"minetest|luanti|/libm\.so", path))


def server_command(folder: Path, seed: int, mapgen: str, mod: str, **settings: object) -> list[str]:
    """For a new world in `folder` that is never saved, and runs the Lua code `mod`."""
    program, world = find_server(), folder / "world"
    (world / "worldmods" / "tgen").mkdir(parents=True)
    (world / "worldmods" / "tgen" / "init.lua").write_text(mod)
    databases = ("backend", "player_backend", "mod_storage_backend")
    _write(world / "world.mt", {"gameid": "minetest"} | dict.fromkeys(databases, "dummy"))
    with socket.socket(type=socket.SOCK_DGRAM) as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    network = {"bind_address": "127.0.0.1", "port": port, "ipv6_server": "false"}
    terrain = {"fixed_map_seed": seed % 2**64, "mg_name": mapgen, "num_emerge_threads": 1}
    _write(folder / "server.conf", terrain | settings | network | {"server_announce": "false"})
    return [
        program,
        "--world",
        str(world),
        "--config",
        str(folder / "server.conf"),
        "--logfile",
        "",
    ]


def find_server() -> str:
    search = os.pathsep.join([*_FOLDERS[:2], os.environ.get("PATH", ""), *_FOLDERS[2:]])
    programs = (shutil.which(name, path=search) for name in ("minetestserver", "luantiserver"))
    if not (program := next(filter(None, programs), None)):
        raise InputError(
            "Luanti's server is not installed. On Debian 12, run: apt install minetest-server"
        )
    said = subprocess.run([program, "--version"], capture_output=True, timeout=60).stdout
    version = match[0].decode() if (match := re.search(rb"\d+\.\d+\.\d+", said)) else "unknown"
    if version != VERSION:
        raise InputError(
            f"{program} is version {version}, and the profile knows where {VERSION} keeps its map. "
            "Capture with Debian 12's minetest-server, perhaps in a container, and copy the dumps."
        )
    return program


def _write(file: Path, settings: Mapping[str, object]) -> None:
    file.write_text("".join(f"{key} = {value}\n" for key, value in settings.items()))
