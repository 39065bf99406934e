"""The bench for 64-bit code, and for AVX and AVX-512 at either width."""

import functools
import random
import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tests.differential.bench import Bench
from tests.differential.states import integer, states, vectors
from tgen.emulator.cpu.architecture import IP, X86, X86_64, changed
from tgen.emulator.engines.table import ENGINES
from tgen.emulator.memory.address_space import AddressSpace
from tgen.emulator.memory.regions import CODE, DATA, PAGE, Region, round_up
from tgen.emulator.snapshot import Snapshot

STATE = np.dtype(
    {
        "names": "control status tags mxcsr st xmm masks registers flags stop memory".split(),  # noqa: SIM905
        "formats": [
            *("<u2", "<u2", "u1", "<u4", ("u1", (8, 16)), ("u1", (32, 64)), ("<u8", 8)),
            *(("<u8", 16), "<u4", "<u4", ("u1", 1280)),
        ],
        "offsets": [0, 2, 4, 24, 32, 512, 2560, 2624, 2752, 2760, 2816],
        "itemsize": 4096,
    }
)


def cpu_has(*features):
    return set(features) <= set(Path("/proc/cpuinfo").read_text().split())


class Kind(NamedTuple):
    bits: int = 64
    has_avx512: bool = False
    is_vast: bool = False
    """It has so much memory that its linear addresses take 64 bits."""

    @property
    def work(self):
        """The live state's memory lies across a multiple of 4 GiB, or else above 2 GiB."""
        return (0x7F12 << 32 if self.bits == 64 else 0xE000_0000 - (1 << 28)) - PAGE

    def field(self, name):
        return self.work + 2 * 576 + STATE.fields[name][1]

    @property
    def operand(self):
        return self.field("memory") + 64

    def move(self, register, value):
        """As code in hex."""
        if self.bits == 32:
            return f"{0xB8 + register:02x}{struct.pack('<I', value % 2**32).hex()}"
        start = f"{0x48 + register // 8:02x}{0xB8 + register % 8:02x}"
        return start + struct.pack("<Q", value % 2**64).hex()


class WideBench(Bench):
    """FS leads to the state's memory."""

    def __init__(self, engine, pieces, states, kind):
        self._kind, self._states, self._addresses = kind, states.copy(), {}
        self._states["registers"][:, 4] = kind.field("memory") + 256
        self._engine, self._cpu = ENGINES[engine].create(), X86 if kind.bits == 32 else X86_64
        work = kind.work
        self._driver, self._pieces = work - (32 << 20), work - (16 << 20)
        self._inputs, self._outputs = work + (1 << 20), work + (32 << 20)
        self._variables = work + 2 * PAGE
        driver, code = self._write_driver(), bytearray()
        for piece in pieces:
            self._addresses[piece] = self._pieces + len(code)
            code += piece.code
            code += self._cpu.on_memory(b"\xff\x25", self._pieces + len(code), self._variables + 8)
        space = AddressSpace()
        for start, content, protection in (
            (self._driver, driver, CODE),
            (self._pieces, bytes(code), CODE),
            (work, bytes(3 * PAGE), DATA),
            (self._inputs, self._states.tobytes(), DATA),
            (self._outputs, bytes(states.nbytes), DATA),
        ):
            space.map(Region(start, round_up(len(content)), protection, "bench"))
            space.write(start, content)
        if kind.is_vast:
            space.map(*(Region(n << 32, PAGE, DATA, "far away") for n in range(1, 100)))
        self._image = Snapshot(space.capture(), self._cpu, fs=kind.field("memory"))

    def _write_driver(self):
        kind, code, live = self._kind, bytearray(), self._kind.field("control")
        wide, offset, end = "48" * (kind.bits == 64), self._variables + 16, self._variables + 20

        def add(text, address=None):
            given = bytes.fromhex(text)
            at = self._driver + len(code)
            code.extend(given if address is None else self._cpu.on_memory(given, at, address))

        def copy(register, start, other):
            add("8b05", offset)
            add(f"{kind.move(register, start)} {wide}01{0xC0 + register:02x}")
            add(kind.move(other, live))
            add("b900100000 fc f3a4")

        def move_vectors(opcode):
            for n in range(32 if kind.has_avx512 else kind.bits // 4):
                start = f"c5{0xFE ^ (n & 8) << 4:02x}"
                if kind.has_avx512:
                    start = f"62{0xF1 ^ (n & 8) << 4 ^ n & 16:02x}fe48"
                add(f"{start}{opcode}{5 + n % 8 * 8:02x}", kind.field("xmm") + 64 * n)
            for n in range(8 * kind.has_avx512):
                add(
                    f"c4e1f8{'90' if opcode == '6f' else '91'}{5 + n * 8:02x}",
                    kind.field("masks") + 8 * n,
                )

        def move_registers(opcode):
            for n in range(kind.bits // 4):
                start = wide and f"{0x48 + n // 8 * 4:02x}"
                add(f"{start}{opcode}{5 + n % 8 * 8:02x}", kind.field("registers") + 8 * n)

        copy(6, self._inputs, 7)
        add("0fae0d", live)
        move_vectors("6f")
        add(f"{kind.move(4, kind.field('flags'))} 9d")
        move_registers("8b")
        add("ff25", self._variables)
        self._save = self._driver + len(code)
        move_registers("89")
        add(f"{kind.move(4, kind.field('flags') + kind.bits // 8)} 9c")
        add("0fae05", live)
        move_vectors("7f")
        copy(7, self._outputs, 6)
        add("0500100000")
        add("8905", offset)
        add("3b05", end)
        add(f"7501 cc {kind.move(0, self._driver)} ffe0")  # int3 after the last state
        return bytes(code)

    def _begin(self, piece, size):
        start = struct.pack("<QQII", self._addresses[piece], self._save, 0, size)
        self._engine.write(self._variables, start)
        return changed(self._cpu.registers(), {IP: self._driver}), self._variables + 16


@functools.cache
def wide_states(count=128, seed=15):
    rng, made, narrow = random.Random(seed), np.zeros(count, STATE), states(count, seed)
    for name in ("control", "status", "tags", "mxcsr", "st", "flags"):
        made[name] = narrow[name]
    for state in made:
        kind = rng.choice(("single", "double") * 3 + (1, 2, 4, 8))
        choices = vectors(rng, kind, 24)
        state["xmm"] = choices[rng.choices(range(24), k=128)].reshape(32, 64)
        state["memory"] = choices[rng.choices(range(24), k=80)].ravel()
        state["registers"] = [integer(rng, rng.choice((64, 64, 32))) for _ in range(16)]
        state["masks"] = [integer(rng, 64) for _ in range(8)]
        if rng.random() < 0.08:  # equal operands
            state["xmm"] = state["memory"][64:128]
            state["registers"] = state["memory"][64:72].view("<u8")[0]
    return made
