"""The x86 code of a `sample` step's loop.

The host works out every argument beforehand, into five tables of records: those that never change,
those that follow i, j or k alone, and the rest. The loop only copies arguments from the tables,
makes the writes and calls, and stores a result. So an expression means the same as in any step.

A function may change any register and remove any number of bytes from the stack. The loop therefore
keeps its state in memory, and finds it again after each call through one fixed word.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from tgen.emulator.cpu.architecture import AX, DX, SP, Architecture
from tgen.emulator.memory.regions import round_up

_BP, _SI = 5, 6
_LOAD, _STORE, _COMPARE, _SUBTRACT, _ADDRESS = b"\x8b", b"\x89", b"\x3b", b"\x2b", b"\x8d"
_LOAD_XMM = {4: b"\x66\x0f\x6e", 8: b"\xf3\x0f\x7e"}
_STORE_XMM = {4: b"\x66\x0f\x7e", 8: b"\x66\x0f\xd6"}
_STORE_GENERAL = {1: b"\x88", 2: b"\x66\x89", 4: _STORE, 8: _STORE}
_STORE_X87 = {4: b"\xd9", 8: b"\xdd"}
_POP_X87 = b"\xdd\xd8"
_HEADROOM = 256
VALUE_AT = 8


class Follows(IntEnum):
    """What a table's records change with."""

    X = 0
    Y = 1
    Z = 2
    SEVERAL = 3
    NOTHING = 4


class State(IntEnum):
    """The loop's words, by number. The first three have a word for each table."""

    RECORD = 0
    FIRST = 5
    END = 10
    RESULT = 15
    SP = 16
    SIZE = 20


class Slot(NamedTuple):
    """One argument's way from its table to its place."""

    table: Follows
    offset: int
    width: int
    place: str | int
    """A register, or an offset in the stack."""


@dataclass(frozen=True)
class Calling:
    slots: Sequence[Slot]
    stack_bytes: int
    """Of the arguments. A function pointer has its slot just above them."""
    function: int | None
    """None for such a pointer."""
    result_in: str
    """A register, or "st0"."""


class Writing(NamedTuple):
    """Its slots put the address at the top of the stack, and the value `VALUE_AT` above it."""

    slots: Sequence[Slot]
    width: int


@dataclass(frozen=True)
class LoopShape:
    before: Sequence[Calling | Writing]
    call: Calling
    record_sizes: Sequence[int]
    result_width: int


