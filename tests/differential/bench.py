"""Running a piece of machine code from many CPU states, on any engine.

A loop in the guest loads each state, jumps to the piece and saves what it left. The real CPU's
results are the expected ones.
"""

import math
import struct
from dataclasses import dataclass

import numpy as np

from tgen.emulator.cpu.architecture import IP, Registers
from tgen.emulator.engines.protocol import Vector
from tgen.emulator.engines.table import ENGINES
from tgen.emulator.memory.address_space import AddressSpace
from tgen.emulator.memory.regions import CODE, DATA, PAGE, Region, round_up
from tgen.emulator.snapshot import Snapshot
from tgen.emulator.windows.addresses import THREAD_BLOCK

STATE = np.dtype(
    {
        "names": "control status tags mxcsr st xmm registers flags stop memory".split(),  # noqa: SIM905
        "formats": [
            *("<u2", "<u2", "u1", "<u4", ("u1", (8, 16)), ("u1", (8, 16))),  # as fxsave has them
            *(("<u4", 8), "<u4", "<u4", ("u1", 128)),  # the registers are in popad's order
        ],
        "offsets": [0, 2, 4, 24, 32, 160, 512, 544, 548, 560],
        "itemsize": 688,
    }
)
CF, PF, AF, ZF, SF, DF, OF = 0x1, 0x4, 0x10, 0x40, 0x80, 0x400, 0x800
FLAGS = CF | PF | AF | ZF | SF | OF
C0, C1, C2, C3, TOP = 0x100, 0x200, 0x400, 0x4000, 0x3800

_DRIVER, _PIECES, _WORK, _INPUTS, _OUTPUTS = (
    0x10_0000,
    0x20_0000,
    0x100_0000,
    0x200_0000,
    0x300_0000,
)
_LIVE = _WORK + 0x800
_PIECE, _SAVE, _OFFSET, _END, _ESP = range(_WORK + PAGE, _WORK + PAGE + 20, 4)
MEMORY = _LIVE + STATE.fields["memory"][1]
OPERAND, STACK = MEMORY + 32, MEMORY + 96


def word(value):
    return struct.pack("<I", value & 0xFFFF_FFFF).hex()


_COPY = f"b9{word(STATE.itemsize // 4)} fc f3a5"  # mov ecx, words; cld; rep movsd
_LOAD = bytes.fromhex(
    f"8b35{word(_OFFSET)} 81c6{word(_INPUTS)} bf{word(_LIVE)} {_COPY}"
    f"0fae0d{word(_LIVE)} bc{word(_LIVE + 512)} 61 9d"  # fxrstor; mov esp; popad; popfd
    f"bc{word(STACK)} ff25{word(_PIECE)}"
)
_STORE = bytes.fromhex(
    f"8925{word(_ESP)} bc{word(_LIVE + 548)} 9c 60 0fae05{word(_LIVE)}"  # pushfd; pushad; fxsave
    f"a1{word(_ESP)} a3{word(_LIVE + 524)}"
    f"8b3d{word(_OFFSET)} 81c7{word(_OUTPUTS)} be{word(_LIVE)} {_COPY}"
    f"a1{word(_OFFSET)} 05{word(STATE.itemsize)} a3{word(_OFFSET)} 3b05{word(_END)}"
    f"7501 cc b8{word(_DRIVER)} ffe0"  # int3 after the last state, or else load the next
)


@dataclass(frozen=True)
class Piece:
    name: str
    code: bytes
    flags: int = FLAGS
    """Those that x86 defines after it."""
    conditions: int = 0
    """The same for the x87 status word."""


class Bench:
    _pieces, _outputs = _PIECES, _OUTPUTS

    def __init__(self, engine, pieces, states):
        space, self._states, self._addresses = AddressSpace(), states, {}
        self._engine = ENGINES[engine].create()
        code = bytearray()
        for piece in pieces:
            self._addresses[piece] = _PIECES + len(code)
            code += piece.code + bytes.fromhex(f"ff25{word(_SAVE)}")
        for start, content, rights in (
            (_DRIVER, _LOAD + _STORE, CODE),
            (_PIECES, bytes(code), CODE),
            (_WORK, bytes(2 * PAGE), DATA),
            (_INPUTS, states.tobytes(), DATA),
            (_OUTPUTS, bytes(states.nbytes), DATA),
            (THREAD_BLOCK, bytes(PAGE), DATA),
        ):
            space.map(Region(start, round_up(len(content)), rights, "bench"))
            space.write(start, content)
        self._image = Snapshot(space.capture(), fs=THREAD_BLOCK)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._engine.close()

    def _begin(self, piece, size):
        """Gives the registers to start from, and where the driver keeps its offset."""
        start = struct.pack("<4I", self._addresses[piece], _DRIVER + len(_LOAD), 0, size)
        self._engine.write(_PIECE, start)
        return Registers(esp=STACK, eip=_DRIVER), _OFFSET

    def run(self, piece):
        """The defined parts of each resulting state, or None if the engine refuses the piece."""
        engine, size, state = self._engine, self._states.nbytes, self._states.dtype
        engine.restore(self._image)
        (registers, kept_at), stops, offset = self._begin(piece, size), {}, 0
        while offset < size:
            stop = engine.run(registers, math.inf)
            if stop.vector == Vector.INVALID_OPCODE:
                return None
            offset = int(engine.read(kept_at, 4).view("<u4")[0])
            if stop.vector != Vector.BREAKPOINT or stop.registers[IP] >= self._pieces:
                stops[offset // state.itemsize] = 1 + stop.vector
                offset += state.itemsize
                engine.write(kept_at, struct.pack("<I", offset))
        results = engine.read(self._outputs, size).view(state)
        results["stop"][list(stops)] = list(stops.values())
        return _defined(results, piece)


def _defined(results, piece):
    results["flags"] &= piece.flags | DF
    results["mxcsr"] &= 0xFFC0  # without the record of exceptions
    results["control"] &= 0x0F3F
    results["status"] &= piece.conditions | TOP
    physical = (results["status"][:, None] >> 11) + np.arange(8) & 7
    results["st"][results["tags"][:, None] >> physical & 1 == 0] = 0
    results["st"][:, :, 10:] = 0
    return results


def difference(piece, states, expected, got):
    """In words, the first state from which the results differ; None if there is none."""
    for name in ("stop", *reversed(states.dtype.names)):
        if not np.array_equal(expected[name], got[name]):
            wrong = np.argwhere(expected[name] != got[name])
            case = wrong[0][0]
            at = tuple(wrong[0][: 1 if name == "memory" else 2])
            return (
                f"{piece.name} ({piece.code.hex()}): {name}{list(map(int, at[1:]))} is"
                f" {_shown(got[name][at])}, not {_shown(expected[name][at])},"
                f" in {len(set(wrong[:, 0]))} of {len(states)} states, such as\n"
                + "\n".join(f"  {each} {_shown(states[each][case])}" for each in states.dtype.names)
            )
    return None


def _shown(value):
    if value.ndim == 2 or (value.ndim and value.itemsize > 1):
        return " ".join(map(_shown, value))
    return value.tobytes()[::-1].hex(" ", 16)
