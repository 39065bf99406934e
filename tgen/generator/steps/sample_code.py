"""The x86 code of a `sample` step's loop.

The host works out every argument beforehand, into five tables of records: those that never change,
those that follow i, j or k alone, and the rest. The loop only copies arguments from the tables,
calls the function, and stores its result. So an expression means the same here as in any step.

A function may change any register and remove any number of bytes from the stack. The loop therefore
keeps its state in memory, and finds it again after each call through one fixed word.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from tgen.emulator import gate
from tgen.emulator.cpu.architecture import X86
from tgen.emulator.memory.regions import round_up
from tgen.emulator.windows.addresses import GATE_START

_EAX, _EDX, _ESP, _EBP, _ESI = 0, 2, 4, 5, 6
_NUMBERS = {name: number for number, name in enumerate(X86.general)}
LOOP_STATE = GATE_START + gate.SIZE - 4
_LOAD, _STORE, _COMPARE, _SUBTRACT, _ADDRESS = b"\x8b", b"\x89", b"\x3b", b"\x2b", b"\x8d"
_LOAD_XMM = {4: b"\x66\x0f\x6e", 8: b"\xf3\x0f\x7e"}
_STORE_XMM = {4: b"\x66\x0f\x7e", 8: b"\x66\x0f\xd6"}
_STORE_GENERAL = {1: b"\x88", 2: b"\x66\x89", 4: _STORE, 8: _STORE}
_STORE_X87 = {4: b"\xd9", 8: b"\xdd"}
_POP_X87 = b"\xdd\xd8"
_HEADROOM = 256


class Follows(IntEnum):
    """What a table's records change with."""

    X = 0
    Y = 1
    Z = 2
    SEVERAL = 3
    NOTHING = 4


class State(IntEnum):
    """Where the loop's words lie. The first three have a word for each table."""

    RECORD = 0
    FIRST = 20
    END = 40
    RESULT = 60
    ESP = 64
    SIZE = 80


class Slot(NamedTuple):
    """One argument's way from its table to its place."""

    table: Follows
    offset: int
    width: int
    place: str | int
    """A register, or an offset in the stack."""


@dataclass(frozen=True)
class LoopShape:
    slots: Sequence[Slot]
    record_sizes: Sequence[int]
    stack_bytes: int
    """Of the arguments. A function pointer has its slot just above them."""
    function: int | None
    """None for such a pointer."""
    result_in: str
    """A register, or "st0"."""
    result_width: int


def assemble(shape: LoopShape, address: int) -> bytes:
    """A cdecl function of the state's address, giving the bytes that the last call removed.

    It leaves the last result on the x87 stack, where the host sees whether there was one.
    """
    frame = round_up(shape.stack_bytes + _HEADROOM, 16) + 12  # calls are 16-byte aligned
    code = _at(_LOAD, _EAX, _ESP, 4) + b"\xa3" + struct.pack("<I", LOOP_STATE)
    code += _at(_STORE, _ESP, _EAX, State.ESP)
    pop = _POP_X87 if shape.result_in == "st0" else b""
    code += b"\xeb" + bytes([len(pop)])  # the first round has no result to pop
    again = len(code)
    code += pop + _find_state(_EBP) + _at(_LOAD, _ESP, _EBP, State.ESP)
    code += _at(_ADDRESS, _ESP, _ESP, -frame) + _arguments(shape.slots)
    if shape.function is None:
        code += _at(b"\xff", 2, _ESP, shape.stack_bytes)
    else:
        code += b"\xe8" + struct.pack("<I", (shape.function - address - len(code) - 5) % (1 << 32))
    code += _result(shape.result_in, shape.result_width)
    code += _advance(State.RECORD + 4 * Follows.SEVERAL, shape.record_sizes[Follows.SEVERAL])
    for table in (Follows.X, Follows.Y, Follows.Z):
        record = State.RECORD + 4 * table
        code += _advance(record, shape.record_sizes[table])
        code += _at(_COMPARE, _ESI, _EBP, State.END + 4 * table)
        code += b"\x0f\x85" + struct.pack("<i", again - len(code) - 6)  # jne
        code += _at(_LOAD, _ESI, _EBP, State.FIRST + 4 * table) + _at(_STORE, _ESI, _EBP, record)
    code += _at(_ADDRESS, _EAX, _ESP, frame) + _at(_SUBTRACT, _EAX, _EBP, State.ESP)
    return code + _at(_LOAD, _ESP, _EBP, State.ESP) + b"\xc3"


def _arguments(slots: Sequence[Slot]) -> bytes:
    """The stack's come first, since they pass through XMM0; EAX and EBP are free till last."""
    on_stack, in_xmm, in_general = b"", b"", b""
    for table, offset, width, place in slots:
        record = _at(_LOAD, _EAX, _EBP, State.RECORD + 4 * table)
        if isinstance(place, int):
            on_stack += record + _at(_LOAD_XMM[width], 0, _EAX, offset)
            on_stack += _at(_STORE_XMM[width], 0, _ESP, place)
        elif place in X86.xmm:
            in_xmm += record + _at(_LOAD_XMM[width], X86.xmm.index(place), _EAX, offset)
        else:
            to = _NUMBERS[place]
            in_general += _find_state(to) + _at(_LOAD, to, to, State.RECORD + 4 * table)
            in_general += _at(_LOAD, to, to, offset)
    end_of_frames = b"\x31\xed"  # xor ebp, ebp
    return on_stack + in_xmm + end_of_frames + in_general


def _result(source: str, width: int) -> bytes:
    """Store it and move on. This leaves the state's address in EBP."""
    if not width:
        return _find_state(_EBP)
    to_eax, store = b"", _at(_STORE_GENERAL[width], _EAX, _ESI, 0)
    if source == "st0":
        store = _at(_STORE_X87[width], 2, _ESI, 0)
    elif source in X86.xmm and width == 8:
        store = _at(_STORE_XMM[8], X86.xmm.index(source), _ESI, 0)
    elif source in X86.xmm:
        to_eax = _STORE_XMM[4] + bytes([0xC0 | X86.xmm.index(source) << 3])
    elif width == 8:
        store += _at(_STORE, _EDX, _ESI, 4)
    else:
        to_eax = _LOAD + bytes([0xC0 | _NUMBERS[source]])
    find = _find_state(_EBP) + _at(_LOAD, _ESI, _EBP, State.RESULT)
    return to_eax + find + store + _advance(State.RESULT, width)


def _advance(word: int, step: int) -> bytes:
    """Add to a word of the state, which stays in ESI."""
    add = _at(_ADDRESS, _ESI, _ESI, step)
    return _at(_LOAD, _ESI, _EBP, word) + add + _at(_STORE, _ESI, _EBP, word) if step else b""


def _find_state(register: int) -> bytes:
    return _LOAD + bytes([register << 3 | 5]) + struct.pack("<I", LOOP_STATE)


def _at(opcode: bytes, register: int, base: int, offset: int) -> bytes:
    """An instruction on a register and [base + offset]."""
    index = b"\x24" if base == _ESP else b""
    return opcode + bytes([0x80 | register << 3 | base]) + index + struct.pack("<i", offset)
