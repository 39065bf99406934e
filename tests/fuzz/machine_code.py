"""Arbitrary bytes as a guest's code. Whatever they do, an emulator must end with a `Stop`."""

import time
from contextlib import closing, contextmanager

from tgen.emulator.cpu.architecture import Registers
from tgen.emulator.engines.protocol import EngineError, Vector
from tgen.emulator.engines.table import ENGINES
from tgen.emulator.memory.address_space import AddressSpace
from tgen.emulator.memory.regions import CODE, DATA, PAGE, Region
from tgen.emulator.snapshot import Snapshot
from tgen.emulator.windows.addresses import THREAD_BLOCK

_CODE, _DATA = 0x40_0000, 0x50_0000
_PREFIXES = ["", "", "", "", "66", "66", "f2", "f3", "f0", "67", "64", "2e", "66f3", "f366"]
_OPCODES = ["", "", "", "0f", "0f", "0f38", "0f3a", "d9", "db", "dd", "df", "c4e2", "ff"]


def _instruction(rng):
    """Half of them are whole, with a register or a near address, so that the run goes on."""
    start = bytes.fromhex(rng.choice(_PREFIXES) + rng.choice(_OPCODES)) + rng.randbytes(1)
    if rng.random() < 0.3:
        return start + rng.randbytes(rng.randrange(6))
    if rng.random() < 0.15:  # a short branch, loop or call
        return rng.choice(
            (
                bytes([rng.choice((0x74, 0x7C, 0xE2, 0xEB)), rng.randrange(-12, 12) % 256]),
                b"\xe8\2\0\0\0",
                b"\xc3",
            )
        )
    return start + bytes([rng.choice((0xC0, 0)) | rng.randrange(64)])


@contextmanager
def programs(name):
    space = AddressSpace()
    with closing(ENGINES[name].create()) as engine:
        for start, size, rights in ((_CODE, 1, CODE), (_DATA, 4, DATA), (THREAD_BLOCK, 1, DATA)):
            space.map(Region(start, size * PAGE, rights, "fuzz"))

        def program(rng):
            """Starts at many places of one run of bytes, since the first fault ends each run."""
            code = b"".join(_instruction(rng) for _ in range(30))
            start = _CODE + rng.choice((0, 0, PAGE - len(code)))
            space.write(_CODE, b"\xcc" * PAGE)
            space.write(start, code)
            space.write(_DATA, rng.randbytes(4 * PAGE))
            image = Snapshot(space.capture(), fs=THREAD_BLOCK)
            for entry in rng.sample(range(len(code)), 12):
                pointers = (_DATA + 2 * PAGE + 16 * rng.randrange(8) for _ in range(8))
                try:
                    engine.restore(image)
                    stop = engine.run(Registers(*pointers, start + entry), time.monotonic() + 0.05)
                except EngineError as error:
                    raise AssertionError(code[entry:].hex()) from error
                assert all(0 <= value < 2**32 for value in (*stop.registers, stop.address))
            return Vector(stop.vector).name if stop.vector in tuple(Vector) else "other"

        yield program
