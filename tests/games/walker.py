"""Luanti's real server on a world, under a test's control. The benchmarks use it too."""

import json
import shutil
import socket
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tests.server import wait_until
from tgen.capture.games.luanti import find_server

ALLOW_HTTP = "secure.http_mods = tgen"


@dataclass
class Luanti:
    process: subprocess.Popen[bytes]
    world: Path
    asked: int = 0

    @property
    def log(self) -> str:
        return (self.world / "server.log").read_text()

    def run(self, lua: str) -> Any:
        """What this Lua returns, run in the server's next step."""
        (self.world / "ask.part").write_text(lua)
        (self.world / "ask.part").rename(self.world / f"ask-{self.asked}.lua")
        answer = self.world / f"answer-{self.asked}.json"
        self.asked += 1
        wait_until(lambda: answer.exists() or self.process.poll() is not None, 120)
        assert answer.exists(), self.log
        return json.loads(answer.read_text()).get("value")

    def until(self, condition: str, seconds: float = 120) -> Any:
        return wait_until(lambda: self.run(f"return {condition}"), seconds)

    def stand_at(self, x: float, y: float, z: float) -> None:
        self.run(f"walker.at = vector.new({x}, {y}, {z})")

    def emerge(self, box: Sequence[int]) -> None:
        self.run(f"walker.emerge{tuple(box)}")
        self.until("walker.is_emerged")

    def nodes(self, box: Sequence[int]) -> NDArray[Any]:
        """[z, y, x]: each one's name, and its param2 unless that is 0."""
        names, counts = zip(*self.run(f"return walker.read{tuple(box)}"), strict=True)
        shape = [box[axis + 3] - box[axis] + 1 for axis in (2, 1, 0)]
        return np.array(names, object).repeat(np.array(counts, int)).reshape(shape)

    def was_told(self, words: str) -> None:
        self.until(f"table.concat(walker.said):find({words!r}, 1, true)")


@contextmanager
def playing(world: Path, *settings: str) -> Iterator[Luanti]:
    mod = world / "worldmods" / "walker"
    mod.mkdir(parents=True, exist_ok=True)
    shutil.copy(Path(__file__).with_name("walker.lua"), mod / "init.lua")
    (mod / "mod.conf").write_text("name = walker\ndepends = default\n")
    for old in (*world.glob("ask-*"), *world.glob("answer-*")):
        old.unlink()
    with socket.socket(type=socket.SOCK_DGRAM) as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    private = "bind_address = 127.0.0.1", "ipv6_server = false", "server_announce = false"
    (world / "test.conf").write_text("\n".join([*private, f"port = {port}", *settings, ""]))
    command = [str(find_server()), "--world", str(world), "--config", str(world / "test.conf")]
    with (world / "server.log").open("w") as log:
        process = subprocess.Popen(
            [*command, "--logfile", ""], env={"HOME": str(world.parent)}, stdout=log, stderr=log
        )
    try:
        yield Luanti(process, world)
    finally:
        process.terminate()
        try:
            process.wait(60)
        finally:
            process.kill()
