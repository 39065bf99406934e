"""The engines' baseline: a guest's own source as a plain 32-bit Linux executable, as cuwo runs it.

The compiler, its flags and the C runtime's source are those of the PE file, so only the way of
running differs. The program times itself, and only the generator: no boot, no restore and no
reading, on memory that an earlier chunk has already touched.
"""

import struct
import subprocess
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from binaries.build import ROOT
from binaries.toolchain import Toolchain, zig_folder
from tgen.terrain.chunk import Chunk

DEMO = ROOT / "binaries" / "demo" / "demo.toml"
FLOATS = ROOT / "tests" / "guests" / "floats" / "floats.toml"

_LINUX = ("--target=i686-linux-none", "-msse2", "-fno-pic", "-D__declspec(x)=")
_HARNESS = Path(__file__).parent / "plain_exe"
_RUNTIME = [ROOT / "binaries" / "runtime" / name for name in ("heap.c", "memory.c", "random.c")]


class Timing(NamedTuple):
    seconds: float
    checksum: int


def build(profile: Path, folder: Path) -> Path:
    """Build the guest of DEMO, FLOATS or a profile beside them into `folder`."""
    guest = profile.parent
    flags = [f"-I{guest}", f"-isystem{zig_folder() / 'lib' / 'include'}"]
    if guest == FLOATS.parent:
        layers = tomllib.loads(profile.read_text("utf-8"))["generate"][0]["args"][-1]
        flags.append(f"-DLAYERS={layers}")
    sources = [path for path in sorted(guest.glob("*.cpp")) if path.name != "startup.cpp"]
    sources += [_HARNESS / "main.cpp", _HARNESS / f"{guest.name}.cpp", *_RUNTIME]

    tools = Toolchain(guest, folder)
    objects = [
        tools.compile(path, *flags, target=_LINUX, name=f"{path.parent.name}-{path.name}")
        for path in sources
    ]
    program = folder / profile.stem
    tools.zig("ld.lld", "-static", *objects, "-o", program)
    return program


def run(
    program: Path, seed: int, chunks: Sequence[tuple[int, int]], under: Sequence[str] = ()
) -> list[Timing]:
    """Each chunk's time. The first is made once beforehand, which warms the memory."""
    requests = b"".join(struct.pack("<3I", seed, x, y) for x, y in [chunks[0], *chunks])
    command = [*under, str(program)]
    answers = subprocess.run(command, input=requests, stdout=subprocess.PIPE, check=True).stdout
    return [Timing(*answer) for answer in struct.iter_unpack("<dI", answers)][1:]


def checksum(chunk: Chunk) -> int:
    """Equals a Timing's checksum when the executable made this same chunk."""
    numbers = chunk.blocks if chunk.values is None else chunk.values
    return int(np.frombuffer(numbers.tobytes(), "<u4").sum(dtype=np.uint32))