class Assembler:
    """`fixed_word` is where the loop keeps its state's address."""

    def __init__(self, cpu: Architecture, fixed_word: int) -> None:
        self._cpu, self._word, self._fixed_word = cpu, cpu.pointer_size, fixed_word

    def loop(self, shape: LoopShape, address: int) -> bytes:
        """A function of the state's address in AX, giving the bytes that the last call removed.

        It leaves the last result on the x87 stack, where the host sees whether there was one.
        """
        at, state = self._at, self._state
        most = max(e.stack_bytes for e in (*shape.before, shape.call) if isinstance(e, Calling))
        frame = round_up(most + _HEADROOM, 16) + 16 - self._word  # calls are aligned
        code = self._constant(_BP, self._fixed_word) + at(_STORE, AX, _BP, 0)
        code += at(_STORE, SP, AX, State.SP * self._word)
        pop = _POP_X87 if shape.call.result_in == "st0" else b""
        code += b"\xeb" + bytes([len(pop)])  # the first round has no result to pop
        again = len(code)
        code += pop
        for action in (*shape.before, shape.call):
            code += self._find_state(_BP) + state(_LOAD, SP, State.SP)
            code += at(_ADDRESS, SP, SP, -frame) + self._arguments(action.slots)
            if isinstance(action, Writing):
                code += self._write(action.width)
            else:
                code += self._call(action, address + len(code))
                code += _POP_X87 * (action.result_in == "st0" and action is not shape.call)
        code += self._result(shape.call.result_in, shape.result_width)
        code += self._advance(Follows.SEVERAL, shape.record_sizes[Follows.SEVERAL])
        for table in (Follows.X, Follows.Y, Follows.Z):
            code += self._advance(table, shape.record_sizes[table])
            code += state(_COMPARE, _SI, State.END + table)
            code += b"\x0f\x85" + struct.pack("<i", again - len(code) - 6)  # jne
            code += state(_LOAD, _SI, State.FIRST + table) + state(_STORE, _SI, table)
        code += at(_ADDRESS, AX, SP, frame) + state(_SUBTRACT, AX, State.SP)
        return code + state(_LOAD, SP, State.SP) + b"\xc3"

    def _call(self, call: Calling, address: int) -> bytes:
        if call.function is None:
            return self._at(b"\xff", 2, SP, call.stack_bytes, 4)
        return b"\xe8" + struct.pack("<I", (call.function - address - 5) % 2**32)

    def _write(self, width: int) -> bytes:
        at = self._at
        code = at(_LOAD, _SI, SP, 0)
        if width == 8:
            return code + at(_LOAD_XMM[8], 0, SP, VALUE_AT, 4) + at(_STORE_XMM[8], 0, _SI, 0, 4)
        return code + at(_LOAD, AX, SP, VALUE_AT, 4) + at(_STORE_GENERAL[width], AX, _SI, 0, width)

    def _arguments(self, slots: Sequence[Slot]) -> bytes:
        """The stack's come first, since they pass through XMM0; AX and BP are free till last."""
        at, on_stack, in_xmm, in_general = self._at, b"", b"", b""
        for table, offset, width, place in slots:
            record = self._state(_LOAD, AX, table)
            if isinstance(place, int):
                on_stack += record + at(_LOAD_XMM[width], 0, AX, offset, 4)
                on_stack += at(_STORE_XMM[width], 0, SP, place, 4)
            elif place in self._cpu.xmm:
                in_xmm += record + at(_LOAD_XMM[width], self._cpu.xmm.index(place), AX, offset, 4)
            else:
                to = self._cpu.general.index(place)
                in_general += self._find_state(to) + at(_LOAD, to, to, table * self._word)
                in_general += at(_LOAD, to, to, offset, width)
        end_of_frames = b"\x31\xed"  # xor ebp, ebp
        return on_stack + in_xmm + end_of_frames + in_general

    def _result(self, source: str, width: int) -> bytes:
        """Store it and move on. This leaves the state's address in BP."""
        if not width:
            return self._find_state(_BP)
        at, to_ax = self._at, b""
        store = at(_STORE_GENERAL[width], AX, _SI, 0, min(width, self._word))
        if source == "st0":
            store = at(_STORE_X87[width], 2, _SI, 0, 4)
        elif source in self._cpu.xmm and width == 8:
            store = at(_STORE_XMM[8], self._cpu.xmm.index(source), _SI, 0, 4)
        elif source in self._cpu.xmm:
            to_ax = self._encode(_STORE_XMM[4], self._cpu.xmm.index(source), AX, 0xC0, 4)
        elif width > self._word:
            store += at(_STORE, DX, _SI, 4)
        else:
            to_ax = self._encode(_LOAD, AX, self._cpu.general.index(source), 0xC0, self._word)
        find = self._find_state(_BP) + self._state(_LOAD, _SI, State.RESULT)
        return to_ax + find + store + self._advance(State.RESULT, width)

    def _advance(self, word: int, step: int) -> bytes:
        """Add to a word of the state, which stays in SI."""
        add = self._at(_ADDRESS, _SI, _SI, step)
        return self._state(_LOAD, _SI, word) + add + self._state(_STORE, _SI, word) if step else b""

    def _find_state(self, register: int) -> bytes:
        return self._constant(register, self._fixed_word) + self._at(_LOAD, register, register, 0)

    def _constant(self, register: int, value: int) -> bytes:
        rex = bytes([0x48 | register >> 3]) * (self._word == 8)
        return rex + bytes([0xB8 | register & 7]) + self._cpu.pack_pointer(value)

    def _state(self, opcode: bytes, register: int, word: int) -> bytes:
        return self._at(opcode, register, _BP, word * self._word)

    def _at(self, opcode: bytes, register: int, base: int, offset: int, width: int = 0) -> bytes:
        """An instruction on a register and [base + offset], by default as wide as a pointer."""
        start = self._encode(opcode, register, base, 0x80, width or self._word)
        return start + b"\x24" * (base & 7 == SP) + struct.pack("<i", offset)

    def _encode(self, opcode: bytes, register: int, other: int, mode: int, width: int) -> bytes:
        body = opcode.lstrip(b"\x66\xf3")
        extension = (width == 8) << 3 | register >> 3 << 2 | other >> 3
        rex = bytes([0x40 | extension]) * bool(extension)
        return (
            opcode.removesuffix(body) + rex + body + bytes([mode | (register & 7) << 3 | other & 7])
        )
